//! Rust crates' containers. DashMap and IndexMap are built from the standard ones, so only their
//! wrappers need to be known.

use slabfit_binary::program::{Shape, TypeId, Types};

use super::{Library, NOTHING, member};
use crate::schema::formula::Operator;
use crate::schema::shapes::{Array, Form};
use crate::schema::{Formula, Role};

pub(super) const LIBRARY: Library = Library {
    prefixes: &[
        "bytes::",
        "crossbeam_utils::",
        "dashmap::",
        "indexmap::",
        "smallvec::",
        "slabfit_alloc::",
    ],
    wrappers: &[("SharedValue", "value"), ("CachePadded", "value")],
    pairs: &[("indexmap::Bucket", ["key", "value"])],
    recognise,
    role: |types, id| {
        (types[id].template() == "slabfit_alloc::counted::Counted").then_some(Role::RefCounted)
    },
    ..NOTHING
};

fn recognise(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let ty = types.get(id);
    match ty.template() {
        "smallvec::SmallVec" if ty.is_instance() => small_vector(types, id),
        // A view of a buffer that others may share, and whose capacity it does not know.
        "bytes::bytes::Bytes" => {
            let start = types.field(id, "ptr")?;
            let (byte, length) = (types.pointee(start.ty), member(types, id, "len")?);
            Some(Array::of(types, byte, [Formula::word(start.offset), length, 0.into()]).into())
        }
        _ => None,
    }
}

/// While its elements are in place, `capacity` is their number.
fn small_vector(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let array = types.parameter(id, 0)?;
    let Shape::Array { of: element, count: Some(room) } = types[array].shape else { return None };
    let (capacity, data) =
        (Formula::word(types.field(id, "capacity")?.offset), types.field(id, "data")?);
    // Its data is an enum, or with the crate's `union` feature a union.
    let arm = |name: &str| match &types[data.ty].shape {
        Shape::Variants(variants) => {
            let arm = variants.arms.iter().find(|(_, arm)| arm.name.eq_ignore_ascii_case(name))?;
            Some(arm.1.ty)
        }
        _ => Some(types.field(data.ty, name)?.ty),
    };
    let is_enum = matches!(types[data.ty].shape, Shape::Variants(_));
    let inline = if is_enum { types[arm("inline")?].fields.first()?.offset } else { 0 };
    let [start, length] = types[arm("heap")?]
        .fields
        .first_chunk()?
        .each_ref()
        .map(|it| Formula::word(data.offset + it.offset));
    let in_place =
        Form::Elements { offset: data.offset + inline, element, length: capacity.clone() };
    let spilled = Array::of(types, element, [start, length, capacity.clone()]);
    let arms = vec![(Some(0), in_place), (Some(1), spilled.into())];
    Some(Form::Choice(capacity.apply(Operator::Greater, room), arms))
}
