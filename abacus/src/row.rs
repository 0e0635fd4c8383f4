//! A row of the `sketches` table. Cassandra's cost goes by cells, so all of it is in one.
//!
//! That has the lengths of the two sketches, in two bytes each with the high one first, then the sketches as Redis
//! holds them, and then notes. No bytes stand for an empty sketch.
//!
//! The notes are a format byte, [`Notes`] in postcard's encoding, and the CRC-32 of both. A later release may add
//! fields at the end; it raises the format only for a change that an earlier one would get wrong.

use common::Fault;
use serde::{Deserialize, Serialize};
use sketch::Sketch;

use crate::correction::Correction;
use crate::{Hour, Scope, Stamp};

const FORMAT: u8 = 1;

/// One process's copy of a tally. Nobody else writes to it, so no write can replace another's views.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub scope: Scope,
    pub writer: i64,
    pub stamp: Stamp,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Notes {
    /// Of the sketches. Redis's format has none, and junk under a valid header reads as a huge count.
    pub checksums: [u32; 2],
    pub carried: [u64; 2],
    /// In a row for the post's life: the latest period that has a row.
    pub latest: Option<Hour>,
    pub correction: Option<Correction>,
}

/// A row's parts; `None` where one is damaged.
pub(crate) struct Contents {
    pub sketches: [Option<Sketch>; 2],
    pub notes: Option<Notes>,
}

impl Contents {
    pub fn is_damaged(&self) -> bool {
        self.notes.is_none() || self.sketches.iter().any(Option::is_none)
    }
}

impl Row {
    pub(crate) fn new(
        scope: Scope,
        writer: i64,
        stamp: Stamp,
        sketches: [Vec<u8>; 2],
        mut notes: Notes,
    ) -> Self {
        notes.checksums = sketches.each_ref().map(|bytes| crc32fast::hash(bytes));
        let mut bytes = Vec::with_capacity(sketches[0].len() + sketches[1].len() + 32);
        sketches.iter().for_each(|sketch| bytes.extend((sketch.len() as u16).to_be_bytes()));
        sketches.iter().for_each(|sketch| bytes.extend(sketch));
        let start = bytes.len();
        bytes.push(FORMAT);
        let mut bytes = encode(&notes, bytes);
        bytes.extend(crc32fast::hash(&bytes[start..]).to_le_bytes());
        Row { scope, writer, stamp, bytes }
    }

    /// The sketches and the notes. Junk may have neither.
    pub fn parts(&self) -> ([&[u8]; 2], &[u8]) {
        let split = || {
            let (&[a, b, c, d], rest) = self.bytes.split_first_chunk()?;
            let (views, rest) = rest.split_at_checked(u16::from_be_bytes([a, b]).into())?;
            let (viewers, notes) = rest.split_at_checked(u16::from_be_bytes([c, d]).into())?;
            Some(([views, viewers], notes))
        };
        split().unwrap_or_default()
    }

    pub(crate) fn contents(&self) -> Result<Contents, Fault> {
        let (sketches, notes) = self.parts();
        let checked =
            notes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum);
        let notes: Option<Notes> = match checked.and_then(|(body, _)| body.split_first()) {
            Some((&FORMAT, fields)) => postcard::from_bytes(fields).ok(),
            Some((newer, _)) => {
                let why =
                    format!("a stored sketch comes from a newer release (format {newer}); upgrade Abacus");
                return Err(Fault::Blocked(why));
            }
            None => None,
        };
        let sketches = std::array::from_fn(|part| {
            let bytes = sketches[part];
            let intact = notes.as_ref().is_none_or(|notes| notes.checksums[part] == crc32fast::hash(bytes));
            read_sketch(bytes).filter(|_| intact)
        });
        Ok(Contents { sketches, notes })
    }
}

pub(crate) fn read_sketch(bytes: &[u8]) -> Option<Sketch> {
    if bytes.is_empty() { Some(Sketch::default()) } else { Sketch::from_bytes(bytes).ok() }
}

pub(crate) fn write_sketch(sketch: &Sketch) -> Vec<u8> {
    if sketch.is_empty() { Vec::new() } else { sketch.to_bytes() }
}

/// Appends `value` to `bytes`.
pub(crate) fn encode(value: &impl Serialize, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("plain data can always be written to memory")
}

#[cfg(test)]
mod tests {
    use sketch::Register;

    use super::*;
    use crate::Place;

    fn row() -> Row {
        let mut correction = Correction::default();
        correction.remove(1_798_790_400_000_000, Place { partition: 3, offset: 77 });
        correction.adjust(1_798_790_500_000_000, [500, -2]);
        let sketches = [b"a", b"b"].map(|element| Sketch::from_iter([Register::of(element)]).to_bytes());
        let notes = Notes {
            carried: [9, 8],
            latest: Some(499_664),
            correction: Some(correction),
            ..Notes::default()
        };
        Row::new(Scope::LIFE, 1, Stamp(1), sketches, notes)
    }

    #[test]
    fn a_row_has_the_bytes_that_every_release_reads() {
        let hex: String = row().bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let expected = [
            "00150015",
            "48594c4c01000000000000000000008071a6844e57",
            "48594c4c0100000000000000000000807da380425a",
            "01d3aeb7f20f8da2b9cb0d090801a0ff3c01c8f1dbd2018084b9ccb1ffb106e8070380f0dbd20180808aedb0ffb106069a0115fa7115",
        ];
        assert_eq!(hex, expected.concat());
        assert!(!row().contents().unwrap().is_damaged());
    }

    #[test]
    fn any_changed_bit_or_lost_end_is_noticed() {
        for bit in 0..8 * row().bytes.len() {
            let (mut changed, mut cut) = (row(), row());
            changed.bytes[bit / 8] ^= 1 << (bit % 8);
            cut.bytes.truncate(bit / 8);
            assert!([changed, cut].iter().all(|row| row.contents().unwrap().is_damaged()), "bit {bit}");
        }
    }

    #[test]
    fn a_newer_format_is_refused_and_not_taken_for_damage() {
        let bytes = [&[0; 4][..], &[FORMAT + 1], &crc32fast::hash(&[FORMAT + 1]).to_le_bytes()].concat();
        assert!(
            matches!(Row { bytes, ..row() }.contents(), Err(Fault::Blocked(why)) if why.contains("upgrade"))
        );
    }
}
