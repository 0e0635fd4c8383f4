//! Runs the example files, and the examples in the manual.

use std::fs;
use std::path::Path;

use event::flagged::{self, Flagged};
use event::{Event, Mapping, Record};

use crate::{Bench, parse, parse_with};

const RULES: &str = include_str!("../../../../docs/rules.md");
const EVENTS: &str = include_str!("../../../../docs/events.md");

fn blocks(page: &'static str, language: &str) -> Vec<&'static str> {
    let fenced = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let found: Vec<_> = fenced.filter(|(tag, _)| *tag == language).map(|(_, body)| body).collect();
    assert!(!found.is_empty(), "the page has no {language} block");
    found
}

/// Returns how many tests passed.
fn check(toml: &str, lists: &[(&str, &[u8])]) -> usize {
    let rules =
        parse_with(toml.as_bytes(), lists).unwrap_or_else(|mistakes| panic!("{mistakes}\nin\n{toml}"));
    let report = rules.run_tests();
    assert_eq!(report.failures, [""; 0], "in\n{toml}");
    assert_eq!(report.passed, toml.matches("[[test]]").count());
    report.passed
}

#[test]
fn every_example_file_passes_its_own_tests() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
    for name in ["rules", "segment", "snowplow", "posthog", "cloudevents", "debezium", "confluent-pageviews"]
    {
        let toml = fs::read_to_string(folder.join(name).with_extension("toml")).unwrap();
        assert!(check(&toml, &[]) > 0, "{name} has no tests");
        assert_eq!(parse(&toml).remarks(), [""; 0]);
    }
}

#[test]
fn every_rules_file_in_the_manual_passes_its_own_tests() {
    let named = |list: &'static str| (list.lines().next().unwrap().trim_start_matches("# "), list.as_bytes());
    let lists: Vec<_> = blocks(RULES, "text").into_iter().map(named).collect();
    for toml in [blocks(RULES, "toml"), blocks(EVENTS, "toml")].concat() {
        check(toml, &lists);
    }
}

#[test]
fn the_manual_shows_the_default_rules_and_what_they_write() {
    let [raw, first, second, command] = blocks(EVENTS, "json")[..] else { panic!("four events") };
    for mut bench in [Bench::with(rules::Rules::default()), Bench::new(blocks(RULES, "toml")[0])] {
        bench.send_bytes(&[raw, raw]);
        assert_eq!(bench.flagged, [first.trim(), second.trim()]);
        assert!(bench.judge.rules().names().eq([("no-viewer", false), ("bot", false), ("repeat", false)]));
    }
    assert!(matches!(flagged::read(command.as_bytes()), Ok(Flagged::Command { .. })));
}

#[test]
fn the_times_in_the_manual_are_one_second() {
    for time in blocks(EVENTS, "times")[0].lines() {
        let json = format!(r#"{{"post_id":"p","timestamp":{time}}}"#);
        let record = Record { value: json.as_bytes(), ..Record::default() };
        let view = Event::read(&Mapping::default(), &record).and_then(|event| event.view());
        assert_eq!(view.map(|view| view.time / 1000), Ok(1_700_000_000), "{time}");
    }
}

#[test]
fn urls_are_tidied_as_the_manual_says() {
    let rules = parse("event.tidy_urls = true");
    for (url, post) in blocks(EVENTS, "urls")[0].lines().map(|line| line.split_once(' ').unwrap()) {
        assert_eq!(rules.tidy_post(url), post.trim());
    }
}
