//! A service's Redis loses, refuses, garbles or ignores what it is given.

use anyhow::{Context, ensure};
use common::Server::Redis;
use redis::Commands;
use sketch::{Register, Sketch};

use crate::{Program, Trial, redis_client};

/// Between reading records and the flush that makes them durable.
pub fn wipe(trial: &mut Trial, program: Program) {
    for _ in 0..3 {
        trial.catch_at_work(program);
        wipe_now(trial, program);
    }
    trial.feed();
}

pub fn wipe_now(trial: &mut Trial, program: Program) {
    trial.allow_forgetting(program);
    let store = trial.store(program);
    // Another fault may have killed it.
    if store.server.process.ensure_running().is_ok() {
        store.call("FLUSHALL");
    }
}

/// Room for no more than it holds now, so that new keys push out others.
pub fn evict(trial: &mut Trial, program: Program) {
    trial.allow_forgetting(program);
    trial.feed_and_settle();
    let (used, evicted) = (info(trial, program, "used_memory"), info(trial, program, "evicted_keys"));
    trial.store(program).call(&format!("CONFIG SET maxmemory-policy allkeys-random maxmemory {used}"));
    trial.feed_until("Redis to evict", |trial| {
        ensure!(info(trial, program, "evicted_keys") > evicted + 20);
        Ok(())
    });
    (trial.meanwhile)(trial);
    trial.catch_at_work(program);
    trial.store(program).call("CONFIG SET maxmemory 0");
}

pub fn fill_up(trial: &mut Trial, program: Program) {
    trial.store(program).call("CONFIG SET maxmemory-policy noeviction maxmemory 1");
    trial.feed_until_held_up(program, Redis);
    trial.store(program).call("CONFIG SET maxmemory 0");
}

/// The keys are there afterwards, but behind.
pub fn restart_from_old_snapshot(trial: &mut Trial, program: Program) {
    trial.allow_forgetting(program);
    trial.feed_and_settle();
    trial.store(program).call("SAVE");
    trial.feed_and_settle();
    trial.store(program).server.process.kill().unwrap();
    trial.feed_until_held_up(program, Redis);
    trial.store(program).server.restart().unwrap();
    trial.feed();
}

pub fn flush_scripts(trial: &mut Trial, program: Program) {
    for _ in 0..2 {
        trial.catch_at_work(program);
        trial.store(program).call("SCRIPT FLUSH");
    }
    trial.feed();
}

/// Every key becomes a valid sketch of a crowd that never came, a broken one, or a value of another type.
pub fn overwrite_with_junk(trial: &mut Trial, program: Program) {
    trial.allow_forgetting(program);
    trial.feed_and_settle();
    let crowd: Sketch = (0..50_000_u32).map(|stranger| Register::of(&stranger.to_le_bytes())).collect();
    let crowd = crowd.to_bytes();

    let mut redis = redis_client(trial.store(program).server.address());
    let keys: Vec<Vec<u8>> = redis.keys("*").unwrap();
    assert!(!keys.is_empty(), "{} keeps nothing in Redis", program.name());
    let mut junk = redis::pipe();
    for key in keys {
        match trial.rng.u8(..4) {
            0 | 1 => junk.set(&key, &crowd),
            2 => junk.set(&key, &crowd[..100]),
            _ => junk.del(&key).rpush(&key, "junk"),
        };
    }
    junk.atomic().exec(&mut redis).unwrap();
    trial.feed_and_settle();
}

/// The open connections never answer and never close. What was sent on them arrives long after.
pub fn strand_connections(trial: &mut Trial, program: Program) {
    trial.catch_at_work(program);
    trial.store(program).link.strand();
    trial.feed_and_settle();
    (trial.meanwhile)(trial);
    trial.feed_and_settle();
    trial.store(program).link.heal();
}

fn info(trial: &mut Trial, program: Program, field: &str) -> u64 {
    let info = trial.store(program).call("INFO");
    let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    value.context("INFO has no such field").unwrap().parse().unwrap()
}
