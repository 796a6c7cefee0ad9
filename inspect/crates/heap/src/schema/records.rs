//! Questions about how records are made up: what they start with, contain and link to.

use slabfit_binary::program::{Field, Shape, TypeId, Types};

use super::siblings::words;

const MAX_LINK_SIZE: u64 = 32;
const MAX_ARRAY_IN_RECORD: u64 = 1 << 28;
/// No larger record is considered as the type of a chunk that nothing declares.
pub(crate) const MAX_RECORD_SIZE: u64 = 1 << 20;

pub(crate) fn is_same(types: &Types<'_>, a: TypeId, b: TypeId) -> bool {
    types[a].identity == types[b].identity
}

/// The member at offset zero, then the one at the start of that, and so on.
pub(crate) fn first_members<'t>(
    types: &'t Types<'_>,
    id: TypeId,
) -> impl Iterator<Item = &'t Field> {
    let first = |id: TypeId| {
        let at_start = types[id].fields.iter().filter(|field| field.offset == 0);
        at_start.max_by_key(|field| types[field.ty].size)
    };
    std::iter::successors(first(id), move |field| first(field.ty))
}

/// A base's vtable pointer tells the whole object's type, but a first member's does not.
pub(crate) fn has_vtable(types: &Types<'_>, id: TypeId) -> bool {
    first_members(types, id)
        .find(|field| !field.is_base)
        .is_some_and(|it| it.name.starts_with("_vptr"))
}

/// Whether `outer` is a `wanted`, or has one at this offset at any depth.
pub(crate) fn has_part(types: &Types<'_>, outer: TypeId, offset: u64, wanted: TypeId) -> bool {
    const MAX_VISITS: u32 = 1000;
    fn search(types: &Types<'_>, at: (TypeId, u64), wanted: TypeId, visits: &mut u32) -> bool {
        let (ty, offset) = (&types[at.0], at.1);
        *visits += 1;
        if offset == 0 && ty.identity == types[wanted].identity {
            return true;
        }
        if offset >= ty.size.max(1) || *visits > MAX_VISITS {
            return false;
        }
        let mut is_in = |start: u64, part: TypeId| {
            offset
                .checked_sub(start)
                .is_some_and(|rest| search(types, (part, rest), wanted, visits))
        };
        match &ty.shape {
            Shape::Array { of, .. } => is_in(offset - offset % types[*of].size.max(1), *of),
            Shape::Variants(variants) => {
                variants.arms.iter().any(|(_, arm)| is_in(arm.offset, arm.ty))
            }
            _ => ty.fields.iter().any(|field| is_in(field.offset, field.ty)),
        }
    }
    search(types, (outer, offset), wanted, &mut 0)
}

/// The offsets of a record's pointers to its own type, if it is small enough for a link.
pub(crate) fn links(types: &mut Types<'_>, id: TypeId) -> Vec<u64> {
    let ty = types.get(id);
    let mut offsets = Vec::new();
    for field in ty.fields.iter().filter(|_| ty.size <= MAX_LINK_SIZE) {
        let pointee = types.pointee(field.ty);
        offsets.extend(is_same(types, pointee, id).then_some(field.offset));
    }
    offsets
}

/// Whether a record is the link of an intrusive list or tree, with no data of its own.
pub(crate) fn is_bare_link(types: &mut Types<'_>, id: TypeId) -> bool {
    !links(types, id).is_empty()
        && types.get(id).fields.iter().all(|field| {
            let pointee = types.pointee(field.ty);
            let further = types.pointee(pointee);
            is_same(types, pointee, id)
                || is_same(types, further, id)
                || field.name.contains("parent_color")
        })
}

/// Whether two structs share a header: all the members of `header` are the first of `other`, by
/// name, offset and type.
pub(crate) fn begins_like(types: &Types<'_>, other: TypeId, header: TypeId) -> bool {
    let (other, header) = (&types[other], &types[header]);
    let is_alike = |(a, b): (&Field, &Field)| {
        !a.name.is_empty() && a.name == b.name && a.offset == b.offset && is_same(types, a.ty, b.ty)
    };
    header.fields.len() >= 2
        && other.fields.len() > header.fields.len()
        && matches!((&other.shape, &header.shape), (Shape::Struct, Shape::Struct))
        && header.fields.iter().zip(&other.fields).all(is_alike)
}

/// Whether a pointer to a `wanted` may rightly lead to this offset of an `outer`.
pub(crate) fn explains(types: &Types<'_>, outer: TypeId, offset: u64, wanted: TypeId) -> bool {
    has_part(types, outer, offset, wanted) || offset == 0 && begins_like(types, outer, wanted)
}

/// An array at the end of a record that may go on past it.
pub(crate) struct FlexibleArray {
    /// The innermost record that it is a member of, and that record's offset.
    pub(crate) owner: (TypeId, u64),
    /// Its offset counts from the start of the outermost record.
    pub(crate) field: Field,
    pub(crate) element: TypeId,
    /// It is declared with a length, so it may also be just that.
    pub(crate) is_old_style: bool,
}

pub(crate) fn flexible_array(types: &Types<'_>, mut id: TypeId) -> Option<FlexibleArray> {
    let mut start = 0;
    loop {
        let last = types[id].fields.last().filter(|_| matches!(types[id].shape, Shape::Struct))?;
        let Shape::Array { of, count } = types[last.ty].shape else {
            (start, id) = (start + last.offset, last.ty);
            continue;
        };
        // Some libraries give it a length that no object could have.
        let is_flexible = count <= Some(1) || types[last.ty].size > MAX_ARRAY_IN_RECORD;
        return (is_flexible && types[of].size > 0 && !last.name.starts_with("__")).then(|| {
            let field = Field { offset: start + last.offset, ..last.clone() };
            FlexibleArray { owner: (id, start), field, element: of, is_old_style: count == Some(1) }
        });
    }
}

/// The fewest bytes that an object can be allocated with. C programs leave out what they do not need
/// of a flexible array, and also of a last member that is a union or a buffer for text.
pub(crate) fn least_size(types: &Types<'_>, id: TypeId) -> u64 {
    let ty = &types[id];
    let can_be_cut = |last: &&Field| match types[last.ty].shape {
        Shape::Array { of, .. } => types[of].name == "char",
        Shape::Union => true,
        _ => false,
    };
    // Nothing would tell an object that has next to no other member.
    let is_c_struct = matches!(ty.shape, Shape::Struct) && !ty.name.contains("::");
    let last = ty.fields.last().filter(|last| is_c_struct && last.offset >= 8);
    let cut = || last.filter(can_be_cut).map(|last| last.offset + 1);
    flexible_array(types, id).map(|tail| tail.field.offset).or_else(cut).unwrap_or(ty.size)
}

/// The members that are small enough to tell kinds of object apart, the likeliest first, with the
/// sizes of their types. The record lies at `start`.
pub(crate) fn selectors(types: &Types<'_>, id: TypeId, start: u64) -> Vec<(Field, u64)> {
    const MAX_SELECTORS: usize = 2;
    let is_small = |field: &&Field| match (field.bits, &types[field.ty].shape) {
        (Some((_, width)), _) => width <= 8,
        (None, Shape::Integer { .. }) => types[field.ty].size == 1 || is_named_as_tag(field),
        (None, shape) => matches!(shape, Shape::Enum { .. }),
    };
    let mut found: Vec<&Field> = types[id].fields.iter().filter(is_small).collect();
    found.sort_by_key(|field| !is_named_as_tag(field));
    let placed =
        |it: &Field| (Field { offset: start + it.offset, ..it.clone() }, types[it.ty].size);
    found.into_iter().take(MAX_SELECTORS).map(placed).collect()
}

/// The values of an object's selectors as one number, with the first in the low half.
#[inline]
pub(crate) fn selected(selectors: &[(Field, u64)], object: &[u8]) -> u32 {
    let value = |(field, size): &(Field, u64)| field.read(object, *size).unwrap_or(0) as u16;
    selectors.iter().rev().fold(0, |all, each| all << 16 | u32::from(value(each)))
}

pub(crate) fn is_named_as_tag(field: &Field) -> bool {
    const TAG_WORDS: [&str; 6] = ["type", "kind", "tag", "which", "op", "tt"];
    words(&field.name).iter().any(|word| TAG_WORDS.contains(&word.as_str()))
}

/// The members on the way to the byte at an offset, the outermost first, each with the offset that
/// is left within it. A union ends the way.
pub(crate) fn members_at<'t>(
    types: &'t Types<'_>,
    id: TypeId,
    offset: u64,
) -> impl Iterator<Item = (&'t Field, u64)> {
    let covering = |mut id: TypeId, mut offset: u64| {
        while let Shape::Array { of, .. } = types[id].shape {
            (id, offset) = (of, offset % types[of].size.max(1));
        }
        let fields = types[id].fields.iter().filter(|_| matches!(types[id].shape, Shape::Struct));
        let field = fields
            .filter(|field| field.offset <= offset)
            .max_by_key(|field| (field.offset, types[field.ty].size))?;
        Some((field, offset - field.offset))
    };
    std::iter::successors(covering(id, offset), move |(field, rest)| covering(field.ty, *rest))
}
