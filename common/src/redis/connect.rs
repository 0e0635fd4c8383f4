//! Finds the server to talk to, and opens a connection to it.

use std::path::PathBuf;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, ErrorKind,
    IntoConnectionInfo, Pipeline, RedisConnectionInfo, RedisError, RedisResult, TlsCertificates, Value,
};

use crate::peers::{self, Peer};
use crate::settings::{self, Secret};

pub(super) enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    pub async fn open(settings: &settings::Redis) -> RedisResult<Self> {
        let seeds = seeds(settings)
            .map_err(|(_, why)| (ErrorKind::InvalidClientConfig, "bad settings", why.to_owned()))?;
        match &settings.sentinel {
            Some(name) => open_primary(settings, seeds, name).await.map(Connection::Single),
            None if settings.cluster => {
                let configured: Vec<_> = seeds.iter().map(|seed| seed.addr().to_string()).collect();
                let open = async |nodes: &[String]| open_cluster(settings, &seeds[0], nodes).await;
                peers::connect(&configured, open).await.map(Connection::Cluster)
            }
            None => open_one(settings, seeds[0].clone()).await.map(Connection::Single),
        }
    }

    /// One reply per command, errors among them.
    pub async fn send(&self, pipeline: &Pipeline) -> RedisResult<Vec<Value>> {
        match self {
            _ if pipeline.is_empty() => Ok(Vec::new()),
            Connection::Single(single) => {
                single.clone().req_packed_commands(pipeline, 0, pipeline.len()).await
            }
            Connection::Cluster(cluster) => {
                cluster.clone().req_packed_commands(pipeline, 0, pipeline.len()).await
            }
        }
    }
}

/// `url`, then `nodes`, each with the login for data. An error is a key and what is wrong with it.
pub(crate) fn seeds(settings: &settings::Redis) -> Result<Vec<ConnectionInfo>, (&'static str, &'static str)> {
    let first = settings.url.expose().into_connection_info();
    let first =
        first.map_err(|_| ("url", r#"write "redis://host:port", or "rediss://host:port" for TLS"#))?;
    let login = log_in(first.redis_settings().clone(), &settings.username, &settings.password);
    let mut first =
        first.set_redis_settings(login).set_tcp_settings(TcpSettings::default().set_nodelay(true));
    match first.addr().clone() {
        ConnectionAddr::TcpTls { insecure: true, .. } => {
            return Err(("url", "name a ca_file instead of #insecure"));
        }
        ConnectionAddr::Unix(_) if settings.cluster => {
            return Err(("url", "a cluster is reached by host and port, not by a socket's file"));
        }
        ConnectionAddr::Tcp(host, port) if settings.tls.enabled => {
            first = first.set_addr(ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None });
        }
        _ => {}
    }
    let others = settings.nodes.iter().map(|node| moved_to(&first, node));
    let all: Option<_> = [Some(first.clone())].into_iter().chain(others).collect();
    all.ok_or(("nodes", r#"write each as "host:port""#))
}

fn log_in(
    mut login: RedisConnectionInfo,
    username: &Option<String>,
    password: &Option<Secret>,
) -> RedisConnectionInfo {
    if let Some(username) = username {
        login = login.set_username(username);
    }
    if let Some(password) = password {
        login = login.set_password(password.expose());
    }
    login
}

/// The same settings for another server.
fn moved(info: &ConnectionInfo, host: String, port: u16) -> ConnectionInfo {
    info.clone().set_addr(match info.addr() {
        ConnectionAddr::TcpTls { .. } => {
            ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
        }
        _ => ConnectionAddr::Tcp(host, port),
    })
}

/// None unless `address` is `host:port`.
fn moved_to(info: &ConnectionInfo, address: &str) -> Option<ConnectionInfo> {
    let (host, port) = address.rsplit_once(':')?;
    Some(moved(info, host.trim_matches(['[', ']']).to_owned(), port.parse().ok()?))
}

/// None without TLS. The files are read for each connection, so renewed certificates are picked up.
fn certificates(settings: &settings::Redis, info: &ConnectionInfo) -> RedisResult<Option<TlsCertificates>> {
    let read = |file: &Option<PathBuf>| file.as_ref().map(std::fs::read).transpose();
    let tls = &settings.tls;
    let pair = read(&tls.cert_file)?.zip(read(&tls.key_file)?);
    let client_tls = pair.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
    let certificates = TlsCertificates { client_tls, root_cert: read(&tls.ca_file)? };
    Ok(matches!(info.addr(), ConnectionAddr::TcpTls { .. }).then_some(certificates))
}

async fn open_one(settings: &settings::Redis, info: ConnectionInfo) -> RedisResult<MultiplexedConnection> {
    let client = match certificates(settings, &info)? {
        Some(certificates) => Client::build_with_tls(info, certificates)?,
        None => Client::open(info)?,
    };
    let timeout = Some(settings.timeout);
    let config = AsyncConnectionConfig::new().set_connection_timeout(timeout).set_response_timeout(timeout);
    client.get_multiplexed_async_connection_with_config(&config).await
}

/// Asks the sentinels where the primary is, and takes the first answer that turns out to be one.
async fn open_primary(
    settings: &settings::Redis,
    sentinels: Vec<ConnectionInfo>,
    name: &str,
) -> RedisResult<MultiplexedConnection> {
    let ask = |sentinel: ConnectionInfo| async move {
        let login =
            log_in(RedisConnectionInfo::default(), &settings.sentinel_username, &settings.sentinel_password);
        let mut connection = open_one(settings, sentinel.clone().set_redis_settings(login)).await?;
        let mut question = redis::cmd("SENTINEL");
        let primary: Option<_> =
            question.arg("GET-MASTER-ADDR-BY-NAME").arg(name).query_async(&mut connection).await?;
        let (host, port) =
            primary.ok_or((ErrorKind::Client, "the sentinel knows no such primary", name.to_owned()))?;

        let mut connection = open_one(settings, moved(&sentinel, host, port)).await?;
        let role: Vec<Value> = redis::cmd("ROLE").query_async(&mut connection).await?;
        match role.first() {
            Some(Value::BulkString(role)) if role == b"master" => Ok(connection),
            _ => Err(RedisError::from((ErrorKind::Client, "a failover is under way"))),
        }
    };
    let answers = sentinels.into_iter().map(|sentinel| Box::pin(ask(sentinel)));
    Ok(futures_util::future::select_ok(answers).await?.0)
}

/// Connects through any of `nodes`, with the login and the TLS of `like`.
async fn open_cluster(
    settings: &settings::Redis,
    like: &ConnectionInfo,
    nodes: &[String],
) -> RedisResult<(ClusterConnection, Vec<Peer>)> {
    let certificates = certificates(settings, like)?;
    // By default a request is retried for 22 minutes; the loop does the long waiting.
    let mut builder = ClusterClient::builder(nodes.iter().filter_map(|node| moved_to(like, node)))
        .connection_timeout(settings.timeout)
        .response_timeout(settings.timeout)
        .overall_response_timeout(Some(settings.timeout))
        .tcp_settings(TcpSettings::default().set_nodelay(true))
        .retries(4)
        .min_retry_wait(10)
        .max_retry_wait(100);
    if let Some(certificates) = certificates {
        builder = builder.certs(certificates);
    }
    let mut connection = builder.build()?.get_async_connection().await?;
    // Each range of slots is its first, its last, and then its nodes.
    let ranges: Vec<Vec<Value>> = redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut connection).await?;
    let peers = ranges.iter().flat_map(|range| range.iter().skip(2)).filter_map(|node| {
        let fields = node.as_sequence()?.get(..3)?.to_vec();
        let (host, port, id): (String, u16, _) = redis::from_redis_value(Value::Array(fields)).ok()?;
        Some(Peer { address: format!("{host}:{port}"), id })
    });
    Ok((connection, peers.collect()))
}
