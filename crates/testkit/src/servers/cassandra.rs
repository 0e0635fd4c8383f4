//! Cassandra: one node, or three.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::java::{self, Artifact};
use super::{Server, Tuning, choose_port};
use crate::{free_port, scratch_dir};

#[derive(Clone, Default)]
pub struct Options {
    /// Of the CQL listener. A free one by default.
    pub port: Option<u16>,
    pub tuning: Tuning,
    /// Syncs the commit log before each acknowledgement. A lone node that will be killed needs this.
    pub durable: bool,
    /// More lines of `cassandra.yaml`, which override the usual ones.
    pub settings: Vec<String>,
    /// More arguments for the JVM, such as `-Dcassandra.superuser_setup_delay_ms=0`.
    pub jvm_args: Vec<String>,
}

/// Each node's place on the ring.
const TOKENS: [i64; 3] = [0, i64::MAX / 3 * 2, i64::MIN / 3 * 2];

/// The parts of the JDK that Cassandra reaches into.
const OPENED_PACKAGES: &[&str] = &[
    "java.base/java.io",
    "java.base/java.lang",
    "java.base/java.lang.module",
    "java.base/java.lang.ref",
    "java.base/java.lang.reflect",
    "java.base/java.nio",
    "java.base/java.util",
    "java.base/jdk.internal.loader",
    "java.base/jdk.internal.math",
    "java.base/jdk.internal.misc",
    "java.base/jdk.internal.module",
    "java.base/jdk.internal.ref",
    "java.base/jdk.internal.reflect",
    "java.base/jdk.internal.util.jar",
    "java.base/sun.nio.ch",
    "java.management/com.sun.jmx.remote.security",
    "java.management.rmi/com.sun.jmx.remote.internal.rmi",
    "java.rmi/sun.rmi.registry",
    "java.rmi/sun.rmi.server",
    "java.sql/java.sql",
    "jdk.management/com.sun.management.internal",
];

const LOGBACK: &str = r#"<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%date %level %message%n</pattern></encoder>
  </appender>
  <root level="WARN"><appender-ref ref="console"/></root>
</configuration>"#;

/// The folder of Cassandra's jars, downloaded if need be.
pub fn jars() -> Result<PathBuf> {
    java::jars(&Artifact("org.apache.cassandra", "cassandra-all", "5.0.9"), &[])
}

pub fn start(options: &Options) -> Result<Server> {
    start_node(options, 0, choose_port(options.port)?, free_port()?)
}

/// A cluster on 127.0.0.1 to 127.0.0.3, since drivers expect every node on one port. They may not have met yet.
///
/// A node that misses a change of the schema has it some 15 seconds later, where it would take a minute or more.
pub fn start_three() -> Result<[Server; 3]> {
    let jvm_args = ["-Dcassandra.migration_delay_ms=15000", "-Dcassandra.schema_pull_interval_ms=5000"];
    let options = Options { jvm_args: jvm_args.map(String::from).into(), ..Options::default() };
    let (port, gossip) = (free_port()?, free_port()?);
    let start = |place| start_node(&options, place, port, gossip);
    Ok([start(0)?, start(1)?, start(2)?])
}

fn start_node(options: &Options, place: u8, port: u16, gossip: u16) -> Result<Server> {
    let address = SocketAddr::from((Ipv4Addr::new(127, 0, 0, 1 + place), port));
    let jars = jars()?;
    let folder = scratch_dir("cassandra")?;
    let yaml_file = folder.path().join("cassandra.yaml");
    fs::write(&yaml_file, yaml(options, address, gossip, TOKENS[usize::from(place)]))?;
    fs::write(folder.path().join("logback.xml"), LOGBACK)?;

    let mut node = java::command(&jars, options.tuning)?;
    node.current_dir(&folder)
        .args(match options.tuning {
            Tuning::QuickStart => ["-Xms1g", "-Xmx2g"],
            Tuning::Throughput => ["-Xms4g", "-Xmx4g"],
        })
        .args(OPENED_PACKAGES.iter().map(|package| format!("--add-opens={package}=ALL-UNNAMED")))
        .arg(format!("-javaagent:{}", memory_meter(&jars)?.display()))
        .arg(format!("-Dcassandra.config=file://{}", yaml_file.display()))
        .args([
            "-Dcassandra-foreground=yes",
            "-Dcassandra.storagedir=data",
            "-Dcassandra.ring_delay_ms=100",
            "-Dcassandra.skip_wait_for_gossip_to_settle=0",
            "-Dio.netty.tryReflectionSetAccessible=true",
            "-Dlogback.configurationFile=logback.xml",
        ]);
    if options.tuning == Tuning::QuickStart && !options.durable {
        // Otherwise each CREATE TABLE flushes a dozen system tables.
        node.args(["-Dcassandra.unsafesystem=true", "-Dcassandra.test.flush_local_schema_changes=false"]);
    }
    node.args(&options.jvm_args).arg("org.apache.cassandra.service.CassandraDaemon");
    Server::start(node, folder, address)
}

fn memory_meter(jars: &Path) -> Result<PathBuf> {
    fs::read_dir(jars)?
        .flatten()
        .find(|jar| jar.file_name().to_string_lossy().starts_with("jamm-"))
        .map(|jar| jar.path())
        .with_context(|| format!("{} has no jamm jar; remove the folder to fetch it again", jars.display()))
}

fn yaml(options: &Options, address: SocketAddr, gossip: u16, token: i64) -> String {
    let (host, port) = (address.ip(), address.port());
    let sync = if options.durable { "batch" } else { "periodic\ncommitlog_sync_period: 10s" };
    let extra = options.settings.join("\n");
    format!(
        "cluster_name: view-counter
listen_address: {host}
rpc_address: {host}
native_transport_port: {port}
storage_port: {gossip}
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters: [{{seeds: '127.0.0.1:{gossip}'}}]
endpoint_snitch: SimpleSnitch
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
num_tokens: 1
initial_token: '{token}'
auto_bootstrap: false
auto_snapshot: false
commitlog_sync: {sync}
{extra}
"
    )
}
