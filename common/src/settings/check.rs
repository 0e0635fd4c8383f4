//! Fills in what follows from other settings, and finds the mistakes that types cannot.

use std::path::{Path, PathBuf};

use super::{Cassandra, Kafka, Redis, Secret, Settings, Tls};

/// Cassandra's longest TTL is 20 years.
const MAX_HISTORY_DAYS: u16 = 3650;
/// A 64th of them goes to Redis in one request, which has to stay short.
const MAX_CACHED_VIEWS: u32 = 10_000_000;

struct Checker<'a> {
    folder: &'a Path,
    namespace: String,
    /// Each key with what is wrong with it.
    mistakes: Vec<(String, String)>,
}

impl Settings {
    /// Paths are taken from `folder`, where the file is.
    pub(super) fn complete(&mut self, folder: &Path) -> Vec<(String, String)> {
        let mut check = Checker { folder, namespace: self.namespace.clone(), mistakes: Vec::new() };
        if !is_name(&self.namespace, "._-") {
            check.fail("namespace", "use only letters, digits, dots, dashes and underscores");
            check.namespace = "views".into();
        }
        check.kafka(&mut self.kafka);
        check.cassandra(&mut self.cassandra);
        check.redis("redis", &mut self.redis);
        for (key, redis) in [("nazar.redis", &mut self.nazar.redis), ("abacus.redis", &mut self.abacus.redis)]
        {
            if let Some(redis) = redis {
                check.redis(key, redis);
            }
        }
        check.kafka_name("nazar.group", &mut self.nazar.group, "nazar");
        check.kafka_name("abacus.group", &mut self.abacus.group, "abacus");
        check.require(
            self.nazar.group != self.abacus.group,
            "abacus.group",
            "it has to differ from nazar.group",
        );
        let days = (1..=MAX_HISTORY_DAYS).contains(&self.abacus.history_days);
        check.require(days, "abacus.history_days", format!("it has to be from 1 to {MAX_HISTORY_DAYS}"));
        let views = self.nazar.cached_views <= MAX_CACHED_VIEWS;
        check.require(views, "nazar.cached_views", format!("it can be {MAX_CACHED_VIEWS} at most"));
        self.nazar.rules = self.nazar.rules.take().map(|file| folder.join(file));
        check.mistakes
    }
}

impl Checker<'_> {
    fn fail(&mut self, key: &str, why: impl ToString) {
        self.mistakes.push((key.to_owned(), why.to_string()));
    }

    fn require(&mut self, holds: bool, key: &str, why: impl ToString) {
        if !holds {
            self.fail(key, why);
        }
    }

    fn kafka(&mut self, kafka: &mut Kafka) {
        self.addresses("kafka.brokers", &kafka.brokers);
        self.kafka_name("kafka.raw_topic", &mut kafka.raw_topic, "raw");
        self.kafka_name("kafka.flagged_topic", &mut kafka.flagged_topic, "flagged");
        self.kafka_name("kafka.dead_topic", &mut kafka.dead_topic, "dead");
        let (raw, flagged, dead) = (&kafka.raw_topic, &kafka.flagged_topic, &kafka.dead_topic);
        self.require(
            raw != flagged && raw != dead && flagged != dead,
            "kafka",
            "the three topics have to differ",
        );
        self.require(kafka.partitions > 0, "kafka.partitions", "it has to be 1 or more");
        self.require(kafka.replication != Some(0), "kafka.replication", "it has to be 1 or more");

        kafka.mechanism.make_ascii_uppercase();
        let known = ["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"].contains(&kafka.mechanism.as_str());
        self.require(known, "kafka.mechanism", r#"write "SCRAM-SHA-512", "SCRAM-SHA-256" or "PLAIN""#);
        self.login("kafka", &kafka.username, &mut kafka.password, &kafka.password_file);
        self.tls("kafka.tls", &mut kafka.tls);
        for (name, value) in &kafka.options {
            if let Err(why) = crate::kafka::check_option(name, value.expose()) {
                self.fail(&format!("kafka.options.{name}"), why);
            }
        }
    }

    fn kafka_name(&mut self, key: &str, name: &mut String, suffix: &str) {
        if name.is_empty() {
            *name = format!("{}.{suffix}", self.namespace);
        }
        let fits = is_name(name, "._-") && name.len() <= 249;
        self.require(fits, key, "use up to 249 letters, digits, dots, dashes and underscores");
    }

    fn cassandra(&mut self, cassandra: &mut Cassandra) {
        self.addresses("cassandra.nodes", &cassandra.nodes);
        if cassandra.keyspace.is_empty() {
            cassandra.keyspace = self.namespace.replace(['.', '-'], "_");
        }
        // As CQL reads a name that is not quoted.
        cassandra.keyspace.make_ascii_lowercase();
        let name = &cassandra.keyspace;
        let fits = is_name(name, "_")
            && name.len() <= 48
            && name.starts_with(|first: char| first.is_ascii_alphabetic());
        self.require(
            fits,
            "cassandra.keyspace",
            "use a letter, then up to 47 letters, digits and underscores",
        );
        self.require(cassandra.replication != Some(0), "cassandra.replication", "it has to be 1 or more");
        self.login("cassandra", &cassandra.username, &mut cassandra.password, &cassandra.password_file);
        self.tls("cassandra.tls", &mut cassandra.tls);
    }

    fn redis(&mut self, table: &str, redis: &mut Redis) {
        if redis.prefix.is_empty() {
            redis.prefix = self.namespace.clone();
        }
        self.require(
            !redis.prefix.contains(['{', '}']),
            &format!("{table}.prefix"),
            "braces would put every key in one slot",
        );
        self.require(
            !(redis.cluster && redis.sentinel.is_some()),
            table,
            "set cluster or sentinel, not both",
        );
        let needs_nodes = redis.cluster || redis.sentinel.is_some();
        self.require(
            needs_nodes || redis.nodes.is_empty(),
            &format!("{table}.nodes"),
            "set cluster or sentinel too",
        );
        self.secret(&format!("{table}.password"), &mut redis.password, &redis.password_file);
        self.secret(
            &format!("{table}.sentinel_password"),
            &mut redis.sentinel_password,
            &redis.sentinel_password_file,
        );
        self.tls(&format!("{table}.tls"), &mut redis.tls);
        if let Err((key, why)) = crate::redis::seeds(redis) {
            self.fail(&format!("{table}.{key}"), why);
        }
    }

    fn addresses(&mut self, key: &str, addresses: &[String]) {
        self.require(!addresses.is_empty(), key, "name at least one");
        let bad_port = |port: &str| !port.ends_with(']') && port.parse::<u16>().is_err();
        if addresses.iter().any(|text| {
            text.contains(['@', ' ']) || text.rsplit_once(':').is_some_and(|(_, port)| bad_port(port))
        }) {
            self.fail(key, r#"write each as "host:port""#);
        }
    }

    fn login(
        &mut self,
        table: &str,
        username: &Option<String>,
        password: &mut Option<Secret>,
        file: &Option<PathBuf>,
    ) {
        self.secret(&format!("{table}.password"), password, file);
        let paired = username.is_some() == (password.is_some() || file.is_some());
        self.require(paired, &format!("{table}.username"), "set both a username and a password, or neither");
    }

    fn secret(&mut self, key: &str, secret: &mut Option<Secret>, file: &Option<PathBuf>) {
        let Some(file) = file.as_ref().map(|file| self.folder.join(file)) else { return };
        self.require(secret.is_none(), key, format!("set this or {key}_file, not both"));
        match std::fs::read_to_string(&file) {
            Ok(text) => *secret = Some(text.trim_end_matches(['\r', '\n']).to_owned().into()),
            Err(error) => self.fail(&format!("{key}_file"), format!("{}: {error}", file.display())),
        }
    }

    fn tls(&mut self, table: &str, tls: &mut Tls) {
        self.require(
            tls.cert_file.is_some() == tls.key_file.is_some(),
            table,
            "set both cert_file and key_file, or neither",
        );
        for (key, file) in [
            ("ca_file", &mut tls.ca_file),
            ("cert_file", &mut tls.cert_file),
            ("key_file", &mut tls.key_file),
        ] {
            let Some(file) = file else { continue };
            *file = self.folder.join(&*file);
            tls.enabled = true;
            match std::fs::read_to_string(&*file) {
                Ok(text) if text.contains("-----BEGIN ") => {}
                Ok(_) => {
                    self.fail(&format!("{table}.{key}"), format!("{} is not in PEM format", file.display()))
                }
                Err(error) => self.fail(&format!("{table}.{key}"), format!("{}: {error}", file.display())),
            }
        }
    }
}

fn is_name(name: &str, punctuation: &str) -> bool {
    !name.is_empty()
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || punctuation.contains(letter))
}
