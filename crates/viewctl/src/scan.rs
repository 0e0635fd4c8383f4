//! Reads stretches of a topic without joining a group or committing, so that nobody is disturbed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use common::kafka::{Probe, Witness, consumer_config};
use common::settings;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Offset, TopicPartitionList};

/// How long the brokers may send nothing before the reading fails.
const PATIENCE: Duration = Duration::from_secs(10);

/// Offsets by partition.
pub type Stretches = BTreeMap<i32, Range<i64>>;

/// Everything that `topic` holds now.
pub fn whole(probe: &Probe, topic: &str) -> Result<Stretches> {
    let (starts, ends) = (probe.offsets(topic, Offset::Beginning)?, probe.offsets(topic, Offset::End)?);
    let stretch = |(partition, end)| (partition, starts.get(&partition).copied().unwrap_or(end)..end);
    Ok(ends.into_iter().map(stretch).collect())
}

/// Transactions and compaction leave gaps, so there may be fewer records.
pub fn length(stretches: &Stretches) -> u64 {
    stretches.values().map(|offsets| (offsets.end - offsets.start).max(0) as u64).sum()
}

pub fn headers(message: &impl Message) -> Vec<(&str, &[u8])> {
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    headers.map(|header| (header.key, header.value.unwrap_or_default())).collect()
}

pub struct Scanner {
    consumer: BaseConsumer<Witness>,
}

impl Scanner {
    /// librdkafka wants a group's name even so, and Nazar's is one that the brokers' rules already allow.
    pub fn new(settings: &settings::Settings) -> Result<Self> {
        let mut config = consumer_config(&settings.kafka, &settings.nazar.group);
        config.set("enable.partition.eof", "true");
        Ok(Scanner { consumer: config.create_with_context(Witness::new(&settings.kafka))? })
    }

    /// How many instances are in `group`.
    pub fn members(&self, group: &str) -> Result<usize> {
        let groups = self.consumer.fetch_group_list(Some(group), PATIENCE);
        let groups = groups.map_err(|error| self.consumer.context().fault(error))?;
        Ok(groups.groups().iter().map(|group| group.members().len()).sum())
    }

    /// Hands over the committed records in `stretches`, each partition's in order.
    pub fn read(
        &self,
        topic: &str,
        stretches: &Stretches,
        mut take: impl FnMut(&BorrowedMessage<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut open = stretches.clone();
        open.retain(|_, offsets| !offsets.is_empty());
        let mut list = TopicPartitionList::new();
        for (&partition, offsets) in &open {
            list.add_partition_offset(topic, partition, Offset::Offset(offsets.start))?;
        }
        self.consumer.incremental_assign(&list)?;

        let (mut heard, mut trouble) = (Instant::now(), "nothing came".to_owned());
        while !open.is_empty() {
            let finished = match self.consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    heard = Instant::now();
                    let Some(offsets) = open.get(&message.partition()) else { continue };
                    if offsets.contains(&message.offset()) {
                        take(&message)?;
                    }
                    (message.offset() + 1 >= offsets.end).then(|| message.partition())
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => Some(partition),
                nothing => {
                    trouble = nothing.and_then(Result::err).map_or(trouble, |error| error.to_string());
                    if heard.elapsed() > PATIENCE {
                        return Err(self
                            .consumer
                            .context()
                            .fault(format!("reading {topic}: {trouble}"))
                            .into());
                    }
                    None
                }
            };
            if let Some(partition) = finished.filter(|partition| open.remove(partition).is_some()) {
                let mut done = TopicPartitionList::new();
                done.add_partition(topic, partition);
                self.consumer.incremental_unassign(&done)?;
            }
        }
        Ok(())
    }
}
