//! Reads one field of records, to rank events by it.

use event::{BadSource, Event, Field, Mapping, Record};

/// Gives a field as a `limit` rule keyed on it would see it.
#[derive(Clone, Debug)]
pub struct Probe {
    mapping: Mapping,
    field: Field,
}

impl Probe {
    pub(crate) fn new(mut mapping: Mapping, name: &str) -> Result<Self, BadSource> {
        let field = match Field::named(name) {
            Some(field) => field,
            None => mapping.field(&[name.parse()?]),
        };
        Ok(Self { mapping, field })
    }

    /// `None` if the record lacks the field or cannot be read.
    pub fn read(&self, record: &Record<'_>) -> Option<String> {
        Some(Event::read(&self.mapping, record).ok()?.key(&self.field)?.to_string())
    }
}
