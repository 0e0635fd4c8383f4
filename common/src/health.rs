//! `/livez`, `/readyz` and `/metrics`, and the state behind them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use prometheus_client::registry::Registry;
use tiny_http::{Header, Response};

use crate::metrics::LoopMetrics;
use crate::{Fault, Throttle};

/// Every call to a server times out well within this, so only a hung process passes it.
const LONGEST_TURN: Duration = Duration::from_secs(120);

/// The parts of the work that can be held up, each on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Task {
    Start,
    Fetch,
    Apply,
    Flush,
    Watch,
}

#[derive(Debug)]
pub(crate) struct Health {
    pub metrics: LoopMetrics,
    pub stopping: Arc<AtomicBool>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    last_turn: Instant,
    running: bool,
    held_up: BTreeMap<Task, String>,
    throttles: BTreeMap<Task, Throttle>,
    uncommitted_since: Option<Instant>,
}

impl Health {
    pub fn new(registry: &mut Registry) -> Self {
        let state = State {
            last_turn: Instant::now(),
            running: false,
            held_up: BTreeMap::new(),
            throttles: BTreeMap::new(),
            uncommitted_since: None,
        };
        Health { metrics: LoopMetrics::new(registry), stopping: Arc::default(), state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// The loop has gone round once more.
    pub fn turn(&self, running: bool, uncommitted_since: Option<Instant>) {
        let mut state = self.state();
        (state.last_turn, state.running, state.uncommitted_since) =
            (Instant::now(), running, uncommitted_since);
    }

    pub fn failed(&self, task: Task, fault: &Fault) {
        if let Some(server) = fault.server() {
            self.metrics.errors.get_or_create(&[("server", server.label())]).inc();
        }
        let mut state = self.state();
        // What keeps a service from starting changes as it is set up, and each reason is news.
        let is_new = state.held_up.insert(task, fault.to_string()).as_deref() != Some(&fault.to_string());
        if state.throttles.entry(task).or_default().allows() || (is_new && fault.server().is_none()) {
            tracing::warn!("waiting: {fault}");
        }
    }

    pub fn succeeded(&self, task: Task) {
        let mut state = self.state();
        if state.held_up.remove(&task).is_some() && state.held_up.is_empty() {
            tracing::info!("working again");
        }
    }

    fn why_not_ready(&self) -> Option<String> {
        let state = self.state();
        let draining = self.is_stopping().then(|| "draining".to_owned());
        draining
            .or_else(|| state.held_up.values().next().cloned())
            .or_else(|| (!state.running).then(|| "starting".into()))
    }

    fn answer(&self, path: &str, registry: &Registry) -> (u16, String) {
        match path {
            "/livez" if self.state().last_turn.elapsed() < LONGEST_TURN => (200, "alive\n".into()),
            "/livez" => (503, "the consumer loop has stopped turning\n".into()),
            "/readyz" => self.why_not_ready().map_or((200, "ready\n".into()), |why| (503, why + "\n")),
            "/metrics" => {
                self.metrics.ready.set(self.why_not_ready().is_none().into());
                let age = self.state().uncommitted_since.map(|since| since.elapsed());
                self.metrics.uncommitted_age.set(age.unwrap_or_default().as_secs_f64());
                let mut text = String::new();
                match prometheus_client::encoding::text::encode(&mut text, registry) {
                    Ok(()) => (200, text),
                    Err(error) => (500, error.to_string()),
                }
            }
            _ => (404, "try /livez, /readyz or /metrics\n".into()),
        }
    }

    /// Answers on a thread of its own for as long as the process lives.
    pub fn serve(self: Arc<Self>, key: &str, address: SocketAddr, registry: Registry) -> anyhow::Result<()> {
        let server = tiny_http::Server::http(address)
            .map_err(|error| anyhow!("{key}: cannot listen on {address}: {error}"))?;
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let path = request.url().split('?').next().unwrap_or_default();
                let (status, body) = self.answer(path, &registry);
                let mut response = Response::from_string(body).with_status_code(status);
                let open_metrics = "application/openmetrics-text; version=1.0.0; charset=utf-8";
                if let ("/metrics", Ok(header)) = (path, Header::from_bytes("Content-Type", open_metrics)) {
                    response.add_header(header);
                }
                // An error means that the client has gone.
                let _ = request.respond(response);
            }
        });
        Ok(())
    }
}
