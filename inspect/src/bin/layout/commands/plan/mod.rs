//! What a series of edits would do to a struct, worked out without a compiler.
//!
//! [`file`] reads the steps, [`edit`] applies them to a [`draft`], [`run`] measures the draft
//! after each step, and [`report`], [`json`] and [`emit`] print the result.

mod command;
mod cost;
mod draft;
mod edit;
pub(crate) mod emit;
mod explain;
pub(crate) mod file;
pub(crate) mod flags;
pub(crate) mod json;
mod lookup;
mod picture;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod types;
mod verdict;

pub(crate) use command::{Args, run};
