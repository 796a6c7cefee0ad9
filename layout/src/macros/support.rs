//! What the macros call. Each check is true, or stops the build and says what it found.
//!
//! A closure that is never called lends its types: `fn(&T)` holds a pattern that names every
//! field once, and `fn(&T) -> *const F` picks one field, even from a packed struct.

use std::any::type_name;

use super::message::Part::{Number, Text};
use super::message::fail;
use crate::{Allocator, Bits, Language, Member, Record, RecordKind, Target, Type};

#[track_caller]
pub const fn has_size<T>(name: &str, expected: usize) -> bool {
    if size_of::<T>() != expected {
        mismatch(name, "` is ", size_of::<T>(), " bytes, not ", expected);
    }
    true
}

#[track_caller]
pub const fn has_size_at_most<T>(name: &str, limit: usize) -> bool {
    if size_of::<T>() > limit {
        mismatch(name, "` is ", size_of::<T>(), " bytes, over its limit of ", limit);
    }
    true
}

#[track_caller]
pub const fn has_offset(name: &str, offset: usize, expected: usize) -> bool {
    if offset != expected {
        mismatch(name, "` is at offset ", offset, ", not ", expected);
    }
    true
}

#[track_caller]
pub const fn has_no_padding<T>(name: &str, _every_field: fn(&T), mut sizes: &[usize]) -> bool {
    let mut padding = size_of::<T>();
    while let [size, rest @ ..] = sizes {
        padding -= *size;
        sizes = rest;
    }
    if padding > 0 {
        mismatch(name, "` is ", size_of::<T>(), " bytes, of which padding takes ", padding);
    }
    true
}

#[track_caller]
pub const fn fits<T>(name: &str, allocator_name: &str, limit: usize) -> bool {
    let Some(allocator) = Allocator::named(allocator_name) else {
        let choices = Text(crate::fit::CHOICES);
        fail(&[Text("there is no allocator `"), Text(allocator_name), Text("`; use "), choices]);
    };
    let (size, align) = (size_of::<T>() as u64, align_of::<T>() as u64);
    if let Some(guaranteed) = allocator.guaranteed_align()
        && align > guaranteed
    {
        fail(&[
            Text("`"),
            Text(name),
            Text("` needs an alignment of "),
            Number(align),
            Text(", and a plain chunk from "),
            Text(allocator_name),
            Text(" has "),
            Number(guaranteed),
        ]);
    }
    match allocator.chunk_bytes(size) {
        Some(chunk) if chunk <= limit as u64 => true,
        Some(chunk) => fail(&[
            Text("`"),
            Text(name),
            Text("` is "),
            Number(size),
            Text(" bytes, so its chunk from "),
            Text(allocator_name),
            Text(" is "),
            Number(chunk),
            Text(" with any header, over its limit of "),
            Number(limit as u64),
        ]),
        None => fail(&[
            Text(allocator_name),
            Text(" cannot hold `"),
            Text(name),
            Text("`, whose size is "),
            Number(size),
        ]),
    }
}

#[track_caller]
const fn mismatch(name: &str, verb: &str, found: usize, contrast: &str, expected: usize) -> ! {
    let (found, expected) = (Number(found as u64), Number(expected as u64));
    fail(&[Text("`"), Text(name), Text(verb), found, Text(contrast), expected])
}

pub const fn field_size<T, F>(_field: fn(&T) -> *const F) -> usize {
    size_of::<F>()
}

pub fn member<T, F>(name: &str, offset: usize, _field: fn(&T) -> *const F) -> Member {
    let ty = Type::scalar(type_name::<F>(), size_of::<F>() as u64, align_of::<F>() as u64);
    Member::new(name.strip_prefix("r#").unwrap_or(name), ty).at(Bits::from_bytes(offset as u64))
}

pub fn record<T>(_every_field: fn(&T), members: &[Member]) -> Record {
    let widest = if align_of::<u64>() < 8 { align_of::<u64>() } else { align_of::<u128>() };
    Record::builder(RecordKind::Struct, Target::new(size_of::<usize>() as u8, widest as u8))
        .name(type_name::<T>())
        .language(Language::Rust)
        .stated_align(align_of::<T>() as u64)
        .members(members.iter().cloned())
        .build(size_of::<T>() as u64)
        .expect("a type that can be instantiated is within the model's limits")
}
