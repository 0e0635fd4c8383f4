//! These hold the ledger in Redis to the results of the one in memory.

use std::net::SocketAddr;
use std::sync::Barrier;
use std::thread;

use common::redis::Redis;
use common::settings;
use fastrand::Rng;
use harness::{block_on, redis_client, shared_servers};
use nazar::RedisLedger;
use redis::Commands;
use rules::ledger::{Book, Claim, Kind, Ledger, MAX_WINDOW, MemoryLedger, Standing};
use testkit::servers::redis as server;
use testkit::workload::{HOUR, MINUTE};

const START: i64 = 1_798_790_400_000;
const KINDS: [Kind; 2] = [Kind::Repeat, Kind::Limit { max: 3 }];

/// Logs of some five entries, so that nearly every call files some.
const TINY_CACHE: usize = 400;

/// Instances that share a Redis, and a ledger in memory. Whichever instance is asked has to answer as that does.
struct Twins {
    instances: [RedisLedger; 2],
    memory: MemoryLedger,
    client: redis::Connection,
    prefix: String,
    turns: Rng,
}

impl Twins {
    fn on(address: SocketAddr, cached_views: usize) -> Self {
        let prefix = format!("ledger_{:08x}", fastrand::u32(..));
        let instances = [(); 2].map(|()| instance(address, &prefix, cached_views));
        let (memory, turns) = (MemoryLedger::default(), Rng::with_seed(0));
        Twins { instances, memory, client: redis_client(address), prefix, turns }
    }

    fn either(&mut self) -> &mut RedisLedger {
        &mut self.instances[self.turns.usize(..2)]
    }

    #[track_caller]
    fn peek(&mut self, book: &Book, claims: &[Claim]) -> Vec<Standing> {
        let standings = block_on(self.either().peek(book, claims)).unwrap();
        assert!(Ok(&standings) == block_on(self.memory.peek(book, claims)).as_ref(), "peeking in {book:?}");
        standings
    }

    /// How many were granted.
    #[track_caller]
    fn claim(&mut self, book: &Book, claims: &[Claim]) -> usize {
        let granted = block_on(self.either().claim(book, claims)).unwrap();
        assert!(Ok(&granted) == block_on(self.memory.claim(book, claims)).as_ref(), "claiming in {book:?}");
        granted.into_iter().filter(|&granted| granted).count()
    }

    fn release(&mut self, book: &Book, claims: &[Claim]) {
        block_on(self.either().release(book, claims)).unwrap();
        block_on(self.memory.release(book, claims)).unwrap();
    }

    fn keys(&mut self) -> Vec<String> {
        self.client.keys(format!("{}:*", self.prefix)).unwrap()
    }
}

fn usual_cache() -> usize {
    settings::Nazar::default().cached_views as usize
}

fn instance(address: SocketAddr, prefix: &str, cached_views: usize) -> RedisLedger {
    let url = format!("redis://{address}").into();
    let settings = settings::Redis { url, prefix: prefix.into(), ..Default::default() };
    RedisLedger::new(block_on(Redis::connect(&settings)).unwrap(), cached_views)
}

fn book(kind: Kind, window: i64) -> Book {
    Book { name: "rule".into(), window, kind }
}

/// Claims of new records, for `keys`, at the times that `time` draws.
fn claims(rng: &mut Rng, count: usize, keys: &[u128], time: impl Fn(&mut Rng) -> i64) -> Vec<Claim> {
    (0..count)
        .map(|_| Claim { key: keys[rng.usize(..keys.len())], time: time(rng), record: rng.u64(..) })
        .collect()
}

fn keys(rng: &mut Rng, count: usize) -> Vec<u128> {
    (0..count).map(|_| rng.u128(..)).collect()
}

#[test]
fn any_run_of_peeks_claims_and_releases_gets_the_same_answers() {
    [TINY_CACHE, 5000, usual_cache()].into_iter().for_each(run_at_random);
}

fn run_at_random(cached_views: usize) {
    let mut twins = Twins::on(shared_servers().redis, cached_views);
    let mut rng = Rng::with_seed(1);
    for (kind, (window, start)) in KINDS.into_iter().flat_map(|kind| {
        [(1000, 0), (30 * MINUTE, START), (MAX_WINDOW, 253_000_000_000_000)].map(|times| (kind, times))
    }) {
        let (book, keys) = (book(kind, window), keys(&mut rng, 150));
        // Times fall on and beside the edges of windows, in no order.
        let time = |rng: &mut Rng| start + rng.i64(0..28) * window / 4 + rng.i64(0..2);
        let (mut all, mut granted) = (Vec::new(), 0);
        for _ in 0..25 {
            let mut batch = claims(&mut rng, 200, &keys, time);
            all.extend(&batch);
            batch.extend(rng.choose_multiple(all.iter().copied(), 50));
            twins.peek(&book, &batch);
            granted += twins.claim(&book, &batch);
            twins.release(&book, &rng.choose_multiple(all.iter().copied(), 100));
        }
        assert!((500..5500).contains(&granted), "{granted} of 6,250 prove little about {book:?}");
        twins.peek(&book, &all);
    }
}

#[test]
fn crowded_shards_and_long_batches_lose_nothing() {
    let mut twins = Twins::on(shared_servers().redis, 20_000);
    let mut rng = Rng::with_seed(2);
    for kind in KINDS {
        // They share a shard.
        let keys: Vec<_> = (0..5000).map(|_| rng.u128(..1 << 64)).collect();
        let book = book(kind, HOUR);
        let all = claims(&mut rng, 12_000, &keys, |rng| START + rng.i64(0..3 * HOUR));
        let (trickle, flood) = all.split_at(4000);
        for batch in trickle.chunks(100) {
            twins.claim(&book, batch);
        }
        twins.release(&book, &all[..500]);
        twins.claim(&book, flood);
        twins.claim(&book, &claims(&mut rng, 4000, &keys, |_| START + 3 * HOUR));
        assert!(twins.peek(&book, &all).contains(&Standing::Room(0)));
    }
    let table = twins.keys().into_iter().find(|key| key.contains("repeat") && !key.ends_with("log")).unwrap();
    assert!(twins.client.hlen::<_, usize>(table).unwrap() > 10, "few buckets have split");
}

#[test]
fn a_table_that_outgrows_every_filter_forgets_nothing() {
    let mut twins = Twins::on(shared_servers().redis, 4_000_000);
    let (book, mut rng) = (book(Kind::Repeat, HOUR), Rng::with_seed(8));
    let keys: Vec<_> = (0..900_000).map(|_| rng.u128(..1 << 64)).collect();
    for (round, new) in keys.chunks(30_000).enumerate() {
        let firsts = new.iter().map(|&key| Claim { key, time: START, record: rng.u64(..) });
        let mut batch: Vec<_> = firsts.collect();
        batch.extend(claims(&mut rng, 500, &keys[..(round + 1) * new.len()], |_| START + 1));
        assert_eq!(twins.claim(&book, &batch), new.len());
    }
    let table = twins.keys().into_iter().find(|key| !key.ends_with("log")).unwrap();
    assert_eq!(twins.client.hget::<_, _, Vec<u8>>(table, "filter").unwrap(), b"");
}

#[test]
fn of_instances_that_claim_a_key_at_once_just_one_wins_and_wins_again() {
    let (address, book) = (shared_servers().redis, book(Kind::Repeat, HOUR));
    let mut twins = Twins::on(address, TINY_CACHE);
    // Four shards, so that the instances often meet. Their times are on both sides of a table's edge.
    let mut rng = Rng::with_seed(9);
    let keys: Vec<_> = (0..6000).map(|_| rng.u128(..4 << 64)).collect();
    let rival = |&key: &u128| Claim { key, time: START + rng.i64(-MINUTE..MINUTE), record: rng.u64(..) };
    let claims: Vec<_> = keys.iter().cycle().take(4 * keys.len()).map(rival).collect();
    let together = Barrier::new(4);
    let run = |claims: &[Claim]| -> Vec<bool> {
        let mut ledger = instance(address, &twins.prefix, 2000);
        let batches = claims.chunks(40).inspect(|_| _ = together.wait());
        batches.flat_map(|batch| block_on(ledger.claim(&book, batch)).unwrap()).collect()
    };
    let granted: Vec<_> = thread::scope(|scope| {
        let running: Vec<_> = claims.chunks(keys.len()).map(|own| scope.spawn(|| run(own))).collect();
        running.into_iter().map(|instance| instance.join().unwrap()).collect()
    });
    assert!((0..keys.len()).all(|key| granted.iter().filter(|granted| granted[key]).count() == 1));
    assert!(granted.iter().all(|granted| granted.contains(&true)), "they did not compete");
    assert!(block_on(twins.either().claim(&book, &claims)).unwrap() == granted.concat());
}

#[test]
fn a_log_that_goes_back_in_time_is_believed() {
    let mut twins = Twins::on(shared_servers().redis, usual_cache());
    let (book, mut rng) = (book(Kind::Repeat, HOUR), Rng::with_seed(10));
    let [early, late] = [[1], [2]].map(|key| claims(&mut rng, 2, &key, |_| START));
    twins.claim(&book, &early[..1]);
    let log = twins.keys().remove(0);
    let snapshot: Vec<u8> = twins.client.get(&log).unwrap();
    for ledger in &mut twins.instances {
        assert_eq!(block_on(ledger.claim(&book, &late)).unwrap(), [true, false]);
    }
    let () = twins.client.set(&log, snapshot).unwrap();
    assert_eq!(twins.claim(&book, &[early[1], late[1]]), 1);
}

#[test]
fn a_new_max_keeps_the_count_and_a_new_name_or_window_does_not() {
    let mut twins = Twins::on(shared_servers().redis, TINY_CACHE);
    let mut rng = Rng::with_seed(3);
    let mut ten = || claims(&mut rng, 10, &[7], |_| START);
    let limit = |max| book(Kind::Limit { max }, HOUR);
    let books = [
        limit(3),
        limit(5),
        limit(2),
        Book { window: MINUTE, ..limit(2) },
        Book { name: "b".into(), ..limit(2) },
    ];
    assert_eq!(books.map(|book| twins.claim(&book, &ten())), [3, 2, 0, 2, 2]);
}

#[test]
fn every_key_expires_half_an_hour_after_its_window() {
    let mut twins = Twins::on(shared_servers().redis, TINY_CACHE);
    let mut rng = Rng::with_seed(4);
    let keys = keys(&mut rng, 500);
    let batch = claims(&mut rng, 2000, &keys, |rng| START + rng.i64(0..5 * HOUR));
    for book in KINDS.map(|kind| book(kind, HOUR)) {
        twins.peek(&book, &batch);
        twins.release(&book, &batch);
    }
    assert_eq!(twins.keys(), [""; 0], "only a claim makes a key");

    for book in KINDS.map(|kind| book(kind, HOUR)) {
        batch.chunks(500).for_each(|batch| _ = twins.claim(&book, batch));
        twins.release(&book, &batch[..100]);
    }
    let keys = twins.keys();
    assert!(keys.len() > 128);
    for key in keys {
        let left: i64 = twins.client.pttl(&key).unwrap();
        assert!((85 * MINUTE..=90 * MINUTE).contains(&left), "{key} has {left} ms to live");
    }
}

#[test]
fn junk_under_its_names_is_forgotten_and_stalls_nothing() {
    let mut rng = Rng::with_seed(5);
    let keys = keys(&mut rng, 1000);
    for book in KINDS.map(|kind| book(kind, HOUR)) {
        let mut twins = Twins::on(shared_servers().redis, TINY_CACHE);
        for _ in 0..5 {
            twins.claim(&book, &claims(&mut rng, 200, &keys, |_| START));
        }
        let mut torn_logs = 0;
        for key in twins.keys() {
            let fields: Vec<Vec<u8>> = twins.client.hkeys(&key).unwrap_or_default();
            let junk: Vec<_> = fields.iter().map(|field| (field, "not a whole entry")).collect();
            let mut change = redis::pipe();
            match rng.u8(..3) {
                0 => change.del(&key).rpush(&key, "junk"),
                1 if !junk.is_empty() => change.hset_multiple(&key, &junk),
                1 if key.ends_with(":log") => {
                    torn_logs += 1;
                    change.append(&key, "a part")
                }
                _ => change.set(&key, "sixteen of junk."),
            };
            change.exec(&mut twins.client).unwrap();
        }
        assert_eq!(torn_logs > 0, book.kind == Kind::Repeat);
        twins.memory = MemoryLedger::default();
        for _ in 0..5 {
            twins.claim(&book, &claims(&mut rng, 200, &keys, |_| START));
        }
    }
}

#[test]
fn a_full_redis_is_a_fault_and_a_lost_script_is_not() {
    let redis = server::start(&server::Options::default()).unwrap();
    let order = |command| server::call(redis.address(), command).unwrap();
    let mut twins = Twins::on(redis.address(), TINY_CACHE);
    let mut rng = Rng::with_seed(6);
    let keys = keys(&mut rng, 200);
    for book in KINDS.map(|kind| book(kind, HOUR)) {
        twins.claim(&book, &claims(&mut rng, 100, &keys, |_| START));
        let batch = claims(&mut rng, 500, &keys, |_| START);
        order("CONFIG SET maxmemory 1");
        let fault = block_on(twins.either().claim(&book, &batch)).unwrap_err();
        assert!(
            fault.server() == Some(common::Server::Redis) && fault.to_string().contains("OOM"),
            "{fault}"
        );
        order("CONFIG SET maxmemory 0");
        order("SCRIPT FLUSH");
        twins.claim(&book, &batch);
    }
}

#[test]
fn a_remembered_view_takes_under_40_bytes() {
    const VIEWS: usize = 1_000_000;
    let redis = server::start(&server::Options::default()).unwrap();
    let info = |name: &str| -> f64 {
        let text = server::call(redis.address(), "INFO").unwrap();
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.parse().ok()).unwrap()
    };
    let used = || [info("used_memory"), info("used_cpu_user") + info("used_cpu_sys")];
    let (mut ledger, mut rng, before) =
        (instance(redis.address(), "views", usual_cache()), Rng::with_seed(7), used());
    let claim = |index| Claim {
        key: rng.u128(..),
        time: START + index as i64 * 30 * MINUTE / VIEWS as i64,
        record: rng.u64(..),
    };
    for batch in (0..VIEWS).map(claim).collect::<Vec<_>>().chunks(8192) {
        assert!(!block_on(ledger.claim(&book(Kind::Repeat, 30 * MINUTE), batch)).unwrap().contains(&false));
    }
    let after = used();
    let [bytes, seconds] = [0, 1].map(|index| (after[index] - before[index]) / VIEWS as f64);
    println!("for each view: {bytes:.1} bytes, {:.2} µs of Redis's CPU", seconds * 1e6);
    assert!(bytes < 40.0);
}
