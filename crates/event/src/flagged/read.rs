//! Reads flagged events, as a rule without parsing the raw event in front of the verdict.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{Command, Countable, Flagged, VERSION};
use crate::time::LATEST;
use crate::value::unquote;
use crate::{MAX_COMMUNITY_BYTES, MAX_ID_BYTES, Millis, object};

/// A record that is no flagged event known to this version. The message never quotes it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the record comes from a newer release (format {version}); upgrade this program")]
    Newer { version: u32 },
    #[error("the record is not a flagged event: {0}")]
    Malformed(&'static str),
}

use Unreadable::{Malformed, Newer};

/// The `nazar` object.
#[derive(Deserialize)]
struct Verdict<'a> {
    v: u32,
    #[serde(borrow)]
    post: Option<Text<'a>>,
    viewer: Option<&'a str>,
    time: Option<Millis>,
    window: Option<Millis>,
    received: Option<Millis>,
    #[serde(borrow)]
    community: Option<Text<'a>>,
    command: Option<&'a RawValue>,
}

/// Serde borrows a `Cow` only where it is the whole type of a field.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Reads the value of a record of the flagged topic. Unknown fields are ignored.
pub fn read(value: &[u8]) -> Result<Flagged<'_>, Unreadable> {
    if let Some(flagged) = find_at_end(value).and_then(|(countable, nazar)| decode(countable, nazar).ok()) {
        return Ok(flagged);
    }
    let (countable, nazar) = find_anywhere(value)?;
    decode(countable, nazar)
}

/// In what Nazar writes, the last opening brace starts the verdict, unless an id holds a brace.
/// No id can pose as the keys in front of it, because a string's quotes are escaped.
#[inline]
fn find_at_end(value: &[u8]) -> Option<(bool, &str)> {
    let (front, nazar) = value.strip_suffix(b"}")?.split_at_checked(memchr::memrchr(b'{', value)?)?;
    let countable = match front.strip_suffix(br#","nazar":"#)? {
        front if front.ends_with(br#","countable":true"#) => true,
        front if front.ends_with(br#","countable":false"#) => false,
        _ => return None,
    };
    Some((countable, simdutf8::basic::from_utf8(nazar).ok()?))
}

fn find_anywhere(value: &[u8]) -> Result<(bool, &str), Unreadable> {
    const NOT_OBJECT: Unreadable = Malformed("it is not a JSON object");
    let text = simdutf8::basic::from_utf8(value).map_err(|_| NOT_OBJECT)?;
    let (mut countable, mut nazar) = (None, None);
    object::for_each_member(text, |key, value| match &*unquote(key) {
        "countable" => countable = value.parse().ok(),
        "nazar" => nazar = Some(value),
        _ => {}
    })
    .map_err(|_| NOT_OBJECT)?;
    countable.zip(nazar).ok_or(Malformed("it lacks \"countable\" or \"nazar\""))
}

#[inline]
fn decode(countable: bool, nazar: &str) -> Result<Flagged<'_>, Unreadable> {
    let verdict = match serde_json::from_str::<Verdict<'_>>(nazar) {
        Ok(verdict) if verdict.v == VERSION => verdict,
        _ => return Err(unknown_verdict(nazar)),
    };
    if !countable && verdict.command.is_none() {
        return Ok(Flagged::Rejected);
    }
    let post = verdict.post.map(|post| post.0).filter(|post| (1..=MAX_ID_BYTES).contains(&post.len()));
    let post = post.ok_or(Malformed("\"nazar\" has no usable post id"))?;
    if let Some(command) = verdict.command.map(RawValue::get) {
        let command = serde_json::from_str(command).map_err(|_| unknown_command(command))?;
        return Ok(Flagged::Command { post, command });
    }
    let viewer = verdict.viewer.and_then(|hex| u64::from_str_radix(hex, 16).ok());
    let time = verdict.time.ok_or(Malformed("\"nazar\" has no time"))?;
    let received = verdict.received.unwrap_or(time);
    if [time, received].iter().any(|time| !(0..=LATEST).contains(time))
        || verdict.window.is_some_and(|it| it <= 0)
    {
        return Err(Malformed("\"nazar\" has a time or window out of range"));
    }
    Ok(Flagged::Countable(Countable {
        post,
        viewer: viewer.ok_or(Malformed("\"nazar\" has no usable viewer"))?,
        time,
        window: verdict.window,
        received,
        community: verdict
            .community
            .map(|name| name.0)
            .filter(|name| (1..=MAX_COMMUNITY_BYTES).contains(&name.len())),
    }))
}

/// A later version may give a known field another type, so the version is read on its own.
fn unknown_verdict(nazar: &str) -> Unreadable {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }
    match serde_json::from_str(nazar) {
        Ok(Versioned { v }) if v > VERSION => Newer { version: v },
        _ => Malformed("\"nazar\" lacks its version or has a field of the wrong type"),
    }
}

fn unknown_command(command: &str) -> Unreadable {
    match serde_json::from_str::<BTreeMap<String, IgnoredAny>>(command) {
        Ok(named) if named.keys().any(|name| !Command::NAMES.contains(&name.as_str())) => {
            Newer { version: VERSION }
        }
        _ => Malformed("its command lacks a field or has one of the wrong type"),
    }
}
