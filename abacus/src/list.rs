//! A community's busiest posts of one day. Merging is idempotent and takes any order, so any instance may do it.

use std::cmp::Reverse;

use compact_str::CompactString;

use crate::Generation;

/// How many posts readers see.
const SHOWN: usize = 100;
/// Those past the shown ones move up when a post is removed.
const KEPT: usize = 2 * SHOWN;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub post: CompactString,
    /// Zero marks a removal, which keeps a former owner from listing the post again.
    pub views: u64,
    pub era: Generation,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct List(pub Vec<Listed>);

impl List {
    /// Adds an entry, and puts the list in order only when it has grown long.
    pub(crate) fn offer(&mut self, listed: Listed) {
        self.0.push(listed);
        if self.0.len() >= 4 * KEPT {
            self.tidy();
        }
    }

    pub(crate) fn merged(&self, other: &List) -> List {
        let mut merged = List([&self.0[..], &other.0[..]].concat());
        merged.tidy();
        merged
    }

    /// Leaves each post's latest entry: the busiest posts in order, then the latest removals.
    fn tidy(&mut self) {
        let entries = &mut self.0;
        entries.sort_unstable_by(|a, b| (&a.post, b.era, b.views).cmp(&(&b.post, a.era, a.views)));
        entries.dedup_by(|later, first| later.post == first.post);
        entries.sort_by_key(|entry| Reverse((entry.views, (entry.views == 0).then_some(entry.era))));
        let viewed = entries.partition_point(|entry| entry.views > 0);
        entries.truncate(viewed + KEPT);
        entries.drain(viewed.min(KEPT)..viewed);
    }

    /// What readers see, busiest first.
    pub fn shown(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().take_while(|entry| entry.views > 0).take(SHOWN).map(|entry| (&*entry.post, entry.views))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(post: u64, views: u64, era: i32) -> Listed {
        Listed { post: post.to_string().into(), views, era: Generation(era) }
    }

    #[test]
    fn a_removed_post_makes_way_and_cannot_be_listed_again_with_its_old_views() {
        let mut offers = List::default();
        (1..=5000).for_each(|post| offers.offer(listed(post, post, 0)));
        let list = offers.merged(&List(vec![listed(5000, 0, 1)])).merged(&offers);
        assert!(list.shown().map(|(_, views)| views).eq((4900..5000).rev()));
        assert_eq!(list.0.len(), KEPT);

        let list = list.merged(&List(vec![listed(5000, 4950, 1)]));
        assert!(list.shown().any(|shown| shown == ("5000", 4950)));
    }
}
