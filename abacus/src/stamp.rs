//! Cassandra's write timestamps. They decide which write wins, so they are made from the data and never from a
//! clock: a [`Generation`] in the high half, and in the low half a count or a writer's serial number.

use serde::{Deserialize, Serialize};

/// Rises with each command that may lower a post's counts, so that the lower count wins over the old ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Generation(pub i32);

impl Generation {
    /// 2020, in seconds since 1970.
    const EPOCH: i64 = 1_577_836_800;
    /// Above the high half of any clock's timestamp, so a write by hand is not taken for a command's.
    const FIRST: i64 = 1 << 24;
    /// It leaves room to go on rising after a command from a clock that is decades fast.
    const LAST_BY_TIME: i64 = i32::MAX as i64 - Self::FIRST;

    /// For a command issued at this many microseconds since 1970. Going by that time keeps owners in step who
    /// have not seen each other's commands.
    pub(crate) fn after(self, issued: i64) -> Self {
        let by_time = (issued / 1_000_000 - Self::EPOCH).clamp(Self::FIRST, Self::LAST_BY_TIME);
        self.next().max(Generation(by_time as i32))
    }

    pub(crate) fn next(self) -> Self {
        Generation(self.0.saturating_add(1))
    }

    /// When its command was issued, at the latest.
    pub(crate) fn issued(self) -> i64 {
        if self.0 == 0 { 0 } else { (Self::EPOCH + i64::from(self.0) + 1) * 1_000_000 - 1 }
    }

    /// Above every stamp of earlier generations, and below every write in this one.
    pub fn start(self) -> Stamp {
        Stamp(i64::from(self.0) << 32)
    }

    /// A stamp that rises with `number`. Past two billion it rises by steps much finer than a sketch's.
    pub fn stamp(self, number: u64) -> Stamp {
        const EXACT: u64 = 1 << 31;
        let low = number.min(EXACT) + (number.saturating_sub(EXACT) >> 12).min(EXACT - 2);
        Stamp(self.start().0 + 1 + low as i64)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp(pub i64);

impl Stamp {
    pub fn generation(self) -> Generation {
        Generation(Some(self.0 >> 32).filter(|&high| high >= Generation::FIRST).unwrap_or(0) as i32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_rise_with_the_count_and_stay_in_their_generation() {
        let generation = Generation::default().after(1_798_790_400_000_000);
        let stamps = [0, 1, 1 << 31, 1 << 32, 1 << 40, u64::MAX].map(|count| generation.stamp(count));
        assert!(stamps.is_sorted_by(|a, b| a < b));
        assert!(generation.start() < stamps[0] && stamps[5] < generation.next().start());
        assert!(stamps.iter().all(|stamp| stamp.generation() == generation));
    }

    #[test]
    fn a_generation_rises_whatever_the_clock_says() {
        let mut generation = Generation::default();
        for issued in [0, 1_798_790_400_000_000, 1_798_790_400_000_001, i64::MAX, i64::MAX, i64::MIN] {
            assert!(generation.after(issued) > generation);
            generation = generation.after(issued);
        }
        assert_eq!(Stamp(1_798_790_400_000_000).generation(), Generation::default());
    }
}
