//! The ordering problem for the direct members of one struct.

use std::cmp::Reverse;
use std::ops::Range;

use super::moves;
use super::search::{Outcome, Room};
use crate::bits::Bits;
use crate::model::Record;
use crate::place::{self, Cursor, Rule, Slot};

/// Search steps for one target size. It keeps a whole kernel's best orders to milliseconds.
const SEARCH_BUDGET: u64 = 100_000;
/// Enough to try every order of a struct of [`SMALL_STRUCT`] members, so that those are exact.
const EXHAUSTIVE_BUDGET: u64 = 10_000_000;
const SMALL_STRUCT: usize = 14;

pub(super) struct Sequence {
    /// The members that may move, as indexes into the record's, and their slots.
    movable: Vec<usize>,
    slots: Vec<Slot>,
    /// An open-ended member, which must stay last.
    last: Option<Slot>,
    start: Bits,
    least_end: Bits,
    align: Bits,
}

pub(super) struct Smallest {
    pub(super) size: u64,
    pub(super) is_proved: bool,
    pub(super) order: Vec<usize>,
}

impl Sequence {
    /// `sizes` replaces the sizes of members whose insides are reordered.
    pub(super) fn new(record: &Record, sizes: &[Option<u64>]) -> Self {
        let indexes = 0..record.members.len();
        let mut movable: Vec<usize> =
            indexes.filter(|&index| !place::is_fixed(&record.members[index])).collect();
        let slot = |&index: &usize| {
            let declared = Slot::of(&record.members[index], record);
            Slot { size: sizes[index].map_or(declared.size, Bits::from_bytes), ..declared }
        };
        let last = movable.pop_if(|_| record.has_flexible_tail).map(|index| slot(&index));
        Self {
            slots: movable.iter().map(slot).collect(),
            movable,
            last,
            start: record.first_free,
            least_end: place::least_end(record),
            align: Bits::from_bytes(place::record_align(record)),
        }
    }

    /// The same problem, if the bases ended at `start`.
    pub(super) fn starting_at(self, start: Bits) -> Self {
        Self { start, least_end: start, ..self }
    }

    pub(super) fn smallest(&self) -> Smallest {
        let bound = self.lower_bound();
        let mut order: Vec<usize> = (0..self.slots.len()).collect();
        let mut size = self.size_of(&order);
        if size > bound {
            let mut sorted = order.clone();
            sorted.sort_by_key(|&index| Reverse(self.slots[index]));
            if self.size_of(&sorted) < size {
                (size, order) = (self.size_of(&sorted), sorted);
            }
        }
        let mut is_proved = true;
        while size > bound {
            let is_small = self.slots.len() <= SMALL_STRUCT;
            let mut budget = if is_small { EXHAUSTIVE_BUDGET } else { SEARCH_BUDGET };
            let all_free = vec![true; self.slots.len()];
            match self.room(size - self.align.bytes()).search(&all_free, &mut budget) {
                Outcome::Found(better) => (size, order) = (self.size_of(&better), better),
                Outcome::Impossible => break,
                Outcome::GaveUp => {
                    is_proved = false;
                    break;
                }
            }
        }
        Smallest { size, is_proved, order }
    }

    /// An order that takes at most `size` bytes, which `smallest` reaches, and moves few members.
    pub(super) fn gentlest(&self, smallest: Smallest, size: u64) -> Vec<usize> {
        moves::fewest(self.room(size), smallest.order)
    }

    /// The indexes of all `count` members, with the movable ones in this order.
    pub(super) fn members_in(&self, order: &[usize], count: usize) -> Vec<usize> {
        let mut all: Vec<usize> = (0..count).collect();
        for (&position, &index) in self.movable.iter().zip(order) {
            all[position] = self.movable[index];
        }
        all
    }

    /// The problem for the members at these positions alone. If others are `next`, their size is
    /// the least offset at which one of those could start.
    pub(super) fn section(
        &self,
        range: &Range<usize>,
        next: Option<&Range<usize>>,
        start: Bits,
    ) -> Self {
        let byte = Bits::from_bytes(1);
        let step =
            |slot: &Slot| if slot.rule == Rule::Aligned { slot.align.max(byte) } else { byte };
        let next_step = next.and_then(|next| self.slots[next.clone()].iter().map(step).min());
        Self {
            movable: self.movable[range.clone()].to_vec(),
            slots: self.slots[range.clone()].to_vec(),
            last: self.last.filter(|_| next.is_none()),
            start,
            least_end: if next.is_none() { self.least_end } else { Bits::ZERO },
            align: next_step.unwrap_or(self.align),
        }
    }

    pub(super) fn movable(&self) -> &[usize] {
        &self.movable
    }

    pub(super) fn has_bitfield(&self, range: &Range<usize>) -> bool {
        let is_bitfield = |slot: &Slot| slot.rule != Rule::Aligned || slot.align.bytes() == 0;
        self.slots[range.clone()].iter().any(is_bitfield)
    }

    pub(super) fn start(&self) -> Cursor {
        Cursor::at(self.start)
    }

    /// The cursor after placing the members at these positions.
    pub(super) fn after(&self, cursor: Cursor, order: impl IntoIterator<Item = usize>) -> Cursor {
        order.into_iter().fold(cursor, |cursor, index| cursor.place(self.slots[index]).1)
    }

    /// The size if the movable members end here.
    pub(super) fn size_ending_at(&self, cursor: Cursor) -> u64 {
        self.rounded(self.last.map_or(cursor, |last| cursor.place(last).1).end())
    }

    fn room(&self, size: u64) -> Room<'_> {
        let mut limit = Bits::from_bytes(size);
        if let Some(last) = self.last {
            limit = limit - last.size;
            limit = limit - limit.past(last.align);
        }
        Room { slots: &self.slots, start: self.start, limit }
    }

    pub(super) fn size_of(&self, order: &[usize]) -> u64 {
        self.size_ending_at(self.after(self.start(), order.iter().copied()))
    }

    /// No order is smaller: the bits must fit, and members of one alignment cannot share a unit
    /// of that alignment.
    fn lower_bound(&self) -> u64 {
        let start = self.start;
        let slots = || self.slots.iter().chain(&self.last);
        let mut end = start + slots().map(|slot| slot.size).sum();
        let mut unit = Bits::from_bytes(2);
        while unit <= self.align {
            let aligned = slots().filter(|slot| slot.rule == Rule::Aligned && slot.align >= unit);
            let units: Bits = aligned.map(|slot| slot.size.aligned_to(unit)).sum();
            end = end.max(start.aligned_to(unit) + units);
            unit = unit + unit;
        }
        self.rounded(end)
    }

    fn rounded(&self, end: Bits) -> u64 {
        end.max(self.least_end).aligned_to(self.align).bytes()
    }
}
