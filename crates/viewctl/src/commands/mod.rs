//! A module for each command: its `Args` and its `run`.

pub mod adjust;
pub mod check;
pub mod count;
pub mod dead;
pub mod get;
pub mod history;
pub mod init;
pub mod remove;
pub mod send;
pub mod status;
pub mod top;
