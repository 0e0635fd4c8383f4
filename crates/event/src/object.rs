//! An event's JSON object: finding it in a record's value, and copying it with its bytes untouched.

use std::fmt;

use serde::de::{Deserializer as _, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::value::unquote;
use crate::{Invalid, MAX_DEPTH, MAX_EVENT_BYTES};

const JSON_SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// A valid JSON object, from its opening brace to its closing one.
#[derive(Clone, Copy, Debug)]
pub struct Object<'a> {
    pub(crate) text: &'a str,
    pub(crate) has_reserved: bool,
}

impl Object<'_> {
    pub(crate) const EMPTY: Self = Self { text: "{}", has_reserved: false };

    /// Appends the object without its reserved fields, open for one more member.
    pub(crate) fn write_open(&self, out: &mut Vec<u8>) {
        if self.has_reserved {
            out.push(b'{');
            let copied = for_each_member(self.text, |key, value| {
                if !is_reserved(&unquote(key)) {
                    [key, ":", value, ","].iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
                }
            });
            debug_assert!(copied.is_ok(), "the object was valid when it was read");
        } else {
            let open = self.text[..self.text.len() - 1].trim_ascii_end();
            out.extend_from_slice(open.as_bytes());
            if open != "{" {
                out.push(b',');
            }
        }
    }
}

/// Whether Nazar sets this top-level field, in place of any that the raw event has.
#[inline]
pub(crate) fn is_reserved(name: &str) -> bool {
    matches!(name, "countable" | "nazar")
}

/// The part of a value that should be an object. Its syntax is checked when its paths are read.
pub(crate) fn unwrap(value: &[u8]) -> Result<&str, Invalid> {
    if value.len() > MAX_EVENT_BYTES {
        return Err(Invalid::TooLarge(value.len()));
    }
    let (body, framed) = match value {
        // A schema registry's serializer puts a zero and the schema's id first.
        [0, _, _, _, _, body @ ..] => (body, true),
        _ => (value, false),
    };
    let text = simdutf8::basic::from_utf8(body).ok();
    match text.map(|text| text.trim_start_matches('\u{feff}').trim_matches(JSON_SPACE)) {
        Some(text) if text.starts_with('{') && is_too_deep(text.as_bytes()) => Err(Invalid::TooDeep),
        Some(text) if text.starts_with('{') => Ok(text),
        _ if framed => Err(Invalid::NotJson("it has a schema id and then Avro, Protobuf or the like".into())),
        Some(text) => {
            Err(serde_json::from_str::<IgnoredAny>(text).map_or_else(Invalid::from, |_| Invalid::NotObject))
        }
        None => Err(Invalid::NotJson("it is not UTF-8 text".into())),
    }
}

fn is_too_deep(json: &[u8]) -> bool {
    // Few events even have enough brackets, and those are far quicker to count than to follow.
    if json.len() <= 2 * MAX_DEPTH || memchr::memchr2_iter(b'{', b'[', json).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'{' | b'[', false) if depth == MAX_DEPTH => return true,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// Visits each key and value of an object, as written.
pub(crate) fn for_each_member<'a>(
    object: &'a str,
    visit: impl FnMut(&'a str, &'a str),
) -> Result<(), serde_json::Error> {
    struct Members<F>(F);

    impl<'a, F: FnMut(&'a str, &'a str)> Visitor<'a> for Members<F> {
        type Value = ();

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
            while let Some((key, value)) = members.next_entry::<&RawValue, &RawValue>()? {
                self.0(key.get(), value.get());
            }
            Ok(())
        }
    }

    let mut parser = serde_json::Deserializer::from_str(object);
    parser.deserialize_map(Members(visit))?;
    parser.end()
}
