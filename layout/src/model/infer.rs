//! Recovers the rules that a compiler used from the offsets that it chose.
//!
//! Debug info never records packing, and seldom alignment. Each explanation is tried in turn, the
//! plainest first, and kept only if laying the members out again gives the same record.

use super::member::{Member, Role};
use super::record::{Doubt, Record};
use crate::bits::Bits;
use crate::place::{self, Cursor, Slot};

/// Sets the record's alignment, packing and doubt, and each member's alignment.
pub(super) fn rules(record: &mut Record, guesses_alignment: bool) {
    if record.is_opaque() {
        (record.align, record.doubt) = (record.stated_align, Some(Doubt::IncompleteMember));
        return;
    }
    apply_packing(record, None);
    let is_described = |member: &Member| member.range().is_some() && member.align.is_some();
    record.doubt = if record.has_virtual_base {
        Some(Doubt::VirtualBase)
    } else if !record.members.iter().all(is_described) {
        Some(Doubt::IncompleteMember)
    } else {
        find_first_free(record);
        explain(record, guesses_alignment)
    };
    let aligns: Option<Vec<u64>> = record.members.iter().map(Member::align).collect();
    let needed = aligns.map(|aligns| aligns.into_iter().max().unwrap_or(1));
    record.align = record.stated_align.or(needed.map(|needed| needed.max(record.own_align)));
    // gcc states the alignment of a record that only inherits it from a member.
    let is_inherited = |member: &Member| {
        member.stated_align() == record.stated_align && member.align == record.stated_align
    };
    if record.members.iter().any(is_inherited) {
        record.own_align = 1;
    }
}

fn explain(record: &mut Record, guesses_alignment: bool) -> Option<Doubt> {
    if is_reproduced(record) {
        return None;
    }
    // `aligned` alone cannot lower an alignment, but clang records the number all the same.
    for member in &mut record.members {
        member.align = member.align.max(member.ty.align());
    }
    if is_reproduced(record) {
        return None;
    }
    let natural = record.members.iter().filter_map(|member| member.ty.align()).max().unwrap_or(1);
    let limits = || [16, 8, 4, 2, 1].into_iter().filter(move |&limit| limit <= natural);
    // Where several limits fit, `packed` is by far the commonest cause.
    for limit in [1].into_iter().chain(limits()) {
        apply_packing(record, Some(limit));
        if is_reproduced(record) {
            return None;
        }
    }
    apply_packing(record, None);
    lower_misaligned_members(record);
    if is_reproduced(record) {
        return None;
    }

    // Nothing explains the gaps, so settle for the least packing that the offsets allow.
    for packing in [None].into_iter().chain(limits().map(Some)) {
        apply_packing(record, packing);
        if is_possible(record) {
            break;
        }
    }
    if guesses_alignment && !record.kind.is_overlay() {
        raise_alignments(record);
    }
    if guesses_alignment {
        let placed = place::in_order(record).size;
        record.own_align = explaining_align(placed, record.size).unwrap_or(record.own_align);
        if is_reproduced(record) {
            return Some(Doubt::GuessedAlignment);
        }
    }
    Some(Doubt::Unexplained)
}

fn apply_packing(record: &mut Record, packing: Option<u64>) {
    record.packing = packing;
    for member in &mut record.members {
        let mut align = place::member_align(member, packing);
        // `packed` spares a member's stated alignment, but `#pragma pack` does not.
        if let Some(limit) = packing
            && !is_aligned(member, align)
        {
            align = align.min(Some(limit));
        }
        if packing.is_some() || record.language.is_fully_described() {
            align = align.map(|align| align.min(record.stated_align.unwrap_or(align)));
        }
        member.align = align;
    }
}

/// A member can be packed by itself, or be of a packed type that shows no sign of it inside.
fn lower_misaligned_members(record: &mut Record) {
    let size_allows = 1 << record.size.trailing_zeros().min(32);
    for member in &mut record.members {
        if !is_aligned(member, member.align) || member.align > Some(size_allows) {
            member.align = Some(1);
        }
    }
}

/// Gives each member after an unexplained gap the least alignment that explains it.
fn raise_alignments(record: &mut Record) {
    let mut cursor = Cursor::at(record.first_free);
    for index in 0..record.members.len() {
        let member = &record.members[index];
        let (expected, _) = cursor.place(Slot::of(member, record));
        let actual = member.offset.unwrap_or_default();
        if member.role() != Role::Bitfield
            && let Some(align) = explaining_align(expected.bytes(), actual.bytes())
            && record.size.is_multiple_of(align)
        {
            record.members[index].align = Some(align);
        }
        cursor = Cursor::at(actual + record.members[index].size.unwrap_or_default());
    }
}

/// The least alignment that rounds `natural` up to a larger `actual`.
fn explaining_align(natural: u64, actual: u64) -> Option<u64> {
    let mut aligns = (1..=16).map(|power| 1 << power);
    aligns.find(|&align| natural < actual && natural.next_multiple_of(align) == actual)
}

fn is_aligned(member: &Member, align: Option<u64>) -> bool {
    let step = Bits::from_bytes(align.unwrap_or(1));
    member.role() == Role::Bitfield || member.offset.unwrap_or_default().past(step) == Bits::ZERO
}

fn is_possible(record: &Record) -> bool {
    record.members.iter().all(|member| {
        is_aligned(member, member.align) && record.size.is_multiple_of(member.align.unwrap_or(1))
    })
}

fn is_reproduced(record: &Record) -> bool {
    let placed = place::in_order(record);
    placed.size == record.size
        && record.stated_align.is_none_or(|stated| stated == placed.align)
        && record.members.iter().map(Member::offset).eq(placed.offsets.into_iter().map(Some))
}

/// A class may use the tail padding of a base unless the base is plain old data, which is not
/// recorded. Members go there only on evidence: one already does, or the base cannot be plain.
fn find_first_free(record: &mut Record) {
    let fixed = record.members.iter().filter(|member| place::is_fixed(member));
    let solid = fixed.filter(|member| member.size > Some(Bits::ZERO));
    let Some((last, range)) =
        solid.filter_map(|member| Some((member, member.range()?))).max_by_key(|(_, range)| *range)
    else {
        return;
    };
    let padded_end = range.start() + Bits::from_bytes(last.ty.size().unwrap_or(0));
    let is_never_plain =
        last.ty.record().is_some_and(|base| base.members.iter().any(is_class_machinery));
    let first = record.members.iter().find(|member| !place::is_fixed(member));
    let starts_inside = first.is_some_and(|member| member.offset < Some(padded_end));
    let would_fit = first.is_some_and(|member| {
        Cursor::at(range.end()).place(Slot::of(member, record)).0 < padded_end
    });
    if starts_inside || (is_never_plain && !would_fit) {
        record.first_free = range.end();
    } else {
        record.first_free = padded_end;
        if !would_fit {
            record.base_tail_in_doubt = padded_end - range.end();
        }
    }
}

fn is_class_machinery(member: &Member) -> bool {
    matches!(member.role(), Role::Base | Role::Vtable)
}
