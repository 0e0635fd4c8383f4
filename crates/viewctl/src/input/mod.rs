//! Files and standard input, as text.

mod events;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub use events::Events;

/// An open file. Reading gives UTF-8 if the file has any byte order mark, and otherwise its own bytes.
pub struct Input {
    /// For messages.
    pub name: String,
    pub text: Box<dyn Read>,
}

impl Input {
    /// `-` is standard input. While the file is read, a terminal shows a progress bar.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        if path == Path::new("-") {
            return Ok(Input::new("standard input", io::stdin()));
        }
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| name.clone())?;
        let bar = progress(file.metadata()?.len());
        Ok(Input::new(&name, bar.wrap_read(file)))
    }

    pub fn new(name: &str, bytes: impl Read + 'static) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Input { name: name.to_owned(), text: Box::new(text) }
    }
}

/// A bar on standard error if that is a terminal. It is wiped when dropped.
pub fn progress(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}
