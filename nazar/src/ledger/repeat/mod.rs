//! What `repeat` rules remember.
//!
//! Any command for each view would make Redis the largest cost of the whole pipeline. So a shard's latest claims are
//! appended to a *log*, a batch's worth at once, and a full log is *filed* in bulk into *tables*, by event time.
//! Each instance keeps a copy of the log and of the tables' filters, and reads a table only where its filter has the key.
//!
//! Redis decides all the same. A claim counts only once it is in the log, and of two rivals the one that is there first
//! wins. Appending hands back whatever others have added, and is refused if the log has another id by then, so no
//! verdict rests on a copy that is out of date.

mod entry;
mod filter;
mod log;
mod shelf;
mod table;
mod task;

use std::sync::LazyLock;

use common::Fault;
use common::redis::{Redis, Shard};
use hashbrown::HashMap;
use rules::ledger::{Book, Claim, Standing};

use self::entry::{Entry, OPEN};
use self::log::Log;
use self::shelf::{Allowance, Shelf};
use self::task::{Bid, Progress, Task};
use super::script::Script;
use super::{Mode, key_prefix, shard_of};

static APPEND: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("append.lua")));

/// For the filters of all rules: those of two tables of any size in each shard, and a little more.
const HEAD_BYTES: usize = 36 << 20;

pub struct Repeats {
    /// By rule, then by shard.
    shelves: HashMap<Book, Vec<Shelf>>,
    cached_views: usize,
}

impl Repeats {
    pub fn new(cached_views: usize) -> Self {
        Repeats { shelves: HashMap::new(), cached_views }
    }

    pub fn drop_cache(&mut self) {
        self.shelves.clear();
    }

    /// Each claim's standing when its turn came.
    pub async fn run(
        &mut self,
        redis: &mut Redis,
        mode: Mode,
        book: &Book,
        claims: &[Claim],
    ) -> Result<Vec<Standing>, Fault> {
        let shelves = self.open(redis, book);
        let room = claims.len() * 4 / 3 / Shard::COUNT;
        let mut bids: Vec<_> = Shard::all().map(|_| Vec::with_capacity(room)).collect();
        for (index, claim) in claims.iter().enumerate() {
            let shard = shard_of(claim).index();
            bids[shard].push(Bid::new(&shelves[shard], index, Entry::of(claim)));
        }
        let tasks = shelves.iter_mut().zip(bids).filter(|(_, bids)| !bids.is_empty());
        let mut tasks: Vec<_> = tasks.map(|(shelf, bids)| Task::new(shelf, mode, bids)).collect();

        let mut standings = vec![OPEN; claims.len()];
        while !tasks.is_empty() {
            let progress = attempt(redis, &mut tasks).await?;
            for (task, progress) in std::mem::take(&mut tasks).into_iter().zip(progress) {
                match progress {
                    Progress::Decided => {
                        task.bids().iter().for_each(|bid| standings[bid.index] = bid.standing)
                    }
                    Progress::Outdated => tasks.push(task),
                    Progress::LogIsFull => {
                        task.shelf.file(redis).await?;
                        tasks.push(task);
                    }
                }
            }
        }
        Ok(standings)
    }

    /// The book's shelves. All books share the memory alike.
    fn open(&mut self, redis: &Redis, book: &Book) -> &mut [Shelf] {
        if !self.shelves.contains_key(book) {
            let shelves = Shard::all().map(|shard| Shelf::new(key_prefix(redis, shard, book), book));
            self.shelves.insert(book.clone(), shelves.collect());
            let count = self.shelves.len() * Shard::COUNT;
            for (shard, shelf) in self.shelves.values_mut().flat_map(|it| it.iter_mut().enumerate()) {
                // Logs differ in size by up to a quarter, so that they do not all fill at once.
                let log_entries = self.cached_views / count * (4 * Shard::COUNT - shard) / (4 * Shard::COUNT);
                shelf.allowance = Allowance { log_entries, head_bytes: HEAD_BYTES / count };
            }
        }
        self.shelves.entry(book.clone()).or_default()
    }
}

/// Takes all tasks through each request together. As a rule no head is lacking, which leaves two round trips.
async fn attempt(redis: &mut Redis, tasks: &mut [Task<'_>]) -> Result<Vec<Progress>, Fault> {
    let replies = redis.query(&tasks.iter_mut().map(Task::ask_for_heads).collect::<Vec<_>>()).await?;
    tasks.iter_mut().zip(replies).for_each(|(task, replies)| task.take_heads(replies));

    let replies = redis.query(&tasks.iter_mut().map(Task::ask_for_buckets).collect::<Vec<_>>()).await?;
    tasks.iter_mut().zip(replies).for_each(|(task, replies)| task.take_buckets(replies));

    let id = Log::new_id();
    let replies = APPEND.run(redis, |script| tasks.iter().map(|it| it.append(script, &id)).collect()).await?;
    Ok(tasks.iter_mut().zip(replies).map(|(task, reply)| task.take_log(reply, &id)).collect())
}
