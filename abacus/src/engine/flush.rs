//! Writes each post that is due: to Redis, to Cassandra, and then to the lists.

use common::Fault;
use common::kafka::partition_of;
use compact_str::CompactString;
use event::flagged::Command;
use futures_util::{StreamExt, TryStreamExt, stream};
use smallvec::SmallVec;

use super::Engine;
use super::due::Due;
use super::lists::Offers;
use super::load::Wanted;
use super::pending::{Base, Entry, Stored};
use super::receipts::Digest;
use crate::list::Listed;
use crate::post::Post;
use crate::stores::{Cache, Image, Store, Update};
use crate::{Hour, Scope};

/// A step takes no more posts once it has this many, or about this many bytes of them.
const STEP_POSTS: usize = 1000;
const STEP_BYTES: usize = 4 << 20;
/// Views wait while a step runs, so live ones get shorter steps, which cost more for each post.
const LIVE_STEP_POSTS: usize = 250;
/// Lists wait for the end of the flush, unless they take this much.
const MOST_OFFER_BYTES: usize = 16 << 20;
const LOOKUPS_IN_FLIGHT: usize = 64;
/// A write reloads this many hours at most.
const RELOADS_PER_WRITE: usize = 40;
/// A larger post rests in Redis only. Fetching one costs about the same at any size, so memory goes to the small.
const MOST_RESTING_BYTES: usize = 2048;
/// Serial numbers stay where stamps are exact.
const LAST_SERIAL: u64 = 1 << 30;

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
        let most = if std::mem::take(&mut self.fresh.is_flowing) { LIVE_STEP_POSTS } else { STEP_POSTS };
        for entry in entries.take(most) {
            let needed = self.scopes_of(entry);
            bytes += (entry.base_bytes as usize + entry.gain.heap_bytes()) * (1 + needed.len() / 2);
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

    /// After a fault the entries keep their gains but not their bases, since a write may have landed.
    async fn write(&mut self, wanted: &[Wanted<'_>]) -> Result<Vec<Stored>, Fault> {
        let is_fetched = |id| self.pending.get(id).is_some_and(|entry| matches!(entry.base, Base::Dropped));
        let fetched: Vec<_> = wanted.iter().map(|wanted| is_fetched(wanted.id)).collect();
        let mut posts = self.load(wanted).await?;
        let mut removed = Vec::new();
        // Where Redis has just shown the post as it was loaded: the registers that it lacks. Redis scans a sparse
        // sketch for each element that it adds, so for those a SET costs it less.
        let mut additions = Vec::new();
        for ((&Wanted { id, .. }, post), is_fetched) in wanted.iter().zip(&mut posts).zip(fetched) {
            let is_cached = self.receipts.forget(id) && is_fetched;
            let mut raised = (is_cached && post.is_dense()).then(<[Vec<_>; 2]>::default);
            let (era, detail) = (post.correction().era(), self.setup.detail);
            self.pending.change(id, |entry| {
                if entry.correction().era() < era {
                    // Another owner has removed the post, and these views were taken in without knowing it.
                    entry.gain = Default::default();
                    entry.orders().correction = post.correction().clone();
                }
                post.correct(&entry.correction());
                post.add_to_periods(&entry.gain, detail);
                post.add_to_life(&entry.gain, |part, it| {
                    raised.iter_mut().for_each(|all| all[part].push(it))
                });
            });
            let is_removed = post.correction().era() > era;
            removed.extend(is_removed.then_some((id, post.correction().era())));
            additions.push(raised.filter(|_| !is_removed));
        }
        self.strike(&removed).await?;
        self.confirm(wanted, &mut posts).await?;

        if self.serial >= LAST_SERIAL {
            self.change_writer();
        }
        self.serial += 1;
        let (mut writes, mut images, mut listings) = (Vec::new(), Vec::new(), Vec::new());
        let mut stored = Vec::with_capacity(wanted.len());
        for (Wanted { id, scopes }, mut post) in wanted.iter().zip(posts) {
            let changes = post.take_changes(self.setup.writer, self.serial);
            // Changed or not: the last owner may have stopped between the post and its lists.
            let era = post.correction().era();
            listings.extend(
                post.days().map(|(day, views)| (day.clone(), Listed { post: (*id).into(), views, era })),
            );
            post.keep_recent(scopes);
            let image = post.to_image_after(&changes);
            let is_small = image.bytes() <= MOST_RESTING_BYTES;
            let base = if is_small { Base::Held(post.pack(&image).into()) } else { Base::Dropped };
            stored.push(Stored { base, bytes: image.bytes(), correction: post.correction().clone() });
            images.push((*id, image));
            writes.extend((!changes.is_empty()).then_some((*id, changes)));
        }
        let viewed = images.iter().filter(|(_, image)| *image != Image::default());
        let receipts: Vec<_> = viewed.map(|(id, image)| (*id, Digest::of(id, image))).collect();

        // Redis is first, so that waiting for it does not write Cassandra over and over.
        self.mirror(images, additions).await?;
        if !writes.is_empty() {
            self.store.write(&writes).await?;
        }
        self.metrics.posts_written.inc_by(writes.len() as u64);
        receipts.into_iter().for_each(|(id, digest)| self.receipts.insert(id, digest));
        listings.into_iter().for_each(|(day, listed)| self.offers.push(&day, listed));
        Ok(stored)
    }

    /// Takes posts off their lists. That comes before the rows are erased, since only they tell which lists.
    async fn strike(&mut self, removed: &[(&str, crate::Generation)]) -> Result<(), Fault> {
        let lookups = stream::iter(removed).map(|(id, _)| self.store.days(id));
        let stored: Vec<_> = lookups.buffered(LOOKUPS_IN_FLIGHT).try_collect().await?;
        let mut strikes = Offers::default();
        for (&(id, era), stored) in removed.iter().zip(stored) {
            let orders = self.pending.get(id).and_then(|entry| entry.orders.as_ref());
            for day in stored.iter().chain(orders.iter().flat_map(|orders| &orders.struck)) {
                strikes.push(day, Listed { post: id.into(), views: 0, era });
            }
        }
        while !strikes.is_empty() {
            strikes.write_some(&self.store).await?;
        }
        Ok(())
    }

    /// A replay changes no sketch, so it writes nothing unless the counts are not what the sketches say.
    async fn confirm(&self, wanted: &[Wanted<'_>], posts: &mut [Post]) -> Result<(), Fault> {
        let unconfirmed =
            wanted.iter().zip(posts).filter_map(|(it, post)| post.is_unconfirmed().then_some((it.id, post)));
        let checks = stream::iter(unconfirmed).map(|(id, post)| async move {
            post.confirm(&self.store.published(id).await?);
            Ok(())
        });
        checks.buffer_unordered(LOOKUPS_IN_FLIGHT).try_collect().await
    }

    /// Adds to Redis's sketches where they are known to be sound, and replaces them elsewhere.
    async fn mirror(
        &mut self,
        mut images: Vec<(&str, Image)>,
        additions: Vec<Option<[Vec<sketch::Register>; 2]>>,
    ) -> Result<(), Fault> {
        let updates = images.iter_mut().zip(additions).map(|((id, image), registers)| match registers {
            Some(registers) => (*id, Update::Add { registers, rest: Some(image.rest.clone()) }),
            None => (*id, Update::Replace(std::mem::take(image))),
        });
        let found = self.update_cache(&updates.collect::<Vec<_>>()).await?;
        let missed = images.into_iter().zip(found).filter(|(_, found)| !found);
        self.update_cache(&missed.map(|((id, image), _)| (id, Update::Replace(image))).collect::<Vec<_>>())
            .await?;
        Ok(())
    }
}
