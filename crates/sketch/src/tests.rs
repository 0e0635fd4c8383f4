//! What holds without Redis. `tests/` compares registers and estimates with a running one.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn counting(elements: std::ops::Range<u64>) -> Sketch {
    elements.map(|element| Register::of(&element.to_le_bytes())).collect()
}

/// Empty, sparse and dense, with runs of equal neighbours and ranks that only the dense form holds.
fn registers() -> impl Strategy<Value = Vec<Register>> {
    let within = |indexes: usize, ranks: u8, most: usize| {
        vec((0..indexes, 1..=ranks).prop_map(|(index, rank)| Register::new(index, rank)), 0..most)
    };
    prop_oneof![
        within(40, 2, 60),
        within(REGISTERS, 32, 2_000),
        within(REGISTERS, 51, 4),
        within(REGISTERS, 51, 9_000)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn bytes_read_back_as_the_same_sketch(registers in registers()) {
        let sketch: Sketch = registers.into_iter().collect();
        let bytes = sketch.to_bytes();
        prop_assert!(bytes.len() <= MAX_BYTES);
        let read = Sketch::from_bytes(&bytes).unwrap();
        prop_assert_eq!(read.to_bytes(), bytes);
        prop_assert_eq!(read.estimate(), sketch.estimate());
        prop_assert_eq!(read, sketch);
    }

    #[test]
    fn a_merge_is_the_sketch_of_all_elements_and_reports_what_rose(a in registers(), b in registers()) {
        let before: Sketch = a.iter().copied().collect();
        let all: Sketch = b.iter().chain(&a).copied().collect();
        let (mut merged, mut raised) = (before.clone(), Vec::new());
        merged.merge(&b.into_iter().collect(), |register| raised.push(register));

        let old = before.registers();
        let new: Vec<_> = all.registers().iter().copied().filter(|new| old.binary_search(new).is_err()).collect();
        prop_assert_eq!(raised, new);
        prop_assert!(merged.estimate() >= before.estimate());
        prop_assert_eq!(merged.to_bytes(), all.to_bytes());
    }

    #[test]
    fn a_sketch_that_is_cut_short_or_padded_is_damaged(registers in registers(), at: prop::sample::Index, extra: u8) {
        let mut bytes = registers.into_iter().collect::<Sketch>().to_bytes();
        prop_assert!(Sketch::from_bytes(&bytes[..at.index(bytes.len())]).is_err());
        bytes.push(extra);
        prop_assert_eq!(Sketch::from_bytes(&bytes), Err(Damaged::Length));
    }
}

#[test]
fn every_register_has_an_element_that_sets_it() {
    for register in (0..REGISTERS).flat_map(|index| (1..=51).map(move |rank| Register::new(index, rank))) {
        assert_eq!(Register::of(&register.element()), register);
    }
}

#[test]
fn estimates_are_within_three_percent_or_one() {
    for truth in [0, 1, 10, 1_000, 40_000, 100_000, 2_000_000] {
        let estimate = counting(0..truth).estimate();
        assert!(estimate.abs_diff(truth) <= (truth * 3 / 100).max(truth.min(1)), "{estimate} for {truth}");
    }
}

#[test]
fn damage_is_named() {
    let dense = counting(0..10_000).to_bytes();
    let with = |at: usize, byte: u8| {
        let mut bytes = dense.clone();
        bytes[at] = byte;
        Sketch::from_bytes(&bytes)
    };
    assert_eq!(with(0, b'X'), Err(Damaged::Header));
    assert_eq!(with(4, 2), Err(Damaged::Encoding(2)));
    assert_eq!(with(16, 63), Err(Damaged::Rank));
    assert_eq!(with(4, 1), Err(Damaged::Length));
}
