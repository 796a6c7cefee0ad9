//! What changed in one type, member by member, so that the changes add up to its growth.

use std::collections::{HashMap, HashSet, VecDeque};

use slabfit_inspect::Definition;
use slabfit_layout::{Allocator, BitRange, Bits, Fit, Form, Record, RecordKind, Type};

use super::leaves::{Leaf, is_spelled_alike, leaves, leaves_opening};

/// A union of many arms has more pairs than anyone reads.
const MAX_OVERLAPS: usize = 10_000;

pub(crate) struct TypeChange<'a> {
    pub(crate) old: &'a Definition,
    pub(crate) new: &'a Definition,
    old_leaves: Vec<Leaf<'a>>,
    new_leaves: Vec<Leaf<'a>>,
    /// For each new leaf, the old one that it was.
    sources: Vec<Option<usize>>,
}

/// A member before and after. It has at least one of the two.
#[derive(Clone, Copy)]
pub(crate) struct MemberChange<'a> {
    pub(crate) old: Option<&'a Leaf<'a>>,
    pub(crate) new: Option<&'a Leaf<'a>>,
}

/// The weightiest thing that happened to a member.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Added,
    Removed,
    Resized,
    Retyped,
    Moved,
    Unchanged,
}

/// Where a type's growth went, in bits, beyond each member's own.
pub(crate) struct Account {
    pub(crate) overlays: i128,
    /// With any bits whose use is not known.
    pub(crate) padding: i128,
}

/// A type inside a member, whose size changed.
pub(crate) struct Cause {
    pub(crate) name: String,
    pub(crate) old_size: u64,
    pub(crate) new_size: u64,
}

impl<'a> TypeChange<'a> {
    pub(crate) fn new(old: &'a Definition, new: &'a Definition) -> Self {
        // Members may have moved into an arm that has a struct of its own, or out of one.
        let opening_new_arms = |record: &'a Record, other: &Record| {
            let known: HashSet<String> = leaves(other).into_iter().map(|leaf| leaf.path).collect();
            let holds_known = |leaf: &Leaf| {
                let members =
                    leaf.member.ty().record().into_iter().flat_map(|inner| inner.members());
                members.filter_map(|member| member.name()).any(|name| known.contains(name))
            };
            leaves_opening(record, &|leaf| {
                leaf.is_in_overlay && !known.contains(&leaf.path) && holds_known(leaf)
            })
        };
        let old_leaves = opening_new_arms(old.record(), new.record());
        let new_leaves = opening_new_arms(new.record(), old.record());
        let sources = match_up(&old_leaves, &new_leaves);
        Self { old, new, old_leaves, new_leaves, sources }
    }

    /// In bytes.
    pub(crate) fn growth(&self) -> i128 {
        i128::from(self.new.record().size()) - i128::from(self.old.record().size())
    }

    /// Every member in its new order, with each removed one after the member that it followed.
    pub(crate) fn members(&self) -> Vec<MemberChange<'_>> {
        let kept: HashSet<usize> = self.sources.iter().flatten().copied().collect();
        let removed_from = |start: usize| {
            let run = (start..self.old_leaves.len()).take_while(|index| !kept.contains(index));
            run.map(|index| MemberChange { old: Some(&self.old_leaves[index]), new: None })
        };
        let mut members: Vec<MemberChange> = removed_from(0).collect();
        for (leaf, source) in self.new_leaves.iter().zip(&self.sources) {
            members.push(MemberChange {
                old: source.map(|index| &self.old_leaves[index]),
                new: Some(leaf),
            });
            members.extend(source.iter().flat_map(|index| removed_from(index + 1)));
        }
        members
    }

    pub(crate) fn account(&self) -> Account {
        let members: i128 = self.members().iter().map(MemberChange::own_growth).sum();
        let used = used_bits(&self.new_leaves) - used_bits(&self.old_leaves);
        Account { overlays: used - members, padding: self.growth() * 8 - used }
    }

    /// Members that share bits and did not before, and whether there are more than these.
    pub(crate) fn new_overlaps(&self) -> (Vec<(&str, &str)>, bool) {
        // The compiler keeps the variants of a Rust enum apart.
        if self.new.record().kind() == RecordKind::Enum {
            return (Vec::new(), false);
        }
        let placed = self.new_leaves.iter().zip(&self.sources).filter_map(|(leaf, source)| {
            let before = source.and_then(|index| self.old_leaves[index].range());
            Some((
                leaf.range().filter(|range| range.size() > Bits::ZERO)?,
                before,
                leaf.path.as_str(),
            ))
        });
        let mut placed: Vec<_> = placed.collect();
        placed.sort_by_key(|(range, ..)| range.start());
        let pairs = placed.iter().enumerate().flat_map(|(index, (range, before, path))| {
            let sharing =
                placed[index + 1..].iter().take_while(|(other, ..)| other.overlaps(*range));
            let is_new =
                |other: Option<BitRange>| !before.zip(other).is_some_and(|(a, b)| a.overlaps(b));
            sharing.filter(move |(_, other, _)| is_new(*other)).map(|(.., other)| (*path, *other))
        });
        let mut pairs: Vec<_> = pairs.take(MAX_OVERLAPS + 1).collect();
        let has_more = pairs.len() > MAX_OVERLAPS;
        pairs.truncate(MAX_OVERLAPS);
        (pairs, has_more)
    }

    /// The old and new fit under each allocator for which the cost has changed.
    pub(crate) fn crossings(&self, allocators: &[Allocator]) -> Vec<(Fit, Fit)> {
        let fits = allocators.iter().filter_map(|allocator| {
            let fit = |definition: &Definition| allocator.fit(definition.record().size()).ok();
            fit(self.old).zip(fit(self.new))
        });
        fits.filter(|(old, new)| old.cost() != new.cost()).collect()
    }
}

/// The old and new alignment, if they differ and neither is a guess.
pub(crate) fn align_change(old: &Record, new: &Record) -> Option<(u64, u64)> {
    let known = |record: &Record| {
        record.stated_align().or(record.align().filter(|_| record.doubt().is_none()))
    };
    known(old).zip(known(new)).filter(|(old, new)| old != new)
}

/// By path, and then by name for a member that has moved into or out of an arm.
fn match_up(old: &[Leaf], new: &[Leaf]) -> Vec<Option<usize>> {
    let mut by_path: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for (index, leaf) in old.iter().enumerate() {
        by_path.entry(&leaf.path).or_default().push_back(index);
    }
    let mut sources: Vec<Option<usize>> =
        new.iter().map(|leaf| by_path.get_mut(leaf.path.as_str())?.pop_front()).collect();

    let mut by_name: HashMap<&str, (Vec<usize>, Vec<usize>)> = HashMap::new();
    for index in by_path.into_values().flatten() {
        old[index]
            .member
            .name()
            .into_iter()
            .for_each(|name| by_name.entry(name).or_default().0.push(index));
    }
    for index in (0..new.len()).filter(|&index| sources[index].is_none()) {
        new[index]
            .member
            .name()
            .into_iter()
            .for_each(|name| by_name.entry(name).or_default().1.push(index));
    }
    for (from, to) in by_name.into_values() {
        if let (&[from], &[to]) = (&from[..], &to[..]) {
            sources[to] = Some(from);
        }
    }
    sources
}

fn used_bits(leaves: &[Leaf]) -> i128 {
    let mut ranges: Vec<BitRange> = leaves.iter().filter_map(Leaf::range).collect();
    ranges.sort_unstable();
    let (mut used, mut reached) = (Bits::ZERO, Bits::ZERO);
    for range in ranges {
        used = used + (range.end() - range.start().max(reached));
        reached = reached.max(range.end());
    }
    used.get().into()
}

impl<'a> MemberChange<'a> {
    /// As it is now, or as it last was.
    pub(crate) fn latest(&self) -> &'a Leaf<'a> {
        self.new.or(self.old).expect("a member has at least one side")
    }

    pub(crate) fn kind(&self) -> Kind {
        match (self.old, self.new) {
            (None, _) => Kind::Added,
            (_, None) => Kind::Removed,
            (Some(old), Some(new)) if old.member.size() != new.member.size() => Kind::Resized,
            (Some(old), Some(new)) if !is_spelled_alike(old.member.ty(), new.member.ty()) => {
                Kind::Retyped
            }
            (Some(old), Some(new)) if (old.offset, &old.path) != (new.offset, &new.path) => {
                Kind::Moved
            }
            _ if self.own_growth() != 0 => Kind::Moved,
            _ => Kind::Unchanged,
        }
    }

    /// The change in the bits that it alone uses.
    pub(crate) fn own_growth(&self) -> i128 {
        let own = |leaf: Option<&Leaf>| {
            let range = leaf.filter(|leaf| !leaf.is_in_overlay).and_then(Leaf::range);
            range.map_or(0, |range| i128::from(range.size().get()))
        };
        own(self.new) - own(self.old)
    }

    /// In bits.
    pub(crate) fn shift(&self) -> Option<i128> {
        Some(i128::from(self.new?.offset?.get()) - i128::from(self.old?.offset?.get()))
    }

    /// The member's own type if that changed size, then the type in it that changed most, and so on.
    pub(crate) fn causes(&self) -> Vec<Cause> {
        let mut causes = Vec::new();
        let mut next =
            self.old.zip(self.new).and_then(|(old, new)| resized(old.member.ty(), new.member.ty()));
        while let Some((old, new, cause)) = next.take() {
            causes.push(cause);
            let Some((old, new)) = old.record().zip(new.record()) else { break };
            let (old, new) = (leaves(old), leaves(new));
            let pairs = match_up(&old, &new).into_iter().zip(&new);
            let inner = pairs
                .filter_map(|(source, leaf)| resized(old[source?].member.ty(), leaf.member.ty()));
            next = inner.max_by_key(|(.., cause)| cause.new_size.abs_diff(cause.old_size));
        }
        causes
    }
}

/// The elements of two types, if they go by one name and yet differ in size.
fn resized<'a>(old: &'a Type, new: &'a Type) -> Option<(&'a Type, &'a Type, Cause)> {
    let element = |mut ty: &'a Type| {
        while let Form::Array { of, .. } | Form::Qualified { of, .. } = ty.form() {
            ty = of;
        }
        ty
    };
    let (old, new) = (element(old), element(new));
    let (old_size, new_size) = old.size().zip(new.size()).filter(|(old, new)| old != new)?;
    let is_named = !matches!(new.form(), Form::Pointer { .. } | Form::Named(_));
    (is_named && is_spelled_alike(old, new))
        .then(|| (old, new, Cause { name: new.to_string(), old_size, new_size }))
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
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
