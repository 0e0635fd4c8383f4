//! Everything that viewctl prints. Ids and field values come from strangers, so none reaches a terminal as it is.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use console::{Alignment, measure_text_width, pad_str};
use jiff::Timestamp;
use serde::{Serialize, Serializer};

/// Longer cells stick out of their column, so that one long id does not stretch every row.
const WIDEST_COLUMN: usize = 60;

pub type Out = BufWriter<StdoutLock<'static>>;

/// The `--json` flag of the commands that report.
#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `report` as JSON, or has `text` write it for people.
    pub fn print<R: Serialize>(
        &self,
        report: &R,
        text: impl FnOnce(&R, &mut Out) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut out = stdout();
        if self.json {
            write_json_line(&serde_json::to_string(report)?, &mut out)?;
        } else {
            text(report, &mut out)?;
        }
        out.flush()
    }
}

pub fn stdout() -> Out {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

/// Prints a message on standard error. Unlike `eprintln!`, it survives a closed pipe.
pub fn note(message: impl Display) {
    for line in message.to_string().lines() {
        let _ = writeln!(io::stderr(), "{}", harmless(line));
    }
}

/// Characters that move the cursor, start an escape sequence, turn the text round or cannot be seen.
fn is_unsafe(char: char) -> bool {
    char.is_control()
        || matches!(char, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(char, '\u{2066}'..='\u{2069}' | '\u{feff}')
}

fn escape_unsafe(text: &str, escape: impl Fn(char) -> String) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|char| if is_unsafe(char) { escape(char) } else { char.into() }).collect()
}

/// `text` with its unsafe characters spelled out.
pub fn harmless(text: &str) -> Cow<'_, str> {
    escape_unsafe(text, |char| char.escape_default().to_string())
}

/// Writes valid JSON as one harmless line with the same meaning.
pub fn write_json_line(json: &str, out: &mut impl Write) -> io::Result<()> {
    let escape = |char| match char {
        // JSON allows these only between values, and the rest only in strings.
        '\n' | '\r' | '\t' => " ".to_owned(),
        _ => format!("\\u{:04x}", u32::from(char)),
    };
    out.write_all(escape_unsafe(json, escape).as_bytes())?;
    out.write_all(b"\n")
}

/// A whole number with commas between its thousands.
pub fn number(value: impl Display) -> String {
    let mut text = value.to_string();
    let first_digit = text.find(|char: char| char.is_ascii_digit()).unwrap_or(0);
    for at in (first_digit + 1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// "1 post", "1,000 posts".
pub fn amount(value: impl Display, noun: &str) -> String {
    let value = number(value);
    format!("{value} {noun}{}", if value == "1" { "" } else { "s" })
}

/// To the second, in UTC.
pub fn time(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// For serde: a time in ISO 8601, or null.
pub fn time_as_text<S: Serializer>(
    at: &(impl Into<Option<Timestamp>> + Copy),
    out: S,
) -> Result<S::Ok, S::Error> {
    (*at).into().map(|at| at.to_string()).serialize(out)
}

/// Writes rows under their headings. A heading that starts with `>` has its column aligned right.
pub fn table<const N: usize>(
    out: &mut impl Write,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let rows = std::iter::once(titles).chain(rows);
    let rows: Vec<_> = rows.map(|row| row.map(|cell| harmless(&cell).into_owned())).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0).min(WIDEST_COLUMN)
    });
    for row in &rows {
        let cells = row.iter().zip(widths).zip(headings).map(|((cell, width), heading)| {
            let side = if heading.starts_with('>') { Alignment::Right } else { Alignment::Left };
            pad_str(cell, width, side, None)
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_after_their_sign() {
        let grouped = ["0", "999", "1000", "-100", "-123456", "+1234567"].map(number);
        assert_eq!(grouped, ["0", "999", "1,000", "-100", "-123,456", "+1,234,567"]);
    }

    #[test]
    fn columns_line_up_whatever_the_script() {
        let mut out = Vec::new();
        let rows = [["日本", "5"], ["a\nb", "1,000"]].map(|row| row.map(String::from));
        table(&mut out, ["post", ">n"], rows).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "post      n\n日本      5\na\\nb  1,000\n");
    }
}
