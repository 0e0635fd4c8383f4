//! The built programs on real servers. Run with `cargo xtask test`.

mod accuracy;
mod cassandra_faults;
mod chaos;
mod counting;
mod demo;
mod every_record;
mod forgetting;
mod freshness;
// mod gaming;
mod kafka_faults;
mod outages;
mod privacy;
mod redis_faults;
mod redis_topologies;
mod service_faults;
mod sketches;
mod startup;
