//! Reads flagged records for the engine, and tells live views from those of a backlog.

use std::time::{Duration, Instant};

use common::consumer::Batch;
use common::kafka::Record;
use common::{Fault, Throttle};
use event::Millis;
use event::flagged::{self, Flagged, Unreadable};

use crate::Place;
use crate::engine::{Action, Item};

/// A view goes to Redis at once if Kafka received it this recently. Those of a backlog go together, post by post,
/// which costs a tenth as much.
const LIVE_MILLIS: Millis = 5_000;
/// Older ones go at once too, since a producer may set old times, unless this many came in an interval or the last.
const FEW_OLD_VIEWS: usize = 20_000;
/// A backlog is over when it has brought nothing for this long.
const BACKLOG_PAUSE: Duration = Duration::from_millis(400);

pub struct Intake {
    /// How many records of the last batch were no flagged events.
    pub unreadable: u64,
    /// In this interval, and in the last.
    old_views: [usize; 2],
    batch_began: Instant,
    last_of_backlog: Instant,
    complaints: Throttle,
}

impl Intake {
    pub fn new() -> Self {
        Intake {
            unreadable: 0,
            old_views: [0; 2],
            batch_began: Instant::now(),
            last_of_backlog: Instant::now(),
            complaints: Throttle::default(),
        }
    }

    pub fn begin_interval(&mut self) {
        self.old_views = [0, self.old_views[0]];
    }

    /// As of the last batch.
    pub fn is_backlog_over(&self) -> bool {
        self.batch_began - self.last_of_backlog > BACKLOG_PAUSE
    }

    /// Each record is read only when it is asked for, so that it is still in the processor's cache as it is used.
    pub fn read<'a>(&mut self, batch: &'a Batch) -> impl Iterator<Item = Result<Item<'a>, Fault>> {
        let recent = jiff::Timestamp::now().as_millisecond() - LIVE_MILLIS;
        (self.unreadable, self.batch_began) = (0, Instant::now());
        batch.records().filter_map(move |(_, record)| self.item(record, recent).transpose())
    }

    #[inline]
    fn item<'a>(&mut self, record: &'a Record, recent: Millis) -> Result<Option<Item<'a>>, Fault> {
        let place @ Place { partition, offset } =
            Place { partition: record.partition(), offset: record.offset() };
        let action = match flagged::read(record.value()) {
            Ok(Flagged::Rejected) => return Ok(None),
            Ok(Flagged::Countable(view)) => {
                let is_old = view.received < recent;
                self.old_views[0] += usize::from(is_old);
                let live = !is_old || self.old_views.iter().all(|&views| views <= FEW_OLD_VIEWS);
                if !live {
                    self.last_of_backlog = self.batch_began;
                }
                Action::View { view, live }
            }
            Ok(Flagged::Command { post, command }) => {
                Action::Command { post: post.into(), command: command.into() }
            }
            Err(newer @ Unreadable::Newer { .. }) => {
                return Err(Fault::Blocked(format!("partition {partition}, offset {offset}: {newer}")));
            }
            Err(malformed) => {
                self.unreadable += 1;
                if self.complaints.allows() {
                    tracing::warn!(partition, offset, "passing over a record: {malformed}");
                }
                return Ok(None);
            }
        };
        Ok(Some(Item { place, action }))
    }
}
