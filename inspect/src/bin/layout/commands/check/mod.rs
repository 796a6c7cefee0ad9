//! `layout check`: holds types to the limits in a budget file.
//!
//! [`budget`] reads the file, [`scope`] gives each rule its types, [`judge`] applies it,
//! [`wording`] puts what is found into words, and [`report`] and [`sarif`] print it.

mod budget;
mod command;
mod judge;
mod report;
mod sarif;
mod scope;
mod wording;

pub(crate) use command::{Args, run};
