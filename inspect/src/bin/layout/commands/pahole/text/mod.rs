//! pahole's text format, as learned by comparing outputs with pahole 1.24.
//!
//! Its spacing and its spelling of types are kept with all their oddities, because people diff and
//! parse this text. Its wrong numbers are not. `docs/pahole.md` lists the differences.
//!

mod packed;
mod printer;
mod reorganize;
mod rows;
mod spelling;
mod summary;
mod users;

use std::borrow::Cow;

use slabfit_layout::Origin;

pub(crate) use printer::{Printer, Style, TooLong};
pub(crate) use reorganize::reorganized;
pub(crate) use rows::Rows;
use slabfit_binary::Definition;
pub(crate) use users::Users;

/// The most text that one type may print as. Shared parts can expand exponentially, and a kernel's
/// largest type takes under one megabyte.
const MAX_TEXT_BYTES: usize = 32 << 20;

/// A name that stays text: on one line, and neither opening nor closing a comment.
pub(crate) fn printable(name: &str) -> Cow<'_, str> {
    let name = slabfit_binary::text::printable(name);
    if name.contains('/') { name.replace("*/", "*\\/").replace("/*", "/\\*").into() } else { name }
}

/// The two comments of `-I`. `file` stands in for the unit where that is not known.
pub(crate) fn declaration_info(
    definition: Option<&Definition>,
    origin: Option<&Origin>,
    file: &str,
) -> String {
    let unit = printable(definition.and_then(Definition::unit).unwrap_or(file));
    let offset = definition.map_or(0, |definition| definition.entry_offset);
    let path = origin.map_or("(null)".to_owned(), Origin::path);
    let line = origin.and_then(Origin::line).unwrap_or(0);
    format!("/* Used at: {unit} */\n/* <{offset:x}> {}:{line} */\n", printable(&path))
}

fn plural(count: u64) -> &'static str {
    if count == 1 { "" } else { "s" }
}
