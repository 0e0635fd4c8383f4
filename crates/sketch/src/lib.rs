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

pub use format::{Damaged, MAX_BYTES};
pub use register::Register;

/// How many registers a sketch has. The standard error is 1.04 over its square root: 0.81%.
pub const REGISTERS: usize = 1 << 14;

/// A list of this many registers takes as much memory as the whole table.
const LONGEST_LIST: usize = REGISTERS / size_of::<Register>();

type Table = [u8; REGISTERS];

/// An estimate of how many distinct elements were added, in 16 KB of memory at most.
#[derive(Clone, Debug)]
pub struct Sketch(Form);

#[derive(Clone, Debug)]
enum Form {
    /// Registers as they came, so that adding is one push. Readers sort them, and keep each index's highest.
    List(Vec<Register>),
    /// Every register's rank, by index.
    Table(Box<Table>),
}

impl Sketch {
    /// Adds the element that `register` stands for. False means that the sketch surely did not change.
    #[inline]
    pub fn add(&mut self, register: Register) -> bool {
        match &mut self.0 {
            Form::Table(table) => raise(table, register),
            Form::List(list) => {
                list.push(register);
                if list.len() >= LONGEST_LIST {
                    self.0 = Form::Table(table_of(list));
                }
                true
            }
        }
    }

    /// Makes this the union of both sketches, and reports each register that `other` raised.
    pub fn merge(&mut self, other: &Sketch, mut raised: impl FnMut(Register)) {
        let theirs = other.registers();
        if let Form::List(list) = &self.0
            && list.len() + theirs.len() >= LONGEST_LIST
        {
            self.0 = Form::Table(table_of(list));
        }
        match &mut self.0 {
            Form::Table(table) => theirs.iter().copied().filter(|&new| raise(table, new)).for_each(raised),
            Form::List(list) => {
                settle(list);
                let mut union = Vec::with_capacity(list.len() + theirs.len());
                let mut ours = list.iter().copied().peekable();
                for &new in theirs.iter() {
                    union.extend(std::iter::from_fn(|| ours.next_if(|old| old.index() < new.index())));
                    let old = ours.next_if(|old| old.index() == new.index());
                    if old < Some(new) {
                        raised(new);
                    }
                    union.push(old.map_or(new, |old| old.max(new)));
                }
                union.extend(ours);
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
                Cow::Owned(list)
            }
            Form::Table(table) => {
                let set = table.iter().enumerate().filter(|(_, rank)| **rank != 0);
                set.map(|(index, &rank)| Register::new(index, rank)).collect()
            }
        }
    }

    /// What `PFCOUNT` gives for this sketch.
    pub fn estimate(&self) -> u64 {
        match &self.0 {
            Form::Table(table) => estimate::of(table.iter().copied()),
            Form::List(_) => estimate::of(self.registers().iter().map(|register| register.rank())),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.0, Form::List(list) if list.is_empty())
    }

    /// The memory that this sketch holds on the heap.
    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::List(list) => list.capacity() * size_of::<Register>(),
            Form::Table(_) => REGISTERS,
        }
    }
}

fn raise(table: &mut Table, register: Register) -> bool {
    let rank = &mut table[register.index()];
    let raised = *rank < register.rank();
    *rank = register.rank().max(*rank);
    raised
}

fn table_of(list: &[Register]) -> Box<Table> {
    let mut table = Box::new([0; REGISTERS]);
    for &register in list {
        raise(&mut table, register);
    }
    table
}

fn is_settled(list: &[Register]) -> bool {
    list.is_sorted_by(|a, b| a.index() < b.index())
}

fn settle(list: &mut Vec<Register>) {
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
        Sketch(Form::List(Vec::new()))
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
