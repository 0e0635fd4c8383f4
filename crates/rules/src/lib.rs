//! The rules that decide whether a view counts.
//!
//! [`Rules`] is a parsed rules file. A [`Judge`] applies it to batches of records, and keeps what
//! `repeat` and `limit` must remember in a [`ledger::Ledger`]: Redis for Nazar, memory for `viewctl`.

mod cases;
mod condition;
mod file;
mod judge;
mod kinds;
pub mod ledger;
mod probe;
mod rules;
mod settle;
mod verdict;

pub use cases::TestReport;
pub use file::Mistakes;
pub use judge::{Judge, Origin};
pub use kinds::bots::is_bot;
pub use probe::Probe;
pub use rules::{RuleId, Rules};
pub use verdict::{Outcome, Verdict};
