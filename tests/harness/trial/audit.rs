//! What must hold once a trial has recovered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use anyhow::{Result, ensure};
use serde::Deserialize;
use testkit::workload::Truth;

use super::stream::{self, Stream};
use crate::{Site, is_close};

/// For each view, whether each of its flagged copies was countable.
pub(super) type Verdicts = Vec<Vec<bool>>;

/// Two runs that both counted nothing would be equal too.
pub(super) fn is_near_the_truth(site: &Site, truth: &Truth) {
    let counts = site.tables.counts();
    let posts = || truth.posts.iter().filter(|(post, _)| stream::is_only_viewed(post));
    let views = posts().map(|(post, _)| counts[post].views).sum();
    let exact = posts().map(|(_, post)| post.views()).sum();
    assert!(is_close(views, exact), "the undisturbed run counted {views} views of {exact}");
    assert_eq!(counts["carried_0"], (5001, 700), "the undisturbed run's offsets");
    assert!(!site.tables.history().is_empty() && !site.tables.lists().is_empty());
}

/// G1. A tombstone leaves no trace but a committed offset, which settling has seen.
pub(super) fn account_for_every_record(site: &Site, stream: &Stream) -> Verdicts {
    #[derive(Deserialize)]
    struct Flagged {
        /// Commands have none.
        serial: Option<usize>,
        countable: bool,
    }
    let mut verdicts = vec![Vec::new(); stream.views];
    for record in site.topics.read(&site.topics.flagged) {
        if let Flagged { serial: Some(serial), countable } = serde_json::from_slice(&record.value).unwrap() {
            verdicts[serial].push(countable);
        }
    }
    assert_eq!(verdicts.iter().position(Vec::is_empty), None, "a view was never flagged");

    let dead: BTreeSet<_> = site.topics.read(&site.topics.dead).into_iter().map(|it| it.value).collect();
    assert_eq!(dead, (0..stream.portions).map(stream::unreadable_record).collect(), "the dead letters");
    verdicts
}

/// G2. Which of two competing views wins may differ between runs, but not how many win.
pub(super) fn no_verdict_changed(verdicts: &Verdicts, truth: &Truth) {
    let changed = verdicts.iter().position(|copies| copies.contains(&true) && copies.contains(&false));
    assert_eq!(changed, None, "a replayed view got another verdict");
    let countable = verdicts.iter().filter(|copies| copies[0]).count() as u64;
    assert_eq!(countable, truth.posts.values().map(|post| post.views()).sum::<u64>(), "countable views");
}

/// G3.
pub(super) fn same_tables(site: &Site, twin: &Site) -> Result<()> {
    let (ours, theirs) = (site.tables.sketches(), twin.tables.sketches());
    same("sketches", &ours, &theirs, |pair| pair.each_ref().map(sketch::Sketch::estimate))?;
    same("posts", &site.tables.counts(), &twin.tables.counts(), Clone::clone)?;
    same("history", &site.tables.history(), &twin.tables.history(), Clone::clone)?;

    let lists = |site: &Site| {
        let mut lists = site.tables.lists();
        lists.retain(|_, posts| !posts.is_empty());
        for posts in lists.values_mut() {
            assert!(posts.is_sorted_by_key(|&(_, views)| Reverse(views)), "{posts:?} is out of order");
            posts.sort();
        }
        lists
    };
    same("top", &lists(site), &lists(twin), Clone::clone)
}

fn same<K: Ord + Debug, V: PartialEq, Shown: Debug>(
    table: &str,
    faulted: &BTreeMap<K, V>,
    undisturbed: &BTreeMap<K, V>,
    show: impl Fn(&V) -> Shown,
) -> Result<()> {
    let keys: BTreeSet<_> = faulted.keys().chain(undisturbed.keys()).collect();
    let differences: Vec<_> = (keys.into_iter().map(|key| (key, faulted.get(key), undisturbed.get(key))))
        .filter(|(_, ours, theirs)| ours != theirs)
        .map(|(key, ours, theirs)| format!("{key:?} is {:?}, not {:?}", ours.map(&show), theirs.map(&show)))
        .collect();
    let first = differences[..differences.len().min(8)].join("\n");
    ensure!(differences.is_empty(), "{} rows of {table} differ:\n{first}", differences.len());
    Ok(())
}
