//! What `limit` rules remember: a hash for each shard and window, which `limit.lua` describes.

use std::sync::LazyLock;

use common::Fault;
use common::redis::Redis;
use redis::Pipeline;
use rules::ledger::{Book, Claim, Standing};

use super::script::Script;
use super::{Mode, key_prefix, lifetime, shard_of};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("limit.lua")));

/// Lua unpacks 8,000 values at most, and a claim can write two fields. It also keeps a call to milliseconds.
const MOST_CLAIMS: usize = 1500;

/// Each claim's standing when its turn came.
pub(super) async fn run(
    redis: &mut Redis,
    mode: Mode,
    book: &Book,
    claims: &[Claim],
) -> Result<Vec<Standing>, Fault> {
    let hash_of = |index: usize| (shard_of(&claims[index]), claims[index].time / book.window);
    let mut order: Vec<_> = (0..claims.len()).collect();
    order.sort_by_cached_key(|&index| hash_of(index));
    let calls = order.chunk_by(|&a, &b| hash_of(a) == hash_of(b)).flat_map(|alike| alike.chunks(MOST_CLAIMS));
    let calls = calls.map(|indexes| {
        let (shard, window) = hash_of(indexes[0]);
        (shard, format!("{}{window}", key_prefix(redis, shard, book)), indexes)
    });
    let calls: Vec<_> = calls.collect();

    let (max, mode) = (book.kind.places(), mode.name());
    let replies = SCRIPT.run(redis, |script| {
        let shards = calls.chunk_by(|a, b| a.0 == b.0).map(|calls| {
            let mut pipeline = Pipeline::with_capacity(calls.len());
            for (_, hash, indexes) in calls {
                let (keys, entries) = pack(indexes.iter().map(|&index| &claims[index]));
                pipeline.add_command(script.call(keys.len() + entries.len())).arg(1).arg(hash);
                pipeline.arg(mode).arg(lifetime(book)).arg(max).arg(keys).arg(entries);
            }
            pipeline
        });
        shards.collect()
    });
    let replies: Vec<Vec<(usize, i64)>> = replies.await?;

    let mut standings = vec![Standing::Room(max); claims.len()];
    for ((_, _, indexes), pairs) in calls.iter().zip(replies) {
        for (number, taken) in pairs {
            let room = |taken| Standing::Room(max.saturating_sub(taken));
            standings[indexes[number - 1]] = u32::try_from(taken).map_or(Standing::Held, room);
        }
    }
    Ok(standings)
}

fn pack<'a>(claims: impl Iterator<Item = &'a Claim>) -> (Vec<u8>, Vec<u8>) {
    let (mut keys, mut entries) = (Vec::new(), Vec::new());
    for claim in claims {
        let key = (claim.key as u64).to_le_bytes();
        keys.extend(key);
        entries.extend(key);
        entries.extend(&claim.record.to_le_bytes()[..6]);
    }
    (keys, entries)
}
