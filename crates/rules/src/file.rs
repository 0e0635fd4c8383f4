//! Reads a rules file, and finds every mistake in it in one run.
//!
//! A reader that meets a mistake records it and carries on without the value. What is built from a
//! file with mistakes is thrown away.

mod loader;
mod report;
mod table;
pub(crate) mod values;

use std::io;

use event::{Mapping, TimeUnit};
use toml::de::DeTable;

use crate::Rules;
use crate::cases::{Case, OUTCOMES};
use crate::condition::Scope;
use crate::kinds::Kind;
use crate::rules::Rule;

pub(crate) use loader::Loader;
pub use report::Mistakes;
use report::Report;
pub(crate) use table::Table;

const MAX_NAME_BYTES: usize = 64;

pub(crate) fn parse(
    name: &str,
    bytes: &[u8],
    read: &mut dyn FnMut(&str) -> io::Result<Vec<u8>>,
) -> Result<Rules, Mistakes> {
    let text = report::decode(name, bytes).map_err(|mistake| Mistakes(vec![mistake]))?;
    let (document, errors) = DeTable::parse_recoverable(&text);
    let report = Report::new(name, &text, &errors);
    let mut top = Table::top(&report, document.get_ref());

    let mut event = top.table("event");
    let mut loader = Loader { mapping: event.as_mut().map(read_mapping).unwrap_or_default(), read };
    let views = event.as_mut().map(|event| Scope::read(event, &mut loader)).unwrap_or_default();
    event.into_iter().for_each(Table::finish);

    let mut names = vec![Rule::NO_VIEWER.to_owned()];
    let tables = top.tables("rule", "[[rule]]");
    let rules = if top.has("rule") {
        tables.into_iter().filter_map(|table| read_rule(table, &mut names, &mut loader)).collect()
    } else {
        names.extend(Rule::defaults().into_iter().map(|rule| rule.name));
        Rule::defaults()
    };
    if rules.iter().all(|rule| rule.repeat_window().is_none()) {
        top.remark(
            "rule",
            r#"list has no repeat rule, so every reload counts; add a [[rule]] with kind = "repeat""#,
        );
    }

    let cases = top.tables("test", "[[test]]").into_iter().map(|table| Case::read(table, &names)).collect();
    top.finish();
    let remarks = report.finish()?;
    Ok(Rules { cases, remarks, ..Rules::new(loader.mapping, views, rules) })
}

fn read_mapping(table: &mut Table<'_>) -> Mapping {
    const UNITS: [(&str, TimeUnit); 5] = [
        ("auto", TimeUnit::Auto),
        ("s", TimeUnit::Seconds),
        ("ms", TimeUnit::Millis),
        ("us", TimeUnit::Micros),
        ("ns", TimeUnit::Nanos),
    ];
    let mut mapping = Mapping::new(|role| table.list(role.name(), values::source));
    if table.is_empty_list("post") {
        table.mistake("post", r#"is an empty list, so no event has a post; write post = "post_id""#);
    }
    let unit = table.get("time_unit", |value| values::one_of(value, &UNITS.map(|(name, _)| name)));
    mapping.time_unit = unit.map_or(TimeUnit::Auto, |index| UNITS[index].1);
    mapping.tidy_urls = table.get("tidy_urls", values::boolean).unwrap_or(false);
    mapping.placeholder_ids = table.list("placeholder_ids", values::scalar).unwrap_or_default();
    mapping
}

/// Adds the rule's name to `names` even if the rule has a mistake, so that tests may still cite it.
fn read_rule(mut table: Table<'_>, names: &mut Vec<String>, loader: &mut Loader<'_>) -> Option<Rule> {
    let name = table.name();
    table.require(&["kind"], r#"kind = "repeat""#);
    let kind = table.get("kind", |value| values::one_of(value, &Kind::NAMES)).map(|index| Kind::NAMES[index]);
    let name = name.or(kind);
    if let Some(name) = name {
        if let Some(problem) = fault_in_name(name, names) {
            table.mistake("name", &format!("{name:?} {problem}"));
        }
        names.push(name.to_owned());
    }
    let shadow = table.get("shadow", values::boolean).unwrap_or(false);
    let scope = Scope::read(&mut table, loader);
    // Which other keys are known depends on the kind.
    let (kind, name) = kind.zip(name)?;
    let kind = Kind::read(kind, name, &mut table, loader);
    table.finish();
    Some(Rule { name: name.to_owned(), shadow, scope, kind: kind? })
}

/// A name goes into Redis keys, metric labels and events.
fn fault_in_name(name: &str, taken: &[String]) -> Option<String> {
    if name == Rule::NO_VIEWER || OUTCOMES.contains(&name) {
        Some("has a meaning of its own; choose another".to_owned())
    } else if taken.iter().any(|taken| taken == name) {
        Some("is taken by an earlier rule; give each rule a name of its own".to_owned())
    } else if name.len() > MAX_NAME_BYTES
        || !name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it))
    {
        Some(format!(
            r#"must be at most {MAX_NAME_BYTES} letters, digits, "-", "_" or "."; write one such as "own-views""#
        ))
    } else {
        None
    }
}
