//! Unions and Rust enums: what each arm takes, and which members share bytes.

use crate::bits::{BitRange, BitSet, Bits};
use crate::model::{Member, Record, RecordKind, Role};
use crate::walk::{self, Located};

/// A union or a Rust enum somewhere in a record. Offsets count from the start of that record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overlay<'a> {
    /// The union or enum itself.
    pub record: &'a Record,
    /// The named members that lead to it, joined by dots. Empty if there are none.
    pub path: String,
    /// Where it starts.
    pub offset: Bits,
    /// Whether it lies within a member whose struct is declared elsewhere.
    pub is_in_other_type: bool,
    /// The arms, in the order of their declaration.
    pub arms: Vec<Arm<'a>>,
}

/// One member of a union, or one variant of an enum.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Arm<'a> {
    /// The member that forms the arm.
    pub member: &'a Member,
    /// The arm itself or, if it is a struct, its members, in memory order.
    pub fields: Vec<Field>,
    /// The gaps among the arm's own fields, with its tail padding.
    pub holes: Vec<BitRange>,
    /// The bits of the overlay after the arm's end.
    pub slack: Option<Bits>,
    /// Whether no arm is larger.
    pub sets_size: bool,
}

/// A piece of data within an arm.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Field {
    /// The name as seen from the overlay, such as `table.rules`.
    pub path: String,
    /// The bits that it takes.
    pub range: BitRange,
}

impl<'a> Overlay<'a> {
    /// Where a Rust enum keeps its discriminant, if it needs one.
    pub fn tag(&self) -> Option<BitRange> {
        let tag = self.record.members.iter().find(|member| member.role() == Role::Tag)?;
        Some(BitRange::new(self.offset + tag.offset?, tag.size?))
    }

    /// The field whose spare values hold the discriminant, so that the tag takes no room.
    pub fn niche(&self) -> Option<&Field> {
        let tag = self.tag()?;
        self.arms.iter().flat_map(|arm| &arm.fields).find(|field| field.range.overlaps(tag))
    }

    /// Every pair of fields in different arms that share a bit. There can be very many.
    pub fn overlaps(&self) -> impl Iterator<Item = (&Field, &Field)> {
        let numbered = self.arms.iter().enumerate();
        let mut fields: Vec<(usize, &Field)> = numbered
            .flat_map(|(number, arm)| arm.fields.iter().map(move |field| (number, field)))
            .filter(|(_, field)| field.range.size() > Bits::ZERO)
            .collect();
        fields.sort_by_key(|(_, field)| field.range.start());
        let (mut first, mut second) = (0, 0);
        std::iter::from_fn(move || {
            loop {
                let &(arm, field) = fields.get(first)?;
                second += 1;
                match fields.get(second).filter(|(_, other)| other.range.overlaps(field.range)) {
                    Some(&(other_arm, other)) if arm < other_arm => return Some((field, other)),
                    Some(&(other_arm, other)) if arm > other_arm => return Some((other, field)),
                    Some(_) => {}
                    None => (first, second) = (first + 1, first + 1),
                }
            }
        })
    }
}

impl<'a> Arm<'a> {
    /// The bytes that the arm needs. A variant counts up to the end of its last field.
    pub fn size(&self) -> Option<u64> {
        self.member.size.map(Bits::bytes_rounded_up)
    }
}

impl Record {
    /// This record if it is a union or an enum, and then every union within it at any depth.
    ///
    /// Arrays are not entered, nor are members that are Rust enums. Unions of unions multiply, so
    /// bound the count when the record comes from a file.
    pub fn overlays(&self) -> impl Iterator<Item = Overlay<'_>> {
        let mut pending = vec![(self, String::new(), Bits::ZERO, false)];
        std::iter::from_fn(move || {
            loop {
                let (record, path, offset, is_in_other_type) = pending.pop()?;
                for member in record.members.iter().rev() {
                    let Some(inner) = member.ty.record() else { continue };
                    if !inner.holds_union || inner.kind() == RecordKind::Enum {
                        continue;
                    }
                    let located = Located::new(record, member, &path, Some(offset));
                    let Some(start) = located.offset() else { continue };
                    let is_ours =
                        inner.kind() == RecordKind::Union || member.record_in_place().is_some();
                    let is_other = is_in_other_type || !is_ours;
                    pending.push((inner, located.path().to_owned(), start, is_other));
                }
                if record.kind().is_overlay() {
                    let arms = arms(record, offset);
                    return Some(Overlay { record, path, offset, is_in_other_type, arms });
                }
            }
        })
    }
}

fn arms(record: &Record, offset: Bits) -> Vec<Arm<'_>> {
    let members = || record.members.iter().filter(|member| member.role() != Role::Tag);
    let bytes = |member: &Member| member.size.map(Bits::bytes_rounded_up);
    let largest = members().filter_map(bytes).max();
    let tag = record.members.iter().find(|member| member.role() == Role::Tag);
    let tag = tag.and_then(|tag| Some(BitRange::new(offset + tag.offset?, tag.size?)));
    let arm = |member| {
        let mut fields = fields_of(Located::new(record, member, "", Some(offset)));
        fields.sort_by_key(|field| field.range.start());
        let extent =
            member.range().map(|range| BitRange::new(offset + range.start(), range.size()));
        let used = BitSet::new(fields.iter().map(|field| field.range).chain(tag).collect());
        let is_described =
            member.ty.record().is_none_or(|inner| inner.coverage().unknown().is_empty());
        let holes = extent.filter(|_| is_described).map(|extent| used.gaps(extent));
        Arm {
            member,
            fields,
            holes: holes.unwrap_or_default().ranges().to_vec(),
            slack: member.range().map(|range| Bits::from_bytes(record.size) - range.end()),
            sets_size: largest.is_some() && bytes(member) == largest,
        }
    };
    members().map(arm).collect()
}

/// An arm that is a struct is opened even where it is declared elsewhere.
fn fields_of(arm: Located<'_>) -> Vec<Field> {
    let is_struct = arm.member().ty.record().is_some_and(|inner| !inner.kind().is_overlay());
    let pending = if is_struct { arm.children().rev().collect() } else { vec![arm] };
    let leaves = walk::leaves(pending, |each| each.member().record_in_place().is_some());
    leaves
        .filter_map(|each| Some(Field { range: each.range()?, path: each.path().to_owned() }))
        .collect()
}
