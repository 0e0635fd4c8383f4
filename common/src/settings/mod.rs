//! `config.toml` and its `VIEWS_*` variables, for all three programs. `docs/configuration.md` describes each key.

mod check;
mod load;
mod values;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

pub use load::BadSettings;
pub use values::{Secret, Start};

/// After [`Settings::load`], names are filled in from the namespace, secret files are read, and paths are whole.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub namespace: String,
    pub kafka: Kafka,
    pub redis: Redis,
    pub cassandra: Cassandra,
    pub nazar: Nazar,
    pub abacus: Abacus,
    pub log: Log,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Kafka {
    #[serde(deserialize_with = "values::list")]
    pub brokers: Vec<String>,
    pub raw_topic: String,
    pub flagged_topic: String,
    pub dead_topic: String,
    pub partitions: u16,
    /// For new topics. By default three, or as many as there are brokers.
    pub replication: Option<u16>,
    #[serde(deserialize_with = "values::duration")]
    pub retention: Duration,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub password_file: Option<PathBuf>,
    pub mechanism: String,
    pub tls: Tls,
    #[serde(deserialize_with = "values::options")]
    pub options: BTreeMap<String, Secret>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Redis {
    /// It may hold a password.
    pub url: Secret,
    /// More cluster nodes or sentinels to try, as `host:port`.
    #[serde(deserialize_with = "values::list")]
    pub nodes: Vec<String>,
    pub cluster: bool,
    /// The name under which the sentinels at `url` and `nodes` know the primary.
    pub sentinel: Option<String>,
    pub prefix: String,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub password_file: Option<PathBuf>,
    pub sentinel_username: Option<String>,
    pub sentinel_password: Option<Secret>,
    pub sentinel_password_file: Option<PathBuf>,
    #[serde(deserialize_with = "values::duration")]
    pub timeout: Duration,
    pub tls: Tls,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Cassandra {
    #[serde(deserialize_with = "values::list")]
    pub nodes: Vec<String>,
    pub keyspace: String,
    pub datacenter: Option<String>,
    pub consistency: Consistency,
    /// For a new keyspace, in each datacenter. By default three, or as many as there are nodes.
    pub replication: Option<u16>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub password_file: Option<PathBuf>,
    #[serde(deserialize_with = "values::duration")]
    pub timeout: Duration,
    pub tls: Tls,
}

/// Only levels at which a read sees every acknowledged write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Consistency {
    LocalQuorum,
    Quorum,
    All,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Tls {
    /// Naming any file turns it on too.
    pub enabled: bool,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Nazar {
    #[serde(deserialize_with = "values::address")]
    pub listen: SocketAddr,
    pub group: String,
    pub start: Start,
    pub rules: Option<PathBuf>,
    pub cached_views: u32,
    redis: Option<Redis>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Abacus {
    #[serde(deserialize_with = "values::address")]
    pub listen: SocketAddr,
    pub group: String,
    #[serde(deserialize_with = "values::duration")]
    pub flush_interval: Duration,
    /// How long Redis keeps a sketch that nobody adds to.
    #[serde(deserialize_with = "values::duration")]
    pub idle: Duration,
    pub history: bool,
    pub top: bool,
    pub history_days: u16,
    redis: Option<Redis>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Log {
    #[serde(deserialize_with = "values::level")]
    pub level: tracing::Level,
    pub format: LogFormat,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

impl Settings {
    pub fn nazar_redis(&self) -> &Redis {
        self.nazar.redis.as_ref().unwrap_or(&self.redis)
    }

    pub fn abacus_redis(&self) -> &Redis {
        self.abacus.redis.as_ref().unwrap_or(&self.redis)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            namespace: "views".into(),
            kafka: Kafka::default(),
            redis: Redis::default(),
            cassandra: Cassandra::default(),
            nazar: Nazar::default(),
            abacus: Abacus::default(),
            log: Log::default(),
        }
    }
}

impl Default for Kafka {
    fn default() -> Self {
        Kafka {
            brokers: vec!["127.0.0.1:9092".into()],
            raw_topic: String::new(),
            flagged_topic: String::new(),
            dead_topic: String::new(),
            partitions: 12,
            replication: None,
            retention: Duration::from_hours(7 * 24),
            username: None,
            password: None,
            password_file: None,
            mechanism: "SCRAM-SHA-512".into(),
            tls: Tls::default(),
            options: BTreeMap::new(),
        }
    }
}

impl Default for Redis {
    fn default() -> Self {
        Redis {
            url: Secret::from("redis://127.0.0.1:6379".to_owned()),
            nodes: Vec::new(),
            cluster: false,
            sentinel: None,
            prefix: String::new(),
            username: None,
            password: None,
            password_file: None,
            sentinel_username: None,
            sentinel_password: None,
            sentinel_password_file: None,
            timeout: Duration::from_secs(3),
            tls: Tls::default(),
        }
    }
}

impl Default for Cassandra {
    fn default() -> Self {
        Cassandra {
            nodes: vec!["127.0.0.1:9042".into()],
            keyspace: String::new(),
            datacenter: None,
            consistency: Consistency::LocalQuorum,
            replication: None,
            username: None,
            password: None,
            password_file: None,
            timeout: Duration::from_secs(5),
            tls: Tls::default(),
        }
    }
}

impl Default for Nazar {
    fn default() -> Self {
        Nazar {
            listen: (Ipv4Addr::LOCALHOST, 9101).into(),
            group: String::new(),
            start: Start::Earliest,
            rules: None,
            cached_views: 900_000,
            redis: None,
        }
    }
}

impl Default for Abacus {
    fn default() -> Self {
        Abacus {
            listen: (Ipv4Addr::LOCALHOST, 9102).into(),
            group: String::new(),
            flush_interval: Duration::from_secs(10),
            idle: Duration::from_hours(1),
            history: true,
            top: true,
            history_days: 45,
            redis: None,
        }
    }
}

impl Default for Log {
    fn default() -> Self {
        Log { level: tracing::Level::INFO, format: LogFormat::Text }
    }
}

#[cfg(test)]
mod tests;
