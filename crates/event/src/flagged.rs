//! The flagged topic: each raw event with its verdict added, and operators' commands.
//!
//! ```text
//! {…,"countable":true,"nazar":{"v":1,"post":"t3_a","viewer":"9f1c0e5d2b7a4c36","time":1798790400000}}
//! {…,"countable":false,"nazar":{"v":1,"rule":"repeat"}}
//! {"countable":false,"nazar":{"v":1,"post":"t3_a","command":{"remove":{"issued":1798790400000000}}}}
//! ```

mod read;
mod write;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::Millis;

pub use read::{Unreadable, read};
pub use write::{most_bytes, write_countable, write_rejected};

/// Raised only by a change that an older reader would get wrong. A new field is not one.
pub const VERSION: u32 = 1;

/// A record of the flagged topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flagged<'a> {
    Countable(Countable<'a>),
    Rejected,
    Command { post: Cow<'a, str>, command: Command },
}

/// A view that every rule admitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Countable<'a> {
    pub post: Cow<'a, str>,
    /// An unkeyed digest of the viewer's identity.
    pub viewer: u64,
    pub time: Millis,
    /// The window of the longest `repeat` rule that applied.
    pub window: Option<Millis>,
    /// The time of the raw record.
    pub received: Millis,
    pub community: Option<Cow<'a, str>>,
}

impl Countable<'_> {
    /// The start of the window-long slice of time that the view falls in, or its own time.
    /// Two counted views of a post by one viewer never share it.
    pub fn slice(&self) -> Millis {
        self.time - self.window.and_then(|window| self.time.checked_rem_euclid(window)).unwrap_or(0)
    }
}

/// An order to a post's owner. `issued` is in microseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Sets the offsets that are added to the post's published numbers.
    Adjust { issued: i64, views: i64, viewers: i64 },
    /// Erases the post.
    Remove { issued: i64 },
    /// Has the post read again from storage, with these hours since 1970.
    Reload { hours: Vec<i64> },
}

impl Command {
    const NAMES: [&str; 3] = ["adjust", "remove", "reload"];
}
