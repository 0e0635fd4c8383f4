//! Values that are written as text: durations, lists, addresses, times and secrets.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::Consistency;

/// Text that never shows in a log or an error.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Secret(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<secret>")
    }
}

/// Where a consumer group with no offsets starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Start {
    Earliest,
    Latest,
    At(jiff::Timestamp),
}

impl TryFrom<String> for Start {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse()?);
        match text.to_lowercase().as_str() {
            "earliest" => Ok(Start::Earliest),
            "latest" => Ok(Start::Latest),
            _ => text.parse().or_else(|_| in_utc()).map(Start::At).map_err(|_| {
                format!(r#"{text:?} is not "earliest", "latest" or a time such as "2027-01-31T12:00:00Z""#)
            }),
        }
    }
}

impl TryFrom<String> for Consistency {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "local_quorum" => Ok(Consistency::LocalQuorum),
            "quorum" => Ok(Consistency::Quorum),
            "all" => Ok(Consistency::All),
            _ => Err(format!(r#"{text:?} could lose counts; write "local_quorum", "quorum" or "all""#)),
        }
    }
}

pub(super) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    match humantime::parse_duration(&text) {
        Ok(duration) if (Duration::from_millis(1)..=Duration::from_hours(24 * 3650)).contains(&duration) => {
            Ok(duration)
        }
        Ok(_) => Err(D::Error::custom(format!("{text:?} is not between 1 ms and 10 years"))),
        Err(_) if text.parse::<f64>().is_ok() => {
            Err(D::Error::custom(format!(r#"{text:?} has no unit; write "{text}s" or "{text}m""#)))
        }
        Err(_) => {
            Err(D::Error::custom(format!(r#"{text:?} is not a duration such as "10s", "30m" or "7d""#)))
        }
    }
}

pub(super) fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(deserializer)?;
    let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.ok_or_else(|| D::Error::custom(format!(r#"{text:?} is not an address such as "127.0.0.1:9101""#)))
}

pub(super) fn level<'de, D: Deserializer<'de>>(deserializer: D) -> Result<tracing::Level, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.parse().map_err(|_| {
        D::Error::custom(format!(r#"{text:?} is not "error", "warn", "info", "debug" or "trace""#))
    })
}

/// An array, or items with commas between them, which is all that a variable can hold.
pub(super) fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = r#"write a list such as ["host:port"]"#)]
    enum Written {
        Text(String),
        Array(Vec<String>),
    }
    let text = match Written::deserialize(deserializer)? {
        Written::Text(text) => text,
        Written::Array(items) => items.join(","),
    };
    Ok(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect())
}

/// librdkafka's dotted names arrive quoted, as nested tables, or from a variable with underscores for dots.
pub(super) fn options<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, Secret>, D::Error> {
    fn flatten(name: String, value: config::Value, flat: &mut BTreeMap<String, String>) -> Option<()> {
        match value.clone().into_table() {
            Ok(table) => {
                table.into_iter().try_for_each(|(key, value)| flatten(format!("{name}.{key}"), value, flat))
            }
            Err(_) => value.into_string().ok().map(|text| drop(flat.insert(name, text))),
        }
    }
    let mut flat = BTreeMap::new();
    for (name, value) in BTreeMap::<String, config::Value>::deserialize(deserializer)? {
        flatten(name.clone(), value, &mut flat)
            .ok_or_else(|| D::Error::custom(format!("{name:?} cannot be a list")))?;
    }
    // An underscore sorts after a dot, so a variable replaces the file's value.
    Ok(flat.into_iter().map(|(name, text)| (name.replace('_', "."), Secret(text))).collect())
}
