//! `viewctl init`: creates what is missing, and alters nothing that exists.

use std::io::Write;
use std::time::{Duration, Instant};

use abacus::cassandra::{Cassandra, schema};
use anyhow::{Result, bail};
use common::kafka::{Probe, Witness};
use common::redis::Redis;
use common::{Fault, settings};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use crate::output::{amount, note, stdout};
use crate::setup::Setup;

const PATIENCE: Duration = Duration::from_secs(30);
/// A dead letter holds its original whole, whatever the raw topic allows.
const DEAD_LETTER_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Print the CQL, and contact no server. Run init after applying it, to make the hash key
    #[arg(long)]
    print: bool,
}

pub async fn run(args: &Args, setup: &Setup) -> Result<()> {
    let settings = &setup.settings;
    if args.print {
        let mut out = stdout();
        out.write_all(schema::cql(settings).as_bytes())?;
        return Ok(out.flush()?);
    }

    create_topics(&settings.kafka, &setup.probe()?).await?;
    let cassandra = Cassandra::connect(&settings.cassandra).await?;
    if schema::is_disputed(&cassandra).await {
        note("Waiting for Cassandra's nodes to agree on the schema.");
    }
    schema::create(&cassandra, settings).await?;
    note(format_args!("Keyspace {} has its tables and hash key.", settings.cassandra.keyspace));
    for redis in [settings.nazar_redis(), settings.abacus_redis()] {
        Redis::connect(redis).await?;
    }
    note("Redis answers. Nazar and Abacus can start.");
    Ok(())
}

/// Asks only for the topics that are missing, so a user who may not create any can still run this.
async fn create_topics(kafka: &settings::Kafka, probe: &Probe) -> Result<()> {
    let retention = ("retention.ms", kafka.retention.as_millis().to_string());
    let delete = ("cleanup.policy", "delete".to_owned());
    let flagged = vec![retention.clone(), delete.clone()];
    let dead = vec![retention, delete.clone(), ("max.message.bytes", DEAD_LETTER_BYTES.to_string())];
    let topics = [
        (&kafka.raw_topic, kafka.partitions, vec![delete]),
        (&kafka.flagged_topic, kafka.partitions, flagged),
        // Nazar reads this topic too, and Kafka deals a group's partitions out by number, however idle they are.
        (&kafka.dead_topic, 1, dead),
    ];
    for (topic, partitions, options) in topics {
        match probe.partitions(topic) {
            Err(Fault::NotInitialised(_)) => create_topic(kafka, probe, topic, partitions, &options).await?,
            partitions => {
                note(format_args!("Topic {topic} exists, with {}.", amount(partitions?, "partition")))
            }
        }
    }
    Ok(())
}

async fn create_topic(
    kafka: &settings::Kafka,
    probe: &Probe,
    topic: &str,
    partitions: u16,
    options: &[(&str, String)],
) -> Result<()> {
    let admin: AdminClient<_> = common::kafka::config(kafka).create_with_context(Witness::new(kafka))?;
    let metadata = admin.inner().fetch_metadata(Some(topic), PATIENCE).map_err(|error| probe.fault(error))?;
    let replicas = kafka.replication.map_or(metadata.brokers().len().min(3) as i32, i32::from);
    // With three replicas, a write is on two brokers before it is acknowledged, and one may be down.
    let in_sync = (replicas - 1).clamp(1, 2).to_string();

    let new = NewTopic::new(topic, partitions.into(), TopicReplication::Fixed(replicas));
    let new = options
        .iter()
        .fold(new.set("min.insync.replicas", &in_sync), |new, (name, value)| new.set(name, value));
    let limits = AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE));
    for result in admin.create_topics([&new], &limits).await.map_err(|error| probe.fault(error))? {
        match result {
            Ok(_) => {
                let (partitions, replicas) = (amount(partitions, "partition"), amount(replicas, "replica"));
                note(format_args!("Created topic {topic}, with {partitions} and {replicas}."));
            }
            Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => note(format_args!("Topic {topic} exists.")),
            Err((_, RDKafkaErrorCode::InvalidReplicationFactor)) => {
                bail!(
                    "kafka.replication is {replicas}, but Kafka has {}",
                    amount(metadata.brokers().len(), "broker")
                )
            }
            Err((_, code)) => {
                return Err(Witness::new(kafka).fault(format!("creating topic {topic}: {code}")).into());
            }
        }
    }

    // Brokers learn of a topic a moment after it is made, and the next command should find it.
    let started = Instant::now();
    while let Err(fault) = probe.offsets(topic, rdkafka::Offset::End) {
        if started.elapsed() > PATIENCE {
            return Err(fault.into());
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
