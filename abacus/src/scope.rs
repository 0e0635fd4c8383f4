//! Which of a post's views a tally covers: all of them, one hour's, or one day's in one community.

use compact_str::CompactString;
use event::Millis;
use event::flagged::Countable;
use serde::{Deserialize, Serialize};

/// Hours since 1970, UTC.
pub type Hour = i32;

pub(crate) const HOUR_MILLIS: Millis = 3_600_000;

/// The clustering key of the `sketches` table, but for the writer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Scope {
    /// The first hour, or -1 for the post's life.
    pub period: Hour,
    /// Empty except for a day.
    pub community: CompactString,
}

impl Scope {
    pub const LIFE: Scope = Scope::hour(-1);

    pub const fn hour(hour: Hour) -> Self {
        Scope { period: hour, community: CompactString::const_new("") }
    }

    /// The day that `hour` falls in.
    pub fn day(hour: Hour, community: &str) -> Self {
        Scope { period: hour - hour % 24, community: community.into() }
    }

    pub fn is_life(&self) -> bool {
        self.period < 0
    }

    pub fn is_day(&self) -> bool {
        !self.community.is_empty()
    }

    pub(crate) fn last_hour(&self) -> Hour {
        self.period + if self.is_day() { 23 } else { 0 }
    }
}

/// What is counted besides the totals.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    pub history: bool,
    pub top: bool,
}

impl Detail {
    /// The view's hour and community, or -1 and nothing where they are not needed.
    #[inline]
    pub(crate) fn of<'a>(self, view: &'a Countable<'_>) -> (Hour, &'a str) {
        let community = view.community.as_deref().filter(|_| self.top).unwrap_or_default();
        let by_time = self.history || !community.is_empty();
        (if by_time { (view.time / HOUR_MILLIS) as Hour } else { Scope::LIFE.period }, community)
    }

    /// Where such a view counts, besides the post's life.
    pub(crate) fn scopes(self, hour: Hour, community: &str) -> impl Iterator<Item = Scope> + use<> {
        let day = (!community.is_empty()).then(|| Scope::day(hour, community));
        self.history.then(|| Scope::hour(hour)).into_iter().chain(day)
    }
}
