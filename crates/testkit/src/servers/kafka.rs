//! Kafka: one broker, or three. Each is a controller too.

use std::fs;
use std::path::PathBuf;
use std::thread;

use anyhow::Result;

use super::java::{self, Artifact};
use super::{Server, Tuning, choose_port, finish};
use crate::{free_port, loopback, output_of, scratch_dir};

#[derive(Clone, Default)]
pub struct Options {
    /// Of the plaintext listener. A free one by default.
    pub port: Option<u16>,
    pub tuning: Tuning,
    /// More listeners, by protocol (`SSL`, `SASL_SSL`, `SASL_PLAINTEXT`) and port.
    pub listeners: Vec<(&'static str, u16)>,
    /// More lines of `server.properties`, which override the usual ones.
    pub settings: Vec<String>,
    /// More arguments for formatting the storage, such as `--add-scram`.
    pub format_args: Vec<String>,
}

/// The folder of Kafka's jars, downloaded if need be.
pub fn jars() -> Result<PathBuf> {
    java::jars(
        &Artifact("org.apache.kafka", "kafka_2.13", "4.4.0"),
        &[Artifact("org.slf4j", "slf4j-simple", "1.7.36")],
    )
}

pub fn start(options: &Options) -> Result<Server> {
    start_broker(options, 0, &[free_port()?])
}

/// A cluster, for `options` that name no port.
pub fn start_three(options: &Options) -> Result<[Server; 3]> {
    let controllers = &[free_port()?, free_port()?, free_port()?];
    // None of them listens until most are up.
    thread::scope(|scope| {
        let [first, second, third] =
            [0, 1, 2].map(|place| scope.spawn(move || start_broker(options, place, controllers)));
        Ok([finish(first)?, finish(second)?, finish(third)?])
    })
}

/// `controllers` has a port for each broker.
fn start_broker(options: &Options, place: usize, controllers: &[u16]) -> Result<Server> {
    let port = choose_port(options.port)?;
    let jars = jars()?;
    let folder = scratch_dir("kafka")?;
    fs::write(folder.path().join("server.properties"), properties(options, port, place, controllers))?;

    output_of(
        java::command(&jars, Tuning::QuickStart)?
            .current_dir(&folder)
            .args(["kafka.tools.StorageTool", "format", "--config=server.properties"])
            .arg("--cluster-id=dmlldy1jb3VudGVyLWRldg")
            .args(&options.format_args),
    )?;

    let mut broker = java::command(&jars, options.tuning)?;
    broker.current_dir(&folder).args(["-Xms512m", "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
    broker.args(["kafka.Kafka", "server.properties"]);
    Server::start(broker, folder, loopback(port))
}

fn properties(options: &Options, port: u16, place: usize, controllers: &[u16]) -> String {
    let (id, controller, brokers) = (place + 1, controllers[place], controllers.len());
    let voters = (1..).zip(controllers).map(|(id, port)| format!("{id}@127.0.0.1:{port}"));
    let voters = voters.collect::<Vec<_>>().join(",");
    let listeners = std::iter::once(&("PLAINTEXT", port))
        .chain(&options.listeners)
        .map(|(protocol, port)| format!("{protocol}://127.0.0.1:{port}"))
        .collect::<Vec<_>>()
        .join(",");
    let extra = options.settings.join("\n");
    format!(
        "node.id={id}
process.roles=broker,controller
controller.listener.names=CONTROLLER
controller.quorum.voters={voters}
listeners={listeners},CONTROLLER://127.0.0.1:{controller}
advertised.listeners={listeners}
log.dirs=data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
offsets.topic.num.partitions=1
offsets.topic.replication.factor={brokers}
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
{extra}
"
    )
}
