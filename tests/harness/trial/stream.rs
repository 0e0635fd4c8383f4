//! A seeded stream, sent a portion at a time: views, unreadable records and operators' commands.
//!
//! Later views of a post would repair its count and hide a fault, so each portion also has posts
//! that fall quiet for good.

use event::flagged::Command;
use testkit::workload::{HOUR, Truth, View, Workload, days_ago, now};

use crate::{Raw, Topics};

const VIEWS_IN_PORTION: usize = 1500;
/// Portions move through this many hours, across a midnight, and then start over.
const HOURS: usize = 16;

pub(super) struct Stream {
    seed: u64,
    start: i64,
    pub portions: usize,
    /// Each view has a `serial` below this, which passes through Nazar.
    pub views: usize,
    /// From this portion on, no post is viewed after its removal.
    pub last_revival: usize,
}

/// Whether the stream's own commands lower a post's numbers.
pub(super) fn may_fall(post: &str) -> bool {
    post.starts_with("farmed_") || post.starts_with("removed_")
}

/// Whether none of the stream's commands is about a post.
pub(super) fn is_only_viewed(post: &str) -> bool {
    !may_fall(post) && post != ADJUSTED
}

const ADJUSTED: &str = "t3_1";

pub(super) fn unreadable_record(portion: usize) -> Vec<u8> {
    format!(r#"{{"portion":{portion},"#).into_bytes()
}

impl Stream {
    pub fn new(seed: u64) -> Self {
        Self { seed, start: days_ago(2) - 6 * HOUR, portions: 0, views: 0, last_revival: usize::MAX }
    }

    pub fn send_portion(&mut self, topics: &Topics) {
        let views = self.views_of(self.portions);
        let numbered = (self.views..).zip(&views).map(|(serial, view)| {
            Raw::bytes(view.to_json().replacen('{', &format!(r#"{{"serial":{serial},"#), 1))
        });
        topics.send(numbered.chain([Raw::bytes(unreadable_record(self.portions)), Raw::default()]));
        let commands = commands(self.portions).into_iter().map(|(post, command)| Raw {
            key: Some(post.clone().into_bytes()),
            ..Raw::bytes(command.to_record(&post))
        });
        topics.send_to(&topics.flagged, commands);
        self.views += views.len();
        self.portions += 1;
    }

    /// Sends all that was sent so far to other topics, and returns its exact counts.
    pub fn send_again(&self, topics: &Topics) -> Truth {
        let (mut again, mut truth) = (Self { portions: 0, views: 0, ..*self }, Truth::default());
        for portion in 0..self.portions {
            again.send_portion(topics);
            self.views_of(portion).iter().for_each(|view| truth.add(view));
        }
        truth
    }

    fn views_of(&self, portion: usize) -> Vec<View> {
        let start = self.start + (portion % HOURS) as i64 * HOUR;
        let seed = self.seed.wrapping_mul(1 << 20).wrapping_add(portion as u64);
        let steady = Workload { start, hours: 2, posts: 20, ..Workload::new(seed, VIEWS_IN_PORTION) };

        // Each kind of post, and how many portions after its first it is viewed again.
        let kinds = [("brief", 0), ("brief", 1), ("farmed", 0), ("removed", 0), ("removed", 3)];
        let kinds = kinds.into_iter().filter(|&kind| kind != ("removed", 3) || portion < self.last_revival);
        let born = kinds.filter_map(|(kind, age)| Some((kind, portion.checked_sub(age)?)));
        let passing = born.flat_map(|(kind, number)| {
            (0..10 + portion % 7).map(move |user| View {
                // Few enough to a community that its list holds them all.
                community: Some(format!("passing_{}", number / 30)),
                ..View::new(format!("{kind}_{number}"), format!("t2_{portion}_{user}"), start)
            })
        });
        steady.views().chain(passing).collect()
    }
}

fn commands(portion: usize) -> Vec<(String, Command)> {
    // The end of this millisecond, so that no view sent before is taken for a later one.
    let issued = now() * 1000 + 999;
    let rising = 1 + portion as i64;
    let mut commands = vec![
        (ADJUSTED.to_owned(), Command::Adjust { issued, views: 100 * rising, viewers: 10 * rising }),
        (format!("carried_{portion}"), Command::Adjust { issued, views: 5000 + rising, viewers: 700 }),
    ];
    if let Some(last) = portion.checked_sub(1) {
        commands.push((format!("farmed_{last}"), Command::Adjust { issued, views: -4, viewers: -6 }));
        commands.push((format!("removed_{last}"), Command::Remove { issued }));
    }
    commands
}
