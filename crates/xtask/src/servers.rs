//! `cargo xtask servers`.
//!
//! Servers never outlive the program that started them, so `up` leaves a keeper in the background.
//! The keeper holds a lock on the file that has its id, which proves that the id is still its own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use testkit::cache_dir;
use testkit::servers::{Addresses, Options, Servers, Tuning, cassandra, kafka};

use crate::packages;

#[derive(Subcommand)]
pub enum Task {
    /// Start them, empty, and leave them running
    Up(Up),
    /// Stop them and remove their data
    Down(Name),
    #[command(hide = true)]
    Keep(Up),
}

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    name: Name,
    /// Use free ports, not 9092, 6379 and 9042
    #[arg(long)]
    free_ports: bool,
    /// Set the JVMs up for measuring, not for a quick start
    #[arg(long)]
    throughput: bool,
}

#[derive(Args)]
pub struct Name {
    /// Tells several sets of servers apart
    #[arg(long, default_value = "default")]
    name: String,
}

impl Task {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Up(up) => up.start_keeper(),
            Self::Keep(up) => up.keep(),
            Self::Down(name) => name.stop_keeper(),
        }
    }
}

impl Up {
    fn start_keeper(&self) -> Result<()> {
        packages::install(&[packages::SERVERS])?;
        kafka::jars()?;
        cassandra::jars()?;
        ensure!(self.name.lock()?.try_lock().is_ok(), "the servers are already up");

        eprintln!("Starting Kafka, Redis and Cassandra");
        let log = self.name.file("log")?;
        let mut keeper = Command::new(std::env::current_exe()?)
            .args(["servers", "keep"])
            .args(std::env::args_os().skip(3))
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(File::create(&log)?)
            .spawn()?;
        let mut line = String::new();
        BufReader::new(keeper.stdout.take().context("the keeper has no stdout")?).read_line(&mut line)?;
        ensure!(!line.is_empty(), "the servers did not start\n{}", fs::read_to_string(log)?);

        let addresses: Addresses = line.trim().parse()?;
        let Addresses { kafka, redis, cassandra } = addresses;
        eprintln!("Kafka is on {kafka}, Redis on {redis} and Cassandra on {cassandra}. For the tests:");
        println!("export {}={addresses}", Addresses::VARIABLE);
        Ok(())
    }

    fn keep(&self) -> Result<()> {
        let mut lock = self.name.lock()?;
        lock.try_lock().context("the servers are already up")?;
        lock.set_len(0)?;
        write!(lock, "{}", process::id())?;

        let tuning = if self.throughput { Tuning::Throughput } else { Tuning::QuickStart };
        let options = Options::default().tuned_for(tuning);
        let servers = Servers::start(&if self.free_ports { options } else { options.on_standard_ports() })?;
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        writeln!(std::io::stdout(), "{}", servers.addresses())?;
        signals.forever().next();
        Ok(())
    }
}

impl Name {
    fn stop_keeper(&self) -> Result<()> {
        let lock = self.lock()?;
        if lock.try_lock().is_ok() {
            eprintln!("The servers are not up");
            return Ok(());
        }
        kill(Pid::from_raw(std::io::read_to_string(&lock)?.parse()?), Signal::SIGTERM)?;
        Ok(lock.lock()?)
    }

    fn lock(&self) -> Result<File> {
        Ok(File::options().create(true).read(true).append(true).open(self.file("pid")?)?)
    }

    fn file(&self, extension: &str) -> Result<PathBuf> {
        ensure!(!self.name.contains('/'), "--name cannot have a slash in it");
        let folder = cache_dir()?.join("servers");
        fs::create_dir_all(&folder)?;
        Ok(folder.join(format!("{}.{extension}", self.name)))
    }
}
