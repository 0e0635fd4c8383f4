//! What each kind of rule catches, and the near misses that it lets pass.

use std::net::{IpAddr, Ipv4Addr};

use event::Record;
use ipnet::IpNet;
use serde_json::{Value, json};

use crate::{BROWSER, Bench, START, parse, parse_with};

/// Checks a `match` rule on the field `x`.
fn assert_matches(test: &str, caught: &[Value], passed: &[Value]) {
    let mut bench = Bench::new(&format!(r#"rule = [{{ kind = "match", field = "x", {test} }}]"#));
    for (values, verdict) in [(caught, "match"), (passed, "countable")] {
        for value in values {
            assert_eq!(bench.send([json!({"user_id": "u", "x": value})]), [verdict], "{test} on {value}");
        }
    }
}

#[test]
fn each_test_on_a_field_catches_its_values_only() {
    assert_matches(
        "equals = 42",
        &[json!(42), json!("42"), json!(42.0)],
        &[json!(420), json!([42]), json!(null)],
    );
    assert_matches("equals = true", &[json!(true), json!("true")], &[json!(false), json!("True"), json!(1)]);
    assert_matches(r#"equals_field = "user""#, &[json!("u")], &[json!("v"), json!(null)]);
    assert_matches(r#"equals_field = "absent""#, &[], &[json!(null), json!("")]);
    assert_matches(r#"in = ["a", 7]"#, &[json!("a"), json!(7)], &[json!("ab"), json!(null)]);
    assert_matches("in = []", &[], &[json!("a")]);
    assert_matches(
        r"pattern = ['^\d+$', '(?i)spam']",
        &[json!(12), json!("SPAMMER")],
        &[json!("1a"), json!(null)],
    );
    assert_matches(
        "missing = true",
        &[json!(null), json!("")],
        &[json!(0), json!(false), json!({}), json!([])],
    );
    assert_matches("missing = false", &[json!(0), json!({})], &[json!(null)]);
    assert_matches(
        "below = 2",
        &[json!(1.99), json!("-3")],
        &[json!(2), json!("NaN"), json!("short"), json!(null)],
    );
    assert_matches("above = 1.5, below = 3", &[json!(2)], &[json!(1.5), json!(3)]);
    assert_matches(r#"ranges = "10.0.0.0/8""#, &[json!("10.1.2.3:80")], &[json!("11.0.0.0"), json!("ten")]);
}

#[test]
fn when_needs_every_condition_and_unless_needs_one() {
    let mut bench = Bench::new(
        r#"[[rule]]
        kind = "match"
        field = "user"
        missing = false
        when = [{ field = "a", equals = 1 }, { field = "b", equals = 1 }]
        unless = [{ field = "c", equals = 1 }, { field = "d", equals = 1 }]"#,
    );
    let events = [[1, 1, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0], [1, 1, 0, 1]];
    let verdicts =
        bench.send(events.map(|[a, b, c, d]| json!({"user_id": "u", "a": a, "b": b, "c": c, "d": d})));
    assert_eq!(verdicts, ["match", "countable", "countable", "countable", "countable"]);
}

#[test]
fn a_listed_post_is_tidied_like_the_events() {
    let mut bench = Bench::new(
        "event.tidy_urls = true\nrule = [{ kind = 'match', field = 'post', in = ['https://a.example/p/'] }]",
    );
    assert_eq!(bench.send([json!({"post_id": "/p?x", "user_id": "u"})]), ["match"]);
}

#[test]
fn a_file_of_100_000_overlapping_ranges_agrees_with_a_plain_search() {
    let mut random = fastrand::Rng::with_seed(1);
    let ranges: Vec<_> = (0..100_000)
        .map(|_| IpNet::new(Ipv4Addr::from_bits(random.u32(..)).into(), random.u8(14..=32)).unwrap())
        .collect();
    let file: String = ranges.iter().map(|range| format!("{range}\n")).collect();
    let toml = b"rule = [{ kind = 'network', ranges_file = 'r.txt' }]";
    let mut bench = Bench::with(parse_with(toml, &[("r.txt", file.as_bytes())]).unwrap());
    for range in &ranges[..100] {
        let [IpAddr::V4(first), IpAddr::V4(last)] = [range.network(), range.broadcast()] else {
            unreachable!()
        };
        let (first, last) = (first.to_bits(), last.to_bits());
        for edge in [first.wrapping_sub(1), first, last, last.wrapping_add(1)] {
            let address = IpAddr::from(Ipv4Addr::from_bits(edge));
            let verdict =
                if ranges.iter().any(|range| range.contains(&address)) { "network" } else { "countable" };
            assert_eq!(bench.send([json!({"ip": address.to_string()})]), [verdict], "{address}");
        }
    }
}

#[test]
fn the_two_families_of_address_stay_apart_but_wrapped_ipv4_is_ipv4() {
    let mut bench = Bench::new("rule = [{ kind = 'network', ranges = ['::/0', '::ffff:192.0.2.0/120'] }]");
    let verdicts =
        bench.send(["2001:db8::1", "192.0.2.9", "::ffff:192.0.2.9", "192.0.3.9"].map(|ip| json!({"ip": ip})));
    assert_eq!(verdicts, ["network", "network", "network", "countable"]);
}

#[test]
fn age_is_measured_against_the_record() {
    let mut bench = Bench::new("rule = [{ kind = 'age', older_than = '1h' }]");
    bench.received = Some(START);
    let verdicts =
        bench.send([3_600_000, 3_600_001].map(|age| json!({"user_id": "u", "timestamp": START - age})));
    assert_eq!(verdicts, ["countable", "age"]);
}

#[test]
fn bots_rules_do_not_share_cached_verdicts_and_evictions_change_none() {
    let mut bench = Bench::new(
        "rule = [{ kind = 'bots', name = 'lax', allow = 'curl/' }, { kind = 'bots', name = 'strict', deny = 'v(1' }]",
    );
    let agent = |number: usize| {
        [format!("curl/{number}"), format!("{BROWSER} {number}"), format!("{BROWSER} V(1{number}")]
    };
    let verdicts =
        bench.send((0..30_000).flat_map(agent).map(|agent| json!({"user_id": "u", "user_agent": agent})));
    assert!(verdicts.chunks(3).all(|three| three == ["strict", "countable", "strict"]));
}

#[test]
fn a_limit_groups_ipv6_by_network_and_spares_events_without_its_key() {
    let mut bench = Bench::new("rule = [{ kind = 'limit', key = 'ip', max = 1, window = '1h' }]");
    let addresses =
        [json!("2001:db8::1"), json!("2001:db8::2"), json!("2001:db8:0:1::1"), json!(null), json!(null)];
    let verdicts = bench.send(addresses.map(|ip| json!({"user_id": "u", "ip": ip})));
    assert_eq!(verdicts, ["countable", "limit", "countable", "countable", "countable"]);
}

#[test]
fn the_parts_of_a_key_do_not_run_together() {
    let mut bench = Bench::new("rule = [{ kind = 'limit', key = ['user', 'post'], max = 1, window = '1h' }]");
    let verdicts =
        bench.send([("ab", "c"), ("a", "bc")].map(|(user, post)| json!({"user_id": user, "post_id": post})));
    assert_eq!(verdicts, ["countable"; 2]);
}

#[test]
fn a_shadow_rule_reports_and_changes_nothing() {
    let mut bench =
        Bench::new("rule = [{ kind = 'bots', shadow = true }, { kind = 'repeat', shadow = true }]");
    let view = |after: i64| json!({"user_id": "u", "user_agent": "curl/8", "timestamp": START + after});
    assert_eq!(bench.send([0, 1].map(view)), ["countable +bots", "countable +bots +repeat"]);
    assert_eq!(bench.views_and_viewers(), (2, 1));
    assert!(bench.flagged[1].ends_with(r#","shadow":["bots","repeat"]}}"#));
}

#[test]
fn a_view_carries_the_longest_window_that_applied() {
    let mut bench = Bench::new(
        "rule = [{ kind = 'repeat', name = 'day', window = '1d', when = { field = 'user', missing = true } },
                 { kind = 'repeat', window = '1m' }]",
    );
    bench.send([json!({"anonymous_id": "a"}), json!({"user_id": "u"})]);
    assert!(
        bench.flagged[0].ends_with(r#""window":86400000}}"#)
            && bench.flagged[1].ends_with(r#""window":60000}}"#)
    );
}

#[test]
fn editing_one_rule_keeps_what_the_others_remember() {
    let rules = |max, window| {
        format!(
            "rule = [{{ kind = 'limit', key = 'post', max = {max}, window = '{window}' }}, {{ kind = 'repeat' }}]"
        )
    };
    let views = |users: &[&str]| users.iter().map(|user| json!({"user_id": user})).collect::<Vec<_>>();
    let mut bench = Bench::new(&rules(1, "1h"));
    assert_eq!(bench.send(views(&["a", "b"])), ["countable", "limit"]);
    bench.reload(&rules(2, "1h"));
    assert_eq!(bench.send(views(&["a", "b", "c"])), ["repeat", "countable", "limit"]);
    bench.reload(&rules(2, "2h"));
    assert_eq!(bench.send(views(&["b", "c"])), ["repeat", "countable"]);
}

#[test]
fn a_probe_reads_a_field_as_a_limit_would() {
    let rules = parse("event.ip = 'context.ip'");
    let record =
        Record { value: br#"{"context":{"ip":"2001:db8::7","os":"x"},"user_id":4}"#, ..Record::default() };
    let read =
        ["ip", "viewer", "context.os", "community"].map(|field| rules.probe(field).unwrap().read(&record));
    assert_eq!(
        read,
        [Some("2001:db8::/64"), Some("user 4"), Some("x"), None].map(|text| text.map(String::from))
    );
}

#[test]
fn headers_are_wanted_only_if_something_reads_one() {
    assert!(!parse("").reads_headers());
    assert!(parse("rule = [{ kind = 'match', field = 'header:purpose', missing = false }]").reads_headers());
}
