//! The `[[test]]` cases of a rules file: events and the verdicts that they should get.

use event::{Millis, Record, TimeUnit};
use serde_json::Value as Json;
use toml::de::DeValue;

use crate::file::Table;
use crate::file::values::{self, Problem};
use crate::ledger::MemoryLedger;
use crate::{Judge, Origin, Outcome, Rules};

const COUNTABLE: &str = "countable";
const SKIPPED: &str = "skipped";
const INVALID: &str = "invalid";

/// What a test can expect besides the name of a rule.
pub(crate) const OUTCOMES: [&str; 3] = [COUNTABLE, SKIPPED, INVALID];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestReport {
    pub passed: usize,
    /// A `file:line: ...` for each event whose verdict was not the expected one.
    pub failures: Vec<String>,
}

/// Events that are judged in order, with nothing remembered from other cases.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
struct Step {
    title: String,
    value: String,
    key: Option<String>,
    headers: Vec<(String, String)>,
    received: Option<Millis>,
    expect: String,
    post: Option<String>,
    time: Option<Millis>,
    shadows: Option<Vec<String>>,
}

impl Case {
    pub fn read(mut table: Table<'_>, rules: &[String]) -> Self {
        table.name();
        let tables = table.tables("steps", r#"[{ event = { post_id = "a" }, expect = "no-viewer" }]"#);
        if table.is_empty_list("steps") {
            table.mistake("steps", "is an empty list; add an event and what to expect");
        }
        if !table.has("steps") {
            return Self { steps: Step::read(table, rules).into_iter().collect() };
        }
        table.finish();
        Self { steps: tables.into_iter().filter_map(|table| Step::read(table, rules)).collect() }
    }
}

impl Step {
    fn read(mut table: Table<'_>, rules: &[String]) -> Option<Self> {
        table.require(&["event"], r#"event = { post_id = "a", user_id = "u" }"#);
        table.require(&["expect"], r#"expect = "countable""#);
        let rules: Vec<_> = rules.iter().map(String::as_str).collect();
        let verdicts = [&OUTCOMES[..], &rules].concat();
        let name_in =
            |value, names: &[&str]| values::one_of(value, names).map(|index| names[index].to_owned());

        let value = table.get("event", read_event);
        let expect = table.get("expect", |value| name_in(value, &verdicts));
        let key = table.get("key", values::scalar);
        let headers = table.get("headers", read_headers).unwrap_or_default();
        let received = table.get("received", read_time);
        let post = table.get("post", values::scalar);
        let time = table.get("time", read_time);
        let shadows = table.list("shadow", |value| name_in(value, &rules));
        let title = table.title();
        table.finish();
        Some(Self { title, value: value?, key, headers, received, expect: expect?, post, time, shadows })
    }

    /// Says how the outcome differs from what is expected.
    fn check(&self, outcome: &Outcome<'_>, rules: &Rules) -> Result<(), String> {
        let expect = &self.expect;
        let verdict = match outcome {
            Outcome::Skipped if expect == SKIPPED => return Ok(()),
            Outcome::Invalid(_) if expect == INVALID => return Ok(()),
            Outcome::Skipped => return Err(format!("expected {expect:?}, got {SKIPPED:?}")),
            Outcome::Invalid(why) => return Err(format!("expected {expect:?}, got {INVALID:?}: {why}")),
            Outcome::Judged(verdict) => verdict,
        };
        compare("", Some(expect.as_str()), verdict.rejected_by().map_or(COUNTABLE, |rule| rules.name(rule)))?;
        compare("post ", self.post.as_deref(), verdict.post())?;
        compare("time ", self.time, verdict.time())?;
        let sorted = |mut names: Vec<String>| {
            names.sort();
            names
        };
        let shadows = verdict.shadows().iter().map(|rule| rules.name(*rule).to_owned()).collect();
        compare("shadow ", self.shadows.clone().map(sorted), sorted(shadows))
    }
}

fn compare<T: PartialEq + std::fmt::Debug>(what: &str, expected: Option<T>, got: T) -> Result<(), String> {
    match expected {
        Some(expected) if expected != got => Err(format!("expected {what}{expected:?}, got {got:?}")),
        _ => Ok(()),
    }
}

pub(crate) fn run(rules: &Rules) -> TestReport {
    let mut judge = Judge::new(rules.clone(), [0; 16]);
    let mut report = TestReport::default();
    for case in &rules.cases {
        let mut ledger = MemoryLedger::default();
        let failures_before = report.failures.len();
        for (offset, step) in (0..).zip(&case.steps) {
            let headers: Vec<_> =
                step.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
            let key = step.key.as_deref().map(str::as_bytes);
            let record =
                Record { value: step.value.as_bytes(), key, headers: &headers, timestamp: step.received };
            for outcome in judge.judge_in_memory(&[(Origin { partition: 0, offset }, record)], &mut ledger) {
                report
                    .failures
                    .extend(step.check(&outcome, rules).err().map(|why| format!("{}: {why}", step.title)));
            }
        }
        report.passed += usize::from(report.failures.len() == failures_before);
    }
    report
}

/// A table stands for its JSON. Text is the record's value as it is, so real events can be pasted.
fn read_event(value: &DeValue<'_>) -> Result<String, Problem> {
    match value {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Table(_) => Ok(to_json(value)?.to_string()),
        _ => Err(values::wrong_type(value, "a table, or JSON in single quotes")),
    }
}

fn to_json(value: &DeValue<'_>) -> Result<Json, Problem> {
    Ok(match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => {
            items.iter().map(|item| to_json(item.get_ref())).collect::<Result<_, _>>()?
        }
        DeValue::Table(table) => {
            let members =
                table.iter().map(|(key, value)| Ok((key.get_ref().to_string(), to_json(value.get_ref())?)));
            members.collect::<Result<_, Problem>>()?
        }
        DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_) => values::scalar(value)?
            .parse()
            .map_err(|_| "has a number that JSON cannot hold; put it in quotes")?,
    })
}

fn read_headers(value: &DeValue<'_>) -> Result<Vec<(String, String)>, Problem> {
    let table = value.as_table().ok_or_else(|| values::wrong_type(value, r#"{ ce_type = "view" }"#))?;
    table
        .iter()
        .map(|(name, value)| Ok((name.get_ref().to_string(), values::scalar(value.get_ref())?)))
        .collect()
}

fn read_time(value: &DeValue<'_>) -> Result<Millis, Problem> {
    let text = value.as_datetime().map(ToString::to_string).or_else(|| values::scalar(value).ok());
    let time = text.and_then(|text| event::parse_time(&text, TimeUnit::Auto));
    time.ok_or_else(|| r#"is not a time; write one such as "2027-01-01T08:00:00Z""#.to_owned())
}
