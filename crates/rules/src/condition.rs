//! Tests on a field. They are the `match` rule, and the `when` and `unless` of any rule.

use std::sync::Arc;

use event::{Event, Field, Role};
use hashbrown::HashSet;
use regex::Regex;

use crate::file::{Loader, Table, values};
use crate::kinds::Ranges;

/// Which events something applies to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    when: Vec<Condition>,
    unless: Vec<Condition>,
}

impl Scope {
    pub fn read(table: &mut Table<'_>, loader: &mut Loader<'_>) -> Self {
        let mut conditions = |key| {
            let read = |mut table| {
                let condition = Condition::read(&mut table, loader);
                table.finish();
                condition
            };
            table
                .tables(key, r#"{ field = "community", equals = "rust" }"#)
                .into_iter()
                .filter_map(read)
                .collect()
        };
        Self { when: conditions("when"), unless: conditions("unless") }
    }

    #[inline]
    pub fn covers(&self, event: &Event<'_, '_>) -> bool {
        self.when.iter().all(|it| it.holds(event)) && !self.unless.iter().any(|it| it.holds(event))
    }

    /// Whether an event is outside the scope going by the fields that it has, whatever the others hold.
    pub fn rules_out(&self, event: &Event<'_, '_>) -> bool {
        let is_known = |it: &&Condition| event.has(&it.field);
        self.when.iter().filter(is_known).any(|it| !it.holds(event))
            || self.unless.iter().filter(is_known).any(|it| it.holds(event))
    }
}

/// A field and the tests that it must all pass.
#[derive(Clone, Debug)]
pub(crate) struct Condition {
    field: Field,
    tests: Vec<Test>,
}

#[derive(Clone, Debug)]
enum Test {
    Equals(String),
    EqualsField(Field),
    In(Arc<HashSet<String>>),
    Matches(Vec<Regex>),
    Missing(bool),
    Below(f64),
    Above(f64),
    Within(Ranges),
}

impl Condition {
    pub fn read(table: &mut Table<'_>, loader: &mut Loader<'_>) -> Option<Self> {
        const TESTS: [&str; 10] = [
            "equals",
            "equals_field",
            "in",
            "in_file",
            "pattern",
            "missing",
            "below",
            "above",
            "ranges",
            "ranges_file",
        ];
        table.require(&["field"], r#"field = "user""#);
        table.require(&TESTS, r#"equals = "yes""#);
        let field = loader.field(table, "field");

        let equals = table.get("equals", values::scalar);
        let mut listed = table.list("in", values::scalar);
        if let Some(entries) = loader.list_files(table, "in_file", |line| Ok(Some(line.to_owned()))) {
            listed.get_or_insert_default().extend(entries);
        }
        let is_post = field == Some(Field::Role(Role::Post));
        let tidy =
            |value: String| if is_post { loader.mapping.tidy_post(&value).into_owned() } else { value };
        let equals = equals.map(tidy).map(Test::Equals);
        let listed = listed.map(|listed| Test::In(Arc::new(listed.into_iter().map(tidy).collect())));

        let (below, above) = (table.get("below", values::number), table.get("above", values::number));
        if below.zip(above).is_some_and(|(below, above)| below <= above) {
            table.mistake("below", "and above must both hold, and no number fits; write a rule for each");
        }
        let tests = [
            equals,
            listed,
            loader.field(table, "equals_field").map(Test::EqualsField),
            table.get("missing", values::boolean).map(Test::Missing),
            below.map(Test::Below),
            above.map(Test::Above),
            Ranges::read(table, loader).map(Test::Within),
            table.list("pattern", values::pattern).map(Test::Matches),
        ];
        Some(Self { field: field?, tests: tests.into_iter().flatten().collect() })
    }

    pub fn holds(&self, event: &Event<'_, '_>) -> bool {
        let text = || event.text(&self.field);
        let number = || text()?.trim().parse::<f64>().ok();
        self.tests.iter().all(|test| match test {
            Test::Equals(value) => text().is_some_and(|text| text == *value),
            Test::EqualsField(other) => text().is_some_and(|text| event.text(other) == Some(text)),
            Test::In(values) => text().is_some_and(|text| values.contains(&*text)),
            Test::Matches(patterns) => {
                text().is_some_and(|text| patterns.iter().any(|it| it.is_match(&text)))
            }
            Test::Missing(missing) => event.has(&self.field) != *missing,
            Test::Below(bound) => number().is_some_and(|number| number < *bound),
            Test::Above(bound) => number().is_some_and(|number| number > *bound),
            Test::Within(ranges) => event.address_in(&self.field).is_some_and(|it| ranges.contains(it)),
        })
    }
}
