//! libstdc++'s containers and smart pointers.
//!
//! Their members are found by name where the debug info has them. Their nodes are often only
//! declared, so those go by the library's ABI.

use slabfit_binary::program::{Shape, TypeId, Types};

use super::{Library, NOTHING, member, offset_of, pointee_of};
use crate::schema::shapes::{
    Array, Blocks, Container, ControlBlock, Form, Nodes, Placement, Shared,
};
use crate::schema::{Formula, Role};

pub(super) const LIBRARY: Library = Library {
    prefixes: &["std::", "__gnu_cxx::"],
    pairs: &[("std::pair", ["first", "second"]), ("std::__1::pair", ["first", "second"])],
    recognise,
    role: |types, id| {
        let name = types[id].template();
        (name.starts_with("std::_") && name.contains("_node")).then_some(Role::Internal)
    },
    shared_object: |types, block| {
        (types[block].template() == "std::_Sp_counted_ptr_inplace")
            .then(|| Some((types.parameter(block, 0)?, COUNTS)))?
    },
    ..NOTHING
};

/// What comes before the value in a node.
const FORWARD_LINKS: u64 = 8;
const LIST_LINKS: u64 = 16;
const TREE_LINKS: u64 = 32;
const COUNTS: ControlBlock = ControlBlock { size: 16, no_owners: 0 };
const DEQUE_BLOCK_BYTES: u64 = 512;

fn recognise(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let ty = types.get(id);
    if ty.name == "std::any" {
        return erased(types, id, "_M_storage");
    }
    let name = ty.template().strip_prefix("std::").filter(|_| ty.is_instance())?;
    Some(match name.trim_start_matches("__cxx11::") {
        "basic_string" if ty.name.starts_with("std::__cxx11::basic_string<char,") => {
            text(types, Types::CHAR)
        }
        "basic_string" if ty.name.starts_with("std::basic_string<char,") => shared_text(types),
        "basic_string" if ty.size == 32 => types.parameter(id, 0).map(|unit| text(types, unit))?,
        "vector" if ty.name.starts_with("std::vector<bool,") => {
            let (word, start) = (pointee_of(types, id, "_M_p")?, member(types, id, "_M_p")?);
            let words = (member(types, id, "_M_end_of_storage")? - start.clone()) / 8;
            Array::of(types, word, [start, words.clone(), words]).into()
        }
        "vector" => {
            let element = pointee_of(types, id, "_M_start")?;
            three_pointers(types, element, offset_of(types, id, "_M_start")?).into()
        }
        "list" => {
            let (sentinel, element) = (offset_of(types, id, "_M_node")?, types.parameter(id, 0)?);
            let nodes = nodes(types, element, sentinel, LIST_LINKS, &[0]);
            Nodes { sentinel: Some(sentinel), ..nodes }.into()
        }
        "forward_list" => {
            let element = types.parameter(id, 0)?;
            nodes(types, element, offset_of(types, id, "_M_head")?, FORWARD_LINKS, &[0]).into()
        }
        "_Hashtable" => {
            let (element, bucket) = (types.parameter(id, 1)?, pointee_of(types, id, "_M_buckets")?);
            let (start, count) =
                (member(types, id, "_M_buckets")?, member(types, id, "_M_bucket_count")?);
            let first = offset_of(types, id, "_M_before_begin")?;
            let chain = Nodes { trailer: 8, ..nodes(types, element, first, FORWARD_LINKS, &[0]) };
            let buckets = Array::of(types, bucket, [start, count.clone(), count]);
            Form::All(vec![buckets.into(), chain.into()])
        }
        "_Rb_tree" => {
            let (root, element) = (offset_of(types, id, "_M_header")? + 8, types.parameter(id, 1)?);
            nodes(types, element, root, TREE_LINKS, &[16, 24]).into()
        }
        "deque" => deque(types, id)?,
        "unique_ptr" => unique_pointer(types, id)?,
        "__shared_ptr" | "__weak_ptr" => {
            let object = types.nested_field(id, "_M_ptr")?;
            let pointee = types.parameter(id, 0);
            Container::Shared(Shared {
                object: object.offset,
                pointer: object.ty,
                is_array: pointee.is_some_and(|it| matches!(types[it].shape, Shape::Array { .. })),
                control: offset_of(types, id, "_M_pi")?,
                block: pointee_of(types, id, "_M_pi")?,
                counts: COUNTS,
            })
            .into()
        }
        "optional" => {
            let value = Form::Value { offset: 0, ty: types.parameter(id, 0)? };
            Form::Choice(member(types, id, "_M_engaged")?, vec![(Some(1), value)])
        }
        "variant" => variant(types, id)?,
        "function" => erased(types, id, "_M_functor")?,
        _ => return None,
    })
}

/// A short string points into itself, and so to no chunk. A long one has a NUL after its capacity.
fn text(types: &Types<'_>, unit: TypeId) -> Form {
    let [start, length, capacity] = [0, 8, 16].map(Formula::word);
    Array::of(types, unit, [start, length + 1, capacity + 1]).into()
}

/// In the ABI before gcc 5, the text follows its length, its capacity and a reference count.
fn shared_text(types: &Types<'_>) -> Form {
    const HEADER: u64 = 24;
    let start = Formula::word(0) - HEADER;
    let [length, capacity] = [0, 8].map(|offset| start.clone().load(offset, 8) + 1);
    let elements = Placement::packed(types, Types::CHAR, HEADER);
    Array { start, elements, length, capacity, is_followed: false }.into()
}

fn erased(types: &Types<'_>, id: TypeId, storage: &str) -> Option<Form> {
    let (address, manager) = (offset_of(types, id, storage)?, offset_of(types, id, "_M_manager")?);
    Some(Container::Erased { address, manager }.into())
}

/// A vector, as the pointers to its start, to its end and to the end of its storage.
pub(super) fn three_pointers(types: &Types<'_>, element: TypeId, at: u64) -> Array {
    let up_to = |end: u64| (Formula::word(end) - Formula::word(at)) / types[element].size;
    Array::of(types, element, [Formula::word(at), up_to(at + 8), up_to(at + 16)])
}

pub(super) fn nodes(
    types: &Types<'_>,
    element: TypeId,
    first: u64,
    header: u64,
    links: &[u64],
) -> Nodes {
    let (first, element) = (Formula::word(first), Placement::after(types, element, header));
    Nodes { first, links: links.to_vec(), element, trailer: 0, sentinel: None, is_meshed: false }
}

/// An iterator is the current element, its block's first and last, and the block's place in the map.
fn deque(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let entry = pointee_of(types, id, "_M_map")?;
    let element = types.pointee(entry);
    let size = Some(types[element].size).filter(|&size| size > 0)?;
    let block_length = (DEQUE_BLOCK_BYTES / size).max(1);
    let (start, finish) = (offset_of(types, id, "_M_start")?, offset_of(types, id, "_M_finish")?);
    let index = |iterator: u64| (Formula::word(iterator) - Formula::word(iterator + 8)) / size;
    let full_blocks = (Formula::word(finish + 24) - Formula::word(start + 24)) / 8;
    let (map, entries) = (member(types, id, "_M_map")?, member(types, id, "_M_map_size")?);
    let blocks = Blocks {
        map: Array {
            is_followed: true,
            ..Array::of(types, entry, [map, entries.clone(), entries])
        },
        first_block: Formula::word(start + 24),
        block_count: full_blocks.clone() + 1,
        element,
        block_length,
        begin: index(start),
        end: full_blocks * block_length + index(finish),
    };
    Some(Container::Blocks(Box::new(blocks)).into())
}

/// One with a deleter of its own need not own its chunk, and an array has no length.
pub(super) fn unique_pointer(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let ty = types.get(id);
    (ty.size == 8 && ty.name.contains("::default_delete<") && !ty.name.contains("[]"))
        .then_some(())?;
    let pointer = match types.nested_field(id, "_M_head_impl") {
        Some(head) if types[head.ty].is_pointer() => head.ty,
        _ => types.parameter(id, 0).map(|pointee| types.pointer_to(pointee))?,
    };
    Some(Container::Unique { address: Formula::word(0), pointer }.into())
}

/// The alternatives are nested unions, each of the first and the rest.
fn variant(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let (mut rest, mut arms) = (types.nested_field(id, "_M_u")?.ty, Vec::new());
    while let Some(first) = types.field(rest, "_M_first") {
        let mut ty = types.field(first.ty, "_M_storage").map_or(first.ty, |storage| storage.ty);
        if types[ty].template() == "__gnu_cxx::__aligned_membuf" {
            ty = types.parameter(ty, 0).unwrap_or(Types::VOID);
        }
        arms.push((Some(arms.len() as u64), Form::Value { offset: 0, ty }));
        rest = types.field(rest, "_M_rest")?.ty;
    }
    Some(Form::Choice(member(types, id, "_M_index")?, arms))
}
