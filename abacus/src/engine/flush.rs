//! A flush, step by step: which posts are written next, and what becomes of them afterwards.

use common::Fault;
use common::kafka::partition_of;
use compact_str::CompactString;
use event::flagged::Command;
use smallvec::SmallVec;

use super::Engine;
use super::due::Due;
use super::load::Wanted;
use super::pending::Entry;
use crate::stores::{Cache, Store};
use crate::{Hour, Scope};

/// A step takes no more posts once it has about this many bytes of them, with so many besides for each row.
const STEP_BYTES: usize = 4 << 20;
const ROW_BYTES: usize = 800;
/// Views wait while a step runs, so live ones get shorter steps, which cost more for each post.
const LIVE_STEP_POSTS: usize = 250;
/// Lists wait for the end of the flush, unless they take this much.
const MOST_OFFER_BYTES: usize = 16 << 20;
/// A write reloads this many hours at most.
const RELOADS_PER_WRITE: usize = 40;

/// A post that this flush has written, in case it turns out to have another owner.
pub struct Written {
    id: CompactString,
    partition: Option<i32>,
    periods: SmallVec<[Hour; 4]>,
}

impl<C: Cache, S: Store> Engine<C, S> {
    /// Makes every pending post due, and says how many there are.
    pub fn begin_flush(&mut self) -> usize {
        self.pending.age();
        self.due = Due::of(self.pending.entries().map(|entry| &*entry.id));
        self.due.len()
    }

    /// Does one step of the flush. True once only [`Engine::strays`] is left to do.
    pub async fn flush_some(&mut self) -> Result<bool, Fault> {
        if !self.due.is_empty() && self.offers.bytes() < MOST_OFFER_BYTES {
            self.write_some().await?;
        } else if !self.offers.is_empty() {
            self.offers.write_some(&self.store).await?;
        }
        self.metrics.pending_bytes.set(self.bytes() as i64);
        Ok(self.due.is_empty() && self.offers.is_empty())
    }

    /// Whether [`Engine::strays`] has anything to look at.
    pub fn has_written(&self) -> bool {
        !self.written.is_empty()
    }

    /// Orders for the owners of the written posts that belong in another partition, now that there are
    /// `partitions`. Those owners do not know of these writes, so they would never publish the union. The number
    /// must be from after the writes, and the flush is durable only once Kafka has the orders.
    pub fn strays(&mut self, partitions: usize) -> Vec<(CompactString, Command)> {
        // If the topic has grown twice, a post that is at home may have lived elsewhere in between.
        let has_grown = std::mem::replace(&mut self.setup.partitions, partitions) != partitions;
        if has_grown {
            self.distrust();
        }
        let written = std::mem::take(&mut self.written).into_iter();
        let strays = written
            .filter(|post| has_grown || post.partition != Some(partition_of(post.id.as_bytes(), partitions)));
        strays
            .map(|post| {
                (post.id, Command::Reload { hours: post.periods.into_iter().map(i64::from).collect() })
            })
            .collect()
    }

    async fn write_some(&mut self) -> Result<(), Fault> {
        let mut bytes = 0;
        let entries = self.due.in_turn().filter_map(|id| self.pending.get(id));
        let (mut ids, mut scopes) = (Vec::new(), Vec::new());
        let most = if self.fresh.step() { LIVE_STEP_POSTS } else { usize::MAX };
        for entry in entries.take(most) {
            let needed = self.scopes_of(entry);
            bytes += (entry.base_bytes as usize + entry.gain.heap_bytes()) * (1 + needed.len() / 2);
            bytes += ROW_BYTES * (1 + needed.len());
            ids.push(entry.id.clone());
            scopes.push(needed);
            if bytes > STEP_BYTES {
                break;
            }
        }
        let wanted: Vec<_> = ids.iter().zip(scopes).map(|(id, scopes)| Wanted { id, scopes }).collect();
        let stored = self.write(&wanted).await?;

        for (Wanted { id, scopes }, stored) in wanted.into_iter().zip(stored) {
            self.fresh.forget(id);
            let left = self.pending.change(id, |entry| {
                let reload = entry.orders.as_mut().and_then(|orders| orders.reload.as_mut());
                let reloads_left = reload.is_some_and(|hours| {
                    hours.drain(..hours.len().min(RELOADS_PER_WRITE));
                    !hours.is_empty()
                });
                (entry.gain.advance() | reloads_left, entry.partition)
            });
            let Some((has_more, partition)) = left else { continue };
            self.written.push(Written {
                id: id.into(),
                partition,
                periods: scopes.iter().map(|it| it.period).collect(),
            });
            if has_more {
                self.receipts.forget(id);
            } else {
                self.due.remove(id);
                self.pending.put_to_rest(id, stored);
            }
        }
        Ok(())
    }

    /// The hours and days that the entry's next write needs.
    pub(super) fn scopes_of(&self, entry: &Entry) -> Vec<Scope> {
        let mut scopes: Vec<_> = entry.gain.next_periods(self.setup.detail).map(|(scope, _)| scope).collect();
        let reload = entry.orders.as_ref().and_then(|orders| orders.reload.as_deref()).unwrap_or_default();
        scopes.extend(reload.iter().take(RELOADS_PER_WRITE).map(|&hour| Scope::hour(hour)));
        scopes.sort_unstable();
        scopes.dedup();
        scopes
    }
}
