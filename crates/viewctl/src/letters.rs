//! The dead topic as a mailbox: which records are still waiting for a fix.
//!
//! Kafka deletes nothing on request, so a letter is closed by its resent copy, and opened again by the next failure.

use std::collections::BTreeMap;

use anyhow::Result;
use common::settings::Settings;
use nazar::dead::Letter;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;

use crate::input::progress;
use crate::scan::{self, Scanner, Stretches};

/// The partition and offset of a record of the dead topic.
type Place = (i32, i64);

/// The latest news of one raw record.
struct Latest {
    /// Later records have more tries, and a resent copy follows its letter. Replays repeat earlier stages.
    stage: (u32, bool),
    place: Place,
}

/// Holds places and not letters, which may be large.
pub struct Mailbox<'a> {
    topic: &'a str,
    scanner: Scanner,
    /// Sorted.
    open: Vec<Place>,
}

impl<'a> Mailbox<'a> {
    pub fn read(settings: &'a Settings, records: &Stretches) -> Result<Self> {
        let (topic, scanner) = (&settings.kafka.dead_topic, Scanner::new(settings)?);
        let bar = progress(scan::length(records));
        let mut origins = BTreeMap::<_, Latest>::new();
        scanner.read(topic, records, |message| {
            bar.inc(1);
            let Some(letter) = letter(message) else { return Ok(()) };
            let origin =
                (letter.topic.to_owned(), letter.origin.partition, letter.origin.offset, letter.timestamp);
            let stage = (letter.tries, letter.resend);
            if origins.get(&origin).is_none_or(|known| known.stage <= stage) {
                origins.insert(origin, Latest { stage, place: place(message) });
            }
            Ok(())
        })?;
        let open = origins.into_values().filter(|Latest { stage: (_, resent), .. }| !resent);
        let mut open: Vec<_> = open.map(|latest| latest.place).collect();
        open.sort_unstable();
        Ok(Mailbox { topic, scanner, open })
    }

    pub fn open_letters(&self) -> usize {
        self.open.len()
    }

    /// Hands over each open letter once, oldest first.
    pub fn for_each(&self, mut take: impl FnMut(&Letter<'_>) -> Result<()>) -> Result<()> {
        let mut stretches = Stretches::new();
        for &(partition, offset) in &self.open {
            stretches.entry(partition).or_insert(offset..offset).end = offset + 1;
        }
        self.scanner.read(self.topic, &stretches, |message| match letter(message) {
            Some(letter) if self.open.binary_search(&place(message)).is_ok() => take(&letter),
            _ => Ok(()),
        })
    }
}

fn letter<'m>(message: &'m BorrowedMessage<'_>) -> Option<Letter<'m>> {
    Letter::read(message.key(), message.payload().unwrap_or_default(), scan::headers(message))
}

fn place(message: &BorrowedMessage<'_>) -> Place {
    (message.partition(), message.offset())
}
