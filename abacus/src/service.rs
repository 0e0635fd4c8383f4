//! Abacus as a service of the consumer loop: reads flagged events, and tells the engine what time it is.

use std::time::{Duration, Instant};

use common::consumer::{Batch, Handler, Plan, Service};
use common::kafka::{Probe, Publisher};
use common::redis::Redis;
use common::settings::{Settings, Start};
use common::{Fault, Throttle};
use event::Millis;
use event::flagged::{self, Flagged, Unreadable};
use prometheus_client::registry::Registry;

use crate::cassandra::{Cassandra, Tables, schema};
use crate::engine::{Action, Engine, Item, Setup};
use crate::{Detail, LiveSketches, Metrics, Place};

/// With Kafka's queues and the receipts, these keep the process under 256 MB.
const MOST_BYTES: usize = 112 << 20;
const SPARE_BYTES: usize = 64 << 20;

/// A view goes to Redis at once if Kafka received it this recently. Those of a backlog go together, post by post,
/// which costs a tenth as much.
const LIVE_MILLIS: Millis = 5_000;
/// Older ones go at once too, since a producer may set old times, unless this many came in an interval or the last.
const FEW_OLD_VIEWS: usize = 20_000;
/// A backlog is over when it has brought nothing for this long.
const BACKLOG_PAUSE: Duration = Duration::from_millis(400);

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
    /// In this interval, and in the last.
    old_views: [usize; 2],
    last_of_backlog: Instant,
    flush_began: Instant,
    /// Partitions were taken away before their views were durable.
    is_stale: bool,
    complaints: Throttle,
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
            old_views: [0; 2],
            last_of_backlog: Instant::now(),
            flush_began: Instant::now(),
            is_stale: false,
            complaints: Throttle::default(),
        })
    }
}

impl Counting<'_> {
    /// The batch's items, and how many of its records are no flagged events.
    fn read<'a>(&mut self, batch: &'a Batch) -> Result<(Vec<Item<'a>>, u64), Fault> {
        let recent = jiff::Timestamp::now().as_millisecond() - LIVE_MILLIS;
        let (mut items, mut unreadable, mut is_backlog) =
            (Vec::with_capacity(batch.records().len()), 0, false);
        for (_, record) in batch.records() {
            let place = Place { partition: record.partition(), offset: record.offset() };
            let action = match flagged::read(record.value()) {
                Ok(Flagged::Rejected) => continue,
                Ok(Flagged::Countable(view)) => {
                    let is_old = view.received < recent;
                    self.old_views[0] += usize::from(is_old);
                    let live = !is_old || self.old_views.iter().all(|&views| views <= FEW_OLD_VIEWS);
                    is_backlog |= !live;
                    Action::View { view, live }
                }
                Ok(Flagged::Command { post, command }) => {
                    Action::Command { post: post.into(), command: command.into() }
                }
                Err(newer @ Unreadable::Newer { .. }) => {
                    return Err(Fault::Blocked(format!(
                        "partition {}, offset {}: {newer}",
                        place.partition, place.offset
                    )));
                }
                Err(malformed) => {
                    unreadable += 1;
                    if self.complaints.allows() {
                        tracing::warn!(place.partition, place.offset, "passing over a record: {malformed}");
                    }
                    continue;
                }
            };
            items.push(Item { place, action });
        }
        if is_backlog {
            self.last_of_backlog = Instant::now();
        }
        Ok((items, unreadable))
    }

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
        let (items, unreadable) = self.read(batch)?;
        if self.last_of_backlog.elapsed() > BACKLOG_PAUSE {
            self.engine.catch_up().await?;
        }
        self.engine.apply(&items).await?;
        self.abacus.metrics.unreadable.inc_by(unreadable);
        Ok(())
    }

    fn begin_flush(&mut self) {
        (self.flush_began, self.old_views) = (Instant::now(), [0, self.old_views[0]]);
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
