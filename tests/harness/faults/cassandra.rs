//! Cassandra is away, answers only some requests, or applies one late.

use anyhow::{Context, ensure};
use common::Server::Cassandra;
use testkit::servers::Server;

use crate::{Program, Trial};

/// How every sketch starts, and so the mark of a request that writes one.
pub(super) const A_SKETCH: &[u8] = b"HYLL";

/// Out of reach until some work has waited this long.
pub fn cut_off(trial: &mut Trial, seconds: f64) {
    trial.cassandra_link.refuse();
    trial.feed_until_held_up(Program::Abacus, Cassandra);
    // An Abacus that was restarted meanwhile reads nothing, so the outage is timed from here.
    let began = std::time::Instant::now();
    trial.feed_until("the outage to last", |_| {
        ensure!(began.elapsed().as_secs_f64() > seconds);
        Ok(())
    });
    trial.cassandra_link.heal();
}

/// `kill -9` of a node that syncs before it acknowledges.
pub fn restart(trial: &mut Trial, node: &mut Server) {
    trial.catch_at_work(Program::Abacus);
    node.process.kill().unwrap();
    trial.feed_until_held_up(Program::Abacus, Cassandra);
    node.restart().unwrap();
    trial.feed();
}

/// Reads of sketches are made to ask for three replicas of the one that there is, so the node itself
/// refuses them. New instances, with nothing in memory, meet that.
pub fn fail_reads(trial: &mut Trial) {
    const LOCAL_QUORUM: &[u8] = &[0, 6];
    const THREE: &[u8] = &[0, 3];

    trial.feed_and_settle();
    let table = format!("FROM {}.sketches", trial.site.namespace);
    let prepared = "SELECT prepared_id, query_string FROM system.prepared_statements";
    let mut reads = trial.site.tables.rows::<(Vec<u8>, String)>(prepared, ());
    reads.retain(|(_, cql)| cql.starts_with("SELECT") && cql.replace('"', "").contains(&table));
    reads.first().context("Abacus has prepared no read of sketches").unwrap();

    trial.site.scale(Program::Abacus, 0);
    for (id, _) in reads {
        trial.cassandra_link.rewrite(&[&id, LOCAL_QUORUM].concat(), &[&id, THREE].concat());
    }
    trial.site.scale(Program::Abacus, 2);
    trial.feed_until_held_up(Program::Abacus, Cassandra);
    trial.cassandra_link.heal();
}

/// A write times out, newer ones succeed, and then it lands.
pub fn delay_a_write(trial: &mut Trial) {
    trial.cassandra_link.strand_at(A_SKETCH);
    trial.feed_until("a write to be held back", |trial| {
        ensure!(trial.cassandra_link.has_stranded());
        Ok(())
    });
    (trial.meanwhile)(trial);
    trial.feed_and_settle();
    trial.feed_and_settle();
    trial.cassandra_link.heal();
}
