//! Seeded, so that a failure comes back on every run. `serde_json::Value` is the oracle.

use event::flagged::{self, Flagged};
use event::{Event, Mapping, Record, Source, TimeUnit, parse_time};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value, json};

use crate::{admit, record};

const KEYS: [&str; 7] = ["a", "b", "0", "1", "countable", "nazar", "\"{\\"];

fn text() -> impl Strategy<Value = String> {
    vec(prop_oneof![any::<char>(), select(vec!['"', '\\', '{', '}', '\n', '\0'])], 1..12)
        .prop_map(String::from_iter)
}

fn members(value: impl Strategy<Value = Value>) -> impl Strategy<Value = Map<String, Value>> {
    btree_map(select(&KEYS[..]).prop_map(String::from), value, 0..6).prop_map(Map::from_iter)
}

fn object() -> impl Strategy<Value = Map<String, Value>> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map_into(),
        any::<i64>().prop_map_into(),
        text().prop_map_into()
    ];
    members(leaf.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![vec(inner.clone(), 0..3).prop_map_into(), members(inner).prop_map_into()]
    }))
}

fn spell(object: &Map<String, Value>, pretty: bool) -> String {
    let object = Value::Object(object.clone());
    if pretty { format!("{object:#}\n") } else { object.to_string() }
}

fn tidying() -> Mapping {
    let mut mapping = Mapping::default();
    mapping.tidy_urls = true;
    mapping
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn one_pass_finds_what_a_full_parse_finds(
        object in object(),
        pretty: bool,
        paths in vec(vec(select(&KEYS[..]).prop_map(String::from), 1..4), 1..20),
    ) {
        let mut mapping = Mapping::default();
        let fields: Vec<_> = paths.iter().map(|path| mapping.field(&[Source::Path(path.clone())])).collect();
        let json = spell(&object, pretty);
        let record = record(&json);
        let (event, object) = (Event::read(&mapping, &record)?, Value::Object(object));
        for (path, field) in paths.iter().zip(&fields) {
            let value = object.pointer(&format!("/{}", path.join("/"))).unwrap_or(&Value::Null);
            let text = match value {
                Value::String(text) => Some(text.clone()),
                Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
                _ => None,
            };
            prop_assert_eq!((event.text(field).map(String::from), event.has(field)), (text, !value.is_null()));
        }
    }

    #[test]
    fn a_flagged_event_is_the_raw_one_with_a_verdict_that_reads_back(
        mut object in object(),
        pretty: bool,
        (post, community) in (text(), text()),
        (time, received) in (0..200_000_000_000_000_i64, 0..200_000_000_000_000_i64),
    ) {
        object.extend([("post_id", json!(post)), ("community", json!(community)), ("timestamp", json!(time))].map(|(key, value)| (key.to_owned(), value)));
        let (json, mapping) = (spell(&object, pretty), Mapping::default());
        let record = Record { timestamp: Some(received), ..record(&json) };
        let (out, view) = admit(&mapping, record)?;
        prop_assert_eq!(&view.post, &post);
        prop_assert_eq!(flagged::read(&out)?, Flagged::Countable(view));

        let event = Event::read(&mapping, &record)?;
        prop_assert!(out.len() + post.len() <= flagged::most_bytes(event.object(), &event.view()?));

        let mut rejected = Vec::new();
        flagged::write_rejected(event.object(), "bot", ["x", "y"].into_iter(), &mut rejected);
        prop_assert_eq!(flagged::read(&rejected)?, Flagged::Rejected);
        object.insert("countable".into(), false.into());
        object.insert("nazar".into(), json!({"v": 1, "rule": "bot", "shadow": ["x", "y"]}));
        prop_assert_eq!(serde_json::from_slice::<Map<_, _>>(&rejected)?, object);
    }

    #[test]
    fn a_damaged_event_is_refused_or_flagged_as_valid_json(
        mut object in object(),
        damage in vec((any::<Index>(), prop_oneof![any::<u8>(), select(&b"\"\\{}[],: "[..])]), 1..3),
    ) {
        object.insert("post_id".into(), "a".into());
        let mut bytes = spell(&object, false).into_bytes();
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        let mut mapping = Mapping::default();
        mapping.field(&[Source::Path(vec!["a".into(), "b".into()])]);
        let is_json = |bytes| str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
        match admit(&mapping, record(&bytes)) {
            Ok((out, view)) => {
                prop_assert!(serde_json::from_slice::<serde::de::IgnoredAny>(&out).is_ok());
                prop_assert_eq!(flagged::read(&out)?, Flagged::Countable(view));
            }
            Err(invalid) => prop_assert_eq!(invalid.reason() == "not-json", !is_json(&bytes)),
        }
    }

    #[test]
    fn tidying_twice_changes_nothing_more(url in "(https://h|/|a)(/|%|%2f|%25|%C3|%BC|%3A|4|1|ü|:|\\?|#){0,10}") {
        let mapping = tidying();
        let once = mapping.tidy_post(&url);
        prop_assert_eq!(mapping.tidy_post(&once), &*once);
    }

    #[test]
    fn every_spelling_of_a_time_is_that_time(millis in 100_000_000_000..4_000_000_000_000_i64, minutes in -720..720) {
        let time = jiff::Timestamp::from_millisecond(millis)?;
        let offset = jiff::tz::Offset::from_seconds(minutes * 60)?;
        for spelling in [
            format!("{}.{:03}", millis / 1000, millis % 1000),
            format!("{millis}"),
            format!("{millis}999"),
            format!("{millis}999999"),
            time.to_string(),
            time.display_with_offset(offset).to_string(),
            time.strftime("%F %T%.6f").to_string(),
        ] {
            prop_assert_eq!(parse_time(&spelling, TimeUnit::Auto), Some(millis), "{}", spelling);
        }
    }
}
