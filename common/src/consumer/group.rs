//! Membership of the consumer group: partitions coming and going, records, and commits.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::Plan;
use super::batch::{Batch, Partition, Positions};
use crate::Fault;
use crate::health::Health;
use crate::kafka::native::Inbox;
use crate::kafka::{Probe, Witness, consumer_config};
use crate::settings::{self, Start};

/// Records are taken in small helpings, so that large ones cannot overfill a batch by much.
const HELPING: usize = 512;
const LEAVE_TIME: Duration = Duration::from_secs(3);

/// What the group asks of this member. It waits for [`Group::assign`] or [`Group::unassign`].
pub(super) enum Change {
    Assign(TopicPartitionList),
    Revoke(TopicPartitionList),
}

pub(super) struct Group {
    inbox: Inbox<Member>,
    consumer: Arc<BaseConsumer<Member>>,
    topics: Vec<String>,
}

impl Group {
    pub fn join(plan: &Plan, kafka: &settings::Kafka, health: Arc<Health>) -> Result<Self, Fault> {
        let member =
            Member { witness: Witness::new(kafka), change: Mutex::default(), leaving: false.into(), health };
        let consumer = consumer_config(kafka, &plan.group)
            .set("enable.partition.eof", "true")
            .create_with_context(member);
        let consumer: Arc<BaseConsumer<Member>> =
            Arc::new(consumer.map_err(|error| Witness::not_created(kafka, &error))?);
        let group = Group { inbox: Inbox::new(consumer.clone()), consumer, topics: plan.topics.clone() };
        let topics: Vec<&str> = plan.topics.iter().map(String::as_str).collect();
        group.consumer.subscribe(&topics).map_err(|error| group.fault(error))?;
        Ok(group)
    }

    /// Serves the group's events, which tells Kafka that this member is alive.
    pub fn poll(&self) -> Result<Option<Change>, Fault> {
        let witness = &self.consumer.context().witness;
        while let Some(event) = witness.next_event(|| self.consumer.poll(Duration::ZERO)) {
            match event {
                Ok(_) => return Err(self.broken("a record arrived outside its queue")),
                Err(KafkaError::MessageConsumptionFatal(code)) => return Err(self.broken(code)),
                Err(error @ KafkaError::MessageConsumption(code)) if is_refusal(code) => {
                    return Err(self.broken(error));
                }
                // librdkafka reconnects by itself, and the lag watcher reports an outage.
                Err(error) => tracing::debug!("{error}"),
            }
        }
        Ok(self.consumer.context().take_change())
    }

    /// What has arrived, and the last error that came with it.
    pub fn take(&self) -> (Batch, Option<Fault>) {
        let (mut batch, mut arrived, mut fault) = (Batch::default(), Vec::new(), None);
        while !batch.is_full() && self.inbox.take(HELPING, &mut arrived) > 0 {
            fault = batch.extend(&mut arrived, &self.topics).map(|error| self.fault(error)).or(fault);
        }
        (batch, fault)
    }

    pub fn assign(&self, list: &TopicPartitionList) -> Result<(), Fault> {
        for element in list.elements() {
            self.inbox
                .attach(element.topic(), element.partition())
                .ok_or_else(|| self.broken("a partition has no queue"))?;
        }
        self.consumer.incremental_assign(list).map_err(|error| self.broken(error))
    }

    pub fn unassign(&self, list: &TopicPartitionList) -> Result<(), Fault> {
        self.consumer.incremental_unassign(list).map_err(|error| self.broken(error))
    }

    /// Whether the partitions being revoked have another owner already.
    pub fn was_evicted(&self) -> bool {
        self.consumer.assignment_lost()
    }

    pub fn partitions(&self, list: &TopicPartitionList) -> Vec<Partition> {
        let place = |topic: &str| self.topics.iter().position(|ours| ours == topic);
        list.elements()
            .iter()
            .filter_map(|element| Some((place(element.topic())?, element.partition())))
            .collect()
    }

    pub fn commit(&self, positions: &Positions) -> Result<(), Fault> {
        let mut list = TopicPartitionList::new();
        for (&(topic, partition), &offset) in positions {
            list.add_partition_offset(&self.topics[topic], partition, Offset::Offset(offset))
                .map_err(|error| self.fault(error))?;
        }
        self.consumer.commit(&list, CommitMode::Sync).map_err(|error| self.fault(error))
    }

    /// Tells the group, so that the others need not wait for a timeout.
    pub fn leave(self) {
        let member = self.consumer.context();
        member.leaving.store(true, Ordering::Relaxed);
        if let Some(change) = member.take_change() {
            change.grant(&self.consumer);
        }
        let deadline = Instant::now() + LEAVE_TIME;
        let closing = self.consumer.close_queue().is_ok();
        while closing && !self.consumer.closed() && Instant::now() < deadline {
            self.consumer.poll(Duration::from_millis(10));
        }
        // Dropping a consumer that has not closed blocks until Kafka answers.
        let Group { inbox, consumer, .. } = self;
        drop(inbox);
        std::thread::spawn(move || drop(consumer));
    }

    fn fault(&self, error: impl std::fmt::Display) -> Fault {
        self.consumer.context().witness.fault(error)
    }

    fn broken(&self, error: impl std::fmt::Display) -> Fault {
        Fault::StartOver(Box::new(self.fault(error)))
    }
}

/// A member that may not read would otherwise wait in silence.
fn is_refusal(code: rdkafka::error::RDKafkaErrorCode) -> bool {
    use rdkafka::error::RDKafkaErrorCode::*;
    matches!(
        code,
        GroupAuthorizationFailed
            | TopicAuthorizationFailed
            | InvalidSessionTimeout
            | InconsistentGroupProtocol
    )
}

/// Commits where a new group starts. From then on a partition without an offset is new, and is read from its start.
pub(super) fn place_if_new(probe: &Probe, plan: &Plan) -> Result<(), Fault> {
    let at = match plan.start {
        Start::Earliest => return Ok(()),
        Start::Latest => Offset::End,
        Start::At(time) => Offset::Offset(time.as_millisecond().max(0)),
    };
    for topic in &plan.topics {
        if probe.committed(topic)?.is_empty() {
            let mut offsets = probe.offsets(topic, Offset::End)?;
            offsets.extend(probe.offsets(topic, at)?);
            probe.commit(topic, &offsets)?;
            tracing::info!(topic, start = ?plan.start, "placed the new group {}", plan.group);
        }
    }
    Ok(())
}

struct Member {
    witness: Witness,
    /// Left here for the loop, which can drain first; a callback could not wait for the loop that called it.
    change: Mutex<Option<Change>>,
    leaving: AtomicBool,
    health: Arc<Health>,
}

impl Member {
    fn take_change(&self) -> Option<Change> {
        self.change.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl ClientContext for Member {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if facility == "OFFSET" && message.contains("offset reset") {
            self.health.metrics.offset_resets.inc();
            tracing::error!(
                "records are lost: they left Kafka before they were read; resuming at the earliest: {message}"
            );
        }
        self.witness.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.witness.error(error, reason);
    }
}

impl ConsumerContext for Member {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, list: &mut TopicPartitionList) {
        let change = match event {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => Change::Assign(list.clone()),
            _ => Change::Revoke(list.clone()),
        };
        if self.leaving.load(Ordering::Relaxed) {
            change.grant(consumer);
        } else {
            *self.change.lock().unwrap_or_else(PoisonError::into_inner) = Some(change);
        }
    }
}

impl Change {
    /// For a member that is leaving, and has no use for an error.
    fn grant(&self, consumer: &BaseConsumer<Member>) {
        let _ = match self {
            Change::Assign(list) => consumer.incremental_assign(list),
            Change::Revoke(list) => consumer.incremental_unassign(list),
        };
    }
}
