//! G3 and G5: whatever happens to Redis, no stored count falls and no view is lost.

use harness::faults::redis;
use harness::{Program, Trial};

fn on_each_redis(fault: fn(&mut Trial, Program)) {
    Trial::of(|trial| Program::BOTH.into_iter().for_each(|program| fault(trial, program)));
}

#[test]
fn a_wipe_before_a_flush_loses_nothing() {
    on_each_redis(redis::wipe);
}

#[test]
fn eviction_loses_nothing() {
    on_each_redis(redis::evict);
}

#[test]
fn a_full_redis_is_waited_for() {
    on_each_redis(redis::fill_up);
}

#[test]
fn a_restart_from_an_old_snapshot_loses_nothing() {
    on_each_redis(redis::restart_from_old_snapshot);
}

#[test]
fn a_flushed_script_cache_changes_nothing() {
    on_each_redis(redis::flush_scripts);
}

#[test]
fn junk_in_redis_never_reaches_a_stored_count() {
    on_each_redis(redis::overwrite_with_junk);
}

#[test]
fn a_silent_connection_is_replaced_and_its_late_commands_change_nothing() {
    on_each_redis(redis::strand_connections);
}
