//! Running cargo, and other programs whose output the user should see.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const PROGRAMS: &[&str] = &["nazar", "abacus", "viewctl"];

/// The top of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// `cargo`, at the top of the checkout.
pub fn command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(workspace());
    // `cargo run` describes xtask in these. Build scripts that watch them would rebuild their crates.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Builds programs with the whole workspace's features, so that the tests reuse the work.
pub fn build(programs: &[&str]) -> Result<()> {
    run(command().args(["build", "--workspace"]).args(programs.iter().flat_map(|name| ["--bin", name])))
}

pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_owned();
    let status = command.status().with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(status.success(), "{} ended with {status}", program.display());
    Ok(())
}
