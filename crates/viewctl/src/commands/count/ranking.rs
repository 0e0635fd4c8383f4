//! `--by`: the values of a field that bring the most views, which is how a view farm shows.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Write};

use anyhow::Result;
use event::Record;
use rules::{Outcome, Probe, Rules};
use serde::Serialize;

use crate::output::{amount, number, table};
use crate::setup::field_reader;

pub struct Ranking {
    field: String,
    probe: Probe,
    tallies: HashMap<String, Tally>,
    missing: u64,
}

#[derive(Default, Serialize)]
struct Tally {
    events: u64,
    countable: u64,
}

#[derive(Serialize)]
pub struct Ranked {
    field: String,
    distinct: usize,
    /// Views that lack the field.
    missing: u64,
    values: Vec<Value>,
}

#[derive(Serialize)]
struct Value {
    value: String,
    #[serde(flatten)]
    tally: Tally,
}

impl Ranking {
    pub fn new(rules: &Rules, field: &str) -> Result<Self> {
        Ok(Ranking {
            field: field.to_owned(),
            probe: field_reader(rules, field)?,
            tallies: HashMap::new(),
            missing: 0,
        })
    }

    pub fn add(&mut self, record: &Record<'_>, outcome: &Outcome<'_>) {
        let Outcome::Judged(verdict) = outcome else { return };
        match self.probe.read(record) {
            Some(value) => {
                let tally = self.tallies.entry(value).or_default();
                tally.events += 1;
                tally.countable += u64::from(verdict.rejected_by().is_none());
            }
            None => self.missing += 1,
        }
    }

    pub fn finish(self, limit: usize) -> Ranked {
        let distinct = self.tallies.len();
        let mut values: Vec<_> =
            self.tallies.into_iter().map(|(value, tally)| Value { value, tally }).collect();
        values.sort_unstable_by(|a, b| {
            (Reverse(a.tally.events), &a.value).cmp(&(Reverse(b.tally.events), &b.value))
        });
        values.truncate(limit);
        Ranked { field: self.field, distinct, missing: self.missing, values }
    }
}

impl Ranked {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let row =
            |Value { value, tally }: &Value| [number(tally.events), number(tally.countable), value.clone()];
        writeln!(out)?;
        table(out, [">events", ">countable", &self.field], self.values.iter().map(row))?;
        writeln!(
            out,
            "{} in all, and {} with none",
            amount(self.distinct, "value"),
            amount(self.missing, "event")
        )
    }
}
