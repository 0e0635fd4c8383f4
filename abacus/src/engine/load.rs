//! Gets posts as they are stored: from memory, else from Redis where a receipt vouches for it, else from Cassandra.

use common::Fault;

use super::Engine;
use super::pending::Base;
use super::receipts::{Digest, Receipt};
use crate::Scope;
use crate::post::{Damage, Post};
use crate::stores::{Cache, Change, Image, Store, Update};

/// So small a base takes less memory than its entry does.
const ALWAYS_HELD_BYTES: usize = 80;

pub struct Wanted<'a> {
    pub id: &'a str,
    /// The hours and days that are needed besides the totals.
    pub scopes: Vec<Scope>,
}

/// Where a post was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Entry,
    Redis,
    Cassandra,
}

type Found = Option<(Post, Source)>;

/// The base of an entry.
pub struct Loaded<'a> {
    pub id: &'a str,
    pub post: Post,
    /// Whether views are about to be added to its sketches in Redis.
    pub is_live: bool,
}

impl Wanted<'_> {
    /// The post, if it has all that is wanted.
    fn found(&self, post: Option<Post>, source: Source) -> Found {
        Some((post.filter(|post| self.scopes.iter().all(|scope| post.knows(scope)))?, source))
    }
}

impl<C: Cache, S: Store> Engine<C, S> {
    /// Takes the bases that entries hold. Afterwards a post has a receipt only if Redis was given it as returned.
    pub(super) async fn load(&mut self, wanted: &[Wanted<'_>]) -> Result<Vec<(Post, Source)>, Fault> {
        let bases = wanted.iter().map(|wanted| {
            match self.pending.change(wanted.id, |entry| std::mem::take(&mut entry.base)).unwrap_or_default()
            {
                Base::New => (Some((Post::default(), Source::Entry)), None),
                Base::Held(bytes) => (wanted.found(Post::unpack(&bytes), Source::Entry), None),
                Base::Parked(digest) => (None, Some(Receipt::Parked(digest))),
                Base::Dropped => (None, self.receipts.get(wanted.id).map(Receipt::Whole)),
            }
        });
        let (mut posts, receipts): (Vec<_>, Vec<_>) = bases.unzip();
        self.read_cache(wanted, receipts, &mut posts).await?;
        self.read_store(wanted, &mut posts).await?;
        Ok(posts.into_iter().flatten().collect())
    }

    /// Keeps bases for the flush, in memory or else in Redis, and gives Redis those that it lacks.
    pub(super) async fn keep(&mut self, bases: Vec<Loaded<'_>>) -> Result<(), Fault> {
        let (mut updates, mut digests) = (Vec::new(), Vec::new());
        for Loaded { id, post, is_live } in bases {
            let image = post.to_image();
            if !self.hold(id, &post, || post.pack(&image)) && (is_live || post.is_blank()) {
                let image = Image { rest: post.pack(&image), ..image };
                self.receipts.forget(id);
                self.pending.change(id, |entry| entry.base = Base::Parked(Digest::of_rest(id, &image)));
                updates.push((id, image.into()));
            } else if !post.is_blank() && self.receipts.get(id).is_none() {
                digests.push((id, Digest::of(id, &image)));
                updates.push((id, image.into()));
            }
        }
        self.update_cache(&updates).await?;
        digests.into_iter().for_each(|(id, digest)| self.receipts.insert(id, digest));
        Ok(())
    }

    /// Leaves a base with its entry, and says whether there was memory to spare for it.
    pub(super) fn hold(&mut self, id: &str, post: &Post, packed: impl FnOnce() -> Vec<u8>) -> bool {
        let base = Base::within(self.pending.spare().max(ALWAYS_HELD_BYTES), post, packed);
        let is_held = !matches!(base, Base::Dropped);
        self.pending.change(id, |entry| (entry.base, entry.base_bytes) = (base, post.bytes() as u32));
        is_held
    }

    pub(super) async fn update_cache(&mut self, updates: &[(&str, Update)]) -> Result<Vec<bool>, Fault> {
        if updates.is_empty() { Ok(Vec::new()) } else { self.cache.update(updates).await }
    }

    async fn read_cache(
        &mut self,
        wanted: &[Wanted<'_>],
        receipts: Vec<Option<Receipt>>,
        posts: &mut [Found],
    ) -> Result<(), Fault> {
        let vouched = wanted.iter().zip(receipts).zip(posts);
        let vouched: Vec<_> =
            vouched.filter_map(|((wanted, receipt), post)| Some((wanted, receipt?, post))).collect();
        if vouched.is_empty() {
            return Ok(());
        }
        let images =
            self.cache.get(&vouched.iter().map(|(wanted, ..)| wanted.id).collect::<Vec<_>>()).await?;
        for ((wanted, receipt, post), image) in vouched.into_iter().zip(images) {
            *post = wanted.found(receipt.redeem(wanted.id, &image), Source::Redis);
            self.metrics.redis_hits.inc_by(post.is_some().into());
        }
        Ok(())
    }

    async fn read_store(&mut self, wanted: &[Wanted<'_>], posts: &mut [Found]) -> Result<(), Fault> {
        let missing: Vec<_> = wanted.iter().zip(posts).filter(|(_, post)| post.is_none()).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let periods = missing.iter().map(|(wanted, _)| {
            self.receipts.forget(wanted.id);
            let mut periods: Vec<_> =
                wanted.scopes.iter().chain([&Scope::LIFE]).map(|scope| scope.period).collect();
            periods.sort_unstable();
            periods.dedup();
            (wanted.id, periods)
        });
        let rows = self.store.rows(&periods.collect::<Vec<_>>()).await?;
        self.metrics.redis_misses.inc_by(rows.len() as u64);
        for ((wanted, place), rows) in missing.into_iter().zip(rows) {
            let (mut post, damage) = Post::from_rows(rows, &wanted.scopes)?;
            if !damage.is_empty() {
                self.mend(wanted.id, &mut post, damage).await?;
            }
            *place = Some((post, Source::Cassandra));
        }
        Ok(())
    }

    async fn mend(&mut self, id: &str, post: &mut Post, damage: Vec<Damage>) -> Result<(), Fault> {
        let published = self.store.published(id).await?;
        damage.iter().for_each(|damage| post.recover(damage, &published));
        // Whatever overwrote this process's row may have a stamp that hides all of its later writes.
        if damage.iter().any(|damage| damage.row.writer == self.setup.writer) {
            self.change_writer();
        }
        let rows = damage.len();
        self.store
            .write(&[(id, damage.into_iter().map(|damage| Change::SetAside(damage.row)).collect())])
            .await?;
        self.metrics.damaged.inc_by(rows as u64);
        tracing::error!(
            post = ?id,
            rows,
            "a stored sketch is damaged; its bytes are in the table `damaged`, and counting goes on from the last number"
        );
        Ok(())
    }
}
