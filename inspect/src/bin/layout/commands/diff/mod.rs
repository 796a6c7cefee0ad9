//! `layout diff`: how the types of one build differ from those of another.

mod command;
mod json;
mod picture;
mod report;

use slabfit_layout::diff::TypeChange;

pub(crate) use command::{Args, run};

/// A union of many arms has more pairs than anyone reads.
const MAX_OVERLAPS: usize = 10_000;

/// Members that share bits and did not before, and whether there are more than these.
fn new_overlaps<'a>(change: &'a TypeChange) -> (Vec<(&'a str, &'a str)>, bool) {
    let mut pairs = change.new_overlaps(MAX_OVERLAPS + 1);
    let has_more = pairs.len() > MAX_OVERLAPS;
    pairs.truncate(MAX_OVERLAPS);
    (pairs, has_more)
}
