//! Writes posts with their gains: to Redis and to Cassandra.

use std::mem::take;

use common::Fault;
use futures_util::future::join;
use futures_util::{StreamExt, TryStreamExt, stream};
use sketch::Register;

use super::Engine;
use super::lists::Offers;
use super::load::{Source, Wanted};
use super::pending::{Base, Stored};
use super::receipts::Digest;
use crate::Generation;
use crate::list::Listed;
use crate::post::Post;
use crate::stores::{Cache, Image, Sketches, Store, Update};

const LOOKUPS_IN_FLIGHT: usize = 64;
/// A larger post rests in Redis only. Fetching one costs about the same at any size, so memory goes to the small.
const MOST_RESTING_BYTES: usize = 2048;
/// Serial numbers stay where stamps are exact.
const LAST_SERIAL: u64 = 1 << 30;

/// The least that brings Redis's copy of a post up to date.
enum Mirroring {
    /// It lacks these registers.
    Add([Vec<Register>; 2]),
    /// It has no `rest` to delete.
    Sketches,
    Whole,
}

impl Mirroring {
    /// Leaves the image to fall back on, where the update may find nothing to add to.
    fn update(self, image: &mut Image) -> Update {
        match self {
            Mirroring::Add(registers) => {
                Update { sketches: Sketches::Add(registers), rest: Some(image.rest.clone()) }
            }
            Mirroring::Sketches if image.rest.is_empty() => Update { rest: None, ..take(image).into() },
            Mirroring::Sketches | Mirroring::Whole => take(image).into(),
        }
    }
}

impl<C: Cache, S: Store> Engine<C, S> {
    /// After a fault the entries keep their gains but not their bases, since a write may have landed.
    pub(super) async fn write(&mut self, wanted: &[Wanted<'_>]) -> Result<Vec<Stored>, Fault> {
        let (mut posts, sources): (Vec<_>, Vec<_>) = self.load(wanted).await?.into_iter().unzip();

        let (mut removed, mut mirrorings) = (Vec::new(), Vec::new());
        for ((&Wanted { id, .. }, post), source) in wanted.iter().zip(&mut posts).zip(sources) {
            let mut mirroring = match (source, self.receipts.forget(id)) {
                // Only sketches that Redis has just shown are known to be sound. And it scans a sparse one for
                // each element that it adds, so there a SET costs it less.
                (Source::Redis, true) if post.is_dense() => Mirroring::Add(Default::default()),
                (Source::Entry, _) if post.is_plain() => Mirroring::Sketches,
                _ => Mirroring::Whole,
            };
            let era = post.correction().era();
            self.add_entry(id, post, &mut mirroring);
            let is_removed = post.correction().era() > era;
            removed.extend(is_removed.then_some((id, post.correction().era())));
            mirrorings.push(if is_removed { Mirroring::Whole } else { mirroring });
        }
        self.strike(&removed).await?;
        self.confirm(wanted, &mut posts).await?;
        self.save(wanted, posts, mirrorings).await
    }

    /// Adds a post's commands and views to it.
    fn add_entry(&mut self, id: &str, post: &mut Post, mirroring: &mut Mirroring) {
        self.pending.change(id, |entry| {
            if entry.correction().era() < post.correction().era() {
                // Another owner has removed the post, and these views were taken in without knowing it.
                entry.gain = Default::default();
                entry.orders().correction = post.correction().clone();
            }
            post.correct(&entry.correction());
            post.add_to_periods(&entry.gain, self.setup.detail);
            post.add_to_life(&entry.gain, |part, register| {
                if let Mirroring::Add(raised) = mirroring {
                    raised[part].push(register);
                }
            });
        });
    }

    /// Takes posts off their lists. That comes before the rows are erased, since only they tell which lists.
    async fn strike(&mut self, removed: &[(&str, Generation)]) -> Result<(), Fault> {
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

    async fn save(
        &mut self,
        wanted: &[Wanted<'_>],
        posts: Vec<Post>,
        mirrorings: Vec<Mirroring>,
    ) -> Result<Vec<Stored>, Fault> {
        if self.serial >= LAST_SERIAL {
            self.change_writer();
        }
        self.serial += 1;
        let (mut writes, mut images) = (Vec::new(), Vec::new());
        let (mut listings, mut stored, mut receipts) = (Vec::new(), Vec::new(), Vec::new());
        for (&Wanted { id, ref scopes }, mut post) in wanted.iter().zip(posts) {
            let changes = post.take_changes(self.setup.writer, self.serial);
            // Changed or not: the last owner may have stopped between the post and its lists.
            let era = post.correction().era();
            listings.extend(
                post.days().map(|(day, views)| (day.clone(), Listed { post: id.into(), views, era })),
            );
            post.keep_recent(scopes);
            let image = post.to_image_after(&changes);
            let base =
                Base::within(self.pending.spare().min(MOST_RESTING_BYTES), &post, || post.pack(&image));
            stored.push(Stored { base, bytes: post.bytes(), correction: post.correction().clone() });
            receipts.extend((!post.is_blank()).then(|| (id, Digest::of(id, &image))));
            images.push((id, image));
            writes.extend((!changes.is_empty()).then_some((id, changes)));
        }

        let (write, mirror) = (self.store.write(&writes), mirror(&mut self.cache, images, mirrorings));
        if std::mem::replace(&mut self.save_has_failed, true) {
            // Redis is first, so that waiting for it does not write Cassandra over and over.
            mirror.await?;
            write.await?;
        } else {
            let (written, mirrored) = join(write, mirror).await;
            written.and(mirrored)?;
        }
        self.save_has_failed = false;
        self.metrics.posts_written.inc_by(writes.len() as u64);
        receipts.into_iter().for_each(|(id, digest)| self.receipts.insert(id, digest));
        listings.into_iter().for_each(|(day, listed)| self.offers.push(&day, listed));
        Ok(stored)
    }
}

/// Brings Redis's copies up to date.
async fn mirror(
    cache: &mut impl Cache,
    mut images: Vec<(&str, Image)>,
    mirrorings: Vec<Mirroring>,
) -> Result<(), Fault> {
    let updates = images.iter_mut().zip(mirrorings).map(|((id, image), how)| (*id, how.update(image)));
    let found = cache.update(&updates.collect::<Vec<_>>()).await?;
    let missed = images.into_iter().zip(found).filter(|(_, found)| !found);
    let replacements: Vec<_> = missed.map(|((id, image), _)| (id, image.into())).collect();
    cache.update(&replacements).await.map(drop)
}
