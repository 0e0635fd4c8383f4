//! Keeps Redis's sketches current between flushes.

use common::Fault;
use compact_str::CompactString;
use hashbrown::HashMap;
use sketch::Register;

use super::load::{Loaded, Wanted};
use super::pending::Base;
use super::{Engine, POSTS_PER_LOAD};
use crate::stores::{Cache, Sketches, Store, Update};

/// One step of catching up sends about this much.
const CATCH_UP_POSTS: usize = 4096;
const CATCH_UP_REGISTERS: usize = 200_000;
/// Live views come in bursts, so a few steps of a flush without any do not mean that they have stopped.
const EXPECTED_STEPS: u8 = 20;

/// Registers on their way to Redis.
#[derive(Default)]
pub struct Fresh {
    by_post: HashMap<CompactString, [Vec<Register>; 2]>,
    /// Whether any entry may be behind.
    pub any_behind: bool,
    /// For how many more steps of a flush live views are expected.
    expected: u8,
}

impl Fresh {
    pub fn push(&mut self, post: &str, registers: [Register; 2]) {
        self.expected = EXPECTED_STEPS;
        for (list, register) in self.by_post.entry(post.into()).or_default().iter_mut().zip(registers) {
            list.push(register);
        }
    }

    /// Notes a step of a flush, and says whether live views may be waiting while it runs.
    pub fn step(&mut self) -> bool {
        self.expected = self.expected.saturating_sub(1);
        self.expected > 0
    }

    pub fn forget(&mut self, post: &str) {
        self.by_post.remove(post);
    }
}

impl<C: Cache, S: Store> Engine<C, S> {
    /// Sends Redis some of the views that were not live.
    pub async fn catch_up(&mut self) -> Result<(), Fault> {
        if self.fresh.any_behind && self.fresh.by_post.is_empty() {
            let mut registers = 0;
            for entry in self.pending.entries().filter(|entry| entry.is_behind).take(CATCH_UP_POSTS) {
                let gained = entry.gain.registers();
                registers += gained.iter().map(Vec::len).sum::<usize>();
                self.fresh.by_post.insert(entry.id.clone(), gained);
                if registers > CATCH_UP_REGISTERS {
                    break;
                }
            }
            for id in self.fresh.by_post.keys() {
                self.pending.change(id, |entry| entry.is_behind = false);
            }
            self.fresh.any_behind = !self.fresh.by_post.is_empty();
        }
        self.send_fresh().await
    }

    pub(super) async fn send_fresh(&mut self) -> Result<(), Fault> {
        if self.fresh.by_post.is_empty() {
            return Ok(());
        }
        let (ids, registers): (Vec<_>, Vec<_>) = self.fresh.by_post.drain().unzip();
        let updates = registers.into_iter().map(|it| Update { sketches: Sketches::Add(it), rest: None });
        let mut updates: Vec<_> = ids.iter().map(CompactString::as_str).zip(updates).collect();
        // In a fixed order, so that a simulation's seed decides everything.
        updates.sort_unstable_by_key(|&(id, _)| id);
        let sent = self.add_or_restore(&updates).await;
        if sent.is_err() {
            self.fresh.by_post.extend(updates.into_iter().filter_map(|(id, update)| match update.sketches {
                Sketches::Add(registers) => Some((id.into(), registers)),
                Sketches::Replace(_) => None,
            }));
        }
        sent
    }

    /// Takes copies of the bases that are only in Redis's sketches, before those change.
    async fn rescue_bases<'a>(&mut self, posts: impl Iterator<Item = &'a str>) -> Result<(), Fault> {
        let at_risk = posts.filter_map(|id| {
            let entry = self.pending.get(id).filter(|entry| matches!(entry.base, Base::Dropped))?;
            self.receipts.get(id).map(|_| Wanted { id, scopes: self.scopes_of(entry) })
        });
        for wanted in at_risk.collect::<Vec<_>>().chunks(POSTS_PER_LOAD) {
            let posts = wanted.iter().zip(self.load(wanted).await?);
            self.keep(posts.map(|(it, (post, _))| Loaded { id: it.id, post, is_live: true }).collect())
                .await?;
        }
        Ok(())
    }

    async fn add_or_restore(&mut self, updates: &[(&str, Update)]) -> Result<(), Fault> {
        self.rescue_bases(updates.iter().map(|&(id, _)| id)).await?;
        for (id, _) in updates {
            self.receipts.forget(id);
        }
        let found = self.cache.update(updates).await?;
        let missed = updates.iter().zip(found).filter(|(_, found)| !found);
        let missed: Vec<_> = missed.map(|(&(id, _), _)| Wanted { id, scopes: Vec::new() }).collect();
        for missed in missed.chunks(POSTS_PER_LOAD) {
            let mut images = Vec::new();
            for (&Wanted { id, .. }, (base, _)) in missed.iter().zip(self.load(missed).await?) {
                let mut post = base.clone();
                if let Some(entry) = self.pending.get(id) {
                    post.correct(&entry.correction());
                    post.add_to_life(&entry.gain, |_, _| {});
                }
                images.push((id, post.into_live_image().into()));
                // An entry that is to be reloaded needs more than was read here.
                if self
                    .pending
                    .get(id)
                    .is_some_and(|entry| entry.orders.as_ref().is_none_or(|it| it.reload.is_none()))
                {
                    self.hold(id, &base, || base.pack(&base.to_image()));
                }
            }
            self.cache.update(&images).await?;
        }
        Ok(())
    }
}
