//! How much room a C++ base takes, and so where the members of a derived class may start.
//!
//! What follows a base may use its tail padding unless the base is plain old data. Debug info does
//! not say which it is, so the answer is a range, which the class and the offsets often narrow.

use super::member::{Member, Role};
use super::record::Record;
use super::ty::Form;
use crate::bits::{BitRange, Bits};
use crate::place::{self, Cursor, Slot};

/// The bits from the start of a base to where the next thing may start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub(crate) least: Bits,
    pub(crate) most: Bits,
}

impl Extent {
    fn exactly(bits: Bits) -> Self {
        Self { least: bits, most: bits }
    }

    /// Of a base or a vtable pointer of `owner`.
    pub(crate) fn of(member: &Member, owner: &Record) -> Self {
        if let Some(seen) = member.extent {
            return seen;
        }
        let whole = Bits::from_bytes(member.ty.size().unwrap_or(0));
        let Some(base) = member.ty.record().filter(|_| reuses_tails(owner)) else {
            return Self::exactly(whole);
        };
        let data = Self::of_data(base);
        Self { most: if base.is_never_plain { data.most } else { whole }, ..data }
    }

    /// A class without its own tail padding. That of a plain base at its end still counts.
    fn of_data(class: &Record) -> Self {
        let mut end = class.data_end();
        if class.has_microsoft_bitfields() {
            // The last bitfield takes all of its unit.
            end = end.max(place::starting_at(class, class.first_free).end);
        }
        let end = Bits::from_bytes(end.bytes_rounded_up());
        let most = end.max(class.first_free);
        Self { least: if most == end { end } else { end.max(earliest_start(class)) }, most }
    }
}

fn reuses_tails(record: &Record) -> bool {
    record.language.reuses_tails() && !record.target.has_microsoft_classes
}

/// Whether a class is known not to be plain old data.
pub(super) fn is_never_plain(record: &Record) -> bool {
    let rules_it_out = |member: &Member| {
        let ty = member.ty.element();
        matches!(member.role(), Role::VirtualBase | Role::Vtable)
            || matches!(ty.form(), Form::Pointer { sigil, .. } if sigil.starts_with('&'))
            || ty.record().is_some_and(|inner| inner.is_never_plain)
    };
    reuses_tails(record)
        && (record.has_reusable_tail
            || record.members.iter().any(rules_it_out)
            || has_bases_that_rule_out_plain(record))
}

/// C++11 lets plain data have bases, if only one class among them all has members.
fn has_bases_that_rule_out_plain(record: &Record) -> bool {
    let is_base = |member: &&Member| member.role() == Role::Base;
    let mut bases = record.members.iter().filter(is_base);
    if !record.target.has_cpp11_plain_data {
        return bases.next().is_some();
    }
    let has_own_members = record.members.iter().any(|member| !is_base(&member));
    let solid_bases = bases.filter(|base| base.ty.record().is_some_and(|class| !class.is_hollow));
    solid_bases.count() + usize::from(has_own_members) > 1
}

/// The indexes of the vtable pointer and of the bases that take room, in memory order.
pub(crate) fn solid(record: &Record) -> Vec<usize> {
    let is_solid = |member: &Member| place::is_fixed(member) && member.size > Some(Bits::ZERO);
    let mut indexes: Vec<usize> =
        (0..record.members.len()).filter(|&index| is_solid(&record.members[index])).collect();
    indexes.sort_by_key(|&index| record.members[index].offset);
    indexes
}

/// Narrows the extent of each base by where the compiler put the next thing.
pub(super) fn observe_extents(record: &mut Record) {
    let solid = solid(record);
    let first_member = record.members.iter().position(|member| !place::is_fixed(member));
    let followers = solid.iter().copied().skip(1).chain(first_member);
    for (&index, next) in solid.iter().zip(followers).filter(|_| record.language.reuses_tails()) {
        let (base, next) = (&record.members[index], &record.members[next]);
        let start = base.offset.unwrap_or_default();
        let explains = |extent: Bits| {
            Some(Cursor::at(start + extent).place(Slot::of(next, record)).0) == next.offset
        };
        let known = Extent::of(base, record);
        let whole = Bits::from_bytes(base.ty.size().unwrap_or(0));
        let extent = match (explains(known.least), explains(known.most)) {
            (true, true) => known,
            (false, true) => Extent::exactly(known.most),
            (false, false) if next.offset >= Some(start + whole) => Extent::exactly(whole),
            _ => Extent::exactly(known.least),
        };
        record.members[index].extent = Some(extent);
    }
}

/// Where members are sure to be allowed to start.
pub(crate) fn first_free(record: &Record) -> Bits {
    let end = solid(record).last().map_or(Bits::ZERO, |&index| {
        let last = &record.members[index];
        last.offset.unwrap_or_default() + Extent::of(last, record).most
    });
    if !record.target.has_microsoft_classes {
        return end;
    }
    // MSVC adds a vtable pointer last, and shifts the rest by a multiple of the alignment. It
    // keeps empty bases a byte apart.
    let shift =
        Bits::from_bytes(record.members.iter().filter_map(Member::align).max().unwrap_or(1));
    let starts = record.members.iter().filter_map(|member| match member.role() {
        Role::Vtable => Some(member.size?.aligned_to(shift)),
        Role::Base => member.offset,
        _ => None,
    });
    starts.fold(end, Bits::max)
}

/// Where members would start if every tail that is in doubt could be used.
pub(crate) fn earliest_start(record: &Record) -> Bits {
    if !reuses_tails(record) {
        return record.first_free;
    }
    let (mut end, mut sure_end) = (Bits::ZERO, Bits::ZERO);
    for index in solid(record) {
        let base = &record.members[index];
        let (extent, offset) = (Extent::of(base, record), base.offset.unwrap_or_default());
        let align = Bits::from_bytes(base.align.unwrap_or(1));
        let is_by_the_rule = sure_end.aligned_to(align) == offset;
        end = if is_by_the_rule { end.aligned_to(align) } else { offset } + extent.least;
        sure_end = offset + extent.most;
    }
    end
}

/// `[[no_unique_address]]` is not recorded. On a member with data it shows as another member in
/// its tail padding, which is then no part of it.
pub(super) fn trim_shared_tails(record: &mut Record) {
    if !reuses_tails(record) || record.kind.is_overlay() {
        return;
    }
    let mut next_start: Option<Bits> = None;
    for member in record.members.iter_mut().rev() {
        let Some(range) = member.range().filter(|range| range.size() > Bits::ZERO) else {
            continue;
        };
        let next = next_start.replace(range.start()).filter(|&next| next < range.end());
        if let (Role::Data, Some(next), Some(class)) = (member.role(), next, member.ty.record()) {
            let data = Extent::of_data(class);
            let fits = |size: &Bits| BitRange::new(range.start(), *size).end() <= next;
            member.size = [data.most, data.least].into_iter().find(fits).or(member.size);
        }
    }
}

/// Whether another order could bring an empty base or member to the address of an object of the
/// same class.
pub(crate) fn repeats_empty_class(record: &Record) -> bool {
    let shares_address =
        |member: &&Member| place::is_fixed(member) && member.size == Some(Bits::ZERO);
    if record.target.has_microsoft_classes {
        return false;
    }
    let mut shared = Vec::new();
    for member in record.members.iter().filter(shares_address) {
        if member.offset > Some(Bits::ZERO)
            || add_leading_empty_classes(member, &mut shared).is_none()
        {
            return true;
        }
    }
    let meets = |member: &Member| {
        let mut leading = Vec::new();
        add_leading_empty_classes(member, &mut leading).is_none()
            || leading.iter().any(|name| shared.contains(name))
    };
    // Behind a base or a vtable pointer, no member can reach the start.
    let can_lead = |member: &&Member| record.first_free == Bits::ZERO || place::is_fixed(member);
    !shared.is_empty()
        && record
            .members
            .iter()
            .filter(|member| !shares_address(member))
            .filter(can_lead)
            .any(meets)
}

/// Adds the names of the empty classes at the start of a member. `None` if there are too many.
fn add_leading_empty_classes<'a>(member: &'a Member, names: &mut Vec<&'a str>) -> Option<()> {
    const MAX_VISITS: usize = 256;
    let mut pending = vec![member];
    for _ in 0..MAX_VISITS {
        let Some(member) = pending.pop() else { return (names.len() <= MAX_VISITS).then_some(()) };
        if let Some(class) = member.ty.element().record().filter(|class| class.holds_empty_class) {
            names.extend(class.name().filter(|_| class.is_hollow));
            pending.extend(class.members.iter().filter(|inner| inner.offset == Some(Bits::ZERO)));
        }
    }
    None
}
