//! `viewctl history`: a post's views by hour, as a bar chart.

use std::io::{self, Write};

use abacus::cassandra::{Cassandra, reader};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::output::{Format, amount, note, number, table};
use crate::setup::{Setup, post_id};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
/// More empty hours than this in a row are drawn as one line.
const LONGEST_GAP: i64 = 3;
const BAR_WIDTH: u64 = 48;

#[derive(clap::Args)]
pub struct Args {
    post: String,
    /// Only the last N hours, this one included [default: all that are kept]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    hours: Option<u16>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    post_id: String,
    /// Those with views, oldest first.
    hours: Vec<Hour>,
}

#[derive(Serialize)]
struct Hour {
    #[serde(serialize_with = "crate::output::time_as_text")]
    hour: Timestamp,
    views: u64,
}

pub async fn run(args: &Args, setup: &Setup) -> Result<()> {
    let post_id = post_id(&setup.rules(None)?, &args.post)?;
    let cassandra = Cassandra::connect(&setup.settings.cassandra).await?;
    let mut hours = Vec::new();
    for (start, views) in reader::history(&cassandra, &post_id).await?.into_iter().rev() {
        let hour = Timestamp::from_millisecond(start)?;
        if args.hours.is_none_or(|last| Timestamp::now().duration_since(hour) < HOUR * last.into()) {
            hours.push(Hour { hour, views });
        }
    }
    if hours.is_empty() {
        match (setup.settings.abacus.history, args.hours) {
            (false, _) => note("There is no history, and abacus.history is off."),
            (true, Some(hours)) => note(format_args!("No views in the last {}.", amount(hours, "hour"))),
            (true, None) => note(format_args!(
                "No views in the last {}.",
                amount(setup.settings.abacus.history_days, "day")
            )),
        }
    }
    Ok(args.format.print(&Report { post_id, hours }, |report, out| chart(&report.hours, out))?)
}

fn chart(hours: &[Hour], out: &mut impl Write) -> io::Result<()> {
    let Some(peak) = hours.iter().map(|hour| hour.views).max() else { return Ok(()) };
    let row = |hour: Timestamp, views| {
        [hour.strftime("%Y-%m-%d %H:%M").to_string(), number(views), bar(views, peak)]
    };
    let mut rows = Vec::new();
    let mut previous = hours[0].hour;
    for &Hour { hour, views } in hours {
        match hour.duration_since(previous).as_hours() - 1 {
            gap @ ..=LONGEST_GAP => rows.extend((1..=gap as i32).map(|step| row(previous + HOUR * step, 0))),
            gap => rows.push([format!("({})", amount(gap, "hour")), number(0), String::new()]),
        }
        rows.push(row(hour, views));
        previous = hour;
    }
    rows.push(["all".into(), number(hours.iter().map(|hour| hour.views).sum::<u64>()), String::new()]);
    table(out, ["hour (UTC)", ">views", ""], rows)
}

/// Rounded up to an eighth of a character, so that no view is invisible.
fn bar(views: u64, peak: u64) -> String {
    let eighths = (u128::from(views) * u128::from(8 * BAR_WIDTH)).div_ceil(peak.max(1).into()) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_draws_short_gaps_and_folds_long_ones() {
        let hours = [(0, 1200), (2, 1), (30, 50)]
            .map(|(at, views)| Hour { hour: Timestamp::UNIX_EPOCH + HOUR * at, views });
        let mut out = Vec::new();
        chart(&hours, &mut out).unwrap();
        let expected = [
            "hour (UTC)        views",
            &format!("1970-01-01 00:00  1,200  {}", "█".repeat(48)),
            "1970-01-01 01:00      0",
            "1970-01-01 02:00      1  ▏",
            "(27 hours)            0",
            "1970-01-02 06:00     50  ██",
            "all               1,251",
        ];
        assert_eq!(String::from_utf8(out).unwrap().lines().collect::<Vec<_>>(), expected);
    }
}
