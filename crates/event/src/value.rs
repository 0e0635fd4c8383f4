//! A field's value as text.

use std::borrow::Cow;

/// The text of a JSON string, number or Boolean, given as written in a valid document.
///
/// A number keeps its digits, since ids pass 2^53, but `42.0` is `42`: data frames and JavaScript
/// turn one into the other.
#[inline]
pub(crate) fn text_of(json: &str, may_have_escapes: bool) -> Option<Cow<'_, str>> {
    match json.as_bytes().first()? {
        b'"' if may_have_escapes => Some(unquote(json)),
        b'"' => Some(Cow::Borrowed(&json[1..json.len() - 1])),
        b'{' | b'[' | b'n' => None,
        _ => Some(Cow::Borrowed(json.strip_suffix(".0").unwrap_or(json))),
    }
}

/// The content of a JSON string. One with half a surrogate pair has no UTF-8 form, so it stays as
/// written, which also keeps such ids apart.
#[inline]
pub(crate) fn unquote(string: &str) -> Cow<'_, str> {
    let written = &string[1..string.len() - 1];
    if !has_backslash(written) {
        return Cow::Borrowed(written);
    }
    serde_json::from_str(string).map_or(Cow::Borrowed(written), Cow::Owned)
}

#[inline]
pub(crate) fn has_backslash(text: &str) -> bool {
    memchr::memchr(b'\\', text.as_bytes()).is_some()
}

/// The text of a record's key or header. Binary bytes are escaped, so that they stay distinct.
pub(crate) fn text_of_bytes(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| Cow::Owned(bytes.escape_ascii().to_string()), Cow::Borrowed)
}
