//! A ledger in this process's memory. Nothing expires, so events may come in any order.

use std::convert::Infallible;
use std::mem::discriminant;

use event::Millis;
use hashbrown::{HashMap, HashSet};

use super::{Book, Claim, Kind, Ledger, Standing};

#[derive(Debug, Default)]
pub struct MemoryLedger {
    books: Vec<(String, MemoryBook)>,
}

impl MemoryLedger {
    fn open(&mut self, book: &Book) -> &mut MemoryBook {
        let known = self.books.iter().position(|(name, known)| {
            *name == book.name
                && known.window == book.window
                && discriminant(&known.kind) == discriminant(&book.kind)
        });
        let index = known.unwrap_or_else(|| {
            self.books.push((book.name.clone(), MemoryBook::new(book)));
            self.books.len() - 1
        });
        let open = &mut self.books[index].1;
        open.kind = book.kind;
        open
    }
}

impl Ledger for MemoryLedger {
    type Error = Infallible;

    async fn peek(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<Standing>, Infallible> {
        let book = self.open(book);
        Ok(claims.iter().map(|claim| book.standing(claim)).collect())
    }

    async fn claim(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<bool>, Infallible> {
        let book = self.open(book);
        Ok(claims.iter().map(|claim| book.claim(claim)).collect())
    }

    async fn release(&mut self, book: &Book, claims: &[Claim]) -> Result<(), Infallible> {
        let book = self.open(book);
        claims.iter().for_each(|claim| book.release(claim));
        Ok(())
    }
}

/// One book, with tables for each window-long slice of time. Events come roughly in order, so the
/// tables in use stay small enough for the processor's cache, and none has to double when it is huge.
#[derive(Debug)]
pub(crate) struct MemoryBook {
    window: Millis,
    kind: Kind,
    /// For `repeat`: by slice and key, the one view that holds it.
    holders: HashMap<i64, HashMap<u64, Holder>>,
    /// For `limit`: by slice.
    tallies: HashMap<i64, Tally>,
}

/// Half of a record's hash is plenty: it is only compared with rivals for one key in one slice.
#[derive(Debug)]
struct Holder {
    since_slice_start: u32,
    record: u32,
}

#[derive(Debug, Default)]
struct Tally {
    taken: HashMap<u64, u32>,
    holders: HashSet<u64>,
}

fn short_record(claim: &Claim) -> u32 {
    (claim.record >> 32) as u32 ^ claim.record as u32
}

fn key_and_record(claim: &Claim) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&claim.key.to_le_bytes(), claim.record)
}

impl MemoryBook {
    pub fn new(book: &Book) -> Self {
        Self { window: book.window, kind: book.kind, holders: HashMap::new(), tallies: HashMap::new() }
    }

    pub fn standing(&self, claim: &Claim) -> Standing {
        let (key, slice) = (claim.short_key(), claim.time / self.window);
        match self.kind {
            Kind::Repeat => {
                let mut room = 1;
                for slice in [slice, slice - 1, slice + 1] {
                    let Some(holder) = self.holders.get(&slice).and_then(|keys| keys.get(&key)) else {
                        continue;
                    };
                    let time = slice * self.window + Millis::from(holder.since_slice_start);
                    if (time - claim.time).abs() < self.window {
                        if holder.record == short_record(claim) {
                            return Standing::Held;
                        }
                        room = 0;
                    }
                }
                Standing::Room(room)
            }
            Kind::Limit { max } => match self.tallies.get(&slice) {
                Some(tally) if tally.holders.contains(&key_and_record(claim)) => Standing::Held,
                Some(tally) => {
                    Standing::Room(max.saturating_sub(tally.taken.get(&key).copied().unwrap_or(0)))
                }
                None => Standing::Room(max),
            },
        }
    }

    pub fn claim(&mut self, claim: &Claim) -> bool {
        let (key, slice) = (claim.short_key(), claim.time / self.window);
        match (self.standing(claim), self.kind) {
            (Standing::Room(0), _) => return false,
            (Standing::Held, _) => {}
            (Standing::Room(_), Kind::Repeat) => {
                let holder = Holder {
                    since_slice_start: (claim.time % self.window) as u32,
                    record: short_record(claim),
                };
                self.holders.entry(slice).or_default().insert(key, holder);
            }
            (Standing::Room(_), Kind::Limit { .. }) => {
                let tally = self.tallies.entry(slice).or_default();
                tally.holders.insert(key_and_record(claim));
                *tally.taken.entry(key).or_default() += 1;
            }
        }
        true
    }

    fn release(&mut self, claim: &Claim) {
        let (key, slice) = (claim.short_key(), claim.time / self.window);
        if let Some(keys) = self.holders.get_mut(&slice)
            && keys.get(&key).is_some_and(|holder| holder.record == short_record(claim))
        {
            keys.remove(&key);
        }
        if let Some(tally) = self.tallies.get_mut(&slice)
            && tally.holders.remove(&key_and_record(claim))
        {
            tally.taken.entry(key).and_modify(|taken| *taken -= 1);
        }
    }
}
