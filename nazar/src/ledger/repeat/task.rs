//! A batch's claims on one shard, through the three requests that decide them.

use std::ops::RangeInclusive;

use redis::{Pipeline, Value};
use rules::ledger::Standing;

use super::entry::{Entry, OPEN};
use super::shelf::{Epoch, Shelf, values_in};
use super::table::{Bucket, Head};
use crate::ledger::Mode;
use crate::ledger::script::Caller;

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
    pub standing: Standing,
    entry: Entry,
    /// The tables in which it may have a rival.
    near: RangeInclusive<Epoch>,
}

impl Bid {
    #[inline]
    pub fn new(shelf: &Shelf, index: usize, entry: Entry) -> Self {
        Bid { index, standing: OPEN, entry, near: shelf.epochs_near(entry) }
    }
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
        self.bids.iter_mut().for_each(|bid| bid.standing = self.shelf.log.standing(bid.entry));
        let near = self.bids.chunk_by(|a, b| a.near == b.near).flat_map(|alike| alike[0].near.clone());
        self.epochs.extend(near.filter(|&epoch| self.shelf.head(epoch).is_none()));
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
        let mut first = 0;
        for alike in self.bids.chunk_by(|a, b| a.near == b.near) {
            for (epoch, head) in alike[0].near.clone().filter_map(|it| Some((it, self.shelf.head(it)?))) {
                for (number, bid) in (first..).zip(alike) {
                    if let Some(bucket) = head.bucket_to_search(bid.entry).filter(|_| bid.standing == OPEN) {
                        self.searches.push((epoch, bucket, number));
                    }
                }
            }
            first += alike.len();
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
                    match entry.standing(self.shelf.log.window, holders) {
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

    fn additions(&self) -> impl Iterator<Item = Entry> {
        self.bids.iter().filter_map(|bid| Task::addition(self.mode, bid))
    }

    /// A release renames the log, since others must not go on refusing claims for a place that is free.
    fn takes_new_id(&self) -> bool {
        (self.shelf.log.id().is_empty() || self.mode == Mode::Release) && self.additions().next().is_some()
    }

    pub fn append(&self, script: Caller<'_>, new_id: &[u8]) -> Pipeline {
        let entries: Vec<_> = self.additions().map(Entry::to_bytes).collect();
        let id = if self.takes_new_id() { new_id } else { self.shelf.log.id() };
        self.shelf.append(script, entries.as_flattened(), id)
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
        if self.takes_new_id() {
            self.shelf.log.rename(new_id);
        }
        for bid in &mut self.bids {
            match Task::addition(self.mode, bid) {
                Some(entry) => bid.standing = self.shelf.log.push(entry),
                None if bid.standing == OPEN => bid.standing = self.shelf.log.standing(bid.entry),
                None => {}
            }
        }
        // A place that is to be given up may have been among the unseen.
        let is_held = |bid: &Bid| bid.standing == Standing::Held;
        if self.mode == Mode::Release && self.bids.iter().any(is_held) {
            Progress::Outdated
        } else {
            Progress::Decided
        }
    }
}
