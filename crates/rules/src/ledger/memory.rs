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
        Ok(self.open(book).claim_all(claims))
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

/// A repeat's standing among the holders of its key, each with its slice.
#[inline]
fn among(claim: &Claim, window: Millis, holders: [Option<(i64, &Holder)>; 3]) -> Standing {
    let mut room = 1;
    for (slice, holder) in holders.into_iter().flatten() {
        let time = slice * window + Millis::from(holder.since_slice_start);
        if (time - claim.time).abs() < window {
            if holder.record == short_record(claim) {
                return Standing::Held;
            }
            room = 0;
        }
    }
    Standing::Room(room)
}

impl MemoryBook {
    pub fn new(book: &Book) -> Self {
        Self { window: book.window, kind: book.kind, holders: HashMap::new(), tallies: HashMap::new() }
    }

    pub fn standing(&self, claim: &Claim) -> Standing {
        let (key, slice) = (claim.short_key(), claim.time / self.window);
        match self.kind {
            Kind::Repeat => {
                let holder = |slice| Some((slice, self.holders.get(&slice)?.get(&key)?));
                among(claim, self.window, [slice, slice - 1, slice + 1].map(holder))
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

    pub fn claim_all(&mut self, claims: &[Claim]) -> Vec<bool> {
        let (mut granted, window) = (Vec::with_capacity(claims.len()), self.window);
        for claims in claims.chunk_by(|a, b| a.time / window == b.time / window) {
            self.claim_in_one_slice(claims, |is_granted| granted.push(is_granted));
        }
        granted
    }

    /// With the slice's tables found beforehand, the loop is so short that the processor waits for several
    /// keys at once.
    pub fn claim_in_one_slice(&mut self, claims: &[Claim], mut answer: impl FnMut(bool)) {
        let slice = claims[0].time / self.window;
        if self.kind != Kind::Repeat {
            return claims.iter().for_each(|claim| answer(self.claim_under_limit(claim, slice)));
        }
        self.holders.entry(slice).or_default();
        let [Some(own), earlier, later] = self.holders.get_disjoint_mut([&slice, &(slice - 1), &(slice + 1)])
        else {
            unreachable!("the slice's table was just made")
        };
        for claim in claims {
            let key = claim.short_key();
            let tables =
                [(slice, Some(&*own)), (slice - 1, earlier.as_deref()), (slice + 1, later.as_deref())];
            let standing =
                among(claim, self.window, tables.map(|(slice, keys)| Some((slice, keys?.get(&key)?))));
            if standing == Standing::Room(1) {
                let since_slice_start = (claim.time - slice * self.window) as u32;
                own.insert(key, Holder { since_slice_start, record: short_record(claim) });
            }
            answer(standing != Standing::Room(0));
        }
    }

    fn claim_under_limit(&mut self, claim: &Claim, slice: i64) -> bool {
        let standing = self.standing(claim);
        if let Standing::Room(1..) = standing {
            let tally = self.tallies.entry(slice).or_default();
            tally.holders.insert(key_and_record(claim));
            *tally.taken.entry(claim.short_key()).or_default() += 1;
        }
        standing != Standing::Room(0)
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
