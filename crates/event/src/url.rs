//! Reduces the many URLs of one page to one post id.

use std::borrow::Cow;

use percent_encoding::{percent_decode_str, percent_encode_byte};

/// The path alone, decoded, with no slash at its end. What is neither a URL nor a path is left as
/// it is, and tidying twice changes nothing more.
pub(crate) fn tidy(post: &str) -> Cow<'_, str> {
    let Some(path) = path_of(post) else { return Cow::Borrowed(post) };
    match path.trim_end_matches('/') {
        "" => Cow::Borrowed("/"),
        path if path.contains('%') => Cow::Owned(path.split('/').map(decode).collect::<Vec<_>>().join("/")),
        path => Cow::Borrowed(path),
    }
}

fn path_of(url: &str) -> Option<&str> {
    let url = &url[..memchr::memchr2(b'?', b'#', url.as_bytes()).unwrap_or(url.len())];
    if url.starts_with('/') {
        return Some(url);
    }
    let (scheme, rest) = url.split_once("://")?;
    let is_scheme = scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    is_scheme.then(|| rest.find('/').map_or("", |slash| &rest[slash..]))
}

/// Keeps encoded what would change the URL's meaning, and bytes that are not text.
fn decode(segment: &str) -> String {
    let bytes: Cow<'_, [u8]> = percent_decode_str(segment).into();
    let mut decoded = String::with_capacity(segment.len());
    for chunk in bytes.utf8_chunks() {
        for char in chunk.valid().chars() {
            match char {
                '%' | '/' | '?' | '#' => decoded.push_str(percent_encode_byte(char as u8)),
                _ => decoded.push(char),
            }
        }
        decoded.extend(chunk.invalid().iter().copied().map(percent_encode_byte));
    }
    decoded
}
