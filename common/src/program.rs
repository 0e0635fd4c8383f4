//! A service's `main`: arguments, settings, logs, signals, then the loop.

use std::convert::Infallible;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{Arg, Command, value_parser};
use prometheus_client::registry::Registry;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::consumer::{self, DRAIN_TIME, Service};
use crate::health::Health;
use crate::logging;
use crate::settings::Settings;

/// Runs the service until it is told to stop. Only bad settings end it sooner.
pub fn main<S: Service>(about: &'static str) -> ExitCode {
    let config = Arg::new("config").long("config").value_name("FILE").env("VIEWS_CONFIG");
    let config =
        config.value_parser(value_parser!(PathBuf)).help("Settings in TOML; VIEWS_* variables override them");
    let arguments =
        Command::new(S::NAME).about(about).version(env!("CARGO_PKG_VERSION")).arg(config).get_matches();
    let Err(error) = run::<S>(arguments.get_one("config"));
    eprintln!("{}: {error:#}", S::NAME);
    ExitCode::FAILURE
}

fn run<S: Service>(config: Option<&PathBuf>) -> anyhow::Result<Infallible> {
    let settings = Settings::load(config.map(PathBuf::as_path))?;
    logging::start(&settings.log);

    let mut registry = Registry::with_prefix("views");
    let health = Arc::new(Health::new(&mut registry));
    let (service, plan) = S::new(&settings, &mut registry)?;
    stop_on_signal(&health)?;
    health.clone().serve(&format!("{}.listen", S::NAME), plan.listen, registry)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), listen = %plan.listen, "{} is starting", S::NAME);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(consumer::run(service, &plan, &settings.kafka, &health));
    tracing::info!("stopped");
    // Kafka's clients are still closing on their own threads, and OpenSSL's exit handler would free what they use.
    signal_hook::low_level::exit(0)
}

/// librdkafka can block for ever while it closes, so the process ends at a deadline whatever the loop is doing.
fn stop_on_signal(health: &Health) -> std::io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])?;
    let stopping = health.stopping.clone();
    std::thread::spawn(move || {
        signals.forever().next();
        tracing::info!("draining before stopping");
        stopping.store(true, std::sync::atomic::Ordering::Relaxed);
        std::thread::sleep(DRAIN_TIME + Duration::from_secs(5));
        tracing::warn!("stopped without leaving the group; what was not committed will be read again");
        signal_hook::low_level::exit(0);
    });
    Ok(())
}
