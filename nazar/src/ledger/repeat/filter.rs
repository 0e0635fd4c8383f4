//! A Bloom filter of a table's keys, which spares most first views a look in Redis.
//!
//! Instances share its bytes, so its layout is fixed here and not by a library. A key has all its bits in one block,
//! which is one read from memory.

use super::entry::Entry;

/// A key sets one bit in each of a block's words, of 64 bits.
const BLOCK_WORDS: usize = 4;
const BLOCK_BYTES: usize = 8 * BLOCK_WORDS;

/// With a byte for each key, a filter is wrong about one stranger in 35.
const MOST_BYTES: usize = 256 << 10;

/// One with no bytes rules nothing out.
#[derive(Default)]
pub struct Filter(Vec<u8>);

impl Filter {
    /// An empty one for this many keys.
    pub fn new(keys: usize) -> Self {
        Filter(vec![0; Filter::bytes_for(keys)])
    }

    /// Bytes of any other size than [`Filter::new`] would give are junk.
    pub fn from_bytes(bytes: Vec<u8>, keys: usize) -> Self {
        Some(Filter(bytes)).filter(|filter| filter.suits(keys)).unwrap_or_default()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn suits(&self, keys: usize) -> bool {
        self.0.len() == Filter::bytes_for(keys)
    }

    /// None for so many keys that the largest filter would rule out too little to be worth fetching.
    fn bytes_for(keys: usize) -> usize {
        if keys > 3 * MOST_BYTES { 0 } else { keys.next_power_of_two().clamp(BLOCK_BYTES, MOST_BYTES) }
    }

    pub fn add(&mut self, entry: Entry) {
        let block = self.block_of(entry);
        for (word, bit) in self.0.as_chunks_mut().0.iter_mut().skip(block * BLOCK_WORDS).zip(bits_of(entry)) {
            *word = (u64::from_le_bytes(*word) | bit).to_le_bytes();
        }
    }

    #[inline]
    pub fn may_hold(&self, entry: Entry) -> bool {
        self.0.as_chunks::<BLOCK_BYTES>().0.get(self.block_of(entry)).is_none_or(|block| {
            // With no branch for each bit, the processor waits for the blocks of several keys at once.
            let words = block.as_chunks().0.iter().zip(bits_of(entry));
            words.fold(0, |lacking, (&word, bit)| lacking | (bit & !u64::from_le_bytes(word))) == 0
        })
    }

    #[inline]
    fn block_of(&self, entry: Entry) -> usize {
        entry.key() as usize & (self.0.len() / BLOCK_BYTES).saturating_sub(1)
    }
}

#[inline]
fn bits_of(entry: Entry) -> [u64; BLOCK_WORDS] {
    std::array::from_fn(|word| 1 << (entry.key() >> (32 + 6 * word) & 63))
}

#[cfg(test)]
mod tests {
    use rules::ledger::Claim;

    use super::*;

    #[test]
    fn it_holds_every_key_and_few_strangers() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut entries = || -> Vec<_> {
            (0..MOST_BYTES).map(|_| Entry::of(&Claim { key: rng.u128(..), time: 0, record: 0 })).collect()
        };
        let (added, strangers, mut filter) = (entries(), entries(), Filter::new(MOST_BYTES));
        added.iter().for_each(|&entry| filter.add(entry));
        assert!(added.iter().all(|&entry| filter.may_hold(entry)));
        assert!(strangers.iter().filter(|&&entry| filter.may_hold(entry)).count() < strangers.len() / 30);
    }

    #[test]
    fn junk_and_the_filter_of_a_huge_table_rule_nothing_out() {
        let entry = Entry::of(&Claim { key: 7, time: 0, record: 0 });
        assert!(!Filter::from_bytes(vec![0; 128], 100).may_hold(entry));
        assert!(Filter::from_bytes(vec![0; 64], 100).may_hold(entry));
        assert!(Filter::new(10_000_000).may_hold(entry));
    }
}
