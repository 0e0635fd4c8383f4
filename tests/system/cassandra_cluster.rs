//! G3 and G5: one of three Cassandra nodes is silent, or has been.

use std::sync::Arc;

use abacus::cassandra::Cassandra;
use anyhow::{Result, ensure};
use harness::{Program, Site, Trial, Turn, block_on, eventually, shared_servers};
use scylla::client::session_builder::SessionBuilder;
use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::policies::host_filter::AllowListHostFilter;
use scylla::statement::{Consistency, Statement};
use testkit::servers::{self, Addresses, Server};

/// A site that names the first node. It has the machine to itself, since a starved node is taken for dead.
fn site_on_three_nodes() -> (Site, [Server; 3]) {
    let _turn = Turn::alone();
    let nodes = servers::cassandra::start_three().unwrap();
    wait_until_each_sees(3, &nodes);
    (Site::on(Addresses { cassandra: nodes[0].address(), ..shared_servers() }), nodes)
}

#[track_caller]
fn wait_until_each_sees(alive: i32, nodes: &[Server]) {
    for node in nodes {
        eventually(&format!("{} to see {alive} nodes alive", node.address()), || {
            let seen = seen_alive_by(node)?;
            ensure!(seen == alive, "it sees {seen}");
            Ok(())
        });
    }
}

/// Asks for a row that all three nodes would hold. A refusal says how many are alive.
fn seen_alive_by(node: &Server) -> Result<i32> {
    let only = AllowListHostFilter::new([node.address()])?;
    let builder = SessionBuilder::new().known_node_addr(node.address()).host_filter(Arc::new(only));
    let session = block_on(builder.fetch_schema_metadata(false).build())?;
    let mut read = Statement::new(
        "SELECT * FROM system_distributed.view_build_status WHERE keyspace_name = 'a' AND view_name = 'a'",
    );
    read.set_consistency(Consistency::All);
    match block_on(session.query_unpaged(read, ())) {
        Ok(_) => Ok(3),
        Err(ExecutionError::LastAttemptError(RequestAttemptError::DbError(
            DbError::Unavailable { alive, .. },
            _,
        ))) => Ok(alive),
        Err(error) => Err(error.into()),
    }
}

#[test]
fn counting_goes_on_while_one_node_is_silent_though_it_is_the_one_configured() {
    let (site, [_first, _second, mut third]) = site_on_three_nodes();
    // The trial's proxy hides the other nodes, so behind it `init` could not wait for them to have the tables.
    site.init();
    Trial::on(site, |trial| {
        trial.site.scale(Program::Abacus, 0);
        trial.site.set_cassandra(third.address());
        trial.site.scale(Program::Abacus, 2);
        trial.feed_and_settle();
        let settings = trial.site.loaded_settings().cassandra;
        block_on(Cassandra::connect(&settings)).unwrap();

        third.process.freeze().unwrap();
        trial.feed_and_settle();
        // As Abacus does when it starts over.
        block_on(Cassandra::connect(&settings)).unwrap();
        third.process.thaw().unwrap();
        trial.feed();
    });
}

#[test]
fn init_waits_for_a_node_that_missed_the_tables() {
    let (site, mut nodes) = site_on_three_nodes();
    nodes[2].process.freeze().unwrap();
    wait_until_each_sees(2, &nodes[..2]);
    site.init();
    nodes[2].process.thaw().unwrap();

    let again = site.run("viewctl", &["init"]);
    assert_eq!(again.code, Some(0), "{}", again.stderr);
    assert!(again.stderr.contains("Waiting for Cassandra's nodes to agree"), "{}", again.stderr);
    let agreed = block_on(site.tables.session().check_schema_agreement()).unwrap();
    assert!(agreed.is_some(), "init ended while a node was behind");
}
