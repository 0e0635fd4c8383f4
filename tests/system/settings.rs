//! `docs/configuration.md` against the settings that the programs really have.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use common::settings::Settings;
use testkit::{built_program, output_of, scratch_dir};

use crate::manual;

const PAGE: &str = "docs/configuration.md";

/// The settings in full, a line to a value.
fn load(toml: &str) -> Result<String, String> {
    let folder = scratch_dir("settings").unwrap();
    let file = folder.path().join("config.toml");
    fs::write(&file, toml).unwrap();
    let settings = Settings::load_with(Some(&file), []).map_err(|mistakes| mistakes.to_string())?;
    Ok(format!("{settings:#?}"))
}

/// The dotted name of every field that is not itself a table. The three `tls` tables are described once.
fn keys(settings: &str) -> BTreeSet<String> {
    let (mut tables, mut keys) = (Vec::new(), BTreeSet::new());
    for line in settings.lines() {
        let Some((name, _)) = line.trim().split_once(": ") else { continue };
        tables.truncate((line.len() - line.trim_start().len()) / 4 - 1);
        tables.push(name);
        if tables.len() > 1 || !line.ends_with('{') {
            keys.insert(tables[usize::from(tables.len() > 2)..].join("."));
        }
    }
    keys
}

#[test]
fn the_manual_lists_every_key_and_no_other() {
    let page = manual::read(PAGE);
    let listed = manual::rows(&page).into_iter().flat_map(|row| manual::code(row[0])).map(String::from);
    assert_eq!(listed.collect::<BTreeSet<_>>(), keys(&load("").unwrap()));
}

#[test]
fn the_manuals_defaults_are_the_real_ones() {
    let page = manual::read(PAGE);
    let line = |row: Vec<&str>| {
        let key = manual::code(row[0])[0].replace("tls.", "kafka.tls.");
        match row[1].strip_prefix("NAMESPACE") {
            Some(ending) => Some(format!("{key} = 'views{ending}'\n")),
            None => row[1].starts_with('`').then(|| format!("{key} = {}\n", manual::code(row[1])[0])),
        }
    };
    let defaults: String = manual::rows(&page).into_iter().filter_map(line).collect();
    assert!(defaults.contains("abacus.flush_interval = \"10s\""), "{defaults}");
    assert_eq!(load(&defaults), load(""));
    assert_eq!(load(&manual::read("examples/config.toml")), load(""));
}

#[test]
fn the_manuals_examples_load() {
    for page in [PAGE, "docs/operations.md"].map(manual::read) {
        for example in manual::blocks(&page, "toml") {
            assert_ne!(load(example).unwrap(), load("").unwrap());
        }
    }
}

#[test]
fn the_options_that_the_guarantees_rest_on_are_refused() {
    let section = manual::section(PAGE, "Kafka");
    let list = section.split("\n\n").find(|paragraph| paragraph.starts_with("`acks`")).unwrap();
    for option in manual::code(list) {
        let mistake = load(&format!("[kafka.options]\n'{option}' = '1'")).unwrap_err();
        assert!(mistake.contains(&format!("kafka.options.{option}: the guarantees rest on it")), "{mistake}");
    }
}

#[test]
fn each_program_tells_its_version_and_stops_at_a_bad_setting() {
    let version = env!("CARGO_PKG_VERSION");
    assert!(manual::read("CHANGELOG.md").contains(&format!("\n## {version}\n")));
    for (name, args) in [("nazar", &[][..]), ("abacus", &[]), ("viewctl", &["check"])] {
        let mut program = Command::new(built_program(name).unwrap());
        assert_eq!(output_of(program.arg("--version")).unwrap(), format!("{name} {version}\n"));

        let mut program = Command::new(built_program(name).unwrap());
        let refusal = output_of(program.args(args).env("VIEWS_KAFKA__OPTIONS__ACKS", "1")).unwrap_err();
        assert!(refusal.to_string().contains("VIEWS_KAFKA__OPTIONS__ACKS: kafka.options.acks"), "{refusal}");
    }
}
