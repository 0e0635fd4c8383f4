//! The consumer loop of both services. Only this module touches offsets.
//!
//! A record is *applied* once the service has taken it in, *durable* once a flush that began after that has
//! finished, and *committed* only then. Everything runs in turns on one thread, each step bounded in time, so
//! the group is polled however long a server stays away.

mod batch;
mod group;
mod lag;
mod session;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::registry::Registry;

pub use batch::Batch;

use crate::Fault;
use crate::health::{Health, Task};
use crate::kafka::Probe;
use crate::settings::{self, Settings, Start};
use session::Session;

/// How long a drain may take before partitions are given up anyway. What it leaves is read again.
pub(crate) const DRAIN_TIME: Duration = Duration::from_secs(20);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// What a service reads, and how often it makes its work durable.
#[derive(Clone, Debug)]
pub struct Plan {
    pub listen: SocketAddr,
    pub group: String,
    pub topics: Vec<String>,
    pub start: Start,
    pub flush_interval: Duration,
}

/// A program around the loop.
#[expect(async_fn_in_trait, reason = "the loop runs on one thread")]
pub trait Service: Sized {
    const NAME: &'static str;
    type Handler<'a>: Handler
    where
        Self: 'a;

    /// Uses no server. An error ends the program.
    fn new(settings: &Settings, registry: &mut Registry) -> anyhow::Result<(Self, Plan)>;

    /// Connects. Tried until it succeeds, and again after [`Fault::StartOver`].
    async fn start(&mut self, probe: Probe) -> Result<Self::Handler<'_>, Fault>;
}

/// How to apply a batch, and how to make it durable. A step that fails is tried again, so each is idempotent.
#[expect(async_fn_in_trait, reason = "the loop runs on one thread")]
pub trait Handler {
    /// While this is false, nothing is read.
    fn has_room(&self) -> bool;

    /// Called on every turn that has room, with an empty batch if nothing came.
    async fn apply(&mut self, batch: &Batch) -> Result<(), Fault>;

    /// Marks everything applied so far as due.
    fn begin_flush(&mut self);

    /// Does a bounded part of the flush. True once all that was due is durable.
    async fn flush_some(&mut self) -> Result<bool, Fault>;

    /// Partitions came from other instances, which may have changed what this one knew to be stored.
    fn partitions_assigned(&mut self) {}

    /// Partitions were taken away. Whatever was not durable by then is read again by their next owner.
    fn partitions_revoked(&mut self) {}
}

/// Runs until the process is told to stop.
pub(crate) async fn run<S: Service>(
    mut service: S,
    plan: &Plan,
    kafka: &settings::Kafka,
    health: &Arc<Health>,
) {
    while !health.is_stopping() {
        health.turn(false, None);
        if let Err(fault) = start_and_consume(&mut service, plan, kafka, health).await {
            health.failed(Task::Start, &fault);
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }
}

async fn start_and_consume<S: Service>(
    service: &mut S,
    plan: &Plan,
    kafka: &settings::Kafka,
    health: &Arc<Health>,
) -> Result<(), Fault> {
    let probe = Probe::new(kafka, &plan.group)?;
    for topic in &plan.topics {
        probe.partitions(topic)?;
    }
    group::place_if_new(&probe, plan)?;
    let handler = service.start(probe).await?;
    Session::join(handler, plan, kafka, health)?.run().await
}
