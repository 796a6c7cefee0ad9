//! Nominates the integers beside a pointer that may be its length, by their names.

use std::rc::Rc;

use super::Tail;
use crate::graph::Object;
use slabfit_binary::program::{Shape, Type, Types};

pub(crate) const MAX_SIBLINGS: usize = 6;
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
const START_WORDS: [&str; 4] = ["head", "first", "front", "start"];
const SIZE_WORDS: [&str; 4] = ["size", "sz", "slots", "buckets"];

/// An integer in the same record or scope as a pointer.
#[derive(Clone)]
pub(crate) struct Neighbour {
    pub(crate) name: String,
    pub(crate) source: Source,
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Member { offset: u64, size: u64 },
    Variable(u64),
}

/// What an integer's name suggests that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Meaning {
    Length,
    /// Programs use `size` for either of its neighbours here.
    Size,
    Capacity,
    /// Where a ring starts.
    Start,
    Unknown,
}

/// An integer that may be one pointer's length.
#[derive(Clone, Copy)]
pub(crate) struct Sibling {
    source: Source,
    pub(crate) meaning: Meaning,
    /// Whether its name has the pointer's in it, as `nbuckets` has.
    pub(crate) is_named_after: bool,
    /// Whether its name says nothing else, unlike `failed_job_count`.
    pub(crate) is_plain: bool,
}

impl Sibling {
    #[inline]
    pub(crate) fn value(&self, object: Object<'_>) -> u64 {
        match self.source {
            Source::Member { offset, size } => object.unsigned(offset, size),
            Source::Variable(value) => value,
        }
    }
}

/// The integers of a record that lies at `start`.
pub(crate) fn neighbours(types: &Types<'_>, record: &Type, start: u64) -> Rc<[Neighbour]> {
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
pub(crate) fn siblings(pointer: &str, neighbours: &[Neighbour]) -> Vec<Sibling> {
    let own_words = words(pointer);
    let subject = own_words.last().map_or("", String::as_str);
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
        } else if has(&START_WORDS) {
            Meaning::Start
        } else {
            Meaning::Unknown
        };
        // A scope has too many variables for any one to agree by more than chance.
        let is_stranger =
            meaning >= Meaning::Start && matches!(neighbour.source, Source::Variable(_));
        let known = || {
            LENGTH_WORDS.iter().chain(&CAPACITY_WORDS).chain(&SIZE_WORDS).chain(&["", "m", "of"])
        };
        let is_plain =
            words.iter().all(|word| known().any(|each| each == word) || own_words.contains(word));
        let is_named_after = is_named_after && is_plain && meaning < Meaning::Start;
        (!is_stranger).then_some(Sibling {
            source: neighbour.source,
            meaning,
            is_named_after,
            is_plain,
        })
    };
    let mut found: Vec<Sibling> = neighbours.iter().filter_map(nominate).collect();
    found.sort_by_key(|sibling| (!sibling.is_named_after, sibling.meaning));
    found.truncate(MAX_SIBLINGS);
    found
}

/// In lower case, split at underscores and at capitals.
pub(crate) fn words(name: &str) -> Vec<String> {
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
pub(crate) fn with_tail(
    tail: &Tail,
    size: u64,
    object: Object<'_>,
    fills: impl Fn(u64) -> bool,
) -> Option<u64> {
    let named = tail.siblings.iter().filter(|sibling| sibling.meaning < Meaning::Start);
    let lengths = named.filter_map(|sibling| {
        let elements = sibling.value(object).checked_mul(tail.stride)?;
        // Programs add the array to `sizeof` or to its offset, and text has a NUL after it.
        let ways =
            [size, tail.offset, size + tail.stride].map(|start| start.saturating_add(elements));
        ways.into_iter().find(|&length| fills(length))
    });
    lengths.max()
}

/// Whether there is a length, and a capacity of one. The element may then be spare.
#[inline]
pub(crate) fn is_vector_of_one(siblings: &[Sibling], object: Object<'_>) -> bool {
    siblings.iter().any(|it| it.meaning == Meaning::Capacity && it.value(object) == 1)
        && siblings.iter().any(|it| it.meaning == Meaning::Length)
}

/// The smallest of the integers that are named as lengths.
pub(crate) fn least_length(siblings: &[Sibling], object: Object<'_>) -> u64 {
    let lengths = siblings.iter().filter(|sibling| sibling.meaning == Meaning::Length);
    lengths.map(|sibling| sibling.value(object)).min().unwrap_or(u64::MAX)
}
