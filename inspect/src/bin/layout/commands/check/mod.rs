//! Holds types to the limits in a budget file.
//!
//! [`budget`] reads the file, [`judge`] finds the breaches, and [`report`] and [`sarif`] print them.

pub(crate) mod budget;
mod command;
pub(crate) mod judge;
pub(crate) mod report;
pub(crate) mod sarif;

pub(crate) use command::{Args, run};
