//! `viewctl status`: whether the pipeline works and, if not, why.
//!
//! The services are judged by what Kafka knows of their groups, so this works from anywhere that
//! reaches the servers, however many instances there are.

use std::time::{Duration, Instant};

use abacus::cassandra::{Cassandra, schema};
use anyhow::{Result, ensure};
use common::kafka::Probe;
use common::redis::Redis;
use common::settings::{self, Settings};
use jiff::Timestamp;
use rdkafka::Message;
use serde::Serialize;

use crate::letters;
use crate::output::{Format, amount, number, table};
use crate::scan::{self, Scanner, Stretches};
use crate::setup::Setup;

/// How long a record may wait, beyond a flush interval, before its group is watched for progress.
const GRACE: Duration = Duration::from_secs(5);
/// A longer dead topic is measured, not read.
const MOST_LETTERS_READ: u64 = 100_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    parts: Vec<Part>,
}

#[derive(Default, Serialize)]
struct Part {
    name: &'static str,
    ok: bool,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    instances: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lag: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    letters: Option<u64>,
}

impl Part {
    fn good(detail: String) -> Self {
        Part { ok: true, detail, ..Part::default() }
    }

    fn named(name: &'static str, found: Result<Part>) -> Self {
        Part {
            name,
            ..found.unwrap_or_else(|error| Part { detail: format!("{error:#}"), ..Part::default() })
        }
    }
}

pub async fn run(args: &Args, setup: &Setup) -> Result<()> {
    let Settings { kafka: topics, nazar, abacus, .. } = &setup.settings;
    let (probe, settings) = (setup.probe()?, &setup.settings);
    let mut parts = vec![
        Part::named("kafka", kafka(topics, &probe)),
        Part::named("redis", redis([settings.nazar_redis(), settings.abacus_redis()]).await),
        Part::named("cassandra", cassandra(settings).await),
    ];
    if parts[0].ok {
        parts.extend([
            Part::named("nazar", service(settings, &nazar.group, &topics.raw_topic, GRACE)),
            Part::named(
                "abacus",
                service(settings, &abacus.group, &topics.flagged_topic, abacus.flush_interval + GRACE),
            ),
            Part::named("dead letters", dead_letters(settings, &probe)),
        ]);
    }

    let failed: Vec<_> = parts.iter().filter(|part| !part.ok).map(|part| part.name).collect();
    let printed = args.format.print(&Report { ok: failed.is_empty(), parts }, |report, out| {
        let row =
            |part: &Part| [part.name, if part.ok { "ok" } else { "FAILED" }, &part.detail].map(String::from);
        table(out, ["part", "state", "detail"], report.parts.iter().map(row))
    });
    ensure!(failed.is_empty(), "not working: {}", failed.join(", "));
    Ok(printed?)
}

fn kafka(kafka: &settings::Kafka, probe: &Probe) -> Result<Part> {
    let mut partitions = 0;
    for topic in [&kafka.raw_topic, &kafka.flagged_topic, &kafka.dead_topic] {
        // Only a partition's leader knows its offsets, so this fails where there is none.
        partitions += scan::whole(probe, topic)?.len();
    }
    Ok(Part::good(format!("{}, 3 topics, {}", kafka.brokers.join(","), amount(partitions, "partition"))))
}

async fn redis(servers: [&settings::Redis; 2]) -> Result<Part> {
    let mut addresses = Vec::new();
    for server in servers {
        addresses.push(Redis::connect(server).await?.address().to_owned());
    }
    addresses.dedup();
    Ok(Part::good(addresses.join(" and ")))
}

async fn cassandra(settings: &Settings) -> Result<Part> {
    let cassandra = Cassandra::connect(&settings.cassandra).await?;
    schema::verify(&cassandra).await?;
    Ok(Part::good(format!(
        "{}, keyspace {}",
        settings.cassandra.nodes.join(","),
        settings.cassandra.keyspace
    )))
}

/// A service works if it has an instance, and no record waits longer than `patience` unless the
/// backlog is moving.
fn service(settings: &Settings, group: &str, topic: &str, patience: Duration) -> Result<Part> {
    let (probe, scanner) = (Probe::new(&settings.kafka, group)?, Scanner::new(settings)?);
    let backlog = backlog(&probe, topic)?;
    let (instances, lag) = (scanner.members(group)?, scan::length(&backlog));
    let mut part = Part::good(format!("{}, {} behind", amount(instances, "instance"), amount(lag, "record")));
    (part.instances, part.lag) = (Some(instances), Some(lag));
    if instances == 0 {
        part.ok = false;
        part.detail += &format!("; nothing runs in group {group}, so start the service or read its log");
        return Ok(part);
    }

    let overdue = overdue(&scanner, topic, &backlog, patience)?;
    if !overdue.is_empty() {
        part.ok = moves(&probe, topic, &overdue, patience)?;
        part.detail +=
            if part.ok { " and moving" } else { " and stuck; the service's log and /readyz say why" };
    }
    Ok(part)
}

/// What the group has not committed.
fn backlog(probe: &Probe, topic: &str) -> Result<Stretches> {
    let mut backlog = scan::whole(probe, topic)?;
    for (partition, committed) in probe.committed(topic)? {
        backlog.entry(partition).and_modify(|offsets| offsets.start = offsets.start.max(committed));
    }
    Ok(backlog)
}

/// The backlog of the partitions whose next record is older than `patience`.
fn overdue(scanner: &Scanner, topic: &str, backlog: &Stretches, patience: Duration) -> Result<Stretches> {
    // The first offsets may be a transaction's markers.
    let heads = backlog
        .iter()
        .map(|(&partition, offsets)| (partition, offsets.start..offsets.end.min(offsets.start + 10)));
    let (mut overdue, due) = (Stretches::new(), (Timestamp::now() - patience).as_millisecond());
    scanner.read(topic, &heads.collect(), |message| {
        if message.timestamp().to_millis().is_none_or(|time| time < due) {
            overdue.insert(message.partition(), backlog[&message.partition()].clone());
        }
        Ok(())
    })?;
    Ok(overdue)
}

/// Whether the group commits in any of these partitions within `patience`.
fn moves(probe: &Probe, topic: &str, overdue: &Stretches, patience: Duration) -> Result<bool> {
    let started = Instant::now();
    while started.elapsed() < patience {
        let committed = probe.committed(topic)?;
        if overdue.iter().any(|(partition, offsets)| committed.get(partition) > Some(&offsets.start)) {
            return Ok(true);
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(false)
}

/// They hold nothing up, so they are no failure.
fn dead_letters(settings: &Settings, probe: &Probe) -> Result<Part> {
    let records = scan::whole(probe, &settings.kafka.dead_topic)?;
    let (letters, about) = match scan::length(&records) {
        length if length > MOST_LETTERS_READ => (length, "up to "),
        _ => (letters::Mailbox::read(settings, &records)?.open_letters() as u64, ""),
    };
    let detail = if letters == 0 {
        "none".into()
    } else {
        format!("{about}{}; see `viewctl dead list`", number(letters))
    };
    Ok(Part { letters: Some(letters), ..Part::good(detail) })
}
