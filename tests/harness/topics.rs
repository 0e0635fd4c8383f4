//! A site's Kafka topics: sending to them, reading them, and changing them as an operator would.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use common::kafka::Probe;
use common::settings;
use rdkafka::admin::{
    AdminClient, AdminOptions, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, DeliveryResult, Header, Headers};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};
use serde_json::Value;
use testkit::PATIENCE;
use testkit::workload::View;

use crate::{block_on, eventually};

/// A record to send. The default is a tombstone.
#[derive(Clone, Debug, Default)]
pub struct Raw {
    pub value: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
    pub headers: Vec<(String, Vec<u8>)>,
    pub partition: Option<i32>,
    pub timestamp: Option<i64>,
}

impl Raw {
    pub fn bytes(value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }
}

impl From<&View> for Raw {
    fn from(view: &View) -> Self {
        Self::bytes(view.to_json())
    }
}

impl From<Value> for Raw {
    fn from(event: Value) -> Self {
        Self::bytes(event.to_string())
    }
}

/// A record that was read.
#[derive(Clone, Debug)]
pub struct Received {
    pub partition: i32,
    pub offset: i64,
    pub key: Option<Vec<u8>>,
    pub value: Vec<u8>,
    pub headers: BTreeMap<String, String>,
}

impl Received {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.value).unwrap()
    }

    /// The partition and offset of the raw record that a dead letter stands for.
    pub fn origin(&self) -> (i32, i64) {
        (self.headers["nazar.partition"].parse().unwrap(), self.headers["nazar.offset"].parse().unwrap())
    }

    fn copy(message: &BorrowedMessage<'_>) -> Self {
        let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        Self {
            partition: message.partition(),
            offset: message.offset(),
            key: message.key().map(<[u8]>::to_vec),
            value: message.payload().unwrap_or_default().to_vec(),
            headers: headers.map(|header| (header.key.to_owned(), text(header.value))).collect(),
        }
    }
}

/// Keeps the first error that a record met.
#[derive(Default)]
struct Refusal(OnceLock<KafkaError>);

impl ClientContext for Refusal {}

impl ProducerContext for Refusal {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.get_or_init(|| error.clone());
        }
    }
}

pub struct Topics {
    pub raw: String,
    pub flagged: String,
    pub dead: String,
    broker: SocketAddr,
    producer: OnceLock<ThreadedProducer<Refusal>>,
    probes: Mutex<HashMap<String, Arc<Probe>>>,
}

impl Topics {
    pub(crate) fn new(broker: SocketAddr, namespace: &str) -> Self {
        let [raw, flagged, dead] = ["raw", "flagged", "dead"].map(|topic| format!("{namespace}.{topic}"));
        Self { raw, flagged, dead, broker, producer: OnceLock::new(), probes: Mutex::default() }
    }

    /// The settings of a client that belongs to the test, not the product.
    pub fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.broker.to_string()).set("reconnect.backoff.max.ms", "500");
        config
    }

    /// Sends to the raw topic, and waits until Kafka has it all.
    pub fn send(&self, records: impl IntoIterator<Item = Raw>) {
        self.send_to(&self.raw, records);
    }

    pub fn send_to(&self, topic: &str, records: impl IntoIterator<Item = Raw>) {
        let producer = self.producer.get_or_init(|| {
            (self.client().set("enable.idempotence", "true").set("compression.type", "lz4"))
                .set("partitioner", "murmur2_random")
                .set("message.max.bytes", "20000000")
                .set("sticky.partitioning.linger.ms", "0")
                .set("topic.metadata.refresh.interval.ms", "1000")
                .create_with_context(Refusal::default())
                .unwrap()
        });
        for raw in records {
            let mut record = BaseRecord::<[u8], [u8]>::to(topic);
            (record.key, record.payload) = (raw.key.as_deref(), raw.value.as_deref());
            (record.partition, record.timestamp) = (raw.partition, raw.timestamp);
            for (key, value) in &raw.headers {
                let headers = record.headers.take().unwrap_or_default();
                record.headers = Some(headers.insert(Header { key, value: Some(value) }));
            }
            while let Err((error, unsent)) = producer.send(record) {
                assert_eq!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::QueueFull), "{error}");
                producer.flush(PATIENCE).unwrap();
                record = unsent;
            }
        }
        producer.flush(PATIENCE).unwrap();
        assert_eq!(producer.context().0.get(), None, "Kafka refused a record");
    }

    /// All that a topic holds now, by partition and offset.
    pub fn read(&self, topic: &str) -> Vec<Received> {
        let partitions = self.ends(topic);
        let consumer: BaseConsumer =
            (self.client().set("group.id", "tests").set("enable.auto.commit", "false"))
                .set("enable.partition.eof", "true")
                .set("fetch.wait.max.ms", "10")
                .set("fetch.queue.backoff.ms", "10")
                .create()
                .unwrap();
        let mut unread = partitions.clone();
        consumer.assign(&list(topic, partitions.into_keys().map(|id| (id, Offset::Beginning)))).unwrap();
        let (mut records, began) = (Vec::new(), Instant::now());
        while !unread.is_empty() {
            assert!(began.elapsed() < PATIENCE, "partitions {unread:?} of {topic} cannot be read");
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => records.push(Received::copy(&message)),
                Some(Err(KafkaError::PartitionEOF(partition))) => drop(unread.remove(&partition)),
                _ => {}
            }
        }
        records.sort_by_key(|record| (record.partition, record.offset));
        records
    }

    /// Each partition's next offset.
    pub fn ends(&self, topic: &str) -> BTreeMap<i32, i64> {
        eventually(&format!("the ends of {topic}"), || Ok(self.probe("tests").offsets(topic, Offset::End)?))
    }

    pub fn committed(&self, group: &str, topic: &str) -> Result<BTreeMap<i32, i64>> {
        Ok(self.probe(group).committed(topic)?)
    }

    /// Makes a topic before `init` does, with other settings than it would give.
    pub fn create(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) {
        let new = NewTopic {
            config: settings.to_vec(),
            ..NewTopic::new(topic, partitions, TopicReplication::Fixed(1))
        };
        block_on(self.admin().create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.ends(topic);
    }

    pub fn setting(&self, topic: &str, name: &str) -> String {
        let topics = [ResourceSpecifier::Topic(topic)];
        let described =
            block_on(self.admin().describe_configs(&topics, &AdminOptions::new())).unwrap().remove(0);
        described.unwrap().get(name).unwrap().value.clone().unwrap()
    }

    pub fn add_partitions(&self, topic: &str, more: usize) {
        let new = NewPartitions::new(topic, self.ends(topic).len() + more);
        block_on(self.admin().create_partitions([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    /// Drops all that a topic holds, as its retention would.
    pub fn expire(&self, topic: &str) {
        let ends = list(topic, self.ends(topic).into_iter().map(|(id, end)| (id, Offset::Offset(end))));
        block_on(self.admin().delete_records(&ends, &AdminOptions::new())).unwrap();
    }

    pub(crate) fn remove(&self) {
        let _ = block_on(
            self.admin().delete_topics(&[&self.raw, &self.flagged, &self.dead], &AdminOptions::new()),
        );
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client().create().unwrap()
    }

    fn probe(&self, group: &str) -> Arc<Probe> {
        let kafka = settings::Kafka { brokers: vec![self.broker.to_string()], ..Default::default() };
        let connect = || Arc::new(Probe::new(&kafka, group).unwrap());
        self.probes.lock().unwrap().entry(group.to_owned()).or_insert_with(connect).clone()
    }
}

fn list(topic: &str, offsets: impl Iterator<Item = (i32, Offset)>) -> TopicPartitionList {
    let offsets = offsets.map(|(partition, offset)| ((topic.to_owned(), partition), offset)).collect();
    TopicPartitionList::from_topic_map(&offsets).unwrap()
}
