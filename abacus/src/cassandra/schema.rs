//! The tables, their version, and the hash key.

use std::time::Duration;

use common::Fault;
use common::settings::Settings;
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::Statement;

use super::{Cassandra, in_keyspace};
use crate::HashKey;

const VERSION: i32 = 1;
const TABLES: &str = include_str!("schema.cql");
const SCHEMA_CHANGE_TIME: Duration = Duration::from_secs(60);
/// A node that missed a change asks for it after a minute, and after up to two more if that fails.
pub(super) const AGREEMENT_TIME: Duration = Duration::from_secs(200);
const USUAL_REPLICAS: u16 = 3;

/// What [`create`] applies, for a team that applies its own.
pub fn cql(settings: &Settings) -> String {
    let replicas =
        format!("'replication_factor': {}", settings.cassandra.replication.unwrap_or(USUAL_REPLICAS));
    in_keyspace(&format!("{}\n\n{TABLES}\n{}\n", keyspace(&replicas), version_row()), &settings.cassandra)
}

fn keyspace(replicas: &str) -> String {
    format!(
        "CREATE KEYSPACE IF NOT EXISTS {{}} WITH replication = {{'class': 'NetworkTopologyStrategy', {replicas}}};"
    )
}

fn version_row() -> String {
    format!(
        "INSERT INTO {{}}.schema_version (id, version, needs) VALUES (0, {VERSION}, {VERSION}) IF NOT EXISTS;"
    )
}

/// Whether the nodes answer with different schemas, which [`create`] would wait out.
pub async fn is_disputed(cassandra: &Cassandra) -> bool {
    matches!(cassandra.session.check_schema_agreement().await, Ok(None))
}

/// Creates what is missing. It asks for nothing that exists, so it needs no right to create where all is there.
pub async fn create(cassandra: &Cassandra, settings: &Settings) -> Result<(), Fault> {
    // A node that is behind would deny a table that the others have, and could make it a second time.
    cassandra.session.await_schema_agreement().await.map_err(|error| cassandra.failed(error.into()))?;
    let name = (&settings.cassandra.keyspace,);
    let keyspaces = "SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = ?";
    if cassandra.query::<(String,)>(keyspaces, name).await?.is_empty() {
        let replicas = cassandra.datacenters().into_iter().map(|(datacenter, nodes)| {
            let replicas =
                settings.cassandra.replication.map_or(nodes.min(USUAL_REPLICAS.into()), usize::from);
            format!("'{}': {replicas}", datacenter.replace('\'', "''"))
        });
        change(cassandra, &keyspace(&replicas.collect::<Vec<_>>().join(", "))).await?;
    }
    let tables = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?";
    let tables = cassandra.query::<(String,)>(tables, name).await?;
    if tables.iter().any(|(table,)| table == "schema_version") {
        has_version(cassandra).await?;
    }
    for statement in TABLES.split_inclusive(";\n") {
        if !tables.iter().any(|(table,)| statement.contains(&format!("{{}}.{table} ("))) {
            change(cassandra, statement).await?;
        }
    }
    if !has_version(cassandra).await? {
        cassandra.try_write(&cassandra.prepare(&version_row()).await?, ()).await?;
    }
    make_key(cassandra).await
}

/// Two nodes that create one table at once can give it two ids and lose its data, so every run uses the same node.
async fn change(cassandra: &Cassandra, cql: &str) -> Result<(), Fault> {
    let mut statement = Statement::new(in_keyspace(cql, &cassandra.settings));
    statement.set_request_timeout(Some(SCHEMA_CHANGE_TIME));
    let cluster = cassandra.session.get_cluster_state();
    let first =
        cluster.get_nodes_info().iter().filter(|node| node.is_connected()).map(|node| node.host_id).min();
    statement.set_load_balancing_policy(
        first.map(|id| SingleTargetLoadBalancingPolicy::new(NodeIdentifier::HostId(id), None)),
    );
    cassandra.session.query_unpaged(statement, ()).await.map(drop).map_err(|error| cassandra.failed(error))
}

async fn make_key(cassandra: &Cassandra) -> Result<(), Fault> {
    if key(cassandra).await?.is_some() {
        return Ok(());
    }
    for cql in ["SELECT post_id FROM {}.posts LIMIT 1", "SELECT post_id FROM {}.sketches LIMIT 1"] {
        // Another run may have made the key just now, and counting may have begun.
        if !cassandra.query::<(String,)>(cql, ()).await?.is_empty() && key(cassandra).await?.is_none() {
            return Err(Fault::Blocked(format!(
                "keyspace {} has counts but no hash key; restore the table hash_key from a backup, because with a \
                 new key every viewer would count again",
                cassandra.settings.keyspace
            )));
        }
    }
    let insert = cassandra.prepare("INSERT INTO {}.hash_key (id, key) VALUES (0, ?) IF NOT EXISTS").await?;
    cassandra.try_write(&insert, (&random::<16>()?[..],)).await.map(drop)
}

pub(crate) fn random<const BYTES: usize>() -> Result<[u8; BYTES], Fault> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| Fault::Blocked(format!("the system has no random numbers: {error}")))?;
    Ok(bytes)
}

/// Checks that this release can use the keyspace, and returns its hash key.
pub async fn verify(cassandra: &Cassandra) -> Result<HashKey, Fault> {
    let missing =
        |what| Fault::NotInitialised(format!("the {what} of keyspace {}", cassandra.settings.keyspace));
    if !has_version(cassandra).await? {
        return Err(missing("schema version"));
    }
    key(cassandra).await?.ok_or_else(|| missing("hash key"))
}

/// Fails on a version that this release cannot use.
async fn has_version(cassandra: &Cassandra) -> Result<bool, Fault> {
    match cassandra
        .query::<(i32, i32)>("SELECT version, needs FROM {}.schema_version WHERE id = 0", ())
        .await?[..]
    {
        [(version, needs), ..] if needs > VERSION => Err(Fault::Blocked(format!(
            "keyspace {} has schema version {version}, which needs a release that knows version {needs}; this one \
             knows version {VERSION}, so upgrade it",
            cassandra.settings.keyspace
        ))),
        ref rows => Ok(!rows.is_empty()),
    }
}

async fn key(cassandra: &Cassandra) -> Result<Option<HashKey>, Fault> {
    let row =
        cassandra.query::<(Option<Vec<u8>>,)>("SELECT key FROM {}.hash_key WHERE id = 0", ()).await?.pop();
    let damaged = || {
        format!(
            "the hash key of keyspace {} is damaged; restore it from a backup",
            cassandra.settings.keyspace
        )
    };
    row.map(|(key,)| key.unwrap_or_default().try_into().map(HashKey).map_err(|_| Fault::Blocked(damaged())))
        .transpose()
}
