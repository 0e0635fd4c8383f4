use std::fs::File;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::{Folder, lines, text, view};

const SAMPLE: &str = include_str!("../../../../examples/views.jsonl");
const LIMIT: &str = r#"
    [[rule]]
    name = "bot"
    kind = "bots"
    [[rule]]
    name = "repeat"
    kind = "repeat"
    window = "30m"
    [[rule]]
    name = "farm"
    kind = "limit"
    key = ["ip", "post"]
    max = 5
    window = "1h"
"#;

#[test]
fn every_line_is_accounted_for() {
    let bot = json!({"post_id": "a", "user_id": "b", "user_agent": "curl/8.0"});
    let events = [view("a", "u", 0), view("a", "u", 10), view("a", "u", 7200), bot, json!({"post_id": "a"})];
    let folder = Folder::with(&[("e", lines(&events) + "\n{\"a\":\n")]);
    let expected = json!({
        "events": 6, "countable": 2, "skipped": 0, "invalid": 1,
        "rejected": {"no-viewer": 1, "bot": 1, "repeat": 1},
        "posts": [{"post_id": "a", "views": 2, "viewers": 1}],
    });
    assert_eq!(folder.json("count e"), expected);
    assert!(text(&folder.run("count e").stderr).starts_with("e:7: the value is not JSON"));
}

#[test]
fn a_time_that_the_rules_do_not_find_is_pointed_out() {
    let events = lines(&[view("a", "u", 0), view("a", "u", 7200)]);
    let folder = Folder::with(&[("e", events), ("r", format!("[event]\ntime = 'TIMESTAMP'\n{LIMIT}"))]);
    assert_eq!(text(&folder.run("count e").stderr), "");
    assert!(text(&folder.run("count e --rules r").stderr).starts_with("2 views with no time"));
}

#[test]
fn standard_input_counts_like_a_file() {
    let folder = Folder::with(&[("e", SAMPLE)]);
    let piped =
        folder.command("count -").stdin(File::open(folder.0.path().join("e")).unwrap()).output().unwrap();
    assert_eq!(text(&piped.stdout), folder.stdout("count e"));
    assert!(text(&piped.stdout).contains("t3_borrow"));
}

#[test]
fn verdicts_are_the_flagged_events_in_order() {
    let folder = Folder::with(&[("e", lines(&[view("a", "u", 0), view("a", "u", 1)]))]);
    let flagged = folder.stdout("count e --verdicts");
    let flagged: Vec<Value> = flagged.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let verdicts: Vec<_> =
        flagged.iter().map(|event| json!([event["countable"], event["nazar"]["rule"]])).collect();
    assert_eq!(verdicts, [json!([true, null]), json!([false, "repeat"])]);
}

#[test]
fn ranking_by_address_finds_the_farm_in_the_sample() {
    let report = Folder::with(&[("e", SAMPLE)]).json("count e --by ip --limit 1");
    assert_eq!(report["by"]["values"], json!([{"value": "198.18.2.66", "events": 25, "countable": 25}]));
}

#[test]
fn against_shows_the_rule_and_the_post_that_change() {
    let folder = Folder::with(&[("e", SAMPLE), ("new", LIMIT), ("old", "")]);
    let against = &folder.json("count e --rules new --against old")["against"];
    assert_eq!(against["moved"], json!([{"from": "countable", "to": "rejected by farm", "events": 20}]));
    let [post] = against["changed"].as_array().unwrap().as_slice() else { panic!("{against}") };
    assert_eq!(post["post_id"], "t3_rye");
    assert_eq!(post["old_views"].as_u64().unwrap() - post["views"].as_u64().unwrap(), 20);
    assert!(folder.stdout("count e --rules old --against old").contains("No verdict changes."));
}

#[test]
fn a_shadow_rule_is_reported_and_changes_no_count() {
    let folder = Folder::with(&[("e", SAMPLE), ("shadow", &format!("{LIMIT}shadow = true"))]);
    let report = folder.json("count e --rules shadow");
    assert_eq!(report["shadow"], json!({"farm": 20}));
    assert_eq!(report["posts"], folder.json("count e")["posts"]);
}

#[test]
fn the_configured_rules_apply_unless_others_are_given() {
    let folder = Folder::with(&[("e", SAMPLE), ("r", LIMIT), ("none", ""), ("c", "nazar.rules = 'r'")]);
    assert_eq!(folder.json("count e --config c")["rejected"]["farm"], 20);
    assert_eq!(folder.json("count e --config c --rules none")["rejected"]["farm"], Value::Null);
}

#[test]
fn odd_ids_are_kept_whole_and_printed_harmlessly() {
    let mut ids = ["\u{1b}[2J", "a\nb", "a b", "{\"x\"}", "\u{7f}\u{9b}31m", "\u{202e}cba", "🦀"];
    let folder = Folder::with(&[("e", lines(&ids.map(|id| view(id, id, 0))))]);
    for line in ["count e", "count e --json", "count e --verdicts", "count e --by viewer"] {
        let printed = folder.stdout(line);
        assert!(
            !printed.contains(['\u{1b}', '\u{7f}', '\u{9b}', '\u{202e}']) && !printed.contains("a\nb"),
            "{line}"
        );
    }
    ids.sort_unstable();
    assert_eq!(
        folder.json("count e")["posts"],
        json!(ids.map(|id| json!({"post_id": id, "views": 1, "viewers": 1})))
    );
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = Folder::with(&[("e", SAMPLE.repeat(20))]);
    let mut child =
        folder.command("count e --verdicts").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
