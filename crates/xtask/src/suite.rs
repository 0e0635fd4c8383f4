//! `cargo xtask test` and `cargo xtask chaos`.

use std::env;
use std::process::Command;

use anyhow::Result;
use clap::Args;
use testkit::servers::{cassandra, kafka};

use crate::{cargo, packages};

#[derive(Args)]
pub struct Test {
    /// For the test binaries: parts of the names of tests to run, `--nocapture`, `--ignored`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

impl Test {
    pub fn run(self) -> Result<()> {
        let mut tests = prepare()?;
        packages::install(&[packages::CERTIFICATES])?;
        testkit::tools::fetch()?;
        // The tests on servers mostly wait, so more of them run at once than there are cores.
        if env::var_os("RUST_TEST_THREADS").is_none() {
            tests.env("RUST_TEST_THREADS", "6");
        }
        cargo::run(tests.args(["--no-fail-fast", "--"]).args(self.args))
    }
}

#[derive(Args)]
pub struct Chaos {
    /// How long to keep the faults coming
    #[arg(long, default_value_t = 5)]
    minutes: u64,
    /// Chooses the workload and the faults [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
}

impl Chaos {
    pub fn run(self) -> Result<()> {
        let seed = self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
        cargo::run(
            prepare()?
                .args(["--test", "system", "--", "--nocapture", "--ignored", "chaos::"])
                .env("CHAOS_SECONDS", self.minutes.saturating_mul(60).to_string())
                .env("CHAOS_SEED", seed.to_string()),
        )
    }
}

/// Gets everything that the tests need, and returns the command that runs them.
fn prepare() -> Result<Command> {
    packages::install(&[packages::BUILD, packages::SERVERS])?;
    kafka::jars()?;
    cassandra::jars()?;
    // Building the tests too gives the programs the same features as `cargo test` will ask for.
    cargo::run(cargo::command().args(["build", "--workspace", "--bins", "--tests"]))?;
    let mut tests = cargo::command();
    tests.args(["test", "--workspace"]);
    Ok(tests)
}
