//! Signs that a member is where it is on purpose.

use std::ops::RangeInclusive;

use crate::bits::Bits;
use crate::model::{Form, Member, Record, Type};
use crate::place;

/// No scalar needs this much, so it is asked for: a cache line or a page.
const LEAST_CACHE_LINE: u64 = 32;
/// What the member that says which struct this really is tends to be called.
const TAG_NAMES: [&str; 5] = ["type", "tag", "kind", "magic", "family"];

/// Why the [careful order](Record::careful_order) moves no member across this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HoldReason {
    /// The caller pinned it, or a member inside it.
    Pinned,
    /// It is aligned to this many bytes on purpose, and so starts a cache line or a page.
    Aligned(u64),
    /// It has no length, and marks where a range of members starts or ends.
    Marker,
    /// It is a `struct_group`, which code copies or clears as one range.
    Group,
    /// It comes first and is a tag or a parent struct, so pointers may be cast to it.
    CastTarget,
    /// It comes last and is an array of one element, which may really run on.
    TrailingArray,
}

impl HoldReason {
    /// The name in JSON, such as `cast_target`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pinned => "pinned",
            Self::Aligned(_) => "aligned",
            Self::Marker => "marker",
            Self::Group => "group",
            Self::CastTarget => "cast_target",
            Self::TrailingArray => "trailing_array",
        }
    }
}

/// A member that keeps its place in the [careful order](Record::careful_order).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    path: String,
    reason: HoldReason,
}

impl Hold {
    /// As [`Record::walk`] spells it. An anonymous member goes by a name inside it.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Why it stays.
    pub fn reason(&self) -> HoldReason {
        self.reason
    }
}

/// What an order must respect within one record.
#[derive(Clone, Debug)]
pub(super) enum Care<'a> {
    SizeOnly,
    /// Both are paths from this record. Nothing crosses the gap before a member that is a fence.
    Intent {
        pins: Vec<&'a str>,
        fences: Vec<&'a [usize]>,
        holds_members: bool,
    },
}

impl<'a> Care<'a> {
    pub(super) fn pinning(pins: &[&'a str]) -> Self {
        Self::Intent { pins: pins.to_vec(), fences: Vec::new(), holds_members: true }
    }

    /// The same care, for the record inside the member at `index`.
    pub(super) fn inside(&self, record: &Record, index: usize) -> Self {
        let Self::Intent { pins, fences, holds_members } = self else { return Self::SizeOnly };
        let within = |name: &str, pin: &'a str| pin.strip_prefix(name)?.strip_prefix('.');
        let group = record.struct_group().map(|group| group.name());
        let relative = |pin: &&'a str| match record.members[index].name() {
            Some(name) => within(name, pin),
            // A group's members also go by the name of their twin.
            None => group.and_then(|name| within(name, pin)).or(Some(*pin)),
        };
        Self::Intent {
            pins: pins.iter().filter_map(relative).collect(),
            fences: fences.iter().filter_map(|fence| fence.strip_prefix(&[index])).collect(),
            holds_members: *holds_members,
        }
    }

    pub(super) fn has_fence_in(&self, indexes: RangeInclusive<usize>) -> bool {
        let Self::Intent { fences, .. } = self else { return false };
        fences.iter().any(|fence| matches!(fence, [index] if indexes.contains(index)))
    }

    /// Why the member at `index` keeps its place, if it does.
    pub(super) fn reason(&self, record: &Record, index: usize) -> Option<HoldReason> {
        let Self::Intent { pins, holds_members: true, .. } = self else { return None };
        let member = &record.members[index];
        if record.kind().is_overlay() || place::is_fixed(member) {
            return None;
        }
        let is_last = index + 1 == record.members.len();
        if pins.iter().any(|pin| is_named_by(member, pin)) {
            Some(HoldReason::Pinned)
        } else if let Some(align) = deliberate_align(member) {
            Some(HoldReason::Aligned(align))
        } else if is_marker(member) && !(is_last && record.has_flexible_tail) {
            Some(HoldReason::Marker)
        } else if is_group(member) {
            Some(HoldReason::Group)
        } else if index == 0 && is_cast_target(member) {
            Some(HoldReason::CastTarget)
        } else if is_last && has_length(&member.ty, 1) {
            Some(HoldReason::TrailingArray)
        } else {
            None
        }
    }

    /// The index of the last member, if it is padded for being last and may not move.
    pub(super) fn held_padded_last(&self, record: &Record) -> Option<usize> {
        let last = record.members.len().checked_sub(1)?;
        let is_padded = place::is_padded_if_last(&record.members[last], record);
        (is_padded && record.size > 0 && self.reason(record, last).is_some()).then_some(last)
    }

    /// Adds the holds in `record` and in what may be reordered inside it.
    pub(super) fn collect(&self, record: &Record, prefix: &str, holds: &mut Vec<Hold>) {
        for (index, member) in record.members.iter().enumerate() {
            if let Some(reason) = self.reason(record, index) {
                let hold = Hold { path: [prefix, label(member)].concat(), reason };
                // An anonymous member and the first one inside it go by one name.
                if holds.last() != Some(&hold) {
                    holds.push(hold);
                }
            }
            let is_twin = member.name().is_some() && record.struct_group().is_some();
            if let Some(inner) = member.rearrangeable_in(record).filter(|_| !is_twin) {
                let name = member.name().map(|name| format!("{name}.")).unwrap_or_default();
                self.inside(record, index).collect(inner, &[prefix, &name].concat(), holds);
            }
        }
    }
}

fn label(member: &Member) -> &str {
    let inside = || {
        let inner = member.transparent_record()?;
        let named = if is_group(member) { inner.members.last() } else { inner.members.first() };
        named.map(label)
    };
    member.name().or_else(inside).unwrap_or_default()
}

/// Whether `pin` is the path of this member or of one inside it.
fn is_named_by(member: &Member, pin: &str) -> bool {
    match member.name() {
        Some(name) => pin.split('.').next() == Some(name),
        None => member.transparent_record().is_some_and(|inner| inner.locate(pin).is_some()),
    }
}

fn deliberate_align(member: &Member) -> Option<u64> {
    let (align, ty) = (member.align?, member.ty.underlying());
    let is_raised = ty.align().is_some_and(|natural| align > natural);
    (is_raised || (align >= LEAST_CACHE_LINE && !is_vector(ty))).then_some(align)
}

fn is_vector(ty: &Type) -> bool {
    match ty.underlying().form() {
        Form::Array { of, .. } => is_vector(of),
        form => matches!(form, Form::Vector { .. }),
    }
}

/// A named type that is empty in this build, as a lock's debugging state can be, marks nothing.
fn is_marker(member: &Member) -> bool {
    let ends_in_array = member.ty.record().is_some_and(|inner| inner.has_flexible_tail);
    member.size == Some(Bits::ZERO)
        && (has_length(&member.ty, 0) || ends_in_array || member.ty.inline_record().is_some())
}

fn has_length(ty: &Type, length: u64) -> bool {
    matches!(ty.underlying().form(), Form::Array { count, .. } if *count == Some(length))
}

fn is_group(member: &Member) -> bool {
    member.transparent_record().is_some_and(|inner| inner.struct_group().is_some())
}

fn is_cast_target(member: &Member) -> bool {
    if let Some(inner) = member.transparent_record() {
        let heads = if inner.kind().is_overlay() { inner.members.len() } else { 1 };
        return inner.members.iter().take(heads).any(is_cast_target);
    }
    let last_word = member.name().and_then(|name| name.trim_end_matches('_').rsplit('_').next());
    let is_scalar = !member.ty.is_pointer();
    matches!(member.ty.underlying().form(), Form::Record(_) | Form::Enum { .. })
        || (is_scalar && last_word.is_some_and(|word| TAG_NAMES.contains(&word)))
        // PostgreSQL's length word, through which every variable-length value is read.
        || member.name() == Some("vl_len_")
}
