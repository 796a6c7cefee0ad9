//! The smallest size that any order of a record's members reaches.
//!
//! Orders inside the same declaration count too: those of anonymous members, and of unions and
//! their arms that are defined in place. Types declared elsewhere are left as they are.
//!
//! The careful order is the best of those that move nothing across a member that is held in place.

mod holds;
mod moves;
mod search;
mod sections;
mod sequence;

use std::sync::Arc;

use crate::bits::Bits;
use crate::model::{Doubt, Member, Record, RecordKind, Role};
use crate::place;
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
    /// declared indexes. `None` if it is as declared. For `slabfit-inspect` alone.
    #[doc(hidden)]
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
    /// paths of indexes. The declared order is taken to be kept. For `slabfit-inspect` alone.
    #[doc(hidden)]
    pub fn fenced_order(&self, pins: &[&str], fences: &[Vec<usize>]) -> BestOrder {
        let fences = fences.iter().map(Vec::as_slice).collect();
        let care = Care::Intent { pins: pins.to_vec(), fences };
        self.order_reaching(smallest(self, &care), &care)
    }

    fn order_reaching(&self, best: BestSize, care: &Care<'_>) -> BestOrder {
        let mut changes = Changes::default();
        let record = arranged(self, best.size, care, &mut changes);
        BestOrder { best, record, changes }
    }
}

/// The record inside `member`, if its order is part of the parent's declaration.
fn reorderable<'a>(member: &'a Member, parent: &Record) -> Option<&'a Arc<Record>> {
    member.ty.inline_record().filter(|inner| {
        let involves_union = [inner.kind(), parent.kind()].contains(&RecordKind::Union);
        // `_Atomic` can pad a type, and then its size no longer follows its members.
        let is_own_size = member.size == Some(Bits::from_bytes(inner.size));
        member.role() == Role::Data && is_own_size && (member.name().is_none() || involves_union)
    })
}

fn smallest(record: &Record, care: &Care<'_>) -> BestSize {
    let doubt = record.doubt();
    let is_unplaceable = matches!(doubt, Some(Doubt::IncompleteMember | Doubt::VirtualBase));
    if is_unplaceable || record.kind() == RecordKind::Enum {
        return BestSize { size: record.size, is_proved: false, doubt };
    }
    let mut best = BestSize { size: record.size, is_proved: true, doubt };
    let mut sizes = Vec::with_capacity(record.members.len());
    for (index, member) in record.members.iter().enumerate() {
        let inner =
            reorderable(member, record).map(|inner| smallest(inner, &care.inside(record, index)));
        best.is_proved &= inner.is_none_or(|inner| inner.is_proved);
        best.doubt = best.doubt.or(inner.and_then(|inner| inner.doubt));
        sizes.push(inner.map(|inner| inner.size));
    }
    let size = if record.kind() == RecordKind::Union {
        union_size(record, &sizes)
    } else {
        let found = Sections::new(record, &sizes, care).smallest();
        best.is_proved &= found.is_proved;
        found.size
    };
    best.size = record.size.min(size.saturating_add(unexplained_bytes(record)));
    best
}

fn union_size(record: &Record, sizes: &[Option<u64>]) -> u64 {
    let arms = record.members.iter().zip(sizes);
    let ends = arms.filter_map(|(member, size)| size.map(Bits::from_bytes).or(member.size));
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
        let inner = reorderable(&record.members[index], record)?;
        Some(smallest(inner, &care.inside(record, index)).size)
    };
    let mut sizes: Vec<Option<u64>> = (0..record.members.len()).map(inner_size).collect();
    let order = if record.kind() == RecordKind::Union {
        sizes.iter_mut().flatten().for_each(|arm| *arm = size);
        (0..sizes.len()).collect()
    } else {
        spare_needless_changes(record, size, care, &mut sizes);
        Sections::new(record, &sizes, care).gentlest_order(size, sizes.len())
    };

    let mut moved_here = moves::moved(&order);
    moved_here.sort_unstable();
    let mut members = Vec::with_capacity(order.len());
    for (position, &index) in order.iter().enumerate() {
        let mut member = record.members[index].clone();
        if moved_here.binary_search(&index).is_ok() {
            changes.moved.push(vec![position]);
        }
        if let (Some(inner), Some(size)) = (reorderable(&member, record), sizes[index]) {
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
    let mut result = record.clone();
    result.members = members;
    let placed = place::in_order(&result);
    result.members.iter_mut().zip(placed.offsets).for_each(|(member, at)| member.offset = Some(at));
    result.size = placed.size + unexplained;
    result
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
