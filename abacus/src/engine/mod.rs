//! Takes in views and commands, and makes them durable.
//!
//! Between flushes the engine holds what each post has gained. A flush writes the union of that and what was
//! stored, so nothing that happens to Redis can lower a count. Any step may fail and be tried again.

mod due;
mod flush;
mod lists;
mod live;
mod load;
mod pending;
mod receipts;
mod write;

use common::Fault;
use compact_str::CompactString;
use event::flagged::{Command, Countable};
use hashbrown::HashSet;

use self::due::Due;
use self::flush::Written;
use self::lists::Offers;
use self::live::Fresh;
use self::load::{Loaded, Wanted};
use self::pending::{Base, Pending, WARMED_AT_ONCE};
use self::receipts::Receipts;
use crate::cassandra::token;
use crate::gain::Gain;
use crate::stores::{Cache, Store};
use crate::{Detail, HashKey, Metrics, Place};

/// Posts are loaded this many at a time, since each may be some 60 KB.
const POSTS_PER_LOAD: usize = 400;

/// A record of the flagged topic that concerns a post.
#[derive(Clone, Debug)]
pub struct Item<'a> {
    pub place: Place,
    pub action: Action<'a>,
}

#[derive(Clone, Debug)]
pub enum Action<'a> {
    /// A view that is not `live` reaches Redis with the next flush or [`Engine::catch_up`].
    View {
        view: Countable<'a>,
        live: bool,
    },
    Command {
        post: CompactString,
        command: Box<Command>,
    },
}

impl Action<'_> {
    pub fn post(&self) -> &str {
        match self {
            Action::View { view, .. } => &view.post,
            Action::Command { post, .. } => post,
        }
    }

    fn is_live(&self) -> bool {
        matches!(self, Action::View { live: true, .. })
    }
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub key: HashKey,
    pub detail: Detail,
    /// Random: it names this process's rows, so no other process may ever have it.
    pub writer: i64,
    /// How many the flagged topic had before anything was loaded.
    pub partitions: usize,
    /// With this much waiting for a flush, there is no room for more.
    pub most_bytes: usize,
    /// Up to this much, stored posts are kept too, to save loading them again.
    pub spare_bytes: usize,
}

pub struct Engine<C, S> {
    cache: C,
    store: S,
    setup: Setup,
    metrics: Metrics,
    /// How many writes there have been under `setup.writer`.
    serial: u64,
    /// Whether the last call ended in a fault.
    apply_has_failed: bool,
    save_has_failed: bool,
    pending: Pending,
    receipts: Receipts,
    fresh: Fresh,
    due: Due,
    offers: Offers,
    written: Vec<Written>,
}

impl<C: Cache, S: Store> Engine<C, S> {
    pub fn new(cache: C, store: S, setup: Setup, metrics: Metrics) -> Self {
        Engine {
            cache,
            store,
            setup,
            metrics,
            serial: 0,
            apply_has_failed: false,
            save_has_failed: false,
            pending: Pending::new(setup.writer as u64, setup.spare_bytes),
            receipts: Receipts::default(),
            fresh: Fresh::default(),
            due: Due::default(),
            offers: Offers::default(),
            written: Vec::new(),
        }
    }

    pub fn has_room(&self) -> bool {
        self.bytes() < self.setup.most_bytes
    }

    fn bytes(&self) -> usize {
        self.pending.bytes() + self.offers.bytes() + size_of_val(&self.written[..])
    }

    /// Whether anything that was applied is not yet durable.
    pub fn has_work(&self) -> bool {
        self.pending.entries().next().is_some() || !self.offers.is_empty() || !self.written.is_empty()
    }

    /// Other processes may have written to the posts that this one has seen.
    pub fn distrust(&mut self) {
        self.receipts = Receipts::default();
        self.pending.drop_bases();
    }

    /// After a fault, give it the same items again. It may have taken some views in, but no command.
    pub async fn apply<'a>(
        &mut self,
        items: impl IntoIterator<Item = Result<Item<'a>, Fault>>,
    ) -> Result<(), Fault> {
        self.send_fresh().await?;
        // A view is added as soon as it is read, if its post has an entry. Others wait for the load, and so does
        // whatever follows a command, or a fault: an outage must not pile up copies.
        let mut must_wait = std::mem::replace(&mut self.apply_has_failed, true);
        let (mut waiting, mut counted) = (Vec::new(), 0);
        let (mut items, mut group) = (items.into_iter().peekable(), Vec::with_capacity(WARMED_AT_ONCE));
        while items.peek().is_some() {
            items.by_ref().take(WARMED_AT_ONCE).try_for_each(|item| item.map(|item| group.push(item)))?;
            self.pending.warm(group.iter().map(|item| item.action.post()));
            for item in group.drain(..) {
                must_wait |= matches!(item.action, Action::Command { .. });
                match if must_wait { None } else { self.take(&item) } {
                    Some(views) => counted += views,
                    None => waiting.push(item),
                }
            }
        }
        self.open_entries(&waiting).await?;
        counted += waiting.iter().filter_map(|item| self.take(item)).sum::<u64>();
        self.apply_has_failed = false;
        self.metrics.counted.inc_by(counted);
        self.metrics.pending_bytes.set(self.bytes() as i64);
        // The next call meets the same fault, and reports it before it has taken anything in.
        let _ = self.send_fresh().await;
        Ok(())
    }

    /// Loads the posts that have no entry. It has to come first: a removed post takes no views from before.
    async fn open_entries(&mut self, items: &[Item<'_>]) -> Result<(), Fault> {
        let (mut seen, mut firsts, detail) = (HashSet::new(), Vec::new(), self.setup.detail);
        // A command may be news of another owner's work.
        let commands = items.iter().filter(|item| matches!(item.action, Action::Command { .. }));
        commands.for_each(|item| self.pending.close_if_resting(item.action.post()));
        for item in items {
            let post = item.action.post();
            if self.pending.get(post).is_none() && seen.insert(post) {
                firsts.push(item);
            }
        }
        firsts.sort_by_cached_key(|item| token(item.action.post()));
        for firsts in firsts.chunks(POSTS_PER_LOAD) {
            let wanted = firsts.iter().map(|item| match &item.action {
                Action::View { view, .. } => {
                    let (hour, community) = detail.of(view);
                    Wanted { id: &view.post, scopes: detail.scopes(hour, community).collect() }
                }
                Action::Command { post, .. } => Wanted { id: post, scopes: Vec::new() },
            });
            let posts = self.load(&wanted.collect::<Vec<_>>()).await?;
            let bases = firsts.iter().zip(posts).map(|(item, (post, _))| {
                let (id, is_live) = (item.action.post(), item.action.is_live());
                self.pending.open(id, item.place.partition, post.correction());
                if is_live {
                    self.due.admit(id);
                }
                Loaded { id, post, is_live }
            });
            let bases = bases.collect();
            self.keep(bases).await?;
        }
        Ok(())
    }

    /// How many views the item adds. `None` for a view whose post has no entry.
    #[inline]
    fn take(&mut self, Item { place, action }: &Item<'_>) -> Option<u64> {
        match action {
            Action::View { view, live } => self.add(view, *live, *place).map(u64::from),
            Action::Command { post, command } => {
                self.obey(post, command, *place);
                Some(0)
            }
        }
    }

    /// False for a view that a removal covers.
    #[inline]
    fn add(&mut self, view: &Countable<'_>, live: bool, place: Place) -> Option<bool> {
        let registers = self.setup.key.registers(view);
        self.pending.add(&view.post, self.setup.detail.of(view), registers, |entry| {
            if entry.wake(place.partition) && live {
                self.due.admit(&view.post);
            }
            let counts = !entry
                .orders
                .as_ref()
                .is_some_and(|orders| orders.correction.has_removed(view.received, place));
            if counts && live && !entry.is_behind {
                self.fresh.push(&view.post, registers);
            } else if counts {
                (entry.is_behind, self.fresh.any_behind) = (true, true);
            }
            counts
        })
    }

    fn obey(&mut self, post: &str, command: &Command, place: Place) {
        let name = self.pending.change(post, |entry| {
            entry.wake(place.partition);
            match *command {
                Command::Adjust { issued, views, viewers } => {
                    entry.orders().correction.adjust(issued, [views, viewers]);
                    "adjust"
                }
                Command::Remove { issued } => {
                    if entry.orders().correction.remove(issued, place) {
                        let gain: Gain = std::mem::take(&mut entry.gain);
                        entry.orders().struck.extend(gain.days());
                        self.fresh.forget(post);
                    }
                    "remove"
                }
                Command::Reload { ref hours } => {
                    let hours = hours
                        .iter()
                        .filter_map(|&hour| crate::Hour::try_from(hour).ok().filter(|&it| it >= 0));
                    entry.orders().reload.get_or_insert_default().extend(hours);
                    entry.base = Base::Dropped;
                    self.receipts.forget(post);
                    "reload"
                }
            }
        });
        self.metrics.commands.get_or_create(&[("command", name.unwrap_or_default())]).inc();
    }

    /// Goes on under a new name, which leaves this process's rows to be absorbed like any other's.
    fn change_writer(&mut self) {
        (self.setup.writer, self.serial) = (self.setup.writer.wrapping_add(1), 0);
    }
}
