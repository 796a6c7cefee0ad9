//! Questions about how records are made up: what they start with, contain and link to.

use slabfit_binary::program::{Field, Shape, TypeId, Types};

const MAX_LINK_SIZE: u64 = 32;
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
