//! Raw and flagged view events.
//!
//! A [`Mapping`] says where each value is found in a Kafka [`Record`]. It reads a record into an
//! [`Event`], which gives any field and the [`View`] that it describes. [`flagged`] is the format
//! in which a verdict travels from Nazar to Abacus.

mod event;
pub mod flagged;
mod identity;
mod invalid;
mod mapping;
mod object;
mod paths;
mod source;
mod time;
mod url;
mod value;

pub use event::{Event, Key, View};
pub use identity::{Viewer, parse_address};
pub use invalid::Invalid;
pub use mapping::{Field, Mapping, Role};
pub use object::Object;
pub use source::{BadSource, Source};
pub use time::{TimeUnit, parse_time};

/// Milliseconds since 1970, UTC.
pub type Millis = i64;

/// The largest record value that is read.
pub const MAX_EVENT_BYTES: usize = 1_000_000;
/// The longest post, user or anonymous id.
pub const MAX_ID_BYTES: usize = 2048;
/// A longer community is left out; its view still counts.
pub const MAX_COMMUNITY_BYTES: usize = 256;
/// The deepest nesting of objects and arrays, the event itself included.
pub const MAX_DEPTH: usize = 128;

/// A record of the raw topic. A tombstone has an empty value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    pub value: &'a [u8],
    pub key: Option<&'a [u8]>,
    pub headers: &'a [(&'a str, &'a [u8])],
    pub timestamp: Option<Millis>,
}

impl Record<'_> {
    /// Whether this is a tombstone or holds nothing but white space.
    pub fn is_blank(&self) -> bool {
        self.value.trim_ascii_start().is_empty()
    }
}
