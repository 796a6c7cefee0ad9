//! A C union in a pointer map, with what the names of its arms and its tag say about the live one.

use foldhash::HashMap;
use slabfit_binary::program::{Field, Shape, Type, TypeId, Types};

use super::hints::{Bound, HintId};
use super::siblings::words;
use super::{Cursor, Formula, PointerMap, records};
use crate::graph::Object;
use crate::memory::Image;

pub(crate) struct UnionSite {
    pub(crate) offset: u64,
    pub(crate) size: u64,
    /// The edge of the union as a whole, which also tells this site from the others.
    pub(crate) edge: u32,
    pub(crate) arms: Vec<Arm>,
    /// With its offset in the object, and the size of its type.
    tag: Option<(Field, u64)>,
    /// The arm for each value of the tag, where the names tell.
    named: HashMap<u64, usize>,
    /// Conditions on the record at an offset, each with the arm that it makes live.
    hinted: Vec<(u64, Formula, usize, HintId)>,
}

pub(crate) struct Arm {
    pub(crate) ty: TypeId,
    pub(crate) pointers: PointerMap,
}

impl UnionSite {
    pub(super) fn new(
        types: &mut Types<'_>,
        id: TypeId,
        cursor: &Cursor,
        edge: u32,
        arms: Vec<Arm>,
    ) -> Self {
        let union = types.get(id);
        let tag = cursor.discriminator.clone().or_else(|| common_tag(types, &union, cursor.offset));
        let named = tag.as_ref().map(|tag| arms_by_name(types, tag.ty, &union)).unwrap_or_default();
        let hinted = cursor.hints_here().filter_map(|(record, hint)| {
            let Bound::Arm { name, when, id } = hint else { return None };
            Some((
                record,
                when.clone(),
                union.fields.iter().position(|field| field.name == *name)?,
                *id,
            ))
        });
        let tag = tag.map(|tag| (types[tag.ty].size, tag)).map(|(size, tag)| (tag, size));
        let (offset, size) = (cursor.offset, union.size);
        Self { offset, size, edge, arms, tag, named, hinted: hinted.collect() }
    }

    pub(crate) fn tag_in(&self, object: Object<'_>) -> Option<u64> {
        let (tag, size) = self.tag.as_ref()?;
        tag.read(object.bytes, *size)
    }

    /// The live arm, where an enumerator's name or a hint says which it is, with that hint.
    pub(crate) fn known_arm(
        &self,
        image: &Image,
        object: Object<'_>,
    ) -> Option<(&Arm, Option<HintId>)> {
        let mut hints = self.hinted.iter();
        match hints.find(|(record, when, ..)| when.holds(image, object.from(*record))) {
            Some(&(.., arm, hint)) => Some((&self.arms[arm], Some(hint))),
            None => Some((&self.arms[*self.named.get(&self.tag_in(object)?)?], None)),
        }
    }
}

/// The nearest member before the one at `position`, or else after it, that looks like a tag. The
/// record lies at `start`.
pub(super) fn discriminator(
    types: &Types<'_>,
    record: &Type,
    position: usize,
    start: u64,
) -> Option<Field> {
    let (before, after) = record.fields.split_at(position);
    let nearest = || before.iter().rev().chain(after);
    let is_enum = |field: &&Field| matches!(types[field.ty].shape, Shape::Enum { .. });
    let is_named_so = |field: &&Field| {
        matches!(types[field.ty].shape, Shape::Integer { .. } | Shape::Enum { .. })
            && records::is_named_as_tag(field)
    };
    let found = nearest().find(is_named_so).or_else(|| nearest().find(is_enum))?;
    Some(Field { offset: start + found.offset, ..found.clone() })
}

/// An enum that every arm is, or starts with.
fn common_tag(types: &Types<'_>, union: &Type, start: u64) -> Option<Field> {
    let first = |arm: &'_ Field| types[arm.ty].fields.first().cloned().unwrap_or(arm.clone());
    let tag = first(union.fields.first()?);
    let is_common = union.fields.iter().all(|arm| records::is_same(types, first(arm).ty, tag.ty));
    let is_enum = matches!(types[tag.ty].shape, Shape::Enum { .. });
    (is_common && is_enum).then_some(Field { offset: start + tag.offset, ..tag })
}

/// `SHAPE_CIRCLE` selects the arm `circle`, `as_circle`, or one that points to a `struct circle`.
fn arms_by_name(types: &mut Types<'_>, tag: TypeId, union: &Type) -> HashMap<u64, usize> {
    let tag = types.get(tag);
    let Shape::Enum { values } = &tag.shape else { return HashMap::default() };
    let mut names = Vec::new();
    for arm in &union.fields {
        let pointee = types.pointee(arm.ty);
        let of = &types[if types[arm.ty].is_pointer() { pointee } else { arm.ty }];
        let own = words(&arm.name).into_iter().filter(|word| word != "as").collect::<String>();
        names.push([own, if of.is_record() { words(&of.name).concat() } else { String::new() }]);
    }
    let arm_for = |(enumerator, value): &(String, i64)| {
        let words = words(enumerator);
        // The longest ending of the enumerator that names any arm must name just one.
        let endings = (0..words.len()).map(|start| words[start..].concat());
        let matching = endings.map(|ending| {
            (0..names.len()).filter(|&arm| names[arm].contains(&ending)).collect::<Vec<usize>>()
        });
        match matching.into_iter().find(|arms| !arms.is_empty())?.as_slice() {
            [only] => Some((*value as u64 & u64::MAX >> (64 - 8 * tag.size.clamp(1, 8)), *only)),
            _ => None,
        }
    };
    values.iter().filter_map(arm_for).collect()
}
