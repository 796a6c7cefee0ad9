//! The Linux kernel's `struct_group`: one set of members, named twice.

use std::sync::Arc;

use super::builder::ModelError;
use super::member::{Member, Role};
use super::record::{Record, RecordKind};
use crate::bits::Bits;

/// A union of an anonymous struct and a named one with the same members.
///
/// The source declares the members once, so whatever is done to one twin is done to both.
#[derive(Clone, Copy, Debug)]
pub struct StructGroup<'a> {
    union: &'a Record,
    name: &'a str,
    record: &'a Arc<Record>,
}

impl<'a> StructGroup<'a> {
    pub(super) fn of(union: &'a Record) -> Option<Self> {
        let (RecordKind::Union, [anonymous, named]) = (union.kind, union.members.as_slice()) else {
            return None;
        };
        let (record, twin) = (anonymous.transparent_record()?, named.ty.record()?);
        let is_group = named.role() == Role::Data
            && record.kind == RecordKind::Struct
            && !record.members.is_empty()
            && are_twins(record, twin);
        is_group.then_some(Self { union, name: named.name()?, record })
    }

    /// The name of the named twin.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The anonymous twin, whose members are the group's.
    pub fn record(&self) -> &'a Arc<Record> {
        self.record
    }

    /// The union with the members and the layout of `record` in both twins.
    pub(crate) fn with_record(&self, record: &Record) -> Result<Record, ModelError> {
        let mut twins = self.twins_like(record);
        twins.iter_mut().for_each(|twin| twin.align = None);
        self.union.with_members(twins)
    }

    pub(crate) fn twins_like(&self, record: &Record) -> Vec<Member> {
        let mut twins = self.union.members.clone();
        for twin in &mut twins {
            let Some(old) = twin.ty.record() else { continue };
            let new =
                Record { name: old.name.clone(), origin: old.origin.clone(), ..record.clone() };
            twin.size = Some(Bits::from_bytes(new.size));
            twin.ty = twin.ty.with_inline_record(Arc::new(new));
        }
        twins
    }
}

fn are_twins(a: &Record, b: &Record) -> bool {
    let are_alike = |(a, b): (&Member, &Member)| {
        let has_same_type = match (a.ty.inline_record(), b.ty.inline_record()) {
            (Some(a), Some(b)) => Arc::ptr_eq(a, b) || are_twins(a, b),
            _ => std::ptr::eq(a.ty.form(), b.ty.form()) || a.ty.to_string() == b.ty.to_string(),
        };
        (a.name(), a.role(), a.range()) == (b.name(), b.role(), b.range()) && has_same_type
    };
    (a.kind, a.size, a.members.len()) == (b.kind, b.size, b.members.len())
        && a.members.iter().zip(&b.members).all(are_alike)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Target, Type};

    fn structure(members: &[(&str, &str, u64)]) -> Record {
        let member = |&(name, ty, size)| Member::new(name, Type::scalar(ty, size, size));
        let builder = Record::builder(RecordKind::Struct, Target::X86_64);
        builder.members(members.iter().map(member)).place().unwrap()
    }

    fn union(anonymous: Record, named: Record) -> Record {
        let twins = [Member::unnamed(anonymous.into()), Member::new("header", named.into())];
        Record::builder(RecordKind::Union, Target::X86_64).members(twins).place().unwrap()
    }

    #[test]
    fn an_edit_reaches_both_twins() {
        let members = [("a", "char", 1), ("b", "long", 8)];
        let whole = union(structure(&members), structure(&members));
        let group = whole.struct_group().unwrap();
        assert_eq!((group.name(), group.record().size()), ("header", 16));
        let edited = group.with_record(&structure(&members[..1])).unwrap();
        assert_eq!(edited.size(), 1);
        assert!(edited.struct_group().is_some() && edited.locate("header.b").is_none());
    }

    #[test]
    fn arms_that_differ_in_a_name_or_a_type_are_no_twins() {
        for other in [("b", "long", 8), ("a", "double", 8)] {
            let whole = union(structure(&[("a", "long", 8)]), structure(&[other]));
            assert!(whole.struct_group().is_none());
        }
    }
}
