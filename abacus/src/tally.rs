//! The sketches of one scope of one post, and the numbers that they stand for.

use serde::{Deserialize, Serialize};
use sketch::{Register, Sketch};

use crate::Stamp;

/// Pairs hold the views first, then the viewers.
pub const VIEWS: usize = 0;
pub const VIEWERS: usize = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub views: u64,
    pub viewers: u64,
}

impl Counts {
    /// As they are published: never negative, and never fewer views than viewers.
    pub(crate) fn new(estimates: [u64; 2], offsets: [i64; 2]) -> Self {
        let adjusted =
            |part: usize| estimates[part].saturating_add_signed(offsets[part]).min(i64::MAX as u64);
        Counts { views: adjusted(VIEWS).max(adjusted(VIEWERS)), viewers: adjusted(VIEWERS) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// Only a post's life has viewers.
    #[serde(skip)]
    pub sketches: [Sketch; 2],
    /// What had been counted in a sketch that was then damaged.
    pub carried: [u64; 2],
    pub standing: Standing,
    /// The rows that this is the union of, by writer. Writing it replaces them.
    pub sources: Vec<(i64, Stamp)>,
}

/// How a tally compares with what Cassandra has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    #[default]
    Stored,
    /// Read from a row whose write may have failed, with its count on too few replicas.
    Unconfirmed,
    Changed,
}

impl Tally {
    pub fn estimates(&self) -> [u64; 2] {
        [VIEWS, VIEWERS].map(|part| self.estimate(part))
    }

    pub fn estimate(&self, part: usize) -> u64 {
        self.sketches[part].estimate().saturating_add(self.carried[part])
    }

    /// Adds `gained` to one sketch, and reports the registers that rose.
    pub fn add(&mut self, part: usize, gained: &Sketch, mut raised: impl FnMut(Register)) {
        self.sketches[part].merge(gained, |register| {
            self.standing = Standing::Changed;
            raised(register);
        });
    }

    /// Goes on from `number`, if the sketch has fallen below it.
    pub fn carry(&mut self, part: usize, number: u64) {
        self.carried[part] += number.saturating_sub(self.estimate(part));
    }
}
