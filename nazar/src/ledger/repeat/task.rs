//! A batch's claims on one shard, through the three requests that decide them.

use redis::{Cmd, Pipeline, Value};
use rules::ledger::Standing;

use super::entry::{Entry, OPEN};
use super::log::Log;
use super::shelf::{Epoch, Shelf, values_in};
use super::table::{Bucket, Head};
use crate::ledger::Mode;

pub struct Task<'a> {
    pub shelf: &'a mut Shelf,
    mode: Mode,
    /// In the batch's order.
    bids: Vec<Bid>,
    /// The tables whose heads were asked for.
    epochs: Vec<Epoch>,
    /// The buckets that were asked for, by table, each with a bid whose rival it may hold.
    searches: Vec<(Epoch, Bucket, usize)>,
}

pub struct Bid {
    /// The claim's place in the batch.
    pub index: usize,
    pub entry: Entry,
    pub standing: Standing,
}

/// What came of appending.
#[derive(PartialEq, Eq)]
pub enum Progress {
    Decided,
    /// The bids were weighed against something that has changed since.
    Outdated,
    LogIsFull,
}

impl<'a> Task<'a> {
    pub fn new(shelf: &'a mut Shelf, mode: Mode, bids: Vec<Bid>) -> Self {
        Task { shelf, mode, bids, epochs: Vec::new(), searches: Vec::new() }
    }

    pub fn bids(&self) -> &[Bid] {
        &self.bids
    }

    /// Weighs the bids against the log, and asks for the heads that it lacks to weigh them against the tables.
    pub fn ask_for_heads(&mut self) -> Pipeline {
        self.shelf.tidy();
        self.epochs.clear();
        let mut last = None;
        for bid in &mut self.bids {
            bid.standing = self.shelf.log.standing(bid.entry);
            let near = self.shelf.epochs_near(bid.entry);
            if last.replace(near.clone()).as_ref() != Some(&near) {
                self.epochs.extend(near.filter(|&epoch| self.shelf.head(epoch).is_none()));
            }
        }
        self.epochs.sort_unstable();
        self.epochs.dedup();
        // The latest are first in line for memory.
        self.epochs.reverse();
        self.shelf.read(self.epochs.iter().map(|&epoch| (epoch, &Head::FIELDS)))
    }

    pub fn take_heads(&mut self, replies: Vec<Value>) {
        for (&epoch, reply) in self.epochs.iter().zip(replies) {
            self.shelf.keep_head(epoch, Head::from_fields(values_in(reply)));
        }
    }

    pub fn ask_for_buckets(&mut self) -> Pipeline {
        self.searches.clear();
        for (number, bid) in self.bids.iter().enumerate().filter(|(_, bid)| bid.standing == OPEN) {
            for epoch in self.shelf.epochs_near(bid.entry) {
                let bucket = self.shelf.head(epoch).and_then(|head| head.bucket_to_search(bid.entry));
                self.searches.extend(bucket.map(|bucket| (epoch, bucket, number)));
            }
        }
        self.searches.sort_unstable();
        self.shelf.read(self.searches.chunk_by(|a, b| a.0 == b.0).map(|table| {
            let buckets = table.chunk_by(|a, b| a.1 == b.1).map(|searches| searches[0].1);
            (table[0].0, buckets.collect::<Vec<_>>())
        }))
    }

    pub fn take_buckets(&mut self, replies: Vec<Value>) {
        for (table, reply) in self.searches.chunk_by(|a, b| a.0 == b.0).zip(replies) {
            for (searches, bucket) in table.chunk_by(|a, b| a.1 == b.1).zip(values_in(reply)) {
                for &(_, _, number) in searches {
                    let Bid { entry, standing, .. } = &mut self.bids[number];
                    let holders = Entry::all_in(&bucket)
                        .filter(|&filed| filed.key() == entry.key() && !self.shelf.log.has_released(filed));
                    match entry.standing(self.shelf.window, holders) {
                        found if found != OPEN && *standing != Standing::Held => *standing = found,
                        _ => {}
                    }
                }
            }
        }
    }

    /// What a bid adds to the log.
    #[inline]
    fn addition(mode: Mode, bid: &Bid) -> Option<Entry> {
        match mode {
            Mode::Claim if bid.standing == OPEN => Some(bid.entry),
            Mode::Release if bid.standing == Standing::Held => Some(bid.entry.released()),
            _ => None,
        }
    }

    /// If there is no log, one that is added to gets `new_id`.
    pub fn append(&self, script: &Cmd, new_id: &[u8]) -> Pipeline {
        let mut bytes = Vec::with_capacity((1 + self.bids.len()) * Entry::BYTES);
        if self.starts_a_log() {
            bytes.extend(new_id);
        }
        for entry in self.bids.iter().filter_map(|bid| Task::addition(self.mode, bid)) {
            bytes.extend(entry.to_bytes());
        }
        self.shelf.append(script, &bytes)
    }

    fn starts_a_log(&self) -> bool {
        self.shelf.log.id().is_empty() && self.bids.iter().any(|bid| Task::addition(self.mode, bid).is_some())
    }

    pub fn take_log(&mut self, (outcome, unseen): (String, Vec<u8>), new_id: &[u8]) -> Progress {
        if outcome == "other" {
            self.shelf.start_over(&unseen);
            return Progress::Outdated;
        }
        self.shelf.log.extend(&unseen);
        if outcome == "full" {
            return Progress::LogIsFull;
        }
        if self.starts_a_log() {
            self.shelf.log = Log::new(self.shelf.window, new_id);
        }
        for bid in &mut self.bids {
            match Task::addition(self.mode, bid) {
                Some(entry) => bid.standing = self.shelf.log.push(entry),
                None if bid.standing == OPEN => bid.standing = self.shelf.log.standing(bid.entry),
                None => {}
            }
        }
        // A place that refused a bid may have been given up, and one that is to be given up may be news.
        let is_outdated = Entry::all_in(&unseen).any(Entry::is_released)
            || (self.mode == Mode::Release && self.bids.iter().any(|bid| bid.standing == Standing::Held));
        if is_outdated { Progress::Outdated } else { Progress::Decided }
    }
}
