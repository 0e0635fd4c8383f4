//! `viewctl adjust`: carries counts in from another system, or takes a view farm's away.

mod number;
mod sheet;

use std::path::PathBuf;

use anyhow::Result;
use clap::ArgGroup;
use event::flagged::Command;

use crate::input::Input;
use crate::orders;
use crate::output::{self, amount, note};
use crate::setup::Setup;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("offsets").multiple(true).conflicts_with("file"), allow_negative_numbers = true)]
pub struct Args {
    /// The post whose offsets are set. Both are replaced, so one that is left out becomes 0
    #[arg(required_unless_present = "file", conflicts_with = "file", requires = "offsets")]
    post: Option<String>,
    /// What to add to the counted views; it may be negative
    #[arg(long, value_name = "N", group = "offsets", value_parser = number::typed)]
    views: Option<i64>,
    /// What to add to the counted viewers
    #[arg(long, value_name = "N", group = "offsets", value_parser = number::typed)]
    viewers: Option<i64>,
    /// CSV or JSON Lines with post_id, and views, viewers or both; - is standard input
    #[arg(long)]
    file: Option<PathBuf>,
    /// Print the offsets as JSON Lines, and send nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy)]
struct Offsets {
    views: i64,
    viewers: i64,
}

pub async fn run(args: &Args, setup: &Setup) -> Result<()> {
    let posts = match &args.file {
        Some(file) => sheet::read(Input::open(file)?, &setup.rules(None)?)?,
        None => {
            let offsets = Offsets { views: args.views.unwrap_or(0), viewers: args.viewers.unwrap_or(0) };
            setup.post_ids(args.post.as_slice())?.into_iter().map(|post| (post, offsets)).collect()
        }
    };
    if args.dry_run {
        return print(&posts);
    }
    orders::send(setup, &posts, |&Offsets { views, viewers }, issued| Command::Adjust {
        issued,
        views,
        viewers,
    })
    .await?;
    note(format_args!("Abacus will set the offsets of {} at its next flush.", amount(posts.len(), "post")));
    Ok(())
}

fn print(posts: &[(String, Offsets)]) -> Result<()> {
    let mut out = output::stdout();
    for (post, Offsets { views, viewers }) in posts {
        let post = serde_json::to_string(post)?;
        output::write_json_line(
            &format!(r#"{{"post_id":{post},"views":{views},"viewers":{viewers}}}"#),
            &mut out,
        )?;
    }
    Ok(std::io::Write::flush(&mut out)?)
}
