//! Tuning the rules of a running Nazar.

use std::os::unix::fs::symlink;
use std::{fs, iter};

use harness::{Program, Raw, Site};
use serde_json::{Value, json};
use testkit::workload::{CRAWLER, HOUR, now};

use crate::history::{MIDNIGHT, iso};

const REPEAT: &str = "[[rule]]\nkind = 'repeat'\n";
const BANNED: &str = "[[rule]]\nname = 'banned'\nkind = 'match'\nfield = 'user'\nin_file = 'banned.txt'\n";
pub const RELOADED: &str = r#"views_rules_reloads_total{result="ok"}"#;
const REFUSED: &str = r#"views_rules_reloads_total{result="failed"}"#;

fn farm(max: u32, shadow: bool) -> String {
    format!(
        "[[rule]]\nname = 'farm'\nkind = 'limit'\nkey = 'ip'\nmax = {max}\nwindow = '1h'\nshadow = {shadow}\n"
    )
}

fn view(user: &str) -> Value {
    json!({"post_id": "a", "user_id": user, "ip": "192.0.2.1", "timestamp": MIDNIGHT})
}

/// Starts Nazar on topics of its own, with no keyspace to wait for.
fn start_nazar(site: &mut Site) {
    for (topic, partitions) in [(&site.topics.raw, 4), (&site.topics.flagged, 1), (&site.topics.dead, 1)] {
        site.topics.create(topic, partitions, &[]);
    }
    site.scale(Program::Nazar, 1);
    site.service(Program::Nazar).wait_until_ready();
}

/// Makes a change to the rules' files, and waits until Nazar has counted it in `metric`.
pub fn change(site: &mut Site, metric: &str, edit: impl FnOnce(&mut Site)) {
    let before = site.metric(Program::Nazar, metric);
    edit(site);
    site.wait_for_metric_above(Program::Nazar, metric, before);
}

/// Sends a view for each user, and gives the verdicts: the rule or `ok`, and `+` for each shadow rule.
fn judge(site: &mut Site, users: &str) -> String {
    let known = site.topics.ends(&site.topics.flagged)[&0] as usize;
    site.send_in_order(users.split(' ').map(view));
    site.wait_for_commits(Program::Nazar);
    let verdict = |event: Value| {
        let shadows = event["nazar"]["shadow"].as_array().map_or(0, Vec::len);
        event["nazar"]["rule"].as_str().unwrap_or("ok").to_owned() + &"+".repeat(shadows)
    };
    let flagged = site.topics.read(&site.topics.flagged);
    flagged[known..].iter().map(|record| verdict(record.json())).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_limit_goes_from_shadow_to_enforcing_and_every_rule_keeps_its_memory() {
    let mut site = Site::shared();
    site.set_rules(&(farm(2, true) + REPEAT));
    start_nazar(&mut site);
    assert_eq!(judge(&mut site, "u1 u2 u3 u1"), "ok ok ok+ repeat");

    change(&mut site, RELOADED, |site| site.set_rules(&format!("{REPEAT}{}", farm(3, false))));
    assert_eq!(judge(&mut site, "u1 u4 u5 u5"), "repeat ok farm farm");

    change(&mut site, RELOADED, |site| site.set_rules(REPEAT));
    assert_eq!(judge(&mut site, "u4 u5"), "repeat ok", "a rejected view starts no window");

    let metrics = [
        (r#"views_events_total{verdict="countable"}"#, 5.0),
        (r#"views_events_total{verdict="rejected",rule="repeat"}"#, 3.0),
        (r#"views_events_total{verdict="rejected",rule="farm"}"#, 2.0),
        (r#"views_shadow_rejections_total{rule="farm"}"#, 1.0),
        ("views_events_total", 10.0),
    ];
    assert_eq!(metrics.map(|(name, _)| (name, site.metric(Program::Nazar, name))), metrics);
    let (_, text) = site.service(Program::Nazar).get("/metrics").unwrap();
    assert!(text.contains("rule=\"no-viewer\"} 0\n"), "a rule has its series before it rejects anything");
}

#[test]
fn a_config_maps_symlink_swap_reloads_the_rules_and_their_lists() {
    // As the kubelet does it: the files are links through `..data`, and only that link is replaced.
    let publish = |site: &Site, version: &str, rules: &str, banned: &str| {
        let at = |name: &str| site.folder().join(name);
        let old = fs::read_link(at("..data"));
        fs::create_dir(at(version)).unwrap();
        fs::write(at(version).join("rules.toml"), rules).unwrap();
        fs::write(at(version).join("banned.txt"), banned).unwrap();
        symlink(version, at("..data_tmp")).unwrap();
        fs::rename(at("..data_tmp"), at("..data")).unwrap();
        old.iter().for_each(|old| fs::remove_dir_all(site.folder().join(old)).unwrap());
    };
    let mut site = Site::shared();
    publish(&site, "..1", REPEAT, "");
    for file in ["rules.toml", "banned.txt"] {
        symlink(format!("..data/{file}"), site.folder().join(file)).unwrap();
    }
    site.set("nazar.rules", "rules.toml");
    start_nazar(&mut site);
    assert_eq!(judge(&mut site, "u1"), "ok");

    change(&mut site, RELOADED, |site| publish(site, "..2", &[BANNED, REPEAT].concat(), "u2\n"));
    assert_eq!(judge(&mut site, "u1 u2"), "repeat banned");
    change(&mut site, RELOADED, |site| publish(site, "..3", &[BANNED, REPEAT].concat(), "u3\n"));
    assert_eq!(judge(&mut site, "u2 u3"), "ok banned");
}

#[test]
fn broken_rules_leave_the_old_ones_in_force_and_stop_a_new_instance() {
    let mut site = Site::shared();
    site.write("banned.txt", "u1");
    site.set_rules(BANNED);
    start_nazar(&mut site);

    let breakages = [
        ("[[rule]]\nkind = 'repeat'\nwindow = '10'", "rules.toml:3: rule: window \"10\" has no unit"),
        ("[[test]]\nevent = { post_id = 'a' }\nexpect = 'countable'", "got \"no-viewer\""),
        (&BANNED.replace("banned.txt", "gone.txt"), "\"gone.txt\" cannot be read"),
    ];
    for (rules, cause) in breakages {
        change(&mut site, REFUSED, |site| site.set_rules(rules));
        site.service(Program::Nazar).wait_for_log(cause);
        let run = site.run("nazar", &[]);
        assert!(run.code == Some(1) && run.stderr.contains(cause), "{run:?}");
    }
    assert_eq!(judge(&mut site, "u1 u2"), "banned ok");
    assert_eq!(site.metric(Program::Nazar, "views_rules_broken"), 1.0);

    change(&mut site, RELOADED, |site| drop(site.write("gone.txt", "u2")));
    assert_eq!(judge(&mut site, "u1 u2"), "ok banned");
    assert_eq!(site.metric(Program::Nazar, "views_rules_broken"), 0.0);
}

#[test]
fn rules_read_kafkas_headers_key_and_time() {
    let mut site = Site::shared();
    site.set_rules("[event]\npost = 'kafka:key'\nwhen = { field = 'header:type', equals = 'view' }");
    start_nazar(&mut site);
    let sent = now() - HOUR;
    site.send_in_order(["click", "view"].map(|kind| Raw {
        key: Some(kind.into()),
        headers: vec![("type".into(), kind.into())],
        timestamp: Some(sent),
        ..json!({"user_id": "u"}).into()
    }));
    site.wait_for_commits(Program::Nazar);
    let [flagged] = &site.topics.read(&site.topics.flagged)[..] else { panic!("one of the two is a view") };
    assert_eq!(
        (&flagged.json()["nazar"]["post"], &flagged.json()["nazar"]["time"]),
        (&json!("view"), &json!(sent))
    );
    assert_eq!(site.metric(Program::Nazar, r#"views_events_total{verdict="skipped"}"#), 1.0);
}

#[test]
fn count_recent_takes_the_newest_records_and_disturbs_nothing() {
    let mut site = Site::shared();
    site.topics.create(&site.topics.raw, 4, &[]);
    // The newest records are all in one partition, under older ones in every partition.
    let record = |post: &str, user: i64, partition, timestamp| Raw {
        partition: Some(partition),
        timestamp: Some(timestamp),
        ..json!({"post_id": post, "user_id": user, "ip": format!("192.0.2.{}", user.min(9))}).into()
    };
    let hour = now() / HOUR * HOUR - HOUR;
    site.topics.send((0..400).map(|user| record("old", user, user as i32 % 4, hour - HOUR + user)));
    site.topics.send((0..50).map(|user| record("new", user, 2, hour + user)));
    site.set_rules(REPEAT);
    site.write("new.toml", farm(10, false) + REPEAT);

    let report = site.viewctl_json(&[
        "count",
        "--recent",
        "50",
        "--rules",
        "new.toml",
        "--against",
        "rules.toml",
        "--by",
        "ip",
    ]);
    assert_eq!(report["posts"], json!([{"post_id": "new", "views": 19, "viewers": 19}]));
    assert_eq!(
        report["against"]["moved"],
        json!([{"from": "countable", "to": "rejected by farm", "events": 31}])
    );
    assert_eq!(report["by"]["values"][0], json!({"value": "192.0.2.9", "events": 41, "countable": 10}));
    assert_eq!(site.viewctl_json(&["count", "--recent", "1000000"])["events"], 450);

    let group = format!("{}.nazar", site.namespace);
    assert_eq!(site.topics.committed(&group, &site.topics.raw).unwrap().len(), 0);
}

/// The steps of "Getting rejected views back" in `docs/rules.md`.
#[test]
fn a_rewind_brings_back_rejected_views_and_counts_no_other_twice() {
    let mut site = Site::shared();
    site.write("banned.txt", "u3\nu4\nu5");
    site.set_rules(&["[[rule]]\nkind = 'bots'\n", BANNED, REPEAT].concat());
    site.init_with_known_key();
    site.scale_both(1);
    let mistake = now() / 1000 * 1000 - HOUR;
    let at = |timestamp, event: Value| Raw { timestamp: Some(timestamp), ..event.into() };
    let crawl = json!({"post_id": "a", "user_id": "u9", "user_agent": CRAWLER});
    site.topics.send(["u0", "u5"].map(|user| at(mistake - 1, view(user))));
    // Otherwise u0's later view could be judged first, and win.
    site.wait_for_commits(Program::Nazar);
    let later = ["u0", "u1", "u1", "u2", "u3", "u3", "u4"].map(view).into_iter().chain(iter::once(crawl));
    site.topics.send(later.map(|event| at(mistake, event)));
    site.settle();
    assert_eq!(site.count("a"), (3, 3));

    change(&mut site, RELOADED, |site| drop(site.write("banned.txt", "# nobody")));
    site.set("nazar.group", format!("{}.nazar-rewind", site.namespace));
    site.set("nazar.start", iso(mistake));
    let rewinder = site.spawn(Program::Nazar, &[]);
    // Both judge this one.
    site.topics.send([view("u6").into()]);
    site.settle();
    assert_eq!(site.viewctl_json(&["status"])["parts"][3]["lag"], 0);
    assert_eq!(site.count("a"), (6, 6), "u3 and u4 are back, and u5 came before the chosen time");
    assert_eq!(rewinder.metric(r#"views_events_total{verdict="countable"}"#), 5.0);
    assert_eq!(rewinder.metric(r#"views_events_total{rule="repeat"}"#), 3.0);
}
