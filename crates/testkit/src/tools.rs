//! The programs that check `deploy/`, unpacked into the cache from conda-forge and from the system's packages.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{cache_dir, output_of};

const FROM_CONDA_FORGE: &[&str] =
    &["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd", "docker-compose"];

/// Fetches whatever is not cached yet.
pub fn fetch() -> Result<()> {
    conda_programs().and(promtool()).map(drop)
}

/// `kube-apiserver`, `kubectl`, `etcd` or `docker-compose`.
pub fn command(program: &str) -> Result<Command> {
    Ok(Command::new(conda_programs()?.join(program)))
}

fn conda_programs() -> Result<PathBuf> {
    let folder = cached("kubernetes-1.34", |folder| {
        output_of(Command::new("micromamba").arg("--version")).context(
            "the tests of deploy/ take their tools from conda-forge; install micromamba with:\n\n    \
             bash -c \"$(curl -fsSL https://micro.mamba.pm/install.sh)\"\n",
        )?;
        let mut micromamba = Command::new("micromamba");
        micromamba.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel=conda-forge",
            "--prefix",
        ]);
        output_of(micromamba.arg(folder.join("env")).args(FROM_CONDA_FORGE)).map(drop)
    })?;
    Ok(folder.join("env/bin"))
}

/// conda-forge has none, and installing Debian's package would start a Prometheus, so that is only unpacked.
pub fn promtool() -> Result<Command> {
    if env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join("promtool").is_file())
    {
        return Ok(Command::new("promtool"));
    }
    // Lists of its own need no root. Later releases have a package for promtool alone.
    const UNPACK: &str = r#"
        apt() { apt-get -q -o Dir::State::Lists="$PWD/work" -o Dir::Cache="$PWD/work" "$@"; }
        mkdir -p work/partial
        apt update
        (apt download promtool || apt download prometheus) && dpkg-deb --extract ./*.deb work/files &&
            mv work/files/usr/bin/promtool . && rm -r work ./*.deb"#;
    let folder = cached("promtool", |folder| {
        let unpacked = output_of(Command::new("sh").current_dir(folder).args(["-c", UNPACK]));
        unpacked.map(drop).context("put Prometheus's promtool on the PATH")
    })?;
    Ok(Command::new(folder.join("promtool")))
}

/// The cache's folder `name`, which `fill` is given empty unless it has succeeded before.
fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = cache_dir()?.join(name);
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.with_file_name(format!("{name}.lock")))?;
    lock.lock()?;
    let complete = folder.join("complete");
    if !complete.exists() {
        eprintln!("Fetching {name} into {}", folder.display());
        fs::remove_dir_all(&folder)?;
        fs::create_dir(&folder)?;
        fill(&folder)?;
        File::create(complete)?;
    }
    Ok(folder)
}
