//! The alerts and the dashboard of `deploy/monitoring`.

use std::collections::BTreeSet;
use std::fs;

use harness::{Program, Raw, Site};
use serde_json::{Value, json};
use testkit::workload::{View, days_ago};
use testkit::{output_of, scratch_dir, tools};

use crate::manual;

const ALERTS: &str = "deploy/monitoring/alerts.yaml";
const CASES: &str = "deploy/monitoring/alerts.test.yaml";
const DASHBOARD: &str = "deploy/monitoring/dashboard.json";
const OPERATIONS: &str = "docs/operations.md";

/// Runs promtool among these files.
fn promtool(args: &[&str], files: &[(&str, &str)]) -> String {
    let folder = scratch_dir("promtool").unwrap();
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents).unwrap();
    }
    output_of(tools::promtool().unwrap().current_dir(&folder).args(args)).unwrap()
}

/// Every word of `text` that starts with `prefix`.
fn names<'a>(text: &'a str, prefix: &str) -> BTreeSet<&'a str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with(prefix) && word.len() > prefix.len()).collect()
}

#[test]
fn the_alerts_pass_their_cases() {
    let alerts = manual::read(ALERTS);
    let (_, rules) = alerts.split_once("\nspec:\n").unwrap();
    let files = [("views.rules.yaml", rules), ("cases.yaml", &manual::read(CASES))];
    promtool(&["test", "rules", "cases.yaml"], &files);
}

#[test]
fn each_alert_has_a_case_and_a_remedy() {
    let alerts = manual::read(ALERTS);
    assert_eq!(names(&manual::read(CASES), "Views"), names(&alerts, "Views"));
    let remedies = manual::section(OPERATIONS, "Alerts");
    let remedies = manual::rows(&remedies).into_iter().flat_map(|row| manual::code(row[0]));
    assert_eq!(remedies.collect::<BTreeSet<_>>(), names(&alerts, "Views"));
}

#[test]
fn the_dashboards_queries_parse() {
    let dashboard: Value = serde_json::from_str(&manual::read(DASHBOARD)).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    let queries = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries = queries.map(|query| query["expr"].as_str().unwrap().replace("$__rate_interval", "1m"));
    let rules: Vec<_> =
        queries.enumerate().map(|(at, expr)| json!({"record": format!("q{at}"), "expr": expr})).collect();
    let file = json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string();
    promtool(&["check", "rules", "queries.yaml"], &[("queries.yaml", &file)]);
}

#[test]
fn every_metric_that_is_named_is_exported_and_every_exported_one_is_documented() {
    let mut site = Site::shared();
    site.set_rules(&manual::read("deploy/production/rules.toml"));
    site.start();
    site.send([&View::new("t3_a", "ann", days_ago(1))]);
    site.topics.send([Raw::bytes("not an event")]);
    site.settle();
    let scraped = Program::BOTH.map(|program| site.service(program).get("/metrics").unwrap().1).concat();
    let samples: Vec<_> = scraped.lines().filter(|line| !line.starts_with('#')).collect();
    let samples = samples.join("\n");
    let exported = names(&samples, "views_");

    for file in [ALERTS, DASHBOARD] {
        let text = manual::read(file);
        let missing: Vec<_> = names(&text, "views_").difference(&exported).copied().collect();
        assert!(missing.is_empty(), "{file} names {missing:?}");
    }
    let without_part = |name: &&str| {
        ["_bucket", "_sum", "_count"]
            .iter()
            .find_map(|part| name.strip_suffix(part))
            .unwrap_or(name)
            .to_owned()
    };
    let documented = manual::section(OPERATIONS, "Metrics");
    let documented: BTreeSet<_> = names(&documented, "views_").iter().map(without_part).collect();
    assert_eq!(documented, exported.iter().map(without_part).collect());
}
