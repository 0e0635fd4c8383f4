//! The `repeat` and `limit` rules: each is a book in the ledger and a way to make its keys.

use std::hash::Hasher;

use event::{Event, Field, Millis, View};
use siphasher::sip128::{Hasher128, SipHasher13};

use crate::file::{Loader, Table, values};
use crate::ledger::{Book, Kind};

const DEFAULT_WINDOW: Millis = 30 * 60 * 1000;

/// The ledger remembers each view that a limit admits.
const MAX_LIMIT: u32 = 1_000_000;

#[derive(Clone, Debug)]
pub(crate) struct Stateful {
    pub book: Book,
    /// What a limit's key is made of.
    fields: Vec<Field>,
}

impl Stateful {
    pub fn default_repeat(name: &str) -> Self {
        Self {
            book: Book { name: name.to_owned(), window: DEFAULT_WINDOW, kind: Kind::Repeat },
            fields: Vec::new(),
        }
    }

    pub fn read_repeat(name: &str, table: &mut Table<'_>) -> Self {
        let mut rule = Self::default_repeat(name);
        rule.book.window = table.get("window", values::window).unwrap_or(DEFAULT_WINDOW);
        rule
    }

    pub fn read_limit(name: &str, table: &mut Table<'_>, loader: &mut Loader<'_>) -> Option<Self> {
        table.require(&["key"], r#"key = ["ip", "post"]"#);
        table.require(&["max"], "max = 100");
        table.require(&["window"], r#"window = "1h""#);
        let fields = loader.fields(table, "key");
        let max = table.get("max", |value| values::count(value, MAX_LIMIT));
        let window = table.get("window", values::window);
        Some(Self {
            book: Book { name: name.to_owned(), window: window?, kind: Kind::Limit { max: max? } },
            fields: fields?,
        })
    }

    /// `None` if the event lacks a part of the key: views without an address do not share one limit.
    #[inline]
    pub fn key(&self, event: &Event<'_, '_>, view: &View<'_>, salt: &[u8; 16]) -> Option<u128> {
        let mut hasher = SipHasher13::new_with_key(salt);
        match self.book.kind {
            Kind::Repeat => {
                hasher.write(&view.viewer?.to_le_bytes());
                hasher.write(view.post.as_bytes());
            }
            Kind::Limit { .. } => {
                for field in &self.fields {
                    event.key(field)?.feed(&mut hasher);
                }
            }
        }
        Some(hasher.finish128().as_u128())
    }
}
