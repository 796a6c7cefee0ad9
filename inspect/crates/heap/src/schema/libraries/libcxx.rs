//! libc++'s containers and smart pointers, in its stable ABI.
//!
//! The names of their members change between versions, and their offsets do not.

use slabfit_binary::program::{Shape, TypeId, Types};

use super::libstdcxx::{nodes, three_pointers, unique_pointer};
use super::{Library, NOTHING, member, pointee_of};
use crate::schema::shapes::{Array, Blocks, Container, ControlBlock, Form, Nodes, Shared};
use crate::schema::{Formula, Role};

pub(super) const LIBRARY: Library = Library {
    wrappers: &[
        ("__func", "__func_"),
        ("__func", "__f_"),
        ("__alloc_func", "__f_"),
        ("__alloc_func", "__func_"),
        ("__compressed_pair", "__value_"),
    ],
    recognise,
    role: |types, id| {
        let name = own_name(types[id].template())?;
        (name.starts_with("__") && name.contains("_node")).then_some(Role::Internal)
    },
    shared_object: |types, block| {
        (own_name(types[block].template())? == "__shared_ptr_emplace")
            .then(|| Some((types.parameter(block, 0)?, COUNTS)))?
    },
    ..NOTHING
};

/// It counts the owners from minus one.
const COUNTS: ControlBlock = ControlBlock { size: 24, no_owners: u32::MAX };
/// Three pointers and a colour.
const TREE_LINKS: u64 = 25;

/// Android's build has an inline namespace of its own.
fn own_name(template: &str) -> Option<&str> {
    template.strip_prefix("std::__1::").or_else(|| template.strip_prefix("std::__ndk1::"))
}

fn recognise(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let (ty, word) = (types.get(id), Formula::word);
    if own_name(&ty.name) == Some("any") {
        return Some(Container::Erased { address: 8, manager: 0 }.into());
    }
    let name = own_name(ty.template()).filter(|_| ty.is_instance())?;
    let is_text = ty.name.contains("basic_string<char,") && name == "basic_string";
    let first = if is_text { Types::CHAR } else { types.parameter(id, 0).unwrap_or(Types::VOID) };
    Some(match name {
        // The lowest bit of the capacity says that the text is not in place.
        "basic_string" => {
            let long = Array::of(types, first, [word(16), word(8) + 1, word(0) - 1]);
            Form::Choice(Formula::Member { offset: 0, size: 1 } & 1, vec![(Some(1), long.into())])
        }
        "vector" if types[first].name == "bool" => {
            let unit = pointee_of(types, id, "__begin_")?;
            Array::of(types, unit, [word(0), word(16), word(16)]).into()
        }
        "vector" => three_pointers(types, first, 0).into(),
        "list" => Nodes { sentinel: Some(0), ..nodes(types, first, 8, 16, &[8]) }.into(),
        "forward_list" => nodes(types, first, 0, 8, &[0]).into(),
        "__tree" => {
            let element = stored(types, first);
            nodes(types, element, 8, TREE_LINKS, &[0, 8]).into()
        }
        "__hash_table" => {
            let (element, bucket) = (stored(types, first), types.pointer_to(Types::VOID));
            let buckets =
                Array { is_followed: true, ..Array::of(types, bucket, [0, 8, 8].map(word)) };
            Form::All(vec![buckets.into(), nodes(types, element, 16, 16, &[0]).into()])
        }
        "deque" => {
            let (size, entry) = (types[first].size.max(1), types.pointer_to(first));
            let map = Array { is_followed: true, ..three_pointers(types, entry, 0) };
            let capacity = (word(24) - word(0)) / 8;
            Container::Blocks(Box::new(Blocks {
                map: Array { length: capacity.clone(), capacity, ..map },
                first_block: word(8),
                block_count: (word(16) - word(8)) / 8,
                element: first,
                block_length: if size < 256 { 4096 / size } else { 16 },
                begin: word(32),
                end: word(32) + word(40),
            }))
            .into()
        }
        "unique_ptr" => unique_pointer(types, id)?,
        "shared_ptr" | "weak_ptr" => Container::Shared(Shared {
            object: 0,
            pointer: types.field(id, "__ptr_")?.ty,
            is_array: matches!(types[first].shape, Shape::Array { .. }),
            control: 8,
            block: pointee_of(types, id, "__cntrl_")?,
            counts: COUNTS,
        })
        .into(),
        "optional" => {
            let value = Form::Value { offset: 0, ty: first };
            Form::Choice(member(types, id, "__engaged_")?, vec![(Some(1), value)])
        }
        "variant" => {
            let (mut rest, mut arms) = (types.nested_field(id, "__data")?.ty, Vec::new());
            while let Some(head) = types.field(rest, "__head.__value") {
                arms.push((Some(arms.len() as u64), Form::Value { offset: 0, ty: head.ty }));
                rest = types.field(rest, "__tail")?.ty;
            }
            Form::Choice(member(types, id, "__index")?, arms)
        }
        _ => return None,
    })
}

/// A map's element is a wrapper of the pair that its nodes hold.
fn stored(types: &Types<'_>, element: TypeId) -> TypeId {
    let is_wrapper =
        own_name(types[element].template()).is_some_and(|it| it.ends_with("_value_type"));
    types[element].fields.first().filter(|_| is_wrapper).map_or(element, |pair| pair.ty)
}
