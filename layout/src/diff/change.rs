//! What changed in one type, member by member, so that the changes add up to its growth.

use std::borrow::Cow;
use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::conventions::ConventionChange;
use super::leaves::{Leaf, leaves, leaves_opening};
use super::member::MemberChange;
use super::type_set::NamedRecord;
use crate::bits::{BitRange, BitSet, Bits};
use crate::fit::{Allocator, Fit};
use crate::model::{Record, RecordKind};

/// One record before and after.
///
/// The members' [own growth](MemberChange::own_growth_bits), the
/// [shared growth](Self::shared_growth_bits) and the [padding's](Self::padding_growth_bits) add up
/// to the change in size.
#[derive(Debug)]
pub struct TypeChange<'a> {
    pub(super) name: Cow<'a, str>,
    pub(super) conventions: Vec<ConventionChange>,
    old: NamedRecord<'a>,
    new: NamedRecord<'a>,
    old_leaves: Vec<Leaf<'a>>,
    new_leaves: Vec<Leaf<'a>>,
    /// For each new leaf, the old one that it was.
    sources: Vec<Option<usize>>,
}

impl<'a> TypeChange<'a> {
    pub(crate) fn new(old: NamedRecord<'a>, new: NamedRecord<'a>) -> Self {
        let old_leaves = leaves_opening_new_arms(old.record(), new.record());
        let new_leaves = leaves_opening_new_arms(new.record(), old.record());
        let sources = match_up(&old_leaves, &new_leaves);
        Self {
            name: new.name().into(),
            conventions: Vec::new(),
            old,
            new,
            old_leaves,
            new_leaves,
            sources,
        }
    }

    /// That of the new record. One with no name goes by what leads to it, as in `list.head`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What has changed in how it and its members are passed, called and read.
    pub fn conventions(&self) -> &[ConventionChange] {
        &self.conventions
    }

    /// The record as it was.
    pub fn before(&self) -> NamedRecord<'a> {
        self.old
    }

    /// The record as it is.
    pub fn after(&self) -> NamedRecord<'a> {
        self.new
    }

    /// The change in size, in bytes.
    pub fn growth(&self) -> i128 {
        i128::from(self.new.record().size()) - i128::from(self.old.record().size())
    }

    /// Every member in its new order, with each removed one after the member that it followed.
    pub fn members(&self) -> Vec<MemberChange<'_>> {
        let kept: HashSet<usize> = self.sources.iter().flatten().copied().collect();
        let removed_from = |start: usize| {
            let run = (start..self.old_leaves.len()).take_while(|index| !kept.contains(index));
            run.map(|index| MemberChange::removed(&self.old_leaves[index]))
        };
        let mut members: Vec<MemberChange> = removed_from(0).collect();
        for (leaf, source) in self.new_leaves.iter().zip(&self.sources) {
            members.push(MemberChange::present(source.map(|index| &self.old_leaves[index]), leaf));
            if let Some(index) = source {
                members.extend(removed_from(index + 1));
            }
        }
        members
    }

    /// The members that both have, old and new.
    pub(crate) fn kept_leaves(&self) -> impl Iterator<Item = (&Leaf<'a>, &Leaf<'a>)> {
        let pairs = self.sources.iter().zip(&self.new_leaves);
        pairs.filter_map(|(source, new)| Some((&self.old_leaves[(*source)?], new)))
    }

    /// The change in the bits that the arms of unions and enums use.
    pub fn shared_growth_bits(&self) -> i128 {
        let members: i128 = self.members().iter().map(MemberChange::own_growth_bits).sum();
        self.used_growth_bits() - members
    }

    /// The change in padding, with any bits whose use is not known.
    pub fn padding_growth_bits(&self) -> i128 {
        self.growth() * 8 - self.used_growth_bits()
    }

    fn used_growth_bits(&self) -> i128 {
        let used = |leaves: &[Leaf]| {
            i128::from(BitSet::new(leaves.iter().filter_map(Leaf::range).collect()).size().get())
        };
        used(&self.new_leaves) - used(&self.old_leaves)
    }

    /// The old and new alignment, if they differ and neither is a guess.
    pub fn align_change(&self) -> Option<(u64, u64)> {
        known_align(self.old.record()).zip(known_align(self.new.record())).filter(|(a, b)| a != b)
    }

    /// The old and new fit under `allocator`, if the cost has changed. `tail` is the bytes that
    /// are allocated for a flexible array; a type that ends in one has no known cost without it.
    pub fn crossing(&self, allocator: Allocator, tail: Option<u64>) -> Option<(Fit, Fit)> {
        let fit = |record: &Record| {
            let tail = if record.has_flexible_tail() { tail? } else { 0 };
            allocator.fit(record.size().checked_add(tail)?).ok()
        };
        let (old, new) = (fit(self.old.record())?, fit(self.new.record())?);
        (old.cost() != new.cost()).then_some((old, new))
    }

    /// The paths of up to `limit` pairs of members that share bits and did not before.
    pub fn new_overlaps(&self, limit: usize) -> Vec<(&str, &str)> {
        // The compiler keeps the variants of a Rust enum apart.
        if self.new.record().kind() == RecordKind::Enum {
            return Vec::new();
        }
        let placed = self.new_leaves.iter().zip(&self.sources).filter_map(|(leaf, source)| {
            let before = source.and_then(|index| self.old_leaves[index].range());
            Some((leaf.range().filter(|range| range.size() > Bits::ZERO)?, before, leaf.path()))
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
        pairs.take(limit).collect()
    }
}

pub(super) fn known_align(record: &Record) -> Option<u64> {
    record.stated_align().or(record.align().filter(|_| record.doubt().is_none()))
}

/// Members may have moved into an arm that has a struct of its own, or out of one.
fn leaves_opening_new_arms<'a>(record: &'a Record, other: &Record) -> Vec<Leaf<'a>> {
    let others = leaves(other);
    let known: HashSet<&str> = others.iter().map(Leaf::path).collect();
    leaves_opening(record, |each| {
        let inside = each.member().ty().record().into_iter().flat_map(|inner| inner.members());
        each.is_in_overlay()
            && !known.contains(each.path())
            && inside.filter_map(|member| member.name()).any(|name| known.contains(name))
    })
}

/// For each new leaf, the old one that it was: by path, and then by name for a member that has
/// moved into or out of an arm.
pub(super) fn match_up(old: &[Leaf], new: &[Leaf]) -> Vec<Option<usize>> {
    let mut by_path: HashMap<&str, VecDeque<usize>> = HashMap::default();
    for (index, leaf) in old.iter().enumerate() {
        by_path.entry(leaf.path()).or_default().push_back(index);
    }
    let mut sources: Vec<Option<usize>> =
        new.iter().map(|leaf| by_path.get_mut(leaf.path())?.pop_front()).collect();

    let mut by_name: HashMap<&str, (Vec<usize>, Vec<usize>)> = HashMap::default();
    for index in by_path.into_values().flatten() {
        if let Some(name) = old[index].member().name() {
            by_name.entry(name).or_default().0.push(index);
        }
    }
    for index in (0..new.len()).filter(|&index| sources[index].is_none()) {
        if let Some(name) = new[index].member().name() {
            by_name.entry(name).or_default().1.push(index);
        }
    }
    for (from, to) in by_name.into_values() {
        if let (&[from], &[to]) = (&from[..], &to[..]) {
            sources[to] = Some(from);
        }
    }
    sources
}
