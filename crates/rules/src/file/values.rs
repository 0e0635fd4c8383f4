//! Reads single TOML values, or says what to write instead.

use std::time::Duration;

use event::{Millis, Source};
use regex::Regex;
use toml::de::DeValue;

use crate::ledger::MAX_WINDOW;

/// The rest of a sentence that starts with the key: what is wrong, a semicolon, and the remedy.
pub(crate) type Problem = String;

pub(crate) fn wrong_type(value: &DeValue<'_>, instead: &str) -> Problem {
    let found = match value {
        DeValue::String(_) => "text in quotes",
        DeValue::Integer(_) => "a number",
        DeValue::Float(_) => "a fraction",
        DeValue::Boolean(_) => "a Boolean",
        DeValue::Datetime(_) => "a date",
        DeValue::Array(_) => "a list",
        DeValue::Table(_) => "a table",
    };
    format!("cannot be {found}; write {instead}")
}

pub(crate) fn text<'t>(value: &'t DeValue<'_>) -> Result<&'t str, Problem> {
    match value.as_str() {
        Some(text) if text.trim().is_empty() => Err("is empty; fill it in or remove it".to_owned()),
        Some(text) => Ok(text),
        None => Err(wrong_type(value, "text in quotes")),
    }
}

pub(crate) fn boolean(value: &DeValue<'_>) -> Result<bool, Problem> {
    value.as_bool().ok_or_else(|| wrong_type(value, "true or false"))
}

fn integer(value: &DeValue<'_>) -> Option<i128> {
    value.as_integer().and_then(|integer| i128::from_str_radix(integer.as_str(), integer.radix()).ok())
}

pub(crate) fn number(value: &DeValue<'_>) -> Result<f64, Problem> {
    let fraction =
        value.as_float().and_then(|float| float.as_str().parse().ok()).filter(|it: &f64| it.is_finite());
    fraction.or(integer(value).map(|it| it as f64)).ok_or_else(|| wrong_type(value, "a number, such as 2000"))
}

pub(crate) fn count(value: &DeValue<'_>, max: u32) -> Result<u32, Problem> {
    let count = integer(value).ok_or_else(|| wrong_type(value, "a whole number, such as 100"))?;
    let fitting = u32::try_from(count).ok().filter(|count| (1..=max).contains(count));
    fitting.ok_or_else(|| format!("{count} is out of range; write a number from 1 to {max}"))
}

/// Text, a number or a Boolean, as the text that an event's field would give.
pub(crate) fn scalar(value: &DeValue<'_>) -> Result<String, Problem> {
    match (value, integer(value)) {
        (_, Some(integer)) => Ok(integer.to_string()),
        (DeValue::String(text), _) if text.is_empty() => {
            Err("is empty, and an empty field counts as missing; test it with missing = true".to_owned())
        }
        (DeValue::String(text), _) => Ok(text.to_string()),
        (DeValue::Boolean(boolean), _) => Ok(boolean.to_string()),
        (DeValue::Float(_), _) => number(value).map(|number| number.to_string()),
        (DeValue::Array(_), _) => Err(wrong_type(value, "one value, or test a list with in = [...]")),
        _ => Err(wrong_type(value, "text in quotes, a number, true or false")),
    }
}

pub(crate) fn duration(value: &DeValue<'_>) -> Result<Millis, Problem> {
    let text = match value {
        DeValue::String(_) | DeValue::Integer(_) => scalar(value).unwrap_or_default(),
        _ => return Err(wrong_type(value, r#"a duration, such as "30m""#)),
    };
    let text = text.trim();
    if text.parse::<u64>().is_ok_and(|number| number > 0) {
        return Err(format!(r#"{text:?} has no unit; write "{text}s" or "{text}m""#));
    }
    // Lower case, since "30M" is never meant as 30 months.
    match humantime::parse_duration(&text.to_lowercase()) {
        Ok(duration) if duration < Duration::from_secs(1) => {
            Err(format!(r#"{text:?} is too short; write "1s" or more"#))
        }
        Ok(duration) => Ok(duration.as_millis().try_into().unwrap_or(Millis::MAX)),
        Err(_) => {
            Err(format!(r#"{text:?} is not a duration; write one such as "45s", "30m", "1h 30m" or "7d""#))
        }
    }
}

pub(crate) fn window(value: &DeValue<'_>) -> Result<Millis, Problem> {
    let longest = humantime::format_duration(Duration::from_millis(MAX_WINDOW.unsigned_abs()));
    let fitting = Some(duration(value)?).filter(|window| *window <= MAX_WINDOW);
    fitting.ok_or_else(|| format!(r#"is too long; write "{longest}" or less"#))
}

pub(crate) fn source(value: &DeValue<'_>) -> Result<Source, Problem> {
    let name = text(value)?;
    name.parse().map_err(|problem| format!("{name:?} {problem}"))
}

pub(crate) fn pattern(value: &DeValue<'_>) -> Result<Regex, Problem> {
    let pattern = text(value)?;
    Regex::new(pattern).map_err(|error| {
        // The lines before the last draw the pattern again.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!(r"{pattern:?} is not a regular expression ({cause}); put \ before a mark that means itself")
    })
}

/// The index of the choice.
pub(crate) fn one_of(value: &DeValue<'_>, choices: &[&str]) -> Result<usize, Problem> {
    let word = text(value)?;
    choices.iter().position(|choice| *choice == word).ok_or_else(|| match nearest(word, choices) {
        Some(meant) => format!("{word:?} is unknown; did you mean {meant:?}?"),
        None => format!("{word:?} is unknown; write {}", either(choices)),
    })
}

/// The choice that `word` is most likely a slip for.
pub(crate) fn nearest<'c>(word: &str, choices: &[&'c str]) -> Option<&'c str> {
    let word = word.trim().to_lowercase();
    let likeness = |choice: &&'c str| (strsim::jaro_winkler(&word, choice), *choice);
    let best = choices.iter().map(likeness).max_by(|one, other| one.0.total_cmp(&other.0));
    best.filter(|(likeness, _)| *likeness > 0.85).map(|(_, choice)| choice)
}

/// `a, b or c`
pub(crate) fn either(words: &[&str]) -> String {
    match words {
        [rest @ .., last] if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => words.concat(),
    }
}
