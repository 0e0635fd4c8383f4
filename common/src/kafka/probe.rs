//! Questions about topics and a group's offsets, from a client that joins no group.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::{Witness, config, consumer_config};
use crate::{Fault, settings};

const TIMEOUT: Duration = Duration::from_secs(3);
/// A broker's own default for `max.message.bytes`.
const USUAL_MAX_BYTES: usize = 1_048_588;

/// Offsets of one topic, by partition.
pub type Offsets = BTreeMap<i32, i64>;

/// Its calls block, for a few seconds at most.
pub struct Probe {
    client: BaseConsumer<Witness>,
    settings: settings::Kafka,
}

impl Probe {
    pub fn new(kafka: &settings::Kafka, group: &str) -> Result<Self, Fault> {
        let client = consumer_config(kafka, group).create_with_context(Witness::new(kafka));
        Ok(Probe {
            client: client.map_err(|error| Witness::not_created(kafka, &error))?,
            settings: kafka.clone(),
        })
    }

    /// `error`, with the address and the cause behind it.
    pub fn fault(&self, error: KafkaError) -> Fault {
        self.hear_reports(Duration::from_millis(5));
        self.client
            .context()
            .fault(error.rdkafka_error_code().map_or(error.to_string(), |code| code.to_string()))
    }

    fn hear_reports(&self, wait: Duration) {
        while self.client.context().next_event(|| self.client.poll(wait)).is_some() {}
    }

    /// How many partitions `topic` has now.
    pub fn partitions(&self, topic: &str) -> Result<usize, Fault> {
        // Reports of failures that are over pile up until they are polled.
        self.hear_reports(Duration::ZERO);
        let metadata = self.client.fetch_metadata(Some(topic), TIMEOUT).map_err(|error| self.fault(error))?;
        let found = metadata.topics().first();
        match found.and_then(|topic| topic.error()).map(RDKafkaErrorCode::from) {
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {
                Err(Fault::NotInitialised(format!("Kafka topic {topic}")))
            }
            Some(code) => Err(self.client.context().fault(format!("topic {topic}: {code}"))),
            None => Ok(found.map_or(0, |topic| topic.partitions().len())),
        }
    }

    /// The random id that the cluster was made with.
    pub fn cluster_id(&self) -> Result<String, Fault> {
        let id = self.client.client().fetch_cluster_id(TIMEOUT);
        id.ok_or_else(|| self.client.context().fault("it did not tell its cluster id"))
    }

    /// The largest batch that `topic` takes; Kafka's default where this user may not ask.
    pub async fn max_bytes(&self, topic: &str) -> Result<usize, Fault> {
        let admin: AdminClient<_> = config(&self.settings)
            .create_with_context(Witness::new(&self.settings))
            .map_err(|error| self.fault(error))?;
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
        let described = admin.describe_configs(&[ResourceSpecifier::Topic(topic)], &options).await;
        let mut topics = described.map_err(|error| self.fault(error))?.into_iter().flatten();
        let limit =
            topics.next().and_then(|topic| topic.get("max.message.bytes")?.value.as_ref()?.parse().ok());
        Ok(limit.unwrap_or(USUAL_MAX_BYTES))
    }

    /// Each partition's `Offset::Beginning` or `Offset::End`, or its first offset from the time `Offset::Offset(ms)`.
    /// A partition with nothing that late is left out.
    pub fn offsets(&self, topic: &str, at: Offset) -> Result<Offsets, Fault> {
        let list = self.list(topic, (0..self.partitions(topic)? as i32).map(|partition| (partition, at)))?;
        self.read(self.client.offsets_for_times(list, TIMEOUT))
    }

    /// The group's offsets, for the partitions that have one.
    pub fn committed(&self, topic: &str) -> Result<Offsets, Fault> {
        let list = self
            .list(topic, (0..self.partitions(topic)? as i32).map(|partition| (partition, Offset::Invalid)))?;
        self.read(self.client.committed_offsets(list, TIMEOUT))
    }

    /// Kafka allows this only while the group has no members.
    pub(crate) fn commit(&self, topic: &str, offsets: &Offsets) -> Result<(), Fault> {
        let list = self
            .list(topic, offsets.iter().map(|(&partition, &offset)| (partition, Offset::Offset(offset))))?;
        self.client.commit(&list, CommitMode::Sync).map_err(|error| self.fault(error))
    }

    fn list(
        &self,
        topic: &str,
        offsets: impl Iterator<Item = (i32, Offset)>,
    ) -> Result<TopicPartitionList, Fault> {
        let map = offsets.map(|(partition, offset)| ((topic.to_owned(), partition), offset)).collect();
        TopicPartitionList::from_topic_map(&map).map_err(|error| self.fault(error))
    }

    fn read(&self, list: Result<TopicPartitionList, KafkaError>) -> Result<Offsets, Fault> {
        let mut offsets = Offsets::new();
        for element in list.map_err(|error| self.fault(error))?.elements() {
            element.error().map_err(|error| self.fault(error))?;
            if let Offset::Offset(offset) = element.offset() {
                offsets.insert(element.partition(), offset);
            }
        }
        Ok(offsets)
    }
}
