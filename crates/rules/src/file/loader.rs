//! The keys that point outside the rules file: at a field of the events, or at a list file.

use std::io;

use event::{Field, Mapping, Role, Source};
use toml::de::DeValue;

use super::values::{self, Problem};
use super::{Table, report};

/// A file of the wrong sort has a mistake on every line.
const MISTAKES_SHOWN: usize = 10;

pub(crate) struct Loader<'r> {
    pub mapping: Mapping,
    pub(super) read: &'r mut dyn FnMut(&str) -> io::Result<Vec<u8>>,
}

enum Name {
    Mapped(Field),
    Plain(Source),
}

impl Name {
    fn read(value: &DeValue<'_>) -> Result<Self, Problem> {
        match Field::named(values::text(value)?) {
            Some(field) => Ok(Self::Mapped(field)),
            None => values::source(value).map(Self::Plain),
        }
    }

    fn list(table: &mut Table<'_>, key: &'static str) -> Option<Vec<Self>> {
        if table.is_empty_list(key) {
            table.mistake(key, r#"is an empty list; name a field, such as "ip""#);
        }
        let names = table.list(key, |value| Ok((values::text(value)?, Self::read(value)?)))?;
        for (written, _) in names.iter().filter(|(_, name)| matches!(name, Self::Plain(_))) {
            if let Some(meant) = likely_meant(written) {
                let remedy = format!(r#"write {meant}, or ".{written}" if the events have such a field"#);
                table.remark(key, &format!("{written:?} is read as a path; {remedy}"));
            }
        }
        Some(names.into_iter().map(|(_, name)| name).collect())
    }
}

/// Any name is a valid path, so a slip makes a rule that silently never applies.
fn likely_meant(path: &str) -> Option<String> {
    const SYNONYMS: [(&str, &str); 3] = [("address", "ip"), ("agent", "user_agent"), ("visitor", "viewer")];
    if path.starts_with('.') {
        return None;
    }
    let parts: Vec<_> = path.split([',', '+']).map(str::trim).collect();
    if parts.len() > 1 {
        return Some(format!("{parts:?}"));
    }
    let path = path.to_lowercase();
    // One letter away from "ip" lies "id".
    let is_near = |name: &&str| strsim::damerau_levenshtein(&path, name) <= usize::from(name.len() > 2);
    let synonym = SYNONYMS.into_iter().find(|(word, _)| *word == path).map(|(_, name)| name);
    let meant = synonym.or_else(|| Role::ALL.map(Role::name).into_iter().chain(["viewer"]).find(is_near))?;
    Some(format!("{meant:?}"))
}

impl Loader<'_> {
    /// One field: a mapped value's name, or sources to try in order.
    pub fn field(&mut self, table: &mut Table<'_>, key: &'static str) -> Option<Field> {
        let names = Name::list(table, key)?;
        let mut sources = Vec::new();
        for name in &names {
            match name {
                Name::Mapped(field) if names.len() == 1 => return Some(field.clone()),
                Name::Mapped(_) => {
                    table.mistake(key, "lists a name from [event] among fallbacks; write its path")
                }
                Name::Plain(source) => sources.push(source.clone()),
            }
        }
        Some(self.mapping.field(&sources))
    }

    /// A field for each name.
    pub fn fields(&mut self, table: &mut Table<'_>, key: &'static str) -> Option<Vec<Field>> {
        let field = |name| match name {
            Name::Mapped(field) => field,
            Name::Plain(source) => self.mapping.field(&[source]),
        };
        Some(Name::list(table, key)?.into_iter().map(field).collect())
    }

    /// The entries of the files that `key` names: one to a line, but for blank lines and comments.
    /// Messages do not quote a line, since lists hold ids and addresses.
    pub fn list_files<T>(
        &mut self,
        table: &mut Table<'_>,
        key: &'static str,
        read_line: impl Fn(&str) -> Result<Option<T>, &'static str>,
    ) -> Option<Vec<T>> {
        let files = table.list(key, |value| {
            let name = values::text(value)?;
            let remedy = "give its path from the folder of the rules file";
            let bytes =
                (self.read)(name).map_err(|error| format!("{name:?} cannot be read: {error}; {remedy}"))?;
            Ok((name, bytes))
        })?;
        let mut entries = Vec::new();
        for (name, bytes) in files {
            let before = entries.len();
            let mistakes = match report::decode(name, &bytes) {
                Ok(text) => read_lines(name, &text, &read_line, &mut entries),
                Err(mistake) => vec![mistake],
            };
            mistakes
                .into_iter()
                .for_each(|mistake| table.report.mistake_elsewhere(table.offset(key), mistake));
            if entries.len() == before {
                table.remark(key, &format!("{name:?} has no entries, so it matches nothing"));
            }
        }
        Some(entries)
    }
}

/// Returns the mistakes.
fn read_lines<T>(
    name: &str,
    text: &str,
    read_line: impl Fn(&str) -> Result<Option<T>, &'static str>,
    entries: &mut Vec<T>,
) -> Vec<String> {
    let (mut mistakes, mut wrong) = (Vec::new(), 0);
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        // Files that were joined keep their byte order marks.
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        match read_line(line) {
            Ok(entry) => entries.extend(entry),
            Err(problem) => {
                wrong += 1;
                if wrong <= MISTAKES_SHOWN {
                    mistakes.push(format!("{name}:{number}: this line {problem}"));
                }
            }
        }
    }
    if wrong > MISTAKES_SHOWN {
        mistakes.push(format!(
            "{name}: {} more lines are wrong; keep one entry to a line",
            wrong - MISTAKES_SHOWN
        ));
    }
    mistakes
}
