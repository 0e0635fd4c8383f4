//! `--against`: what new rules would change.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use rules::{Outcome, RuleId};
use serde::Serialize;

use super::trial::{Summary, write_rest};
use crate::output::{number, table};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fate {
    Countable,
    Rejected(RuleId),
    Skipped,
    Invalid,
}

impl Fate {
    fn of(outcome: &Outcome<'_>) -> Self {
        match outcome {
            Outcome::Skipped => Fate::Skipped,
            Outcome::Invalid(_) => Fate::Invalid,
            Outcome::Judged(verdict) => verdict.rejected_by().map_or(Fate::Countable, Fate::Rejected),
        }
    }

    fn label(self, summary: &Summary) -> String {
        match self {
            Fate::Countable => "countable".into(),
            Fate::Rejected(rule) => format!("rejected by {}", summary.rules[rule.0]),
            Fate::Skipped => "skipped".into(),
            Fate::Invalid => "invalid".into(),
        }
    }
}

/// How many events had each pair of fates, under the old rules and the new.
#[derive(Default)]
pub struct Moves(HashMap<(Fate, Fate), u64>);

impl Moves {
    pub fn add(&mut self, old: &[Outcome<'_>], new: &[Outcome<'_>]) {
        for (old, new) in old.iter().zip(new) {
            *self.0.entry((Fate::of(old), Fate::of(new))).or_default() += 1;
        }
    }
}

#[derive(Serialize)]
pub struct Changes {
    #[serde(flatten)]
    old: Summary,
    moved: Vec<Move>,
    /// The largest change first.
    changed: Vec<Change>,
}

#[derive(Serialize)]
struct Move {
    from: String,
    to: String,
    events: u64,
}

#[derive(Default, Serialize)]
struct Change {
    post_id: String,
    old_views: u64,
    views: u64,
    old_viewers: u64,
    viewers: u64,
}

impl Changes {
    pub fn new(old: Summary, new: &Summary, moves: &Moves) -> Self {
        let moved = moves.0.iter().map(|((from, to), &events)| Move {
            from: from.label(&old),
            to: to.label(new),
            events,
        });
        let mut moved: Vec<_> = moved.filter(|step| step.from != step.to).collect();
        moved.sort_by_cached_key(|step| (Reverse(step.events), step.from.clone(), step.to.clone()));

        let mut posts = BTreeMap::<&str, Change>::new();
        for post in &old.posts {
            let change = posts.entry(&post.post_id).or_default();
            (change.old_views, change.old_viewers) = (post.views, post.viewers);
        }
        for post in &new.posts {
            let change = posts.entry(&post.post_id).or_default();
            (change.views, change.viewers) = (post.views, post.viewers);
        }
        posts.retain(|_, change| (change.old_views, change.old_viewers) != (change.views, change.viewers));
        let mut changed: Vec<_> =
            posts.into_iter().map(|(post, change)| Change { post_id: post.to_owned(), ..change }).collect();
        changed.sort_by_key(|change| Reverse(change.views.abs_diff(change.old_views)));
        Changes { old, moved, changed }
    }

    pub fn write(&self, new: &Summary, limit: usize, out: &mut impl Write) -> io::Result<()> {
        let mut verdicts: Vec<_> =
            new.verdicts().into_iter().map(|(verdict, events)| (verdict, 0, events)).collect();
        for (verdict, events) in self.old.verdicts() {
            match verdicts.iter_mut().find(|row| row.0 == verdict) {
                Some(row) => row.1 = events,
                None => verdicts.push((verdict, events, 0)),
            }
        }
        let rows = verdicts
            .into_iter()
            .map(|(verdict, old, new)| [verdict, number(old), number(new), difference(old, new)]);
        table(out, ["verdict", ">old", ">new", ">change"], rows)?;

        writeln!(out)?;
        if self.moved.is_empty() {
            writeln!(out, "No verdict changes.")?;
        } else {
            let rows =
                self.moved.iter().map(|step| [number(step.events), step.from.clone(), step.to.clone()]);
            table(out, [">events", "were", "become"], rows)?;
        }

        writeln!(out)?;
        if self.changed.is_empty() {
            return writeln!(out, "No post's count changes.");
        }
        let rows = self.changed.iter().take(limit).map(|post| {
            let (views, viewers) =
                (difference(post.old_views, post.views), difference(post.old_viewers, post.viewers));
            [number(post.views), views, number(post.viewers), viewers, post.post_id.clone()]
        });
        table(out, [">views", ">change", ">viewers", ">change", "post"], rows)?;
        write_rest(self.changed.len(), limit, out)
    }
}

fn difference(old: u64, new: u64) -> String {
    if old == new { String::new() } else { number(format_args!("{:+}", i128::from(new) - i128::from(old))) }
}
