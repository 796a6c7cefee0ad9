//! Finds the header that a struct has in common with its siblings.
//!
//! C spells inheritance by repeating the first members, with a tag among them, and casting. Nothing
//! in the debug info records the casts, so a change to those members in one struct breaks unseen.

use slabfit_binary::program::{Field, Shape, TypeId, Types};

/// A tag comes early, after a link or two at most.
const MAX_TAG_POSITION: usize = 4;
/// A lone tag is held in its place anyway.
const MIN_MEMBERS: usize = 2;

/// The first members of `id` that another struct of its unit starts with too, if they have a tag.
pub(super) fn shared_header(types: &mut Types<'_>, id: TypeId) -> Vec<String> {
    let ty = types.get(id);
    let may_be_tag = |field: &Field| {
        let ty = &types[field.ty];
        match ty.shape {
            Shape::Enum { .. } => true,
            Shape::Integer { .. } => ty.size == 1 || crate::advice::names_a_kind(&field.name),
            _ => false,
        }
    };
    let tag = ty.fields.iter().take(MAX_TAG_POSITION).position(may_be_tag);
    // Other languages have inheritance of their own.
    let unit = ty.entry.map(|entry| entry.unit).filter(|_| !ty.name.contains(['<', ':']));
    let Some((tag, unit)) = tag.zip(unit) else { return Vec::new() };
    let siblings = types.records_sized(Some(unit), 1..=u64::MAX);
    let is_same = |(a, b): &(&Field, &Field)| {
        (&a.name, a.offset, a.bits, types[a.ty].size)
            == (&b.name, b.offset, b.bits, types[b.ty].size)
    };
    let others =
        siblings.iter().map(|&other| &types[other]).filter(|it| it.identity != ty.identity);
    let length =
        others.map(|it| ty.fields.iter().zip(&it.fields).take_while(is_same).count()).max();
    let length = length.filter(|&length| length > tag && length >= MIN_MEMBERS).unwrap_or(0);
    let names = ty.fields[..length].iter().map(|field| field.name.clone());
    names.filter(|name| !name.is_empty()).collect()
}
