//! The kinds of rule.

mod agents;
pub(crate) mod bots;
mod network;
mod stateful;

use event::{Event, Field, Millis, Role, View};

use crate::condition::Condition;
use crate::file::{Loader, Table, values};

pub(crate) use agents::{Agents, KnownAgents};
pub(crate) use network::Ranges;
pub(crate) use stateful::Stateful;

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Stateless(Stateless),
    Stateful(Stateful),
}

/// A rule that needs nothing but the event.
#[derive(Clone, Debug)]
pub(crate) enum Stateless {
    NoViewer,
    Bots(Agents),
    Network(Ranges),
    Match(Condition),
    Age { older_than: Millis },
}

impl Kind {
    pub const NAMES: [&str; 6] = ["repeat", "limit", "bots", "network", "match", "age"];

    /// Reads the keys that belong to a kind, which is one of [`Kind::NAMES`].
    pub fn read(kind: &str, name: &str, table: &mut Table<'_>, loader: &mut Loader<'_>) -> Option<Self> {
        let stateless = match kind {
            "repeat" => return Some(Self::Stateful(Stateful::read_repeat(name, table))),
            "limit" => return Stateful::read_limit(name, table, loader).map(Self::Stateful),
            "bots" => Stateless::Bots(Agents::read(table)),
            "network" => {
                table.require(&["ranges", "ranges_file"], r#"ranges = ["192.0.2.0/24"]"#);
                Stateless::Network(Ranges::read(table, loader)?)
            }
            "match" => Stateless::Match(Condition::read(table, loader)?),
            "age" => {
                table.require(&["older_than"], r#"older_than = "1h""#);
                Stateless::Age { older_than: table.get("older_than", values::duration)? }
            }
            _ => return None,
        };
        Some(Self::Stateless(stateless))
    }
}

impl Stateless {
    #[inline]
    pub fn rejects(&self, event: &Event<'_, '_>, view: &View<'_>, known: &mut KnownAgents) -> bool {
        match self {
            Self::NoViewer => view.viewer.is_none(),
            Self::Bots(agents) => {
                event.text(&Field::Role(Role::UserAgent)).is_some_and(|it| agents.rejects(&it, known))
            }
            Self::Network(ranges) => {
                event.address_in(&Field::Role(Role::Ip)).is_some_and(|it| ranges.contains(it))
            }
            Self::Match(condition) => condition.holds(event),
            Self::Age { older_than } => view.received - view.time > *older_than,
        }
    }
}
