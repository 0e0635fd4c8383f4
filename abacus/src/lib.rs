//! Counts countable views in HyperLogLogs, and flushes them to Cassandra.
//!
//! The [`engine`] holds the logic, and sees Redis and Cassandra only through the traits in [`stores`], so that
//! the simulation can run it on [`memory`]. `docs/architecture.md` explains why no fault loses a view.

pub mod cassandra;
mod correction;
mod counter;
mod element;
pub mod engine;
mod gain;
mod intake;
mod list;
mod live_sketches;
pub mod memory;
mod metrics;
mod post;
mod row;
mod scope;
mod service;
mod stamp;
pub mod stores;
mod tally;

pub use correction::Place;
pub use counter::Counter;
pub use element::HashKey;
pub use live_sketches::{LiveSketches, live_counts};
pub use metrics::Metrics;
pub use scope::{Detail, Hour, Scope};
pub use service::Abacus;
pub use stamp::{Generation, Stamp};
pub use tally::Counts;
