//! One stay in the consumer group: the turns of the loop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;

use super::batch::{Batch, Positions};
use super::group::{Change, Group};
use super::lag::Watcher;
use super::{DRAIN_TIME, Handler, Plan, RETRY_DELAY};
use crate::health::{Health, Task};
use crate::{Fault, settings};

/// With nothing else to do, records are left to gather for this long, since large batches are cheap.
const GATHER_TIME: Duration = Duration::from_millis(25);
/// A turn has one step of a flush, and may read for half as long, up to this. With less, a long flush would leave a
/// backlog to grow.
const LONGEST_READING: Duration = Duration::from_millis(250);

pub(super) struct Session<'a, H> {
    handler: H,
    group: Group,
    watcher: Watcher,
    health: &'a Health,
    flush_interval: Duration,
    next_flush: Instant,
    /// How long the last turn spent on flushing.
    last_step: Duration,
    /// A batch that the handler has not managed to apply yet.
    unapplied: Option<Batch>,
    /// Since the last flush began.
    applied: Span,
    /// What the flush under way will make durable.
    flushing: Option<Span>,
    /// Not yet committed.
    durable: Positions,
    drain: Option<Drain>,
}

#[derive(Default)]
struct Span {
    ends: Positions,
    /// When its first record was read.
    since: Option<Instant>,
}

/// Reading has stopped until everything is committed. Revocation and shutdown are the same drain.
struct Drain {
    deadline: Instant,
    revoked: Option<TopicPartitionList>,
}

impl<'a, H: Handler> Session<'a, H> {
    pub fn join(
        handler: H,
        plan: &Plan,
        kafka: &settings::Kafka,
        health: &'a Arc<Health>,
    ) -> Result<Self, Fault> {
        Ok(Session {
            handler,
            watcher: Watcher::start(plan, kafka, health.clone())?,
            group: Group::join(plan, kafka, health.clone())?,
            health,
            flush_interval: plan.flush_interval,
            next_flush: Instant::now() + plan.flush_interval,
            last_step: Duration::ZERO,
            unapplied: None,
            applied: Span::default(),
            flushing: None,
            durable: Positions::new(),
            drain: None,
        })
    }

    /// Returns once the process has drained, or with the reason to start over.
    pub async fn run(mut self) -> Result<(), Fault> {
        tracing::info!("connected");
        for task in [Task::Start, Task::Fetch, Task::Apply, Task::Flush] {
            self.health.succeeded(task);
        }
        let ended = loop {
            match self.turn().await {
                Ok(true) => {}
                ended => break ended.map(drop),
            }
        };
        self.unapplied = None;
        if let Some(revoked) = self.drain.and_then(|drain| drain.revoked) {
            let _ = self.group.unassign(&revoked);
        }
        self.group.leave();
        ended
    }

    /// False when it is time to leave.
    async fn turn(&mut self) -> Result<bool, Fault> {
        let began = Instant::now();
        self.health.turn(true, self.flushing.as_ref().and_then(|span| span.since).or(self.applied.since));
        self.follow_group()?;

        let applied = self.apply_some().await;
        let applied = self.note(Task::Apply, applied)?;
        let step_began = Instant::now();
        let flushed = self.flush().await;
        self.last_step = step_began.elapsed();
        let flushed = self.note(Task::Flush, flushed)?;

        if self.drain.is_some() && self.finish_drain()? && self.health.is_stopping() {
            return Ok(false);
        }
        let pause = match (applied, flushed) {
            (Some(true), _) | (_, Some(true)) => Duration::ZERO,
            (Some(false), Some(false)) => GATHER_TIME.saturating_sub(began.elapsed()),
            (None, _) | (_, None) => RETRY_DELAY,
        };
        match pause {
            Duration::ZERO => tokio::task::yield_now().await,
            pause => tokio::time::sleep(pause).await,
        }
        Ok(true)
    }

    /// Reports a step's fault and turns it into `None`, unless it ends the session.
    fn note(&self, task: Task, result: Result<bool, Fault>) -> Result<Option<bool>, Fault> {
        match result {
            Ok(busy) => Ok(Some(busy)),
            Err(fault @ Fault::StartOver(_)) => Err(fault),
            Err(fault) => {
                self.health.failed(task, &fault);
                Ok(None)
            }
        }
    }

    fn follow_group(&mut self) -> Result<(), Fault> {
        let drain = || Drain { deadline: Instant::now() + DRAIN_TIME, revoked: None };
        match self.group.poll()? {
            Some(Change::Assign(list)) => {
                self.group.assign(&list)?;
                if list.count() > 0 {
                    self.handler.partitions_assigned();
                    self.health.metrics.rebalances.inc();
                    self.watcher
                        .owned()
                        .extend(self.group.partitions(&list).into_iter().map(|partition| (partition, None)));
                    tracing::info!(partitions = list.count(), "partitions assigned");
                }
            }
            Some(Change::Revoke(list)) => self.drain.get_or_insert_with(drain).revoked = Some(list),
            None => {}
        }
        if self.health.is_stopping() {
            self.drain.get_or_insert_with(drain);
        }
        Ok(())
    }

    /// True if there is more to read at once.
    async fn apply_some(&mut self) -> Result<bool, Fault> {
        let deadline = Instant::now() + LONGEST_READING.min(self.last_step / 2);
        while self.apply().await? {
            if Instant::now() >= deadline {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// True if the batch was full.
    async fn apply(&mut self) -> Result<bool, Fault> {
        let batch = match self.unapplied.take() {
            Some(batch) => batch,
            None if self.drain.is_some() || !self.handler.has_room() => return Ok(false),
            None => self.take(),
        };
        if batch.records().len() > 0 {
            self.applied.since.get_or_insert_with(Instant::now);
        }
        if let Err(fault) = self.handler.apply(&batch).await {
            self.unapplied = Some(batch);
            return Err(fault);
        }
        self.health.succeeded(Task::Apply);
        self.health.metrics.records.inc_by(batch.records().len() as u64);
        self.watcher.owned().extend(batch.ends.iter().map(|(&partition, &end)| (partition, Some(end))));
        self.applied.ends.extend(&batch.ends);
        Ok(batch.is_full())
    }

    fn take(&self) -> Batch {
        let (batch, fault) = self.group.take();
        match fault {
            Some(fault) => self.health.failed(Task::Fetch, &fault),
            None => self.health.succeeded(Task::Fetch),
        }
        batch
    }

    /// True if there is more to flush at once.
    async fn flush(&mut self) -> Result<bool, Fault> {
        let now = Instant::now();
        if self.flushing.is_none() && (now >= self.next_flush || self.drain.is_some()) {
            // On the beat while flushes keep up, so that waits do not add to the interval.
            let on_time = now.saturating_duration_since(self.next_flush) < self.flush_interval / 10
                && now >= self.next_flush;
            self.next_flush = if on_time { self.next_flush } else { now } + self.flush_interval;
            let since = self.applied.since.filter(|_| self.unapplied.is_some());
            self.flushing = Some(std::mem::replace(&mut self.applied, Span { since, ..Span::default() }));
            self.handler.begin_flush();
        }
        if self.flushing.is_some() {
            let finished = self.handler.flush_some().await?;
            self.health.succeeded(Task::Flush);
            let Some(span) = self.flushing.take_if(|_| finished) else { return Ok(true) };
            self.durable.extend(span.ends);
            self.commit();
        }
        Ok(false)
    }

    /// A commit is refused during a rebalance, and the next flush makes up for it.
    fn commit(&mut self) {
        if self.durable.is_empty() || self.group.was_evicted() {
            return;
        }
        match self.group.commit(&self.durable) {
            Ok(()) => self.durable.clear(),
            Err(fault) => tracing::debug!("offsets were not committed: {fault}"),
        }
    }

    /// Gives up the revoked partitions once there is nothing left to wait for, and says whether that is so.
    fn finish_drain(&mut self) -> Result<bool, Fault> {
        let durable = self.flushing.is_none() && self.applied.ends.is_empty();
        let done =
            |drain: &mut Drain| durable || Instant::now() >= drain.deadline || self.group.was_evicted();
        let Some(drain) = self.drain.take_if(done) else { return Ok(false) };
        if !durable {
            tracing::warn!("giving up partitions before their work is durable; it will be read again");
        }
        if let Some(list) = drain.revoked {
            let revoked = self.group.partitions(&list);
            let keep = |partition: &_| !revoked.contains(partition);
            let flushing = self.flushing.as_mut().map(|span| &mut span.ends);
            for positions in [&mut self.applied.ends, &mut self.durable].into_iter().chain(flushing) {
                positions.retain(|partition, _| keep(partition));
            }
            self.unapplied.iter_mut().for_each(|batch| batch.retain(keep));
            self.watcher.owned().retain(|partition, _| keep(partition));
            self.handler.partitions_revoked();
            self.group.unassign(&list)?;
            self.health.metrics.rebalances.inc();
            tracing::info!(partitions = list.count(), "partitions revoked");
        }
        Ok(true)
    }
}
