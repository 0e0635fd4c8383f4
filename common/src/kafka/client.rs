//! librdkafka's settings, and what it has to say about failures.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext};

use crate::{Fault, Server, settings};

type Options = &'static [(&'static str, &'static str)];

/// The guarantees rest on these, so `kafka.options` cannot change them.
const FIXED_FOR_CONSUMERS: Options = &[
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "earliest"),
    ("isolation.level", "read_committed"),
    ("allow.auto.create.topics", "false"),
    ("group.protocol", "classic"),
    ("partition.assignment.strategy", "cooperative-sticky"),
];
const FIXED_FOR_PRODUCERS: Options = &[
    ("enable.idempotence", "true"),
    ("acks", "all"),
    ("message.timeout.ms", "0"),
    ("partitioner", "murmur2_random"),
    ("delivery.report.only.error", "true"),
    ("allow.auto.create.topics", "false"),
];
/// Other names for the fixed ones, and what the programs work out for themselves.
const ALSO_REFUSED: &[&str] = &[
    "auto.commit.enable",
    "request.required.acks",
    "delivery.timeout.ms",
    "retries",
    "message.send.max.retries",
    "transactional.id",
    "enable.partition.eof",
    "message.max.bytes",
    "batch.size",
    "group.id",
    "bootstrap.servers",
    "metadata.broker.list",
];

const FOR_ALL: Options = &[
    ("client.id", "views"),
    ("reconnect.backoff.max.ms", "1000"),
    ("socket.keepalive.enable", "true"),
    ("socket.nagle.disable", "true"),
    ("socket.timeout.ms", "15000"),
    ("socket.connection.setup.timeout.ms", "5000"),
    // How soon added partitions are noticed.
    ("topic.metadata.refresh.interval.ms", "5000"),
    ("enable.metrics.push", "false"),
];
const FOR_CONSUMERS: Options = &[
    ("session.timeout.ms", "10000"),
    // Members learn of a rebalance from a heartbeat's reply.
    ("heartbeat.interval.ms", "500"),
    ("check.crcs", "true"),
    // Fetch sizes count compressed bytes, and each record costs some 300 more once it is queued.
    ("message.max.bytes", "262144"),
    ("fetch.max.bytes", "524288"),
    ("max.partition.fetch.bytes", "131072"),
    ("queued.min.messages", "8192"),
    ("queued.max.messages.kbytes", "8192"),
    ("fetch.queue.backoff.ms", "5"),
    // Otherwise the broker answers a fetch for each write that it takes.
    ("fetch.min.bytes", "65536"),
    ("fetch.wait.max.ms", "100"),
];
const FOR_PRODUCERS: Options = &[
    ("compression.type", "lz4"),
    // Few large requests cost the broker less. Whoever has nothing more to send does not wait this out.
    ("linger.ms", "100"),
    ("batch.num.messages", "1500"),
    ("queue.buffering.max.messages", "20000"),
    // More than the largest dead letter.
    ("queue.buffering.max.kbytes", "24576"),
    ("request.timeout.ms", "10000"),
];

/// How to reach the brokers: enough for an admin client.
pub fn config(kafka: &settings::Kafka) -> ClientConfig {
    layered(kafka, &[], &[])
}

/// For a consumer in `group`, which commits only when told to.
pub fn consumer_config(kafka: &settings::Kafka, group: &str) -> ClientConfig {
    let mut config = layered(kafka, FOR_CONSUMERS, FIXED_FOR_CONSUMERS);
    config.set("group.id", group);
    config
}

pub(super) fn producer_config(kafka: &settings::Kafka) -> ClientConfig {
    layered(kafka, FOR_PRODUCERS, FIXED_FOR_PRODUCERS)
}

fn layered(kafka: &settings::Kafka, tuned: Options, fixed: Options) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set_log_level(RDKafkaLogLevel::Info).set("bootstrap.servers", kafka.brokers.join(","));
    for (name, value) in FOR_ALL.iter().chain(tuned).chain(fixed) {
        config.set(*name, *value);
    }

    let protocol = match (kafka.username.is_some(), kafka.tls.enabled) {
        (true, true) => "sasl_ssl",
        (true, false) => "sasl_plaintext",
        (false, true) => "ssl",
        (false, false) => "plaintext",
    };
    config.set("security.protocol", protocol);
    if let (Some(username), Some(password)) = (&kafka.username, &kafka.password) {
        config
            .set("sasl.mechanism", &kafka.mechanism)
            .set("sasl.username", username)
            .set("sasl.password", password.expose());
    }
    let tls = &kafka.tls;
    let files = [
        ("ssl.ca.location", &tls.ca_file),
        ("ssl.certificate.location", &tls.cert_file),
        ("ssl.key.location", &tls.key_file),
    ];
    for (name, file) in files {
        if let Some(file) = file {
            config.set(name, file.to_string_lossy());
        }
    }

    for (name, value) in &kafka.options {
        config.set(name, value.expose());
    }
    config
}

/// Whether `kafka.options` may hold this.
pub(crate) fn check_option(name: &str, value: &str) -> Result<(), String> {
    let fixed = FIXED_FOR_CONSUMERS.iter().chain(FIXED_FOR_PRODUCERS).map(|(name, _)| name);
    // librdkafka takes a topic's settings with this prefix too.
    if fixed.chain(ALSO_REFUSED).any(|&refused| refused == name.trim_start_matches("topic.")) {
        return Err("the guarantees rest on it, so it cannot be set; remove it".into());
    }
    ClientConfig::new().set(name, value).create_native_config().map(drop).map_err(|error| describe(&error))
}

/// A rejected setting's error holds its value, which may be a secret.
fn describe(error: &KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, description, ..) => description.clone(),
        other => other.to_string(),
    }
}

/// A client's context, which remembers why a connection last failed. A failed call says only "transport failure";
/// the refused password or the unknown CA is reported on the side.
#[derive(Debug)]
pub struct Witness {
    brokers: String,
    last_failure: Mutex<Option<String>>,
    has_logged: AtomicBool,
}

impl Witness {
    pub fn new(kafka: &settings::Kafka) -> Self {
        Witness { brokers: kafka.brokers.join(","), last_failure: Mutex::default(), has_logged: false.into() }
    }

    /// A consumer's next event. Its `poll` also gives `None` for each line of log, and an outage leaves many.
    pub(crate) fn next_event<T>(&self, poll: impl Fn() -> Option<T>) -> Option<T> {
        loop {
            match (poll(), self.has_logged.swap(false, Ordering::Relaxed)) {
                (None, true) => {}
                (event, _) => return event,
            }
        }
    }

    /// `error` with the brokers' address and the cause behind it, as of the client's last poll.
    pub fn fault(&self, error: impl Display) -> Fault {
        match self.last_failure.lock().unwrap_or_else(PoisonError::into_inner).take() {
            Some(cause) => Server::Kafka.fault(&self.brokers, format!("{error}: {cause}")),
            None => Server::Kafka.fault(&self.brokers, error),
        }
    }

    pub(crate) fn not_created(kafka: &settings::Kafka, error: &KafkaError) -> Fault {
        Witness::new(kafka).fault(describe(error))
    }
}

impl ClientContext for Witness {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.has_logged.store(true, Ordering::Relaxed);
        tracing::debug!("librdkafka: {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *self.last_failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Witness {}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn an_event_is_reached_behind_any_number_of_lines_of_log() {
        let (witness, polls) = (Witness::new(&settings::Kafka::default()), Cell::new(0));
        let poll = || {
            polls.update(|polls| polls + 1);
            if polls.get() < 100 {
                witness.log(RDKafkaLogLevel::Error, "FAIL", "Connection refused");
            }
            (polls.get() == 100).then_some("revoked")
        };
        assert_eq!(witness.next_event(poll), Some("revoked"));
        assert_eq!((witness.next_event(poll), polls.get()), (None, 101));
    }
}
