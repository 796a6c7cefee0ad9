//! pahole's text format, as learned by comparing outputs with pahole 1.24.
//!
//! Its spacing and its spelling of types are kept with all their oddities, because people diff and
//! parse this text. Its wrong numbers are not. `docs/pahole.md` lists the differences.

mod command;
mod packed;
mod printer;
mod rows;
mod spelling;
mod summary;

pub(crate) use command::{Args, run};

pub(crate) use printer::{Printer, Style};
pub(crate) use rows::Rows;

/// The most text that one type may print as. Shared parts can expand exponentially, and a kernel's
/// largest type takes under one megabyte.
const MAX_TEXT_BYTES: usize = 32 << 20;

fn plural(count: u64) -> &'static str {
    if count == 1 { "" } else { "s" }
}
