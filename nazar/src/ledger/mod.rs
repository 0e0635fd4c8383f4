//! What `repeat` and `limit` rules remember, in Redis.
//!
//! A command costs Redis more than many bytes do, and a key more than a field. So a rule's memory is a few large
//! values in each of 64 shards, and a batch's claims reach them packed. Keys expire only to collect garbage: no
//! verdict reads a clock.

mod limit;
mod repeat;
mod script;

use std::time::Duration;

use common::Fault;
use common::redis::{Redis, Shard};
use rules::ledger::{Book, Claim, Kind, Ledger, Standing};

use repeat::Repeats;

/// How long after its window a place is kept for a replay or a late event.
const GRACE: Duration = Duration::from_mins(30);

pub struct RedisLedger {
    redis: Redis,
    repeats: Repeats,
}

/// The [`Ledger`]'s three calls.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Peek,
    Claim,
    Release,
}

impl Mode {
    fn name(self) -> &'static str {
        match self {
            Mode::Peek => "peek",
            Mode::Claim => "claim",
            Mode::Release => "release",
        }
    }
}

impl RedisLedger {
    /// It holds up to `cached_views` of the latest views in memory.
    pub fn new(redis: Redis, cached_views: usize) -> Self {
        RedisLedger { redis, repeats: Repeats::new(cached_views) }
    }

    /// Frees the memory of rules that may be gone. Redis has it all.
    pub fn drop_cache(&mut self) {
        self.repeats.drop_cache();
    }

    async fn run(&mut self, mode: Mode, book: &Book, claims: &[Claim]) -> Result<Vec<Standing>, Fault> {
        match book.kind {
            Kind::Repeat => self.repeats.run(&mut self.redis, mode, book, claims).await,
            Kind::Limit { .. } => limit::run(&mut self.redis, mode, book, claims).await,
        }
    }
}

impl Ledger for RedisLedger {
    type Error = Fault;

    async fn peek(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<Standing>, Fault> {
        self.run(Mode::Peek, book, claims).await
    }

    async fn claim(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<bool>, Fault> {
        let standings = self.run(Mode::Claim, book, claims).await?;
        Ok(standings.into_iter().map(|standing| standing != Standing::Room(0)).collect())
    }

    async fn release(&mut self, book: &Book, claims: &[Claim]) -> Result<(), Fault> {
        self.run(Mode::Release, book, claims).await.map(drop)
    }
}

fn shard_of(claim: &Claim) -> Shard {
    Shard::of((claim.key >> 64) as u64)
}

/// What the names of a book's keys in one shard start with.
fn key_prefix(redis: &Redis, shard: Shard, book: &Book) -> String {
    let kind = if book.kind == Kind::Repeat { "repeat" } else { "limit" };
    format!("{}{kind}:{}:{}:", redis.prefix(shard), book.name, book.window)
}

/// How many milliseconds a book's key lives after a write.
fn lifetime(book: &Book) -> i64 {
    book.window + GRACE.as_millis() as i64
}
