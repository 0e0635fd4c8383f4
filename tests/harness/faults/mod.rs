//! What can go wrong during a [`Trial`](crate::Trial). The tests take these one by one, and chaos mixes them.
//!
//! Each keeps traffic coming, waits for proof that it bit where there can be any, and ends with the servers
//! as it found them.

pub mod cassandra;
pub mod kafka;
pub mod redis;
pub mod services;
