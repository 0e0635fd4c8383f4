//! The built programs on real servers. Run with `cargo xtask test`.

// mod gaming;
mod accuracy;
mod cassandra_faults;
mod chaos;
mod counting;
mod demo;
mod deploy;
mod every_record;
mod forgetting;
mod freshness;
mod kafka_faults;
mod manual;
mod monitoring;
mod outages;
mod privacy;
mod redis_faults;
mod redis_topologies;
mod secured;
mod service_faults;
mod settings;
mod sketches;
mod startup;
