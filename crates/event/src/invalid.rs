//! Why a record is a dead letter.

use crate::{MAX_DEPTH, MAX_EVENT_BYTES, MAX_ID_BYTES};

/// A record that cannot be judged. The message never quotes the record, so it is safe to log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("the value is not JSON: {0}")]
    NotJson(String),
    #[error("the value is JSON but not an object; send one event per record")]
    NotObject,
    #[error("the value is {0} bytes; the limit is {MAX_EVENT_BYTES}")]
    TooLarge(usize),
    #[error("once flagged the event could take {bytes} bytes; the limit is {limit}")]
    TooLargeFlagged { bytes: usize, limit: usize },
    #[error("the event is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("no post id in {0}; it must be a number or text that is not empty")]
    NoPost(String),
    #[error("the {whose} id is {bytes} bytes; the limit is {MAX_ID_BYTES}")]
    LongId { whose: &'static str, bytes: usize },
    #[error(
        "no readable time in {0}, and no record time to use instead; \
         write a number since 1970 or a time such as 2027-01-01T08:00:00Z"
    )]
    BadTime(String),
}

impl Invalid {
    /// Every [`Invalid::reason`].
    pub const REASONS: [&str; 7] =
        ["not-json", "not-object", "too-large", "too-deep", "no-post", "long-id", "bad-time"];

    /// One of a small fixed set of words, fit for a metric label.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NotJson(_) => "not-json",
            Self::NotObject => "not-object",
            Self::TooLarge(_) | Self::TooLargeFlagged { .. } => "too-large",
            Self::TooDeep => "too-deep",
            Self::NoPost(_) => "no-post",
            Self::LongId { .. } => "long-id",
            Self::BadTime(_) => "bad-time",
        }
    }
}

/// Events are read as raw values, so only syntax can be wrong, and those messages quote nothing.
impl From<serde_json::Error> for Invalid {
    fn from(error: serde_json::Error) -> Self {
        Self::NotJson(error.to_string())
    }
}
