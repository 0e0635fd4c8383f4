//! `viewctl remove`: erases posts.

use anyhow::Result;
use event::flagged::Command;

use crate::orders;
use crate::output::{amount, note};
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Args {
    /// Their counts, offsets and history are erased for good; later views count from zero
    #[arg(required = true, value_name = "POST")]
    posts: Vec<String>,
}

pub async fn run(args: &Args, setup: &Setup) -> Result<()> {
    let posts: Vec<_> = setup.post_ids(&args.posts)?.into_iter().map(|post| (post, ())).collect();
    orders::send(setup, &posts, |(), issued| Command::Remove { issued }).await?;
    note(format_args!("Abacus will erase {} at its next flush.", amount(posts.len(), "post")));
    Ok(())
}
