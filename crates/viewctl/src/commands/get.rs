//! `viewctl get`: posts' counts, as applications read them.

use abacus::cassandra::{Cassandra, reader};
use anyhow::Result;
use common::redis::Redis;
use jiff::Timestamp;
use serde::Serialize;

use crate::output::{self, Format, number, table};
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "POST")]
    posts: Vec<String>,
    /// Include the views that are in Redis and not yet stored
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    /// In the order asked for.
    posts: Vec<Post>,
}

#[derive(Serialize)]
struct Post {
    post_id: String,
    views: u64,
    viewers: u64,
    /// `None` if nothing is stored.
    #[serde(serialize_with = "output::time_as_text")]
    updated_at: Option<Timestamp>,
}

pub async fn run(args: &Args, setup: &Setup) -> Result<()> {
    let ids = setup.post_ids(&args.posts)?;
    let cassandra = Cassandra::connect(&setup.settings.cassandra).await?;
    let mut posts = Vec::new();
    for (post_id, stored) in ids.iter().cloned().zip(reader::posts(&cassandra, &ids).await?) {
        let (views, viewers) = stored.as_ref().map_or((0, 0), |it| (it.counts.views, it.counts.viewers));
        let updated_at = stored.map(|it| Timestamp::from_millisecond(it.updated_at)).transpose()?;
        posts.push(Post { post_id, views, viewers, updated_at });
    }
    if args.live {
        let mut redis = Redis::connect(setup.settings.abacus_redis()).await?;
        for (post, live) in posts.iter_mut().zip(abacus::live_counts(&mut redis, &ids).await?) {
            // Redis may lack a post, or hold an old copy of it.
            let Some(live) = live else { continue };
            (post.views, post.viewers) = (post.views.max(live.views), post.viewers.max(live.viewers));
        }
    }

    Ok(args.format.print(&Report { posts }, |report, out| {
        let row = |post: &Post| {
            let stored = post.updated_at.map_or("never".into(), output::time);
            [number(post.views), number(post.viewers), stored, post.post_id.clone()]
        };
        table(out, [">views", ">viewers", "stored (UTC)", "post"], report.posts.iter().map(row))
    })?)
}
