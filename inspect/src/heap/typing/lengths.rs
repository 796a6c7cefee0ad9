//! Finds the length of a C array among the integers beside its pointer.
//!
//! A name only nominates an integer. It is believed when, over all the objects that have this
//! pointer, it keeps agreeing with the size of the chunk.

use std::rc::Rc;

use foldhash::HashMap;

use super::claims::{Evidence, Proposal};
use super::facts::Tail;
use super::tracer::{Object, Tracer};
use crate::program::{Shape, Type, TypeId, Types};

const MAX_SIBLINGS: usize = 6;
const LENGTH_WORDS: [&str; 16] = [
    "n", "nb", "nr", "num", "len", "length", "count", "cnt", "used", "nused", "top", "fill",
    "nitems", "nelems", "nelts", "nmemb",
];
const CAPACITY_WORDS: [&str; 12] = [
    "cap",
    "capacity",
    "alloc",
    "nalloc",
    "alloced",
    "allocated",
    "max",
    "maxlen",
    "reserved",
    "room",
    "space",
    "limit",
];
const SIZE_WORDS: [&str; 4] = ["size", "sz", "slots", "buckets"];

/// An integer in the same record or scope as a pointer.
#[derive(Clone)]
pub(super) struct Neighbour {
    pub(super) name: String,
    pub(super) source: Source,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Member { offset: u64, size: u64 },
    Variable(u64),
}

/// What an integer's name suggests that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Meaning {
    Length,
    /// Programs use `size` for either of its neighbours here.
    Size,
    Capacity,
    Unknown,
}

/// An integer that may be one pointer's length.
#[derive(Clone, Copy)]
pub(super) struct Sibling {
    source: Source,
    meaning: Meaning,
    /// Whether its name has the pointer's in it, as `nbuckets` has.
    is_named_after: bool,
}

impl Sibling {
    #[inline]
    fn value(&self, object: Object<'_>) -> u64 {
        match self.source {
            Source::Member { offset, size } => object.unsigned(offset, size),
            Source::Variable(value) => value,
        }
    }
}

/// The integers of a record that lies at `start`.
pub(super) fn neighbours(types: &Types<'_>, record: &Type, start: u64) -> Rc<[Neighbour]> {
    let whole = record.fields.iter().filter(|field| field.bits.is_none());
    let integers = whole.filter(|field| matches!(types[field.ty].shape, Shape::Integer { .. }));
    integers
        .map(|field| Neighbour {
            name: field.name.clone(),
            source: Source::Member { offset: start + field.offset, size: types[field.ty].size },
        })
        .collect()
}

/// The likeliest lengths of the pointer with this name, the best first.
pub(super) fn siblings(pointer: &str, neighbours: &[Neighbour]) -> Vec<Sibling> {
    let subject = words(pointer).pop().unwrap_or_default();
    let subject = subject.trim_end_matches("ies").trim_end_matches('s');
    let nominate = |neighbour: &Neighbour| {
        let mut words = words(&neighbour.name);
        let is_named_after = subject.len() > 2 && words.iter().any(|word| word.contains(subject));
        if is_named_after {
            // What is left of `nbuckets` or `maxitems` says which it is.
            let rest = |word: &String| word.split(subject).next().unwrap_or_default().to_owned();
            words = words.iter().map(rest).collect();
        }
        let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
        let meaning = if has(&CAPACITY_WORDS) {
            Meaning::Capacity
        } else if has(&LENGTH_WORDS) && !has(&["ref", "refs", "use", "pin"]) {
            Meaning::Length
        } else if has(&SIZE_WORDS) {
            Meaning::Size
        } else {
            Meaning::Unknown
        };
        // A scope has too many variables for any one to agree by more than chance.
        let is_stranger =
            meaning == Meaning::Unknown && matches!(neighbour.source, Source::Variable(_));
        let is_named_after = is_named_after && meaning != Meaning::Unknown;
        (!is_stranger).then_some(Sibling { source: neighbour.source, meaning, is_named_after })
    };
    let mut found: Vec<Sibling> = neighbours.iter().filter_map(nominate).collect();
    found.sort_by_key(|sibling| (!sibling.is_named_after, sibling.meaning));
    found.truncate(MAX_SIBLINGS);
    found
}

/// In lower case, split at underscores and at capitals.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut is_after_lower = false;
    for letter in name.chars() {
        if !letter.is_alphanumeric() || letter.is_uppercase() && is_after_lower {
            words.push(String::new());
        }
        is_after_lower = letter.is_lowercase();
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
            word.push(letter.to_ascii_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// The true length of an object of `size` bytes that ends in a flexible array.
#[inline]
pub(super) fn with_tail(
    tail: &Tail,
    size: u64,
    object: Object<'_>,
    fills: impl Fn(u64) -> bool,
) -> Option<u64> {
    let named = tail.siblings.iter().filter(|sibling| sibling.meaning != Meaning::Unknown);
    let lengths = named.filter_map(|sibling| {
        let elements = sibling.value(object).checked_mul(tail.stride)?;
        // Programs add the array to `sizeof` or to its offset, and text has a NUL after it.
        let ways =
            [size, tail.offset, size + tail.stride].map(|start| start.saturating_add(elements));
        ways.into_iter().find(|&length| fills(length))
    });
    lengths.max()
}

/// The smallest of the integers that are named as lengths.
pub(super) fn least_length(siblings: &[Sibling], object: Object<'_>) -> u64 {
    let lengths = siblings.iter().filter(|sibling| sibling.meaning == Meaning::Length);
    lengths.map(|sibling| sibling.value(object)).min().unwrap_or(u64::MAX)
}

/// A pointer to a chunk with room for several objects.
struct Pending {
    chunk: u32,
    holder: u32,
    edge: u32,
    ty: TypeId,
    values: [u32; MAX_SIBLINGS],
}

/// How each sibling of one edge has agreed with the chunks.
#[derive(Clone, Copy, Default)]
struct Agreement {
    chunks: u64,
    /// Those that one object does not fill, so that a length has something to explain.
    telling: u64,
    filled: [u64; MAX_SIBLINGS],
    exceeded: [u64; MAX_SIBLINGS],
}

#[derive(Default)]
pub(super) struct PendingArrays {
    pending: Vec<Pending>,
    agreements: HashMap<u32, Agreement>,
}

/// What the integers say about one array.
enum Extent {
    Known { length: u64, capacity: Option<u64> },
    AtMost(u64),
    Unknown,
}

impl Tracer<'_> {
    pub(super) fn note_array(&mut self, chunk: u32, ty: TypeId, edge: u32, from: Object<'_>) {
        let mut values = [0; MAX_SIBLINGS];
        for (value, sibling) in values.iter_mut().zip(&self.edges[edge as usize].siblings) {
            *value = sibling.value(from).try_into().unwrap_or(u32::MAX);
        }
        let size = self.types[ty].size;
        let filled = values.map(|value| self.array_fills(chunk, size, value.into()));
        let (room, is_telling) = (self.chunk(chunk).capacity() / size, !self.fills(chunk, size));
        let agreement = self.pass.arrays.agreements.entry(edge).or_default();
        agreement.chunks += 1;
        agreement.telling += u64::from(is_telling);
        for (index, &value) in values.iter().enumerate() {
            agreement.filled[index] += u64::from(filled[index]);
            agreement.exceeded[index] += u64::from(u64::from(value) > room);
        }
        self.pass.leads += 1;
        self.pass.arrays.pending.push(Pending { chunk, holder: from.holder, edge, ty, values });
    }

    /// Arrays often end in one more element, as a sentinel.
    fn array_fills(&self, chunk: u32, size: u64, count: u64) -> bool {
        let bytes = count.saturating_mul(size);
        self.fills(chunk, bytes) || count > 1 && self.fills(chunk, bytes.saturating_add(size))
    }

    /// Whether any were pending.
    pub(super) fn settle_arrays(&mut self) -> bool {
        let pending = std::mem::take(&mut self.pass.arrays.pending);
        for array in &pending {
            self.settle_array(array);
        }
        !pending.is_empty()
    }

    fn settle_array(&mut self, array: &Pending) {
        let (chunk, size) = (array.chunk, self.types[array.ty].size);
        let (objects, room) = (self.placed(array.ty, 0), self.chunk(chunk).capacity() / size);
        let is_pointer = self.types[array.ty].is_pointer();
        let (proposal, spare) = match self.extent(array, size) {
            Extent::Known { length, capacity } => {
                let proposal =
                    Proposal::new(objects, Evidence::Length, length, capacity.unwrap_or(0) * size);
                (proposal, capacity.unwrap_or(room) - length)
            }
            Extent::AtMost(count) => {
                (Proposal::new(objects, Evidence::Length, count, count * size).as_bound(), 0)
            }
            Extent::Unknown if self.fills(chunk, size) && !is_pointer => {
                (Proposal::new(objects, Evidence::Pointer, 1, size), 0)
            }
            // What follows a lone record is its own data, or the rest of a record that it starts.
            Extent::Unknown
                if !is_pointer
                    && self.judge_at(array.ty, self.chunk(chunk).address() + size).faults > 0 =>
            {
                (Proposal::new(objects, Evidence::LargerChunk, 1, 0), 0)
            }
            Extent::Unknown => {
                (Proposal::new(objects, Evidence::LargerChunk, room, 0).as_bound(), 0)
            }
        };
        if self.claim(chunk, (array.holder, array.edge), proposal) && spare > 0 {
            // A hash table or a ring keeps its elements anywhere in its capacity.
            let address = Some(self.chunk(chunk).address());
            let whole =
                Object { bytes: &[], address, holder: self.pass.claims[chunk as usize].holder };
            self.scan_later(whole.from(proposal.count * size), array.ty, spare);
        }
    }

    fn extent(&self, array: &Pending, size: u64) -> Extent {
        let agreement = self.pass.arrays.agreements[&array.edge];
        let room = self.chunk(array.chunk).capacity() / size;
        let siblings = &self.edges[array.edge as usize].siblings;
        let value = |index: usize| u64::from(array.values[index]);
        // A few pointers may be stale, and so disagree with the right length.
        let fits = |&index: &usize| {
            value(index) <= room && agreement.exceeded[index] * 50 <= agreement.chunks
        };
        let fitting = || (0..siblings.len()).filter(fits);
        let filler = fitting().find(|&index| {
            (agreement.telling > 0
                || siblings[index].is_named_after
                || siblings[index].meaning == Meaning::Capacity)
                && agreement.filled[index] * 10 >= agreement.chunks * 9
                && self.array_fills(array.chunk, size, value(index))
        });
        let is_length =
            |index: usize| matches!(siblings[index].meaning, Meaning::Length | Meaning::Size);
        let Some(filler) = filler else {
            let named = fitting().find(|&index| siblings[index].is_named_after && is_length(index));
            return named.map_or(Extent::Unknown, |index| Extent::Known {
                length: value(index),
                capacity: None,
            });
        };

        let (capacity, meaning) = (value(filler), siblings[filler].meaning);
        let is_other = |index: usize| {
            index != filler
                && (siblings[index].is_named_after
                    || !siblings[filler].is_named_after
                    || meaning != Meaning::Length)
        };
        // The capacity may fill the chunk as well as a length that is just short of it.
        let capacity = fitting()
            .filter(|&index| {
                siblings[index].meaning == Meaning::Capacity
                    && self.array_fills(array.chunk, size, value(index))
            })
            .fold(capacity, |most, index| most.max(value(index)));
        let lengths = || {
            fitting()
                .filter(|&index| is_other(index) && is_length(index) && value(index) <= capacity)
        };
        let is_any_smaller = fitting().any(|index| is_other(index) && value(index) < value(filler));
        let is_length_smaller = lengths().any(|index| {
            value(index) < value(filler) && siblings[index].meaning == Meaning::Length
        });
        let known = |index: usize| Extent::Known { length: value(index), capacity: Some(capacity) };
        match (meaning, lengths().next()) {
            (Meaning::Length, _) if !is_length_smaller => known(filler),
            (Meaning::Length, _) => Extent::AtMost(value(filler)),
            (_, Some(length)) if siblings[length].is_named_after || lengths().count() == 1 => {
                known(length)
            }
            (Meaning::Size | Meaning::Unknown, None) if !is_any_smaller => known(filler),
            _ => Extent::AtMost(capacity),
        }
    }
}
