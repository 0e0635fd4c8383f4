//! Nazar reads raw events, judges each by the rules, and publishes it to the flagged topic or the dead one.
//!
//! What the rules remember is in Redis ([`RedisLedger`]), and instances share nothing else.

pub mod dead;
mod ledger;
mod metrics;
pub mod rules_file;
mod service;

pub use ledger::RedisLedger;
pub use service::Nazar;
