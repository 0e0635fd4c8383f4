//! The checkout's files, and the parts of a page of `docs/` that tests carry out.

use std::fs;
use std::path::{Path, PathBuf};

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(name)
}

pub fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

/// From a heading to the next one of any depth.
#[track_caller]
pub fn section(page: &str, heading: &str) -> String {
    let text = read(page);
    let (_, rest) = text.split_once(&format!("# {heading}\n")).expect("no such heading");
    rest.split("\n##").next().unwrap().to_owned()
}

/// What is inside each fenced block of that language.
pub fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    text.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// The cells of each table row that starts with code, which leaves the heads out.
pub fn rows(text: &str) -> Vec<Vec<&str>> {
    let rows = text.lines().filter(|line| line.starts_with("| `"));
    rows.map(|row| row.trim_matches('|').split('|').map(str::trim).collect()).collect()
}

/// Each span between backticks.
pub fn code(text: &str) -> Vec<&str> {
    text.split('`').skip(1).step_by(2).collect()
}
