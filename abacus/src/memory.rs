//! The stores in memory, for the simulation. One contract test holds them and the real ones to the same results.

use std::cell::RefCell;
use std::collections::BTreeMap;

use common::Fault;
use sketch::Sketch;

use crate::stores::{Cache, Change, Image, List, Published, Row, Sketches, Store, Update};
use crate::{Counts, Hour, Scope, Stamp};

#[derive(Clone, Debug, Default)]
pub struct MemoryCache {
    pub images: BTreeMap<String, Image>,
    /// Sketches that an addition made from nothing, by post and part.
    made_up: std::collections::BTreeSet<(String, usize)>,
}

impl Cache for MemoryCache {
    async fn get(&mut self, posts: &[&str]) -> Result<Vec<Image>, Fault> {
        Ok(posts.iter().map(|&post| self.images.get(post).cloned().unwrap_or_default()).collect())
    }

    async fn update(&mut self, updates: &[(&str, Update)]) -> Result<Vec<bool>, Fault> {
        Ok(updates.iter().map(|(post, update)| self.update_one(post, update)).collect())
    }
}

impl MemoryCache {
    fn update_one(&mut self, post: &str, update: &Update) -> bool {
        let image = self.images.entry(post.into()).or_default();
        let mut found = true;
        match &update.sketches {
            Sketches::Replace(sketches) => {
                image.sketches = sketches.clone();
                self.made_up.retain(|(made_up, _)| made_up != post);
            }
            Sketches::Add(registers) => {
                for (part, bytes) in image.sketches.iter_mut().enumerate() {
                    if bytes.is_empty() {
                        *bytes = Sketch::default().to_bytes();
                        self.made_up.insert((post.into(), part));
                    }
                    let sketch = Sketch::from_bytes(bytes);
                    found &= sketch.is_ok() && !self.made_up.contains(&(post.into(), part));
                    if let Ok(mut sketch) = sketch {
                        sketch.merge(&registers[part].iter().copied().collect(), |_| {});
                        *bytes = sketch.to_bytes();
                    }
                }
            }
        }
        image.rest = update.rest.as_ref().unwrap_or(&image.rest).clone();
        found
    }
}

#[derive(Debug, Default)]
pub struct MemoryStore {
    posts: RefCell<BTreeMap<String, Partition>>,
    lists: RefCell<BTreeMap<Scope, (List, Option<i64>)>>,
}

/// One post in every table.
#[derive(Debug, Default)]
struct Partition {
    erased: Stamp,
    rows: BTreeMap<(Scope, i64), Cell<Row>>,
    totals: [Cell<u64>; 2],
    hours: BTreeMap<Hour, Cell<u64>>,
}

/// The winning write: the highest stamp, and of equal ones a delete.
#[derive(Debug)]
struct Cell<T>(Stamp, Option<T>);

impl<T> Default for Cell<T> {
    fn default() -> Self {
        Cell(Stamp::default(), None)
    }
}

impl<T> Cell<T> {
    fn write(&mut self, stamp: Stamp, value: Option<T>) {
        if (stamp, value.is_none()) > (self.0, self.1.is_none()) {
            *self = Cell(stamp, value);
        }
    }

    fn read(&self, erased: Stamp) -> Option<&T> {
        self.1.as_ref().filter(|_| self.0 > erased)
    }
}

impl Partition {
    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.values().filter_map(|cell| cell.read(self.erased))
    }

    fn change(&mut self, change: &Change) {
        match change.clone() {
            Change::Put(row) => {
                self.rows.entry((row.scope.clone(), row.writer)).or_default().write(row.stamp, Some(row))
            }
            Change::Drop { scope, writer, stamp } => {
                self.rows.entry((scope, writer)).or_default().write(stamp, None)
            }
            // The engine never reads these.
            Change::SetAside(_) => {}
            Change::Totals { counts, generation } => {
                for (cell, count) in self.totals.iter_mut().zip([counts.views, counts.viewers]) {
                    cell.write(generation.stamp(count), Some(count));
                }
            }
            Change::Hour { hour, views, era } => {
                self.hours.entry(hour).or_default().write(era.stamp(views), Some(views))
            }
            Change::Erase { era } => self.erased = self.erased.max(era.start()),
        }
    }
}

impl MemoryStore {
    fn read<T>(&self, post: &str, read: impl FnOnce(&Partition) -> T) -> T {
        read(self.posts.borrow_mut().entry(post.into()).or_default())
    }
}

impl Store for MemoryStore {
    async fn rows(&self, wanted: &[(&str, Vec<Hour>)]) -> Result<Vec<Vec<Row>>, Fault> {
        let rows = wanted.iter().map(|(post, periods)| {
            self.read(post, |post| {
                post.rows().filter(|row| periods.contains(&row.scope.period)).cloned().collect()
            })
        });
        Ok(rows.collect())
    }

    async fn published(&self, post: &str) -> Result<Published, Fault> {
        Ok(self.read(post, |Partition { erased, totals, hours, .. }| {
            let [views, viewers] = totals.each_ref().map(|cell| cell.read(*erased).copied());
            Published {
                counts: Counts { views: views.unwrap_or(0), viewers: viewers.unwrap_or(0) },
                generation: views.map(|_| totals[0].0.generation()).unwrap_or_default(),
                hours: hours.iter().filter_map(|(&hour, cell)| Some((hour, *cell.read(*erased)?))).collect(),
            }
        }))
    }

    async fn days(&self, post: &str) -> Result<Vec<Scope>, Fault> {
        let mut days: Vec<_> =
            self.read(post, |post| post.rows().map(|row| row.scope.clone()).filter(Scope::is_day).collect());
        days.dedup();
        Ok(days)
    }

    async fn write(&self, writes: &[(&str, Vec<Change>)]) -> Result<(), Fault> {
        for (post, changes) in writes {
            changes
                .iter()
                .for_each(|change| self.posts.borrow_mut().entry((*post).into()).or_default().change(change));
        }
        Ok(())
    }

    async fn list(&self, day: &Scope) -> Result<(List, Option<i64>), Fault> {
        Ok(self.lists.borrow().get(day).cloned().unwrap_or_default())
    }

    async fn swap_list(&self, day: &Scope, version: Option<i64>, list: &List) -> Result<bool, Fault> {
        let mut lists = self.lists.borrow_mut();
        let stored = lists.entry(day.clone()).or_default();
        let is_current = stored.1 == version;
        if is_current {
            *stored = (list.clone(), Some(version.unwrap_or(0) + 1));
        }
        Ok(is_current)
    }
}
