//! What an allocator's own memory is used for, besides chunks and free space.

use std::ops::Range;

use crate::memory::ranges;

#[derive(Default)]
pub(crate) struct Footprint {
    /// Its records that lie apart from the chunks.
    pub(crate) records: Vec<Range<u64>>,
    /// The slabs and blocks that can go back to the system only as a whole.
    pub(crate) units: Vec<Range<u64>>,
    /// The parts of its records in which it keeps pointers for the program.
    pub(crate) roots: Vec<Range<u64>>,
}

impl Footprint {
    pub(super) fn append(&mut self, other: &mut Self) {
        self.records.append(&mut other.records);
        self.units.append(&mut other.units);
        self.roots.append(&mut other.roots);
    }

    /// Sorts the records and the units. A unit within another is left out.
    pub(super) fn sort(&mut self) {
        self.records = ranges::joined(std::mem::take(&mut self.records));
        self.units.sort_unstable_by_key(|unit| (unit.start, std::cmp::Reverse(unit.end)));
        self.units.dedup_by(|later, earlier| later.start < earlier.end);
    }
}
