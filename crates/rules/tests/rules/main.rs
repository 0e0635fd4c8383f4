//! Rules files, and the verdicts that they give.

mod field_cases;
mod kinds;
mod ledgers;
mod manual;
mod mistakes;

use std::collections::HashSet;
use std::io;

use event::Record;
use rules::ledger::MemoryLedger;
use rules::{Judge, Mistakes, Origin, Outcome, Rules};
use serde_json::Value;

const START: i64 = 1_798_790_400_000;
const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

fn parse_with(toml: &[u8], files: &[(&str, &[u8])]) -> Result<Rules, Mistakes> {
    Rules::parse("rules.toml", toml, &mut |name| {
        let file = files.iter().find(|(known, _)| *known == name);
        file.map(|(_, bytes)| bytes.to_vec()).ok_or(io::ErrorKind::NotFound.into())
    })
}

fn parse(toml: &str) -> Rules {
    parse_with(toml.as_bytes(), &[]).unwrap_or_else(|mistakes| panic!("{mistakes}"))
}

/// The rule that rejected, `countable`, `skipped` or the reason for a dead letter, then the shadows.
fn describe(outcome: &Outcome<'_>, rules: &Rules) -> String {
    match outcome {
        Outcome::Skipped => "skipped".to_owned(),
        Outcome::Invalid(invalid) => invalid.reason().to_owned(),
        Outcome::Judged(verdict) => {
            let word = verdict.rejected_by().map_or("countable", |rule| rules.name(rule));
            verdict.shadows().iter().fold(word.to_owned(), |words, rule| words + " +" + rules.name(*rule))
        }
    }
}

fn from_offset<'a>(
    first: i64,
    values: &'a [impl AsRef<[u8]>],
    timestamp: Option<i64>,
) -> Vec<(Origin, Record<'a>)> {
    let record = |value: &'a _| Record { value: AsRef::as_ref(value), timestamp, ..Record::default() };
    (first..).zip(values).map(|(offset, value)| (Origin { partition: 0, offset }, record(value))).collect()
}

/// A judge with its ledger, and exact counts of what it admitted.
struct Bench {
    judge: Judge,
    ledger: MemoryLedger,
    offset: i64,
    /// The time of the records that are sent next.
    received: Option<i64>,
    flagged: Vec<String>,
    views: HashSet<(String, u64, i64)>,
}

impl Bench {
    fn new(toml: &str) -> Self {
        Self::with(parse(toml))
    }

    fn with(rules: Rules) -> Self {
        let (judge, ledger) = (Judge::new(rules, [7; 16]), MemoryLedger::default());
        Self { judge, ledger, offset: 0, received: None, flagged: Vec::new(), views: HashSet::new() }
    }

    fn reload(&mut self, toml: &str) {
        self.judge = Judge::new(parse(toml), [7; 16]);
    }

    fn send_bytes(&mut self, values: &[impl AsRef<[u8]>]) -> Vec<String> {
        let outcomes =
            self.judge.judge_in_memory(&from_offset(self.offset, values, self.received), &mut self.ledger);
        self.offset += values.len() as i64;
        for outcome in &outcomes {
            let Outcome::Judged(verdict) = outcome else { continue };
            let mut out = Vec::new();
            self.judge.write_flagged(verdict, &mut out);
            self.flagged.push(String::from_utf8(out).expect("text"));
            self.views
                .extend(verdict.countable().map(|view| (view.post.to_string(), view.viewer, view.slice())));
        }
        outcomes.iter().map(|outcome| describe(outcome, self.judge.rules())).collect()
    }

    /// Sends events, as views of the post `p` unless they name another.
    fn send(&mut self, events: impl IntoIterator<Item = Value>) -> Vec<String> {
        let with_post = |mut event: Value| {
            event.as_object_mut().expect("an object").entry("post_id").or_insert("p".into());
            event.to_string()
        };
        self.send_bytes(&events.into_iter().map(with_post).collect::<Vec<_>>())
    }

    fn views_and_viewers(&self) -> (usize, usize) {
        (
            self.views.len(),
            self.views.iter().map(|(post, viewer, _)| (post, viewer)).collect::<HashSet<_>>().len(),
        )
    }
}
