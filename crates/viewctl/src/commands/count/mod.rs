//! `viewctl count`: the pipeline in one process, for trying rules before they go live.

mod changes;
mod ranking;
mod recent;
mod trial;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use event::Record;
use rules::{Origin, Outcome};
use serde::Serialize;

use crate::input::{Events, Input};
use crate::output::{self, Format, amount, note};
use crate::setup::Setup;
use changes::{Changes, Moves};
use ranking::{Ranked, Ranking};
use trial::{Summary, Trial};

/// How many invalid events are pointed out one by one.
const INVALID_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Events as JSON Lines; - is standard input
    #[arg(required_unless_present = "recent")]
    file: Option<PathBuf>,
    /// Take the newest N records of the raw topic in place of a file
    #[arg(long, value_name = "N", conflicts_with = "file")]
    recent: Option<std::num::NonZeroUsize>,
    /// The rules to apply [default: those of nazar.rules]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Show what changes from these rules, by rule and by post
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Rank the values of a field: ip, viewer, user_agent, community, or a path
    #[arg(long, value_name = "FIELD")]
    by: Option<String>,
    /// Print the flagged events in place of the counts
    #[arg(long, conflicts_with_all = ["against", "by"])]
    verdicts: bool,
    /// How many rows a table shows; JSON always has every post
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    against: Option<Changes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<Ranked>,
}

pub fn run(args: &Args, setup: &Setup) -> Result<()> {
    let rules = setup.rules(args.rules.as_deref())?;
    let mut ranking = args.by.as_deref().map(|field| Ranking::new(&rules, field)).transpose()?;
    let old_rules = args.against.as_deref().map(|file| setup.rules(Some(file))).transpose()?;
    let mut old = old_rules.map(|rules| (Trial::new(rules), Moves::default()));
    let mut trial = Trial::new(rules);

    let (mut out, mut flagged, mut invalid) = (output::stdout(), Vec::new(), Vec::new());
    let unit = read(args, setup, |records| {
        let outcomes = trial.judge(records);
        for ((origin, record), outcome) in records.iter().zip(&outcomes) {
            match outcome {
                Outcome::Invalid(why) if invalid.len() < INVALID_SHOWN => {
                    invalid.push((*origin, why.clone()))
                }
                Outcome::Judged(verdict) if args.verdicts => {
                    flagged.clear();
                    trial.judge.write_flagged(verdict, &mut flagged);
                    output::write_json_line(str::from_utf8(&flagged)?, &mut out)?;
                }
                _ => {}
            }
            if let Some(ranking) = &mut ranking {
                ranking.add(record, outcome);
            }
        }
        if let Some((old, moves)) = &mut old {
            moves.add(&old.judge(records), &outcomes);
        }
        Ok(out.flush()?)
    })?;

    let summary = trial.finish();
    for (Origin { partition, offset }, why) in &invalid {
        match &unit {
            Some(unit) => note(format_args!("{unit}{offset}: {why}")),
            None => note(format_args!("partition {partition}, offset {offset}: {why}")),
        }
    }
    if summary.invalid > invalid.len() as u64 {
        note(format_args!("{} in all", amount(summary.invalid, "invalid event")));
    }
    if summary.timeless > 0 {
        let views = amount(summary.timeless, "view");
        note(format_args!(
            "{views} with no time, counted as one moment; check `time` under [event] in the rules"
        ));
    }
    if args.verdicts {
        return Ok(());
    }

    let against = old.map(|(old, moves)| Changes::new(old.finish(), &summary, &moves));
    let report = Report { summary, against, by: ranking.map(|ranking| ranking.finish(args.limit)) };
    Ok(args.format.print(&report, |report, out| {
        match &report.against {
            Some(changes) => changes.write(&report.summary, args.limit, out)?,
            None => report.summary.write_verdicts(out)?,
        }
        match (&report.by, &report.against) {
            (Some(ranked), _) => ranked.write(out),
            (None, None) => report.summary.write_posts(args.limit, out),
            (None, Some(_)) => Ok(()),
        }
    })?)
}

/// A file's entries have their numbers as offsets. Gives the words that go before those in a message.
fn read(
    args: &Args,
    setup: &Setup,
    mut take: impl FnMut(&[(Origin, Record<'_>)]) -> Result<()>,
) -> Result<Option<String>> {
    let Some(file) = &args.file else {
        return recent::read(setup, args.recent.map_or(0, usize::from), take).map(|()| None);
    };
    let events = Events::new(Input::open(file)?)?;
    let unit = events.unit();
    events.read(|entries| {
        let records = entries.iter().map(|entry| {
            (
                Origin { partition: 0, offset: entry.number as i64 },
                Record { value: entry.bytes, ..Record::default() },
            )
        });
        take(&records.collect::<Vec<_>>())
    })?;
    Ok(Some(unit))
}
