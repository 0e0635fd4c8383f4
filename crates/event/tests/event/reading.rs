use event::{
    Event, Field, Invalid, MAX_COMMUNITY_BYTES, MAX_DEPTH, MAX_EVENT_BYTES, MAX_ID_BYTES, Mapping, Record,
    Role, Source, TimeUnit, parse_address, parse_time,
};

use crate::{record, view, view_with};

fn reason(value: &(impl AsRef<[u8]> + ?Sized)) -> Option<&'static str> {
    view(value).err().map(|invalid| invalid.reason())
}

fn text_at(paths: &[&str], json: &str) -> Vec<Option<String>> {
    let mut mapping = Mapping::default();
    let fields: Vec<_> = paths.iter().map(|path| mapping.field(&[path.parse().expect("a path")])).collect();
    let record = record(json);
    let event = Event::read(&mapping, &record).expect("an event");
    fields.iter().map(|field| event.text(field).map(String::from)).collect()
}

#[test]
fn wrapping_and_spelling_do_not_change_an_event() {
    let clean = view(r#"{"post_id":"a/ü","user_id":"42","timestamp":1700000000000}"#).unwrap();
    for spelling in [
        "\u{feff}{\"post_id\":\"a/ü\",\"user_id\":\"42\",\"timestamp\":1700000000000}",
        "\0\0\0\0\x0c{\"post_id\":\"a/ü\",\"user_id\":\"42\",\"timestamp\":1700000000000}",
        " {\r\n\t\"post_id\" : \"a/ü\" ,\n \"user_id\" : 42 , \"timestamp\" : 1.7e12 } \r\n",
        r#"{"post\u005fid":"a\/\u00fc","user_id":42.0,"timestamp":"1700000000"}"#,
        r#"{"post_id":"old","user_id":"42","timestamp":1700000000000,"post_id":"a/ü"}"#,
        r#"{"\ud83d":"cut \ud83d","n":1e999,"post_id":"a/ü","user_id":"42","timestamp":1700000000000}"#,
    ] {
        assert_eq!(view(spelling).as_ref(), Ok(&clean), "{spelling}");
    }
}

#[test]
fn ids_with_half_a_surrogate_pair_count_and_stay_apart() {
    let [one, other] =
        [r#"{"post_id":"\ud83d","user_id":"\ud83d"}"#, r#"{"post_id":"\ud83e","user_id":"\ud83e"}"#]
            .map(|json| view(json).unwrap());
    assert_ne!(one.post, other.post);
    assert_ne!(one.viewer, other.viewer);
}

#[test]
fn unreadable_records_name_their_reason() {
    assert_eq!(reason(r#"{"a":"#), Some("not-json"));
    assert_eq!(reason(r#"{"post_id":"a"}{"post_id":"b"}"#), Some("not-json"));
    assert_eq!(reason("{\"post_id\":\"a\",\"raw\nline\":1}"), Some("not-json"));
    assert_eq!(reason(b"\xff\xfe"), Some("not-json"));
    assert_eq!(reason(b"\0\0\0\0\x0c\x0ct3_abc\x02"), Some("not-json"));
    assert_eq!(reason(r#"[{"post_id":"a"}]"#), Some("not-object"));
    for post in [r#""""#, "null", "{}", r#"["a"]"#] {
        assert_eq!(reason(&format!(r#"{{"post_id":{post}}}"#)), Some("no-post"), "{post}");
    }
    assert_eq!(reason(r#"{"post_id":"a","timestamp":"01/02/2024"}"#), Some("bad-time"));
}

#[test]
fn no_reason_quotes_the_record() {
    for value in [
        r#""secret""#,
        r#"{"user_id":"secret"}"#,
        r#"{"user_id":secret}"#,
        r#"{"post_id":1,"timestamp":"secret"}"#,
    ] {
        assert!(!view(value).unwrap_err().to_string().contains("secret"), "{value}");
    }
}

#[test]
fn each_limit_admits_its_value_and_refuses_one_more() {
    let sized = |bytes| format!(r#"{{"post_id":"a","x":"{}"}}"#, "x".repeat(bytes - 22));
    let post = |bytes| format!(r#"{{"post_id":"{}"}}"#, "x".repeat(bytes));
    let user = |bytes| format!(r#"{{"post_id":"a","user_id":"{}"}}"#, "x".repeat(bytes));
    let nested =
        |depth| format!(r#"{{"post_id":"a","x":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    let limits: [(&dyn Fn(usize) -> String, _, _); 4] = [
        (&sized, MAX_EVENT_BYTES, "too-large"),
        (&post, MAX_ID_BYTES, "long-id"),
        (&user, MAX_ID_BYTES, "long-id"),
        (&nested, MAX_DEPTH, "too-deep"),
    ];
    for (event, limit, past) in limits {
        assert_eq!((reason(&event(limit)), reason(&event(limit + 1))), (None, Some(past)));
    }
}

#[test]
fn brackets_in_text_or_side_by_side_are_not_depth() {
    let json = format!(r#"{{"post_id":"a","x":"\"{}","y":[{}0]}}"#, "[".repeat(500), "{},".repeat(500));
    assert_eq!(reason(&json), None);
}

#[test]
fn a_long_community_is_left_out_and_the_view_is_kept() {
    let has_community = |bytes| {
        view(&format!(r#"{{"post_id":"a","community":"{}"}}"#, "c".repeat(bytes)))
            .unwrap()
            .community
            .is_some()
    };
    assert_eq!((has_community(MAX_COMMUNITY_BYTES), has_community(MAX_COMMUNITY_BYTES + 1)), (true, false));
}

#[test]
fn paths_reach_into_objects_and_arrays_and_past_other_types() {
    let json = r#"{"a":{"b":{"c":1},"l":[{"x":"p"},[true]]},"s":"\ud800","n":1e999,"d.e":2,"z":null}"#;
    let found = text_at(
        &["a.b", "a.b.c", "$.a.l.0.x", "a.l.1.0", r"d\.e", "d.e", "s.t", "n.t", "z.t", "a.l.2"],
        json,
    );
    let expected = [None, Some("1"), Some("p"), Some("true"), Some("2"), None, None, None, None, None];
    assert_eq!(found, expected.map(|text| text.map(String::from)));
}

#[test]
fn a_repeated_key_replaces_everything_under_it() {
    assert_eq!(text_at(&["a.b", "a.c"], r#"{"a":{"b":1},"a":{"c":2}}"#), [None, Some("2".into())]);
    assert_eq!(text_at(&["a.b"], r#"{"a":{"b":1},"a":null}"#), [None]);
}

#[test]
fn a_fallback_is_tried_when_a_value_is_unusable() {
    let mapping = Mapping::new(|role| {
        Some(
            [format!("{}1", role.name()), format!("{}2", role.name())]
                .map(|key| Source::Path(vec![key]))
                .into(),
        )
    });
    let json = r#"{"post1":"","post2":"a","user1":"undefined","user2":"u","time1":"soon","time2":1700000000,
                   "ip1":"unknown","ip2":"192.0.2.1"}"#;
    let record = record(json);
    let event = Event::read(&mapping, &record).unwrap();
    let texts =
        [Role::Post, Role::User, Role::Time, Role::Ip].map(|role| event.text(&Field::Role(role)).unwrap());
    assert_eq!(texts, ["a", "u", "1700000000000", "192.0.2.1"]);
}

#[test]
fn binary_keys_are_distinct_posts() {
    let mapping = Mapping::new(|role| (role == Role::Post).then(|| vec![Source::Key]));
    let post = |key| view_with(&mapping, Record { key: Some(key), ..record("{}") }).unwrap().post;
    assert_ne!(post(b"\0\0\0\xfe"), post(b"\0\0\0\xff"));
}

/// Stored sketches depend on these very numbers, which the reference XXH3 library also gives.
#[test]
fn the_three_kinds_of_viewer_have_digests_that_differ_and_never_change() {
    let viewer =
        |key: &str| view(&format!(r#"{{"post_id":"a","{key}":"192.0.2.1"}}"#)).unwrap().viewer.unwrap();
    let digests = [0x61cf_7c07_881d_c934, 0xb2a6_351a_9038_cd51, 0x08fc_5ff2_7bd1_8591];
    assert_eq!(["user_id", "anonymous_id", "ip"].map(viewer), digests);
}

#[test]
fn addresses_are_read_as_servers_log_them() {
    for (written, address) in [
        (" 192.0.2.1 ", Some("192.0.2.1")),
        ("192.0.2.1:443, 10.0.0.1", Some("192.0.2.1")),
        ("[::ffff:192.0.2.1]:80", Some("192.0.2.1")),
        ("[2001:DB8::1]", Some("2001:db8::1")),
        ("fe80::1%eth0", Some("fe80::1")),
        ("192.0.x.x", None),
        ("", None),
    ] {
        assert_eq!(parse_address(written).map(|it| it.to_string()).as_deref(), address, "{written}");
    }
}

#[test]
fn an_event_may_lead_its_record_by_five_minutes_and_no_more() {
    const RECEIVED: i64 = 1_700_000_000_000;
    let time = |written: String| {
        let json = format!(r#"{{"post_id":"a","timestamp":{written}}}"#);
        view_with(&Mapping::default(), Record { timestamp: Some(RECEIVED), ..record(&json) }).unwrap().time
    };
    assert_eq!(time((RECEIVED + 300_000).to_string()), RECEIVED + 300_000);
    assert_eq!(time((RECEIVED + 300_001).to_string()), RECEIVED);
    for unusable in ["null", "-5", "1e999", "\"NaN\"", "\"2023-01-01\"", "\"0001-01-01T00:00:00Z\"", "true"] {
        assert_eq!(time(unusable.to_owned()), RECEIVED, "{unusable}");
    }
}

#[test]
fn a_set_unit_overrides_the_guess_and_fractions_keep_their_milliseconds() {
    let units = [TimeUnit::Auto, TimeUnit::Seconds, TimeUnit::Millis, TimeUnit::Micros, TimeUnit::Nanos];
    assert_eq!(
        units.map(|unit| parse_time("7000000", unit).unwrap()),
        [7_000_000_000, 7_000_000_000, 7_000_000, 7_000, 7]
    );
    assert_eq!(parse_time("1700000000.123", TimeUnit::Auto), Some(1_700_000_000_123));
}

#[test]
fn a_missing_post_names_where_it_was_looked_for() {
    assert_eq!(view("{}"), Err(Invalid::NoPost(r#""post_id""#.into())));
}
