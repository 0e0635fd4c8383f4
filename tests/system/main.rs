//! The built programs on real servers. Run with `cargo xtask test`.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod accuracy;
mod batches;
mod cassandra_cluster;
mod cassandra_faults;
mod chaos;
mod commands;
mod counting;
mod dead;
mod demo;
mod deploy;
mod every_record;
mod forgetting;
mod freshness;
mod gaming;
mod history;
mod kafka_faults;
mod ledger;
mod manual;
mod monitoring;
mod outages;
mod privacy;
mod reading;
mod redis_faults;
mod redis_topologies;
mod rules;
mod secured;
mod service_faults;
mod settings;
mod sketches;
mod startup;
mod stores;
mod top;
mod viewctl;
