//! `viewctl adjust` and `viewctl remove`, while the services run.

use harness::{Program, Site, redis_client, shared_servers};
use redis::Commands;
use serde_json::json;

use crate::history::{MIDNIGHT, readers, running};

/// Has both services read their topics again from the start, as new groups.
fn replay(site: &mut Site) {
    site.scale_both(0);
    for program in Program::BOTH.map(Program::name) {
        site.set(&format!("{program}.group"), format!("{}.{program}-again", site.namespace));
    }
    site.scale_both(1);
    site.settle();
}

#[test]
fn an_offset_is_set_once_however_often_it_is_sent_and_counting_goes_on() {
    let mut site = running(Site::shared(), 1);
    let day = MIDNIGHT;
    site.send(&readers("a", 10, day));
    for _ in 0..2 {
        site.viewctl(&["adjust", "a", "--views", "5,000", "--viewers", "700"]);
        site.settle();
        assert_eq!(site.count("a"), (5010, 710));
    }
    site.send(&readers("a", 2, day + 1));
    site.settle();
    assert_eq!(site.count("a"), (5012, 712));

    site.viewctl(&["adjust", "a", "--views", "-8", "--viewers", "-9"]);
    site.viewctl(&["adjust", "b", "--views", "-8"]);
    site.settle();
    assert_eq!(
        (site.count("a"), site.tables.count("b").unwrap_or_default().views),
        (harness::Count { views: 4, viewers: 3 }, 0)
    );
    assert_eq!(
        site.viewctl_json(&["get", "a", "--live"])["posts"][0]["views"],
        4,
        "Redis has the offset too"
    );

    replay(&mut site);
    assert_eq!(site.count("a"), (4, 3));
    assert_eq!(site.tables.history(), [(("a".into(), day), 12)].into(), "an offset belongs to no hour");
}

#[test]
fn a_file_carries_in_the_counts_of_many_posts() {
    let mut site = running(Site::shared(), 2);
    let rows: String = (1..=5000).map(|post| format!("p{post},{},{post}\n", 2 * post)).collect();
    site.write("old.csv", format!("post_id,views,viewers\n{rows}"));
    site.send(&readers("p7", 1, MIDNIGHT));
    site.viewctl(&["adjust", "--file", "old.csv"]);
    site.settle();
    let counts = site.tables.counts();
    assert_eq!(counts.len(), 5000);
    for post in 1..=5000 {
        let viewed = i64::from(post == 7);
        assert_eq!(counts[&format!("p{post}")], (2 * post + viewed, post + viewed), "p{post}");
    }
}

#[test]
fn a_removed_post_leaves_no_trace_and_no_replay_brings_it_back() {
    let mut site = running(Site::shared(), 1);
    let day = MIDNIGHT;
    site.send(&[readers("gone", 9, day), readers("kept", 2, day)].concat());
    site.viewctl(&["adjust", "gone", "--views", "100"]);
    site.settle();
    assert_eq!(site.count("gone"), (109, 9));

    let assert_is_gone = |site: &Site| {
        assert_eq!(site.tables.counts().into_keys().collect::<Vec<_>>(), ["kept"]);
        assert_eq!(site.tables.history(), [(("kept".into(), day), 2)].into());
        assert_eq!(site.tables.lists(), [(("rust".into(), day), vec![("kept".into(), 2)])].into());
        assert!(site.tables.sketches().keys().all(|(post, ..)| post == "kept"));
        let live = &site.viewctl_json(&["get", "gone", "--live"])["posts"];
        assert_eq!(live, &json!([{"post_id": "gone", "views": 0, "viewers": 0, "updated_at": null}]));
        let mut redis = redis_client(shared_servers().redis);
        let keys: Vec<String> = redis.keys(format!("{}:*:view*:gone", site.namespace)).unwrap();
        assert!(keys.iter().all(|key| redis.pfcount(key) == Ok(0)), "{keys:?}");
    };
    site.viewctl(&["remove", "gone"]);
    site.settle();
    assert_is_gone(&site);
    replay(&mut site);
    assert_is_gone(&site);

    site.send(&readers("gone", 1, day + 1));
    site.settle();
    assert_eq!(site.count("gone"), (1, 1), "later views count from zero");
    assert_eq!(site.tables.history()[&("gone".into(), day)], 1);
    assert_eq!(site.tables.lists()[&("rust".into(), day)], [("kept".into(), 2), ("gone".into(), 1)]);
}
