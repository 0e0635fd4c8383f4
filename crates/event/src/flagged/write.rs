//! Writes flagged events. The verdict always comes last, where a reader looks first.

use serde::Serialize;

use super::{Command, Countable};
use crate::{Object, View};

const COUNTABLE: &str = r#""countable":true,"nazar":{"v":1"#;
const NOT_COUNTABLE: &str = r#""countable":false,"nazar":{"v":1"#;

/// Every key, number and mark of the longest verdict.
const FIXED_BYTES: usize = 200;

/// Appends a countable event. `shadows` names the shadow rules that would have rejected it.
pub fn write_countable<'n>(
    object: Object<'_>,
    view: &Countable<'_>,
    shadows: impl Iterator<Item = &'n str>,
    out: &mut Vec<u8>,
) {
    object.write_open(out);
    out.extend_from_slice(COUNTABLE.as_bytes());
    member(r#","post":"#, &view.post, out);
    out.extend_from_slice(br#","viewer":""#);
    out.extend_from_slice(&hex(view.viewer));
    member(r#"","time":"#, &view.time, out);
    if let Some(window) = view.window {
        member(r#","window":"#, &window, out);
    }
    if view.received != view.time {
        member(r#","received":"#, &view.received, out);
    }
    if let Some(community) = &view.community {
        member(r#","community":"#, community, out);
    }
    close(shadows, out);
}

/// Appends an event that `rule` rejected.
pub fn write_rejected<'n>(
    object: Object<'_>,
    rule: &str,
    shadows: impl Iterator<Item = &'n str>,
    out: &mut Vec<u8>,
) {
    object.write_open(out);
    out.extend_from_slice(NOT_COUNTABLE.as_bytes());
    member(r#","rule":"#, &rule, out);
    close(shadows, out);
}

/// The most that an event can take once flagged, whatever its verdict, with its key but without
/// the names of rules.
pub fn most_bytes(object: Object<'_>, view: &View<'_>) -> usize {
    let quoted = |text: &str| -> usize {
        let width = |byte| match byte {
            ..b' ' => r"\u0000".len(),
            b'"' | b'\\' => 2,
            _ => 1,
        };
        text.bytes().map(width).sum()
    };
    let key = view.post.len();
    key + object.text.len() + FIXED_BYTES + quoted(&view.post) + view.community.as_deref().map_or(0, quoted)
}

impl Command {
    /// The value of a record that carries this command. Its key must be `post`.
    pub fn to_record(&self, post: &str) -> Vec<u8> {
        let mut out = format!("{{{NOT_COUNTABLE}").into_bytes();
        member(r#","post":"#, &post, &mut out);
        member(r#","command":"#, self, &mut out);
        close(std::iter::empty(), &mut out);
        out
    }
}

fn close<'n>(mut shadows: impl Iterator<Item = &'n str>, out: &mut Vec<u8>) {
    if let Some(first) = shadows.next() {
        member(r#","shadow":["#, &first, out);
        shadows.for_each(|name| member(",", &name, out));
        out.push(b']');
    }
    out.extend_from_slice(b"}}");
}

#[inline]
fn member(lead: &str, value: &impl Serialize, out: &mut Vec<u8>) {
    out.extend_from_slice(lead.as_bytes());
    serde_json::to_writer(out, value).expect("text and numbers can always be written to memory");
}

fn hex(number: u64) -> [u8; 16] {
    std::array::from_fn(|index| b"0123456789abcdef"[(number >> (60 - 4 * index)) as usize & 0xF])
}
