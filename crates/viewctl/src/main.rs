//! The operator's commands. Data goes to standard output; progress and messages go to standard error.

mod commands;
mod input;
mod letters;
mod orders;
mod output;
mod scan;
mod setup;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use commands::{adjust, check, count, dead, get, history, init, remove, send, status, top};
use setup::Setup;

/// Counts views offline, sets up and watches the pipeline, and reads and corrects its counts.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Settings in TOML; VIEWS_* variables override them
    #[arg(long, global = true, value_name = "FILE", env = "VIEWS_CONFIG", display_order = 100)]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Count a file of events with the services' own code and no servers
    Count(count::Args),
    /// Check the settings and the rules, and run the rules' tests
    Check(check::Args),
    /// Create what is missing of the topics, the tables and the hash key
    Init(init::Args),
    /// Publish a file of events to the raw topic
    Send(send::Args),
    /// Show posts' views and viewers
    Get(get::Args),
    /// Chart a post's views by hour
    History(history::Args),
    /// Rank a community's busiest posts of a day
    Top(top::Args),
    /// Set the offsets that are added to posts' counts
    Adjust(adjust::Args),
    /// Erase posts' counts and history
    Remove(remove::Args),
    /// Say whether the pipeline is working, and if not, why
    Status(status::Args),
    /// Show the records that could not be read, or have them judged again
    #[command(subcommand)]
    Dead(dead::Command),
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format_args!("viewctl: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let setup = Setup::load(arguments.config.as_deref());
    match arguments.command {
        Command::Check(args) => check::run(&args, setup),
        Command::Count(args) => count::run(&args, &setup?),
        Command::Init(args) => init::run(&args, &setup?).await,
        Command::Send(args) => send::run(&args, &setup?).await,
        Command::Get(args) => get::run(&args, &setup?).await,
        Command::History(args) => history::run(&args, &setup?).await,
        Command::Top(args) => top::run(&args, &setup?).await,
        Command::Adjust(args) => adjust::run(&args, &setup?).await,
        Command::Remove(args) => remove::run(&args, &setup?).await,
        Command::Status(args) => status::run(&args, &setup?).await,
        Command::Dead(command) => dead::run(&command, &setup?).await,
    }
}

/// A reader such as `head` has seen all that it wants.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
