//! A counted view, as Redis holds it.

use event::Millis;
use rules::ledger::{Claim, Standing};

/// What a claim's standing is until something is found against it.
pub const OPEN: Standing = Standing::Room(1);

/// From the low end: 56 bits of the key, 48 of time, 23 of the record, and whether the place was given up.
/// Records are only told apart where key and time are equal, so those few bits are plenty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry(u128);

impl Entry {
    pub const BYTES: usize = size_of::<Entry>();
    const RELEASED: u128 = 1 << 127;

    #[inline]
    pub fn of(claim: &Claim) -> Self {
        let [key, time, record] = [claim.key % (1 << 56), claim.time as u128, claim.record.into()];
        Entry((key | time << 56 | record << 104) & !Self::RELEASED)
    }

    /// Passes over a part of one at the end.
    pub fn all_in(bytes: &[u8]) -> impl Iterator<Item = Entry> {
        bytes.as_chunks().0.iter().map(|&bytes| Entry(u128::from_le_bytes(bytes)))
    }

    #[inline]
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        self.0.to_le_bytes()
    }

    #[inline]
    pub fn key(self) -> u64 {
        self.0 as u64 % (1 << 56)
    }

    /// The key, spread over all 64 bits.
    #[inline]
    pub fn hash(self) -> u64 {
        self.key().wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    #[inline]
    pub fn time(self) -> Millis {
        (self.0 >> 56) as Millis & ((1 << 48) - 1)
    }

    /// An entry that cancels this one.
    #[inline]
    pub fn released(self) -> Self {
        Entry(self.0 | Self::RELEASED)
    }

    #[inline]
    pub fn is_released(self) -> bool {
        self == self.released()
    }

    /// Whether both are of one record.
    #[inline]
    pub fn is_twin_of(self, other: Entry) -> bool {
        self.released() == other.released()
    }

    /// Its standing, if `holders` have places.
    #[inline]
    pub fn standing(self, window: Millis, holders: impl Iterator<Item = Entry>) -> Standing {
        let mut standing = OPEN;
        for holder in holders {
            if holder == self {
                return Standing::Held;
            } else if holder.key() == self.key() && (holder.time() - self.time()).abs() < window {
                standing = Standing::Room(0);
            }
        }
        standing
    }
}
