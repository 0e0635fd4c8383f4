//! A TOML table that knows its lines, and which of its keys nobody asked for.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::report::Report;
use super::values::{self, Problem};

pub(crate) struct Table<'t> {
    pub(super) report: &'t Report<'t>,
    entries: &'t DeTable<'t>,
    start: usize,
    /// What messages call it, such as `rule "repeat"`. Empty at the top of the file.
    label: String,
    known: Vec<&'static str>,
    /// Choices of keys, none of which was given, each with what to say about it.
    lacking: Vec<(Vec<&'static str>, String)>,
}

impl<'t> Table<'t> {
    pub(super) fn top(report: &'t Report<'t>, entries: &'t DeTable<'t>) -> Self {
        Self { report, entries, start: 0, label: String::new(), known: Vec::new(), lacking: Vec::new() }
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    pub fn is_empty_list(&self, key: &str) -> bool {
        self.entries.get(key).is_some_and(|value| items(value).is_empty())
    }

    /// Reads `name`, and uses it in later messages.
    pub fn name(&mut self) -> Option<&'t str> {
        let name = self.get("name", values::text)?;
        self.label = format!("{} {name:?}", self.label);
        Some(name)
    }

    /// Insists on at least one of `keys`.
    pub fn require(&mut self, keys: &[&'static str], example: &str) {
        // In a file that is not TOML, the key may stand on a line that could not be read.
        if !keys.iter().any(|key| self.has(key)) && self.report.is_toml() {
            self.lacking.push((keys.to_vec(), format!("needs {}; add {example}", values::either(keys))));
        }
    }

    /// `None` if the key is absent or has a mistake.
    pub fn get<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'t DeValue<'t>) -> Result<T, Problem>,
    ) -> Option<T> {
        let value = self.ask(key)?;
        self.check(key, value, read(value.get_ref()))
    }

    /// A list, or one value in place of a list. `None` if the key is absent.
    pub fn list<T>(
        &mut self,
        key: &'static str,
        mut read: impl FnMut(&'t DeValue<'t>) -> Result<T, Problem>,
    ) -> Option<Vec<T>> {
        let items = items(self.ask(key)?);
        Some(items.iter().filter_map(|item| self.check(key, item, read(item.get_ref()))).collect())
    }

    pub fn table(&mut self, key: &'static str) -> Option<Self> {
        let value = self.ask(key)?;
        self.nested(key, value, &format!("[{key}]"))
    }

    /// A list of tables, or one table in place of a list.
    pub fn tables(&mut self, key: &'static str, example: &str) -> Vec<Self> {
        let items = self.ask(key).map(items).unwrap_or_default();
        items.iter().filter_map(|item| self.nested(key, item, example)).collect()
    }

    /// `problem` is the rest of a sentence that starts with the key.
    pub fn mistake(&self, key: &str, problem: &str) {
        self.report.mistake(self.offset(key), &self.say(&format!("{key} {problem}")));
    }

    pub fn remark(&self, key: &str, remark: &str) {
        self.report.remark(self.offset(key), &self.say(&format!("{key} {remark}")));
    }

    /// `file:line: label`
    pub fn title(&self) -> String {
        format!("{}: {}", self.report.place(self.start), self.label)
    }

    /// Reports the keys that nobody asked for.
    pub fn finish(mut self) {
        for key in self.entries.keys().filter(|key| !self.known.contains(&&**key.get_ref())) {
            let meant = values::nearest(key.get_ref(), &self.known);
            // A misspelt key is one mistake, not also a missing one.
            self.lacking.retain(|(keys, _)| meant.is_none_or(|meant| !keys.contains(&meant)));
            let remedy = match meant {
                Some(meant) => format!("did you mean {meant}?"),
                None if self.label.is_empty() => "keys go under [event], [[rule]] or [[test]]".to_owned(),
                None => format!("remove it, or write {}", values::either(&self.known)),
            };
            self.report
                .mistake(key.span().start, &self.say(&format!("unknown key {:?}; {remedy}", key.get_ref())));
        }
    }

    pub(super) fn offset(&self, key: &str) -> usize {
        self.entries.get_key_value(key).map_or(self.start, |(key, _)| key.span().start)
    }

    fn ask(&mut self, key: &'static str) -> Option<&'t Spanned<DeValue<'t>>> {
        self.known.push(key);
        self.entries.get(key)
    }

    fn check<T>(&self, key: &str, value: &Spanned<DeValue<'_>>, read: Result<T, Problem>) -> Option<T> {
        read.inspect_err(|problem| {
            self.report.mistake(value.span().start, &self.say(&format!("{key} {problem}")))
        })
        .ok()
    }

    fn nested(&self, key: &str, value: &'t Spanned<DeValue<'t>>, example: &str) -> Option<Self> {
        let entries = value.get_ref().as_table().ok_or_else(|| values::wrong_type(value.get_ref(), example));
        let mut table = Self::top(self.report, self.check(key, value, entries)?);
        table.start = value.span().start;
        table.label = self.say(key);
        Some(table)
    }

    fn say(&self, message: &str) -> String {
        if self.label.is_empty() { message.to_owned() } else { format!("{}: {message}", self.label) }
    }
}

/// Missing keys are reported last, once misspellings have had the chance to explain them.
impl Drop for Table<'_> {
    fn drop(&mut self) {
        self.lacking.iter().for_each(|(_, message)| self.report.mistake(self.start, &self.say(message)));
    }
}

fn items<'t>(value: &'t Spanned<DeValue<'t>>) -> &'t [Spanned<DeValue<'t>>] {
    value.get_ref().as_array().map_or(std::slice::from_ref(value), |array| array)
}
