//! What the programs share: the consumer loop, connections to Kafka and Redis, settings, health and metrics.

pub mod consumer;
mod fault;
mod health;
pub mod kafka;
mod logging;
pub mod metrics;
pub mod peers;
mod program;
pub mod redis;
pub mod settings;

pub use fault::{Fault, Server};
pub use logging::Throttle;
pub use program::main;

/// It replaces `malloc` as well, because librdkafka allocates for every record and frees on another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
