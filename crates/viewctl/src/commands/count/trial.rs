//! One set of rules applied to the events, and what came of it.

use std::collections::BTreeMap;
use std::io::{self, Write};

use abacus::Counter;
use event::Record;
use rules::ledger::MemoryLedger;
use rules::{Judge, Origin, Outcome, Rules};
use serde::Serialize;

use crate::output::{amount, number, table};

pub struct Trial {
    pub judge: Judge,
    ledger: MemoryLedger,
    counter: Counter,
    /// By rule: the views that it rejected or, as a shadow rule, would have.
    hits: Vec<u64>,
    summary: Summary,
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub events: u64,
    pub countable: u64,
    pub skipped: u64,
    pub invalid: u64,
    /// Views with no time, which are all put at the first moment of 1970.
    #[serde(skip)]
    pub timeless: u64,
    pub rejected: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub shadow: BTreeMap<String, u64>,
    /// Those with a countable view, most viewed first.
    pub posts: Vec<Post>,
    /// In order of `RuleId`.
    #[serde(skip)]
    pub rules: Vec<String>,
}

#[derive(Serialize)]
pub struct Post {
    pub post_id: String,
    pub views: u64,
    pub viewers: u64,
}

impl Trial {
    pub fn new(rules: Rules) -> Self {
        Trial {
            hits: vec![0; rules.names().count()],
            // The ledger stays in this process, so its keys need no secret.
            judge: Judge::new(rules, [0; 16]),
            ledger: MemoryLedger::default(),
            counter: Counter::default(),
            summary: Summary::default(),
        }
    }

    pub fn judge<'a>(&mut self, records: &[(Origin, Record<'a>)]) -> Vec<Outcome<'a>> {
        let outcomes = self.judge.judge_in_memory(records, &mut self.ledger);
        self.summary.events += outcomes.len() as u64;
        let mut views = Vec::with_capacity(outcomes.len());
        for outcome in &outcomes {
            match outcome {
                Outcome::Skipped => self.summary.skipped += 1,
                Outcome::Invalid(_) => self.summary.invalid += 1,
                Outcome::Judged(verdict) => {
                    for rule in verdict.shadows().iter().copied().chain(verdict.rejected_by()) {
                        self.hits[rule.0] += 1;
                    }
                    self.summary.timeless += u64::from(verdict.time() == 0);
                    views.extend(verdict.countable());
                }
            }
        }
        self.summary.countable += views.len() as u64;
        self.counter.add(&views);
        outcomes
    }

    pub fn finish(self) -> Summary {
        let mut summary = self.summary;
        for ((name, is_shadow), hits) in self.judge.rules().names().zip(self.hits) {
            if is_shadow { &mut summary.shadow } else { &mut summary.rejected }.insert(name.to_owned(), hits);
            summary.rules.push(name.to_owned());
        }
        let posts = self.counter.counts().map(|(post, counts)| Post {
            post_id: post.to_owned(),
            views: counts.views,
            viewers: counts.viewers,
        });
        summary.posts = posts.collect();
        summary.posts.sort_unstable_by(|a, b| b.views.cmp(&a.views).then_with(|| a.post_id.cmp(&b.post_id)));
        summary
    }
}

impl Summary {
    /// What became of the events, as labelled rows.
    pub fn verdicts(&self) -> Vec<(String, u64)> {
        let of_rules = |words: &str, hits: &BTreeMap<String, u64>| -> Vec<_> {
            self.rules.iter().filter_map(|rule| Some((format!("{words} {rule}"), *hits.get(rule)?))).collect()
        };
        let mut rows = vec![("countable".to_owned(), self.countable)];
        rows.extend(of_rules("rejected by", &self.rejected));
        rows.extend([("skipped".to_owned(), self.skipped), ("invalid".to_owned(), self.invalid)]);
        rows.extend(of_rules("would be rejected by", &self.shadow));
        rows
    }

    pub fn write_verdicts(&self, out: &mut impl Write) -> io::Result<()> {
        let share = |events| format!("{:.1}%", 100.0 * events as f64 / self.events.max(1) as f64);
        let rows =
            self.verdicts().into_iter().map(|(verdict, events)| [verdict, number(events), share(events)]);
        let all = ["all".to_owned(), number(self.events), String::new()];
        table(out, ["verdict", ">events", ">share"], rows.chain([all]))
    }

    pub fn write_posts(&self, limit: usize, out: &mut impl Write) -> io::Result<()> {
        let row = |post: &Post| [number(post.views), number(post.viewers), post.post_id.clone()];
        writeln!(out)?;
        table(out, [">views", ">viewers", "post"], self.posts.iter().take(limit).map(row))?;
        write_rest(self.posts.len(), limit, out)
    }
}

pub fn write_rest(posts: usize, limit: usize, out: &mut impl Write) -> io::Result<()> {
    if posts > limit {
        writeln!(out, "and {}; see --limit and --json", amount(posts - limit, "more post"))?;
    }
    Ok(())
}
