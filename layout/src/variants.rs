//! What makes a Rust enum large: its largest variant or, in a future, what an await holds.

use std::cmp::Reverse;

use crate::edit::rust::{EnumRules, boxed};
use crate::model::{Member, Record, RecordKind, Role};
use crate::overlap::{Arm, Overlay};

/// An enum with the fields of its largest variant moved into one `Box`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Boxing<'a> {
    /// The variant that is boxed.
    pub variant: &'a Member,
    /// The size of the enum then. Each value of that variant also costs an allocation.
    pub size: u64,
    /// Whether the size rests on what debug info leaves out: a niche for the tag, or a `repr`.
    pub is_estimate: bool,
}

impl<'a> Boxing<'a> {
    /// For a Rust enum, what boxing its largest variant would make of it, if that is smaller.
    pub fn of_largest_variant(record: &'a Record) -> Option<Self> {
        if record.kind() != RecordKind::Enum || record.is_future() {
            return None;
        }
        let variants: Vec<&Member> =
            record.members().iter().filter(|member| member.role() == Role::Variant).collect();
        let sizes: Vec<u64> = variants.iter().map(|it| payload_size(it)).collect::<Option<_>>()?;
        let largest = (0..sizes.len()).max_by_key(|&index| sizes[index])?;
        let payload = Record::builder(RecordKind::Struct, record.target())
            .member(Member::new("__0", boxed("_", record.target())));
        let mut edited: Vec<Member> = variants.iter().copied().cloned().collect();
        edited[largest].ty = payload.place().ok()?.into();

        let rules = EnumRules::of(record);
        let edited = rules.lay_out(&edited).ok()?;
        let (size, is_estimate) = (edited.size(), rules.is_estimate(&edited));
        (size < record.size()).then_some(Self { variant: variants[largest], size, is_estimate })
    }
}

impl<'a> Overlay<'a> {
    /// For a future, the state at each await, the largest first. Its fields are what is held there.
    pub fn awaits(&self) -> Vec<&Arm<'a>> {
        let is_future = self.record.is_future();
        let is_await = |arm: &&Arm<'a>| {
            is_future && arm.member.name().is_some_and(|name| name.starts_with("Suspend"))
        };
        let mut awaits: Vec<&Arm<'a>> = self.arms.iter().filter(is_await).collect();
        awaits.sort_by_key(|arm| Reverse(arm.size()));
        awaits
    }
}

/// The size of a struct of the variant's fields, if they are all described.
fn payload_size(variant: &Member) -> Option<u64> {
    let (mut size, mut align) = (0_u64, 1);
    for field in variant.ty().record()?.members() {
        size = size.checked_add(field.ty().size()?)?;
        align = align.max(field.ty().align()?);
    }
    size.checked_next_multiple_of(align)
}
