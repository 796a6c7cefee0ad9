//! Nominates the integers beside a pointer that may be its length, by their names.

use std::borrow::Cow;
use std::sync::Arc;

use super::Tail;
use crate::graph::Object;
use slabfit_binary::program::{Field, Shape, Type, TypeId, Types};

pub(crate) const MAX_SIBLINGS: usize = 10;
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

const EXPONENT_WORDS: [&str; 8] = ["log", "log2", "lg", "shift", "bits", "exp", "order", "power"];
/// The names of pointers that mark how much of an array is in use, and of those that may mark either that or its end.
const CURSOR_WORDS: [&str; 5] = ["top", "finish", "cur", "pos", "fill"];
const END_WORDS: [&str; 3] = ["end", "last", "stop"];

/// An integer or another pointer, in the same record or scope as a pointer.
#[derive(Clone)]
pub(crate) struct Neighbour {
    name: String,
    words: Vec<String>,
    source: Source,
}

impl Neighbour {
    pub(crate) fn new(name: &str, source: Source) -> Self {
        Self { name: name.to_owned(), words: words(name), source }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Member {
        offset: u64,
        size: u64,
    },
    Variable(u64),
    /// Two to the power of a member.
    Exponent {
        offset: u64,
        size: u64,
    },
    /// A pointer with this identity, which counts by its distance from the one at `start`.
    End {
        offset: u64,
        start: u64,
        pointer: TypeId,
    },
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
    pub(crate) is_top: bool,
}

impl Sibling {
    /// In elements of `stride` bytes.
    #[inline]
    pub(crate) fn value(&self, object: Object<'_>, stride: u64) -> u64 {
        match self.source {
            Source::Member { offset, size } => object.unsigned(offset, size),
            Source::Variable(value) => value,
            Source::Exponent { offset, size } => 1 << object.unsigned(offset, size).min(63),
            Source::End { offset, start, .. } => {
                object.word(offset).wrapping_sub(object.word(start)) / stride.max(1)
            }
        }
    }

    pub(crate) fn is_exponent(&self) -> bool {
        matches!(self.source, Source::Exponent { .. })
    }
}

/// The integers and the pointers of a record that lies at `start`.
pub(crate) fn neighbours(types: &Types<'_>, record: &Type, start: u64) -> Arc<[Neighbour]> {
    let mut found = Vec::new();
    for field in record.fields.iter().filter(|field| field.bits.is_none()) {
        let (ty, offset) = (&types[field.ty], start + field.offset);
        let mut add = |source| found.push(Neighbour::new(&field.name, source));
        match ty.shape {
            Shape::Pointer { .. } => add(Source::End { offset, start: 0, pointer: ty.identity }),
            Shape::Integer { .. } if !is_tag(field) => {
                add(Source::Member { offset, size: ty.size });
                let is_exponent =
                    |word: &String| EXPONENT_WORDS.iter().any(|it| word.ends_with(it));
                if ty.size == 1 || words(&field.name).iter().any(is_exponent) {
                    add(Source::Exponent { offset, size: ty.size });
                }
            }
            _ => {}
        }
    }
    found.into()
}

/// As `kind` is, but not `type_count`.
fn is_tag(field: &Field) -> bool {
    let is_amount = |word: &String| {
        [&LENGTH_WORDS[..], &CAPACITY_WORDS, &SIZE_WORDS].concat().contains(&word.as_str())
    };
    super::records::is_named_as_tag(field) && !words(&field.name).iter().any(is_amount)
}

/// The likeliest lengths of the array with this name, the best first. `own` is the offset and the
/// identity of the pointer to it.
pub(crate) fn siblings(
    pointer: &str,
    own: Option<(u64, TypeId)>,
    neighbours: &[Neighbour],
) -> Vec<Sibling> {
    let own_words = words(pointer);
    let subject = own_words.last().map_or("", String::as_str);
    let subject = subject.trim_end_matches("ies").trim_end_matches('s');
    let nominate = |neighbour: &Neighbour| {
        let mut words = Cow::from(&neighbour.words);
        let mut is_named_after =
            subject.len() > 2 && words.iter().any(|word| word.contains(subject));
        // `memtupcount` goes with `memtuples`, and what follows their common start says how.
        let shared = pointer
            .bytes()
            .zip(neighbour.name.bytes())
            .take_while(|(a, b)| a == b && a.is_ascii_alphabetic())
            .count();
        if !is_named_after && shared >= 5 && own_words.len() == 1 {
            (words, is_named_after) = (self::words(&neighbour.name[shared..]).into(), true);
        } else if is_named_after {
            // What is left of `nbuckets` or `maxitems` says which it is.
            let rest = |word: &String| word.split(subject).next().unwrap_or_default().to_owned();
            words = words.iter().map(rest).collect();
        }
        let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
        let mut source = neighbour.source;
        if let Source::End { offset, start, pointer } = &mut source {
            *start = own.filter(|(own, identity)| own != offset && identity == pointer)?.0;
            let meanings = [
                (&CAPACITY_WORDS[..], Meaning::Capacity),
                (&CURSOR_WORDS, Meaning::Length),
                (&END_WORDS, Meaning::Size),
            ];
            let (_, meaning) = meanings.into_iter().find(|(words, _)| has(words))?;
            return Some(Sibling {
                source,
                meaning,
                is_named_after: false,
                is_plain: true,
                is_top: false,
            });
        }
        let meaning = if matches!(source, Source::Exponent { .. }) {
            Meaning::Unknown
        } else if has(&CAPACITY_WORDS) {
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
        let is_top = has(&["top"]);
        let known = || {
            LENGTH_WORDS.iter().chain(&CAPACITY_WORDS).chain(&SIZE_WORDS).chain(&["", "m", "of"])
        };
        let is_plain =
            words.iter().all(|word| known().any(|each| each == word) || own_words.contains(word));
        let is_named_after = is_named_after && is_plain && meaning < Meaning::Start;
        // A scope has too many variables for any one to agree by more than chance.
        let is_stranger = matches!(neighbour.source, Source::Variable(_))
            && !(meaning < Meaning::Start && is_plain);
        (!is_stranger).then_some(Sibling { source, meaning, is_named_after, is_plain, is_top })
    };
    let mut found: Vec<Sibling> = neighbours.iter().filter_map(nominate).collect();
    found.sort_by_key(|sibling| (!sibling.is_named_after, sibling.meaning, sibling.is_exponent()));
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
        let elements = sibling.value(object, 1).checked_mul(tail.stride)?;
        // Programs add the array to `sizeof` or to its offset, and text has a NUL after it.
        let ways =
            [size, tail.offset, size + tail.stride].map(|start| start.saturating_add(elements));
        ways.into_iter().find(|&length| fills(length))
    });
    // Text needs no length.
    let text =
        || memchr::memchr(0, object.from(tail.offset).bytes).filter(|&it| it > 0 && tail.is_text);
    lengths.max().or_else(|| {
        [tail.offset + 1, size]
            .into_iter()
            .find_map(|start| Some(start + text()? as u64).filter(|&it| fills(it)))
    })
}

/// The bytes of a flexible array that are past its length, where it has a capacity too.
pub(crate) fn spare_in_tail(tail: &Tail, bytes: u64, object: Object<'_>) -> u64 {
    let room = bytes.saturating_sub(tail.offset) / tail.stride;
    let has_capacity = tail.siblings.iter().any(|sibling| sibling.meaning == Meaning::Capacity);
    let unused = room.saturating_sub(least_length(&tail.siblings, object));
    if has_capacity { unused * tail.stride } else { 0 }
}

/// Whether there is a length, and a capacity of one. The element may then be spare.
#[inline]
pub(crate) fn is_vector_of_one(siblings: &[Sibling], object: Object<'_>) -> bool {
    siblings.iter().any(|it| it.meaning == Meaning::Capacity && it.value(object, 1) == 1)
        && siblings.iter().any(|it| it.meaning == Meaning::Length)
}

/// The smallest of the integers that are named as lengths.
pub(crate) fn least_length(siblings: &[Sibling], object: Object<'_>) -> u64 {
    let lengths = siblings.iter().filter(|sibling| sibling.meaning == Meaning::Length);
    lengths.map(|sibling| sibling.value(object, 1)).min().unwrap_or(u64::MAX)
}
