//! What operators' commands have done to a post. Applying a command twice changes nothing.

use event::Millis;
use serde::{Deserialize, Serialize};

use crate::Generation;
use crate::scope::HOUR_MILLIS;

/// Where a record stands in the flagged topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub partition: i32,
    pub offset: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Correction {
    /// Of the published totals.
    generation: Generation,
    adjustment: Adjustment,
    removal: Removal,
}

/// Times of issue are in microseconds since 1970, and zero where there has been no such command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Adjustment {
    issued: i64,
    offsets: [i64; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Removal {
    era: Generation,
    issued: i64,
    place: Place,
}

impl Correction {
    /// What can be told from the stamps of a post whose own record of its commands is damaged.
    pub fn inferred(era: Generation, generation: Generation, offsets: [i64; 2]) -> Self {
        let removal = Removal { era, issued: era.issued(), place: Place::default() };
        let adjustment = Adjustment { issued: generation.issued().max(removal.issued + 1), offsets };
        Correction { generation: generation.max(era), adjustment, removal }
    }

    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// The generation of the last removal. Sketches and hours from an earlier era are void.
    pub fn era(&self) -> Generation {
        self.removal.era
    }

    /// What is added to the published views and viewers.
    pub fn offsets(&self) -> [i64; 2] {
        if self.adjustment.issued > self.removal.issued { self.adjustment.offsets } else { [0, 0] }
    }

    pub fn adjust(&mut self, issued: i64, offsets: [i64; 2]) {
        if issued > self.adjustment.issued.max(self.removal.issued) && offsets != self.offsets() {
            self.generation = self.generation.after(issued);
            self.adjustment = Adjustment { issued, offsets };
        }
    }

    /// False if this removal, or a later one, has been applied before.
    pub fn remove(&mut self, issued: i64, place: Place) -> bool {
        let is_new = issued > self.removal.issued;
        if is_new {
            self.generation = self.generation.after(issued);
            // An adjustment that came first goes too, even if its clock was ahead.
            self.removal =
                Removal { era: self.generation, issued: issued.max(self.adjustment.issued), place };
        }
        is_new
    }

    /// Whether a view came before the removal, and is only being replayed or judged again. Offsets make up for
    /// clocks that disagree, but are trusted for an hour only, since a topic can be made anew.
    #[inline]
    pub fn has_removed(&self, received: Millis, place: Place) -> bool {
        let Removal { issued, place: removal, .. } = self.removal;
        let was_ahead = place.partition == removal.partition && place.offset < removal.offset;
        issued > 0 && received <= issued / 1000 + if was_ahead { HOUR_MILLIS } else { 0 }
    }

    /// The latest of each command, in a generation above that of any side that had missed one.
    pub fn join<'a>(sides: impl Iterator<Item = &'a Correction> + Clone) -> Self {
        let mut joined = Correction {
            generation: Generation::default(),
            adjustment: sides.clone().map(|side| side.adjustment).max().unwrap_or_default(),
            removal: sides.clone().map(|side| side.removal).max().unwrap_or_default(),
        };
        for side in sides {
            let agrees = (side.era(), side.offsets()) == (joined.era(), joined.offsets());
            let generation = if agrees { side.generation } else { side.generation.next() };
            joined.generation = joined.generation.max(generation);
        }
        joined
    }
}
