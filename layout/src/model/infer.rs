//! Recovers the rules that a compiler used from the offsets that it chose.
//!
//! Debug info never records packing, and seldom alignment. Each explanation is tried in turn, the
//! plainest first, and kept only if laying the members out again gives the same record.

use super::bases;
use super::language::Language;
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
        bases::observe_extents(record);
        record.first_free = bases::first_free(record);
        if record.holds_empty_class && bases::repeats_empty_class(record) {
            record.doubt_if_changed = Some(Doubt::RepeatedEmptyClass);
        }
        explain(record, guesses_alignment).or(unknown_rules(record))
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

pub(super) fn unknown_rules(record: &Record) -> Option<Doubt> {
    if record.language == Language::Other {
        Some(Doubt::UnknownLanguage)
    } else if record.target.has_unknown_rules && !record.language.is_fully_described() {
        Some(Doubt::UnknownTarget)
    } else {
        None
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
            if limits().any(|other| is_rival_packing(record, other)) {
                record.doubt_if_changed = Some(Doubt::AmbiguousPacking);
            }
            return None;
        }
    }
    apply_packing(record, None);
    lower_misaligned_members(record);
    if is_reproduced(record) {
        record.doubt_if_changed = Some(Doubt::AmbiguousPacking);
        return None;
    }
    // The `ms_struct` attribute is not recorded. In BTF, a gap is more often an aligned member.
    if !record.has_microsoft_bitfields() && !guesses_alignment {
        apply_packing(record, None);
        record.has_guessed_microsoft_bitfields = true;
        if is_reproduced(record) {
            return Some(Doubt::GuessedBitfieldRule);
        }
        record.has_guessed_microsoft_bitfields = false;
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

/// Whether this limit gives the same offsets as the record's own, with other alignments.
fn is_rival_packing(record: &Record, limit: u64) -> bool {
    let mut rival = record.clone();
    apply_packing(&mut rival, Some(limit));
    !rival.members.iter().map(Member::align).eq(record.members.iter().map(Member::align))
        && is_reproduced(&rival)
}

fn apply_packing(record: &mut Record, packing: Option<u64>) {
    record.packing = packing;
    for member in &mut record.members {
        let mut align = place::member_align(member, packing, record.target);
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
