//! How the types of one build differ from those of another.
//!
//! [`pairing`] decides which definitions are the same type, [`change`] compares a pair member by
//! member, and [`report`] and [`json`] print the result.

pub(crate) mod change;
mod command;
pub(crate) mod json;
pub(crate) mod leaves;
pub(crate) mod pairing;
mod picture;
pub(crate) mod report;

pub(crate) use command::{Args, run};
