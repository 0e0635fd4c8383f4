//! G8: who viewed is in Kafka, for a bounded time, and nowhere else.

use std::fs;

use ::redis::Commands;
use event::Viewer;
use harness::{Program, Raw, Site, eventually, redis_client};
use serde_json::json;
use testkit::servers::redis::{self, Options};

const USER: &str = "user-7f3a9c51";
const COOKIE: &str = "cookie-be20d4a6";
const ADDRESS: &str = "198.51.100.237";
const PASSWORD: &str = "password-5d1e88b0";

const RULES: &str = "
    [[rule]]
    name = 'repeat'
    kind = 'repeat'
    window = '30m'
    [[rule]]
    name = 'farm'
    kind = 'limit'
    key = ['ip', 'user']
    max = 5
    window = '1h'
    [[rule]]
    name = 'scraper'
    kind = 'limit'
    key = 'ip'
    max = 50
    window = '1h'";

/// The ids, and the unkeyed digests that anyone could work out from them, as bytes and as hex.
fn personal_data() -> Vec<Vec<u8>> {
    let digests = [Viewer::User(USER.into()), Viewer::Anonymous(COOKIE.into())].map(|viewer| viewer.digest());
    let digests =
        digests.into_iter().flat_map(|digest| [digest.to_be_bytes(), digest.to_le_bytes()].map(Vec::from));
    let plain: Vec<_> = [USER, COOKIE, ADDRESS].map(Vec::from).into_iter().chain(digests).collect();
    let hex = |bytes: &Vec<u8>| bytes.iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect();
    plain.iter().map(hex).chain(plain.clone()).collect()
}

#[track_caller]
fn assert_holds_none(place: &str, bytes: &[u8], forbidden: &[Vec<u8>]) {
    for text in forbidden {
        let found = bytes.windows(text.len()).any(|window| window == text);
        assert!(!found, "{place} holds {}", text.escape_ascii());
    }
}

#[test]
fn redis_cassandra_logs_and_metrics_hold_no_viewer_and_no_secret() {
    let settings = vec!["rdbcompression no".into(), format!("user views on >{PASSWORD} ~* +@all")];
    let mut redis = redis::start(&Options { settings, ..Options::default() }).unwrap();
    let mut site = Site::shared();
    site.set("redis.url", format!("redis://views:{PASSWORD}@{}", redis.address()));
    site.set("log.level", "trace");
    site.set_rules(RULES);
    site.start();

    let events = [
        json!({"post_id": "post", "user_id": USER, "ip": ADDRESS, "community": "rust"}).into(),
        json!({"post_id": "post", "user_id": USER, "ip": ADDRESS}).into(),
        json!({"post_id": "post", "anonymous_id": COOKIE, "ip": ADDRESS}).into(),
        json!({"post_id": "post", "ip": ADDRESS}).into(),
        json!({"user_id": USER, "ip": ADDRESS}).into(),
        Raw::bytes(format!(r#"{{"post_id":"post","user_id":{USER}"#)),
    ];
    site.send_in_order(events.clone());
    site.topics.send_to(
        &site.topics.flagged,
        [Raw::bytes(format!(r#"{{"countable":"{USER}","nazar":"{ADDRESS}"}}"#))],
    );
    site.settle();
    assert_eq!(site.count("post"), (3, 3));
    let forbidden = personal_data();

    let mut client = redis_client(redis.address());
    for key in client.keys::<_, Vec<Vec<u8>>>("*").unwrap() {
        assert!(client.pttl::<_, i64>(&key).unwrap() > 0, "{} never expires", key.escape_ascii());
    }
    redis::call(redis.address(), "SAVE").unwrap();
    let snapshot = fs::read(redis.folder().join("dump.rdb")).unwrap();
    assert!(snapshot.escape_ascii().to_string().contains(":viewers:post"), "the snapshot cannot be searched");
    assert_holds_none("Redis", &snapshot, &forbidden);

    let tables = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = '{keyspace}'";
    for (table,) in site.tables.rows::<(String,)>(tables, ()) {
        for (row,) in site.tables.rows::<(String,)>(&format!("SELECT JSON * FROM {{keyspace}}.{table}"), ()) {
            assert_holds_none(&table, row.as_bytes(), &forbidden);
        }
    }

    // An outage has the services describe the server, and the work that is held up.
    redis.process.kill().unwrap();
    site.send_in_order(events);
    eventually("Nazar to miss Redis", || site.service(Program::Nazar).held_up_by(common::Server::Redis));
    let hash_key: String = site.tables.hash_key().iter().map(|byte| format!("{byte:02x}")).collect();
    let forbidden = [forbidden, vec![PASSWORD.into(), hash_key.into()]].concat();
    for service in &site.services {
        assert_holds_none("a log", service.process.log().as_bytes(), &forbidden);
        for path in ["/metrics", "/readyz"] {
            assert_holds_none(path, service.get(path).unwrap().1.as_bytes(), &forbidden);
        }
    }
}

#[test]
fn init_bounds_how_long_kafka_keeps_whole_events() {
    let mut site = Site::shared();
    // Not the broker's own default, which would prove nothing.
    site.set("kafka.retention", "3d");
    site.init();
    for topic in [&site.topics.flagged, &site.topics.dead] {
        assert_eq!(site.topics.setting(topic, "retention.ms"), "259200000");
        assert_eq!(site.topics.setting(topic, "cleanup.policy"), "delete");
    }
}
