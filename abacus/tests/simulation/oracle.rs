//! What the store must hold, worked out from the views and commands alone.

use std::collections::BTreeMap;

use abacus::memory::MemoryStore;
use abacus::stores::{Published, Store};
use abacus::{Hour, Scope};
use event::flagged::{Command, Countable};
use sketch::Sketch;

use crate::now;
use crate::process::KEY;

pub const POSTS: [&str; 4] = ["a", "b", "c", "d"];
pub const HOUR: i64 = 3_600_000;
/// The last of a day in 2027.
pub const FIRST_HOUR: Hour = 499_679;
const PERIODS: [Hour; 5] = [-1, FIRST_HOUR - 23, FIRST_HOUR, FIRST_HOUR + 1, FIRST_HOUR + 2];

#[derive(Default)]
pub struct Oracle {
    pub views: Vec<Countable<'static>>,
    pub commands: Vec<(&'static str, Command)>,
    seen: BTreeMap<&'static str, Published>,
}

impl Oracle {
    /// Reads as an application does. Only a command may lower what it sees.
    pub fn watch(&mut self, store: &MemoryStore) {
        for post in POSTS {
            let after = now(store.published(post));
            let before = self.seen.insert(post, after.clone()).unwrap_or_default();
            let was_removed = self.last_commands(post).0 > 0;
            if after.generation == before.generation && !was_removed {
                assert!(after.counts.views >= before.counts.views, "{before:?} fell to {after:?}");
                assert!(after.counts.viewers >= before.counts.viewers, "{before:?} fell to {after:?}");
            }
            let kept = |(hour, views)| after.hours.get(hour) >= Some(views);
            assert!(was_removed || before.hours.iter().all(kept), "{before:?} fell to {after:?}");
        }
    }

    /// When the post was last removed, and its offsets since.
    fn last_commands(&self, post: &str) -> (i64, [i64; 2]) {
        let commands = self.commands.iter().filter(|(to, _)| *to == post);
        commands.fold((0, [0, 0]), |(removed, offsets), (_, command)| match *command {
            Command::Adjust { views, viewers, .. } => (removed, [views, viewers]),
            Command::Remove { issued } => (issued / 1000, [0, 0]),
            Command::Reload { .. } => (removed, offsets),
        })
    }

    fn sketches(&self, post: &str) -> BTreeMap<Scope, [Sketch; 2]> {
        let (removed, mut sketches) = (self.last_commands(post).0, BTreeMap::<_, [Sketch; 2]>::new());
        for view in self.views.iter().filter(|view| view.post == post && view.received > removed) {
            let ([register, viewer], hour) = (KEY.registers(view), (view.time / HOUR) as Hour);
            let day = view.community.as_ref().map(|community| Scope::day(hour, community));
            for scope in [Scope::LIFE, Scope::hour(hour)].into_iter().chain(day) {
                sketches.entry(scope).or_default()[0].add(register);
            }
            sketches.entry(Scope::LIFE).or_default()[1].add(viewer);
        }
        sketches
    }

    pub fn check(&mut self, store: &MemoryStore) {
        self.watch(store);
        let mut lists = BTreeMap::<Scope, BTreeMap<_, _>>::new();
        for post in POSTS {
            let expected = self.sketches(post);
            assert_eq!(stored_sketches(store, post), expected, "the sketches of {post}");

            let (life, offsets) =
                (expected.get(&Scope::LIFE).cloned().unwrap_or_default(), self.last_commands(post).1);
            let [views, viewers] =
                [0, 1].map(|part| life[part].estimate().saturating_add_signed(offsets[part]));
            let Published { counts, hours, .. } = &self.seen[post];
            assert_eq!((counts.views, counts.viewers), (views.max(viewers), viewers), "the counts of {post}");

            let mut expected_hours = BTreeMap::new();
            for (scope, [views, _]) in expected.into_iter().filter(|(scope, _)| !scope.is_life()) {
                match scope.is_day() {
                    true => lists.entry(scope).or_default().insert(post, views.estimate()),
                    false => expected_hours.insert(scope.period, views.estimate()),
                };
            }
            assert_eq!(*hours, expected_hours, "the history of {post}");
        }
        for day in [FIRST_HOUR, FIRST_HOUR + 1]
            .iter()
            .flat_map(|&hour| ["cats", "dogs"].map(|it| Scope::day(hour, it)))
        {
            let (list, _) = now(store.list(&day));
            assert_eq!(
                list.shown().collect::<BTreeMap<_, _>>(),
                lists.remove(&day).unwrap_or_default(),
                "{day:?}"
            );
        }
    }
}

fn stored_sketches(store: &MemoryStore, post: &str) -> BTreeMap<Scope, [Sketch; 2]> {
    let mut sketches = BTreeMap::<_, [Sketch; 2]>::new();
    for row in now(store.rows(&[(post, PERIODS.into())])).remove(0) {
        for (part, bytes) in row.parts().0.iter().enumerate().filter(|(_, bytes)| !bytes.is_empty()) {
            sketches.entry(row.scope.clone()).or_default()[part]
                .merge(&Sketch::from_bytes(bytes).unwrap(), |_| {});
        }
    }
    sketches
}
