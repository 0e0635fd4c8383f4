//! Measures lag on a thread and a connection of its own, so that it goes on while the loop is held up.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rdkafka::Offset;

use super::Plan;
use super::batch::Partition;
use crate::health::{Health, Task};
use crate::kafka::Probe;
use crate::{Fault, settings};

const PERIOD: Duration = Duration::from_secs(2);

/// This instance's partitions, each with the next offset to apply once that is known.
type Owned = BTreeMap<Partition, Option<i64>>;

pub(super) struct Watcher {
    owned: Arc<Mutex<Owned>>,
    /// Dropping this ends the thread.
    _alive: Sender<()>,
}

impl Watcher {
    pub fn start(plan: &Plan, kafka: &settings::Kafka, health: Arc<Health>) -> Result<Self, Fault> {
        let (probe, topics) = (Probe::new(kafka, &plan.group)?, plan.topics.clone());
        let (alive, ended) = mpsc::channel();
        let owned = Arc::<Mutex<Owned>>::default();
        let watched = owned.clone();
        std::thread::spawn(move || {
            while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                let owned = watched.lock().unwrap_or_else(PoisonError::into_inner).clone();
                match lag(&probe, &topics, &owned) {
                    Ok(lag) => {
                        health.metrics.lag.set(lag);
                        health.succeeded(Task::Watch);
                    }
                    Err(fault) => health.failed(Task::Watch, &fault),
                }
            }
        });
        Ok(Watcher { owned, _alive: alive })
    }

    pub fn owned(&self) -> MutexGuard<'_, Owned> {
        self.owned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn lag(probe: &Probe, topics: &[String], owned: &Owned) -> Result<i64, Fault> {
    let mut lag = 0;
    for (place, topic) in topics.iter().enumerate() {
        let ends = probe.offsets(topic, Offset::End)?;
        let ours = || owned.range((place, 0)..(place + 1, 0));
        let mut starts = BTreeMap::new();
        if ours().any(|(_, next)| next.is_none()) {
            starts = probe.offsets(topic, Offset::Beginning)?;
            starts.extend(probe.committed(topic)?);
        }
        for ((_, partition), next) in ours() {
            if let (Some(end), Some(next)) = (ends.get(partition), next.as_ref().or(starts.get(partition))) {
                lag += (end - next).max(0);
            }
        }
    }
    Ok(lag)
}
