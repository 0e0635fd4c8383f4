//! `viewctl dead`: the records that Nazar could not judge.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Context, Result};
use event::Invalid;
use jiff::Timestamp;
use nazar::dead::Letter;
use serde::Serialize;

use crate::letters::Mailbox;
use crate::output::{self, Format, amount, harmless, note};
use crate::scan;
use crate::setup::Setup;

/// How much of a value is shown.
const EXCERPT_BYTES: usize = 200;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Group the dead letters by reason, with the first few of each
    List {
        #[command(flatten)]
        filter: Filter,
        /// How many letters to show for each reason
        #[arg(long, value_name = "N", default_value_t = 3)]
        limit: usize,
        #[command(flatten)]
        format: Format,
    },
    /// Have Nazar judge the dead letters again, under its present rules
    Resend {
        #[command(flatten)]
        filter: Filter,
    },
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only the letters with this reason
    #[arg(long, value_parser = Invalid::REASONS)]
    reason: Option<String>,
}

impl Filter {
    fn for_each(&self, setup: &Setup, mut take: impl FnMut(&Letter<'_>) -> Result<()>) -> Result<()> {
        let records = scan::whole(&setup.probe()?, &setup.settings.kafka.dead_topic)?;
        Mailbox::read(&setup.settings, &records)?.for_each(|letter| match &self.reason {
            Some(reason) if reason != letter.reason => Ok(()),
            _ => take(letter),
        })
    }
}

#[derive(Serialize)]
struct Report {
    letters: u64,
    /// The commonest first.
    reasons: Vec<Group>,
}

#[derive(Default, Serialize)]
struct Group {
    reason: String,
    letters: u64,
    examples: Vec<Example>,
}

#[derive(Serialize)]
struct Example {
    topic: String,
    partition: i32,
    offset: i64,
    #[serde(serialize_with = "output::time_as_text")]
    time: Option<Timestamp>,
    detail: String,
    /// Its start, with `\xNN` for bytes that are not UTF-8.
    value: String,
}

pub async fn run(command: &Command, setup: &Setup) -> Result<()> {
    match command {
        Command::List { filter, limit, format } => Ok(format.print(&list(filter, *limit, setup)?, write)?),
        Command::Resend { filter } => resend(filter, setup).await,
    }
}

fn list(filter: &Filter, limit: usize, setup: &Setup) -> Result<Report> {
    let mut groups = BTreeMap::<String, Group>::new();
    filter.for_each(setup, |letter| {
        let group = groups.entry(letter.reason.to_owned()).or_default();
        group.letters += 1;
        if group.examples.len() < limit {
            group.examples.push(Example {
                topic: letter.topic.to_owned(),
                partition: letter.origin.partition,
                offset: letter.origin.offset,
                time: letter.timestamp.and_then(|time| Timestamp::from_millisecond(time).ok()),
                detail: letter.detail.to_owned(),
                value: excerpt(letter.value),
            });
        }
        Ok(())
    })?;
    let mut reasons: Vec<_> = groups.into_iter().map(|(reason, group)| Group { reason, ..group }).collect();
    reasons.sort_by_key(|group| Reverse(group.letters));
    Ok(Report { letters: reasons.iter().map(|group| group.letters).sum(), reasons })
}

fn excerpt(value: &[u8]) -> String {
    let chunks = value[..value.len().min(EXCERPT_BYTES)].utf8_chunks();
    let text: String =
        chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect();
    if value.len() > EXCERPT_BYTES { text + "…" } else { text }
}

fn write(report: &Report, out: &mut output::Out) -> io::Result<()> {
    if report.reasons.is_empty() {
        writeln!(out, "No dead letters.")?;
    }
    for group in &report.reasons {
        writeln!(out, "{}: {}", harmless(&group.reason), amount(group.letters, "letter"))?;
        for Example { partition, offset, time, detail, value, .. } in &group.examples {
            let time = time.map(|time| format!(", {} UTC", output::time(time))).unwrap_or_default();
            writeln!(out, "  partition {partition}, offset {offset}{time}: {}", harmless(detail))?;
            writeln!(out, "    {}", harmless(value))?;
        }
    }
    Ok(())
}

async fn resend(filter: &Filter, setup: &Setup) -> Result<()> {
    let mut publisher = setup.publisher(&setup.settings.kafka.dead_topic).await?;
    let (mut sent, mut truncated) = (0_u64, 0_u64);
    let read = filter.for_each(setup, |letter| {
        if letter.truncated {
            truncated += 1;
            return Ok(());
        }
        publisher.push_headed(letter.resent());
        sent += 1;
        Ok(publisher.make_room()?)
    });
    read.and_then(|()| Ok(publisher.finish()?))
        .context("some letters may not have been resent, so run this again")?;
    note(format_args!(
        "Resent {}. Those that fail again will be back in `viewctl dead list`.",
        amount(sent, "letter")
    ));
    if truncated > 0 {
        note(format_args!("Left {}, cut short to fit the dead topic.", amount(truncated, "letter")));
    }
    Ok(())
}
