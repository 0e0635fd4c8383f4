//! Abacus as a service of the consumer loop: reads flagged events, and tells the engine what time it is.

use std::time::Instant;

use common::Fault;
use common::consumer::{Batch, Handler, Plan, Service};
use common::kafka::{Probe, Publisher};
use common::redis::Redis;
use common::settings::{Settings, Start};
use event::flagged;
use prometheus_client::registry::Registry;

use crate::cassandra::{Cassandra, Tables, schema};
use crate::engine::{Engine, Setup};
use crate::intake::Intake;
use crate::{Detail, LiveSketches, Metrics};

/// With Kafka's queues and the receipts, these keep the process under 256 MB.
const MOST_BYTES: usize = 112 << 20;
const SPARE_BYTES: usize = 64 << 20;

pub struct Abacus {
    settings: Settings,
    metrics: Metrics,
}

pub struct Counting<'a> {
    abacus: &'a Abacus,
    engine: Engine<LiveSketches, Tables>,
    probe: Probe,
    /// For orders to other owners, made when the first is due.
    orders: Option<Publisher>,
    strays: Vec<(compact_str::CompactString, flagged::Command)>,
    intake: Intake,
    flush_began: Instant,
    /// Partitions were taken away before their views were durable.
    is_stale: bool,
}

impl Service for Abacus {
    const NAME: &'static str = "abacus";
    type Handler<'a> = Counting<'a>;

    fn new(settings: &Settings, registry: &mut Registry) -> anyhow::Result<(Self, Plan)> {
        let plan = Plan {
            listen: settings.abacus.listen,
            group: settings.abacus.group.clone(),
            topics: vec![settings.kafka.flagged_topic.clone()],
            start: Start::Earliest,
            flush_interval: settings.abacus.flush_interval,
        };
        Ok((Abacus { settings: settings.clone(), metrics: Metrics::new(registry) }, plan))
    }

    async fn start(&mut self, probe: Probe) -> Result<Counting<'_>, Fault> {
        let Settings { abacus, cassandra, kafka, .. } = &self.settings;
        let cassandra = Cassandra::connect(cassandra).await?;
        let setup = Setup {
            key: schema::verify(&cassandra).await?,
            detail: Detail { history: abacus.history, top: abacus.top },
            writer: i64::from_le_bytes(schema::random()?),
            partitions: probe.partitions(&kafka.flagged_topic)?,
            most_bytes: MOST_BYTES,
            spare_bytes: SPARE_BYTES,
        };
        let tables = Tables::new(cassandra, abacus.history_days).await?;
        let cache = LiveSketches::new(Redis::connect(self.settings.abacus_redis()).await?, abacus.idle);
        Ok(Counting {
            abacus: self,
            engine: Engine::new(cache, tables, setup, self.metrics.clone()),
            probe,
            orders: None,
            strays: Vec::new(),
            intake: Intake::new(),
            flush_began: Instant::now(),
            is_stale: false,
        })
    }
}

impl Counting<'_> {
    /// What such views were added to may have been changed by the next owner, so they are read again.
    fn check_not_stale(&self) -> Result<(), Fault> {
        let why = || Fault::Blocked("partitions moved before their views were stored".into());
        if self.is_stale { Err(Fault::StartOver(Box::new(why()))) } else { Ok(()) }
    }

    /// True once the owners of this flush's strays are sure to hear of them.
    async fn announce_strays(&mut self) -> Result<bool, Fault> {
        let kafka = &self.abacus.settings.kafka;
        if self.engine.has_written() {
            self.strays.extend(self.engine.strays(self.probe.partitions(&kafka.flagged_topic)?));
        }
        if self.orders.is_none() && !self.strays.is_empty() {
            self.orders = Some(Publisher::connect(kafka, &self.probe, &kafka.flagged_topic).await?);
        }
        let Some(orders) = &mut self.orders else { return Ok(true) };
        for (post, command) in std::mem::take(&mut self.strays) {
            orders.push(post.as_bytes(), |value| value.extend(command.to_record(&post)));
        }
        let settled = orders.settle()?;
        self.orders.take_if(|_| settled);
        Ok(settled)
    }
}

impl Handler for Counting<'_> {
    fn has_room(&self) -> bool {
        self.engine.has_room() || self.is_stale
    }

    async fn apply(&mut self, batch: &Batch) -> Result<(), Fault> {
        self.check_not_stale()?;
        self.engine.apply(self.intake.read(batch)).await?;
        self.abacus.metrics.unreadable.inc_by(self.intake.unreadable);
        if self.intake.is_backlog_over() {
            // What is not sent stays in the queue, and the next batch meets the same fault.
            let _ = self.engine.catch_up().await;
        }
        Ok(())
    }

    fn begin_flush(&mut self) {
        self.flush_began = Instant::now();
        self.intake.begin_interval();
        self.abacus.metrics.flush_posts.observe(self.engine.begin_flush() as f64);
    }

    async fn flush_some(&mut self) -> Result<bool, Fault> {
        self.check_not_stale()?;
        let done = self.engine.flush_some().await? && self.announce_strays().await?;
        if done {
            self.abacus.metrics.flush_duration.observe(self.flush_began.elapsed().as_secs_f64());
        }
        Ok(done)
    }

    fn partitions_assigned(&mut self) {
        self.engine.distrust();
    }

    fn partitions_revoked(&mut self) {
        self.is_stale |= self.engine.has_work();
    }
}
