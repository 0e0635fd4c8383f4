//! The operator's commands that need servers. The rest are tested in the crate.

use anyhow::ensure;
use harness::{Program, Raw, Site, eventually};
use serde_json::{Value, json};
use testkit::{free_port, loopback};

use crate::history::{MIDNIGHT, readers, running};
use crate::manual;

/// Whether `status` succeeds, and its parts by name.
fn status(site: &Site) -> (bool, Value) {
    let run = site.run("viewctl", &["status", "--json"]);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(report["ok"], run.code == Some(0));
    let parts = report["parts"].as_array().unwrap().iter();
    (run.code == Some(0), parts.map(|part| (part["name"].as_str().unwrap(), part.clone())).collect())
}

#[test]
fn a_file_that_is_sent_gets_the_counts_that_count_foretold() {
    let mut site = running(Site::shared(), 1);
    site.write("views.jsonl", manual::read("examples/views.jsonl"));
    let foretold = site.viewctl_json(&["count", "views.jsonl"]);
    site.viewctl(&["send", "views.jsonl"]);
    site.settle();

    let posts = foretold["posts"].as_array().unwrap();
    let ids = posts.iter().map(|post| post["post_id"].as_str().unwrap());
    let stored = site.viewctl_json(&["get"].into_iter().chain(ids).collect::<Vec<_>>());
    assert!(posts.len() > 3 && posts.len() == site.tables.counts().len());
    for (post, stored) in posts.iter().zip(stored["posts"].as_array().unwrap()) {
        // The two hash with different keys, so each has an error of its own.
        let is_near = |number| post[number].as_i64().unwrap().abs_diff(stored[number].as_i64().unwrap()) <= 2;
        assert!(
            post["post_id"] == stored["post_id"] && is_near("views") && is_near("viewers"),
            "{post} {stored}"
        );
    }
    let countable = site.metric(Program::Nazar, r#"views_events_total{verdict="countable"}"#);
    assert_eq!(foretold["countable"].as_f64(), Some(countable));
}

#[test]
fn get_tidies_ids_as_nazar_does_and_reads_redis_before_the_flush() {
    let mut site = Site::shared();
    site.set_rules("event.tidy_urls = true");
    site.set("abacus.flush_interval", "1h");
    let mut site = running(site, 1);
    site.send(&readers("/p/%C3%BC/", 3, MIDNIGHT));
    let asked = ["get", "https://a.example/p/ü?x=1#y", "unseen"];
    let unstored =
        |post, count| json!({"post_id": post, "views": count, "viewers": count, "updated_at": null});
    eventually("the views to be in Redis", || {
        let live = site.viewctl_json(&[&asked[..], &["--live"]].concat());
        ensure!(live["posts"] == json!([unstored("/p/ü", 3), unstored("unseen", 0)]), "{live}");
        Ok(())
    });
    assert_eq!(site.viewctl_json(&asked)["posts"][0], unstored("/p/ü", 0));

    site.scale(Program::Abacus, 0);
    let table = site.viewctl(&asked);
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert!(matches!(rows[1][..], ["3", "3", _date, _time, "/p/ü"]), "{table}");
    assert_eq!(rows[2], ["0", "0", "never", "unseen"]);
}

#[test]
fn init_can_be_repeated_and_alters_nothing_that_exists() {
    let mut site = Site::shared();
    site.topics.create(&site.topics.raw, 2, &[("retention.ms", "3600000")]);
    site.init();
    let key = site.tables.hash_key();
    site.set("kafka.partitions", 9);
    site.init();
    assert_eq!(site.tables.hash_key(), key);
    let topics = [&site.topics.raw, &site.topics.flagged, &site.topics.dead];
    assert_eq!(topics.map(|topic| site.topics.ends(topic).len()), [2, 4, 1]);
    assert_eq!(
        topics.map(|topic| site.topics.setting(topic, "retention.ms")),
        ["3600000", "604800000", "604800000"]
    );
}

#[test]
fn status_names_the_part_that_does_not_work() {
    let mut site = Site::shared();
    let (ok, parts) = status(&site);
    assert!(
        !ok && ["kafka", "cassandra"]
            .iter()
            .all(|name| parts[name]["detail"].to_string().contains("viewctl init")),
        "{parts}"
    );

    site.init();
    site.scale(Program::Nazar, 1);
    site.send(&readers("a", 3, MIDNIGHT));
    site.topics.send([Raw::bytes("{")]);
    site.wait_for_commits(Program::Nazar);
    let (ok, parts) = status(&site);
    assert!(!ok && parts["nazar"]["ok"] == true && parts["abacus"]["ok"] == false, "{parts}");
    assert_eq!(
        [&parts["abacus"]["instances"], &parts["abacus"]["lag"], &parts["dead letters"]["letters"]],
        [0, 3, 1]
    );

    site.scale(Program::Abacus, 1);
    site.settle();
    let (ok, parts) = status(&site);
    assert!(ok && parts["abacus"]["instances"] == 1 && parts["abacus"]["lag"] == 0, "{parts}");

    let nobody = loopback(free_port().unwrap());
    site.set_redis(nobody);
    let (ok, parts) = status(&site);
    assert!(!ok && parts["redis"]["detail"].to_string().contains(&nobody.to_string()), "{parts}");
}
