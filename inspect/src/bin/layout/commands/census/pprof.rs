//! A census as a pprof profile, in which a holder's path is a stack and its type is the last frame.
//!
//! The format is `profile.proto`, compressed with gzip. It needs only two of protobuf's encodings.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use slabfit_heap::Census;

use crate::render::text::printable;

/// The numbers of the fields of `Profile`.
const SAMPLE_TYPE: u64 = 1;
const SAMPLE: u64 = 2;
const MAPPING: u64 = 3;
const LOCATION: u64 = 4;
const FUNCTION: u64 = 5;
const STRING_TABLE: u64 = 6;
const COMMENT: u64 = 13;

#[derive(Default)]
struct Message(Vec<u8>);

#[derive(Default)]
struct Profile {
    message: Message,
    strings: foldhash::HashMap<String, u64>,
    frames: foldhash::HashSet<u64>,
}

pub(super) fn write(census: &Census, out: impl Write) -> io::Result<()> {
    let mut profile = Profile::default();
    profile.string("");
    // The last is the one that viewers show first.
    for (name, unit) in [("inuse_objects", "count"), ("inuse_space", "bytes")] {
        let fields = [(1, profile.string(name)), (2, profile.string(unit))];
        profile.message.nest(SAMPLE_TYPE, Message::of(fields));
    }
    // With `has_functions`, no viewer looks for the program to name the frames.
    let fields = [(1, 1), (5, profile.string(&census.program)), (7, 1)];
    profile.message.nest(MAPPING, Message::of(fields));
    for gap in &census.gaps {
        let comment = profile.string(&format!("Incomplete: {gap}"));
        profile.message.number(COMMENT, comment);
    }
    for holder in &census.holders {
        let path = std::iter::successors(Some(holder), |it| Some(&census.holders[it.parent?]));
        let stack: Vec<u64> = path.map(|step| profile.frame(&step.label)).collect();
        let typed = (&*holder.type_name, holder.count, holder.chunk_bytes);
        for (leaf, count, bytes) in [typed, ("(untyped)", 0, holder.untyped_bytes)] {
            if bytes > 0 {
                let frames = [profile.frame(leaf)].into_iter().chain(stack.iter().copied());
                let fields = frames.map(|frame| (1, frame)).chain([(2, count), (2, bytes)]);
                profile.message.nest(SAMPLE, Message::of(fields));
            }
        }
    }
    let mut compressed = GzEncoder::new(out, Compression::default());
    compressed.write_all(&profile.message.0)?;
    compressed.finish()?.flush()
}

impl Profile {
    /// Its index in the table.
    fn string(&mut self, text: &str) -> u64 {
        let next = self.strings.len() as u64;
        *self.strings.entry(text.to_owned()).or_insert_with(|| {
            self.message.nest(STRING_TABLE, Message(printable(text).as_bytes().into()));
            next
        })
    }

    /// A function and its location both have the index of their name for an id.
    fn frame(&mut self, name: &str) -> u64 {
        let id = self.string(if name.is_empty() { "(unnamed)" } else { name });
        if self.frames.insert(id) {
            self.message.nest(FUNCTION, Message::of([(1, id), (2, id)]));
            let mut location = Message::of([(1, id), (2, 1)]);
            location.nest(4, Message::of([(1, id)]));
            self.message.nest(LOCATION, location);
        }
        id
    }
}

impl Message {
    fn of(numbers: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut message = Self::default();
        numbers.into_iter().for_each(|(field, value)| message.number(field, value));
        message
    }

    fn number(&mut self, field: u64, value: u64) {
        self.varint(field << 3);
        self.varint(value);
    }

    fn nest(&mut self, field: u64, inner: Self) {
        self.varint(field << 3 | 2);
        self.varint(inner.0.len() as u64);
        self.0.extend(inner.0);
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}
