//! A table: the entries of one shard and one stretch of event time, once they have left the log.
//!
//! It is a hash in Redis. `count` and `filter` are its [`Head`], and the fields `0`, `1` and so on are buckets of
//! entries. Buckets split one by one as the count rises (linear hashing), so at any size a key is one short read.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use redis::Cmd;

use super::entry::Entry;
use super::filter::Filter;

/// A small table is mostly written, all over, and that costs less in few buckets. One too large for a filter is
/// read for every view, and that costs less in short ones.
const SMALL_TABLE: usize = 200_000;
const ENTRIES_PER_EARLY_BUCKET: usize = 80;
const ENTRIES_PER_LATE_BUCKET: usize = 32;

pub type Bucket = usize;

#[derive(Default)]
pub struct Head {
    /// How many entries have been filed.
    count: usize,
    filter: Filter,
}

impl Head {
    pub const FIELDS: [&str; 2] = ["count", "filter"];

    pub fn from_fields(values: Vec<Vec<u8>>) -> Self {
        let [count, filter] = values.try_into().unwrap_or_default();
        let count = str::from_utf8(&count).ok().and_then(|count| count.parse::<u32>().ok()).unwrap_or(0);
        Head { count: count as usize, filter: Filter::from_bytes(filter, count as usize) }
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        2 * size_of::<Head>() + self.filter.as_bytes().len()
    }

    pub fn without_filter(self) -> Self {
        Head { filter: Filter::default(), ..self }
    }

    /// Where the entry's key would be, unless it is surely not in the table.
    #[inline]
    pub fn bucket_to_search(&self, entry: Entry) -> Option<Bucket> {
        (self.count > 0 && self.filter.may_hold(entry)).then(|| bucket_of(entry.key(), buckets(self.count)))
    }
}

fn buckets(count: usize) -> usize {
    let early = count.min(SMALL_TABLE);
    1 + early / ENTRIES_PER_EARLY_BUCKET + (count - early) / ENTRIES_PER_LATE_BUCKET
}

/// A key's low bits, less the highest of them where that bucket has not been split off yet.
#[inline]
fn bucket_of(key: u64, buckets: usize) -> Bucket {
    let span = buckets.next_power_of_two();
    let bucket = key as usize & (span - 1);
    if bucket < buckets { bucket } else { bucket - span / 2 }
}

/// Entries on their way from the log into a table.
pub struct Filing<'a> {
    head: Head,
    entries: &'a [Entry],
    /// The buckets that will split. Where the filter has to be made anew, that is all of them.
    taken_apart: BTreeSet<Bucket>,
}

impl<'a> Filing<'a> {
    pub fn new(head: Head, entries: &'a [Entry]) -> Self {
        let count = head.count + entries.len();
        let (before, after) = (buckets(head.count), buckets(count));
        let is_filter_due = !head.filter.suits(count) && !Filter::default().suits(count);
        let new = if is_filter_due { 0 } else { before }..after;
        Filing { head, entries, taken_apart: new.map(|new| bucket_of(new as u64, before)).collect() }
    }

    /// The buckets that [`Filing::finish`] needs.
    pub fn to_read(&self) -> Vec<Bucket> {
        let before = buckets(self.head.count);
        let mut wanted: Vec<_> = self.entries.iter().map(|entry| bucket_of(entry.key(), before)).collect();
        wanted.extend(&self.taken_apart);
        wanted.sort_unstable();
        wanted.dedup();
        wanted
    }

    pub fn finish(self, mut read: HashMap<Bucket, Vec<u8>>) -> Changes {
        let count = self.head.count + self.entries.len();
        let taken_apart = self.taken_apart.into_iter();
        let loose: Vec<_> = taken_apart.map(|it| std::mem::take(read.entry(it).or_default())).collect();
        read.values_mut().for_each(|bytes| bytes.truncate(bytes.len() - bytes.len() % Entry::BYTES));
        let filter = Some(self.head.filter).filter(|filter| filter.suits(count));
        let mut changes = Changes {
            head: Head { count, filter: filter.unwrap_or_else(|| Filter::new(count)) },
            buckets: read,
        };

        let loose = loose.iter().flat_map(|bytes| Entry::all_in(bytes));
        changes.deal(loose, |bucket, entry| bucket.extend(entry.to_bytes()));
        changes.deal(self.entries.iter().copied(), |bucket, entry| {
            let twin = Entry::all_in(bucket).position(|filed| filed.is_twin_of(entry));
            match (twin, entry.is_released()) {
                (None, false) => bucket.extend(entry.to_bytes()),
                (Some(twin), true) => drop(bucket.drain(twin * Entry::BYTES..(twin + 1) * Entry::BYTES)),
                (None, true) | (Some(_), false) => {}
            }
        });
        changes
    }
}

/// New values for some of a table's fields.
pub struct Changes {
    pub head: Head,
    buckets: HashMap<Bucket, Vec<u8>>,
}

impl Changes {
    /// Has `put` take each entry to its bucket, one bucket after another, and notes the keys in the filter.
    fn deal(&mut self, entries: impl Iterator<Item = Entry>, put: impl Fn(&mut Vec<u8>, Entry)) {
        let buckets = buckets(self.head.count);
        let mut entries: Vec<_> = entries.inspect(|&entry| self.head.filter.add(entry)).collect();
        entries.sort_by_cached_key(|entry| bucket_of(entry.key(), buckets));
        for alike in entries.chunk_by(|a, b| bucket_of(a.key(), buckets) == bucket_of(b.key(), buckets)) {
            let bucket = self.buckets.entry(bucket_of(alike[0].key(), buckets)).or_default();
            bucket.reserve_exact(size_of_val(alike));
            alike.iter().for_each(|&entry| put(bucket, entry));
        }
    }

    /// About how many [`Changes::write`] appends.
    pub fn bytes(&self) -> usize {
        self.head.bytes()
            + self.buckets.values().map(|bytes| size_of::<Bucket>() + bytes.len()).sum::<usize>()
    }

    /// Appends how many fields there are, and then each with its value.
    pub fn write(&self, call: &mut Cmd) {
        let [count, filter] = Head::FIELDS;
        call.arg(Head::FIELDS.len() + self.buckets.len());
        call.arg(count).arg(self.head.count).arg(filter).arg(self.head.filter.as_bytes());
        for (bucket, bytes) in &self.buckets {
            call.arg(bucket).arg(&bytes[..]);
        }
    }
}
