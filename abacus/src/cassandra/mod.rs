//! Cassandra: the connection, the [`schema`], the engine's [`Tables`], and the queries of a [`reader`].

mod batches;
pub mod reader;
pub mod schema;
mod tables;

use std::fmt::Display;

use common::peers::{self, Peer};
use common::settings::{self, Consistency};
use common::{Fault, Server};
use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslConnectorBuilder, SslFiletype, SslMethod};
use openssl::x509::store::X509StoreBuilder;
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::deserialize::row::DeserializeRow;
use scylla::errors::{DbError, ExecutionError, PrepareError, RequestAttemptError, SchemaAgreementError};
use scylla::response::query_result::QueryResult;
use scylla::routing::Token;
use scylla::routing::partitioner::{Murmur3Partitioner, Partitioner};
use scylla::serialize::row::SerializeRow;
use scylla::statement::prepared::PreparedStatement;
use scylla::statement::{self, SerialConsistency};
use scylla::value::{CqlDate, CqlValue};

pub use tables::Tables;

use crate::Hour;

pub struct Cassandra {
    session: Session,
    settings: settings::Cassandra,
}

impl Cassandra {
    pub async fn connect(settings: &settings::Cassandra) -> Result<Self, Fault> {
        let open = async |nodes: &[String]| {
            let cassandra = Cassandra::connect_through(nodes, settings).await?;
            let cluster = cassandra.session.get_cluster_state();
            let peers = cluster.get_nodes_info().iter();
            let peers = peers.map(|it| Peer { address: it.address.to_string(), id: it.host_id.to_string() });
            Ok((cassandra, peers.collect()))
        };
        peers::connect(&settings.nodes, open).await
    }

    async fn connect_through(nodes: &[String], settings: &settings::Cassandra) -> Result<Self, Fault> {
        let fault = |cause: &dyn Display| Server::Cassandra.fault(&settings.nodes.join(","), cause);
        let (consistency, serial) = match settings.consistency {
            Consistency::LocalQuorum => (statement::Consistency::LocalQuorum, SerialConsistency::LocalSerial),
            Consistency::Quorum => (statement::Consistency::Quorum, SerialConsistency::Serial),
            Consistency::All => (statement::Consistency::All, SerialConsistency::Serial),
        };
        let profile = ExecutionProfile::builder().consistency(consistency).serial_consistency(Some(serial));
        let tls = settings.tls.enabled.then(|| tls(&settings.tls)).transpose();
        let mut builder = SessionBuilder::new()
            .known_nodes(nodes)
            .default_execution_profile_handle(
                profile.request_timeout(Some(settings.timeout)).build().into_handle(),
            )
            .connection_timeout(settings.timeout)
            // Only these make the driver give up on a silent node, in a handshake too.
            .keepalive_interval(settings.timeout / 2)
            .keepalive_timeout(settings.timeout)
            .schema_agreement_timeout(schema::AGREEMENT_TIME)
            .keyspaces_to_fetch([&settings.keyspace])
            .fetch_schema_metadata(false)
            .tls_context(tls.map_err(|error| fault(&format_args!("cassandra.tls: {error}")))?);
        if let (Some(username), Some(password)) = (&settings.username, &settings.password) {
            builder = builder.user(username, password.expose());
        }
        if let Some(datacenter) = &settings.datacenter {
            builder = builder.prefer_datacenter(datacenter.clone());
        }
        // It may wait for a silent node twice: to ask it for the others, and then to connect to all.
        let session = tokio::time::timeout(4 * settings.timeout, builder.build()).await;
        let session = session.map_err(|_| fault(&"it did not answer"))?.map_err(|error| fault(&error))?;

        let cassandra = Cassandra { session, settings: settings.clone() };
        let datacenters = cassandra.datacenters();
        match &settings.datacenter {
            Some(wanted) if !datacenters.contains_key(wanted) => {
                let known = datacenters.into_keys().collect::<Vec<_>>();
                Err(fault(&format_args!("cassandra.datacenter is {wanted:?}, but the cluster has {known:?}")))
            }
            None if datacenters.len() > 1 && settings.consistency == Consistency::LocalQuorum => {
                Err(fault(&"the cluster has several datacenters, so set cassandra.datacenter"))
            }
            _ => Ok(cassandra),
        }
    }

    /// Whether the driver has lost every node, after which it may wait long before it tries again.
    fn is_cut_off(&self) -> bool {
        !self.session.get_cluster_state().get_nodes_info().iter().any(|node| node.is_connected())
    }

    /// How many nodes each has.
    fn datacenters(&self) -> std::collections::BTreeMap<String, usize> {
        let mut datacenters = std::collections::BTreeMap::new();
        for name in self
            .session
            .get_cluster_state()
            .get_nodes_info()
            .iter()
            .filter_map(|node| node.datacenter.clone())
        {
            *datacenters.entry(name).or_default() += 1;
        }
        datacenters
    }

    fn fault(&self, cause: impl Display) -> Fault {
        Server::Cassandra.fault(&self.settings.nodes.join(","), cause)
    }

    fn failed(&self, error: ExecutionError) -> Fault {
        use RequestAttemptError::DbError as Answer;
        match &error {
            ExecutionError::LastAttemptError(Answer(DbError::Invalid, why))
            | ExecutionError::PrepareError(PrepareError::AllAttemptsFailed {
                first_attempt: Answer(DbError::Invalid, why),
            }) if why.contains("does not exist") || why.contains("unconfigured table") => {
                Fault::NotInitialised(format!(
                    "Cassandra keyspace {}, or a table in it,",
                    self.settings.keyspace
                ))
            }
            ExecutionError::SchemaAgreementError(SchemaAgreementError::Timeout(waited)) => {
                self.fault(format_args!(
                    "its nodes still disagree on the schema after {} s; run `viewctl init` again once `nodetool \
                     describecluster` shows one schema version",
                    waited.as_secs()
                ))
            }
            _ => self.fault(error),
        }
    }

    /// In `cql`, `{}` stands for the keyspace. The driver may send it twice.
    async fn prepare(&self, cql: &str) -> Result<PreparedStatement, Fault> {
        let prepared = tokio::time::timeout(
            self.settings.timeout,
            self.session.prepare(in_keyspace(cql, &self.settings)),
        );
        let prepared =
            prepared.await.map_err(|_| self.failed(ExecutionError::RequestTimeout(self.settings.timeout)))?;
        let mut prepared = prepared.map_err(|error| self.failed(error.into()))?;
        prepared.set_is_idempotent(true);
        Ok(prepared)
    }

    async fn execute(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
    ) -> Result<QueryResult, Fault> {
        self.session.execute_unpaged(statement, values).await.map_err(|error| self.failed(error))
    }

    /// In one page, so that each partition is read as it stood at one moment.
    async fn select<R>(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
    ) -> Result<Vec<R>, Fault>
    where
        R: for<'a, 'b> DeserializeRow<'a, 'b>,
    {
        let result =
            self.execute(statement, values).await?.into_rows_result().map_err(|error| self.fault(error))?;
        let rows = result.rows().map_err(|error| self.fault(error))?;
        rows.collect::<Result<_, _>>().map_err(|error| self.fault(error))
    }

    /// [`Cassandra::select`] for a statement that runs once.
    async fn query<R>(&self, cql: &str, values: impl SerializeRow) -> Result<Vec<R>, Fault>
    where
        R: for<'a, 'b> DeserializeRow<'a, 'b>,
    {
        self.select(&self.prepare(cql).await?, values).await
    }

    /// Runs a conditional write, and says whether it was applied.
    async fn try_write(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
    ) -> Result<bool, Fault> {
        let rows: Vec<scylla::value::Row> = self.select(statement, values).await?;
        Ok(rows.first().and_then(|row| row.columns.first()) == Some(&Some(CqlValue::Boolean(true))))
    }
}

fn in_keyspace(cql: &str, settings: &settings::Cassandra) -> String {
    cql.replace("{}", &format!("\"{}\"", settings.keyspace))
}

/// A post's place on Cassandra's ring. Reads and writes in this order find the last one's neighbourhood still in the
/// processor's cache.
pub(crate) fn token(post: &str) -> Token {
    Murmur3Partitioner.hash_one(post.as_bytes())
}

/// CQL counts days from 2^31.
fn date(hour: Hour) -> CqlDate {
    CqlDate((1u32 << 31).wrapping_add_signed(hour.div_euclid(24)))
}

/// The driver checks that a node's certificate names its address.
fn tls(files: &settings::Tls) -> Result<SslConnectorBuilder, ErrorStack> {
    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    if let Some(ca_file) = &files.ca_file {
        builder.set_cert_store(X509StoreBuilder::new()?.build());
        builder.set_ca_file(ca_file)?;
    }
    if let (Some(cert_file), Some(key_file)) = (&files.cert_file, &files.key_file) {
        builder.set_certificate_chain_file(cert_file)?;
        builder.set_private_key_file(key_file, SslFiletype::PEM)?;
    }
    Ok(builder)
}
