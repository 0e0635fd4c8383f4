//! Real servers, processes, workloads and faults, for the tests, the demo and the benchmark.
//!
//! Everything listens on loopback, and nothing started here outlives the program that started it.

pub mod certificates;
mod ports;
mod process;
mod proxy;
mod scratch;
pub mod servers;
pub mod tools;
mod wait;
pub mod workload;

pub use ports::{free_port, is_listening, loopback};
pub use process::{Process, built_program, configured_program, output_of};
pub use proxy::Proxy;
pub use scratch::{cache_dir, scratch_dir};
pub use wait::{PATIENCE, wait_for, wait_up_to};
