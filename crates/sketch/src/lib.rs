//! Redis's HyperLogLog: the same hash, registers, estimate and bytes.
//!
//! Merging in Redis is quadratic while a sketch is sparse, and Redis trusts whatever bytes it is
//! given, so sketches are merged and checked here.
//!
//! ```
//! use sketch::{Register, Sketch};
//!
//! let sketch: Sketch = ["ann", "bob", "ann"].map(|name| Register::of(name.as_bytes())).into_iter().collect();
//! assert_eq!(sketch.estimate(), 2);
//! assert_eq!(Sketch::from_bytes(&sketch.to_bytes()), Ok(sketch));
//! ```

mod estimate;
mod format;
mod register;

use std::borrow::Cow;

use smallvec::SmallVec;

pub use format::{Damaged, MAX_BYTES};
pub use register::Register;

/// How many registers a sketch has. The standard error is 1.04 over its square root: 0.81%.
pub const REGISTERS: usize = 1 << 14;

/// A list of this many registers takes as much memory as the whole table.
const LONGEST_LIST: usize = REGISTERS / size_of::<Register>();

/// Most posts gain only a few registers between flushes, and those take no allocation.
type List = SmallVec<[Register; 4]>;
type Table = [u8; REGISTERS];

/// An estimate of how many distinct elements were added, in 16 KB of memory at most.
#[derive(Clone, Debug)]
pub struct Sketch(Form);

#[derive(Clone, Debug)]
enum Form {
    /// Registers as they came, so that adding is one push. Readers sort them, and keep each index's highest.
    List(List),
    /// Every register's rank, by index.
    Table(Box<Table>),
}

impl Sketch {
    /// Adds the element that `register` stands for.
    #[inline]
    pub fn add(&mut self, register: Register) {
        match &mut self.0 {
            Form::Table(table) => raise(table, register),
            Form::List(list) => {
                list.push(register);
                if list.len() >= LONGEST_LIST {
                    self.0 = Form::Table(table_of(list));
                }
            }
        }
    }

    /// Makes this the union of both sketches, and reports each register that `other` raised.
    pub fn merge(&mut self, other: &Sketch, mut raised: impl FnMut(Register)) {
        if let Form::List(ours) = &self.0
            && !matches!(&other.0, Form::List(theirs) if ours.len() + theirs.len() < LONGEST_LIST)
        {
            self.0 = Form::Table(table_of(ours));
        }
        match (&mut self.0, &other.0) {
            (Form::Table(table), theirs) => {
                let is_higher = |new: &Register| table[new.index()] < new.rank();
                let mut higher: List = match theirs {
                    Form::List(list) => list.iter().copied().filter(is_higher).collect(),
                    Form::Table(theirs) => registers_in(theirs).filter(is_higher).collect(),
                };
                settle(&mut higher);
                higher.iter().for_each(|&new| raise(table, new));
                higher.into_iter().for_each(raised);
            }
            (Form::List(list), _) => {
                settle(list);
                let theirs = other.registers();
                let (mut union, mut ours) = (List::with_capacity(list.len() + theirs.len()), &list[..]);
                for &new in theirs.iter() {
                    let lower;
                    (lower, ours) = ours.split_at(ours.partition_point(|old| old.index() < new.index()));
                    union.extend_from_slice(lower);
                    let old = ours.first().copied().filter(|old| old.index() == new.index());
                    if old < Some(new) {
                        raised(new);
                        union.push(new);
                        ours = &ours[usize::from(old.is_some())..];
                    }
                }
                union.extend_from_slice(ours);
                *list = union;
            }
        }
    }

    /// The registers that are set, by rising index.
    pub fn registers(&self) -> Cow<'_, [Register]> {
        match &self.0 {
            Form::List(list) if is_settled(list) => Cow::Borrowed(list),
            Form::List(list) => {
                let mut list = list.clone();
                settle(&mut list);
                Cow::Owned(list.into_vec())
            }
            Form::Table(table) => registers_in(table).collect(),
        }
    }

    /// What `PFCOUNT` gives for this sketch.
    pub fn estimate(&self) -> u64 {
        match &self.0 {
            Form::Table(table) => estimate::of(table.iter().copied()),
            Form::List(_) => estimate::of(self.registers().iter().map(|register| register.rank())),
        }
    }

    /// The last register, while it is held as a list.
    #[inline]
    pub fn last_listed(&self) -> Option<Register> {
        if let Form::List(list) = &self.0 { list.last().copied() } else { None }
    }

    /// Whether it is held as a table, as a sketch is that was read from Redis's dense form.
    pub fn is_dense(&self) -> bool {
        matches!(self.0, Form::Table(_))
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.0, Form::List(list) if list.is_empty())
    }

    /// The memory that this sketch holds on the heap.
    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::List(list) if list.spilled() => list.capacity() * size_of::<Register>(),
            Form::List(_) => 0,
            Form::Table(_) => REGISTERS,
        }
    }
}

fn raise(table: &mut Table, register: Register) {
    let rank = &mut table[register.index()];
    *rank = register.rank().max(*rank);
}

fn registers_in(table: &Table) -> impl Iterator<Item = Register> {
    table.iter().enumerate().filter(|(_, rank)| **rank != 0).map(|(index, &rank)| Register::new(index, rank))
}

fn table_of(list: &[Register]) -> Box<Table> {
    let mut table = Box::new([0; REGISTERS]);
    for &register in list {
        raise(&mut table, register);
    }
    table
}

fn is_settled(list: &[Register]) -> bool {
    // With no early exit, many pairs are compared at once.
    list.windows(2).fold(true, |all, pair| all & (pair[0].index() < pair[1].index()))
}

fn settle(list: &mut List) {
    if !is_settled(list) {
        list.sort_unstable();
        list.dedup_by(|higher, kept| {
            let same = higher.index() == kept.index();
            if same {
                *kept = *higher;
            }
            same
        });
    }
}

impl Default for Sketch {
    fn default() -> Self {
        Sketch(Form::List(List::new()))
    }
}

/// Sketches are equal register for register, however they are held.
impl PartialEq for Sketch {
    fn eq(&self, other: &Self) -> bool {
        self.registers() == other.registers()
    }
}

impl FromIterator<Register> for Sketch {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        let mut sketch = Sketch::default();
        for register in registers {
            sketch.add(register);
        }
        sketch
    }
}

#[cfg(test)]
mod tests;
