//! The `bots` rule: the built-in classifier, the operator's additions, and a cache of verdicts.

use hashbrown::HashTable;
use regex::{Regex, RegexBuilder};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::bots::is_bot;
use crate::file::{Table, values};

#[derive(Clone, Debug, Default)]
pub(crate) struct Agents {
    allow: Option<Regex>,
    deny: Option<Regex>,
    /// A hash of the additions, so that rules which differ do not share cached verdicts.
    additions: u64,
}

impl Agents {
    pub fn read(table: &mut Table<'_>) -> Self {
        let (allow, deny) = (any_of(table, "allow"), any_of(table, "deny"));
        let additions =
            xxh3_64(format!("{:?}", [&allow, &deny].map(|it| it.as_ref().map(Regex::as_str))).as_bytes());
        Self { allow, deny, additions }
    }

    #[inline]
    pub fn rejects(&self, user_agent: &str, known: &mut KnownAgents) -> bool {
        let hash = xxh3_64_with_seed(user_agent.as_bytes(), known.seed ^ self.additions);
        known.get_or_decide(hash, || {
            let names = |list: &Option<Regex>| list.as_ref().is_some_and(|list| list.is_match(user_agent));
            !names(&self.allow) && (names(&self.deny) || is_bot(user_agent))
        })
    }
}

/// Finds any of the listed pieces of text, in either case.
fn any_of(table: &mut Table<'_>, key: &'static str) -> Option<Regex> {
    let pieces =
        table.list(key, |value| values::text(value).map(regex::escape)).filter(|it| !it.is_empty())?;
    let built = RegexBuilder::new(&pieces.join("|")).case_insensitive(true).size_limit(64 << 20).build();
    built
        .inspect_err(|_| {
            table.mistake(key, "is too long; for whole user agents use a match rule with in_file")
        })
        .ok()
}

/// The latest verdicts, in 600 KB at most. A table that grows with need keeps the usual few thousand close together.
#[derive(Debug)]
pub(crate) struct KnownAgents {
    seed: u64,
    /// Hashes, each with the verdict in its lowest bit.
    entries: HashTable<u64>,
}

impl KnownAgents {
    const MOST: usize = 57_000;

    pub fn new(seed: u64) -> Self {
        Self { seed, entries: HashTable::new() }
    }

    #[inline]
    fn get_or_decide(&mut self, hash: u64, decide: impl FnOnce() -> bool) -> bool {
        if self.entries.len() == Self::MOST {
            self.entries.clear();
        }
        let hash = hash & !1;
        let entry = self.entries.entry(hash, |entry| entry & !1 == hash, |entry| entry & !1);
        entry.or_insert_with(|| hash | u64::from(decide())).get() & 1 == 1
    }
}
