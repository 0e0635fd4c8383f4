//! The demo's views: steady readers with their repeats, bots, and one post that goes viral.

use fastrand::Rng;
use testkit::workload::{DAY, HOUR, MINUTE, Truth, View, Workload, now};

pub const COMMUNITY: &str = "rust";
pub const VIRAL: &str = "t3_viral";

const STEADY_PER_SECOND: usize = 1500;
const VIRAL_PER_SECOND_AT_LAST: f64 = 6000.0;

pub struct Traffic {
    pub truth: Truth,
    pub events: u64,
    pub bots: u64,
    second: u32,
    seconds: u32,
    /// The views are of this hour and the two before it, so that readers can come back.
    last_hour: i64,
}

impl Traffic {
    pub fn new(seconds: u32) -> Self {
        let last_hour = (now() / HOUR - 1) * HOUR;
        Self { truth: Truth::default(), events: 0, bots: 0, second: 0, seconds, last_hour }
    }

    /// As JSON Lines, until there are no more.
    pub fn next_second(&mut self) -> Option<String> {
        if self.second == self.seconds {
            return None;
        }
        self.second += 1;
        let mut lines = String::new();
        for view in self.steady().chain(self.viral()) {
            let view = View { community: Some(COMMUNITY.into()), ..view };
            self.truth.add(&view);
            self.events += 1;
            self.bots += u64::from(view.is_bot);
            lines.extend([&view.to_json(), "\n"]);
        }
        Some(lines)
    }

    /// The day on which the post goes viral, as `viewctl top` takes it.
    pub fn day(&self) -> &'static str {
        if self.last_hour / DAY == now() / DAY { "today" } else { "yesterday" }
    }

    fn steady(&self) -> impl Iterator<Item = View> + use<> {
        let usual = Workload::new(self.second.into(), STEADY_PER_SECOND);
        Workload { posts: 7, users: 20_000, start: self.last_hour - 2 * HOUR, hours: 3, ..usual }.views()
    }

    fn viral(&self) -> impl Iterator<Item = View> + use<> {
        let progress = f64::from(self.second) / f64::from(self.seconds);
        let (mut rng, hour) = (Rng::with_seed(self.second.into()), self.last_hour);
        (0..(VIRAL_PER_SECOND_AT_LAST * progress.powi(3)).ceil() as u32).map(move |_| {
            View::new(VIRAL, format!("t2_{}", rng.u32(..1_000_000)), hour + rng.i64(0..30 * MINUTE))
        })
    }
}
