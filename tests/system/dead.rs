//! Dead letters: listing them, and having them judged again.

use harness::{Program, Raw, Site};
use serde_json::{Value, json};
use testkit::workload::{HOUR, days_ago};

use crate::rules::{RELOADED, change};

/// Each reason with its number of open letters.
fn listed(site: &Site) -> Value {
    let report = site.viewctl_json(&["dead", "list"]);
    report["reasons"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| json!([group["reason"], group["letters"]]))
        .collect()
}

#[test]
fn letters_are_judged_again_after_a_fix_at_their_own_time_and_count_once() {
    let mut site = Site::shared();
    site.set_rules("");
    site.init_with_known_key();
    site.scale_both(1);
    // One reader comes twice, two hours apart by Kafka's clock alone, and reloads once.
    let times = [days_ago(1), days_ago(1) + 10, days_ago(1) + 2 * HOUR];
    site.send_in_order(times.map(|time| Raw {
        headers: vec![("user".into(), "u".into())],
        timestamp: Some(time),
        ..json!({"page": "a"}).into()
    }));
    site.send_in_order([Raw::bytes(b"\xff\x1b[2J")]);
    site.settle();
    assert_eq!(listed(&site), json!([["no-post", 3], ["not-json", 1]]));
    let text = site.viewctl(&["dead", "list", "--reason", "not-json"]);
    assert!(
        text.contains("partition 0, offset 3")
            && text.contains(r"\xff\u{1b}[2J")
            && !text.contains("no-post"),
        "{text}"
    );

    site.viewctl(&["dead", "resend"]);
    site.settle();
    assert_eq!(listed(&site), json!([["no-post", 3], ["not-json", 1]]), "nothing is fixed yet");

    change(&mut site, RELOADED, |site| site.set_rules("[event]\npost = 'page'\nuser = 'header:user'"));
    site.viewctl(&["dead", "resend", "--reason", "no-post"]);
    site.viewctl(&["dead", "resend", "--reason", "no-post"]);
    site.settle();
    assert_eq!(listed(&site), json!([["not-json", 1]]));
    assert_eq!(site.topics.read(&site.topics.flagged).len(), 3);
    assert_eq!(
        site.tables.history().into_keys().map(|(_, hour)| hour).collect::<Vec<_>>(),
        [times[0], times[2]]
    );
    assert_eq!(site.count("a"), (2, 1));

    // A replay meets each view again: in the raw topic, and in both of its resent copies.
    site.scale(Program::Nazar, 0);
    site.set("nazar.group", format!("{}.again", site.namespace));
    site.scale(Program::Nazar, 1);
    site.settle();
    assert_eq!(site.metric(Program::Nazar, r#"views_events_total{verdict="countable"}"#), 6.0);
    assert_eq!(site.count("a"), (2, 1));
    assert_eq!(listed(&site), json!([["not-json", 1]]));
    assert_eq!(site.topics.ends(&site.topics.raw).values().sum::<i64>(), 4, "the raw topic is left alone");
}

#[test]
fn records_too_large_for_the_other_topics_stall_nothing() {
    let mut site = Site::shared();
    site.topics.create(&site.topics.raw, 1, &[]);
    site.topics.create(&site.topics.flagged, 1, &[("max.message.bytes", "2000")]);
    site.topics.create(&site.topics.dead, 1, &[("max.message.bytes", "4000")]);
    site.scale(Program::Nazar, 1);
    // Random, so that compression saves none of them.
    let padding = |bytes| std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect::<String>();
    site.send_in_order(
        [2500, 9000, 1400].map(|bytes| json!({"post_id": "a", "user_id": "u", "pad": padding(bytes)})),
    );
    site.wait_for_commits(Program::Nazar);

    assert_eq!(site.topics.read(&site.topics.flagged)[0].json()["countable"], true);
    let letters = site.topics.read(&site.topics.dead);
    assert_eq!(
        letters.iter().map(|it| it.headers.contains_key("nazar.truncated")).collect::<Vec<_>>(),
        [false, true]
    );
    assert_eq!(site.metric(Program::Nazar, r#"views_dead_letters_total{reason="too-large"}"#), 2.0);
    let said = site.run("viewctl", &["dead", "resend"]).stderr;
    assert!(said.contains("Resent 1 letter") && said.contains("Left 1 letter"), "{said}");
}
