//! PostgreSQL's hash tables, lists and nodes.

use slabfit_binary::program::{Shape, TypeId, Types};

use super::{Library, NOTHING, member, offset_of, pointee_of};
use crate::schema::shapes::{Array, ChainedTable, Container, Form, Occupancy, OpenTable};
use crate::schema::{Formula, Role, records};

pub(super) const LIBRARY: Library = Library {
    marker: Some("MemoryContextData"),
    recognise,
    role,
    tagged_type,
    context_type: Some("MemoryContextData"),
    hints: Some(("postgres.toml", include_str!("postgres.toml"))),
    ..NOTHING
};

/// What a context points to within its own blocks.
const HEADERS: [&str; 3] = ["MemoryChunk", "AllocChunkData", "AllocBlockData"];
/// `MAXALIGN`.
const ALIGN: u64 = 8;
/// From 19 on, a dynahash does not record it.
const SEGMENT_LENGTH: u64 = 256;

fn role(types: &Types<'_>, id: TypeId) -> Option<Role> {
    if HEADERS.contains(&types[id].name.as_str()) {
        return Some(Role::Internal);
    }
    let is_node = matches!(types[id].shape, Shape::Struct)
        && records::first_members(types, id).any(|field| types[field.ty].name == "NodeTag");
    is_node.then_some(Role::Tagged)
}

fn tagged_type(types: &mut Types<'_>, tag: u64) -> Option<TypeId> {
    let tags = types.named("NodeTag").first().map(|&id| types.get(id))?;
    let Shape::Enum { values } = &tags.shape else { return None };
    let name = values.iter().find(|(_, each)| *each as u64 == tag)?.0.strip_prefix("T_")?;
    let name = if ["IntList", "OidList", "XidList"].contains(&name) { "List" } else { name };
    // `T_AllocSetContext` and a few others name a struct through its `Data` suffix, or none.
    let mut found = types.named(name).into_iter().chain(types.named(&format!("{name}Data")));
    found.find(|&ty| types[ty].is_record())
}

fn recognise(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    match types.get(id).name.as_str() {
        "HTAB" => dynahash(types, id),
        "List" => list(types, id),
        name if name.ends_with("_hash") && types.field(id, "grow_threshold").is_some() => {
            let element = pointee_of(types, id, "data")?;
            let (slots, buckets) = (member(types, id, "data")?, member(types, id, "size")?);
            let occupancy = Occupancy::Status(types.field(element, "status")?);
            Some(Container::OpenTable(OpenTable { slots, buckets, element, occupancy }).into())
        }
        _ => None,
    }
}

fn list(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let tag = types.field(id, "type")?.ty;
    let Shape::Enum { values } = &types[tag].shape else { return None };
    let of_pointers = values.iter().find(|(name, _)| name == "T_List")?.1 as u64;
    let cell = pointee_of(types, id, "elements")?;
    let (start, length) = (member(types, id, "elements")?, member(types, id, "length")?);
    let extent = [start.clone(), length.clone(), member(types, id, "max_length")?];
    let array = Array { is_followed: true, ..Array::of(types, cell, extent) };
    let cells = vec![(Some(of_pointers), Container::Cells { start, length }.into())];
    Some(Form::All(vec![array.into(), Form::Choice(member(types, id, "type")?, cells)]))
}

fn dynahash(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let (header, segment) = (pointee_of(types, id, "hctl")?, pointee_of(types, id, "dir")?);
    let bucket = types.pointee(segment);
    let link = types.pointee(bucket);
    let control = member(types, id, "hctl")?;
    let read = |name: &str| {
        let field = types.field(header, name)?;
        Some(control.clone().load(field.offset, types[field.ty].size))
    };
    let lists = types.field(header, "freeList")?;
    let Shape::Array { of: list, .. } = types[lists.ty].shape else { return None };
    let array = |ty, extent| Array { is_followed: true, ..Array::of(types, ty, extent) };
    let table = ChainedTable {
        header: array(header, [control.clone(), Formula::Number(1), Formula::Number(1)]),
        directory: array(segment, [member(types, id, "dir")?, read("nsegs")?, read("dsize")?]),
        bucket,
        segment_length: read("ssize").unwrap_or(SEGMENT_LENGTH.into()),
        link_size: types[link].size.next_multiple_of(ALIGN),
        key_size: read("keysize")?,
        entry_size: read("entrysize")?,
        batch_length: read("nelem_alloc")?,
        first_free: control.clone().load(lists.offset + offset_of(types, list, "freeList")?, 8),
    };
    Some(Container::ChainedTable(Box::new(table)).into())
}
