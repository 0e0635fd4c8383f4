//! Where files go: downloads outside the checkout, and scratch folders that are always removed.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

use crate::process::Undertaker;

/// Statics are never dropped and a killed run drops nothing, so the root is removed from outside.
static ROOT: LazyLock<Result<(PathBuf, Undertaker)>> = LazyLock::new(|| {
    let root = TempDir::with_prefix("view-counter-")?.keep();
    // Servers that are being killed at the same moment may still add a file.
    let undertaker = Undertaker::hire(r#"rm -rf "$1"; sleep 1; rm -rf "$1""#, &[root.as_os_str()])?;
    Ok((root, undertaker))
});

/// A new folder, removed when it is dropped or the program ends.
pub fn scratch_dir(name: &str) -> Result<TempDir> {
    let (root, _) = ROOT.as_ref().map_err(|error| anyhow!("cannot make a scratch folder: {error:#}"))?;
    Ok(TempDir::with_prefix_in(format!("{name}-"), root)?)
}

/// The folder for what is kept between runs.
pub fn cache_dir() -> Result<PathBuf> {
    let caches = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("neither XDG_CACHE_HOME nor HOME is set")?;
    Ok(caches.join("view-counter"))
}
