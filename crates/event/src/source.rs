//! The names by which a rules file points into a record.

use std::fmt;
use std::str::FromStr;

/// Reading a path recurses once per step.
const MAX_STEPS: usize = 32;

/// One place in a record: `context.ip`, `header:ce_type`, `kafka:key` or `kafka:timestamp`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// Object keys or array indexes, from the top of the event down.
    Path(Vec<String>),
    Header(String),
    Key,
    Timestamp,
}

/// Reads as the end of a sentence that starts with the name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadSource {
    #[error("has an empty step; write a path such as \"context.ip\"")]
    EmptyStep,
    #[error("has more than {MAX_STEPS} steps; use a field nearer the top")]
    TooDeep,
    #[error("has brackets; write an index as a step, such as \"items.0.id\"")]
    Brackets,
    #[error("starts or ends with a space; remove it")]
    Padded,
    #[error("names no header; write \"header:NAME\"")]
    NoHeader,
    #[error("is no part of a Kafka record; write \"kafka:key\", \"kafka:timestamp\" or \"header:NAME\"")]
    UnknownPart,
}

impl FromStr for Source {
    type Err = BadSource;

    fn from_str(name: &str) -> Result<Self, BadSource> {
        if name.trim() != name {
            return Err(BadSource::Padded);
        }
        match name.split_once(':') {
            Some(("kafka", "key")) => Ok(Self::Key),
            Some(("kafka", "timestamp")) => Ok(Self::Timestamp),
            Some(("kafka", _)) => Err(BadSource::UnknownPart),
            Some(("header", "")) => Err(BadSource::NoHeader),
            Some(("header", header)) => Ok(Self::Header(header.trim_start().to_owned())),
            _ => steps(name).map(Self::Path),
        }
    }
}

/// Splits at dots. A backslash takes the next character as it is.
fn steps(path: &str) -> Result<Vec<String>, BadSource> {
    let from_top = path.strip_prefix("$.").or_else(|| path.strip_prefix('.')).unwrap_or(path);
    let mut chars = from_top.chars();
    let (mut steps, mut step) = (Vec::new(), String::new());
    while let Some(char) = chars.next() {
        match char {
            '.' => steps.push(std::mem::take(&mut step)),
            '[' => return Err(BadSource::Brackets),
            '\\' => step.extend(chars.next()),
            _ => step.push(char),
        }
    }
    steps.push(step);
    if steps.iter().any(String::is_empty) {
        Err(BadSource::EmptyStep)
    } else if steps.len() > MAX_STEPS {
        Err(BadSource::TooDeep)
    } else {
        Ok(steps)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(steps) => out.write_str(&steps.join(".")),
            Self::Header(name) => write!(out, "header:{name}"),
            Self::Key => out.write_str("kafka:key"),
            Self::Timestamp => out.write_str("kafka:timestamp"),
        }
    }
}
