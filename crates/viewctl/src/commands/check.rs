//! `viewctl check`: every mistake in the settings and the rules, in one run and with no servers.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::output::{Format, amount, harmless, note};
use crate::setup::{Setup, load_rules};

#[derive(clap::Args)]
pub struct Args {
    /// The rules to check [default: those of nazar.rules]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    /// Failed tests too.
    mistakes: Vec<String>,
    remarks: Vec<String>,
    rules: Vec<String>,
    tests_passed: usize,
}

/// Bad settings do not keep the rules from being checked.
pub fn run(args: &Args, setup: Result<Setup>) -> Result<()> {
    let mut report = Report::default();
    let mut record =
        |error: anyhow::Error| report.mistakes.extend(format!("{error:#}").lines().map(String::from));
    let configured = setup.map_err(&mut record).ok().and_then(|setup| setup.settings.nazar.rules);
    let file = args.rules.clone().or(configured);
    if let Ok(rules) = load_rules(file.as_deref()).map_err(record) {
        let tests = rules.run_tests();
        report.mistakes.extend(tests.failures);
        report.tests_passed = tests.passed;
        report.remarks = rules.remarks().to_vec();
        report.rules = rules.names().map(|(name, _)| name.to_owned()).collect();
    }
    report.ok = report.mistakes.is_empty();

    args.format.print(&report, |report, out| {
        report.remarks.iter().chain(&report.mistakes).for_each(note);
        if report.ok {
            let source = file.map_or("the built-in rules".into(), |file| file.display().to_string());
            writeln!(out, "The settings and {} are good.", harmless(&source))?;
            writeln!(
                out,
                "Rules: {}. {} passed.",
                report.rules.join(", "),
                amount(report.tests_passed, "test")
            )?;
        }
        Ok(())
    })?;
    ensure!(report.ok, "{}", amount(report.mistakes.len(), "mistake"));
    Ok(())
}
