//! Gathers a file's mistakes and remarks, each with its line.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeSet;

/// Everything that is wrong with a rules file: one `file:line: problem; remedy` for each.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Mistakes(pub Vec<String>);

/// A file's text: UTF-8, or what its byte order mark says.
pub(super) fn decode<'b>(name: &str, bytes: &'b [u8]) -> Result<Cow<'b, str>, String> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|char| char == '\0' || damaged && char == char::REPLACEMENT_CHARACTER) {
        Some(at) => {
            Err(format!("{name}:{}: this is not UTF-8 text; save the file as UTF-8", line_at(&text, at)))
        }
        None => Ok(text),
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

pub(super) struct Report<'t> {
    name: &'t str,
    line_starts: Vec<usize>,
    /// Lines that are not TOML. What the parser made of them is a guess, not worth a second message.
    broken: BTreeSet<usize>,
    mistakes: RefCell<Vec<(usize, String)>>,
    remarks: RefCell<Vec<String>>,
}

impl<'t> Report<'t> {
    pub fn new(name: &'t str, text: &str, syntax: &[toml::de::Error]) -> Self {
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut report = Self {
            name,
            line_starts,
            broken: BTreeSet::new(),
            mistakes: RefCell::default(),
            remarks: RefCell::default(),
        };
        for error in syntax {
            let at = error.span().map_or(0, |span| span.start);
            let line = report.line(at);
            let written = text[report.line_starts[line - 1]..].split('\n').next().unwrap_or_default();
            report.mistake(at, &format!("{}; {}", error.message(), syntax_remedy(error.message(), written)));
            report.broken.insert(line);
        }
        report
    }

    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// `file:line`
    pub fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.name, self.line(offset))
    }

    pub fn is_toml(&self) -> bool {
        self.broken.is_empty()
    }

    pub fn mistake(&self, offset: usize, message: &str) {
        if !self.broken.contains(&self.line(offset)) {
            self.mistake_elsewhere(offset, format!("{}: {message}", self.place(offset)));
        }
    }

    /// A mistake in a list file, to be shown in turn with the line that names the file.
    pub fn mistake_elsewhere(&self, offset: usize, message: String) {
        self.mistakes.borrow_mut().push((self.line(offset), message));
    }

    pub fn remark(&self, offset: usize, message: &str) {
        self.remarks.borrow_mut().push(format!("{}: {message}", self.place(offset)));
    }

    /// The remarks, unless there are mistakes.
    pub fn finish(&self) -> Result<Vec<String>, Mistakes> {
        let mut mistakes = self.mistakes.take();
        if mistakes.is_empty() {
            return Ok(self.remarks.take());
        }
        mistakes.sort_by_key(|(line, _)| *line);
        Err(Mistakes(mistakes.into_iter().map(|(_, message)| message).collect()))
    }
}

/// The parser says what it expected. This says what a person most likely did.
fn syntax_remedy(problem: &str, line: &str) -> &'static str {
    let start = line.trim_start();
    if line.contains(['“', '”', '‘', '’']) {
        "replace the curly quotes with straight ones"
    } else if line
        .contains(|char: char| !char.is_ascii() && char.is_whitespace() || "\u{200b}\u{feff}".contains(char))
    {
        "the line has a no-break or invisible space, so type it again"
    } else if line.trim_end().contains('\r') {
        "save the file with Unix or Windows line ends"
    } else if start.starts_with("//") || start.starts_with(';') {
        "start a comment with #"
    } else if problem.contains("duplicate") {
        "keep one of the two, and start each rule with [[rule]]"
    } else if problem.contains("escape") {
        r"put text that has backslashes in single quotes, as in '^\d+$'"
    } else if start.starts_with('[') {
        "write a heading as [event], [[rule]] or [[test]]"
    } else {
        r#"write key = value, as in window = "30m", max = 100, shadow = true or key = ["ip", "post"]"#
    }
}
