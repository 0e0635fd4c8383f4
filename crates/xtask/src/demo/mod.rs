//! `cargo xtask demo`: the whole pipeline on servers of its own, with the stored counts beside the true ones.
//!
//! Ctrl-C needs no handler: testkit's processes and folders go when this program does, however it ends.

mod board;
mod traffic;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::Value;
use testkit::servers::{Options, Servers};
use testkit::{PATIENCE, Process, configured_program, free_port, loopback, output_of, scratch_dir};

use crate::{cargo, packages};
use board::{Board, Screen};
use traffic::Traffic;

/// The default is ten seconds, which would be dull to watch.
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Demo {
    /// How long the views keep coming
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(5..=3600))]
    seconds: u32,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        packages::install(&[packages::BUILD, packages::SERVERS])?;
        cargo::build(cargo::PROGRAMS)?;

        eprintln!("Starting Kafka, Redis and Cassandra");
        let servers = Servers::start(&Options::default())?;
        let folder = scratch_dir("demo")?;
        let pipeline = Pipeline::init(&servers, folder.path())?;
        eprintln!("Starting Nazar and Abacus. To look around from another terminal:");
        eprintln!("  cargo xtask viewctl --config {}/config.toml status\n", folder.path().display());
        let mut services = [pipeline.start("nazar")?, pipeline.start("abacus")?];

        let (mut traffic, mut screen) = (Traffic::new(self.seconds), Screen::default());
        let deadline = Instant::now() + Duration::from_secs(self.seconds.into()) + 2 * PATIENCE;
        let mut last = Board::default();
        loop {
            let next_frame = Instant::now() + FLUSH_INTERVAL;
            services.iter_mut().try_for_each(Process::ensure_running)?;
            let events = traffic.next_second();
            if let Some(events) = &events {
                pipeline.send(events)?;
            }
            let board = Board::read(&pipeline, &traffic)?;
            screen.show(&board, &traffic)?;
            if events.is_none() && board == last && board.worst_error() <= 0.03 {
                break;
            }
            ensure!(Instant::now() < deadline, "the stored counts did not reach the true ones");
            last = board;
            thread::sleep(next_frame.saturating_duration_since(Instant::now()));
        }
        println!("Caught up. Every stored number is within {:.1}% of the truth.", 100.0 * last.worst_error());
        eprintln!("Stopping everything and removing its data");
        Ok(())
    }
}

/// The three programs, run as an operator would.
struct Pipeline<'a> {
    folder: &'a Path,
}

impl<'a> Pipeline<'a> {
    fn init(servers: &Servers, folder: &'a Path) -> Result<Self> {
        let config = format!(
            "{}[nazar]\nlisten = \"{}\"\n[abacus]\nlisten = \"{}\"\nflush_interval = \"{FLUSH_INTERVAL:?}\"\n",
            servers.addresses().config(),
            loopback(free_port()?),
            loopback(free_port()?),
        );
        fs::write(folder.join("config.toml"), config)?;
        let pipeline = Self { folder };
        output_of(pipeline.command("viewctl")?.arg("init"))?;
        Ok(pipeline)
    }

    fn start(&self, service: &str) -> Result<Process> {
        Process::spawn(self.command(service)?, &self.folder.join(format!("{service}.log")))
    }

    fn send(&self, events: &str) -> Result<()> {
        fs::write(self.folder.join("events.jsonl"), events)?;
        output_of(self.command("viewctl")?.args(["send", "events.jsonl"])).map(drop)
    }

    /// The `posts` of a viewctl report.
    fn posts(&self, args: &[&str]) -> Result<Vec<Value>> {
        let mut report: Value = output_of(self.command("viewctl")?.args(args).arg("--json"))?.parse()?;
        Ok(serde_json::from_value(report["posts"].take())?)
    }

    fn command(&self, program: &str) -> Result<Command> {
        configured_program(program, self.folder)
    }
}
