//! One shard of one `repeat` rule: the names of its keys, and what this instance has of them in memory.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use common::Fault;
use common::redis::Redis;
use event::Millis;
use hashbrown::HashMap;
use redis::{Pipeline, ToRedisArgs, Value};
use rules::ledger::Book;

use super::entry::Entry;
use super::log::{ID_BYTES, Log};
use super::table::{Changes, Filing, Head};
use crate::ledger::script::{Caller, Script};
use crate::ledger::{GRACE, lifetime};

static FILE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("file.lua")));

/// Which table an entry belongs in: its time over the table's span.
pub type Epoch = i64;

/// How much memory a shelf may take.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    pub log_entries: usize,
    pub head_bytes: usize,
}

pub struct Shelf {
    pub log: Log,
    pub allowance: Allowance,
    prefix: String,
    lifetime: i64,
    /// Tables change only as a log is replaced, so these hold for as long as `log` does.
    heads: HashMap<Epoch, Head>,
    head_bytes: usize,
}

impl Shelf {
    pub fn new(prefix: String, book: &Book) -> Self {
        Shelf {
            log: Log::new(book.window, &[]),
            allowance: Allowance::default(),
            prefix,
            lifetime: lifetime(book),
            heads: HashMap::new(),
            head_bytes: 0,
        }
    }

    /// Goes on from another log, with these bytes.
    pub fn start_over(&mut self, bytes: &[u8]) {
        self.log = Log::new(self.log.window, bytes);
        self.drop_heads();
    }

    fn drop_heads(&mut self) {
        (self.heads, self.head_bytes) = (HashMap::new(), 0);
    }

    /// Makes room, if the heads of scattered times have piled up.
    pub fn tidy(&mut self) {
        if self.head_bytes > 2 * self.allowance.head_bytes {
            self.drop_heads();
        }
    }

    /// A table spans a window, unless that is so short that there would be a great many.
    #[inline]
    fn epoch_of(&self, time: Millis) -> Epoch {
        time / self.log.window.max(GRACE.as_millis() as Millis)
    }

    #[inline]
    pub fn epochs_near(&self, entry: Entry) -> RangeInclusive<Epoch> {
        self.epoch_of(entry.time() - self.log.window + 1)..=self.epoch_of(entry.time() + self.log.window - 1)
    }

    #[inline]
    pub fn head(&self, epoch: Epoch) -> Option<&Head> {
        self.heads.get(&epoch)
    }

    pub fn keep_head(&mut self, epoch: Epoch, head: Head) {
        let fits = self.head_bytes + head.bytes() <= self.allowance.head_bytes;
        let head = if fits { head } else { head.without_filter() };
        self.head_bytes += head.bytes();
        self.heads.insert(epoch, head);
    }

    fn key(&self, name: impl std::fmt::Display) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Asks for fields of tables. Each reply is for [`values_in`].
    pub fn read<F: ToRedisArgs>(&self, wanted: impl Iterator<Item = (Epoch, F)>) -> Pipeline {
        let mut pipeline = Pipeline::new();
        wanted.for_each(|(epoch, fields)| _ = pipeline.cmd("HMGET").arg(self.key(epoch)).arg(fields));
        pipeline
    }

    /// A call of `append.lua`.
    pub fn append(&self, script: Caller<'_>, entries: &[u8], next_id: &[u8]) -> Pipeline {
        // A quiet log is filed too, so that its entries expire.
        let is_old = self.log.first_seen.elapsed() > GRACE;
        let most = if is_old { 1 } else { self.allowance.log_entries.max(1) };
        let mut pipeline = Pipeline::with_capacity(1);
        pipeline.add_command(script.call(entries.len())).arg(1).arg(self.key("log"));
        pipeline.arg(self.log.id()).arg(self.log.length()).arg(entries).arg(next_id);
        pipeline.arg(ID_BYTES + most * Entry::BYTES).arg(self.lifetime);
        pipeline
    }

    /// Moves the log's entries into their tables, unless another instance gets there first.
    pub async fn file(&mut self, redis: &mut Redis) -> Result<(), Fault> {
        let mut entries: Vec<_> = self.log.entries().collect();
        entries.sort_by_cached_key(|entry| self.epoch_of(entry.time()));
        let tables = entries.chunk_by(|a, b| self.epoch_of(a.time()) == self.epoch_of(b.time()));
        let (epochs, entries): (Vec<_>, Vec<_>) = tables.map(|it| (self.epoch_of(it[0].time()), it)).unzip();

        let heads = redis.query(&[self.read(epochs.iter().map(|&epoch| (epoch, &Head::FIELDS)))]).await?;
        let heads = heads.into_iter().flatten().map(|reply| Head::from_fields(values_in(reply)));
        let filings: Vec<_> = heads.zip(entries).map(|(head, entries)| Filing::new(head, entries)).collect();
        let wanted: Vec<_> = filings.iter().map(Filing::to_read).collect();
        let read = redis.query(&[self.read(epochs.iter().copied().zip(&wanted))]).await?;
        let read = wanted.into_iter().zip(read.into_iter().flatten());
        let read = read.map(|(buckets, reply)| buckets.into_iter().zip(values_in(reply)).collect());
        let changes: Vec<_> = filings.into_iter().zip(read).map(|(it, read)| it.finish(read)).collect();

        let id = Log::new_id();
        let done = FILE.run(redis, |script| {
            let mut call = script.call(changes.iter().map(Changes::bytes).sum());
            call.arg(1 + epochs.len()).arg(self.key("log"));
            epochs.iter().for_each(|epoch| _ = call.arg(self.key(epoch)));
            call.arg(self.log.id()).arg(self.log.length()).arg(&id[..]).arg(self.lifetime);
            changes.iter().for_each(|changes| changes.write(&mut call));
            let mut pipeline = Pipeline::with_capacity(1);
            pipeline.add_command(call);
            vec![pipeline]
        });
        let done: Vec<bool> = done.await?;
        if done == [true] {
            self.start_over(&id);
            for (epoch, changes) in epochs.into_iter().zip(changes).rev() {
                self.keep_head(epoch, changes.head);
            }
        }
        Ok(())
    }
}

/// No bytes stand for a missing field, and no values for junk in the table's place.
pub fn values_in(reply: Value) -> Vec<Vec<u8>> {
    let bytes = |value| if let Value::BulkString(bytes) = value { bytes } else { Vec::new() };
    reply.into_sequence().unwrap_or_default().into_iter().map(bytes).collect()
}
