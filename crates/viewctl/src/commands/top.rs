//! `viewctl top`: a community's busiest posts of a UTC day.

use abacus::cassandra::{Cassandra, reader};
use anyhow::{Result, ensure};
use event::MAX_COMMUNITY_BYTES;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::Serialize;

use crate::output::{Format, note, number, table};
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Args {
    community: String,
    /// In UTC: today, yesterday or a date such as 2027-01-31
    #[arg(long, default_value = "today", value_parser = day)]
    day: Date,
    /// Only the first N posts [default: all, which is 100 at most]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report<'a> {
    community: &'a str,
    day: String,
    posts: Vec<Post>,
}

#[derive(Serialize)]
struct Post {
    post_id: String,
    views: u64,
}

pub async fn run(args: &Args, setup: &Setup) -> Result<()> {
    let Args { community, day, .. } = args;
    ensure!(
        (1..=MAX_COMMUNITY_BYTES).contains(&community.len()),
        "a community's name is 1 to {MAX_COMMUNITY_BYTES} bytes"
    );
    let cassandra = Cassandra::connect(&setup.settings.cassandra).await?;
    let posts = reader::top(&cassandra, community, *day).await?;
    if posts.is_empty() {
        let why = if setup.settings.abacus.top { "" } else { ", and abacus.top is off" };
        note(format_args!("{community:?} has no list for {day} (UTC){why}."));
    }

    let posts = posts
        .into_iter()
        .take(args.limit.unwrap_or(usize::MAX))
        .map(|(post_id, views)| Post { post_id, views });
    let report = Report { community, day: day.to_string(), posts: posts.collect() };
    Ok(args.format.print(&report, |report, out| {
        let rows = (1..)
            .zip(&report.posts)
            .map(|(rank, post)| [number(rank), number(post.views), post.post_id.clone()]);
        table(out, [">rank", ">views", "post"], rows)
    })?)
}

fn day(text: &str) -> Result<Date, String> {
    let today = Offset::UTC.to_datetime(Timestamp::now()).date();
    let day = match text {
        "today" => Ok(today),
        "yesterday" => today.yesterday(),
        _ => Date::strptime("%Y-%m-%d", text),
    };
    day.map_err(|_| "write today, yesterday or a date such as 2027-01-31".into())
}
