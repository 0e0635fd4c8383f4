//! `cargo xtask dist`: a release archive for this kind of machine.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use testkit::{output_of, scratch_dir};

use crate::{cargo, packages};

const BESIDE_THE_PROGRAMS: &[&str] =
    &["README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT", "deploy", "docs", "examples"];

pub fn run() -> Result<()> {
    let programs = build_release()?;
    let name =
        format!("view-counter-{}-{}-{}", env!("CARGO_PKG_VERSION"), env::consts::ARCH, env::consts::OS);
    let stage = scratch_dir("dist")?;
    let contents = stage.path().join(&name);
    cargo::run(
        Command::new("install")
            .current_dir(&programs)
            .args(["--strip", "-D", "--target-directory"])
            .arg(contents.join("bin"))
            .args(cargo::PROGRAMS),
    )?;
    cargo::run(
        Command::new("cp").current_dir(cargo::workspace()).arg("-R").args(BESIDE_THE_PROGRAMS).arg(&contents),
    )?;

    let folder = programs.with_file_name("dist");
    let archive = format!("{name}.tar.gz");
    fs::create_dir_all(&folder)?;
    cargo::run(
        Command::new("tar")
            .current_dir(&stage)
            .args([
                "--create",
                "--gzip",
                "--sort=name",
                "--owner=0",
                "--group=0",
                "--numeric-owner",
                "--file",
            ])
            .arg(folder.join(&archive))
            .arg(&name),
    )?;
    let checksum = output_of(Command::new("sha256sum").current_dir(&folder).arg(&archive))?;
    fs::write(folder.join(format!("{archive}.sha256")), checksum)?;
    println!("{}", folder.join(archive).display());
    Ok(())
}

/// Builds the programs as they ship, and returns their folder.
pub fn build_release() -> Result<PathBuf> {
    packages::install(&[packages::BUILD])?;
    let programs = cargo::PROGRAMS.iter().flat_map(|name| ["--package", name]);
    cargo::run(cargo::command().args(["build", "--release", "--locked"]).args(programs))?;
    // Wherever cargo's target folder is, this program lies in one of its profiles.
    let running = env::current_exe()?;
    Ok(running.parent().context("xtask is in no folder")?.with_file_name("release"))
}
