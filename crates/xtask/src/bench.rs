//! `cargo xtask bench`: gives each contestant of `bench/` fresh servers, and runs the race on them.

use std::io;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use testkit::servers::{Options, Servers, Tuning, java};

use crate::packages::{self, Package};
use crate::{cargo, dist};

const PRODUCTS: &[&str] = &["product", "product-defaults", "product-2", "product-defaults-2"];
const PEERS: &[&str] = &["flink-heap", "flink-rocksdb", "streams-heap", "streams-rocksdb"];

const COMPILER: &[Package] = &[Package {
    name: "openjdk-17-jdk-headless",
    is_present: || java::find().is_ok_and(|java| java.with_file_name("javac").is_file()),
}];

#[derive(Args)]
pub struct Bench {
    #[arg(value_parser = ["feed", "viral", "tail", "steady"])]
    workload: String,
    #[arg(value_parser = value_parser!(i32).range(1_000..))]
    events: i32,
    seed: i64,
    /// product, product-defaults (either with -2 for two instances), flink-heap, flink-rocksdb, streams-heap,
    /// streams-rocksdb, or a folder of the programs
    #[arg(required = true, value_parser = contestant)]
    contestants: Vec<String>,
    /// How many posts there are [default: the workload's own]
    #[arg(long, value_parser = value_parser!(i32).range(1..))]
    posts: Option<i32>,
    /// Have each contestant first warm its servers with a run that is not timed
    #[arg(long)]
    rehearse: bool,
}

/// A typo should not wait for its turn to be noticed.
fn contestant(name: &str) -> Result<String> {
    let without_threads = name.rsplit_once('-').filter(|(_, threads)| threads.parse::<u8>().is_ok());
    let is_peer = PEERS.contains(&without_threads.map_or(name, |(peer, _)| peer));
    let is_folder = cargo::PROGRAMS.iter().all(|program| Path::new(name).join(program).is_file());
    ensure!(
        is_peer || is_folder || PRODUCTS.contains(&name),
        "it is no contestant; bench/README.md lists them"
    );
    Ok(name.to_owned())
}

impl Bench {
    pub fn run(self) -> Result<()> {
        packages::install(&[packages::SERVERS, COMPILER])?;
        let bench = cargo::workspace().join("bench");
        let mut properties =
            vec![format!("-Dbench={}", bench.display()), format!("-Drehearse={}", self.rehearse)];
        properties.extend(self.posts.map(|posts| format!("-Dposts={posts}")));
        if self.contestants.iter().any(|name| PRODUCTS.contains(&name.as_str())) {
            properties.push(format!("-Dproduct={}", dist::build_release()?.display()));
        }
        let java = java::find()?;
        let mut maven = Command::new("mvn");
        // Each JDK has warnings of its own, and they are errors here.
        maven.envs(java.ancestors().nth(2).map(|home| ("JAVA_HOME", home)));
        cargo::run(
            maven.current_dir(&bench).args(["--batch-mode", "--quiet", "package"]).stdout(io::stderr()),
        )?;

        for contestant in &self.contestants {
            let Servers { kafka, redis, cassandra } =
                Servers::start(&Options::default().on_standard_ports().tuned_for(Tuning::Throughput))?;
            let servers = [("kafka", &kafka), ("redis", &redis), ("cassandra", &cassandra)];
            cargo::run(
                Command::new(&java)
                    .args(["-Xmx6g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"])
                    .args(&properties)
                    .args(servers.map(|(name, server)| format!("-Dpid.{name}={}", server.process.id())))
                    .arg("-cp")
                    .arg(format!("{0}/classes:{0}/dependency/*", bench.join("race/target").display()))
                    .args([
                        "bench.Race",
                        &self.workload,
                        &self.events.to_string(),
                        &self.seed.to_string(),
                        contestant,
                    ]),
            )?;
        }
        Ok(())
    }
}
