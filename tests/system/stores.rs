//! The simulation runs Abacus on stores in memory. These hold them to the results of Redis and Cassandra.

use abacus::cassandra::{Cassandra, Tables};
use abacus::memory::{MemoryCache, MemoryStore};
use abacus::stores::{Cache, Change, Image, List, Listed, Row, Sketches, Store, Update};
use abacus::{Counts, Generation, Hour, LiveSketches, Scope};
use common::redis::Redis;
use fastrand::Rng;
use harness::{Site, block_on};
use sketch::{Register, Sketch};

const POSTS: [&str; 3] = ["a", "it's {b}", "ç:views:"];
const MIDNIGHT: Hour = 499_680;
const PERIODS: [Hour; 3] = [-1, MIDNIGHT, MIDNIGHT + 1];

fn any<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn registers(rng: &mut Rng) -> Vec<Register> {
    (0..any(rng, &[1, 20, 4000])).map(|_| Register::of(&rng.u64(..).to_le_bytes())).collect()
}

fn any_update(rng: &mut Rng) -> Update {
    let rest = any(rng, &[Vec::new(), b"one".into(), b"two".into()]);
    let rest = rng.bool().then_some(rest);
    if rng.bool() {
        return Update { sketches: Sketches::Add([(); 2].map(|()| registers(rng))), rest };
    }
    let sketches = [(); 2].map(|()| match rng.u8(..6) {
        0 => Vec::new(),
        1 => b"junk".into(),
        _ => Sketch::from_iter(registers(rng)).to_bytes(),
    });
    Update { sketches: Sketches::Replace(sketches), rest }
}

#[test]
fn the_cache_in_memory_answers_as_redis_does() {
    let site = Site::shared();
    let (settings, mut rng, mut memory) = (site.loaded_settings(), Rng::with_seed(1), MemoryCache::default());
    // Redis has its own bytes for the same registers.
    let contents = |images: Vec<Image>| -> Vec<_> {
        let read = |bytes: Vec<u8>| Sketch::from_bytes(&bytes).map_err(|_| bytes);
        images.into_iter().map(|image| (image.sketches.map(read), image.rest)).collect()
    };
    block_on(async {
        let redis = Redis::connect(settings.abacus_redis()).await.unwrap();
        let mut redis = LiveSketches::new(redis, settings.abacus.idle);
        for step in 0..200 {
            let updates = POSTS.map(|post| (post, any_update(&mut rng)));
            let found = redis.update(&updates).await.unwrap();
            assert_eq!(found, memory.update(&updates).await.unwrap(), "step {step}");
            let images = redis.get(&POSTS).await.unwrap();
            assert!(contents(images) == contents(memory.get(&POSTS).await.unwrap()), "step {step}");
        }
    });
}

/// Stamps come in any order, and often tie.
fn any_change(rng: &mut Rng, step: i32) -> Change {
    let generation = Generation((1 << 24) + step / 40 + rng.i32(0..2));
    let (number, writer) = (rng.u64(1..20), rng.i64(-1..=1));
    let scope = any(rng, &[Scope::LIFE, Scope::hour(MIDNIGHT + 1), Scope::day(MIDNIGHT, "cats")]);
    let stamp = generation.stamp(number);
    // A writer never gives two different rows one stamp.
    let row = Row { scope: scope.clone(), writer, stamp, bytes: stamp.0.to_le_bytes().into() };
    match rng.u8(..20) {
        0 => Change::Erase { era: generation },
        1 => Change::SetAside(row),
        2..6 => Change::Drop { scope, writer, stamp },
        6..10 => Change::Totals { counts: Counts { views: number, viewers: rng.u64(..=number) }, generation },
        10..13 => Change::Hour { hour: any(rng, &PERIODS[1..]), views: number, era: generation },
        _ => Change::Put(row),
    }
}

fn tables(site: &Site) -> Tables {
    site.init();
    let settings = site.loaded_settings();
    let cassandra = block_on(Cassandra::connect(&settings.cassandra)).unwrap();
    block_on(Tables::new(cassandra, settings.abacus.history_days)).unwrap()
}

#[test]
fn the_same_write_wins_in_memory_as_in_cassandra() {
    let site = Site::shared();
    let (real, memory, mut rng) = (tables(&site), MemoryStore::default(), Rng::with_seed(2));
    block_on(async {
        for step in 0..120 {
            let writes = POSTS.map(|post| (post, (0..3).map(|_| any_change(&mut rng, step)).collect()));
            real.write(&writes).await.unwrap();
            memory.write(&writes).await.unwrap();

            let wanted = POSTS.map(|post| (post, PERIODS[..rng.usize(1..=3)].to_vec()));
            assert_eq!(real.rows(&wanted).await.unwrap(), memory.rows(&wanted).await.unwrap());
            let post = any(&mut rng, &POSTS);
            assert_eq!(real.published(post).await.unwrap(), memory.published(post).await.unwrap());
            assert_eq!(real.days(post).await.unwrap(), memory.days(post).await.unwrap());
        }
    });
}

#[test]
fn a_list_is_swapped_only_at_its_version_in_memory_as_in_cassandra() {
    let site = Site::shared();
    let (real, memory, day) = (tables(&site), MemoryStore::default(), Scope::day(MIDNIGHT, "cats"));
    block_on(async {
        let tries = [(Some(1), false), (None, true), (None, false), (Some(1), true), (Some(1), false)];
        for (views, (version, is_current)) in (0..).zip(tries) {
            let list = List(vec![Listed { post: "a".into(), views, era: Generation(7) }]);
            assert_eq!(real.swap_list(&day, version, &list).await.unwrap(), is_current);
            assert_eq!(memory.swap_list(&day, version, &list).await.unwrap(), is_current);
            assert_eq!(real.list(&day).await.unwrap(), memory.list(&day).await.unwrap());
        }
    });
}
