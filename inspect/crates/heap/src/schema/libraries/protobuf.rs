//! Protocol Buffers' strings and repeated fields, outside an arena.

use slabfit_binary::program::{TypeId, Types};

use super::{Library, NOTHING, member};
use crate::schema::Formula;
use crate::schema::shapes::{Array, Container, Form, Placement};

pub(super) const LIBRARY: Library =
    Library { prefixes: &["google::protobuf::"], recognise, ..NOTHING };

/// What the chunk of a repeated field has before its elements: a count, or the arena.
const HEADER: u64 = 8;

fn recognise(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let ty = types.get(id);
    match ty.template().strip_prefix("google::protobuf::")? {
        // The two lowest bits say who owns the string.
        "internal::ArenaStringPtr" => {
            let is_text =
                |name: &str| name.starts_with("std::") && name.contains("basic_string<char,");
            let string = *types.with_stem("basic_string", is_text).first()?;
            let (address, pointer) = (Formula::word(0) & !3, types.pointer_to(string));
            Some(Container::Unique { address, pointer }.into())
        }
        "RepeatedPtrField" if ty.is_instance() => {
            let message = types.parameter(id, 0)?;
            let pointer = types.pointer_to(message);
            let (start, length) = (member(types, id, "rep_")?, member(types, id, "current_size_")?);
            let array =
                Array::of(types, pointer, [start, length, member(types, id, "total_size_")?]);
            Some(Array { elements: Placement::packed(types, pointer, HEADER), ..array }.into())
        }
        "RepeatedField" if ty.is_instance() => {
            let elements = types.parameter(id, 0).map(|it| Placement::after(types, it, HEADER))?;
            let start = member(types, id, "arena_or_elements_")? - elements.offset;
            let (length, capacity) =
                (member(types, id, "current_size_")?, member(types, id, "total_size_")?);
            Some(Array { start, elements, length, capacity, is_followed: false }.into())
        }
        _ => None,
    }
}
