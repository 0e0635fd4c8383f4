//! The string that Redis keeps a sketch in.
//!
//! A 16-byte header (`HYLL`, the encoding, three zeros, a cached count) comes first. A dense body packs
//! every register into six bits, low bit first. A sparse body is a list of runs, each stored minus one:
//!
//! | Bits | Run |
//! |---|---|
//! | `00llllll` | up to 64 zeros |
//! | `01llllll llllllll` | up to 16,384 zeros |
//! | `1rrrrrll` | up to 4 registers of one rank, 32 at most |

use crate::register::MAX_RANK;
use crate::{Form, REGISTERS, Register, Sketch, table_of};

const HEADER_BYTES: usize = 16;
/// The size of a dense sketch, which no sketch passes.
pub const MAX_BYTES: usize = HEADER_BYTES + REGISTERS * 6 / 8;
/// Where Redis turns a sketch dense by default, because adding to a sparse one scans it.
const MAX_SPARSE_BYTES: usize = 3000;
/// More hardly ever fit those bytes, so they are not tried.
const MAX_SPARSE_REGISTERS: u16 = 2000;
const MAX_SPARSE_RANK: u8 = 32;

const DENSE: u8 = 0;
const SPARSE: u8 = 1;

/// Why bytes are not a sketch.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damaged {
    #[error("it does not start with a HyperLogLog header")]
    Header,
    #[error("its encoding, {0}, is neither dense nor sparse")]
    Encoding(u8),
    #[error("it does not hold exactly {REGISTERS} registers")]
    Length,
    #[error("a register holds a rank that no element can have")]
    Rank,
}

impl Sketch {
    /// Reads what `GET` returns. The cached count is never trusted.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Damaged> {
        match bytes.split_first_chunk::<HEADER_BYTES>() {
            Some(([b'H', b'Y', b'L', b'L', encoding, 0, 0, 0, ..], body)) => match *encoding {
                DENSE => read_dense(body),
                SPARSE => read_sparse(body),
                unknown => Err(Damaged::Encoding(unknown)),
            },
            _ => Err(Damaged::Header),
        }
    }

    /// A quick guess at the length of [`Sketch::to_bytes`], which is seldom too low.
    pub fn likely_bytes(&self) -> usize {
        match &self.0 {
            Form::List(list) if list.len() <= MAX_SPARSE_REGISTERS.into() => sparse_bytes(list.len()),
            _ => MAX_BYTES,
        }
    }

    /// Bytes for `SET`. Equal sketches give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let may_be_sparse = |table: &[u8]| {
            table.iter().map(|&rank| u16::from(rank != 0)).sum::<u16>() <= MAX_SPARSE_REGISTERS
        };
        match &self.0 {
            Form::Table(table) if !may_be_sparse(&table[..]) => write_dense(&table[..]),
            Form::Table(table) => write_sparse(&self.registers()).unwrap_or_else(|| write_dense(&table[..])),
            Form::List(list) => {
                write_sparse(&self.registers()).unwrap_or_else(|| write_dense(&table_of(list)[..]))
            }
        }
    }
}

/// The last bit marks the cached count as stale, so that Redis works it out for itself.
fn header(encoding: u8, capacity: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(capacity);
    bytes.extend([b'H', b'Y', b'L', b'L', encoding, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80]);
    bytes
}

fn read_dense(body: &[u8]) -> Result<Sketch, Damaged> {
    if body.len() != MAX_BYTES - HEADER_BYTES {
        return Err(Damaged::Length);
    }
    let mut table = Box::new([0; REGISTERS]);
    for (ranks, &[a, b, c]) in table.as_chunks_mut::<4>().0.iter_mut().zip(body.as_chunks().0) {
        let word = u32::from_le_bytes([a, b, c, 0]);
        *ranks = [0, 6, 12, 18].map(|shift| (word >> shift) as u8 & 63);
    }
    match table.iter().fold(0, |highest, &rank| rank.max(highest)) {
        0 => Ok(Sketch::default()),
        1..=MAX_RANK => Ok(Sketch(Form::Table(table))),
        _ => Err(Damaged::Rank),
    }
}

fn write_dense(table: &[u8]) -> Vec<u8> {
    let mut bytes = header(DENSE, MAX_BYTES);
    bytes.resize(MAX_BYTES, 0);
    for (packed, ranks) in bytes[HEADER_BYTES..].as_chunks_mut().0.iter_mut().zip(table.as_chunks::<4>().0) {
        let [a, b, c, _] = ranks.iter().rfold(0u32, |word, &rank| word << 6 | u32::from(rank)).to_le_bytes();
        *packed = [a, b, c];
    }
    bytes
}

fn read_sparse(body: &[u8]) -> Result<Sketch, Damaged> {
    let mut list = Vec::with_capacity(body.len().min(REGISTERS) / 2);
    let mut index = 0;
    let mut bytes = body.iter().map(|&byte| usize::from(byte));
    while let Some(byte) = bytes.next() {
        index += 1 + match byte >> 6 {
            0 => byte,
            1 => (byte & 63) << 8 | bytes.next().ok_or(Damaged::Length)?,
            _ => {
                let rank = (byte >> 2 & 31) as u8 + 1;
                for step in 0..=byte & 3 {
                    list.push(Register::new(index + step, rank));
                }
                byte & 3
            }
        };
        if index > REGISTERS {
            break;
        }
    }
    if index == REGISTERS { Ok(Sketch(Form::List(list.into()))) } else { Err(Damaged::Length) }
}

/// The most that so many registers take, with the runs of zeros around them.
fn sparse_bytes(registers: usize) -> usize {
    HEADER_BYTES + 3 * registers + 2
}

/// None if the sketch does not fit the sparse form.
fn write_sparse(registers: &[Register]) -> Option<Vec<u8>> {
    if registers.len() > MAX_SPARSE_REGISTERS.into() {
        return None;
    }
    let mut bytes = header(SPARSE, sparse_bytes(registers.len()));
    let mut index = 0;
    for run in registers.chunk_by(|a, b| a.index() + 1 == b.index() && a.rank() == b.rank()) {
        let first = run[0];
        if first.rank() > MAX_SPARSE_RANK {
            return None;
        }
        write_zeros(&mut bytes, first.index() - index);
        for four in run.chunks(4) {
            bytes.push(0x80 | (first.rank() - 1) << 2 | (four.len() as u8 - 1));
        }
        index = first.index() + run.len();
    }
    write_zeros(&mut bytes, REGISTERS - index);
    (bytes.len() <= MAX_SPARSE_BYTES).then_some(bytes)
}

fn write_zeros(bytes: &mut Vec<u8>, count: usize) {
    match count {
        0 => {}
        1..=64 => bytes.push(count as u8 - 1),
        _ => bytes.extend((0x4000 | (count as u16 - 1)).to_be_bytes()),
    }
}
