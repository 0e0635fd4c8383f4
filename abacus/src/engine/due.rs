//! The posts that the flush under way has yet to write.
//!
//! They go by their place on Cassandra's ring. So a post has the same turn in every flush, and its writes are an
//! interval apart.

use std::collections::BTreeSet;

use compact_str::CompactString;
use scylla::routing::Token;

use crate::cassandra::token;

#[derive(Default)]
pub struct Due(BTreeSet<(Token, CompactString)>);

impl Due {
    pub fn of<'a>(posts: impl Iterator<Item = &'a str>) -> Self {
        Due(posts.map(|post| (token(post), post.into())).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn in_turn(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, post)| &**post)
    }

    /// Takes in a post whose turn is still to come, which would otherwise wait for more than an interval.
    pub fn admit(&mut self, post: &str) {
        let Some(&(next, _)) = self.0.first() else { return };
        let turn = token(post);
        if next < turn {
            self.0.insert((turn, post.into()));
        }
    }

    pub fn remove(&mut self, post: &str) {
        self.0.remove(&(token(post), post.into()));
    }
}
