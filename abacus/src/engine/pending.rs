//! The posts that wait for the next flush, and the memory that they take.

use compact_str::CompactString;
use hashbrown::HashTable;
use sketch::Register;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::receipts::Digest;
use crate::correction::Correction;
use crate::gain::Gain;
use crate::post::Post;
use crate::{Hour, Scope};

/// The table's slot, the allocator's rounding, and the post's place in a flush's lists.
const OVERHEAD_BYTES: usize = 48;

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
}

/// The post as it was stored when its first view came.
#[derive(Default)]
pub enum Base {
    /// Nothing was stored.
    New,
    Held(Box<Post>),
    /// It waits in Redis, with this receipt.
    Parked(Digest),
    /// It has to be loaded again.
    #[default]
    Dropped,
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

impl Entry {
    pub fn orders(&mut self) -> &mut Orders {
        self.orders.get_or_insert_default()
    }

    pub fn correction(&self) -> Correction {
        self.orders.as_ref().map(|orders| orders.correction.clone()).unwrap_or_default()
    }

    fn held_bytes(&self) -> usize {
        if matches!(self.base, Base::Held(_)) { self.base_bytes as usize } else { 0 }
    }

    fn bytes(&self) -> usize {
        let orders = self.orders.as_ref().map_or(0, |orders| {
            size_of::<Orders>()
                + size_of_val(&orders.struck[..])
                + size_of_val(orders.reload.as_deref().unwrap_or(&[]))
        });
        // A long id is copied for the flush.
        let id = if self.id.is_heap_allocated() { 2 * self.id.len() } else { 0 };
        size_of::<Entry>() + OVERHEAD_BYTES + id + orders + self.gain.heap_bytes() + self.held_bytes()
    }
}

pub struct Pending {
    entries: HashTable<Box<Entry>>,
    seed: u64,
    bytes: usize,
    held_bytes: usize,
    /// Bases past this are let go, and loaded again for the flush.
    most_held_bytes: usize,
}

impl Pending {
    pub fn new(seed: u64, most_held_bytes: usize) -> Self {
        Pending { entries: HashTable::new(), seed, bytes: 0, held_bytes: 0, most_held_bytes }
    }

    #[inline]
    fn hash(&self, id: &str) -> u64 {
        xxh3_64_with_seed(id.as_bytes(), self.seed)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.entries.iter().map(|entry| &**entry)
    }

    #[inline]
    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.entries.find(self.hash(id), |entry| entry.id == id).map(|entry| &**entry)
    }

    /// Starts an entry for a post that has none, and tries to [hold](Pending::hold) its base.
    pub fn open(&mut self, id: &str, partition: i32, base: Post) -> Option<Post> {
        let correction = Some(base.correction().clone()).filter(|it| *it != Correction::default());
        let entry = Entry {
            id: id.into(),
            gain: Gain::default(),
            base: Base::Dropped,
            base_bytes: 0,
            orders: correction.map(|correction| Box::new(Orders { correction, ..Orders::default() })),
            partition: Some(partition),
            is_behind: false,
        };
        self.bytes += entry.bytes();
        let (hash, seed) = (self.hash(id), self.seed);
        self.entries
            .insert_unique(hash, Box::new(entry), |entry| xxh3_64_with_seed(entry.id.as_bytes(), seed));
        self.hold(id, base)
    }

    /// Keeps `base` for the flush if there is room, and otherwise gives it back.
    pub fn hold(&mut self, id: &str, base: Post) -> Option<Post> {
        let bytes = base.bytes();
        let (kept, left) = match base {
            _ if base == Post::default() => (Base::New, None),
            _ if self.held_bytes + bytes <= self.most_held_bytes => (Base::Held(Box::new(base)), None),
            _ => (Base::Dropped, Some(base)),
        };
        self.change(id, |entry| (entry.base, entry.base_bytes) = (kept, bytes as u32));
        left
    }

    /// Adds a view if `admit` says so. This is the path of every view, so it does not measure the whole entry.
    #[inline]
    pub fn add(
        &mut self,
        id: &str,
        when: (Hour, &str),
        registers: [Register; 2],
        admit: impl FnOnce(&mut Entry) -> bool,
    ) {
        if let Some(entry) = self.entries.find_mut(self.hash(id), |entry| entry.id == id)
            && admit(entry)
        {
            self.bytes = self.bytes.wrapping_add_signed(entry.gain.add(when, registers));
        }
    }

    pub fn change<T>(&mut self, id: &str, change: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let entry = self.entries.find_mut(self.hash(id), |entry| entry.id == id)?;
        let (bytes, held_bytes) = (entry.bytes(), entry.held_bytes());
        let result = change(entry);
        self.bytes = self.bytes - bytes + entry.bytes();
        self.held_bytes = self.held_bytes - held_bytes + entry.held_bytes();
        Some(result)
    }

    pub fn close(&mut self, id: &str) {
        if let Ok(found) = self.entries.find_entry(self.hash(id), |entry| entry.id == id) {
            let (entry, _) = found.remove();
            self.bytes -= entry.bytes();
            self.held_bytes -= entry.held_bytes();
        }
    }

    pub fn drop_bases(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.base = Base::Dropped);
        self.bytes -= std::mem::take(&mut self.held_bytes);
    }
}
