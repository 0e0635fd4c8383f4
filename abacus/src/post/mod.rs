//! All that is known of one post: read from rows or from Redis, added to, and turned into writes.

mod image;
mod restore;

use serde::{Deserialize, Serialize};
use sketch::{Register, Sketch};

pub use restore::Damage;

use crate::correction::Correction;
use crate::gain::Gain;
use crate::row::{Notes, Row, write_sketch};
use crate::stores::{Change, Published};
use crate::tally::{Standing, Tally, VIEWERS, VIEWS};
use crate::{Counts, Detail, Generation, Hour, Scope};

/// How many hours and days are kept at hand after a write.
const RECENT_PERIODS: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Post {
    correction: Correction,
    life: Tally,
    /// Some of the hours and days, in order.
    periods: Vec<(Scope, Tally)>,
    /// Later periods have no views, so a new hour needs no read.
    latest: Option<Hour>,
}

impl Post {
    pub fn correction(&self) -> &Correction {
        &self.correction
    }

    pub fn counts(&self) -> Counts {
        Counts::new(self.life.estimates(), self.correction.offsets())
    }

    /// Whether it has no views. It may have been corrected.
    pub fn is_blank(&self) -> bool {
        self.life.sketches.iter().all(Sketch::is_empty)
    }

    /// About what it takes once it is packed.
    pub fn bytes(&self) -> usize {
        let sketches = self.periods.iter().map(|(_, tally)| &tally.sketches[VIEWS]);
        sketches.chain(&self.life.sketches).map(Sketch::likely_bytes).sum()
    }

    /// Whether `scope` can be added to without reading it.
    pub fn knows(&self, scope: &Scope) -> bool {
        Some(scope.period) > self.latest || self.find(scope).is_ok()
    }

    fn find(&self, scope: &Scope) -> Result<usize, usize> {
        self.periods.binary_search_by(|(known, _)| known.cmp(scope))
    }

    fn tally(&mut self, scope: &Scope) -> &mut Tally {
        if scope.is_life() {
            return &mut self.life;
        }
        let index = self.find(scope).unwrap_or_else(|index| {
            self.periods.insert(index, (scope.clone(), Tally::default()));
            index
        });
        &mut self.periods[index].1
    }

    fn tallies(&mut self) -> impl Iterator<Item = (&Scope, &mut Tally)> {
        static LIFE: Scope = Scope::LIFE;
        [(&LIFE, &mut self.life)]
            .into_iter()
            .chain(self.periods.iter_mut().map(|(scope, tally)| (&*scope, tally)))
    }

    /// Takes in the commands that `other` has seen.
    pub fn correct(&mut self, other: &Correction) {
        let correction = Correction::join([&self.correction, other].into_iter());
        if correction.era() > self.correction.era() {
            *self = Post::default();
        }
        if correction != self.correction {
            (self.correction, self.life.standing) = (correction, Standing::Changed);
        }
    }

    /// Adds to the totals, and reports each register that rose, with its sketch.
    pub fn add_to_life(&mut self, gain: &Gain, mut raised: impl FnMut(usize, Register)) {
        for (part, gained) in gain.views().map(|views| (VIEWS, views)).chain([(VIEWERS, &gain.viewers)]) {
            self.life.add(part, gained, |register| raised(part, register));
        }
    }

    pub fn is_dense(&self) -> bool {
        self.life.sketches[VIEWERS].is_dense()
    }

    /// Adds to hours and days, each of which the post [knows](Post::knows).
    pub fn add_to_periods(&mut self, gain: &Gain, detail: Detail) {
        for (scope, views) in gain.next_periods(detail) {
            self.tally(&scope).add(VIEWS, views, |_| {});
            if Some(scope.period) > self.latest {
                (self.latest, self.life.standing) = (Some(scope.period), Standing::Changed);
            }
        }
    }

    pub fn is_unconfirmed(&mut self) -> bool {
        self.tallies().any(|(scope, tally)| tally.standing == Standing::Unconfirmed && !scope.is_day())
    }

    /// Has whatever readers do not see yet written again.
    pub fn confirm(&mut self, published: &Published) {
        let totals_agree =
            (published.counts, published.generation) == (self.counts(), self.correction.generation());
        // Nothing shows whether a removal's deletes reached enough replicas.
        let totals_agree = totals_agree && self.correction.era() == Generation::default();
        for (scope, tally) in self.tallies().filter(|(_, tally)| tally.standing == Standing::Unconfirmed) {
            let agrees = match scope {
                _ if scope.is_life() => totals_agree,
                _ => scope.is_day() || published.hours.get(&scope.period) == Some(&tally.estimate(VIEWS)),
            };
            tally.standing = if agrees { Standing::Stored } else { Standing::Changed };
        }
    }

    /// The views of each day at hand.
    pub fn days(&self) -> impl Iterator<Item = (&Scope, u64)> {
        let days = self.periods.iter().filter(|(scope, _)| scope.is_day());
        days.map(|(scope, tally)| (scope, tally.estimate(VIEWS))).filter(|&(_, views)| views > 0)
    }

    /// What Cassandra lacks, as the write with this serial number. The post is left as it will be once that is
    /// stored.
    pub fn take_changes(&mut self, writer: i64, serial: u64) -> Vec<Change> {
        let (correction, latest) = (self.correction.clone(), self.latest);
        let (era, generation) = (correction.era(), correction.generation());
        let mut changes = Vec::new();
        for (scope, tally) in self.tallies().filter(|(_, tally)| tally.standing == Standing::Changed) {
            let mut notes = Notes { carried: tally.carried, ..Notes::default() };
            if scope.is_life() {
                notes.latest = latest;
                notes.correction = Some(correction.clone()).filter(|it| *it != Correction::default());
                let counts = Counts::new(tally.estimates(), correction.offsets());
                changes.extend((era != Generation::default()).then_some(Change::Erase { era }));
                changes.extend(
                    (counts.views > 0 || generation > era).then_some(Change::Totals { counts, generation }),
                );
            } else if !scope.is_day() {
                changes.push(Change::Hour { hour: scope.period, views: tally.estimate(VIEWS), era });
            }
            let sketches = tally.sketches.each_ref().map(write_sketch);
            changes.push(Change::Put(Row::new(scope.clone(), writer, era.stamp(serial), sketches, notes)));
            let absorbed = tally.sources.drain(..).filter(|&(source, _)| source != writer);
            changes.extend(absorbed.map(|(writer, stamp)| Change::Drop {
                scope: scope.clone(),
                writer,
                stamp,
            }));
            tally.standing = Standing::Stored;
        }
        changes
    }

    /// Lets go of all but the latest of the periods that have just been added to.
    pub fn keep_recent(&mut self, added_to: &[Scope]) {
        self.periods.retain(|(scope, _)| added_to.contains(scope));
        if self.periods.len() > RECENT_PERIODS {
            self.periods.sort_by_key(|(scope, _)| std::cmp::Reverse(scope.last_hour()));
            self.periods.truncate(RECENT_PERIODS);
            self.periods.sort_by(|(a, _), (b, _)| a.cmp(b));
        }
    }
}
