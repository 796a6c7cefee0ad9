//! A struct cut at the members that are held in place, with each section ordered by itself.
//!
//! A section that ends earlier never makes the next one end later, so the smallest struct comes
//! from making each as short as it can be, from the first to the last.

use std::ops::Range;

use super::holds::Care;
use super::sequence::{Sequence, Smallest};
use crate::bits::Bits;
use crate::model::Record;
use crate::place::Cursor;

/// Sparing a section costs a search of all those after it.
const MAX_SPARED: usize = 64;

pub(super) struct Sections {
    whole: Sequence,
    /// Positions in `whole`. A held member follows each section but the last.
    sections: Vec<Range<usize>>,
}

impl Sections {
    /// `sizes` replaces the sizes of members whose insides are reordered.
    pub(super) fn new(record: &Record, sizes: &[Option<u64>], care: &Care<'_>) -> Self {
        let whole = Sequence::new(record, sizes);
        let (mut sections, mut start) = (Vec::new(), 0);
        for (position, &index) in whole.movable().iter().enumerate() {
            if care.reason(record, index).is_some() {
                sections.push(start..position);
                start = position + 1;
            }
        }
        sections.push(start..whole.movable().len());
        Self { whole, sections }
    }

    pub(super) fn smallest(&self) -> Smallest {
        if self.sections.len() == 1 {
            return self.whole.smallest();
        }
        let found = self.smallest_from(0, self.whole.start());
        // A search that gave up can end later than the order declared.
        let declared: Vec<usize> = (0..found.order.len()).collect();
        match self.whole.size_of(&declared) {
            size if size <= found.size => Smallest { size, order: declared, ..found },
            _ => found,
        }
    }

    /// An order of all `count` members that takes at most `size` bytes and moves few of them.
    pub(super) fn gentlest_order(&self, size: u64, count: usize) -> Vec<usize> {
        let smallest = self.smallest();
        if self.sections.len() == 1 {
            return self.whole.members_in(&self.whole.gentlest(smallest, size), count);
        }
        let (mut order, mut cursor) = (Vec::new(), self.whole.start());
        for (number, range) in self.sections.iter().enumerate() {
            let section = self.whole.section(range.clone(), cursor.end());
            let found = section.smallest();
            let mut room = if range.end == smallest.order.len() { size } else { found.size };
            if range.end < smallest.order.len() && number < MAX_SPARED {
                let declared = self.whole.after(cursor, range.start..=range.end);
                if self.smallest_from(number + 1, declared).size <= size {
                    room = section.size_of(&(0..range.len()).collect::<Vec<_>>());
                }
            }
            if found.size > room {
                return self.whole.members_in(&smallest.order, count);
            }
            cursor = self.append(range, &section.gentlest(found, room), cursor, &mut order);
        }
        let fits = self.whole.size_of(&order) <= size;
        self.whole.members_in(if fits { &order } else { &smallest.order }, count)
    }

    /// The smallest size of the struct, given where section `first` starts.
    fn smallest_from(&self, first: usize, mut cursor: Cursor) -> Smallest {
        let (mut order, mut is_proved) = (Vec::new(), true);
        for range in &self.sections[first..] {
            let section = self.whole.section(range.clone(), cursor.end());
            let found = section.smallest();
            // Sections are measured in bytes, and a bitfield can start within one.
            let is_exact = cursor.open_unit.1 == Bits::ZERO && !self.whole.is_bitfield(range.end);
            is_proved &= found.is_proved && is_exact;
            cursor = self.append(range, &found.order, cursor, &mut order);
        }
        Smallest { size: self.whole.size_ending_at(cursor), is_proved, order }
    }

    /// Adds a section's order and the held member after it, and returns the cursor after those.
    fn append(
        &self,
        range: &Range<usize>,
        within: &[usize],
        cursor: Cursor,
        order: &mut Vec<usize>,
    ) -> Cursor {
        let first = order.len();
        order.extend(within.iter().map(|position| range.start + position));
        order.extend((range.end < self.whole.movable().len()).then_some(range.end));
        self.whole.after(cursor, order[first..].iter().copied())
    }
}
