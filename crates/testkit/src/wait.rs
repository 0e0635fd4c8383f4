//! Polling to a deadline.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

/// How long anything may take on a small, busy machine before it is taken to have failed.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Calls `probe` until it succeeds, for [`PATIENCE`] at most.
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Result<T>) -> Result<T> {
    wait_up_to(PATIENCE, what, probe)
}

/// Calls `probe` until it succeeds. Past `limit`, its last error says what was seen instead.
pub fn wait_up_to<T>(limit: Duration, what: &str, mut probe: impl FnMut() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match probe() {
            Ok(value) => return Ok(value),
            Err(error) if began.elapsed() >= limit => {
                return Err(error.context(format!("waited {limit:?} for {what}")));
            }
            // Backing off keeps a long wait from taking CPU from what it waits for.
            Err(_) => thread::sleep(
                (began.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(250)),
            ),
        }
    }
}
