//! Prometheus metrics. Each is named `views_`, then what is measured, then its unit; no label holds a user's text.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

use crate::Server;

/// Counters told apart by one label with a fixed set of values.
pub type Counters = Family<[(&'static str, &'static str); 1], Counter>;

/// Registers `metric` and hands it back. Counters get their `_total` on export.
pub fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// Counters that start at zero, so that `increase()` sees the first one.
pub fn counters(label: &'static str, values: impl IntoIterator<Item = &'static str>) -> Counters {
    let family = Counters::default();
    for value in values {
        family.get_or_create_owned(&[(label, value)]);
    }
    family
}

/// What the consumer loop measures, for either service.
#[derive(Debug)]
pub(crate) struct LoopMetrics {
    pub records: Counter,
    pub lag: Gauge,
    pub errors: Counters,
    pub offset_resets: Counter,
    pub rebalances: Counter,
    pub ready: Gauge,
    pub uncommitted_age: Gauge<f64, AtomicU64>,
}

impl LoopMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let build = Family::<[(&str, &str); 1], Gauge>::default();
        build.get_or_create(&[("version", env!("CARGO_PKG_VERSION"))]).set(1);
        registry.register("build_info", "The program's version", build);

        let errors = counters("server", Server::ALL.map(Server::label));
        let age = "How long ago the oldest record that is not yet durable was read";
        LoopMetrics {
            records: register(registry, "records", "Kafka records read", Counter::default()),
            lag: register(
                registry,
                "lag_records",
                "Records waiting in this instance's partitions",
                Gauge::default(),
            ),
            errors: register(registry, "errors", "Failed attempts to use a server", errors),
            offset_resets: register(
                registry,
                "offset_resets",
                "Times that unread records were gone",
                Counter::default(),
            ),
            rebalances: register(
                registry,
                "rebalances",
                "Times that partitions came or went",
                Counter::default(),
            ),
            ready: register(registry, "ready", "1 while /readyz answers 200", Gauge::default()),
            uncommitted_age: register(registry, "uncommitted_age_seconds", age, Gauge::default()),
        }
    }
}
