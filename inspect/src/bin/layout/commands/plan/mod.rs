//! `layout plan`: runs a plan from a file or from flags, and words what each step saves.

mod caveats;
mod command;
mod emit;
mod flags;
mod json;
mod picture;
mod priced;
mod report;
mod verdict;

pub(crate) use command::{Args, run};
