//! The newest records of the raw topic.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use event::Record;
use rdkafka::Message;
use rules::Origin;

use crate::input::progress;
use crate::scan::{self, Scanner, Stretches};
use crate::setup::Setup;

const BATCH: usize = 1000;

/// Hands over the newest `wanted` records by Kafka's time, oldest first.
///
/// Partitions fill at different rates, so each is read backwards in growing steps until it reaches
/// records too old to be among the newest.
pub fn read(
    setup: &Setup,
    wanted: usize,
    mut take: impl FnMut(&[(Origin, Record<'_>)]) -> Result<()>,
) -> Result<()> {
    let topic = &setup.settings.kafka.raw_topic;
    let mut unread = scan::whole(&setup.probe()?, topic)?;
    let scanner = Scanner::new(&setup.settings)?;
    let bar = progress(scan::length(&unread).min(wanted as u64));

    let mut newest = BTreeMap::new();
    let mut step = i64::try_from(wanted.div_ceil(unread.len().max(1))).unwrap_or(i64::MAX);
    while !unread.is_empty() {
        let mut tails = Stretches::new();
        for (&partition, offsets) in &mut unread {
            let start = offsets.end.saturating_sub(step).max(offsets.start);
            tails.insert(partition, start..std::mem::replace(&mut offsets.end, start));
        }
        let mut firsts = BTreeMap::new();
        scanner.read(topic, &tails, |message| {
            let rank = (message.timestamp().to_millis(), message.offset(), message.partition());
            firsts.entry(message.partition()).or_insert(rank);
            newest.insert(rank, message.detach());
            if newest.len() > wanted {
                newest.pop_first();
            }
            bar.set_position(newest.len() as u64);
            Ok(())
        })?;
        let too_old: BTreeSet<_> =
            firsts.values().filter(|rank| !newest.contains_key(rank)).map(|rank| rank.2).collect();
        unread.retain(|partition, offsets| !offsets.is_empty() && !too_old.contains(partition));
        step = step.saturating_mul(2);
    }
    drop(bar);

    let messages: Vec<_> = newest.into_values().collect();
    messages.chunks(BATCH).try_for_each(|messages| {
        let headers: Vec<_> = messages.iter().map(scan::headers).collect();
        let records = messages.iter().zip(&headers).map(|(message, headers)| {
            let origin = Origin { partition: message.partition(), offset: message.offset() };
            let (value, timestamp) = (message.payload().unwrap_or_default(), message.timestamp().to_millis());
            (origin, Record { value, key: message.key(), headers, timestamp })
        });
        take(&records.collect::<Vec<_>>())
    })
}
