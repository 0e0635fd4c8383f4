//! This instance's copy of a shard's log, which holds its latest claims in the order that Redis took them.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use event::Millis;
use hashbrown::HashTable;
use rules::ledger::Standing;

use super::entry::{Entry, OPEN};

/// A log starts with an id of this size, and entries follow.
pub const ID_BYTES: usize = Entry::BYTES;

pub struct Log {
    pub window: Millis,
    /// Empty while Redis has no log.
    id: Vec<u8>,
    /// How many of its bytes have been taken in.
    length: usize,
    /// Those that hold a place or gave one up, but not those that lost.
    entries: HashTable<Entry>,
    pub first_seen: Instant,
}

impl Log {
    /// From all of a log's bytes.
    pub fn new(window: Millis, bytes: &[u8]) -> Self {
        let (id, entries) = bytes.split_at(ID_BYTES.min(bytes.len()));
        let (length, first_seen) = (id.len(), Instant::now());
        let mut log = Log { window, id: id.to_vec(), length, entries: HashTable::new(), first_seen };
        log.extend(entries);
        log
    }

    /// The word lets the scripts tell a log from junk.
    pub fn new_id() -> Vec<u8> {
        [*b"repeats:", RandomState::new().hash_one(()).to_le_bytes()].concat()
    }

    pub fn id(&self) -> &[u8] {
        &self.id
    }

    pub fn rename(&mut self, id: &[u8]) {
        (self.id, self.length) = (id.to_vec(), self.length.max(ID_BYTES));
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.entries.iter().copied()
    }

    #[inline]
    pub fn standing(&self, entry: Entry) -> Standing {
        let holders = self.entries.iter_hash(entry.hash()).copied().filter(|it| !it.is_released());
        entry.standing(self.window, holders)
    }

    /// Whether the log cancels an entry of a table.
    pub fn has_released(&self, entry: Entry) -> bool {
        self.entries.find(entry.hash(), |it| *it == entry.released()).is_some()
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        Entry::all_in(bytes).for_each(|entry| _ = self.push(entry));
    }

    /// Takes in the next entry, and gives its standing when its turn came. Every instance does this for every entry
    /// in the same order, so all agree on which of two rivals won.
    #[inline]
    pub fn push(&mut self, entry: Entry) -> Standing {
        self.length += Entry::BYTES;
        let standing = self.standing(entry);
        if standing == OPEN || entry.is_released() {
            self.entries.entry(entry.hash(), |it| it.is_twin_of(entry), |it| it.hash()).insert(entry);
        }
        standing
    }
}
