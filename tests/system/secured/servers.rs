//! One secured Kafka, Redis and Cassandra for all these tests.
//!
//! Each also has a way in without TLS, which only the tests themselves use.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use harness::{Site, block_on, eventually};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use testkit::certificates::{Authority, Identity};
use testkit::servers::{Addresses, Options, Server, Servers, cassandra, kafka, redis};
use testkit::{free_port, loopback};

use super::grants;

/// Every account's.
pub const PASSWORD: &str = "s3cret-Passw0rd";
const HERE: &str = "IP:127.0.0.1";

pub struct Secured {
    pub authority: Authority,
    /// An authority that has signed nothing.
    pub stranger: Authority,
    /// The certificate of the account `views`.
    pub client: Identity,
    /// Wants a password.
    pub kafka_sasl: SocketAddr,
    /// Wants a client certificate.
    pub kafka_tls: SocketAddr,
    pub redis_tls: SocketAddr,
    /// Cassandra takes TLS on its only port, and then wants a client certificate as well as a password.
    pub plain: Addresses,
    pub superuser: Session,
    _servers: Servers,
}

pub fn secured() -> &'static Secured {
    static STARTED: LazyLock<Result<Secured, String>> =
        LazyLock::new(|| Secured::start().map_err(|error| format!("{error:#}")));
    STARTED.as_ref().unwrap_or_else(|error| panic!("{error}"))
}

impl Secured {
    fn start() -> Result<Self> {
        let authority = Authority::new("ours")?;
        let server = authority.issue("server", HERE)?;
        let [kafka_sasl, kafka_tls, redis_tls] = [free_port()?, free_port()?, free_port()?];
        let servers = Servers::start(&Options {
            kafka: kafka_options(&authority, &server, kafka_sasl, kafka_tls),
            redis: redis_options(&authority, &server, redis_tls, "no"),
            cassandra: cassandra_options(&authority, &server),
        })?;
        let plain = servers.addresses();
        let superuser = log_in(plain.cassandra, "cassandra", "cassandra");
        Ok(Self {
            client: authority.issue("views", HERE)?,
            stranger: Authority::new("theirs")?,
            authority,
            kafka_sasl: loopback(kafka_sasl),
            kafka_tls: loopback(kafka_tls),
            redis_tls: loopback(redis_tls),
            plain,
            superuser,
            _servers: servers,
        })
    }

    /// With the documented grants on its namespace, and the account `views` in its settings.
    pub fn site(&self) -> Site {
        let mut site = Site::on(self.plain);
        grants::apply(self, &site.namespace);
        site.set("kafka.brokers", self.kafka_sasl.to_string());
        site.set("redis.url", format!("rediss://{}", self.redis_tls));
        for server in ["kafka", "redis", "cassandra"] {
            site.set(&format!("{server}.username"), "views");
            site.set(&format!("{server}.password"), PASSWORD);
            trust(&mut site, server, &self.authority);
        }
        self.identify(&mut site, "cassandra");
        site
    }

    /// After `init` has run under its own account.
    pub fn initialised_site(&self) -> Site {
        let site = self.site();
        let accounts = [("VIEWS_KAFKA__USERNAME", "views_init"), ("VIEWS_CASSANDRA__USERNAME", "views_init")];
        testkit::output_of(site.command("viewctl").arg("init").envs(accounts)).unwrap();
        site
    }

    /// Has the programs show their certificate to `server`.
    pub fn identify(&self, site: &mut Site, server: &str) {
        site.set(&format!("{server}.tls.cert_file"), text(&self.client.certificate));
        site.set(&format!("{server}.tls.key_file"), text(&self.client.key));
    }

    /// Another Redis, and its TLS address, whose certificate is for `host`.
    pub fn other_redis(&self, host: &str, wants_certificate: &str) -> (Server, SocketAddr) {
        let port = free_port().unwrap();
        let identity = self.authority.issue(&format!("redis-{port}"), host).unwrap();
        let options = redis_options(&self.authority, &identity, port, wants_certificate);
        (redis::start(&options).unwrap(), loopback(port))
    }

    /// A post's stored views.
    pub fn views(&self, keyspace: &str, post: &str) -> Option<i64> {
        let query = format!("SELECT views FROM {keyspace}.posts WHERE post_id = ?");
        let rows = block_on(self.superuser.query_unpaged(query, (post,))).unwrap().into_rows_result();
        rows.unwrap().maybe_first_row().unwrap().map(|(views,)| views)
    }
}

pub fn trust(site: &mut Site, server: &str, authority: &Authority) {
    site.set(&format!("{server}.tls.ca_file"), text(&authority.certificate));
}

/// Cassandra opens its port before it has made its first account.
pub fn log_in(cassandra: SocketAddr, user: &str, password: &str) -> Session {
    let builder = SessionBuilder::new().known_node_addr(cassandra).fetch_schema_metadata(false);
    let builder = builder.user(user, password);
    eventually(&format!("Cassandra to let {user} in"), || Ok(block_on(builder.build())?))
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

fn kafka_options(authority: &Authority, server: &Identity, sasl: u16, tls: u16) -> kafka::Options {
    let (keystore, truststore) = (text(&server.keystore), text(&authority.certificate));
    let scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;";
    let plain = "org.apache.kafka.common.security.plain.PlainLoginModule required";
    let settings = format!(
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location={keystore}
ssl.truststore.type=PEM
ssl.truststore.location={truststore}
listener.name.ssl.ssl.client.auth=required
ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config={plain} user_views=\"{PASSWORD}\";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={scram}
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={scram}
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS"
    );
    let accounts = [(256, "views"), (512, "views"), (512, "views_init")];
    let add = |(bits, name)| format!("--add-scram=SCRAM-SHA-{bits}=[name={name},password={PASSWORD}]");
    kafka::Options {
        listeners: vec![("SASL_SSL", sasl), ("SSL", tls)],
        settings: vec![settings],
        format_args: accounts.map(add).into(),
        ..kafka::Options::default()
    }
}

fn redis_options(
    authority: &Authority,
    server: &Identity,
    port: u16,
    wants_certificate: &str,
) -> redis::Options {
    let settings = vec![
        format!("tls-port {port}"),
        format!("tls-cert-file {}", text(&server.certificate)),
        format!("tls-key-file {}", text(&server.key)),
        format!("tls-ca-cert-file {}", text(&authority.certificate)),
        format!("tls-auth-clients {wants_certificate}"),
    ];
    redis::Options { settings, port: None }
}

fn cassandra_options(authority: &Authority, server: &Identity) -> cassandra::Options {
    let (keystore, truststore) = (text(&server.keystore), text(&authority.certificate));
    let settings = format!(
        "authenticator: PasswordAuthenticator
authorizer: CassandraAuthorizer
permissions_validity: 0ms
client_encryption_options:
  enabled: true
  optional: true
  require_client_auth: true
  ssl_context_factory:
    class_name: org.apache.cassandra.security.PEMBasedSslContextFactory
  keystore: {keystore}
  truststore: {truststore}"
    );
    let quick = ["-Dcassandra.superuser_setup_delay_ms=0", "-Dcassandra.auth_bcrypt_gensalt_log2_rounds=4"];
    cassandra::Options {
        settings: vec![settings],
        jvm_args: quick.map(String::from).into(),
        ..cassandra::Options::default()
    }
}
