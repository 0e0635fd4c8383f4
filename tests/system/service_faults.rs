//! G2 and G3: crashes, rebalances and second owners change no verdict and no count.

use harness::faults::services;
use harness::{Program, Trial};

#[test]
fn killing_nazar_changes_nothing() {
    Trial::of(|trial| services::kill(trial, Program::Nazar));
}

#[test]
fn killing_abacus_changes_nothing() {
    Trial::of(|trial| services::kill(trial, Program::Abacus));
}

#[test]
fn scaling_from_1_to_3_to_1_changes_nothing() {
    Trial::of(services::scale_up_and_down);
}

#[test]
fn a_rolling_restart_changes_nothing() {
    Trial::of(services::restart_in_turn);
}

#[test]
fn an_abacus_that_wakes_after_its_partitions_moved_changes_nothing() {
    Trial::of(services::freeze_abacus_in_mid_flush);
}

#[test]
fn replaying_both_topics_from_the_start_changes_nothing() {
    Trial::of(services::replay_everything);
}
