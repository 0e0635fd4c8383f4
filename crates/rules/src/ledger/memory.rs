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
    holders: HashMap<i64, Holders>,
    /// For `limit`: by slice.
    tallies: HashMap<i64, Tally>,
}

type Holders = HashMap<u64, Holder>;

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

/// Among 50 million keys in one slice, two share 64 bits once in 15,000 runs.
fn short_key(claim: &Claim) -> u64 {
    (claim.key >> 64) as u64 ^ claim.key as u64
}

fn short_record(claim: &Claim) -> u32 {
    (claim.record >> 32) as u32 ^ claim.record as u32
}

fn key_and_record(claim: &Claim) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&claim.key.to_le_bytes(), claim.record)
}

fn near(slice: i64) -> [i64; 3] {
    [slice, slice - 1, slice + 1]
}

/// A repeat's standing among the holders of its key, given the tables of its `slice` and of those on either side.
#[inline]
fn among(claim: &Claim, window: Millis, slice: i64, tables: [Option<&Holders>; 3]) -> Standing {
    let mut room = 1;
    for (slice, table) in near(slice).into_iter().zip(tables) {
        let Some(holder) = table.and_then(|table| table.get(&short_key(claim))) else { continue };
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
        let (key, slice) = (short_key(claim), claim.time / self.window);
        match self.kind {
            Kind::Repeat => among(claim, self.window, slice, near(slice).map(|it| self.holders.get(&it))),
            Kind::Limit { max } => match self.tallies.get(&slice) {
                Some(tally) if tally.holders.contains(&key_and_record(claim)) => Standing::Held,
                Some(tally) => {
                    Standing::Room(max.saturating_sub(tally.taken.get(&key).copied().unwrap_or(0)))
                }
                None => Standing::Room(max),
            },
        }
    }

    pub fn claim(&mut self, claim: &Claim) {
        self.claim_in_one_slice(std::slice::from_ref(claim), drop);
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
    fn claim_in_one_slice(&mut self, claims: &[Claim], mut answer: impl FnMut(bool)) {
        let slice = claims[0].time / self.window;
        if self.kind != Kind::Repeat {
            return claims.iter().for_each(|claim| answer(self.claim_under_limit(claim, slice)));
        }
        self.holders.entry(slice).or_default();
        let [Some(own), earlier, later] = self.holders.get_disjoint_mut(near(slice).each_ref()) else {
            unreachable!("the slice's table was just made")
        };
        for claim in claims {
            let standing =
                among(claim, self.window, slice, [Some(own), earlier.as_deref(), later.as_deref()]);
            if standing == Standing::Room(1) {
                let since_slice_start = (claim.time - slice * self.window) as u32;
                own.insert(short_key(claim), Holder { since_slice_start, record: short_record(claim) });
            }
            answer(standing != Standing::Room(0));
        }
    }

    fn claim_under_limit(&mut self, claim: &Claim, slice: i64) -> bool {
        let standing = self.standing(claim);
        if let Standing::Room(1..) = standing {
            let tally = self.tallies.entry(slice).or_default();
            tally.holders.insert(key_and_record(claim));
            *tally.taken.entry(short_key(claim)).or_default() += 1;
        }
        standing != Standing::Room(0)
    }

    fn release(&mut self, claim: &Claim) {
        let (key, slice) = (short_key(claim), claim.time / self.window);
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
