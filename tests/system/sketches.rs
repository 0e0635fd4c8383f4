//! The sketch crate against a running Redis.

use fastrand::Rng;
use harness::redis_client;
use redis::{Commands, Connection};
use sketch::{MAX_BYTES, REGISTERS, Register, Sketch};
use testkit::servers::{self, Server};

/// On both sides of where a sketch turns dense, which is at about 1,650 elements.
const SIZES: [usize; 12] = [1, 2, 10, 100, 1000, 1500, 1650, 1800, 5000, 16_384, 50_000, 300_000];

struct Redis {
    client: Connection,
    _server: Server,
}

impl Redis {
    fn start() -> Self {
        let server = servers::redis::start(&Default::default()).unwrap();
        Self { client: redis_client(server.address()), _server: server }
    }

    fn add(&mut self, key: &str, elements: &[Vec<u8>]) {
        elements.chunks(10_000).for_each(|chunk| self.client.pfadd(key, chunk).unwrap());
    }

    fn bytes(&mut self, key: &str) -> Vec<u8> {
        self.client.get(key).unwrap()
    }

    /// Checks the estimate, and the registers as Redis itself decodes them. That turns the key dense.
    #[track_caller]
    fn assert_holds(&mut self, key: &str, sketch: &Sketch) {
        assert_eq!(self.client.pfcount::<_, u64>(key).unwrap(), sketch.estimate(), "the estimate of {key}");
        let theirs: Vec<u32> = redis::cmd("PFDEBUG").arg("GETREG").arg(key).query(&mut self.client).unwrap();
        let mut ours = vec![0; REGISTERS];
        sketch.registers().iter().for_each(|register| ours[register.index()] = register.rank().into());
        assert!(ours == theirs, "the registers of {key}");
    }
}

/// Of every length up to five of the hash's blocks, the empty one included.
fn elements(seed: u64, count: usize) -> Vec<Vec<u8>> {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|_| (0..rng.usize(..=40)).map(|_| rng.u8(..)).collect()).collect()
}

fn sketch_of(elements: &[Vec<u8>]) -> Sketch {
    elements.iter().map(|element| Register::of(element)).collect()
}

#[test]
fn what_redis_builds_is_read_register_for_register() {
    let mut redis = Redis::start();
    let mut dense = Vec::new();
    for size in SIZES {
        let (key, elements) = (format!("size {size}"), elements(size as u64, size));
        redis.add(&key, &elements);
        let bytes = redis.bytes(&key);
        dense.push(bytes.len() == MAX_BYTES);

        let ours = sketch_of(&elements);
        assert!(Sketch::from_bytes(&bytes).unwrap() == ours, "{key} as Redis wrote it");
        redis.assert_holds(&key, &ours);
        assert!(Sketch::from_bytes(&redis.bytes(&key)).unwrap() == ours, "{key} once dense");
    }
    assert!(dense.contains(&true) && dense.contains(&false), "both forms were met");
}

#[test]
fn redis_counts_on_from_what_the_crate_writes() {
    let mut redis = Redis::start();
    for size in [0].into_iter().chain(SIZES) {
        let (key, all) = (format!("size {size}"), elements(size as u64, size + 50));
        let first = sketch_of(&all[..size]);
        redis.client.set::<_, _, ()>(&key, first.to_bytes()).unwrap();
        redis.assert_holds(&key, &first);

        redis.client.set::<_, _, ()>(&key, first.to_bytes()).unwrap();
        redis.add(&key, &all[size..]);
        redis.assert_holds(&key, &sketch_of(&all));
    }
}

#[test]
fn a_union_is_what_pfmerge_makes() {
    let mut redis = Redis::start();
    for (left, right) in [(10, 20), (900, 1000), (50, 40_000), (40_000, 50), (30_000, 60_000)] {
        let keys = ["left", "right", "union"].map(|name| format!("{name} of {left} and {right}"));
        let (left, right) = (elements(1, left), elements(2, right));
        redis.add(&keys[0], &left);
        redis.add(&keys[1], &right);
        redis.client.pfmerge::<_, _, ()>(&keys[2], &keys[..2]).unwrap();

        let mut union = sketch_of(&left);
        union.merge(&sketch_of(&right), |_| {});
        redis.assert_holds(&keys[2], &union);
    }
}

#[test]
fn a_registers_element_sets_that_register_through_pfadd() {
    let mut redis = Redis::start();
    // No search would find elements of the highest ranks, so they are read from a dense sketch that
    // has ranks 1 to 51 in turn.
    let mut every_rank = sketch_of(&elements(0, 10_000)).to_bytes();
    for (group, bytes) in every_rank[16..].chunks_mut(3).enumerate() {
        let word = (0..4).map(|place| ((4 * group + place) % 51 + 1) << (6 * place)).sum::<usize>();
        bytes.copy_from_slice(&word.to_le_bytes()[..3]);
    }
    let sketches = [
        ("sparse", sketch_of(&elements(3, 500))),
        ("dense", sketch_of(&elements(4, 100_000))),
        ("every rank", Sketch::from_bytes(&every_rank).unwrap()),
    ];
    for (key, sketch) in sketches {
        let stand_ins: Vec<_> =
            sketch.registers().iter().map(|register| register.element().to_vec()).collect();
        redis.add(key, &stand_ins);
        redis.assert_holds(key, &sketch);
    }
}

#[test]
fn bytes_that_redis_refuses_are_an_error_here_too() {
    let mut redis = Redis::start();
    let (sparse, dense) = (sketch_of(&elements(5, 100)).to_bytes(), sketch_of(&elements(6, 9000)).to_bytes());
    let damaged = [
        b"not a sketch".to_vec(),
        sparse[..sparse.len() - 2].to_vec(),
        dense[..dense.len() - 1].to_vec(),
        [&dense[..], &[0]].concat(),
        [b"HYLL\x02", &dense[5..]].concat(),
    ];
    for (case, bytes) in damaged.iter().enumerate() {
        redis.client.set::<_, _, ()>("damaged", bytes).unwrap();
        assert!(redis.client.pfcount::<_, u64>("damaged").is_err(), "Redis reads case {case}");
        assert!(Sketch::from_bytes(bytes).is_err(), "the crate reads case {case}");
    }
}
