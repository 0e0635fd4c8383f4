//! Runs the engine on stores in memory, as several processes, with faults between any two of its steps.
//! A seed decides everything: `SIMULATION_SEEDS=17..18` runs one again, and a wider range looks further.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod damage;
mod faulty;
mod oracle;
mod process;
mod site;
mod thrift;
mod world;

use std::panic::catch_unwind;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use world::{Scenario, World};

fn simulate(scenario: Scenario) {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or("0..1000".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        assert!(catch_unwind(|| World::run(seed, scenario)).is_ok(), "seed {seed} failed");
    }
}

#[test]
fn no_view_is_lost_and_no_count_falls() {
    simulate(Scenario { adjusts: false, removes: false, adds_partitions: true });
}

#[test]
fn a_post_that_moves_away_and_back_within_a_flush_gets_both_owners_views() {
    World::run(4091, Scenario { adjusts: false, removes: false, adds_partitions: true });
}

#[test]
fn the_last_adjustment_holds_when_a_post_has_two_owners() {
    simulate(Scenario { adjusts: true, removes: false, adds_partitions: true });
}

#[test]
fn nothing_brings_a_removed_post_back() {
    simulate(Scenario { adjusts: true, removes: true, adds_partitions: false });
}

/// The result of a call to stores that never wait.
fn now<T>(call: impl Future<Output = Result<T, common::Fault>>) -> T {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result.unwrap(),
        Poll::Pending => panic!("a store in memory waited"),
    }
}
