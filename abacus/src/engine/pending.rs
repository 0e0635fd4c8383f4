//! The posts that wait for the next flush, and the memory that they take.
//!
//! While there is memory to spare, a written post stays on at rest, so that its next view needs no load.

use std::hint::black_box;

use compact_str::CompactString;
use hashbrown::HashTable;
use sketch::Register;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::receipts::Digest;
use crate::correction::Correction;
use crate::gain::Gain;
use crate::post::Post;
use crate::{Hour, Scope};

/// The table's slot, the allocator's rounding, and the post's place in a flush's lists.
const OVERHEAD_BYTES: usize = 48;
/// A post is let go when it has rested through this many flushes.
const LONGEST_REST: u8 = 6;
/// More would leave the processor's nearest cache before they are used.
pub const WARMED_AT_ONCE: usize = 32;

pub struct Entry {
    pub id: CompactString,
    pub gain: Gain,
    pub base: Base,
    /// How large the base was, held or not.
    pub base_bytes: u32,
    /// Few posts have any.
    pub orders: Option<Box<Orders>>,
    /// Where its records came from, if from one partition.
    pub partition: Option<i32>,
    /// Whether Redis lacks views that are in no queue for it.
    pub is_behind: bool,
    /// For how many flushes it has had nothing to write. `None` if it has something now.
    rest: Option<u8>,
}

/// The post as it is stored, without the entry's gain.
#[derive(Default)]
pub enum Base {
    /// Nothing was stored.
    New,
    /// From [`Post::pack`].
    Held(Box<[u8]>),
    /// It waits in Redis, with this receipt.
    Parked(Digest),
    /// It has to be loaded again.
    #[default]
    Dropped,
}

impl Base {
    /// In memory, if it takes no more than `room` bytes there.
    pub fn within(room: usize, post: &Post, packed: impl FnOnce() -> Vec<u8>) -> Self {
        match post {
            _ if *post == Post::default() => Base::New,
            _ if post.bytes() <= room => Base::Held(packed().into()),
            _ => Base::Dropped,
        }
    }
}

/// What an entry keeps of a post that has just been written.
pub struct Stored {
    pub base: Base,
    pub bytes: usize,
    pub correction: Correction,
}

#[derive(Default)]
pub struct Orders {
    /// What was stored, with the commands that have come since.
    pub correction: Correction,
    /// Days that lost their unwritten views to a removal. A former owner may have listed them.
    pub struck: Vec<Scope>,
    /// Hours that another owner has written to, if it has written at all.
    pub reload: Option<Vec<Hour>>,
}

impl Orders {
    /// None for a post that has never been corrected.
    fn of(correction: &Correction) -> Option<Box<Orders>> {
        let orders = || Box::new(Orders { correction: correction.clone(), ..Orders::default() });
        (*correction != Correction::default()).then(orders)
    }
}

impl Entry {
    /// Notes a record from `partition`, and says whether the entry was at rest.
    #[inline]
    pub fn wake(&mut self, partition: i32) -> bool {
        let was_resting = self.rest.take().is_some();
        self.partition = (was_resting || self.partition == Some(partition)).then_some(partition);
        was_resting
    }

    pub fn orders(&mut self) -> &mut Orders {
        self.orders.get_or_insert_default()
    }

    pub fn correction(&self) -> Correction {
        self.orders.as_ref().map(|orders| orders.correction.clone()).unwrap_or_default()
    }

    fn bytes(&self) -> usize {
        let orders = self.orders.as_ref().map_or(0, |orders| {
            size_of::<Orders>()
                + size_of_val(&orders.struck[..])
                + size_of_val(orders.reload.as_deref().unwrap_or(&[]))
        });
        // A long id is copied for the flush.
        let id = if self.id.is_heap_allocated() { 2 * self.id.len() } else { 0 };
        let held = if let Base::Held(bytes) = &self.base { bytes.len() } else { 0 };
        size_of::<Entry>() + OVERHEAD_BYTES + id + orders + self.gain.heap_bytes() + held
    }
}

pub struct Pending {
    entries: HashTable<Box<Entry>>,
    seed: u64,
    bytes: usize,
    /// Past this many bytes in all, no post rests, and only the smallest bases are held.
    spare_bytes: usize,
}

impl Pending {
    pub fn new(seed: u64, spare_bytes: usize) -> Self {
        Pending { entries: HashTable::new(), seed, bytes: 0, spare_bytes }
    }

    #[inline]
    fn hash(&self, id: &str) -> u64 {
        xxh3_64_with_seed(id.as_bytes(), self.seed)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Those that are not at rest.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|entry| &**entry).filter(|entry| entry.rest.is_none())
    }

    #[inline]
    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.entries.find(self.hash(id), |entry| entry.id == id).map(|entry| &**entry)
    }

    /// Brings these posts' entries into the processor's cache. In such short loops it waits for several at once.
    #[inline]
    pub fn warm<'a>(&self, ids: impl Iterator<Item = &'a str>) {
        let hashes: SmallVec<[_; WARMED_AT_ONCE]> = ids.map(|id| self.hash(id)).collect();
        let entries = hashes.iter().filter_map(|&hash| self.entries.iter_hash(hash).next());
        let entries: SmallVec<[&Entry; WARMED_AT_ONCE]> = entries.map(|entry| &**entry).collect();
        entries.iter().for_each(|it| _ = black_box((it.id.len(), it.rest, it.gain.viewers.is_dense())));
        entries.iter().for_each(|it| _ = black_box(it.gain.last_added()));
    }

    /// Starts an entry for a post that has none.
    pub fn open(&mut self, id: &str, partition: i32, correction: &Correction) {
        let entry = Entry {
            id: id.into(),
            gain: Gain::default(),
            base: Base::Dropped,
            base_bytes: 0,
            orders: Orders::of(correction),
            partition: Some(partition),
            is_behind: false,
            rest: None,
        };
        self.bytes += entry.bytes();
        let (hash, seed) = (self.hash(id), self.seed);
        self.entries
            .insert_unique(hash, Box::new(entry), |entry| xxh3_64_with_seed(entry.id.as_bytes(), seed));
    }

    /// How many more bytes may go to posts that could be loaded again.
    pub fn spare(&self) -> usize {
        self.spare_bytes.saturating_sub(self.bytes)
    }

    /// Adds a view if `admit` says so. This is the path of every view, so it does not measure the whole entry.
    #[inline]
    pub fn add(
        &mut self,
        id: &str,
        when: (Hour, &str),
        registers: [Register; 2],
        admit: impl FnOnce(&mut Entry) -> bool,
    ) -> Option<bool> {
        let entry = self.entries.find_mut(self.hash(id), |entry| entry.id == id)?;
        let is_admitted = admit(entry);
        if is_admitted {
            self.bytes = self.bytes.wrapping_add_signed(entry.gain.add(when, registers));
        }
        Some(is_admitted)
    }

    pub fn change<T>(&mut self, id: &str, change: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let entry = self.entries.find_mut(self.hash(id), |entry| entry.id == id)?;
        let bytes = entry.bytes();
        let result = change(entry);
        self.bytes = self.bytes - bytes + entry.bytes();
        Some(result)
    }

    /// Lets a post that has been written rest, or closes its entry.
    pub fn put_to_rest(&mut self, id: &str, stored: Stored) {
        self.change(id, |entry| {
            (entry.gain, entry.is_behind, entry.rest) = (Gain::default(), false, Some(0));
            (entry.base, entry.base_bytes) = (stored.base, stored.bytes as u32);
            entry.orders = Orders::of(&stored.correction);
        });
        if self.spare() == 0 {
            self.close_if_resting(id);
        }
    }

    pub fn close_if_resting(&mut self, id: &str) {
        let found = self.entries.find_entry(self.hash(id), |entry| entry.id == id && entry.rest.is_some());
        self.bytes -= found.map_or(0, |found| found.remove().0.bytes());
    }

    /// Closes the entries that have rested for long.
    pub fn age(&mut self) {
        self.retain(|entry| {
            entry.rest = entry.rest.map(|flushes| flushes + 1);
            entry.rest <= Some(LONGEST_REST)
        });
    }

    /// Lets go of everything that was stored.
    pub fn drop_bases(&mut self) {
        self.retain(|entry| {
            entry.base = Base::Dropped;
            entry.rest.is_none()
        });
    }

    fn retain(&mut self, mut keep: impl FnMut(&mut Entry) -> bool) {
        self.entries.retain(|entry| {
            self.bytes -= entry.bytes();
            let is_kept = keep(entry);
            self.bytes += if is_kept { entry.bytes() } else { 0 };
            is_kept
        });
    }
}
