//! What the engine needs of Redis and Cassandra. After a fault, a call may have taken effect in part, and a write
//! may yet take effect later. A call for no posts needs no server.
#![expect(async_fn_in_trait, reason = "the engine runs on one thread")]

use std::collections::BTreeMap;

use common::Fault;
use sketch::Register;

pub use crate::list::{List, Listed};
pub use crate::row::Row;
use crate::{Counts, Generation, Hour, Scope, Stamp};

/// Redis. Anything in it may be gone, old or junk.
pub trait Cache {
    async fn get(&mut self, posts: &[&str]) -> Result<Vec<Image>, Fault>;

    /// False for each update that had registers to add and found no sketch to add them to. What it left in that
    /// sketch's place has to be replaced.
    async fn update(&mut self, updates: &[(&str, Update)]) -> Result<Vec<bool>, Fault>;
}

/// A post as Redis holds it. No bytes stand for no key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    pub sketches: [Vec<u8>; 2],
    /// Everything but the totals' sketches.
    pub rest: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Update {
    pub sketches: Sketches,
    /// `None` leaves it as it is.
    pub rest: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub enum Sketches {
    Add([Vec<Register>; 2]),
    Replace([Vec<u8>; 2]),
}

impl From<Image> for Update {
    fn from(image: Image) -> Self {
        Update { sketches: Sketches::Replace(image.sketches), rest: Some(image.rest) }
    }
}

/// Cassandra. Of two writes to one cell, that with the higher stamp wins.
pub trait Store {
    /// Each post's rows for these periods, as they stood at one moment.
    async fn rows(&self, wanted: &[(&str, Vec<Hour>)]) -> Result<Vec<Vec<Row>>, Fault>;

    async fn published(&self, post: &str) -> Result<Published, Fault>;

    /// The days and communities in which the post has rows.
    async fn days(&self, post: &str) -> Result<Vec<Scope>, Fault>;

    /// A post's changes take effect together.
    async fn write(&self, writes: &[(&str, Vec<Change>)]) -> Result<(), Fault>;

    /// A day's list, and its version if it has been written.
    async fn list(&self, day: &Scope) -> Result<(List, Option<i64>), Fault>;

    /// False, with nothing written, if the list is no longer at `version`.
    async fn swap_list(&self, day: &Scope, version: Option<i64>, list: &List) -> Result<bool, Fault>;
}

/// The numbers that readers see.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Published {
    pub counts: Counts,
    pub generation: Generation,
    pub hours: BTreeMap<Hour, u64>,
}

#[derive(Clone, Debug)]
pub enum Change {
    Put(Row),
    /// Deletes a row as it was at `stamp`. Its writer's later views stay.
    Drop {
        scope: Scope,
        writer: i64,
        stamp: Stamp,
    },
    /// Copies a damaged row to where an operator can look at it.
    SetAside(Row),
    /// Of each number, the highest of the latest generation wins.
    Totals {
        counts: Counts,
        generation: Generation,
    },
    Hour {
        hour: Hour,
        views: u64,
        era: Generation,
    },
    /// Deletes everything from before `era`.
    Erase {
        era: Generation,
    },
}
