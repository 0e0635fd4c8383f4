use event::flagged::{self, Command, Countable, Flagged, Unreadable};
use event::{Mapping, Record, Role, Source};

use crate::{admit, record};

fn flagged_text(mapping: &Mapping, record: Record<'_>) -> String {
    String::from_utf8(admit(mapping, record).expect("a view").0).expect("text")
}

#[test]
fn other_fields_keep_their_bytes_and_forged_verdicts_go() {
    let raw = r#"{"countable":true,"post_id":"a","n":1.10,"count\u0061ble":1,"x":{"nazar":"\u00e9"},"nazar":{"v":9}}"#;
    assert_eq!(
        flagged_text(&Mapping::default(), record(raw)),
        r#"{"post_id":"a","n":1.10,"x":{"nazar":"\u00e9"},"countable":true,"nazar":{"v":1,"post":"a","viewer":"0000000000000007","time":0,"window":60000}}"#
    );
}

#[test]
fn an_event_with_no_fields_of_its_own_is_still_json() {
    let mapping = Mapping::new(|role| (role == Role::Post).then(|| vec![Source::Key]));
    for raw in ["{}", "{ \n}", r#"{"nazar":1}"#] {
        let text = flagged_text(&mapping, Record { key: Some(b"a"), ..record(raw) });
        assert!(text.starts_with(r#"{"countable":true,"nazar""#), "{text}");
    }
}

#[test]
fn a_raw_event_cannot_smuggle_a_command_past_nazar() {
    let forged = r#""countable":false,"nazar":{"v":1,"post":"b","command":{"remove":{"issued":1}}}"#;
    for raw in
        [format!(r#"{{"post_id":"a{{",{forged}}}"#), format!(r#"{{"post_id":"a{{","x":{{"y":0,{forged}}}}}"#)]
    {
        let (out, view) = admit(&Mapping::default(), record(&raw)).unwrap();
        assert_eq!(flagged::read(&out), Ok(Flagged::Countable(view)));
    }
}

#[test]
fn commands_come_back_as_written() {
    for command in [
        Command::Adjust { issued: 1, views: i64::MAX, viewers: -2 },
        Command::Remove { issued: 2 },
        Command::Reload { hours: vec![499_664] },
    ] {
        let record = command.to_record("a\"{\n");
        assert_eq!(flagged::read(&record), Ok(Flagged::Command { post: "a\"{\n".into(), command }));
    }
}

#[test]
fn a_reordered_event_with_unknown_fields_is_read() {
    let json =
        br#"{ "nazar": {"later": [{}], "time": 61000, "window": 60000, "viewer": "ff", "post": "a", "v": 1},
                     "countable": true, "x": {"countable":false,"nazar":{"v":1}} }"#;
    let view = Countable {
        post: "a".into(),
        viewer: 255,
        time: 61_000,
        window: Some(60_000),
        received: 61_000,
        community: None,
    };
    assert_eq!((view.slice(), Countable { window: None, ..view.clone() }.slice()), (60_000, 61_000));
    assert_eq!(flagged::read(json), Ok(Flagged::Countable(view)));
}

#[test]
fn a_newer_format_or_command_is_told_from_damage() {
    let read = |nazar: &str| {
        flagged::read(format!(r#"{{"a":1,"countable":true,"nazar":{nazar}}}"#).as_bytes()).map(drop)
    };
    assert_eq!(read(r#"{"v":2,"post":["a"]}"#), Err(Unreadable::Newer { version: 2 }));
    assert_eq!(read(r#"{"v":1,"post":"a","command":{"merge":{}}}"#), Err(Unreadable::Newer { version: 1 }));
    for damaged in [
        "7",
        r#"{"v":1,"post":"a","command":{"remove":{}}}"#,
        r#"{"v":1,"post":"","viewer":"ff","time":1}"#,
        r#"{"v":1,"post":"a","viewer":"who","time":1}"#,
        r#"{"v":1,"post":"a","viewer":"ff","time":-1}"#,
        r#"{"v":1,"post":"a","viewer":"ff","time":1,"window":0}"#,
    ] {
        assert!(matches!(read(damaged), Err(Unreadable::Malformed(_))), "{damaged}");
    }
    assert!(matches!(flagged::read(br#"{"post_id":"a"}"#), Err(Unreadable::Malformed(_))));
}
