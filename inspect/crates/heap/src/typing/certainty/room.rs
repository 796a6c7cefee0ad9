//! How many more objects of a type the untyped memory may plausibly hold.
//!
//! Every word is put in one of a few classes. The objects that were found show which classes each
//! word of their type takes, and untyped memory may hold the type only if it reads much the same.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use slabfit_binary::program::{Shape, TypeId, Types};

use super::open::Whole;
use super::{Range, Reason};
use crate::graph::{Chunks, aligned_slack};
use crate::memory::words_in;
use crate::schema::records;
use crate::typing::Typing;
use crate::typing::claims::Evidence;

/// A type is known by its first words. Twice as many are read, so that it can start at any of them.
const TYPE_WORDS: u64 = 32;
/// The largest type of which two neighbours fit in a type's words.
const MAX_PAIRED_SIZE: u64 = TYPE_WORDS * 8 / 2;
/// How many objects show what a type looks like, and how many are too few to rely on.
const SAMPLE_SIZE: u64 = 256;
const TOO_FEW: u64 = 8;
/// The objects that were found speak for untyped chunks only if they are this many times as many.
const OUTWEIGHING: u64 = 20;
/// How many places in a large chunk are looked at.
const WINDOWS: usize = 6;

/// A bit for each word that is of each class. A word of no class is zero.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Classes {
    small: u64,
    address: u64,
    text: u64,
    other: u64,
}

impl Classes {
    fn of(chunks: &Chunks<'_>, bytes: &[u8]) -> Self {
        let mut classes = Self::default();
        for (bit, word) in (0..64).zip(words_in(bytes)).filter(|(_, word)| *word != 0) {
            let class = if word & 0xff00_0000_ff00_0000 == 0 && !chunks.is_address(word) {
                &mut classes.small
            } else if word >> 47 == 0 && chunks.may_be_address(word) {
                &mut classes.address
            } else if word.to_le_bytes().iter().all(|byte| (b' '..=b'~').contains(byte)) {
                &mut classes.text
            } else {
                &mut classes.other
            };
            *class |= 1 << bit;
        }
        classes
    }

    fn after(self, words: u64) -> Self {
        let [small, address, text, other] =
            [self.small, self.address, self.text, self.other].map(|it| it >> words);
        Self { small, address, text, other }
    }

    /// The words that are neither zero nor a small number, and so say something about a type.
    fn telling(self) -> u64 {
        self.address | self.text | self.other
    }
}

/// What the objects of one type look like.
#[derive(Default)]
struct Profile {
    size: u64,
    /// The size before any flexible array, if it has one.
    least_size: Option<u64>,
    /// The capacity of the smallest chunk that an object was found in.
    smallest_chunk: u64,
    /// Bits for its words, for those that are pointers, and for those that may be.
    words: u64,
    pointers: u64,
    maybe_pointers: u64,
    seen: Classes,
    /// The words that were ever zero or a small number.
    seen_plain: u64,
    /// How many objects `seen` describes, and how many were found in all.
    sampled: u64,
    found: u64,
    is_in_arrays: bool,
    is_pooled: bool,
    /// The groups of owners that it was found in.
    groups: HashSet<u32>,
}

impl Profile {
    fn new(types: &Types<'_>, ty: TypeId) -> Self {
        let size = types[ty].size.max(1);
        let least_size = records::flexible_array(types, ty).map(|tail| tail.field.offset);
        let count = (least_size.unwrap_or(size) / 8).min(TYPE_WORDS);
        let mut profile = Self {
            size,
            least_size,
            smallest_chunk: u64::MAX,
            words: (1 << count) - 1,
            ..Self::default()
        };
        for word in 0..count {
            let mut leaf =
                records::members_at(types, ty, word * 8).last().map_or(ty, |(member, _)| member.ty);
            while let Shape::Array { of, .. } = types[leaf].shape {
                leaf = of;
            }
            match types[leaf].shape {
                Shape::Pointer { .. } => profile.pointers |= 1 << word,
                Shape::Union | Shape::Variants(_) | Shape::Undefined => {
                    profile.maybe_pointers |= 1 << word
                }
                _ => {}
            }
        }
        profile
    }

    fn add(&mut self, object: Classes) {
        self.seen.small |= object.small;
        self.seen.address |= object.address;
        self.seen.text |= object.text;
        self.seen.other |= object.other;
        self.seen_plain |= !object.telling();
        self.sampled += 1;
    }

    /// The words with an address where the type has no pointer and no sampled object had one.
    fn unexpected_addresses(&self, object: Classes) -> u64 {
        object.address & !(self.seen.address | self.pointers | self.maybe_pointers)
    }

    /// How many words are unlike those of any object that was found. `None` if the type rules one out.
    fn oddities(&self, object: Classes) -> Option<u32> {
        let unseen = object.small & !self.seen.small
            | object.text & !self.seen.text
            | object.other & !self.seen.other;
        let addresses = self.unexpected_addresses(object);
        let odd = match self.sampled < TOO_FEW {
            true => addresses,
            false => addresses | unseen & !object.small | !object.telling() & !self.seen_plain,
        };
        (unseen & self.pointers == 0).then_some((odd & self.words).count_ones())
    }

    fn allows(&self, object: Classes) -> bool {
        self.oddities(object).is_some_and(|count| count <= (self.words.count_ones() / 8).max(1))
    }

    /// As [`allows`](Self::allows), but laxer where the untyped chunks of this size, the `peers`,
    /// are too many for the found objects to speak for. Those that have leaked are often in another state.
    fn allows_among(&self, object: Classes, peers: u64) -> bool {
        let is_outweighed = peers >= TOO_FEW && peers.saturating_mul(OUTWEIGHING) >= self.found;
        let strange = self.unexpected_addresses(object);
        self.allows(object)
            || is_outweighed
                && self.oddities(object).is_some()
                && (strange & self.words).count_ones() <= 1
    }

    /// Whether an object is just like those that were found, in more than its zeros.
    fn matches(&self, object: Classes) -> bool {
        let telling =
            if self.seen.telling() & self.words == 0 { object.small } else { object.telling() };
        self.oddities(object) == Some(0) && telling & self.words != 0
    }

    /// Whether an object has just the telling words of those that were found, however few they are.
    fn is_twin(&self, object: Classes) -> bool {
        let (seen, telling) = (self.seen, object.telling() & self.words);
        let unseen = self.unexpected_addresses(object)
            | (object.text | object.other) & !(seen.text | seen.other | self.maybe_pointers);
        (unseen | object.small & self.pointers | !telling & !self.seen_plain) & self.words == 0
            && telling != 0
    }

    /// The most objects that may follow a header in a chunk, or lie in bytes that are declared as others.
    fn room_in_storage(&self, chunk: &Look) -> u64 {
        let is_at_home = self.groups.is_empty() || self.groups.contains(&chunk.group);
        let Some(first) = chunk.storage_start.filter(|_| is_at_home && self.size >= 16) else {
            return 0;
        };
        let is_at = |start: u64| start / 8 < 64 && self.is_twin(chunk.windows[0].after(start / 8));
        let room_from = |start: u64| {
            let many = (chunk.capacity - start) / self.size;
            let ends_chunk = start + self.size + aligned_slack(self.size) >= chunk.least_request;
            // The slots may be larger than the objects in them.
            let mut later = (start + self.size..64 * 8).step_by(8);
            let mut is_repeated = || self.size > MAX_PAIRED_SIZE || later.any(is_at);
            match many {
                _ if !is_at(start) => 0,
                2.. if is_repeated() => many,
                _ => many.min(ends_chunk.into()),
            }
        };
        let starts = (first.next_multiple_of(8)..chunk.capacity.min(TYPE_WORDS * 8)).step_by(8);
        starts.map(room_from).max().unwrap_or(0).min(chunk.vacant_bytes / self.size)
    }

    /// The most objects that a chunk may hold, if it is not what it is typed as. `peers` are the
    /// open chunks of its size.
    fn room_in(&self, chunk: &Look, peers: u64) -> u64 {
        let (first, many) = (chunk.windows[0], chunk.vacant_bytes / self.size);
        let fills = |bytes: u64| {
            bytes <= chunk.capacity && bytes + aligned_slack(bytes) >= chunk.least_request
        };
        // A program keeps a type in certain contexts, so elsewhere only a close likeness counts.
        if !self.groups.is_empty() && !self.groups.contains(&chunk.group) {
            let is_alike = self.matches(first) && (first.telling() & self.words).count_ones() >= 4;
            return u64::from(is_alike && fills(self.size));
        }
        let is_blank = first == Classes::default();
        let fits_next = |at: Classes| {
            !self.size.is_multiple_of(8)
                || self.size > MAX_PAIRED_SIZE
                || at.after(self.size / 8) == Classes::default()
                || self.allows(at.after(self.size / 8))
        };
        if chunk.vacant_bytes == chunk.capacity && chunk.whole == Whole::Anything {
            let is_array = many > 1
                && fills(many * self.size)
                && (is_blank
                    || self.allows(first)
                        && fits_next(first)
                        && (self.is_in_arrays || self.matches(first)));
            if is_array {
                return many;
            }
        }
        let may_start = |start: u64| {
            let object = first.after(start / 8);
            let has_size = fills(start + self.size)
                || self.least_size.is_some_and(|it| start + it <= chunk.capacity)
                || start == 0 && (self.smallest_chunk..self.size).contains(&chunk.capacity);
            (start == 0 || start == chunk.pointed_at)
                && has_size
                && (self.allows_among(object, if fills(self.size) { peers } else { 0 })
                    || is_blank && self.least_size.is_none())
        };
        // In a large chunk the objects may start anywhere.
        let is_among = |window: &Classes| {
            (0..TYPE_WORDS).map(|word| window.after(word)).any(|at| {
                let is_distinct = self.is_pooled
                    || self.size > MAX_PAIRED_SIZE && (at.telling() & self.words).count_ones() >= 4;
                self.matches(at)
                    && (is_distinct
                        || self.size <= MAX_PAIRED_SIZE && self.matches(at.after(self.size / 8)))
            })
        };
        match many > 1 && chunk.windows[1..].iter().any(is_among) {
            true => many,
            false => u64::from(
                chunk.vacant_bytes == chunk.capacity
                    && [0, chunk.pointed_at].into_iter().any(may_start),
            ),
        }
    }
}

/// All that is compared of an untyped chunk.
#[derive(PartialEq, Eq, Hash)]
struct Look {
    group: u32,
    capacity: u64,
    least_request: u64,
    /// The bytes that no object was found in.
    vacant_bytes: u64,
    /// Where a pointer leads, if that may be past a header.
    pointed_at: u64,
    whole: Whole,
    storage_start: Option<u64>,
    /// Its start and, if it is large, other places in it.
    windows: Vec<Classes>,
}

/// For each group of owners and each of these types, the objects that were not found and may exist.
pub(crate) fn beyond_found(
    typing: &Typing<'_>,
    group_of: &[Option<u32>],
    wanted: &[TypeId],
) -> Vec<(u32, TypeId, Range)> {
    let (looks, profiles) = (looks(typing, group_of), profiles(typing, group_of, wanted));
    let (types, mut peers) = (&typing.types, HashMap::<(u32, u64), u64>::default());
    for (look, count) in &looks {
        let is_untyped = look.whole == Whole::Anything && look.vacant_bytes == look.capacity;
        *peers.entry((look.group, look.capacity)).or_default() +=
            if is_untyped { *count } else { 0 };
    }
    let room_for = |(&ty, profile): (&TypeId, &Profile)| {
        let mut by_group: HashMap<u32, Range> = HashMap::default();
        let mut starts_with = HashMap::default();
        for (look, count) in &looks {
            let may_be_whole = match look.whole {
                Whole::Anything => true,
                Whole::StartingWith(header) => *starts_with.entry(header).or_insert_with(|| {
                    !records::is_same(types, ty, header) && records::explains(types, ty, 0, header)
                }),
                Whole::Known => false,
            };
            let as_whole = if may_be_whole {
                profile.room_in(look, peers[&(look.group, look.capacity)])
            } else {
                0
            };
            if let room @ 1.. = as_whole.max(profile.room_in_storage(look)) {
                let reason = if look.vacant_bytes < look.capacity {
                    Reason::Pool
                } else {
                    Reason::UntypedChunks
                };
                *by_group.entry(look.group).or_default() +=
                    Range::up_to(room.saturating_mul(*count), reason);
            }
        }
        by_group.into_iter().map(move |(group, range)| (group, ty, range))
    };
    wanted.par_iter().zip(&profiles).flat_map_iter(room_for).collect()
}

/// The chunks that are untyped or in doubt, each kind with how many there are.
fn looks(typing: &Typing<'_>, group_of: &[Option<u32>]) -> Vec<(Look, u64)> {
    let (chunks, mut looks) = (typing.chunks, HashMap::<Look, u64>::default());
    for open in &typing.open_chunks {
        let (chunk, content) = (chunks.get(open.chunk), chunks.touched(open.chunk));
        let Some(group) = group_of[chunk.owner() as usize] else { continue };
        let mut windows = vec![Classes::of(chunks, content)];
        if chunk.capacity() >= crate::typing::pools::MIN_POOL_SIZE {
            let step = (content.len() / WINDOWS).next_multiple_of(8).max(256);
            let used =
                |stretch: &[u8]| words_in(stretch).position(|word| word != 0).map(|word| word * 8);
            let starts = (0..)
                .step_by(step)
                .zip(content.chunks(step))
                .filter_map(|(at, it)| Some(at + used(it)?));
            windows.extend(starts.map(|at| Classes::of(chunks, &content[at.saturating_sub(64)..])));
        }
        let look = Look {
            group,
            capacity: chunk.capacity(),
            least_request: chunks.heap.least_request(chunk),
            vacant_bytes: chunk
                .capacity()
                .saturating_sub(typing.parts_in(open.chunk).iter().map(|it| it.bytes).sum()),
            pointed_at: Some(open.pointed_at)
                .filter(|it| it % 8 == 0 && *it < TYPE_WORDS * 8)
                .unwrap_or(0),
            whole: open.whole,
            storage_start: open.storage_start,
            windows,
        };
        *looks.entry(look).or_default() += 1;
    }
    looks.into_iter().collect()
}

fn profiles(typing: &Typing<'_>, group_of: &[Option<u32>], wanted: &[TypeId]) -> Vec<Profile> {
    let (chunks, types) = (typing.chunks, &typing.types);
    let mut profiles: Vec<Profile> = wanted.iter().map(|&ty| Profile::new(types, ty)).collect();
    let index_of: HashMap<TypeId, usize> = wanted.iter().copied().zip(0..).collect();
    let mut seen = vec![0_u64; typing.views.len()];
    let whole = chunks.numbers().map(|chunk| (chunk, 0, typing.claims[chunk as usize]));
    for (chunk, start, claim) in
        whole.chain(typing.parts.iter().map(|it| (it.chunk, it.offset, it.claim)))
    {
        let Some(number) = claim.view() else { continue };
        // The first objects of each view, and ever fewer of the later ones.
        seen[number] += 1;
        if !seen[number].is_multiple_of((seen[number] / SAMPLE_SIZE).next_power_of_two()) {
            continue;
        }
        let view = &typing.views[number];
        let is_pooled = view.kind.evidence == Evidence::Pool;
        for part in &view.counted {
            let Some(profile) = index_of.get(&types[part.ty].identity).map(|&it| &mut profiles[it])
            else {
                continue;
            };
            profile.is_in_arrays |= claim.count > 1;
            profile.is_pooled |= is_pooled;
            profile.smallest_chunk = profile.smallest_chunk.min(chunks.capacity(chunk));
            profile.groups.extend(group_of[chunks.get(chunk).owner() as usize]);
            let slots: Vec<u64> =
                if is_pooled { vec![0] } else { typing.slots(chunk as usize).take(8).collect() };
            for slot in slots {
                let object =
                    chunks.content(chunk).from(start + part.offset + slot * part.stride).bytes;
                profile.add(Classes::of(
                    chunks,
                    &object[..object.len().min(profile.size.min(TYPE_WORDS * 8) as usize)],
                ));
            }
        }
    }
    for (view, &claims) in typing.views.iter().zip(&seen) {
        for index in view.counted.iter().filter_map(|it| index_of.get(&types[it.ty].identity)) {
            profiles[*index].found += claims;
        }
    }
    profiles
}
