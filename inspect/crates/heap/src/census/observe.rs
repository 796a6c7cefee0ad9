//! Looks into every object of a few types: which members are set, with what, and which objects
//! are copies. Values leave this file only as counts, widths and the labels of tags.

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use slabfit_binary::program::{Shape, TypeId};

use super::duplicates::{self, Content};
use super::members::{self, Member};
use super::objects::Objects;
use super::result::{CopyCount, MemberCensus, TypeDetail, ValueCount};
use super::selection::Owners;
use crate::advice::bits_for;
use crate::advice::observed::{
    Allocation, Blanks, Copies, MAX_MEMBERS, MAX_TAG_VALUES, MemberSet, Pattern, ValueKind,
};
use crate::memory::{Image, word_in};
use crate::schema::shapes::Placement;
use crate::typing::{Count, Evidence, Typing, View};

/// An enum has this many values at most. More are garbage.
const MAX_ENUM_VALUES: usize = 1024;
/// These three keep what is remembered small, however many objects there are.
const MAX_PATTERNS: usize = 1 << 14;
const MAX_SAMPLES_OF_PATTERN: u64 = 256;
const MAX_SAMPLES: usize = 1 << 16;
/// After this much of one chunk, the pages that were read are given back.
const LARGE_CHUNK_BYTES: u64 = 1 << 17;
/// A fault also maps pages before its own, as far back as a huge page.
const REMAPPED_BYTES: u64 = 2 << 20;

/// What the objects of one type hold.
#[derive(Default)]
pub(super) struct Observed {
    pub(super) count: u64,
    pub(super) members: Vec<MemberTally>,
    pub(super) patterns: HashMap<MemberSet, Pattern>,
    pub(super) tags: Vec<TagTally>,
    /// How many objects were allocated in each way. The keys have no count of their own.
    pub(super) allocations: HashMap<Allocation, u64>,
    /// The objects that have data of their own after the struct.
    pub(super) with_tails: u64,
    /// Those in a larger chunk than they need, which is chance or else data that was not seen.
    pub(super) with_room: u64,
    pub(super) copies: Copies,
    /// The bytes of repeated strings, by typing's holder.
    pub(super) copied_under: HashMap<u32, u64>,
    pub(super) blanks: Blanks,
    /// The members that count as set even when they are zero.
    always_set: MemberSet,
    pointer_offsets: Vec<usize>,
    /// The hashes of the objects that have counted as samples, and of those compared for copies.
    samples: HashSet<u64>,
    contents: HashSet<u64>,
}

/// What the observations are for.
#[derive(Clone, Copy)]
pub(super) enum Aim<'a> {
    /// Every object is compared with every other, which takes memory for each.
    Detail,
    /// Only what could be shared is compared. For each owner, `is_lasting` says whether its
    /// objects are freed one by one.
    Advice { is_lasting: &'a [bool] },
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

/// One for each of `wanted`, which are identities.
pub(super) fn all(
    typing: &mut Typing<'_>,
    owners: &Owners<'_>,
    wanted: &[TypeId],
    aim: Aim<'_>,
) -> Vec<Observed> {
    let mut all: Vec<_> = wanted.iter().map(|&id| Observed::new(typing, id)).collect();
    let (typing, objects) = (&*typing, Objects::new(typing));
    // Most types lie in a small part of the heap, and need no pass over the rest.
    let mut spans = vec![0..0; typing.views.len()];
    for (index, claim) in typing.claims.iter().enumerate() {
        if let Some(span) = claim.view().map(|view| &mut spans[view]) {
            *span = if span.end == 0 { index } else { span.start }..index + 1;
        }
    }
    all.par_iter_mut().zip(wanted).for_each(|(observed, &id)| {
        observed.visit_chunks(id, &objects, owners, &spans, aim);
        (observed.samples, observed.contents) = Default::default();
    });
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
        let naming_zero =
            members.iter().take(MAX_MEMBERS).enumerate().filter(|(_, it)| it.names_zero());
        Self {
            always_set: naming_zero.map(|(index, _)| 1 << index).sum(),
            members: members.into_iter().map(tally).collect(),
            tags,
            pointer_offsets: members::pointer_offsets(&typing.types, id),
            ..Self::default()
        }
    }

    fn visit_chunks(
        &mut self,
        id: TypeId,
        objects: &Objects<'_, '_>,
        owners: &Owners<'_>,
        spans: &[Range<usize>],
        aim: Aim<'_>,
    ) {
        let typing = objects.typing;
        let (types, image) = (&typing.types, typing.image);
        let size = types[id].size;
        let is_flexible = members::ends_in_flexible_array(types, id);
        let is_ours = |part: &Placement| types[part.ty].identity == id;
        let ours = |view: &View| {
            let parts: Vec<_> = view.counted.iter().copied().filter(is_ours).collect();
            // What follows a single object is its own data, unless a container has made room there.
            let may_have_tail = is_flexible
                || !matches!(view.kind.evidence, Evidence::Container | Evidence::Length);
            (!parts.is_empty()).then_some((parts, may_have_tail))
        };
        let by_view: Vec<_> = typing.views.iter().map(ours).collect();
        let spans =
            || spans.iter().zip(&by_view).filter(|(span, ours)| ours.is_some() && span.end > 0);
        let first = spans().map(|(span, _)| span.start).min().unwrap_or(0);
        for index in first..spans().map(|(span, _)| span.end).max().unwrap_or(0) {
            let (claim, chunk) = (&typing.claims[index], &typing.heap.chunks[index]);
            let Some(number) = claim.view() else { continue };
            let Some((parts, may_have_tail)) = &by_view[number] else { continue };
            let (view, owner) = (&typing.views[number], chunk.owner() as usize);
            if owners.group_of[owner].is_none() {
                continue;
            }
            let requested = Some(u64::from(claim.requested)).filter(|&bytes| bytes > 0);
            let is_lasting = matches!(aim, Aim::Advice { is_lasting } if is_lasting[owner]);
            if matches!(aim, Aim::Advice { .. }) && !types[id].is_record() {
                if let Some(Content::Text(text)) =
                    duplicates::content(objects, owners, index as u32)
                {
                    let before = self.copies.lasting_bytes;
                    self.compare(text, chunk.bytes(), is_lasting);
                    *self.copied_under.entry(claim.holder).or_default() +=
                        self.copies.lasting_bytes - before;
                }
                continue;
            }
            let is_alone =
                claim.count == 1 && view.counted.len() == 1 && (claim.spare == 0 || is_flexible);
            let has_tail = is_alone
                && *may_have_tail
                && (is_flexible || requested != Some(size + parts[0].offset));
            self.with_tails += u64::from(has_tail);
            let has_room = requested.is_some_and(|bytes| typing.heap.is_roomy(chunk, bytes));
            self.with_room += u64::from(is_alone && has_room);
            let allocation = Allocation {
                allocator: typing.heap.owners[owner].model,
                is_element: !is_alone,
                is_lasting,
                size: if is_alone { requested.unwrap_or(chunk.capacity()).max(size) } else { size },
                count: 0,
            };
            *self.allocations.entry(allocation).or_default() +=
                u64::from(claim.count) * parts.len() as u64;
            // An array of unknown length holds stale data too.
            if view.kind.count != Count::Exact && claim.count > 1 {
                continue;
            }
            let mut window_start = chunk.address();
            for (slot, part) in
                typing.slots(index).flat_map(|slot| parts.iter().map(move |part| (slot, part)))
            {
                let offset = part.offset.saturating_add(slot.saturating_mul(part.stride));
                let address = chunk.address().saturating_add(offset);
                let Some(object) = image.bytes(address, size) else { break };
                self.visit(image, object);
                let whole = match has_tail {
                    true => {
                        requested.and_then(|end| image.bytes(address, end.checked_sub(offset)?))
                    }
                    false => Some(object),
                };
                match (whole, aim) {
                    (None, _) => {}
                    (Some(whole), Aim::Detail) => self.compare(whole, 0, false),
                    // The node of a container is there for its key or its place, whatever it holds.
                    _ if is_alone && offset > 0 => {}
                    (Some(whole), _) if whole.iter().all(|&byte| byte == 0) => {
                        self.blanks.count += 1;
                        self.blanks.bytes += if is_alone { chunk.bytes() } else { size };
                    }
                    (Some(whole), _) if is_alone => self.compare(whole, chunk.bytes(), is_lasting),
                    _ => {}
                }
                if address.saturating_sub(window_start) >= LARGE_CHUNK_BYTES {
                    let start = window_start.saturating_sub(REMAPPED_BYTES).max(chunk.address());
                    image.release(start..address);
                    window_start = address;
                }
            }
        }
        for part in typing.parts.iter().filter(|part| part.bytes >= size && types[id].is_record()) {
            let chunk = typing.chunks.get(part.chunk);
            let ours = part.claim.view().and_then(|view| by_view[view].as_ref());
            let Some((placements, _)) =
                ours.filter(|_| owners.group_of[chunk.owner() as usize].is_some())
            else {
                continue;
            };
            // What a pool of the program's own makes of a size is not known.
            let pooled =
                Allocation { allocator: None, is_element: true, is_lasting: true, size, count: 0 };
            *self.allocations.entry(pooled).or_default() += 1;
            self.with_tails += u64::from(is_flexible);
            if let Some(object) =
                image.bytes(chunk.address() + part.offset + placements[0].offset, size)
            {
                self.visit(image, object);
            }
        }
    }

    fn compare(&mut self, content: &[u8], chunk_bytes: u64, is_lasting: bool) {
        self.copies.compared += 1;
        if self.contents.insert(FixedState::default().hash_one(content)) {
            self.copies.distinct += 1;
        } else {
            self.copies.repeated_bytes += chunk_bytes;
            self.copies.lasting_bytes += if is_lasting { chunk_bytes } else { 0 };
        }
    }

    fn note_pattern(&mut self, object: &[u8], mut set: MemberSet) {
        // An object that sets everything supports no advice, so it can stand for any other.
        if self.patterns.len() >= MAX_PATTERNS && !self.patterns.contains_key(&set) {
            set = MemberSet::MAX;
        }
        let pattern = self.patterns.entry(set).or_insert(Pattern { set, count: 0, samples: 0 });
        pattern.count += 1;
        if pattern.samples < MAX_SAMPLES_OF_PATTERN && self.samples.len() < MAX_SAMPLES {
            // Copies of one object differ in where their pointers lead, so those are left out.
            let (mut hasher, mut start) = (FixedState::default().build_hasher(), 0);
            hasher.write_u128(set);
            for &offset in &self.pointer_offsets {
                hasher.write(object.get(start..offset).unwrap_or_default());
                start = offset.saturating_add(8);
            }
            hasher.write(object.get(start..).unwrap_or_default());
            pattern.samples += u64::from(self.samples.insert(hasher.finish()));
        }
    }

    fn visit(&mut self, image: &Image, object: &[u8]) {
        self.count += 1;
        let mut set = self.always_set;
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
        self.note_pattern(object, set);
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
        let Copies { compared, distinct, .. } = self.copies;
        TypeDetail { observed: self.count, members, copies: CopyCount { compared, distinct } }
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
