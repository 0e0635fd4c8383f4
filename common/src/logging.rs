//! Logs on standard error, and a way to keep them few.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::settings::{Log, LogFormat};

pub(crate) fn start(settings: &Log) {
    // The drivers log every failed request; the loop reports the same faults once in a while.
    let drivers = if settings.level > Level::INFO { settings.level.into() } else { LevelFilter::OFF };
    let filter = Targets::new()
        .with_default(settings.level)
        .with_targets(["scylla", "redis", "rdkafka"].map(|name| (name, drivers)));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match settings.format {
        LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
}

/// Lets something that keeps happening be logged now and then.
#[derive(Debug, Default)]
pub struct Throttle {
    last: Option<Instant>,
}

impl Throttle {
    const QUIET: Duration = Duration::from_secs(15);

    pub fn allows(&mut self) -> bool {
        let allowed = self.last.is_none_or(|last| last.elapsed() >= Self::QUIET);
        if allowed {
            self.last = Some(Instant::now());
        }
        allowed
    }
}
