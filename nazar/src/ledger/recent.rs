//! Spares Redis the repeats of views that this instance has just counted, such as a reload or a flood.

use rules::ledger::{Book, Claim, Kind, Ledger, Standing};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// They take 6 MB, and last about a minute at 5,000 views a second.
const SLOTS: usize = 1 << 18;

/// A ledger with a cache of the places that it last granted. The cache only ever refuses: granting is for Redis.
pub struct Recent<L> {
    ledger: L,
    /// A newer place overwrites an older one.
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// Of the book and the claim's key.
    digest: u64,
    time: i64,
    record: u64,
}

impl<L> Recent<L> {
    pub fn new(ledger: L) -> Self {
        Recent { ledger, slots: vec![Slot::default(); SLOTS] }
    }

    fn slot(&mut self, digest: u64) -> &mut Slot {
        &mut self.slots[digest as usize % SLOTS]
    }

    fn forget(&mut self, book: &Book, claims: &[Claim]) {
        digests(book, claims).for_each(|digest| *self.slot(digest) = Slot::default());
    }
}

/// A claim's key is a hash already.
fn digests<'a>(book: &Book, claims: &'a [Claim]) -> impl Iterator<Item = u64> + use<'a> {
    let of_book = xxh3_64_with_seed(book.name.as_bytes(), book.window as u64);
    claims.iter().map(move |claim| claim.short_key() ^ of_book)
}

impl<L: Ledger> Ledger for Recent<L> {
    type Error = L::Error;

    /// Whoever peeks plans by the answer, so the cache must not contradict it later.
    async fn peek(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<Standing>, L::Error> {
        self.forget(book, claims);
        self.ledger.peek(book, claims).await
    }

    async fn claim(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<bool>, L::Error> {
        if book.kind != Kind::Repeat {
            return self.ledger.claim(book, claims).await;
        }
        let is_open = claims.iter().zip(digests(book, claims)).map(|(claim, digest)| {
            let held = self.slot(digest);
            held.digest != digest
                || held.record == claim.record
                || (held.time - claim.time).abs() >= book.window
        });
        let mut granted: Vec<_> = is_open.collect();
        let open: Vec<_> =
            claims.iter().zip(&granted).filter(|(_, open)| **open).map(|(it, _)| *it).collect();
        let mut answers = self.ledger.claim(book, &open).await?.into_iter();
        for ((granted, claim), digest) in granted.iter_mut().zip(claims).zip(digests(book, claims)) {
            *granted = *granted && answers.next() == Some(true);
            if *granted {
                *self.slot(digest) = Slot { digest, time: claim.time, record: claim.record };
            }
        }
        Ok(granted)
    }

    async fn release(&mut self, book: &Book, claims: &[Claim]) -> Result<(), L::Error> {
        self.forget(book, claims);
        self.ledger.release(book, claims).await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use rules::ledger::MemoryLedger;

    use super::*;

    fn book(name: &str, window: i64) -> Book {
        Book { name: name.into(), window, kind: Kind::Repeat }
    }

    #[test]
    fn the_cache_changes_no_answer() {
        let (mut cached, mut plain) = (Recent::new(MemoryLedger::default()), MemoryLedger::default());
        let (books, mut rng) = ([book("a", 10), book("a", 20), book("b", 10)], fastrand::Rng::with_seed(1));
        let all: Vec<_> =
            (0..3000).map(|record| Claim { key: rng.u128(1..100), time: rng.i64(0..100), record }).collect();
        for _ in 0..2000 {
            let (book, claims) = (&books[rng.usize(..3)], [(); 20].map(|()| all[rng.usize(..all.len())]));
            assert_eq!(cached.claim(book, &claims).now_or_never(), plain.claim(book, &claims).now_or_never());
            let given_up = &claims[..2];
            cached.release(book, given_up).now_or_never();
            plain.release(book, given_up).now_or_never();
        }
    }

    #[test]
    fn a_repeat_is_refused_without_asking_until_a_peek_finds_room() {
        let (mut cached, book) = (Recent::new(MemoryLedger::default()), book("a", 10));
        let [first, repeat] = [1, 2].map(|record| [Claim { key: 7, time: 100, record }]);
        cached.claim(&book, &first).now_or_never();
        cached.ledger = MemoryLedger::default();
        assert_eq!(cached.claim(&book, &repeat).now_or_never(), Some(Ok(vec![false])));
        assert_eq!(cached.peek(&book, &repeat).now_or_never(), Some(Ok(vec![Standing::Room(1)])));
        assert_eq!(cached.claim(&book, &repeat).now_or_never(), Some(Ok(vec![true])));
    }
}
