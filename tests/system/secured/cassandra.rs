use harness::{Program, Site, block_on};

use super::servers::{PASSWORD, log_in, secured, trust};
use super::{WRONG_PASSWORD, assert_counts, assert_refused, assert_waits, grants};

fn server() -> String {
    format!("Cassandra at {}", secured().plain.cassandra)
}

#[test]
fn a_wrong_password_is_named() {
    let mut site = secured().initialised_site();
    site.set("cassandra.password", WRONG_PASSWORD);
    let words = [&server(), "password are incorrect"];
    assert_refused(&site, &["get", "t3_a"], &words);
    assert_waits(&site, Program::Abacus, &words);

    site.unset("cassandra.username");
    site.unset("cassandra.password");
    assert_refused(&site, &["get", "t3_a"], &[&server(), "authentication"]);
}

#[test]
fn a_node_from_an_unknown_authority_is_refused() {
    let mut site = secured().site();
    trust(&mut site, "cassandra", &secured().stranger);
    assert_refused(&site, &["get", "t3_a"], &[&server(), "certificate verify failed"]);
}

#[test]
fn a_certificate_for_another_host_is_refused() {
    let (_impostor, address) = secured().other_redis("DNS:elsewhere.example", "no");
    let mut site = secured().site();
    site.set_cassandra(address);
    assert_refused(
        &site,
        &["get", "t3_a"],
        &[&format!("Cassandra at {address}"), "certificate verify failed"],
    );
}

#[test]
fn a_node_that_wants_a_client_certificate_refuses_a_client_with_none() {
    let mut site = secured().initialised_site();
    site.unset("cassandra.tls");
    trust(&mut site, "cassandra", &secured().authority);
    assert_refused(&site, &["get", "t3_a"], &[&server()]);
}

#[test]
fn the_local_datacenter_has_to_exist() {
    let mut site = secured().initialised_site();
    site.set("cassandra.datacenter", "datacenter1");
    site.set("cassandra.consistency", "quorum");
    assert_counts(&mut site);

    site.set("cassandra.datacenter", "mars");
    assert_refused(&site, &["get", "t3_a"], &["mars", "datacenter1"]);
}

#[test]
fn requests_are_made_at_the_configured_consistency() {
    let mut site = secured().initialised_site();
    // With a replica missing, the node's refusal names the level that it was asked for.
    let two = "{'class': 'NetworkTopologyStrategy', 'datacenter1': 2}";
    grants::execute(secured(), &format!("ALTER KEYSPACE {} WITH replication = {two}", site.namespace));
    let assert_asks_for = |site: &Site, level: &str| {
        assert_refused(site, &["get", "t3_a"], &[&server(), &format!("consistency level {level}")]);
    };
    assert_asks_for(&site, "LOCAL_QUORUM");
    for level in ["QUORUM", "ALL"] {
        site.set("cassandra.consistency", level);
        assert_asks_for(&site, level);
    }
}

#[test]
fn a_reader_sees_the_counts_and_nothing_else() {
    let mut site = secured().initialised_site();
    assert_counts(&mut site);
    grants::execute(secured(), &grants::cassandra_block(1, &site.namespace));
    let reader = log_in(secured().plain.cassandra, "views_reader", PASSWORD);
    let run =
        |cql: String| block_on(reader.query_unpaged(cql.replace('@', &site.namespace), ())).map_err(Box::new);

    for table in ["posts", "history", "top"] {
        let rows = run(format!("SELECT * FROM @.{table}")).unwrap().into_rows_result().unwrap();
        assert_eq!(rows.rows_num(), 1, "{table}");
    }
    for cql in
        ["SELECT * FROM @.hash_key", "SELECT * FROM @.sketches", "DELETE FROM @.posts WHERE post_id = 'a'"]
    {
        let refusal = run(cql.into()).unwrap_err().to_string();
        assert!(refusal.contains("views_reader has no"), "{refusal}");
    }
}
