//! A file of offsets, in CSV or JSON. One mistake anywhere keeps all of it from being sent.

use std::collections::{BTreeMap, HashMap};
use std::io::{Cursor, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rules::Rules;
use serde_json::value::RawValue;

use super::Offsets;
use super::number::{self, Grouping};
use crate::input::{Events, Input};
use crate::output::amount;
use crate::setup::post_id;

const MISTAKES_SHOWN: usize = 20;
/// How far down the headings may be, under a title.
const TITLE_ROWS: usize = 20;
const EXAMPLE: &str = "post_id,views,viewers";

/// A row's post, views and viewers, as written.
type Cells<'a> = [Option<&'a str>; 3];

pub fn read(Input { name, mut text }: Input, rules: &Rules) -> Result<Vec<(String, Offsets)>> {
    let mut bytes = Vec::new();
    text.read_to_end(&mut bytes).with_context(|| name.clone())?;
    let mut sheet = Sheet { rules, unit: format!("{name}:"), rows: HashMap::new(), mistakes: Vec::new() };
    if matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'[')) {
        sheet.read_json(Events::new(Input::new(&name, Cursor::new(bytes)))?)?;
    } else {
        sheet.read_csv(&bytes).with_context(|| name.clone())?;
    }

    let Sheet { rows, mistakes, .. } = sheet;
    if !mistakes.is_empty() {
        let shown = mistakes[..mistakes.len().min(MISTAKES_SHOWN)].join("\n");
        bail!("nothing was sent, because of {}\n{shown}", amount(mistakes.len(), "mistake"));
    }
    ensure!(!rows.is_empty(), "{name}: there are no posts in it");
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_unstable_by_key(|(_, (number, _))| *number);
    Ok(rows.into_iter().map(|(post, (_, offsets))| (post, offsets)).collect())
}

struct Sheet<'r> {
    rules: &'r Rules,
    /// What goes before a row's number in a message.
    unit: String,
    rows: HashMap<String, (u64, Offsets)>,
    mistakes: Vec<String>,
}

impl Sheet<'_> {
    fn read_json(&mut self, events: Events) -> Result<()> {
        self.unit = events.unit();
        events.read(|entries| {
            for entry in entries {
                let added = json_cells(entry.bytes).and_then(|cells| {
                    self.add(entry.number, cells.each_ref().map(Option::as_deref), Grouping::Comma)
                });
                self.note(entry.number, added);
            }
            Ok(())
        })
    }

    fn read_csv(&mut self, bytes: &[u8]) -> Result<()> {
        let found = b",;\t|".iter().find_map(|&delimiter| Some((delimiter, headings(bytes, delimiter)?)));
        let (delimiter, (skipped, headings)) =
            found.with_context(|| format!("no row of headings such as {EXAMPLE}"))?;
        let columns: Vec<_> =
            headings.iter().map(|heading| column_of(&String::from_utf8_lossy(heading))).collect();
        let is_twice = |wanted| columns.iter().filter(|column| **column == Some(wanted)).count() > 1;
        ensure!(!(0..3).any(is_twice), "two columns have the same heading; keep one");
        let grouping = if delimiter == b';' { Grouping::Point } else { Grouping::Comma };

        let (mut line, mut counted) = (1, 0);
        for row in csv_rows(bytes, delimiter).skip(skipped + 1) {
            let row = row?;
            // The reader's own count of lines leaves out blank ones before the row.
            let at = row.position().map_or(0, |position| position.byte() as usize);
            let start = at + bytes[at..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            line += (counted..start)
                .filter(|&at| bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'))
                .count() as u64;
            counted = start;
            if row.iter().any(|cell| !cell.is_empty()) && row != headings {
                let added = csv_cells(&row, &columns).and_then(|cells| self.add(line, cells, grouping));
                self.note(line, added);
            }
        }
        Ok(())
    }

    fn add(&mut self, number: u64, [post, views, viewers]: Cells<'_>, grouping: Grouping) -> Result<()> {
        let post = post_id(self.rules, post.unwrap_or_default())?;
        ensure!(
            views.or(viewers).is_some(),
            "the post has neither views nor viewers; write 0 to clear its offsets"
        );
        let parse = |name, cell: Option<&str>| {
            cell.map_or(Ok(0), |text| number::parse(text, grouping)).map_err(|why| anyhow!("{name} {why}"))
        };
        let offsets = Offsets { views: parse("views", views)?, viewers: parse("viewers", viewers)? };
        match self.rows.insert(post, (number, offsets)) {
            Some((earlier, _)) => bail!("the same post is at {}{earlier}; give each post once", self.unit),
            None => Ok(()),
        }
    }

    fn note(&mut self, number: u64, added: Result<()>) {
        if let Err(mistake) = added {
            self.mistakes.push(format!("{}{number}: {mistake:#}", self.unit));
        }
    }
}

/// The place in [`Cells`] of a heading or a key, however it is spelled.
fn column_of(heading: &str) -> Option<usize> {
    match heading.to_lowercase().replace(|char: char| !char.is_alphanumeric(), "").as_str() {
        "postid" | "post" => Some(0),
        "views" => Some(1),
        "viewers" => Some(2),
        _ => None,
    }
}

fn json_cells(json: &[u8]) -> Result<[Option<String>; 3]> {
    let members: BTreeMap<String, &RawValue> =
        serde_json::from_slice(json).context("this is not a JSON object")?;
    let mut cells = [None, None, None];
    for (key, value) in members {
        let Some(column) = column_of(&key) else { continue };
        cells[column] = match value.get() {
            "null" => None,
            text if text.starts_with(['{', '[']) => bail!("{key} is neither text nor a number"),
            text if text.starts_with('"') => Some(serde_json::from_str(text)?),
            number => Some(number.strip_suffix(".0").unwrap_or(number).to_owned()),
        };
    }
    Ok(cells)
}

fn csv_rows(bytes: &[u8], delimiter: u8) -> impl Iterator<Item = csv::Result<csv::ByteRecord>> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    reader.from_reader(bytes).into_byte_records()
}

/// The first row that names a post and a number, and how many rows come before it.
fn headings(bytes: &[u8], delimiter: u8) -> Option<(usize, csv::ByteRecord)> {
    csv_rows(bytes, delimiter).take(TITLE_ROWS).map_while(Result::ok).enumerate().find(|(_, row)| {
        let columns: Vec<_> =
            row.iter().filter_map(|cell| column_of(&String::from_utf8_lossy(cell))).collect();
        columns.contains(&0) && columns.iter().any(|&column| column > 0)
    })
}

fn csv_cells<'r>(row: &'r csv::ByteRecord, columns: &[Option<usize>]) -> Result<Cells<'r>> {
    let fits = row.iter().skip(columns.len()).all(<[u8]>::is_empty);
    ensure!(fits, "there are more cells than headings; put quotes round any that hold the separator");
    let mut cells = [None; 3];
    for (cell, column) in row.iter().zip(columns) {
        if let Some(column) = *column {
            let text =
                str::from_utf8(cell).ok().context("this is not UTF-8 text; save the file as CSV UTF-8")?;
            cells[column] = Some(text.trim()).filter(|text| !text.is_empty());
        }
    }
    let is_total = |post: &str| ["total", "totals", "grand total"].contains(&post.to_lowercase().as_str());
    ensure!(
        !cells[0].is_some_and(is_total),
        "this looks like a row of totals; delete it, or use JSON Lines if it is a post"
    );
    Ok(cells)
}
