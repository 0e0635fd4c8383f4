//! What the rules with state remember.
//!
//! Each such rule has a book, in which counted views hold places. A place remembers which record
//! took it, so that a replayed record finds its own place and gets the same verdict.

mod memory;

use event::Millis;

pub(crate) use memory::MemoryBook;
pub use memory::MemoryLedger;

/// No book's window is longer, so a time within a window fits 32 bits.
pub const MAX_WINDOW: Millis = 30 * 24 * 60 * 60 * 1000;

/// One rule's memory. A changed name or window starts it afresh; a changed `max` does not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Book {
    pub name: String,
    pub window: Millis,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Refuses a claim if another record holds the same key less than a window away.
    Repeat,
    /// Has `max` places for each key in each fixed window: `time / window`.
    Limit { max: u32 },
}

impl Kind {
    /// The room that a key has before anything is claimed.
    pub fn places(self) -> u32 {
        match self {
            Self::Repeat => 1,
            Self::Limit { max } => max,
        }
    }
}

/// A record's bid for a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    /// A keyed hash; any of its bits will do as a shorter one.
    pub key: u128,
    /// Never negative.
    pub time: Millis,
    /// A hash of the record's origin.
    pub record: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// This very record holds a place.
    Held,
    /// How many places are left.
    Room(u32),
}

/// A store of books. Each answer has one item for each claim.
#[allow(async_fn_in_trait, reason = "callers name the ledger, so they see whether its futures are Send")]
pub trait Ledger {
    type Error;

    /// Looks at each claim on its own, and changes nothing.
    async fn peek(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<Standing>, Self::Error>;

    /// Takes places in order. True where the record holds one now or already did.
    async fn claim(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<bool>, Self::Error>;

    /// Gives up the places that these records hold, and no others.
    async fn release(&mut self, book: &Book, claims: &[Claim]) -> Result<(), Self::Error>;
}
