//! Lays members out as a C compiler does.

use crate::bits::Bits;
use crate::model::{Member, Record, Role, Target};

/// What placement needs to know of a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot {
    pub(crate) rule: Rule,
    pub(crate) align: Bits,
    pub(crate) size: Bits,
}

/// Each bitfield rule carries the size of the field's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Rule {
    /// Shares the open unit if that is of the same size and has room; otherwise opens one.
    MicrosoftBitfield(Bits),
    /// Goes at the next bit, unless it would then cross out of an aligned unit.
    Bitfield(Bits),
    /// Goes at the next multiple of its alignment.
    Aligned,
}

impl Slot {
    pub(crate) fn of(member: &Member, record: &Record) -> Self {
        let size = member.size.unwrap_or_default();
        let align = Bits::from_bytes(member.align.unwrap_or(1));
        let unit = Bits::from_bytes(member.ty.size().unwrap_or(0));
        let (rule, align) = match member.role() {
            Role::Bitfield if record.has_microsoft_bitfields() => {
                (Rule::MicrosoftBitfield(unit), align)
            }
            Role::Bitfield if member.stated_align().is_some() => (Rule::Aligned, align),
            // Under any packing at all, bitfields run on across units.
            Role::Bitfield if record.packing().is_some() => (Rule::Aligned, Bits::new(1)),
            Role::Bitfield if record.target().has_unaligned_bitfields => {
                (Rule::Aligned, Bits::new(1))
            }
            Role::Bitfield => (Rule::Bitfield(unit), align),
            _ => (Rule::Aligned, align),
        };
        Self { rule, align, size }
    }
}

/// The state between one member and the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cursor {
    pub(crate) next_bit: Bits,
    /// The size of the open Microsoft bitfield unit, and the room left in it.
    pub(crate) open_unit: (Bits, Bits),
}

impl Cursor {
    pub(crate) fn at(next_bit: Bits) -> Self {
        Self { next_bit, open_unit: (Bits::ZERO, Bits::ZERO) }
    }

    /// The end of all that is taken.
    pub(crate) fn end(self) -> Bits {
        self.next_bit + self.open_unit.1
    }

    /// The slot's offset, and the cursor after it.
    pub(crate) fn place(self, slot: Slot) -> (Bits, Self) {
        let aligned = self.end().aligned_to(slot.align);
        match slot.rule {
            Rule::Bitfield(unit) if self.next_bit.past(slot.align) + slot.size <= unit => {
                (self.next_bit, Self::at(self.next_bit + slot.size))
            }
            Rule::Bitfield(_) | Rule::Aligned => (aligned, Self::at(aligned + slot.size)),
            Rule::MicrosoftBitfield(unit) => {
                let (open, room) = self.open_unit;
                let fits = open == unit && slot.size <= room;
                let (offset, room) = if fits { (self.next_bit, room) } else { (aligned, unit) };
                (offset, Self { next_bit: offset + slot.size, open_unit: (unit, room - slot.size) })
            }
        }
    }
}

/// The alignment of a member in a record with the given packing.
pub(crate) fn member_align(member: &Member, packing: Option<u64>, target: Target) -> Option<u64> {
    let is_unaligned = member.role() == Role::Bitfield && target.has_unaligned_bitfields;
    let packing = if is_unaligned { Some(1) } else { packing };
    let natural = member.ty.align().map(|align| align.min(packing.unwrap_or(align)));
    member.stated_align().or(natural)
}

/// Whether the member stays where the compiler put it, whatever the order of the others.
pub(crate) fn is_fixed(member: &Member) -> bool {
    let shares_address = member.size == Some(Bits::ZERO)
        && member.ty.record().is_some_and(|record| record.is_hollow);
    shares_address || matches!(member.role(), Role::Base | Role::VirtualBase | Role::Vtable)
}

pub(crate) struct Placed {
    pub(crate) offsets: Vec<Bits>,
    /// Where the members end, before any tail padding.
    pub(crate) end: Bits,
    pub(crate) size: u64,
    pub(crate) align: u64,
}

/// Places the members in the order that they have, ignoring the offsets of all but fixed ones.
pub(crate) fn in_order(record: &Record) -> Placed {
    place_from(record, record.first_free, least_end(record))
}

/// As [`in_order`], if the bases ended at `start`.
pub(crate) fn starting_at(record: &Record, start: Bits) -> Placed {
    place_from(record, start, start)
}

fn place_from(record: &Record, start: Bits, mut end: Bits) -> Placed {
    let mut cursor = Cursor::at(start);
    let mut offsets = Vec::with_capacity(record.members.len());
    for member in &record.members {
        if is_fixed(member) {
            offsets.push(member.offset.unwrap_or_default());
            continue;
        }
        let (offset, after) = cursor.place(Slot::of(member, record));
        offsets.push(offset);
        end = end.max(after.end());
        if !record.kind().is_overlay() {
            cursor = after;
        }
    }
    if end > Bits::ZERO && record.members.last().is_some_and(|last| is_padded_if_last(last, record))
    {
        end = end + Bits::from_bytes(1);
    }
    let align = record_align(record);
    Placed { offsets, end, size: end.aligned_to(Bits::from_bytes(align)).bytes(), align }
}

pub(crate) fn is_padded_if_last(member: &Member, record: &Record) -> bool {
    record.language().pads_empty_last_member() && member.size == Some(Bits::ZERO)
}

pub(crate) fn record_align(record: &Record) -> u64 {
    record.members.iter().filter_map(Member::align).fold(record.own_align, u64::max)
}

/// How far the record reaches with only its fixed members. In C++ nothing has size zero.
pub(crate) fn least_end(record: &Record) -> Bits {
    let is_never_empty = record.language().has_empty_classes() && !record.has_flexible_tail;
    let fixed = record.members.iter().filter(|member| is_fixed(member));
    let ends = fixed.map(|member| {
        member.offset.unwrap_or_default() + Bits::from_bytes(member.ty.size().unwrap_or(0))
    });
    ends.fold(Bits::from_bytes(is_never_empty.into()), Bits::max)
}
