//! Rules files as people type and save them.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::{Bench, parse, parse_with};

const EXAMPLE: &str = include_str!("../../../../examples/rules.toml");

fn mistakes(toml: &str) -> Vec<String> {
    parse_with(toml.as_bytes(), &[]).expect_err("mistakes").0
}

fn saved_in_many_ways(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', " \r\n"));
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(to_bytes).collect();
    [text.trim_end().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), windows.into_bytes()]
}

#[test]
fn every_mistake_is_listed_at_once_with_its_line_and_remedy() {
    let toml = r#"[event]
pots = "id"
time_unit = "days"
ip = "a..b"

[[rule]]
name = "repeat"
kind = "repeat"
window = "10"

[[rule]]
name = "repeat"
kind = "limit"
max = "5"
windw = "1h"

[[rule]]
kind = "bot"

[[rule]]
name = "own views"
kind = "match"
field = "user"
pattern = "(a"
when = "rust"
unless = { field = "staff", colour = 1 }

[[rule]]
kind = "network"
ranges = [
  "192.0.2.0/24",
  "192.0.2.0/33",
]
ranges_file = "gone.txt"

[[test]]
event = { post_id = "a" }
expect = "repaet"

[[rules]]
"#;
    assert_eq!(mistakes(toml).join("\n"), include_str!("mistakes.txt").trim_end());
}

#[test]
fn a_slip_in_the_syntax_gets_one_message_with_its_remedy() {
    for (line, remedy) in [
        ("window = 30m", r#"window = "30m""#),
        ("window: \"30m\"", "write key = value"),
        ("window = “30m”", "curly quotes"),
        ("window\u{a0}= \"30m\"", "no-break"),
        ("shadow = True", "shadow = true"),
        ("// half an hour", "comment with #"),
        ("kind = \"bots\"", "keep one"),
        (r#"name = "^\d+""#, "single quotes"),
        ("window = 30", r#"write "30s" or "30m""#),
        ("window = \"1 year\"", "too long"),
        ("window = \"0s\"", "too short"),
        ("name = \"countable\"", "choose another"),
    ] {
        let mistakes = mistakes(&format!("[[rule]]\nkind = \"repeat\"\n{line}\n"));
        assert!(
            matches!(&mistakes[..], [only] if only.starts_with("rules.toml:3: ") && only.contains(remedy)),
            "{mistakes:?}"
        );
    }
}

#[test]
fn a_slip_in_the_syntax_hides_no_other_mistake() {
    let mistakes = mistakes(
        "[[rule]]\nkind = \"repeat\"\nwindow = 30m\n[[rule]]\nkind = \"bots\"\nalow = []\nshadow = no\n",
    );
    let lines: Vec<_> = mistakes.iter().map(|mistake| mistake.split(':').nth(1).unwrap()).collect();
    assert_eq!(lines, ["3", "6", "7"]);
}

#[test]
fn a_rules_file_may_be_saved_in_any_usual_way() {
    for bytes in saved_in_many_ways(EXAMPLE) {
        assert_eq!(parse_with(&bytes, &[]).unwrap().run_tests(), parse(EXAMPLE).run_tests());
    }
    let latin1 = parse_with(b"\n# caf\xe9\n", &[]).unwrap_err();
    assert_eq!(latin1.0, ["rules.toml:2: this is not UTF-8 text; save the file as UTF-8"]);
}

#[test]
fn a_list_file_may_be_saved_in_any_usual_way() {
    let toml = b"rule = [{ kind = 'match', field = 'user', in_file = 'ids' }, { kind = 'network', ranges_file = 'nets' }]";
    let ranges = saved_in_many_ways("; from a feed\n192.0.2.0/24 ; SBL1\n\n  2001:db8::1 # one host\n");
    for (ids, ranges) in saved_in_many_ways("zoë\n# why\n\n\tb#1\n").iter().zip(&ranges) {
        let mut bench = Bench::with(parse_with(toml, &[("ids", ids), ("nets", ranges)]).unwrap());
        let users = ["zoë", "b#1", "# why"].map(|user| json!({"user_id": user}));
        assert_eq!(bench.send(users), ["match", "match", "countable"]);
        assert_eq!(bench.send(["192.0.2.1", "2001:db8::1"].map(|ip| json!({"ip": ip}))), ["network"; 2]);
    }
}

#[test]
fn a_wrong_list_file_gives_its_first_lines_without_quoting_them() {
    let list = format!("192.0.2.0/24\n{}", "203.0.113.9/33\n".repeat(500));
    let toml = b"rule = [{ kind = 'network', ranges_file = 'nets' }]";
    let mistakes = parse_with(toml, &[("nets", list.as_bytes())]).unwrap_err().0;
    assert_eq!(mistakes.len(), 11);
    assert!(mistakes[0].starts_with("nets:2: ") && mistakes[10].starts_with("nets: 490 more"));
    assert!(!mistakes.concat().contains("203.0.113.9"));
}

#[test]
fn what_is_allowed_but_doubtful_gets_a_remark() {
    let toml = b"[[rule]]\nkind = 'limit'\nkey = 'address'\nmax = 1\nwindow = '1h'\nunless = { field = 'user', in_file = 'ids' }";
    let rules = parse_with(toml, &[("ids", b"# none yet\n")]).unwrap();
    for remark in ["no repeat rule", r#"write "ip""#, "has no entries"] {
        assert!(rules.remarks().iter().any(|it| it.contains(remark)), "{remark} in {:?}", rules.remarks());
    }
    assert_eq!(parse("").remarks(), [""; 0]);
}

#[test]
fn a_path_that_looks_like_a_slip_gets_a_remark() {
    let remarks = |key| {
        let limit = format!("{{ kind = 'limit', key = '{key}', max = 1, window = '1h' }}");
        parse(&format!("rule = [{{ kind = 'repeat' }}, {limit}]")).remarks().concat()
    };
    for (key, meant) in [("veiwer", r#""viewer""#), ("IP", r#""ip""#), ("ip, post", r#"["ip", "post"]"#)] {
        assert!(remarks(key).contains(&format!("write {meant}")), "{key}");
    }
    assert_eq!(["id", "user", ".users", ".user", "user_id"].map(remarks), [""; 5]);
}

#[test]
fn a_failing_test_says_where_and_how() {
    let rules = parse(
        r#"[[test]]
name = "twice"
steps = [
  { event = { post_id = "a", user_id = "u" }, expect = "countable", post = "b" },
  { event = { post_id = "a", user_id = "u" }, expect = "countable" },
  { event = { post_id = "a", user_id = "v" }, expect = "countable", time = 5 },
  { event = { post_id = "a", user_id = "w" }, expect = "countable", shadow = "bot" },
  { event = "[]", expect = "skipped" },
]
[[test]]
event = { post_id = "a", user_id = "u" }
expect = "countable""#,
    );
    let report = rules.run_tests();
    assert_eq!(report.passed, 1);
    assert_eq!(
        report.failures,
        [
            r#"rules.toml:4: test "twice": steps: expected post "b", got "a""#,
            r#"rules.toml:5: test "twice": steps: expected "countable", got "repeat""#,
            r#"rules.toml:6: test "twice": steps: expected time 5000, got 0"#,
            r#"rules.toml:7: test "twice": steps: expected shadow ["bot"], got []"#,
            r#"rules.toml:8: test "twice": steps: expected "skipped", got "invalid": the value is JSON but not an object; send one event per record"#,
        ]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_mistyped_file_loads_whole_or_gets_messages_with_a_line_and_a_remedy(
        at: Index,
        deleted in 0..4_usize,
        typed in select(vec!["", "\"", "'", "[", "]", "{", "}", "=", ",", ".", "\n", "\r", " ", "x", "0", "é", "\\", "\x1b"]),
    ) {
        let (mut toml, at) = (EXAMPLE.to_owned(), at.index(EXAMPLE.len() - deleted));
        toml.replace_range(at..at + deleted, typed);
        match parse_with(toml.as_bytes(), &[]) {
            Ok(rules) => prop_assert_eq!(rules.names().count(), 7),
            Err(mistakes) => for mistake in mistakes.0 {
                prop_assert!(mistake.starts_with("rules.toml:") && mistake.contains("; "), "{}", mistake);
                prop_assert!(!mistake.contains(char::is_control), "{:?}", mistake);
            },
        }
    }
}
