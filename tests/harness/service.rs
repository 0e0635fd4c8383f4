//! One running instance of Nazar or Abacus.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testkit::{PATIENCE, Process, free_port, loopback};

use crate::eventually;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Nazar,
    Abacus,
}

impl Program {
    pub const BOTH: [Self; 2] = [Self::Nazar, Self::Abacus];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nazar => "nazar",
            Self::Abacus => "abacus",
        }
    }
}

/// Dropping it kills it, and prints its log if the test is failing.
pub struct Service {
    pub program: Program,
    pub process: Process,
    pub address: SocketAddr,
}

impl Service {
    /// Runs `command` with a listening port of its own, and its log in `folder`.
    pub fn spawn(program: Program, mut command: Command, folder: &Path) -> Self {
        let address = loopback(free_port().unwrap());
        command.env(format!("VIEWS_{}__LISTEN", program.name().to_uppercase()), address.to_string());
        let log = folder.join(format!("{}-{}.log", program.name(), address.port()));
        Self { program, process: Process::spawn(command, &log).unwrap(), address }
    }

    /// The status and the body.
    pub fn get(&self, path: &str) -> Result<(u16, String)> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        let (head, body) = response.split_once("\r\n\r\n").context("the response has no body")?;
        Ok((head.split(' ').nth(1).context("the response has no status")?.parse()?, body.to_owned()))
    }

    /// The sum of the samples of `name`, which may name labels to match: `views_errors_total{server="redis"}`.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let (name, labels) = name.trim_end_matches('}').split_once('{').unwrap_or((name, ""));
        let (_, text) = eventually("the metrics", || self.get("/metrics"));
        text.lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(name))
            .filter(|line| labels.split(',').all(|label| line.contains(label)))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    #[track_caller]
    pub fn wait_for_metric_above(&self, name: &str, floor: f64) {
        eventually(&format!("{}'s {name} to pass {floor}", self.program.name()), || {
            let value = self.metric(name);
            ensure!(value > floor, "it is {value}");
            Ok(())
        });
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        eventually(&format!("{} to be ready", self.program.name()), || {
            let (status, reason) = self.get("/readyz")?;
            ensure!(status == 200, "{reason}");
            Ok(())
        });
    }

    /// Its reason for not being ready, if that is `server`.
    pub fn held_up_by(&self, server: common::Server) -> Result<String> {
        let (status, reason) = self.get("/readyz")?;
        ensure!(status == 503 && reason.contains(&format!("{server:?} at ")), "it says {reason}");
        Ok(reason)
    }

    /// Returns the first line that has `text` in it.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        eventually(&format!("{} to log {text:?}", self.program.name()), || {
            let log = self.process.log();
            log.lines().find(|line| line.contains(text)).map(str::to_owned).context("it has not")
        })
    }

    /// SIGTERM, which must end it cleanly.
    #[track_caller]
    pub fn stop(&mut self) {
        let status = self.process.terminate().unwrap();
        assert!(status.success(), "{} ended with {status}", self.program.name());
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- {} on {} ---\n{}", self.program.name(), self.address, self.process.log_tail());
        }
    }
}
