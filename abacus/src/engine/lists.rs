//! Merges what a flush has learnt into the stored lists of busiest posts.

use std::collections::BTreeMap;

use common::Fault;
use futures_util::future::try_join_all;

use crate::Scope;
use crate::list::{List, Listed};
use crate::stores::Store;

/// Conditional writes slow each other down, so few are in flight.
const LISTS_PER_STEP: usize = 32;

/// Entries for the lists, by day and community.
#[derive(Default)]
pub struct Offers {
    lists: BTreeMap<Scope, List>,
    /// An upper bound.
    bytes: usize,
}

impl Offers {
    pub fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, day: &Scope, listed: Listed) {
        let list = self.lists.entry(day.clone()).or_default();
        let size = 2 * size_of::<Listed>() + listed.post.len();
        self.bytes += if list.0.is_empty() { 4 * size + day.community.len() } else { size };
        list.offer(listed);
    }

    /// Merges some of the lists. Those for which another instance got in between stay for the next call.
    pub async fn write_some(&mut self, store: &impl Store) -> Result<(), Fault> {
        let merges = self.lists.iter().take(LISTS_PER_STEP).map(|(day, offered)| async move {
            let (stored, version) = store.list(day).await?;
            let merged = stored.merged(offered);
            let done = merged == stored || store.swap_list(day, version, &merged).await?;
            Ok::<_, Fault>(done.then(|| day.clone()))
        });
        for day in try_join_all(merges).await?.into_iter().flatten() {
            self.lists.remove(&day);
        }
        if self.lists.is_empty() {
            self.bytes = 0;
        }
        Ok(())
    }
}
