//! `viewctl send`: a file's events, byte for byte, to the raw topic.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use event::{MAX_ID_BYTES, Record};

use crate::input::{Events, Input};
use crate::output::{amount, note, number};
use crate::setup::{Setup, field_reader};

#[derive(clap::Args)]
pub struct Args {
    /// Events as JSON Lines; - is standard input
    file: PathBuf,
    /// The field that becomes each record's key. Events with the same key keep the file's order
    #[arg(long, value_name = "FIELD", default_value = "post")]
    key: String,
}

/// How many entries had some trouble, and the first of them.
#[derive(Default)]
struct Troubled {
    count: u64,
    first: u64,
}

impl Troubled {
    fn add(&mut self, number: u64) {
        if self.count == 0 {
            self.first = number;
        }
        self.count += 1;
    }
}

/// Lines that cannot be read are sent too: Nazar keeps them as dead letters.
pub async fn run(args: &Args, setup: &Setup) -> Result<()> {
    let keys = field_reader(&setup.rules(None)?, &args.key)?;
    let events = Events::new(Input::open(&args.file)?)?;
    let (unit, topic) = (events.unit(), &setup.settings.kafka.raw_topic);
    let mut publisher = setup.publisher(topic).await?;
    let limit = publisher.max_record_bytes();

    let (mut sent, mut keyless, mut too_large) = (0_u64, Troubled::default(), Troubled::default());
    let read = events.read(|entries| {
        for entry in entries {
            let key = keys.read(&Record { value: entry.bytes, ..Record::default() });
            let key = key.filter(|key| key.len() <= MAX_ID_BYTES).unwrap_or_default();
            if key.len() + entry.bytes.len() > limit {
                too_large.add(entry.number);
                continue;
            }
            if key.is_empty() {
                keyless.add(entry.number);
            }
            publisher.push(key.as_bytes(), |value| value.extend_from_slice(entry.bytes));
            sent += 1;
        }
        Ok(publisher.make_room()?)
    });
    publisher.finish().context("some events may not have been sent")?;
    note(format_args!("Sent {} to {topic}.", amount(sent, "event")));

    if keyless.count > 0 {
        let (first, count) = (keyless.first, amount(keyless.count, "event"));
        note(format_args!(
            "{unit}{first}: no readable {} ({count} in all); `viewctl count` says why",
            args.key
        ));
    }
    read?;
    let (first, count) = (too_large.first, amount(too_large.count, "event"));
    ensure!(
        too_large.count == 0,
        "{unit}{first}: not sent, since {topic} takes {} bytes at most ({count} in all)",
        number(limit)
    );
    Ok(())
}
