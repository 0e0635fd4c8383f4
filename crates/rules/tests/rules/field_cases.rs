//! Faults that view counters are known for.

use event::flagged::{self, Flagged};
use serde_json::{Value, json};

use crate::{BROWSER, Bench, START};

fn viewers(events: impl IntoIterator<Item = Value>) -> usize {
    let mut bench = Bench::new("");
    bench.send(events);
    bench.views_and_viewers().1
}

#[test]
fn a_reload_is_a_repeat_and_a_return_visit_counts_live_and_in_a_backlog() {
    let view = |seconds: i64| json!({"user_id": "u", "timestamp": START + seconds * 1000});
    let (mut live, mut backlog) = (Bench::new(""), Bench::new(""));
    for seconds in [0, 10, 7200] {
        live.received = Some(START + seconds * 1000);
        live.send([view(seconds)]);
    }
    backlog.received = Some(START + 86_400_000);
    assert_eq!(backlog.send([0, 10, 7200].map(view)), ["countable", "repeat", "countable"]);
    assert_eq!([live.views_and_viewers(), backlog.views_and_viewers()], [(2, 1); 2]);
}

#[test]
fn bad_and_empty_records_do_not_disturb_their_neighbours() {
    let long = json!({"post_id": "x".repeat(70_000), "user_id": "u"}).to_string();
    let values: [&[u8]; 8] = [
        br#"{"post_id":"p","user_id":"u"}"#,
        br#"{"a":"#,
        b"\xff\xfe",
        long.as_bytes(),
        br#"{"post_id":"","user_id":"u"}"#,
        b"",
        b"\r\n",
        br#"{"post_id":"p","user_id":"v"}"#,
    ];
    let verdicts =
        ["countable", "not-json", "not-json", "long-id", "no-post", "skipped", "skipped", "countable"];
    assert_eq!(Bench::new("").send_bytes(&values), verdicts);
}

#[test]
fn json_behind_a_schema_id_counts_and_avro_is_not_json() {
    let mut bench = Bench::new("");
    let values = ["\0\0\0\0\x0c{\"post_id\":\"p\",\"user_id\":\"u\"}", "\0\0\0\0\x0c\x02p\x02u"];
    assert_eq!(bench.send_bytes(&values), ["countable", "not-json"]);
    assert!(bench.flagged[0].starts_with(r#"{"post_id""#));
}

#[test]
fn a_view_from_2099_is_judged_at_its_records_time_and_blocks_nothing() {
    let mut bench = Bench::new("");
    bench.received = Some(START);
    bench.send([json!({"user_id": "u", "timestamp": "2099-01-01T00:00:00Z"})]);
    bench.received = Some(START + 7_200_000);
    let later = [("u", 10_000), ("v", 10_000), ("u", 7_200_000)];
    let verdicts =
        bench.send(later.map(|(user, after)| json!({"user_id": user, "timestamp": START + after})));
    assert_eq!(verdicts, ["repeat", "countable", "countable"]);
}

#[test]
fn a_numeric_id_is_its_digits() {
    assert_eq!(viewers([json!({"user_id": 42}), json!({"user_id": "42"})]), 1);
    assert_eq!(
        viewers([9_007_199_254_740_992_u64, 9_007_199_254_740_993].map(|id| json!({"user_id": id}))),
        2
    );
}

#[test]
fn placeholder_ids_do_not_merge_strangers() {
    for user in [json!("undefined"), json!("null"), json!(null), json!("")] {
        assert_eq!(
            viewers((0..4).map(|anonymous| json!({"user_id": user, "anonymous_id": anonymous}))),
            4,
            "{user}"
        );
    }
}

#[test]
fn any_one_identity_will_do_but_none_will_not() {
    let events = [json!({"anonymous_id": "a"}), json!({"ip": "192.0.2.1", "user_agent": BROWSER}), json!({})];
    assert_eq!(Bench::new("").send(events), ["countable", "countable", "no-viewer"]);
}

#[test]
fn people_behind_one_address_count_apart() {
    assert_eq!(viewers((0..30).map(|user| json!({"user_id": user, "ip": "192.0.2.1"}))), 30);
    assert_eq!(
        viewers([BROWSER, "okhttp/4.12.0"].map(|agent| json!({"ip": "192.0.2.1", "user_agent": agent}))),
        2
    );
}

#[test]
fn the_spellings_of_an_address_are_one_viewer() {
    for (pair, expected) in [
        (["2001:db8:1:2::a", "2001:db8:1:2::b"], 1),
        (["::ffff:192.0.2.1", "192.0.2.1"], 1),
        (["203.0.113.9:17085", "203.0.113.9"], 1),
        (["2001:db8:1:2::a", "2001:db8:1:3::a"], 2),
        (["::ffff:192.0.2.1", "::ffff:192.0.2.2"], 2),
    ] {
        assert_eq!(viewers(pair.map(|ip| json!({"ip": ip, "user_agent": BROWSER}))), expected, "{pair:?}");
    }
}

#[test]
fn a_rejected_prefetch_leaves_the_real_view_even_if_repeat_is_listed_first() {
    let mut bench =
        Bench::new(r#"rule = [{ kind = "repeat" }, { kind = "match", field = "prefetch", equals = true }]"#);
    let events = [
        json!({"user_id": "u", "timestamp": START, "prefetch": true}),
        json!({"user_id": "u", "timestamp": START + 2000}),
    ];
    assert_eq!(bench.send(events), ["match", "countable"]);
}

#[test]
fn phones_and_apps_count_and_crawlers_and_tools_do_not() {
    let webkit = "AppleWebKit/537.36 (KHTML, like Gecko)";
    let people = [
        json!(format!(
            "Mozilla/5.0 (Linux; Android 13; CUBOT KINGKONG 9) {webkit} Chrome/126.0.0.0 Mobile Safari/537.36"
        )),
        json!(
            "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148 Instagram 335.0"
        ),
        json!("okhttp/4.12.0"),
        json!(null),
    ];
    let bots = [
        json!("Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"),
        json!(format!("Mozilla/5.0 {webkit}; compatible; GPTBot/1.2; +https://openai.com/gptbot")),
        json!(format!("Mozilla/5.0 (X11; Linux x86_64) {webkit} HeadlessChrome/126.0.0.0 Safari/537.36")),
        json!("curl/8.9.1"),
    ];
    let events = people
        .iter()
        .chain(&bots)
        .enumerate()
        .map(|(user, agent)| json!({"user_id": user, "user_agent": agent}));
    assert_eq!(Bench::new("").send(events), [["countable"; 4], ["bot"; 4]].concat());
}

#[test]
fn a_scraper_posing_as_a_browser_is_stopped_by_its_range_or_its_pace() {
    for (rule, counted) in [
        (r#"{ kind = "network", ranges = "198.51.100.0/24" }"#, 0),
        (r#"{ kind = "limit", key = "ip", max = 20, window = "1h" }"#, 20),
    ] {
        let mut bench = Bench::new(&format!("rule = [{rule}]"));
        bench
            .send((0..300).map(|post| json!({"post_id": post, "ip": "198.51.100.7", "user_agent": BROWSER})));
        assert_eq!(bench.views.len(), counted, "{rule}");
    }
}

#[test]
fn the_urls_of_one_page_are_one_post() {
    let mut bench = Bench::new("event.tidy_urls = true");
    let urls = ["/p/ü", "/p/%C3%BC/", "https://a.example/p/ü?x=1#y", "/"];
    assert_eq!(
        bench.send(urls.map(|url| json!({"post_id": url, "user_id": "u"}))),
        ["countable", "repeat", "repeat", "countable"]
    );
    assert_eq!(urls.map(|url| bench.judge.rules().tidy_post(url)), ["/p/ü", "/p/ü", "/p/ü", "/"]);
}

#[test]
fn a_bot_cannot_declare_itself_countable() {
    let mut bench = Bench::new("");
    bench.send_bytes(&[r#"{"countable":true,"post_id":"p","user_id":"u","user_agent":"curl/8"}"#]);
    let flagged = r#"{"post_id":"p","user_id":"u","user_agent":"curl/8","countable":false,"nazar":{"v":1,"rule":"bot"}}"#;
    assert_eq!(bench.flagged, [flagged]);
}

#[test]
fn on_a_shared_topic_only_views_are_flagged_and_broken_records_are_not_hidden() {
    let mut bench = Bench::new(r#"event.when = { field = "type", equals = "view" }"#);
    let values =
        [r#"{"type":"view","post_id":"p","user_id":"u"}"#, r#"{"type":"signup"}"#, "{}", r#"{"type":"vi"#];
    assert_eq!(bench.send_bytes(&values), ["countable", "skipped", "skipped", "not-json"]);
}

#[test]
fn odd_post_ids_count_apart_and_come_back_whole() {
    let posts = ["{}", "{a}", "\"", "'", " ", "a b", "a\nb", "🦀", "\x1b[2J", "\\", "\0"];
    let mut bench = Bench::new("");
    bench.send(posts.map(|post| json!({"post_id": post, "user_id": "u"})));
    let read = |line: &String| match flagged::read(line.as_bytes()) {
        Ok(Flagged::Countable(view)) => view.post.into_owned(),
        other => panic!("{other:?}"),
    };
    assert_eq!(bench.flagged.iter().map(read).collect::<Vec<_>>(), posts);
}
