//! A struct cut where no member may cross, with each section ordered by itself.
//!
//! A section that ends earlier never makes the next one end later, so the smallest struct comes
//! from making each as short as it can be, from the first to the last.

use std::ops::Range;

use super::holds::Care;
use super::sequence::{Sequence, Smallest};
use crate::bits::Bits;
use crate::model::Record;
use crate::place::Cursor;

/// Sparing a section costs searches of all those after it.
const MAX_SPARED: usize = 64;

pub(super) struct Sections {
    whole: Sequence,
    /// Positions in `whole`. A held member is a section by itself.
    sections: Vec<Range<usize>>,
}

impl Sections {
    /// `sizes` replaces the sizes of members whose insides are reordered.
    pub(super) fn new(record: &Record, sizes: &[Option<u64>], care: &Care<'_>) -> Self {
        let whole = match care.held_padded_last(record) {
            // It stays last, and so keeps its byte.
            Some(last) => Sequence::new(record, &[&sizes[..last], &[Some(1)]].concat()),
            None => Sequence::new(record, sizes),
        };
        let (mut sections, mut start) = (Vec::new(), 0);
        let mut previous = None;
        for (position, &index) in whole.movable().iter().enumerate() {
            let is_held = care.reason(record, index).is_some();
            if let Some((before, was_held)) = previous.replace((index, is_held))
                && (is_held || was_held || care.has_fence_in(before + 1..=index))
            {
                sections.push(start..position);
                start = position;
            }
        }
        sections.push(start..whole.movable().len());
        Self { whole, sections }
    }

    /// The same problem, if the bases ended at `start`.
    pub(super) fn starting_at(self, start: Bits) -> Self {
        Self { whole: self.whole.starting_at(start), ..self }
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
            let section = self.section(number, cursor);
            let found = section.smallest();
            let is_last = number + 1 == self.sections.len();
            let room = if is_last { size } else { self.room(number, &section, found.size, size) };
            if found.size > room {
                return self.whole.members_in(&smallest.order, count);
            }
            cursor = self.append(range, &section.gentlest(found, room), cursor, &mut order);
        }
        let fits = self.whole.size_of(&order) <= size;
        self.whole.members_in(if fits { &order } else { &smallest.order }, count)
    }

    /// Where a section may end for the struct to fit `size`. More room needs fewer moves.
    fn room(&self, number: usize, section: &Sequence, least: u64, size: u64) -> u64 {
        let declared = section.size_of(&(0..section.movable().len()).collect::<Vec<_>>());
        let ends = [declared, least.next_multiple_of(8), least.next_multiple_of(4)];
        let mut ends = ends.into_iter().filter(|&end| end > least && number < MAX_SPARED);
        let rest_from = |end| self.smallest_from(number + 1, Cursor::at(Bits::from_bytes(end)));
        ends.find(|&end| rest_from(end).size <= size).unwrap_or(least)
    }

    /// The smallest size of the struct, given where section `first` starts.
    fn smallest_from(&self, first: usize, mut cursor: Cursor) -> Smallest {
        let (mut order, mut is_proved) = (Vec::new(), true);
        for (number, range) in self.sections.iter().enumerate().skip(first) {
            let found = self.section(number, cursor).smallest();
            // Sections are measured in bytes, and bitfields of two of them can share one.
            let next = self.sections.get(number + 1);
            let is_exact = !next.is_some_and(|next| self.whole.has_bitfield(next))
                || !self.whole.has_bitfield(range);
            is_proved &= found.is_proved && is_exact;
            cursor = self.append(range, &found.order, cursor, &mut order);
        }
        Smallest { size: self.whole.size_ending_at(cursor), is_proved, order }
    }

    fn section(&self, number: usize, cursor: Cursor) -> Sequence {
        self.whole.section(&self.sections[number], self.sections.get(number + 1), cursor.end())
    }

    /// Adds a section's order, and returns the cursor after it.
    fn append(
        &self,
        range: &Range<usize>,
        within: &[usize],
        cursor: Cursor,
        order: &mut Vec<usize>,
    ) -> Cursor {
        let first = order.len();
        order.extend(within.iter().map(|position| range.start + position));
        self.whole.after(cursor, order[first..].iter().copied())
    }
}
