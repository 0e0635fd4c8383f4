//! Kafka clients, set up so that they lose nothing.

mod client;
pub(crate) mod native;
mod probe;
mod publisher;

pub(crate) use client::check_option;
pub use client::{Witness, config, consumer_config};
pub use native::Record;
pub use probe::Probe;
pub use publisher::{Headed, Publisher};

/// The partition that Java's producer, and ours, gives a key.
pub fn partition_of(key: &[u8], partitions: usize) -> i32 {
    let hash = murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7fff_ffff;
    (hash as usize % partitions.max(1)) as i32
}
