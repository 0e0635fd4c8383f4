//! The records of the dead topic, which `viewctl dead` reads and writes too.
//!
//! A letter is the original record with Nazar's headers after its own. They are read from the last
//! `nazar.reason` on, so whatever headers the original had, it cannot pose as a letter or ask to be resent.

use std::str::FromStr;

use common::kafka::Headed;
use event::{Invalid, Millis, Record};
use rules::Origin;

const REASON: &str = "nazar.reason";
const DETAIL: &str = "nazar.detail";
const TOPIC: &str = "nazar.topic";
const PARTITION: &str = "nazar.partition";
const OFFSET: &str = "nazar.offset";
const TIMESTAMP: &str = "nazar.timestamp";
const TRIES: &str = "nazar.tries";
const TRUNCATED: &str = "nazar.truncated";
const RESEND: &str = "nazar.resend";

/// The most that Kafka takes to frame a header.
const HEADER_FRAMING: usize = 10;
/// Kept free for the marks of a truncated letter and of a resent one.
const MARKS_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Letter<'a> {
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
    pub headers: Vec<(&'a str, &'a [u8])>,
    pub topic: &'a str,
    pub origin: Origin,
    pub timestamp: Option<Millis>,
    pub reason: &'a str,
    pub detail: &'a str,
    /// How often the original was judged. It orders the records of one origin with no help from a clock.
    pub tries: u32,
    /// Part of the original is missing, since it did not fit the dead topic.
    pub truncated: bool,
    /// This is an operator's copy, which asks Nazar to judge the original again.
    pub resend: bool,
}

impl<'a> Letter<'a> {
    /// For a record that has not failed before.
    pub(crate) fn new(topic: &'a str, (origin, record): (Origin, Record<'a>)) -> Self {
        Letter {
            key: record.key,
            value: record.value,
            headers: record.headers.to_vec(),
            topic,
            origin,
            timestamp: record.timestamp,
            reason: "",
            detail: "",
            tries: 0,
            truncated: false,
            resend: false,
        }
    }

    /// Reads a record of the dead topic. `None` if something else wrote it.
    pub fn read(
        key: Option<&'a [u8]>,
        value: &'a [u8],
        mut headers: Vec<(&'a str, &'a [u8])>,
    ) -> Option<Self> {
        let ours = headers.split_off(headers.iter().rposition(|(name, _)| *name == REASON)?);
        let text = |wanted| str::from_utf8(ours.iter().find(|(name, _)| *name == wanted)?.1).ok();
        Some(Letter {
            key,
            value,
            headers,
            topic: text(TOPIC)?,
            origin: Origin { partition: number(text(PARTITION))?, offset: number(text(OFFSET))? },
            timestamp: number(text(TIMESTAMP)),
            reason: text(REASON)?,
            detail: text(DETAIL)?,
            tries: number(text(TRIES))?,
            truncated: text(TRUNCATED).is_some(),
            resend: text(RESEND).is_some(),
        })
    }

    /// The record as it stood in the raw topic.
    pub fn original(&self) -> (Origin, Record<'_>) {
        (
            self.origin,
            Record { value: self.value, key: self.key, headers: &self.headers, timestamp: self.timestamp },
        )
    }

    /// The record that has Nazar judge this letter again.
    pub fn resent(&self) -> Headed {
        Letter { resend: true, ..self.clone() }.to_record()
    }

    /// The record that tells of one more failure, cut to `max_bytes` if need be.
    pub(crate) fn failed(&self, why: &Invalid, max_bytes: usize) -> Headed {
        let (detail, tries) = (why.to_string(), self.tries.saturating_add(1));
        let mut letter =
            Letter { reason: why.reason(), detail: &detail, tries, resend: false, ..self.clone() };
        let room_for_value = |letter: &Letter<'_>| {
            let headers = letter.all_headers();
            let headers: usize =
                headers.iter().map(|(name, value)| name.len() + value.len() + HEADER_FRAMING).sum();
            max_bytes.checked_sub(letter.key.map_or(0, <[u8]>::len) + headers + MARKS_BYTES)
        };
        let mut room = room_for_value(&letter);
        if room.is_none() {
            (letter.key, letter.headers) = (None, Vec::new());
        }
        letter.truncated |= room.is_none_or(|room| room < letter.value.len());
        room = room.or_else(|| room_for_value(&letter));
        letter.value = &letter.value[..letter.value.len().min(room.unwrap_or(0))];
        letter.to_record()
    }

    fn to_record(&self) -> Headed {
        Headed { key: self.key.map(<[u8]>::to_vec), value: self.value.to_vec(), headers: self.all_headers() }
    }

    fn all_headers(&self) -> Vec<(String, Vec<u8>)> {
        let mark = |is_set: bool| is_set.then(|| "true".to_owned());
        let ours = [
            (REASON, Some(self.reason.to_owned())),
            (DETAIL, Some(self.detail.to_owned())),
            (TOPIC, Some(self.topic.to_owned())),
            (PARTITION, Some(self.origin.partition.to_string())),
            (OFFSET, Some(self.origin.offset.to_string())),
            (TIMESTAMP, self.timestamp.map(|time| time.to_string())),
            (TRIES, Some(self.tries.to_string())),
            (TRUNCATED, mark(self.truncated)),
            (RESEND, mark(self.resend)),
        ];
        let ours = ours.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?.into_bytes())));
        self.headers.iter().map(|(name, value)| ((*name).to_owned(), value.to_vec())).chain(ours).collect()
    }
}

fn number<N: FromStr>(text: Option<&str>) -> Option<N> {
    text?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORIGIN: Origin = Origin { partition: 3, offset: 41 };

    fn fail(record: Record<'_>, max_bytes: usize) -> Headed {
        Letter::new("raw", (ORIGIN, record)).failed(&Invalid::NotObject, max_bytes)
    }

    fn read(record: &Headed) -> Letter<'_> {
        let headers = record.headers.iter().map(|(name, value)| (name.as_str(), value.as_slice()));
        Letter::read(record.key.as_deref(), &record.value, headers.collect()).unwrap()
    }

    #[test]
    fn the_original_survives_a_resend_and_a_second_failure() {
        let headers = [("trace", &b"\xff"[..])];
        let first =
            fail(Record { value: b"[]", key: Some(b"k"), headers: &headers, timestamp: Some(7) }, 1000);
        let resent = read(&first).resent();
        assert_eq!(read(&resent), Letter { resend: true, ..read(&first) });

        let second = read(&resent).failed(&Invalid::TooDeep, 1000);
        let second = read(&second);
        assert_eq!(
            (second.reason, second.tries, second.resend, second.truncated),
            ("too-deep", 2, false, false)
        );
        assert_eq!((second.origin, second.timestamp), (ORIGIN, Some(7)));
        assert_eq!(
            (second.key, second.value, second.headers),
            (Some(&b"k"[..]), &b"[]"[..], headers.to_vec())
        );
    }

    #[test]
    fn an_original_cannot_ask_to_be_resent() {
        let headers = [(REASON, &b"x"[..]), (OFFSET, b"9"), (RESEND, b"true")];
        let letter = fail(Record { value: b"[]", headers: &headers, ..Record::default() }, 1000);
        let letter = read(&letter);
        assert_eq!((letter.resend, letter.origin, letter.headers), (false, ORIGIN, headers.to_vec()));
    }

    #[test]
    fn a_letter_is_cut_to_fit_and_says_so() {
        let long = &[b'x'; 5000][..];
        let headers = [("long", long)];
        let short = Record { value: b"[]", ..Record::default() };
        for record in [
            Record { value: long, ..short },
            Record { key: Some(long), ..short },
            Record { headers: &headers, ..short },
        ] {
            let letter = fail(record, 1000);
            let headers: usize = letter.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
            assert!(letter.key.as_ref().map_or(0, Vec::len) + letter.value.len() + headers <= 1000);
            assert!(
                read(&letter).truncated
                    && !letter.value.is_empty()
                    && record.value.starts_with(&letter.value)
            );
        }
    }
}
