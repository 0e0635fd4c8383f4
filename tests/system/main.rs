//! The built programs on real servers. Run with `cargo xtask test`.

// mod gaming;
mod accuracy;
mod cassandra_faults;
mod chaos;
mod counting;
mod dead;
mod demo;
mod deploy;
mod every_record;
mod forgetting;
mod freshness;
mod kafka_faults;
mod ledger;
mod manual;
mod monitoring;
mod outages;
mod privacy;
mod redis_faults;
mod redis_topologies;
mod rules;
mod secured;
mod service_faults;
mod settings;
mod sketches;
mod startup;
