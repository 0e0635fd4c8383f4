//! Apache Kafka, Apache Cassandra and Redis on loopback, each with a folder and ports of its own.

pub mod cassandra;
pub mod java;
pub mod kafka;
pub mod redis;
pub mod redis_topology;

use std::fmt;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::str::FromStr;
use std::thread;

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use crate::{Process, free_port, is_listening, loopback};

/// What a server's JVM is set up for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tuning {
    /// A small heap and the quick compiler only.
    #[default]
    QuickStart,
    /// The full compiler, and a 4 GB heap for Cassandra: for measuring.
    Throughput,
}

/// A running server. Dropping it kills it and removes its data.
pub struct Server {
    /// Kill, freeze or thaw the server through this.
    pub process: Process,
    address: SocketAddr,
    folder: TempDir,
}

impl Server {
    fn start(command: Command, folder: TempDir, address: SocketAddr) -> Result<Self> {
        let mut process = Process::spawn(command, &folder.path().join("server.log"))?;
        process.wait_for_listener(address)?;
        Ok(Self { process, address, folder })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Kills it if it still runs, and starts it on the same data and ports.
    pub fn restart(&mut self) -> Result<()> {
        self.process.restart()?;
        self.process.wait_for_listener(self.address)
    }
}

/// A port that is taken would make whatever listens there look like the new server.
fn choose_port(wanted: Option<u16>) -> Result<u16> {
    let Some(port) = wanted else { return free_port() };
    ensure!(!is_listening(loopback(port)), "port {port} is in use");
    Ok(port)
}

/// Waits for a server that another thread is starting.
fn finish(starting: thread::ScopedJoinHandle<'_, Result<Server>>) -> Result<Server> {
    starting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// How to start one of each. The default is free ports and a quick start.
#[derive(Clone, Default)]
pub struct Options {
    pub kafka: kafka::Options,
    pub redis: redis::Options,
    pub cassandra: cassandra::Options,
}

impl Options {
    /// The ports that the programs use when nothing is configured.
    pub fn on_standard_ports(mut self) -> Self {
        (self.kafka.port, self.redis.port, self.cassandra.port) = (Some(9092), Some(6379), Some(9042));
        self
    }

    pub fn tuned_for(mut self, tuning: Tuning) -> Self {
        (self.kafka.tuning, self.cassandra.tuning) = (tuning, tuning);
        self
    }
}

/// One of each.
pub struct Servers {
    pub kafka: Server,
    pub redis: Server,
    pub cassandra: Server,
}

impl Servers {
    pub fn start(options: &Options) -> Result<Self> {
        let redis = redis::start(&options.redis)?;
        thread::scope(|scope| {
            let cassandra = scope.spawn(|| cassandra::start(&options.cassandra));
            let kafka = kafka::start(&options.kafka)?;
            Ok(Self { kafka, redis, cassandra: finish(cassandra)? })
        })
    }

    pub fn addresses(&self) -> Addresses {
        Addresses {
            kafka: self.kafka.address(),
            redis: self.redis.address(),
            cassandra: self.cassandra.address(),
        }
    }
}

/// Where the servers are. As text: `KAFKA,REDIS,CASSANDRA`.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    pub kafka: SocketAddr,
    pub redis: SocketAddr,
    pub cassandra: SocketAddr,
}

impl Addresses {
    /// The environment variable that points the tests at servers already up.
    pub const VARIABLE: &str = "TEST_SERVERS";

    /// The tables of a `config.toml` that lead here.
    pub fn config(&self) -> String {
        let Self { kafka, redis, cassandra } = self;
        format!(
            "[kafka]\nbrokers = [\"{kafka}\"]\n\
             [redis]\nurl = \"redis://{redis}\"\n\
             [cassandra]\nnodes = [\"{cassandra}\"]\n"
        )
    }
}

impl fmt::Display for Addresses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{}", self.kafka, self.redis, self.cassandra)
    }
}

impl FromStr for Addresses {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split(',').map(str::parse).collect::<Result<Vec<_>, _>>().as_deref() {
            Ok(&[kafka, redis, cassandra]) => Ok(Self { kafka, redis, cassandra }),
            _ => bail!("{text:?} is not the addresses of Kafka, Redis and Cassandra, with commas between"),
        }
    }
}
