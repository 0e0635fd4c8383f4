//! G1: every raw record ends as a flagged event, a dead letter or a skip, and none stalls a partition.

use event::{MAX_DEPTH, MAX_EVENT_BYTES, MAX_ID_BYTES};
use harness::{Program, Raw, Site};
use serde_json::json;

fn view(user: &str) -> Raw {
    json!({"post_id": "post", "user_id": user}).into()
}

/// A view of exactly this many bytes.
fn view_of_size(user: &str, bytes: usize) -> Raw {
    let padded = |padding| json!({"post_id": "post", "user_id": user, "padding": "x".repeat(padding)});
    padded(bytes - padded(0).to_string().len()).into()
}

/// Each dead letter's offset in the raw topic, and its reason.
fn dead_letters(site: &Site) -> Vec<(i64, String)> {
    let letters = site.topics.read(&site.topics.dead).into_iter();
    let mut letters: Vec<_> = letters.map(|it| (it.origin().1, it.headers["nazar.reason"].clone())).collect();
    letters.sort();
    letters.dedup();
    letters
}

#[test]
fn unreadable_records_become_dead_letters_with_their_bytes_origin_and_reason() {
    let mut site = Site::running();
    let records = [
        view("ann"),
        Raw::bytes(r#"{"a":"#),
        Raw::bytes([0xFF, 0xFE]),
        json!({"post_id": "p".repeat(70_000), "user_id": "ann"}).into(),
        json!({"post_id": "", "user_id": "ann"}).into(),
        view("bob"),
    ];
    site.send_in_order(records.clone());
    site.settle();

    assert_eq!(site.count("post"), (2, 2));
    let reasons = ["not-json", "not-json", "long-id", "no-post"].map(String::from);
    assert_eq!(dead_letters(&site), (1..).zip(reasons).collect::<Vec<_>>());
    for letter in site.topics.read(&site.topics.dead) {
        let (partition, offset) = letter.origin();
        assert_eq!((&letter.headers["nazar.topic"], partition), (&site.topics.raw, 0));
        assert!(Some(letter.value) == records[offset as usize].value, "the bytes of record {offset}");
    }
}

#[test]
fn tombstones_and_empty_values_are_skipped_and_the_offsets_move_on() {
    let mut site = Site::running();
    site.send_in_order([view("ann"), Raw::default(), Raw::bytes(""), view("bob")]);
    site.settle();
    assert_eq!(site.count("post"), (2, 2));
    assert_eq!(site.metric(Program::Nazar, r#"views_events_total{verdict="skipped"}"#), 2.0);

    site.send_in_order([Raw::default()]);
    site.settle();
    assert_eq!(dead_letters(&site), []);
}

#[test]
fn an_event_that_is_too_large_once_flagged_is_a_dead_letter_and_uses_up_no_window() {
    const TOPIC_LIMIT: usize = 100_000;
    let mut site = Site::shared();
    for topic in [&site.topics.raw, &site.topics.flagged] {
        site.topics.create(topic, 2, &[("max.message.bytes", &TOPIC_LIMIT.to_string())]);
    }
    site.start();
    // One at a time, since the limit is on a producer's batch.
    for record in
        [view_of_size("ann", TOPIC_LIMIT - 100), view("ann"), view_of_size("bob", TOPIC_LIMIT - 2000)]
    {
        site.send_in_order([record]);
    }
    site.settle();
    assert_eq!(dead_letters(&site), [(0, "too-large".into())]);
    assert_eq!(site.count("post"), (2, 2));
}

#[test]
fn an_event_at_each_limit_counts_and_one_past_it_is_a_dead_letter() {
    let mut site = Site::shared();
    for topic in [&site.topics.raw, &site.topics.flagged] {
        site.topics.create(topic, 2, &[("max.message.bytes", "5000000")]);
    }
    site.start();
    let nested = |user: &str, depth: usize| {
        let (open, close) = ("[".repeat(depth - 1), "]".repeat(depth - 1));
        Raw::bytes(format!(r#"{{"post_id":"post","user_id":"{user}","nest":{open}{close}}}"#))
    };
    let longest_post = "p".repeat(MAX_ID_BYTES);
    site.send_in_order([
        view_of_size("ann", MAX_EVENT_BYTES + 1),
        view(&"u".repeat(MAX_ID_BYTES + 1)),
        nested("bob", MAX_DEPTH + 1),
        nested("bob", 400_000),
        view_of_size("ann", MAX_EVENT_BYTES),
        view(&"u".repeat(MAX_ID_BYTES)),
        nested("bob", MAX_DEPTH),
        json!({"post_id": longest_post, "user_id": "ann"}).into(),
    ]);
    site.settle();

    let reasons = ["too-large", "long-id", "too-deep", "too-deep"].map(String::from);
    assert_eq!(dead_letters(&site), (0..).zip(reasons).collect::<Vec<_>>());
    assert_eq!((site.count("post").views, site.count(&longest_post).views), (3, 1));
}
