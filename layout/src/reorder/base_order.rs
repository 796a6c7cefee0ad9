//! The order of a C++ class's bases that lets its members start earliest.
//!
//! An earlier start never makes the members end later, so this is settled before they are ordered.

use std::cmp::Reverse;

use super::moves;
use crate::bits::Bits;
use crate::model::bases::{self, Extent};
use crate::model::{Member, Record, Role};

/// Every order of this many bases is tried. More are only sorted.
const MAX_PERMUTED: usize = 6;

pub(super) struct BaseOrder {
    /// The indexes of the bases among the members, in their new order, and their offsets.
    placed: Vec<(usize, Bits)>,
    /// Where the members are then sure to be allowed to start.
    pub(super) end: Bits,
    /// No order lets them start before this, even if every tail in doubt can be used.
    pub(super) earliest_end: Bits,
    pub(super) is_proved: bool,
}

impl BaseOrder {
    pub(super) fn declared(record: &Record) -> Self {
        let (end, earliest_end) = (record.first_free, bases::earliest_start(record));
        Self { placed: Vec::new(), end, earliest_end, is_proved: true }
    }

    pub(super) fn shortest(record: &Record) -> Self {
        let mut best = Self::declared(record);
        let mut order = bases::solid(record);
        order.retain(|&index| record.members[index].role() == Role::Base);
        let [first, _, ..] = order[..] else { return best };
        let start = match record.members.iter().find(|member| member.role() == Role::Vtable) {
            Some(pointer) if !record.target().has_microsoft_classes => pointer.size,
            _ => record.members[first].offset,
        };
        let start = start.unwrap_or_default();
        order.sort_unstable();
        if !follows_the_rules(record, &order, start) {
            return Self { is_proved: false, ..best };
        }
        let mut fewest_moves = 0;
        let mut consider = |order: &[usize]| {
            let (placed, end) = lay_out(record, order, start, |extent| extent.most);
            let earliest_end = lay_out(record, order, start, |extent| extent.least).1;
            best.earliest_end = best.earliest_end.min(earliest_end);
            let moves = moves::moved(order).len();
            if (end, moves) < (best.end, fewest_moves) {
                (best.placed, best.end, fewest_moves) = (placed, end, moves);
            }
        };
        if order.len() <= MAX_PERMUTED {
            each_permutation(&mut order, 0, &mut consider);
            return best;
        }
        order.sort_by_key(|&index| Reverse(record.members[index].align()));
        consider(&order);
        Self { is_proved: false, ..best }
    }

    /// The record with its bases at their new offsets, but still listed as declared.
    pub(super) fn applied_to(&self, record: &Record) -> Record {
        let mut result = record.clone();
        for &(index, offset) in &self.placed {
            result.members[index].offset = Some(offset);
        }
        result.first_free = self.end;
        result
    }

    /// Puts the bases in their new order within `order`, which has them where they are declared.
    pub(super) fn permute(&self, order: &mut [usize]) {
        let mut positions: Vec<usize> = self.placed.iter().map(|&(index, _)| index).collect();
        positions.sort_unstable();
        for (position, &(index, _)) in positions.into_iter().zip(&self.placed) {
            order[position] = index;
        }
    }
}

/// Whether [`lay_out`] can be trusted with these bases.
fn follows_the_rules(record: &Record, declared: &[usize], start: Bits) -> bool {
    // MSVC pads between bases where empty classes meet.
    let holds_empty_class = |base: &Member| {
        base.role() == Role::Base && base.ty.record().is_some_and(|class| class.holds_empty_class)
    };
    let may_be_padded =
        record.target().has_microsoft_classes && record.members.iter().any(holds_empty_class);
    let (placed, _) = lay_out(record, declared, start, |extent| extent.most);
    record.packing().is_none()
        && !may_be_padded
        && placed.iter().all(|&(index, offset)| record.members[index].offset == Some(offset))
}

/// The offset of each base of `order`, and where they end.
fn lay_out(
    record: &Record,
    order: &[usize],
    start: Bits,
    room: fn(Extent) -> Bits,
) -> (Vec<(usize, Bits)>, Bits) {
    let mut placed: Vec<(usize, Bits)> = order.iter().map(|&index| (index, Bits::ZERO)).collect();
    let mut end = start;
    // The first base with a vtable goes first in memory, and under MSVC all of them do.
    let has_vtable = |&position: &usize| {
        record.members[order[position]].ty.record().is_some_and(|class| class.has_vtable)
    };
    let hoisted_count = if record.target().has_microsoft_classes { order.len() } else { 1 };
    let hoisted: Vec<usize> = (0..order.len()).filter(has_vtable).take(hoisted_count).collect();
    let others = (0..order.len()).filter(|position| hoisted.binary_search(position).is_err());
    for position in hoisted.iter().copied().chain(others) {
        let base = &record.members[order[position]];
        placed[position].1 = end.aligned_to(Bits::from_bytes(base.align().unwrap_or(1)));
        end = placed[position].1 + room(Extent::of(base, record));
    }
    (placed, end)
}

fn each_permutation(order: &mut [usize], fixed: usize, visit: &mut impl FnMut(&[usize])) {
    if fixed == order.len() {
        return visit(order);
    }
    for index in fixed..order.len() {
        order.swap(fixed, index);
        each_permutation(order, fixed + 1, visit);
        order.swap(fixed, index);
    }
}
