//! From an element to the register that it sets, and back.

use crate::REGISTERS;

const INDEX_BITS: u32 = REGISTERS.trailing_zeros();
/// One more than the hash bits that are left after the index.
pub(crate) const MAX_RANK: u8 = (u64::BITS - INDEX_BITS) as u8 + 1;

// MurmurHash64A's constants, and Redis's seed.
const SEED: u64 = 0xadc8_3b19;
const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
const INVERSE: u64 = 0x5f7a_0ea7_e59b_19bd;
const SHIFT: u32 = 47;
const _: () = assert!(MULTIPLIER.wrapping_mul(INVERSE) == 1);

/// All that a sketch keeps of an element: which register it goes to, and the rank that it sets there.
/// Ordered by index, then rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(u32);

impl Register {
    /// What `PFADD` makes of `element`.
    #[inline]
    pub fn of(element: &[u8]) -> Self {
        let hash = murmur2::murmur64a(element, SEED);
        let rest = hash >> INDEX_BITS | 1 << (MAX_RANK - 1);
        Self::new(hash as usize % REGISTERS, rest.trailing_zeros() as u8 + 1)
    }

    /// An element that `PFADD` turns into this register, found by running the hash backwards.
    /// It lets a caller hold four bytes per element, or a sketch's worth at most, until it adds them to Redis.
    pub fn element(self) -> [u8; 8] {
        // A shift of more than half the word undoes itself.
        let unshift = |word: u64| word ^ word >> SHIFT;
        let hash = (1u64 << (self.rank() - 1)) << INDEX_BITS | self.index() as u64;
        let state = unshift(unshift(hash).wrapping_mul(INVERSE)).wrapping_mul(INVERSE);
        let block = state ^ SEED ^ MULTIPLIER.wrapping_mul(8);
        unshift(block.wrapping_mul(INVERSE)).wrapping_mul(INVERSE).to_le_bytes()
    }

    #[inline]
    pub(crate) fn new(index: usize, rank: u8) -> Self {
        Register((index as u32) << 8 | u32::from(rank))
    }

    #[inline]
    pub fn index(self) -> usize {
        (self.0 >> 8) as usize % REGISTERS
    }

    /// From 1 to 51.
    #[inline]
    pub fn rank(self) -> u8 {
        self.0 as u8
    }
}
