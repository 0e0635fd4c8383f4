//! Seeded streams of views, and their exact counts under the default rules.
//!
//! A reader's visits to a post fall in the first half of an hour. So two are either in one slice, and
//! count once, or more than a window apart, and both count: neither the order of arrival nor the loss
//! of Nazar's keys can change the answer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::time::{SystemTime, UNIX_EPOCH};

use fastrand::Rng;

/// Times are milliseconds since 1970, UTC.
pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

pub const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0";
pub const CRAWLER: &str = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";

pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// Midnight UTC, so many days ago. History is kept for a limited time, so workloads have no fixed date.
pub fn days_ago(days: i64) -> i64 {
    (now() / DAY - days) * DAY
}

#[derive(Clone, Debug)]
pub struct View {
    pub post: String,
    pub user: String,
    pub time: i64,
    pub community: Option<String>,
    pub is_bot: bool,
}

impl View {
    /// A person's view, in no community.
    pub fn new(post: impl Into<String>, user: impl Into<String>, time: i64) -> Self {
        Self { post: post.into(), user: user.into(), time, community: None, is_bot: false }
    }

    /// The raw event.
    pub fn to_json(&self) -> String {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let community = self
            .community
            .as_ref()
            .map(|name| format!(r#","community":{}"#, quoted(name)))
            .unwrap_or_default();
        format!(
            r#"{{"post_id":{},"user_id":{},"timestamp":{},"user_agent":"{}"{community}}}"#,
            quoted(&self.post),
            quoted(&self.user),
            self.time,
            if self.is_bot { CRAWLER } else { BROWSER },
        )
    }
}

/// What a stream looks like. About a fifth of it is repeats and a twentieth is bots.
#[derive(Clone, Debug)]
pub struct Workload {
    pub seed: u64,
    pub events: usize,
    /// `t3_0` is the busiest, and the rest fall away in a long tail.
    pub posts: u32,
    pub users: u32,
    /// Post `n` is in community `c{n % communities}`.
    pub communities: u32,
    /// On the hour.
    pub start: i64,
    pub hours: usize,
}

impl Workload {
    /// Twelve hours across a recent midnight, with posts from dense to tiny.
    pub fn new(seed: u64, events: usize) -> Self {
        Self {
            seed,
            events,
            posts: 40,
            users: 5_000,
            communities: 3,
            start: days_ago(2) - 6 * HOUR,
            hours: 12,
        }
    }

    /// Hour by hour, in no order within each.
    pub fn views(&self) -> impl Iterator<Item = View> + use<> {
        let shape = self.clone();
        let mut rng = Rng::with_seed(self.seed);
        let mut last: Option<View> = None;
        (0..self.events).map(move |index| {
            let hour = shape.start + (index * shape.hours / shape.events) as i64 * HOUR;
            let time = hour + rng.i64(0..30 * MINUTE);
            let view = match last.take() {
                Some(earlier) if rng.u8(..5) == 0 => View { time, ..earlier },
                _ => shape.visit(&mut rng, time),
            };
            last.insert(view).clone()
        })
    }

    fn visit(&self, rng: &mut Rng, time: i64) -> View {
        let post = f64::from(self.posts + 1).powf(rng.f64()) as u32 - 1;
        View {
            community: Some(format!("c{}", post % self.communities)),
            is_bot: rng.u8(..20) == 0,
            ..View::new(format!("t3_{post}"), format!("t2_{}", rng.u32(..self.users)), time)
        }
    }
}

/// The exact counts of views that are shaped as this module's are.
#[derive(Default)]
pub struct Truth {
    pub posts: BTreeMap<String, PostTruth>,
}

#[derive(Default)]
pub struct PostTruth {
    pub community: Option<String>,
    /// Who came in each hour, by the hour's start.
    visitors: BTreeMap<i64, HashSet<String>>,
}

impl Truth {
    pub fn of<'a>(views: impl IntoIterator<Item = &'a View>) -> Self {
        let mut truth = Self::default();
        views.into_iter().for_each(|view| truth.add(view));
        truth
    }

    pub fn add(&mut self, view: &View) {
        assert!(view.time % HOUR < 30 * MINUTE, "the count of {view:?} could depend on the order of arrival");
        if !view.is_bot {
            let post = self.posts.entry(view.post.clone()).or_default();
            post.community.clone_from(&view.community);
            post.visitors.entry(view.time - view.time % HOUR).or_default().insert(view.user.clone());
        }
    }

    /// A community's posts with their views on the day that starts at `day`, the busiest first.
    pub fn busiest(&self, community: &str, day: i64) -> Vec<(&str, u64)> {
        let that_day = |post: &PostTruth| {
            post.hours().filter(|(hour, _)| (day..day + DAY).contains(hour)).map(|(_, views)| views).sum()
        };
        let mut posts: Vec<(&str, u64)> = (self.posts.iter())
            .filter(|(_, post)| post.community.as_deref() == Some(community))
            .map(|(id, post)| (id.as_str(), that_day(post)))
            .filter(|&(_, views)| views > 0)
            .collect();
        posts.sort_by_key(|&(_, views)| Reverse(views));
        posts
    }
}

impl PostTruth {
    pub fn views(&self) -> u64 {
        self.hours().map(|(_, views)| views).sum()
    }

    pub fn viewers(&self) -> u64 {
        self.visitors.values().flatten().collect::<HashSet<_>>().len() as u64
    }

    /// Each hour's start, and its views.
    pub fn hours(&self) -> impl Iterator<Item = (i64, u64)> {
        self.visitors.iter().map(|(&hour, users)| (hour, users.len() as u64))
    }
}
