//! What happened to one member, and why.

use super::change::match_up;
use super::leaves::{Leaf, leaves};
use super::spelling::is_spelled_alike;
use crate::model::{Form, Type};

/// A member before and after. It has at least one of the two.
#[derive(Clone, Copy, Debug)]
pub struct MemberChange<'a> {
    old: Option<&'a Leaf<'a>>,
    latest: &'a Leaf<'a>,
    is_removed: bool,
}

/// The weightiest thing that happened to a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// Only the new record has it.
    Added,
    /// Only the old record has it.
    Removed,
    /// It takes more or fewer bits.
    Resized,
    /// Its type is spelled otherwise, and is as large.
    Retyped,
    /// It has another offset, path or place among the virtual bases, or has entered or left a union.
    Moved,
    /// None of the above.
    Unchanged,
}

impl ChangeKind {
    /// The name in JSON, such as `resized`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Resized => "resized",
            Self::Retyped => "retyped",
            Self::Moved => "moved",
            Self::Unchanged => "unchanged",
        }
    }
}

impl<'a> MemberChange<'a> {
    pub(super) fn present(old: Option<&'a Leaf<'a>>, new: &'a Leaf<'a>) -> Self {
        Self { old, latest: new, is_removed: false }
    }

    pub(super) fn removed(old: &'a Leaf<'a>) -> Self {
        Self { old: Some(old), latest: old, is_removed: true }
    }

    /// As it was, unless it is new.
    pub fn before(&self) -> Option<&'a Leaf<'a>> {
        self.old
    }

    /// As it is, unless it was removed.
    pub fn after(&self) -> Option<&'a Leaf<'a>> {
        (!self.is_removed).then_some(self.latest)
    }

    /// As it is, or as it last was.
    pub fn latest(&self) -> &'a Leaf<'a> {
        self.latest
    }

    /// What happened to it.
    pub fn kind(&self) -> ChangeKind {
        let Some(old) = self.before() else { return ChangeKind::Added };
        let Some(new) = self.after() else { return ChangeKind::Removed };
        if old.member().size() != new.member().size() {
            ChangeKind::Resized
        } else if !is_spelled_alike(old.member().ty(), new.member().ty()) {
            ChangeKind::Retyped
        } else if (old.offset(), old.path()) != (new.offset(), new.path())
            || old.virtual_rank != new.virtual_rank
            || self.own_growth_bits() != 0
        {
            ChangeKind::Moved
        } else {
            ChangeKind::Unchanged
        }
    }

    /// The change in the bits that it alone uses. In an arm of a union it uses none alone.
    pub fn own_growth_bits(&self) -> i128 {
        let own = |leaf: Option<&Leaf>| {
            let range = leaf.filter(|leaf| !leaf.is_in_overlay()).and_then(Leaf::range);
            range.map_or(0, |range| i128::from(range.size().get()))
        };
        own(self.after()) - own(self.before())
    }

    /// Whether it had its bits to itself, and is now in an arm of a union.
    pub fn entered_union(&self) -> bool {
        let sides = self.before().zip(self.after());
        sides.is_some_and(|(old, new)| !old.is_in_overlay() && new.is_in_overlay())
    }

    /// Whether it was in an arm of a union, and now has its bits to itself.
    pub fn left_union(&self) -> bool {
        let sides = self.before().zip(self.after());
        sides.is_some_and(|(old, new)| old.is_in_overlay() && !new.is_in_overlay())
    }

    /// How far it moved, if both offsets are known.
    pub fn shift_bits(&self) -> Option<i128> {
        let [old, new] = [self.before()?.offset()?, self.after()?.offset()?];
        Some(i128::from(new.get()) - i128::from(old.get()))
    }

    /// The member's own type if that changed size, then the type in it that changed most, and so on.
    pub fn causes(&self) -> Vec<Cause<'a>> {
        let mut causes = Vec::new();
        let sides = self.before().zip(self.after());
        let mut next = sides.and_then(|(old, new)| Cause::between(old, new));
        while let Some(cause) = next {
            causes.push(cause);
            next = cause.largest_inside();
        }
        causes
    }
}

/// A type inside a member that kept its name and changed its size.
#[derive(Clone, Copy, Debug)]
pub struct Cause<'a> {
    old: &'a Type,
    new: &'a Type,
    old_size: u64,
    new_size: u64,
}

impl<'a> Cause<'a> {
    fn between(old: &Leaf<'a>, new: &Leaf<'a>) -> Option<Self> {
        let element = |mut ty: &'a Type| {
            while let Form::Array { of, .. } | Form::Qualified { of, .. } = ty.form() {
                ty = of;
            }
            ty
        };
        let (old, new) = (element(old.member().ty()), element(new.member().ty()));
        let (old_size, new_size) = old.size().zip(new.size()).filter(|(old, new)| old != new)?;
        let is_named = !matches!(new.form(), Form::Pointer { .. } | Form::Named(_));
        (is_named && is_spelled_alike(old, new)).then_some(Self { old, new, old_size, new_size })
    }

    fn largest_inside(&self) -> Option<Self> {
        let (old, new) = (leaves(self.old.record()?), leaves(self.new.record()?));
        let pairs = match_up(&old, &new).into_iter().zip(&new);
        let inside = pairs.filter_map(|(source, leaf)| Self::between(&old[source?], leaf));
        inside.max_by_key(|cause| cause.new_size.abs_diff(cause.old_size))
    }

    /// The type as it is now.
    pub fn ty(&self) -> &'a Type {
        self.new
    }

    /// Its size before.
    pub fn old_size(&self) -> u64 {
        self.old_size
    }

    /// Its size now.
    pub fn new_size(&self) -> u64 {
        self.new_size
    }
}
