//! The smallest size that any order of a record's members reaches.
//!
//! Orders inside the same declaration count too: those of anonymous members, and of unions and
//! their arms that are defined in place. Types declared elsewhere are left as they are.
//!
//! The careful order is the best of those that move nothing across a member that is held in place.

mod base_order;
mod holds;
mod moves;
mod search;
mod sections;
mod sequence;

use std::sync::Arc;

use crate::bits::{BitRange, Bits};
use crate::model::{Doubt, Member, Record, RecordKind};
use crate::place::{self, Cursor, Slot};
use base_order::BaseOrder;
use holds::Care;
pub use holds::{Hold, HoldReason};
use sections::Sections;

/// The size of a record in its best order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BestSize {
    size: u64,
    is_proved: bool,
    doubt: Option<Doubt>,
}

impl BestSize {
    /// The size, which is never more than the record has now.
    pub fn size(self) -> u64 {
        self.size
    }

    /// Whether no order is smaller. The search gives up on a very hard case.
    pub fn is_proved_minimal(self) -> bool {
        self.is_proved && self.doubt.is_none()
    }

    /// Why the size is only an estimate, if it is.
    pub fn doubt(self) -> Option<Doubt> {
        self.doubt
    }
}

/// An order that reaches the [`BestSize`] and moves few members.
#[derive(Clone, Debug)]
pub struct BestOrder {
    best: BestSize,
    record: Record,
    changes: Changes,
}

#[derive(Clone, Debug, Default)]
struct Changes {
    moved: Vec<Vec<usize>>,
    /// The path, as declared, of each record that was rearranged, and its members' new order.
    orders: Vec<(Vec<usize>, Vec<usize>)>,
}

impl BestOrder {
    /// The size that it reaches.
    pub fn best_size(&self) -> BestSize {
        self.best
    }

    /// The record with its members in the new order.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The members that move. Each is a path of indexes into the members of
    /// [`record`](Self::record), and then into those of the inline records on the way.
    pub fn moved(&self) -> &[Vec<usize>] {
        &self.changes.moved
    }

    /// The declared indexes, in their new order, of the members of the record at this path of
    /// declared indexes. `None` if it is as declared.
    pub fn order_within(&self, path: &[usize]) -> Option<&[usize]> {
        self.changes.orders.iter().find(|(each, _)| each == path).map(|(_, order)| &order[..])
    }
}

impl Record {
    /// The smallest size that any order reaches, or `None` where the compiler picks the order.
    ///
    /// This is much quicker than [`best_order`](Self::best_order).
    pub fn best_size(&self) -> Option<BestSize> {
        let best = smallest(self, &Care::SizeOnly);
        if !self.language().reorders_members() {
            return Some(best);
        }
        // `repr(C)` is not recorded. It shows when the declared order is kept though it wastes room.
        let is_declared_order = best.doubt.is_none() && best.size < self.size;
        let is_built_in =
            self.name().is_none_or(|name| name.starts_with('(') || name.contains('{'));
        (is_declared_order && !is_built_in && !self.kind().is_overlay()).then_some(best)
    }

    /// An order that reaches [`best_size`](Self::best_size), or `None` where the compiler picks
    /// the order.
    pub fn best_order(&self) -> Option<BestOrder> {
        Some(self.order_reaching(self.best_size()?, &Care::SizeOnly))
    }

    /// The members that look placed on purpose, and those that `pins` name, in declared order.
    ///
    /// Pins are paths as [`walk`](Self::walk) spells them. One that names no member has no effect.
    pub fn holds(&self, pins: &[&str]) -> Vec<Hold> {
        let mut holds = Vec::new();
        Care::pinning(pins).collect(self, "", &mut holds);
        holds
    }

    /// As [`best_size`](Self::best_size), among the orders that move no member across one of the
    /// [`holds`](Self::holds). A held member's offset still falls if those before it shrink.
    ///
    /// ```
    /// use slabfit_layout::{Member, Record, RecordKind, Target, Type};
    ///
    /// let (flag, word) = (Type::scalar("bool", 1, 1), Type::scalar("long", 8, 8));
    /// let members = [("valid", &flag), ("key", &word), ("dirty", &flag)];
    /// let entry = Record::builder(RecordKind::Struct, Target::X86_64)
    ///     .members(members.map(|(name, ty)| Member::new(name, ty.clone())))
    ///     .place()?;
    /// assert_eq!(entry.careful_size(&[]).unwrap().size(), 16);
    /// assert_eq!(entry.careful_size(&["key"]).unwrap().size(), 24);
    /// # Ok::<(), slabfit_layout::ModelError>(())
    /// ```
    pub fn careful_size(&self, pins: &[&str]) -> Option<BestSize> {
        if self.language().reorders_members() {
            self.best_size()?;
        }
        Some(smallest(self, &Care::pinning(pins)))
    }

    /// An order that reaches [`careful_size`](Self::careful_size) and moves few members.
    pub fn careful_order(&self, pins: &[&str]) -> Option<BestOrder> {
        Some(self.order_reaching(self.careful_size(pins)?, &Care::pinning(pins)))
    }

    /// The careful order in which nothing crosses the gap before any of `fences` either. Those are
    /// paths of indexes. Without `pins`, no member is held at all.
    pub fn fenced_order(&self, pins: Option<&[&str]>, fences: &[Vec<usize>]) -> BestOrder {
        let fences = fences.iter().map(Vec::as_slice).collect();
        let care = Care::Intent {
            pins: pins.unwrap_or_default().to_vec(),
            fences,
            holds_members: pins.is_some(),
        };
        self.order_reaching(smallest(self, &care), &care)
    }

    fn order_reaching(&self, best: BestSize, care: &Care<'_>) -> BestOrder {
        let mut changes = Changes::default();
        let record = arranged(self, best.size, care, &mut changes);
        BestOrder { best, record, changes }
    }
}

/// The record inside a member, if it is ordered. A group's named twin only follows the other.
fn reorderable(record: &Record, index: usize) -> Option<&Arc<Record>> {
    let is_named_twin = index == 1 && record.struct_group().is_some();
    record.members[index].rearrangeable_in(record).filter(|_| !is_named_twin)
}

fn smallest(record: &Record, care: &Care<'_>) -> BestSize {
    let doubt = record.doubt();
    let is_unplaceable = matches!(doubt, Some(Doubt::IncompleteMember | Doubt::VirtualBase));
    if is_unplaceable || record.kind() == RecordKind::Enum {
        return BestSize { size: record.size, is_proved: false, doubt };
    }
    let mut best = BestSize { size: record.size, is_proved: true, doubt };
    let mut sizes = Vec::with_capacity(record.members.len());
    for index in 0..record.members.len() {
        let inner =
            reorderable(record, index).map(|inner| smallest(inner, &care.inside(record, index)));
        best.is_proved &= inner.is_none_or(|inner| inner.is_proved);
        best.doubt = best.doubt.or(inner.and_then(|inner| inner.doubt));
        sizes.push(inner.map(|inner| inner.size));
    }
    let found = if record.kind() == RecordKind::Union {
        if record.struct_group().is_some() {
            sizes[1] = sizes[0];
        }
        BestSize { size: union_size(record, &sizes), is_proved: true, doubt: None }
    } else {
        struct_size(record, &sizes, care)
    };
    best.size = record.size.min(found.size.saturating_add(unexplained_bytes(record)));
    best.is_proved &= found.is_proved;
    if best.size < record.size {
        best.doubt = best.doubt.or(found.doubt).or(record.doubt_if_changed);
    }
    best
}

fn struct_size(record: &Record, sizes: &[Option<u64>], care: &Care<'_>) -> BestSize {
    let members = || Sections::new(record, sizes, care);
    let bases = base_order(record, care);
    let mut found = members().smallest();
    if bases.end < record.first_free {
        let after_bases = members().starting_at(bases.end).smallest();
        found.size = found.size.min(after_bases.size);
        found.is_proved = after_bases.is_proved;
    }
    let tail = BitRange::between(bases.earliest_end, bases.end);
    let could_be_smaller = tail.size() > Bits::ZERO
        && members().starting_at(tail.start()).smallest().size < found.size;
    // Even at the same size, a member that slips into the tail is not where the advice says.
    let starts_in_tail = |member: &Member| {
        !place::is_fixed(member)
            && Cursor::at(tail.start()).place(Slot::of(member, record)).0 < tail.end()
    };
    let depends_on_tail = could_be_smaller || record.members.iter().any(starts_in_tail);
    BestSize {
        size: found.size,
        is_proved: found.is_proved && bases.is_proved && !could_be_smaller,
        doubt: depends_on_tail.then_some(Doubt::BaseTail),
    }
}

/// A careful order leaves the bases alone, because one may depend on those built before it.
fn base_order(record: &Record, care: &Care<'_>) -> BaseOrder {
    match care {
        Care::SizeOnly => BaseOrder::shortest(record),
        Care::Intent { .. } => BaseOrder::declared(record),
    }
}

fn union_size(record: &Record, sizes: &[Option<u64>]) -> u64 {
    let arms = record.members.iter().zip(sizes);
    let declared_end = |member| Cursor::at(Bits::ZERO).place(Slot::of(member, record)).1.end();
    let ends =
        arms.map(|(member, size)| size.map_or_else(|| declared_end(member), Bits::from_bytes));
    let end = ends.fold(place::least_end(record), Bits::max);
    end.aligned_to(Bits::from_bytes(place::record_align(record))).bytes()
}

/// Room that the rules do not account for. An estimate assumes that no order wins it back.
fn unexplained_bytes(record: &Record) -> u64 {
    record.doubt().map_or(0, |_| record.size.saturating_sub(place::in_order(record).size))
}

/// The record rearranged to take at most `size` bytes, which `smallest` has shown it can.
fn arranged(record: &Record, size: u64, care: &Care<'_>, changes: &mut Changes) -> Record {
    if record.size <= size {
        return record.clone();
    }
    let unexplained = unexplained_bytes(record);
    let size = size - unexplained;
    let inner_size = |index: usize| {
        let inner = reorderable(record, index)?;
        Some(smallest(inner, &care.inside(record, index)).size)
    };
    let mut sizes: Vec<Option<u64>> = (0..record.members.len()).map(inner_size).collect();
    let mut result = record.clone();
    let order = if record.kind() == RecordKind::Union {
        sizes.iter_mut().flatten().for_each(|arm| *arm = size);
        (0..sizes.len()).collect()
    } else {
        struct_order(&mut result, size, care, &mut sizes)
    };

    let mut moved_here = moves::moved(&order);
    moved_here.sort_unstable();
    let mut members = Vec::with_capacity(order.len());
    for (position, &index) in order.iter().enumerate() {
        let mut member = result.members[index].clone();
        if moved_here.binary_search(&index).is_ok() {
            changes.moved.push(vec![position]);
        }
        if let (Some(inner), Some(size)) = (reorderable(record, index), sizes[index]) {
            let mut inside = Changes::default();
            let inner = arranged(inner, size, &care.inside(record, index), &mut inside);
            changes.moved.extend(inside.moved.iter().map(|path| [&[position], &path[..]].concat()));
            for (path, order) in inside.orders {
                changes.orders.push(([&[index], &path[..]].concat(), order));
            }
            member.size = Some(Bits::from_bytes(inner.size));
            member.ty = member.ty.with_inline_record(Arc::new(inner));
        }
        members.push(member);
    }
    changes.orders.push((Vec::new(), order));
    result.members = match (record.struct_group(), members.first()) {
        (Some(group), Some(first)) => group.twins_like(first.ty.record().unwrap_or(group.record())),
        _ => members,
    };
    let placed = place::in_order(&result);
    result.members.iter_mut().zip(placed.offsets).for_each(|(member, at)| member.offset = Some(at));
    result.size = placed.size + unexplained;
    result
}

/// An order of all the members that reaches `size`. Moves the bases of `record` if it needs that.
fn struct_order(
    record: &mut Record,
    size: u64,
    care: &Care<'_>,
    sizes: &mut [Option<u64>],
) -> Vec<usize> {
    let bases = base_order(record, care);
    let moves_bases =
        bases.end < record.first_free && Sections::new(record, sizes, care).smallest().size > size;
    if moves_bases {
        *record = bases.applied_to(record);
    }
    spare_needless_changes(record, size, care, sizes);
    let mut order = Sections::new(record, sizes, care).gentlest_order(size, sizes.len());
    if moves_bases {
        bases.permute(&mut order);
    }
    if care.held_padded_last(record).is_none() {
        avoid_padded_last(record, &mut order);
    }
    order
}

/// Moves what would be padded at the end to where it costs nothing: one place up if it needs no
/// alignment, and otherwise to the start.
fn avoid_padded_last(record: &Record, order: &mut [usize]) {
    let is_padded = |index: &usize| place::is_padded_if_last(&record.members[*index], record);
    let Some(last_solid) = order.iter().rposition(|index| !is_padded(index)) else { return };
    let padded = &order[last_solid + 1..];
    let is_unaligned = padded.iter().all(|&index| record.members[index].align() == Some(1));
    let (start, count) = (if is_unaligned { last_solid } else { 0 }, padded.len());
    order[start..].rotate_right(count);
}

/// Leaves the inside of a member alone where the struct reaches `size` without changing it.
fn spare_needless_changes(record: &Record, size: u64, care: &Care<'_>, sizes: &mut [Option<u64>]) {
    /// Each costs a search.
    const MAX_TRIALS: usize = 64;
    let shrinks = |&index: &usize| {
        sizes[index].is_some_and(|size| Some(size) < record.members[index].ty.size())
    };
    let shrinking: Vec<usize> = (0..sizes.len()).filter(shrinks).take(MAX_TRIALS).collect();
    for index in shrinking {
        let smaller = sizes[index].take();
        if Sections::new(record, sizes, care).smallest().size > size {
            sizes[index] = smaller;
        }
    }
}
