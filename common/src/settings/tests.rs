use std::time::Duration;

use super::*;

fn load(file: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> Result<Settings, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.toml");
    std::fs::write(&path, file).unwrap();
    std::fs::write(folder.path().join("secret"), "hunter2\r\n").unwrap();
    let variables = variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    let prefix = format!("{}/", folder.path().display());
    Settings::load_with(Some(&path), variables).map_err(|mistakes| mistakes.to_string().replace(&prefix, ""))
}

#[test]
fn names_follow_the_namespace_unless_set_alone() {
    let settings = load("[kafka]\nraw_topic = 'events'", &[("VIEWS_NAMESPACE", "my-site")]).unwrap();
    assert_eq!(settings.kafka.raw_topic, "events");
    assert_eq!(settings.kafka.flagged_topic, "my-site.flagged");
    assert_eq!(settings.abacus.group, "my-site.abacus");
    assert_eq!(settings.cassandra.keyspace, "my_site");
    assert_eq!(settings.nazar_redis().prefix, "my-site");
}

#[test]
fn variables_override_the_file() {
    let file = "[abacus]\nflush_interval = '5s'\n[kafka.options]\n'linger.ms' = 1\nclient.rack = 'a'";
    let variables = [
        ("VIEWS_ABACUS__FLUSH_INTERVAL", "2s"),
        ("VIEWS_ABACUS__TOP", "false"),
        ("VIEWS_ABACUS__REDIS__URL", "redis://other"),
        ("VIEWS_KAFKA__BROKERS", "a:1, b:2"),
        ("VIEWS_KAFKA__OPTIONS__LINGER_MS", "7"),
        ("VIEWS_REDIS__PASSWORD", "007"),
        ("VIEWS_NAZAR_PORT", "tcp://127.0.0.1:9101"),
        ("VIEWS_SERVICE_HOST", "127.0.0.1"),
    ];
    let settings = load(file, &variables).unwrap();
    assert_eq!((settings.abacus.flush_interval, settings.abacus.top), (Duration::from_secs(2), false));
    assert_eq!(settings.kafka.brokers, ["a:1", "b:2"]);
    assert_eq!(settings.kafka.options["linger.ms"].expose(), "7");
    assert_eq!(settings.kafka.options["client.rack"].expose(), "a");
    assert_eq!(settings.nazar_redis().password.as_ref().unwrap().expose(), "007");
    assert_eq!(settings.abacus_redis().url.expose(), "redis://other");
}

#[test]
fn files_read_the_same_however_they_are_saved() {
    let text = "\u{feff}[nazar]\r\nstart = 2027-01-02T03:00:00Z\r\n[redis]\r\npassword_file = 'secret'\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let settings = load(bytes, &[]).unwrap();
        assert_eq!(settings.nazar.start, Start::At("2027-01-02T03:00:00Z".parse().unwrap()));
        assert_eq!(settings.redis.password.unwrap().expose(), "hunter2");
    }
}

#[test]
fn a_mistake_names_its_source_and_key() {
    for (file, expected) in [
        ("[abacus]\nflush_interval = 10", r#"config.toml: abacus.flush_interval: "10" has no unit"#),
        ("[abacus.redis]\nuri = 'x'", "config.toml: abacus.redis.uri: there is no such setting"),
        (
            "[redis]\nurl = 'unix:///run/redis.sock'\ncluster = true",
            "config.toml: redis.url: a cluster is reached by host and port",
        ),
        ("[kafka]\npartitions = 'many'", "config.toml: kafka.partitions: it has to be an integer"),
        ("[nazar]\ncached_views = 10000001", "config.toml: nazar.cached_views: it can be 10000000 at most"),
        ("[kafka.options]\nacks = 1", "config.toml: kafka.options.acks: the guarantees rest on it"),
        (
            "[kafka.options]\n'lingr.ms' = 1",
            "config.toml: kafka.options.lingr.ms: No such configuration property",
        ),
        (
            "[cassandra]\nconsistency = 'one'",
            r#"config.toml: cassandra.consistency: "one" could lose counts"#,
        ),
        (
            "[cassandra.tls]\nca_file = 'gone.pem'",
            "config.toml: cassandra.tls.ca_file: gone.pem: No such file",
        ),
    ] {
        let message = load(file, &[]).unwrap_err();
        assert!(message.starts_with(expected), "{message}");
    }
    let message = load("", &[("VIEWS_KAFKA_BROKERS", "a:1")]).unwrap_err();
    assert!(message.starts_with("VIEWS_KAFKA_BROKERS: kafka_brokers: there is no such setting"), "{message}");
}

#[test]
fn secrets_stay_out_of_errors_and_debug_output() {
    for file in
        ["[redis]\npassword = hunter2", "[redis]\nurl = 'http://:hunter2@x'", "redis = 'redis://:hunter2@x'"]
    {
        let message = load(file, &[]).unwrap_err();
        assert!(message.starts_with("config.toml") && !message.contains("hunter2"), "{message}");
    }
    let settings =
        load("[redis]\nurl = 'redis://:hunter2@x'\n[kafka.options]\n'ssl.key.password' = 'hunter2'", &[]);
    assert!(!format!("{:?}", settings.unwrap()).contains("hunter2"));
}
