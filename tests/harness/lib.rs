//! Runs the built programs on real servers, for the tests in `system/`.
//!
//! A test makes a [`Site`]: a namespace of its own on servers that all tests share. Whatever goes wrong in
//! the harness fails the test, and a failed test prints the logs of its services.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

pub mod faults;
mod service;
mod site;
mod tables;
mod topics;
mod trial;
mod turn;

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

pub use service::{Program, Service};
pub use site::{Run, Site, shared_servers};
pub use tables::{Count, Tables};
pub use topics::{Raw, Received, Topics};
pub use trial::{Store, Trial};
pub use turn::Turn;

/// Polls until `probe` succeeds, and fails the test with its last error if it never does.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> anyhow::Result<T>) -> T {
    within(testkit::PATIENCE, what, probe)
}

/// [`eventually`], where the time is part of the promise.
#[track_caller]
pub fn within<T>(limit: Duration, what: &str, probe: impl FnMut() -> anyhow::Result<T>) -> T {
    match testkit::wait_up_to(limit, what, probe) {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}

/// Checks a promise about time. A busy machine can make the product late but never early, so `attempt`,
/// which returns how long the product took, has three tries.
#[track_caller]
pub fn takes_at_most(limit: Duration, what: &str, mut attempt: impl FnMut() -> Duration) {
    let mut times = Vec::new();
    while times.last().is_none_or(|&time| time > limit) {
        assert!(times.len() < 3, "{what} took {times:?}, but may take {limit:?}");
        times.push(attempt());
    }
    println!("{what} took {times:?}");
}

/// Whether an estimate is within 3%, or 1, of the truth.
pub fn is_close(estimate: i64, truth: u64) -> bool {
    (estimate as f64 - truth as f64).abs() <= (truth as f64 * 0.03).max(1.0)
}

pub fn redis_client(address: SocketAddr) -> redis::Connection {
    redis::Client::open(format!("redis://{address}")).unwrap().get_connection().unwrap()
}

/// Runs a client's future. One runtime turns in the background for all tests, to keep connections alive.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Handle> = LazyLock::new(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let handle = runtime.handle().clone();
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        handle
    });
    RUNTIME.block_on(future)
}
