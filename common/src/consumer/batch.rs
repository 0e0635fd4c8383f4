//! The records of one turn, and the offsets that they lead up to.

use std::collections::BTreeMap;

use rdkafka::error::RDKafkaErrorCode;

use crate::kafka::Record;

/// A batch takes no more after it has this many records, or bytes.
const FULL_RECORDS: usize = 8192;
const FULL_BYTES: usize = 4 << 20;

/// A topic's place in [`Plan::topics`](super::Plan::topics), and a partition of it.
pub(super) type Partition = (usize, i32);
/// The next offset to read, by partition.
pub(super) type Positions = BTreeMap<Partition, i64>;

#[derive(Debug, Default)]
pub struct Batch {
    records: Vec<(usize, Record)>,
    bytes: usize,
    pub(super) ends: Positions,
}

impl Batch {
    /// Each record with its topic's place in the plan. Those of one partition are in order.
    pub fn records(&self) -> impl ExactSizeIterator<Item = (usize, &Record)> + Clone {
        self.records.iter().map(|(topic, record)| (*topic, record))
    }

    /// Whether more was probably waiting.
    pub fn is_full(&self) -> bool {
        self.records.len() >= FULL_RECORDS || self.bytes >= FULL_BYTES
    }

    /// Takes in what the consumer handed over, and returns the last error among it.
    pub(super) fn extend(&mut self, arrived: &mut Vec<Record>, topics: &[String]) -> Option<String> {
        let mut error = None;
        let mut places = Vec::with_capacity(arrived.len());
        for run in
            arrived.chunk_by(|a, b| (a.topic_handle(), a.partition()) == (b.topic_handle(), b.partition()))
        {
            let place = topics.iter().position(|topic| topic == run[0].topic());
            let mut end = None;
            for record in run {
                match record.error() {
                    None => end = Some(record.offset() + 1),
                    // This steps over transaction markers and aborted records, which are never handed over.
                    Some(RDKafkaErrorCode::PartitionEOF) => end = Some(record.offset()),
                    Some(_) => error = Some(String::from_utf8_lossy(record.value()).into_owned()),
                }
                places.push(place.filter(|_| record.error().is_none()));
            }
            if let (Some(place), Some(end)) = (place, end) {
                self.ends.insert((place, run[0].partition()), end);
            }
        }
        for (place, record) in places.into_iter().zip(arrived.drain(..)) {
            if let Some(place) = place {
                self.bytes += record.value().len();
                self.records.push((place, record));
            }
        }
        error
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&Partition) -> bool) {
        self.records.retain(|(topic, record)| keep(&(*topic, record.partition())));
        self.ends.retain(|partition, _| keep(partition));
    }
}
