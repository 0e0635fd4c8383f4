//! Splits a file into its JSON values: one on each line, or pretty-printed, or in an array.

use std::fmt;
use std::io::{BufRead, BufReader, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use serde::de::{Deserializer, Error, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Input;

/// About this much is handed over at once, so that a batch stays in the processor's cache.
const BATCH_BYTES: usize = 1 << 17;
/// Far past any event. It bounds the memory that a file with no line breaks can take.
const LONGEST_LINE: usize = 32 << 20;
/// How many lines may be read to see where the first value ends.
const HEAD_LINES: usize = 500;

/// One value of the file, which need not be valid.
pub struct Entry<'a> {
    /// From 1, in the file's [`Events::unit`].
    pub number: u64,
    pub bytes: &'a [u8],
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Lines,
    Values,
    Array,
}

pub struct Events {
    name: String,
    text: BufReader<Box<dyn Read>>,
    layout: Layout,
}

impl Events {
    /// Refuses a file that plainly holds something else.
    pub fn new(Input { name, text }: Input) -> Result<Self> {
        let mut text = BufReader::with_capacity(BATCH_BYTES, text);
        let mut head = Vec::new();
        let layout = layout_of(&mut text, &mut head).with_context(|| name.clone())?;
        let text: Box<dyn Read> = Box::new(Cursor::new(head).chain(text));
        Ok(Events { name, text: BufReader::with_capacity(BATCH_BYTES, text), layout })
    }

    /// What comes before an entry's number in a message.
    pub fn unit(&self) -> String {
        format!("{}{}", self.name, if self.layout == Layout::Lines { ":" } else { ": entry " })
    }

    /// Hands over every entry, in batches. A bad line is an entry like any other, but in the other
    /// layouts there is no telling where a bad value ends, so it ends the reading.
    pub fn read(self, mut take: impl FnMut(&[Entry<'_>]) -> Result<()>) -> Result<()> {
        let mut number = 0;
        let mut take_value = |value: &RawValue| {
            number += 1;
            take(&[Entry { number, bytes: value.get().as_bytes() }])
        };
        let (name, mut failure) = (self.name, None);
        let parsed = match self.layout {
            Layout::Lines => return read_lines(&name, self.text, take),
            Layout::Values => {
                let mut values =
                    serde_json::Deserializer::from_reader(self.text).into_iter::<Box<RawValue>>();
                return values.try_for_each(|value| take_value(&value.with_context(|| name.clone())?));
            }
            Layout::Array => {
                let mut parser = serde_json::Deserializer::from_reader(self.text);
                let elements =
                    Elements(|value: &RawValue| take_value(value).map_err(|error| failure = Some(error)));
                parser.deserialize_seq(elements).and_then(|()| parser.end())
            }
        };
        failure.map_or_else(|| parsed.context(name), Err)
    }
}

/// Reads into `head` no more than it takes to tell, since standard input may be slow to come.
fn layout_of(text: &mut impl BufRead, head: &mut Vec<u8>) -> Result<Layout> {
    for _ in 0..HEAD_LINES {
        if text.take(BATCH_BYTES as u64).read_until(b'\n', head)? == 0 {
            break;
        }
        let start = head.trim_ascii();
        match start {
            [] => continue,
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'P', b'K', 3, 4, ..] => {
                bail!("this is compressed; unpack it, or pipe it in and give - as the file")
            }
            [b'{' | b'[', 0, ..] | [0, b'{' | b'[', ..] => bail!("this is not UTF-8 text; save it as UTF-8"),
            [b'[', rest @ ..] if matches!(rest.trim_ascii(), [] | [b'{', ..] | b"]") => {
                return Ok(Layout::Array);
            }
            [b'{', ..] => {}
            _ => {
                let is_table =
                    !start.contains(&b'{') && start.split(|byte| b",;\t".contains(byte)).count() > 2;
                ensure!(!is_table, "this looks like a table; write one JSON object on each line");
                break;
            }
        }
        let mut values = serde_json::Deserializer::from_slice(start).into_iter::<IgnoredAny>();
        match values.next() {
            Some(Err(error)) if error.is_eof() => {}
            Some(Ok(_)) if start[..values.byte_offset()].contains(&b'\n') => return Ok(Layout::Values),
            _ => break,
        }
    }
    let opens_alone =
        head.trim_ascii_start().split(|&byte| byte == b'\n').next().map(<[u8]>::trim_ascii) == Some(b"{");
    Ok(if opens_alone { Layout::Values } else { Layout::Lines })
}

/// Lines end in LF, CRLF or CR. Blank ones are left out.
fn read_lines(
    name: &str,
    mut text: impl BufRead,
    mut take: impl FnMut(&[Entry<'_>]) -> Result<()>,
) -> Result<()> {
    let (mut buffer, mut number, mut after_return) = (Vec::new(), 1, false);
    loop {
        let known = buffer.len();
        ensure!(
            known <= LONGEST_LINE,
            "{name}:{number}: the line is over 32 MB; write one JSON object on each line"
        );
        let read = text.fill_buf().with_context(|| name.to_owned())?;
        let length = read.len();
        buffer.extend_from_slice(if length == 0 { b"\n" } else { read });
        text.consume(length);

        let (mut entries, mut start) = (Vec::new(), 0);
        for end in memchr::memchr2_iter(b'\n', b'\r', &buffer[known..]).map(|at| known + at) {
            let bytes = &buffer[start..end];
            if !bytes.trim_ascii_start().is_empty() {
                entries.push(Entry { number, bytes });
            }
            let completes_crlf = after_return && bytes.is_empty() && buffer[end] == b'\n';
            number += u64::from(!completes_crlf);
            (start, after_return) = (end + 1, buffer[end] == b'\r');
        }
        take(&entries)?;
        if length == 0 {
            return Ok(());
        }
        buffer.drain(..start);
    }
}

/// Visits an array's elements without holding the array.
struct Elements<F>(F);

impl<'de, F: FnMut(&RawValue) -> Result<(), ()>> Visitor<'de> for Elements<F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<(), A::Error> {
        while let Some(element) = elements.next_element::<Box<RawValue>>()? {
            self.0(&element).map_err(|()| A::Error::custom("stopped"))?;
        }
        Ok(())
    }
}
