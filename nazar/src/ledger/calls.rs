//! Deals claims into script calls, each for one shard and one window-long slice of time.

use common::redis::Shard;
use hashbrown::HashMap;
use rules::ledger::{Book, Claim, Kind};

/// Lua unpacks 8,000 values at most, and a claim can write two fields. It also keeps a call to milliseconds.
const MOST_CLAIMS: usize = 1500;

/// A `repeat` hash has this many buckets at its first level. Fewer would share a field's overhead among more
/// entries, but overflow sooner, and each level costs another read.
const BUCKETS: u16 = 1 << 13;

pub(super) struct Call {
    pub shard: Shard,
    slice: i64,
    /// Places in the batch, in order.
    pub claims: Vec<usize>,
    /// Those claims, packed as the book's script reads them.
    pub fields: Vec<u8>,
    pub entries: Vec<u8>,
}

/// The calls of each shard that has any. Run in order, they take the claims of any one key in the batch's order.
pub(super) fn plan(book: &Book, claims: &[Claim]) -> Vec<Vec<Call>> {
    let mut shards: Vec<Vec<Call>> = (0..Shard::COUNT).map(|_| Vec::new()).collect();
    let mut newest_of_slice = HashMap::<(usize, i64), usize>::new();
    let mut newest_of_key = HashMap::<u128, usize>::with_capacity(claims.len());
    for (index, claim) in claims.iter().enumerate() {
        let shard = Shard::of((claim.key >> 64) as u64);
        let (calls, slice) = (&mut shards[shard.index()], slice_of(book, shard, claim));
        let not_before = newest_of_key.entry(claim.key).or_default();
        let place = newest_of_slice.entry((shard.index(), slice)).or_insert(calls.len());
        if *place < *not_before || calls.get(*place).is_none_or(|call| call.claims.len() == MOST_CLAIMS) {
            *place = calls.len();
            calls.push(Call { shard, slice, claims: Vec::new(), fields: Vec::new(), entries: Vec::new() });
        }
        *not_before = *place;
        calls[*place].push(book, index, claim);
    }
    shards.retain(|calls| !calls.is_empty());
    shards
}

fn slice_of(book: &Book, shard: Shard, claim: &Claim) -> i64 {
    // Redis stalls while it frees a large hash, so each shard's end at another time. A limit's windows are fixed.
    let stagger = match book.kind {
        Kind::Repeat => 2 * book.window * shard.index() as i64 / Shard::COUNT as i64,
        Kind::Limit { .. } => 0,
    };
    (claim.time + stagger) / book.window
}

impl Call {
    fn push(&mut self, book: &Book, index: usize, claim: &Claim) {
        self.claims.push(index);
        let (key, record) = (claim.key.to_le_bytes(), claim.record.to_le_bytes());
        match book.kind {
            Kind::Repeat => {
                self.fields.extend((u16::from_le_bytes([key[6], key[7]]) % BUCKETS).to_le_bytes());
                self.entries.extend(&key[..5]);
                self.entries.extend(&claim.time.to_le_bytes()[..5]);
                self.entries.extend(&record[..3]);
            }
            Kind::Limit { .. } => {
                self.fields.extend(&key[..8]);
                self.entries.extend(&key[..8]);
                self.entries.extend(&record[..6]);
            }
        }
    }

    /// A `repeat` hash spans two slices, so whatever is within a window of a claim is in its own hash or in the
    /// one on its nearer side.
    pub fn keys(&self, prefix: &str, book: &Book) -> Vec<String> {
        let key = |kind, number: i64| format!("{prefix}{kind}:{}:{}:{number}", book.name, book.window);
        let (epoch, side) = (self.slice / 2, if self.slice % 2 == 0 { -1 } else { 1 });
        match book.kind {
            Kind::Repeat => vec![key("repeat", epoch), key("repeat", epoch + side)],
            Kind::Limit { .. } => vec![key("limit", self.slice)],
        }
    }
}
