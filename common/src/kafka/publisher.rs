//! Publishes in batches, and knows when Kafka has it all.

use std::collections::VecDeque;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{DeliveryResult, Header, Message, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};

use super::client::producer_config;
use super::{Probe, Witness, native, partition_of};
use crate::{Fault, settings};

/// What a batch and a record add to a key, a value and headers, with room to spare.
const FRAMING_BYTES: usize = 128;
/// No record may be larger, whatever its topic allows.
const LARGEST_RECORD: usize = 16 << 20;
const LARGEST_BATCH: usize = 1_000_000;
const MOST_LANES: usize = 128;
/// A lane is sent on at this size, while it is still in the processor's cache.
const RIPE_BYTES: usize = 32 << 10;
/// How long a caller waits for acknowledgements.
const HURRY_MILLIS: i32 = 5;
/// librdkafka retries for ever, so a wait this long is the only sign of an outage.
const PATIENCE: Duration = Duration::from_secs(5);

/// A record with headers. These are few, so they take the slow way.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headed {
    pub key: Option<Vec<u8>>,
    pub value: Vec<u8>,
    pub headers: Vec<(String, Vec<u8>)>,
}

/// A producer for one topic. Records are pushed, then sent, and are safe once [`Publisher::settle`] says so.
pub struct Publisher {
    producer: BaseProducer<Reports>,
    topic: String,
    c_topic: CString,
    max_record_bytes: usize,
    /// One for each partition that the topic had at first. They only set the order in which librdkafka gets records,
    /// so that those of a partition lie together in memory.
    lanes: Vec<Lane>,
    headed: VecDeque<Headed>,
    /// How many records were unacknowledged, and since when.
    stuck: Option<(usize, Instant)>,
}

/// Records that librdkafka has not taken yet.
#[derive(Clone, Default)]
struct Lane {
    /// Keys and values, as places in `bytes`.
    records: VecDeque<(Range<usize>, Range<usize>)>,
    bytes: Vec<u8>,
}

impl Lane {
    /// Hands over as many as there is room for.
    fn send(&mut self, producer: &BaseProducer<Reports>, topic: &CStr) -> Result<(), RDKafkaErrorCode> {
        if self.records.is_empty() {
            return Ok(());
        }
        let records =
            self.records.iter().map(|(key, value)| (&self.bytes[key.clone()], &self.bytes[value.clone()]));
        match native::produce(producer, topic, records) {
            Ok(()) => {
                self.records.clear();
                self.bytes.clear();
                self.bytes.shrink_to(2 * RIPE_BYTES);
            }
            Err((taken, RDKafkaErrorCode::QueueFull)) => drop(self.records.drain(..taken)),
            Err((_, code)) => return Err(code),
        }
        Ok(())
    }
}

impl Publisher {
    /// Fails if the topic does not exist.
    pub async fn connect(kafka: &settings::Kafka, probe: &Probe, topic: &str) -> Result<Self, Fault> {
        let partitions = probe.partitions(topic)?;
        let limit = probe.max_bytes(topic).await?.min(LARGEST_RECORD);
        let mut config = producer_config(kafka);
        config.set("batch.size", limit.min(LARGEST_BATCH).to_string());
        config.set("message.max.bytes", (LARGEST_RECORD + LARGEST_BATCH).to_string());
        let reports = Reports { witness: Witness::new(kafka), refused: OnceLock::new() };
        Ok(Publisher {
            producer: config
                .create_with_context(reports)
                .map_err(|error| Witness::not_created(kafka, &error))?,
            topic: topic.to_owned(),
            c_topic: CString::new(topic).unwrap_or_default(),
            max_record_bytes: limit.saturating_sub(FRAMING_BYTES),
            lanes: vec![Lane::default(); partitions.clamp(1, MOST_LANES)],
            headed: VecDeque::new(),
            stuck: None,
        })
    }

    /// The most that a record's key, value and headers may take together.
    pub fn max_record_bytes(&self) -> usize {
        self.max_record_bytes
    }

    /// Adds a record whose value `write` appends. An empty key is none.
    pub fn push(&mut self, key: &[u8], write: impl FnOnce(&mut Vec<u8>)) {
        let lane = partition_of(key, self.lanes.len()) as usize;
        let lane = &mut self.lanes[lane];
        let start = lane.bytes.len();
        lane.bytes.extend_from_slice(key);
        write(&mut lane.bytes);
        lane.records.push_back((start..start + key.len(), start + key.len()..lane.bytes.len()));
        if start < RIPE_BYTES && lane.bytes.len() >= RIPE_BYTES {
            // What is refused stays in the lane, and the next `send` meets the same fault.
            let _ = lane.send(&self.producer, &self.c_topic);
        }
    }

    pub fn push_headed(&mut self, record: Headed) {
        self.headed.push_back(record);
    }

    /// Whether librdkafka has taken everything pushed. Push more only then, to keep memory bounded.
    pub fn has_room(&self) -> bool {
        self.waiting() == 0
    }

    fn waiting(&self) -> usize {
        self.lanes.iter().map(|lane| lane.records.len()).sum::<usize>() + self.headed.len()
    }

    /// Hands librdkafka as much as it has room for, without waiting.
    pub fn send(&mut self) -> Result<(), Fault> {
        let sent = self.lanes.iter_mut().try_for_each(|lane| lane.send(&self.producer, &self.c_topic));
        sent.map_err(|code| self.lost(code))?;
        while let Some(headed) = self.headed.front() {
            let add = |headers: OwnedHeaders, (key, value): &(String, Vec<u8>)| {
                headers.insert(Header { key, value: Some(value) })
            };
            let headers = headed.headers.iter().fold(OwnedHeaders::new(), add);
            let mut record =
                BaseRecord::<[u8], [u8]>::to(&self.topic).payload(&headed.value).headers(headers);
            record.key = headed.key.as_deref();
            match self.producer.send(record).map_err(|(error, _)| error) {
                Ok(()) => drop(self.headed.pop_front()),
                Err(KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull)) => break,
                Err(error) => return Err(self.lost(error)),
            }
        }
        Ok(())
    }

    /// Has what librdkafka holds go out now, with no wait for more.
    pub fn hurry(&self) {
        native::flush(&self.producer, HURRY_MILLIS);
    }

    /// Sends, and waits a moment. True once Kafka has acknowledged every record pushed.
    /// After [`Fault::StartOver`] some record is lost and this publisher is of no more use; other faults may pass.
    pub fn settle(&mut self) -> Result<bool, Fault> {
        self.send()?;
        self.hurry();
        // A failure's report counts as in flight until it is polled, and each poll takes one event.
        let in_flight = self.producer.in_flight_count() as usize;
        for _ in 0..in_flight.min(100) {
            self.producer.poll(Duration::ZERO);
        }
        if let Some(error) = self.producer.context().refused.get() {
            return Err(self.lost(error));
        }
        if let Some((_, cause)) = self.producer.client().fatal_error() {
            return Err(self.lost(cause));
        }

        let left = self.producer.in_flight_count() as usize + self.waiting();
        self.stuck = match self.stuck {
            _ if left == 0 => None,
            Some((before, since)) if before <= left => Some((before, since)),
            _ => Some((left, Instant::now())),
        };
        match self.stuck {
            Some((_, since)) if since.elapsed() > PATIENCE => Err(self
                .producer
                .context()
                .witness
                .fault(format!("topic {} is not taking records", self.topic))),
            stuck => Ok(stuck.is_none()),
        }
    }

    /// Blocks until librdkafka has taken everything pushed, or Kafka has taken nothing for some seconds.
    pub fn make_room(&mut self) -> Result<(), Fault> {
        self.send()?;
        while !self.has_room() {
            self.settle()?;
        }
        Ok(())
    }

    /// Blocks until Kafka has acknowledged every record pushed, or has taken none for some seconds.
    pub fn finish(&mut self) -> Result<(), Fault> {
        while !self.settle()? {}
        Ok(())
    }

    fn lost(&self, cause: impl std::fmt::Display) -> Fault {
        Fault::StartOver(Box::new(
            self.producer.context().witness.fault(format!("topic {}: {cause}", self.topic)),
        ))
    }
}

/// Only failures are reported.
struct Reports {
    witness: Witness,
    refused: OnceLock<String>,
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.witness.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.witness.error(error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, record)) = result {
            self.refused
                .get_or_init(|| format!("partition {} refused a record: {error}", record.partition()));
        }
    }
}
