//! What `repeat` and `limit` rules remember, in Redis.
//!
//! A command costs Redis more than many bytes do, and a key more than a field. So a rule's memory is a few large
//! hashes for each stretch of event time, and a batch's claims reach them packed, in one script call for each.
//! The scripts describe the hashes. Keys expire only to collect garbage: no verdict reads a clock.

mod calls;
mod recent;

use std::time::Duration;

use common::Fault;
use common::redis::Redis;
use redis::{Pipeline, Script, Value};
use rules::ledger::{Book, Claim, Kind, Ledger, Standing};

use calls::Call;
pub use recent::Recent;

/// How long after its window a place is kept for a replay or a late event.
const GRACE: Duration = Duration::from_mins(30);

const REPEAT: &str = concat!(include_str!("shared.lua"), include_str!("repeat.lua"));
const LIMIT: &str = concat!(include_str!("shared.lua"), include_str!("limit.lua"));

pub struct RedisLedger {
    redis: Redis,
    repeat: Script,
    limit: Script,
}

impl RedisLedger {
    pub fn new(redis: Redis) -> Self {
        RedisLedger { redis, repeat: Script::new(REPEAT), limit: Script::new(LIMIT) }
    }

    /// Each claim's standing when its turn came.
    async fn run(&mut self, mode: &str, book: &Book, claims: &[Claim]) -> Result<Vec<Standing>, Fault> {
        let shards = calls::plan(book, claims);
        let (script, source) = match book.kind {
            Kind::Repeat => (&self.repeat, REPEAT),
            Kind::Limit { .. } => (&self.limit, LIMIT),
        };
        let pipelines = |redis: &Redis, command: [&str; 2]| -> Vec<_> {
            shards.iter().map(|calls| pipeline(redis, command, mode, book, calls)).collect()
        };
        let mut replies = self.redis.query(&pipelines(&self.redis, ["EVALSHA", script.get_hash()])).await?;
        if replies.iter().flatten().any(|reply| matches!(reply, Value::ServerError(_))) {
            // A server that restarted or took over lacks the script. Calls that did run may run again.
            replies = self.redis.query(&pipelines(&self.redis, ["EVAL", source])).await?;
        }

        let places = book.kind.places();
        let mut standings = vec![Standing::Room(places); claims.len()];
        for (call, reply) in shards.iter().flatten().zip(replies.into_iter().flatten()) {
            let pairs = reply.extract_error().and_then(|reply| Ok(redis::from_redis_value(reply)?));
            let pairs: Vec<(usize, i64)> = pairs.map_err(|error| self.redis.fault(error))?;
            for (number, taken) in pairs {
                let room = |taken| Standing::Room(places.saturating_sub(taken));
                standings[call.claims[number - 1]] = u32::try_from(taken).map_or(Standing::Held, room);
            }
        }
        Ok(standings)
    }
}

fn pipeline(
    redis: &Redis,
    [command, script]: [&str; 2],
    mode: &str,
    book: &Book,
    calls: &[Call],
) -> Pipeline {
    let lifetime = book.window + GRACE.as_millis() as i64;
    let bound = match book.kind {
        Kind::Repeat => book.window,
        Kind::Limit { max } => max.into(),
    };
    let mut pipeline = Pipeline::with_capacity(calls.len());
    for call in calls {
        let keys = call.keys(redis.prefix(call.shard), book);
        pipeline.cmd(command).arg(script).arg(keys.len()).arg(keys);
        pipeline.arg(mode).arg(lifetime).arg(bound).arg(&call.fields[..]).arg(&call.entries[..]);
    }
    pipeline
}

impl Ledger for RedisLedger {
    type Error = Fault;

    async fn peek(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<Standing>, Fault> {
        self.run("peek", book, claims).await
    }

    async fn claim(&mut self, book: &Book, claims: &[Claim]) -> Result<Vec<bool>, Fault> {
        let standings = self.run("claim", book, claims).await?;
        Ok(standings.into_iter().map(|standing| standing != Standing::Room(0)).collect())
    }

    async fn release(&mut self, book: &Book, claims: &[Claim]) -> Result<(), Fault> {
        self.run("release", book, claims).await.map(drop)
    }
}
