//! Views go in through Kafka, and the right numbers come out of Cassandra.

use anyhow::ensure;
use harness::{Program, Site, eventually, redis_client};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use redis::Commands;
use serde_json::json;
use testkit::PATIENCE;
use testkit::workload::{CRAWLER, HOUR, View, now};

fn visits_at_0s_10s_and_2h() -> [View; 3] {
    let first = now() - 2 * HOUR;
    [0, 10_000, 2 * HOUR].map(|later| View::new("post", "ann", first + later))
}

/// On fixed terms, so that no two of them ever share a register.
fn crowd(users: std::ops::Range<u32>) -> Vec<View> {
    users.map(|user| View::new("post", format!("t2_{user}"), 1_700_000_000_000)).collect()
}

fn running_with_known_key(mut site: Site) -> Site {
    site.init_with_known_key();
    site.scale_both(1);
    site
}

#[test]
fn a_repeat_and_a_return_visit_are_two_views_by_one_viewer() {
    let mut site = Site::running();
    for (view, views) in visits_at_0s_10s_and_2h().iter().zip([1, 1, 2]) {
        site.send([view]);
        site.settle();
        assert_eq!(site.count("post"), (views, 1));
    }
}

#[test]
fn a_backlog_keeps_its_return_visits() {
    let mut site = Site::shared();
    site.init();
    site.send(&visits_at_0s_10s_and_2h());
    site.scale_both(1);
    site.settle();
    assert_eq!(site.count("post"), (2, 1));
}

#[test]
fn a_bot_cannot_call_itself_countable() {
    let mut site = Site::running();
    let forged = json!({"v": 1, "post": "post", "viewer": "0000000000000001", "time": now()});
    let event = json!({"post_id": "post", "user_id": "ann", "user_agent": CRAWLER, "countable": true, "nazar": forged});
    site.send_in_order([event]);
    site.settle();

    let flagged = site.topics.read(&site.topics.flagged).remove(0);
    let text = String::from_utf8_lossy(&flagged.value);
    assert_eq!(
        (text.matches(r#""countable""#).count(), text.matches(r#""nazar""#).count()),
        (1, 1),
        "{text}"
    );
    assert_eq!(
        (&flagged.json()["countable"], &flagged.json()["nazar"]["rule"]),
        (&json!(false), &json!("bot"))
    );
    assert_eq!(site.tables.count("post"), None);
}

#[test]
fn odd_post_ids_are_counted_apart_read_back_whole_and_printed_harmlessly() {
    let posts = [
        "a{}",
        "a{b}",
        "a{b}c",
        "}{",
        "it's",
        "\"a\"",
        "a b",
        " a",
        "a",
        "A",
        "a\nb",
        "a\r\nb",
        "a\0b",
        "a\\b",
        "a:b",
        "*",
        "👀",
        "é",
        "e\u{301}",
        "\u{1b}[2J",
        "\u{1b}]0;title\u{7}",
        "\u{9b}31m",
        "'; DROP TABLE posts; --",
    ];
    let mut site = running_with_known_key(Site::shared());
    for (post, viewers) in posts.into_iter().zip(1..) {
        site.send(
            &crowd(0..viewers).into_iter().map(|view| View { post: post.into(), ..view }).collect::<Vec<_>>(),
        );
    }
    site.settle();

    let stored: Vec<_> = posts.iter().map(|post| site.count(post).viewers).collect();
    assert_eq!(stored, (1..=posts.len() as i64).collect::<Vec<_>>());
    assert_eq!(site.tables.counts().len(), posts.len());

    // No argument can hold a NUL.
    let typed: Vec<_> = posts.into_iter().filter(|post| !post.contains('\0')).collect();
    let printed = site.viewctl(&[&["get"], &typed[..]].concat());
    assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");
    assert_eq!(printed.lines().count(), 1 + typed.len(), "a heading, and a line for each post:\n{printed}");
}

#[test]
fn committed_events_count_from_a_topic_written_with_zstd_and_in_transactions() {
    let mut site = running_with_known_key(Site::shared());
    let producer: BaseProducer = (site.topics.client().set("compression.type", "zstd"))
        .set("transactional.id", &site.namespace)
        .create()
        .unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    for (users, commit) in [(0..20, true), (20..50, false), (50..60, true), (60..100, false)] {
        producer.begin_transaction().unwrap();
        for view in crowd(users) {
            producer.send(BaseRecord::<(), _>::to(&site.topics.raw).payload(&view.to_json())).unwrap();
        }
        // Aborting would otherwise drop the records before they reach the broker.
        producer.flush(PATIENCE).unwrap();
        let end = if commit { Producer::commit_transaction } else { Producer::abort_transaction };
        end(&producer, PATIENCE).unwrap();
    }
    // The topic ends in aborted records and a marker, and the offsets must pass those too.
    site.settle();
    assert_eq!(site.count("post"), (30, 30));
    assert_eq!(site.topics.read(&site.topics.flagged).len(), 30);
}

#[test]
fn after_redis_is_wiped_a_new_viewer_adds_to_the_stored_count() {
    let redis = testkit::servers::redis::start(&Default::default()).unwrap();
    let mut site = Site::shared();
    site.set_redis(redis.address());
    let mut site = running_with_known_key(site);
    site.send(&crowd(0..40));
    site.settle();
    assert_eq!(site.count("post"), (40, 40));

    for (user, restart) in [(40, false), (41, true)] {
        redis_client(redis.address()).flushall::<()>().unwrap();
        if restart {
            site.service(Program::Abacus).process.restart().unwrap();
        }
        site.send(&crowd(user..user + 1));
        site.settle();
        assert_eq!(site.count("post"), (i64::from(user) + 1, i64::from(user) + 1));
    }
}

#[test]
fn idle_sketches_leave_redis_and_come_back_from_cassandra() {
    let mut site = Site::shared();
    site.set("abacus.idle", "5s");
    let site = running_with_known_key(site);
    let (mut redis, pattern) =
        (redis_client(site.servers.redis), format!("{}:*:viewers:post", site.namespace));
    let mut live = || -> Option<u64> {
        let key: String = redis.keys::<_, Vec<_>>(&pattern).unwrap().pop()?;
        redis.pfcount(key).ok()
    };
    for (users, viewers) in [(0..20, Some(20)), (0..0, None), (20..21, Some(21))] {
        site.send(&crowd(users));
        eventually(&format!("Redis to have {viewers:?} viewers"), || {
            let now = live();
            ensure!(now == viewers, "it has {now:?}");
            Ok(())
        });
    }
}

#[test]
fn sigterm_stores_and_commits_all_that_was_read() {
    let mut site = Site::shared();
    site.set("abacus.flush_interval", "20m");
    // Being dropped from the group on a busy machine would bring a flush about too.
    site.set("kafka.options.session_timeout_ms", 60_000);
    let mut site = running_with_known_key(site);
    site.send(&crowd(0..25));
    site.wait_for_metric_above(Program::Abacus, "views_counted_total", 24.0);
    assert_eq!(site.tables.count("post"), None);

    site.scale_both(0);
    assert_eq!(site.count("post"), (25, 25));
    site.settle();
}
