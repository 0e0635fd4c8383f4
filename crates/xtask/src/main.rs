//! Development commands: `cargo xtask --help`.

mod bench;
mod cargo;
mod demo;
mod dist;
mod packages;
mod servers;
mod suite;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use clap::Parser;

/// Each command installs the system packages that it needs, or prints the command that does.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Watch the whole pipeline count a stream with repeats, bots and a viral post
    Demo(demo::Demo),
    /// Build viewctl and run it
    #[command(disable_help_flag = true)]
    Viewctl {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Run Kafka, Redis and Cassandra on loopback
    #[command(subcommand)]
    Servers(servers::Task),
    /// Run every test, on real servers
    Test(suite::Test),
    /// Mix the tests' faults at random, and check that no count is lost
    Chaos(suite::Chaos),
    /// Race the product against Flink and Kafka Streams; see bench/README.md
    Bench(bench::Bench),
    /// Build a release archive in target/dist
    Dist,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo(demo) => demo.run(),
        Task::Viewctl { args } => viewctl(&args),
        Task::Servers(task) => task.run(),
        Task::Test(test) => test.run(),
        Task::Chaos(chaos) => chaos.run(),
        Task::Bench(bench) => bench.run(),
        Task::Dist => dist::run(),
    }
}

fn viewctl(args: &[OsString]) -> Result<()> {
    packages::install(&[packages::BUILD])?;
    cargo::build(&["viewctl"])?;
    Err(Command::new(testkit::built_program("viewctl")?).args(args).exec()).context("cannot run viewctl")
}
