//! `layout diff`: how the types of one build differ from those of another.

mod command;
mod declarations;
mod json;
mod picture;
mod report;

use slabfit_layout::diff::TypeChange;
use slabfit_layout::{Allocator, Fit};

pub(crate) use command::{Args, run};

/// What a diff is shown with.
struct Setting {
    allocators: Vec<Allocator>,
    /// The bytes that are allocated for a flexible array.
    tail: Option<u64>,
    is_incomplete: bool,
    /// How the allocator models do not fit the input.
    mismatches: Vec<String>,
}

impl Setting {
    /// The old and new fit under each allocator for which the cost has changed.
    fn crossings(&self, change: &TypeChange) -> Vec<(Fit, Fit)> {
        self.allocators.iter().filter_map(|&each| change.crossing(each, self.tail)).collect()
    }

    /// Whether the type ends in a flexible array whose length nobody has given.
    fn lacks_tail(&self, change: &TypeChange) -> bool {
        let sides = [change.before(), change.after()];
        self.tail.is_none() && sides.iter().any(|side| side.record().has_flexible_tail())
    }
}

/// A union of many arms has more pairs than anyone reads.
const MAX_OVERLAPS: usize = 10_000;

/// Members that share bits and did not before, and whether there are more than these.
fn new_overlaps<'a>(change: &'a TypeChange) -> (Vec<(&'a str, &'a str)>, bool) {
    let mut pairs = change.new_overlaps(MAX_OVERLAPS + 1);
    let has_more = pairs.len() > MAX_OVERLAPS;
    pairs.truncate(MAX_OVERLAPS);
    (pairs, has_more)
}
