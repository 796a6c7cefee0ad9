//! Looks into every object of a few types: which members are set, with what, and which objects
//! are copies. Values leave this file only as counts, widths and the labels of tags.

use std::cmp::Reverse;

use crate::advice::{MAX_MEMBERS, MAX_TAG_VALUES, MemberSet, ValueKind, bits_for};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::members::{self, Member};
use super::result::{CopyCount, MemberCensus, TypeDetail, ValueCount};
use super::selection::Owners;

use crate::memory::{Image, word_in};
use crate::schema::shapes::Placement;
use crate::typing::{Count, Evidence, Typing, View};
use slabfit_binary::program::{Shape, TypeId};

/// An enum has this many values at most. More are garbage.
const MAX_ENUM_VALUES: usize = 1024;

/// What the objects of one type hold.
pub(super) struct Observed {
    pub(super) id: TypeId,
    pub(super) count: u64,
    pub(super) members: Vec<MemberTally>,
    pub(super) patterns: HashMap<MemberSet, u64>,
    pub(super) tags: Vec<TagTally>,
    /// How many objects were allocated in each way.
    pub(super) allocations: HashMap<Allocation, u64>,
    /// Whether any object has data of its own after the struct.
    pub(super) has_tail: bool,
    pub(super) copies: CopyCount,
    /// The chunks of the objects that repeat an earlier one.
    pub(super) repeated_bytes: u64,
}

pub(super) struct MemberTally {
    pub(super) member: Member,
    nonzero: u64,
    pub(super) range: Option<(i128, i128)>,
}

/// A member that may tell kinds of object apart, in the object or one pointer away.
pub(super) struct TagTally {
    /// The index of the member that it is, or that points to it.
    pub(super) index: usize,
    /// The tag itself, if it is behind that pointer.
    pub(super) pointed: Option<Member>,
    /// Each with how many objects have it, and the members that any of those set.
    pub(super) values: Vec<(i128, u64, MemberSet)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Allocation {
    pub(super) model: Option<slabfit_layout::Allocator>,
    /// What was asked for, if the object has its chunk to itself.
    pub(super) own_bytes: Option<u64>,
}

/// One for each of `wanted`, which are identities.
pub(super) fn all(
    typing: &mut Typing<'_>,
    owners: &Owners<'_>,
    wanted: &[TypeId],
) -> Vec<Observed> {
    let mut all: Vec<_> = wanted.iter().map(|&id| Observed::new(typing, id)).collect();
    let typing = &*typing;
    all.par_iter_mut().for_each(|observed| observed.visit_chunks(typing.image, typing, owners));
    all
}

impl Observed {
    fn new(typing: &mut Typing<'_>, id: TypeId) -> Self {
        let members = members::of(&typing.types, id);
        let mut tags = Vec::new();
        for (index, member) in members.iter().enumerate() {
            if member.kind != ValueKind::Other {
                tags.push(TagTally { index, pointed: None, values: Vec::new() });
            }
            let pointee = typing.types.pointee(member.field.ty);
            if matches!(typing.types[pointee].shape, Shape::Struct) {
                let is_small = |it: &Member| {
                    it.kind == ValueKind::Enum || it.kind != ValueKind::Other && it.size == 1
                };
                let pointed = members::of(&typing.types, pointee).into_iter().filter(is_small);
                tags.extend(pointed.map(|it| TagTally {
                    index,
                    pointed: Some(it),
                    values: Vec::new(),
                }));
            }
        }
        let tally = |member| MemberTally { member, nonzero: 0, range: None };
        Self {
            id,
            count: 0,
            members: members.into_iter().map(tally).collect(),
            patterns: HashMap::default(),
            tags,
            allocations: HashMap::default(),
            has_tail: false,
            copies: CopyCount { compared: 0, distinct: 0 },
            repeated_bytes: 0,
        }
    }

    fn visit_chunks(&mut self, image: &Image, typing: &Typing<'_>, owners: &Owners<'_>) {
        let types = &typing.types;
        let size = types[self.id].size;
        let is_flexible = members::ends_in_flexible_array(types, self.id);
        let is_ours = |part: &Placement| types[part.ty].identity == self.id;
        let ours = |view: &View| {
            let parts: Vec<_> = view.counted.iter().copied().filter(is_ours).collect();
            // What follows a single object is its own data, unless a container has made room there.
            let may_have_tail = is_flexible
                || !matches!(view.kind.evidence, Evidence::Container | Evidence::Length);
            (!parts.is_empty()).then_some((parts, may_have_tail))
        };
        let by_view: Vec<_> = typing.views.iter().map(ours).collect();
        let mut distinct = HashSet::default();
        for (index, (claim, chunk)) in typing.claims.iter().zip(&typing.heap.chunks).enumerate() {
            let Some(number) = claim.view() else { continue };
            let Some((parts, may_have_tail)) = &by_view[number] else { continue };
            let view = &typing.views[number];
            if view.kind.count != Count::Exact && claim.count > 1
                || owners.group_of[chunk.owner() as usize].is_none()
            {
                continue;
            }
            let requested = u64::from(claim.requested);
            let is_alone =
                claim.count == 1 && view.counted.len() == 1 && (claim.spare == 0 || is_flexible);
            let has_tail =
                is_alone && *may_have_tail && (is_flexible || requested != size + parts[0].offset);
            self.has_tail |= has_tail;
            // No saving is promised on a chunk that may hold something else.
            if (requested > 0 || !is_alone) && typing.is_exact(index) {
                let model = typing.heap.owners[chunk.owner() as usize].model;
                let allocation = Allocation { model, own_bytes: is_alone.then_some(requested) };
                *self.allocations.entry(allocation).or_default() +=
                    u64::from(claim.count) * parts.len() as u64;
            }
            for (slot, part) in
                typing.slots(index).flat_map(|slot| parts.iter().map(move |part| (slot, part)))
            {
                let offset = part.offset.saturating_add(slot.saturating_mul(part.stride));
                let address = chunk.address().saturating_add(offset);
                let Some(object) = image.bytes(address, size) else { break };
                self.visit(image, object);
                let whole = match has_tail {
                    true => requested
                        .checked_sub(offset)
                        .filter(|_| requested > 0)
                        .and_then(|length| image.bytes(address, length)),
                    false => Some(object),
                };
                if let Some(whole) = whole {
                    self.copies.compared += 1;
                    self.repeated_bytes += if distinct.insert(whole) { 0 } else { chunk.bytes() };
                }
            }
        }
        for part in typing.parts.iter().filter(|part| part.bytes >= size) {
            let (chunk, view) = (typing.chunks.get(part.chunk), part.claim.view().unwrap_or(0));
            let Some((placements, _)) = by_view[view]
                .as_ref()
                .filter(|_| owners.group_of[chunk.owner() as usize].is_some())
            else {
                continue;
            };
            self.has_tail |= is_flexible;
            image
                .bytes(chunk.address() + part.offset + placements[0].offset, size)
                .into_iter()
                .for_each(|object| self.visit(image, object));
        }
        self.copies.distinct = distinct.len() as u64;
    }

    fn visit(&mut self, image: &Image, object: &[u8]) {
        self.count += 1;
        let mut set: MemberSet = 0;
        for (index, tally) in self.members.iter_mut().enumerate() {
            if tally.member.is_set(object) {
                tally.nonzero += 1;
                set |= if index < MAX_MEMBERS { 1 << index } else { 0 };
            }
            if tally.member.kind != ValueKind::Other
                && let Some(value) = tally.member.value(object)
            {
                let (least, most) = tally.range.unwrap_or((value, value));
                tally.range = Some((least.min(value), most.max(value)));
            }
        }
        *self.patterns.entry(set).or_default() += 1;
        self.tags.retain_mut(|tag| {
            tag.note(image, &self.members[tag.index].member, object, set).is_some()
        });
    }

    pub(super) fn detail(&self) -> TypeDetail {
        let row = |(index, tally): (usize, &MemberTally)| {
            let member = &tally.member;
            let is_its_own = |tag: &&TagTally| tag.index == index && member.kind == ValueKind::Enum;
            let mut values: Vec<ValueCount> = Vec::new();
            for &(value, count, _) in
                self.tags.iter().filter(is_its_own).flat_map(|tag| &tag.values)
            {
                let name = member.label(value);
                match values.iter_mut().find(|known| known.name == name) {
                    Some(known) => known.count += count,
                    None => values.push(ValueCount { name, count }),
                }
            }
            values.sort_by_key(|value| Reverse(value.count));
            MemberCensus {
                name: member.field.name.clone(),
                type_name: member.type_name.clone(),
                bits: member.bits(),
                nonzero: tally.nonzero,
                bits_needed: tally.range.map(|(least, most)| bits_for(least, most, least < 0)),
                values,
            }
        };
        let members = self.members.iter().enumerate().map(row).collect();
        TypeDetail { observed: self.count, members, copies: self.copies }
    }
}

impl TagTally {
    /// `None` once it proves to be no tag.
    fn note(
        &mut self,
        image: &Image,
        member: &Member,
        object: &[u8],
        set: MemberSet,
    ) -> Option<()> {
        let (tag, holder) = match &self.pointed {
            Some(tag) => {
                let pointer = word_in(object, member.field.offset as usize)?;
                (tag, image.bytes(pointer, tag.field.offset + tag.size)?)
            }
            None => (member, object),
        };
        let mut value = tag.value(holder)?;
        let is_enum = tag.kind == ValueKind::Enum;
        if is_enum {
            // A Rust enum's niche has one variant for all the values that name no other.
            let has = |bits| tag.enumerators.iter().any(|(known, _)| *known == bits);
            if tag.field.name.starts_with('(') && !has(u64::try_from(value).ok()) && has(None) {
                value = -1;
            }
        } else if !(0..=255).contains(&value) {
            // A larger number is data, and must not be shown.
            return None;
        }
        match self.values.iter_mut().find(|(known, ..)| *known == value) {
            Some((_, count, members)) => (*count, *members) = (*count + 1, *members | set),
            None => self.values.push((value, 1, set)),
        }
        (self.values.len() <= if is_enum { MAX_ENUM_VALUES } else { MAX_TAG_VALUES }).then_some(())
    }
}
