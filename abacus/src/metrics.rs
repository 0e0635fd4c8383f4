//! What Abacus measures.

use common::metrics::{Counters, counters, register};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

#[derive(Clone, Debug)]
pub struct Metrics {
    pub(crate) counted: Counter,
    pub(crate) commands: Counters,
    pub(crate) unreadable: Counter,
    pub(crate) redis_hits: Counter,
    pub(crate) redis_misses: Counter,
    pub(crate) damaged: Counter,
    pub(crate) posts_written: Counter,
    pub(crate) pending_bytes: Gauge,
    pub(crate) flush_duration: Histogram,
    pub(crate) flush_posts: Histogram,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let mut counter = |name, help| register(registry, name, help, Counter::default());
        let commands = counters("command", ["adjust", "remove", "reload"]);
        let (seconds, posts) = (exponential_buckets(0.01, 2.0, 14), exponential_buckets(1.0, 4.0, 11));
        Metrics {
            counted: counter("counted", "Countable views added to sketches"),
            unreadable: counter("unreadable_events", "Records of the flagged topic that were passed over"),
            redis_hits: counter("redis_hits", "Posts loaded from Redis"),
            redis_misses: counter("redis_misses", "Posts looked up in Cassandra, new ones too"),
            damaged: counter("damaged_sketches", "Stored rows that were damaged, and set aside"),
            posts_written: counter("posts_written", "Posts written to Cassandra"),
            commands: register(registry, "commands", "Commands read from the flagged topic", commands),
            pending_bytes: register(
                registry,
                "pending_bytes",
                "Memory held until the next flush",
                Gauge::default(),
            ),
            flush_duration: register(
                registry,
                "flush_duration_seconds",
                "Time per flush",
                Histogram::new(seconds),
            ),
            flush_posts: register(registry, "flush_posts", "Posts due per flush", Histogram::new(posts)),
        }
    }
}
