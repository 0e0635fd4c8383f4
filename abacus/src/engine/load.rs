//! Gets posts as they are stored: from memory, else from Redis where a receipt vouches for it, else from Cassandra.

use common::Fault;
use futures_util::future::join;

use super::Engine;
use super::pending::Base;
use super::receipts::{Digest, Receipt};
use crate::Scope;
use crate::post::{Damage, Post};
use crate::stores::{Cache, Change, Image, Row, Store};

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

/// A post that is yet to be found, and the place for it.
struct Search<'a> {
    wanted: &'a Wanted<'a>,
    found: &'a mut Found,
}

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
        let mut posts: Vec<Found> = vec![None; wanted.len()];
        let (mut vouched, mut unvouched) = (Vec::new(), Vec::new());
        for (wanted, found) in wanted.iter().zip(&mut posts) {
            let base = self.pending.change(wanted.id, |entry| std::mem::take(&mut entry.base));
            let (held, receipt) = match base.unwrap_or_default() {
                Base::New => (Some((Post::default(), Source::Entry)), None),
                Base::Held(bytes) => (wanted.found(Post::unpack(&bytes), Source::Entry), None),
                Base::Parked(digest) => (None, Some(Receipt::Parked(digest))),
                Base::Dropped => (None, self.receipts.get(wanted.id).map(Receipt::Whole)),
            };
            match (held, receipt) {
                (Some(post), _) => *found = Some(post),
                (None, Some(receipt)) => vouched.push((Search { wanted, found }, receipt)),
                (None, None) => unvouched.push(Search { wanted, found }),
            }
        }

        let ids: Vec<_> = vouched.iter().map(|(search, _)| search.wanted.id).collect();
        let (rows, images) = join(read_rows(&self.store, &unvouched), self.cache.get(&ids)).await;
        let missed = self.take_images(vouched, images?);
        self.take_rows(unvouched, rows?).await?;
        let rows = read_rows(&self.store, &missed).await?;
        self.take_rows(missed, rows).await?;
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
        self.cache.update(&updates).await?;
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

    /// Hands back the searches that go on in Cassandra.
    fn take_images<'a>(&self, vouched: Vec<(Search<'a>, Receipt)>, images: Vec<Image>) -> Vec<Search<'a>> {
        let mut missed = Vec::new();
        for ((search, receipt), image) in vouched.into_iter().zip(images) {
            *search.found = search.wanted.found(receipt.redeem(search.wanted.id, &image), Source::Redis);
            match search.found {
                Some(_) => _ = self.metrics.redis_hits.inc(),
                None => missed.push(search),
            }
        }
        missed
    }

    async fn take_rows(&mut self, searches: Vec<Search<'_>>, rows: Vec<Vec<Row>>) -> Result<(), Fault> {
        self.metrics.redis_misses.inc_by(rows.len() as u64);
        for (Search { wanted, found }, rows) in searches.into_iter().zip(rows) {
            self.receipts.forget(wanted.id);
            let (mut post, damage) = Post::from_rows(rows, &wanted.scopes)?;
            if !damage.is_empty() {
                self.mend(wanted.id, &mut post, damage).await?;
            }
            *found = Some((post, Source::Cassandra));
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

async fn read_rows(store: &impl Store, searches: &[Search<'_>]) -> Result<Vec<Vec<Row>>, Fault> {
    let periods = searches.iter().map(|Search { wanted, .. }| {
        let mut periods: Vec<_> =
            wanted.scopes.iter().chain([&Scope::LIFE]).map(|scope| scope.period).collect();
        periods.sort_unstable();
        periods.dedup();
        (wanted.id, periods)
    });
    store.rows(&periods.collect::<Vec<_>>()).await
}
