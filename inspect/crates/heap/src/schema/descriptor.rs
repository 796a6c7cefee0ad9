//! What tracing needs to know about a type, worked out once.

use slabfit_binary::program::{Shape, TypeId, Types};

use super::siblings::{self, Sibling};
use super::{Cursor, PointerMap, Schema, pointer_map, records};

const MAX_CHECKS: usize = 64;
const MAX_VISITS: u32 = 1000;

pub(crate) struct Descriptor {
    pub(crate) ty: TypeId,
    pub(crate) size: u64,
    pub(crate) role: Role,
    pub(crate) pointers: PointerMap,
    /// The members whose types rule some values out, each with its offset.
    pub(crate) checks: Vec<(u64, TypeId)>,
    pub(crate) tail: Option<Tail>,
    /// Whether it may be a link with some data of its own, as a tree's node with a colour is.
    pub(crate) may_be_link: bool,
    pub(crate) has_size_hint: bool,
}

/// How a pointer to the type is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// `void`, or a record that is not defined.
    Opaque,
    /// Defined in several ways, among which the chunk's size must choose.
    Ambiguous,
    /// A container's node, which only its container can type, or an allocator's header.
    Internal,
    Character,
    /// The link of an intrusive list or tree.
    Link,
    /// It starts with a vtable pointer.
    Polymorphic,
    /// It starts with a tag that names its type.
    Tagged,
    /// It is reference counts and then a value, as what an `Rc` points to is.
    RefCounted,
    /// A hint says which larger record it is the start of.
    Base,
    Plain,
}

/// An array at the end of a record that may go on past it.
pub(crate) struct Tail {
    pub(crate) offset: u64,
    pub(crate) element: TypeId,
    pub(crate) stride: u64,
    /// It is declared with one element, so it may also be just that.
    pub(crate) is_old_style: bool,
    pub(crate) siblings: Vec<Sibling>,
    pub(crate) pointers: PointerMap,
}

impl Descriptor {
    #[cold]
    pub(super) fn of(schema: &mut Schema<'_>, ty: TypeId) -> Self {
        let tail = tail_of(schema, ty);
        Self {
            ty,
            size: schema.types[ty].size,
            role: role_of(schema, ty, tail.is_some()),
            pointers: pointer_map(schema, ty, &Cursor::default()),
            checks: checks_of(&schema.types, ty),
            tail,
            may_be_link: !records::links(&mut schema.types, ty).is_empty(),
            has_size_hint: schema.hints.on_size(schema.types[ty].identity).next().is_some(),
        }
    }

    /// Whether an object has any pointer to follow.
    #[inline]
    pub(crate) fn leads_on(&self) -> bool {
        !self.pointers.is_empty() || self.tail.as_ref().is_some_and(|it| !it.pointers.is_empty())
    }
}

fn role_of(schema: &mut Schema<'_>, id: TypeId, has_tail: bool) -> Role {
    let types = &mut schema.types;
    let ty = types.get(id);
    // A base's vtable pointer tells the whole object's type, but a first member's does not.
    let first = records::first_members(types, id).find(|field| !field.is_base);
    let has_vtable = first.is_some_and(|field| field.name.starts_with("_vptr"));
    if !schema.hints.on_subtype(ty.identity).is_empty() {
        return Role::Base;
    }
    schema.libraries.role(types, id).unwrap_or_else(|| match ty.shape {
        Shape::OneOf(_) => Role::Ambiguous,
        Shape::Integer { .. } if ty.name == "char" => Role::Character,
        Shape::Struct if has_vtable => Role::Polymorphic,
        Shape::Struct if records::is_bare_link(types, id) => Role::Link,
        _ if ty.size == 0 && !has_tail => Role::Opaque,
        _ => Role::Plain,
    })
}

fn checks_of(types: &Types<'_>, ty: TypeId) -> Vec<(u64, TypeId)> {
    let (mut checks, mut pending) = (Vec::new(), vec![(0, ty)]);
    for _ in 0..MAX_VISITS {
        let Some((offset, ty)) = pending.pop().filter(|_| checks.len() < MAX_CHECKS) else { break };
        match types[ty].shape {
            Shape::Pointer { .. } | Shape::Bool | Shape::Enum { .. } => checks.push((offset, ty)),
            Shape::Array { of, count: Some(1..) } => pending.push((offset, of)),
            Shape::Struct => {
                let whole = types[ty].fields.iter().rev().filter(|field| field.bits.is_none());
                pending.extend(whole.map(|field| (offset + field.offset, field.ty)));
            }
            _ => {}
        }
    }
    checks
}

fn tail_of(schema: &mut Schema<'_>, id: TypeId) -> Option<Tail> {
    let (mut record_id, mut start) = (id, 0);
    loop {
        let record = schema.types.get(record_id);
        let last = record.fields.last().filter(|_| matches!(record.shape, Shape::Struct))?;
        let Shape::Array { of, count } = schema.types[last.ty].shape else {
            (start, record_id) = (start + last.offset, last.ty);
            continue;
        };
        let stride = schema.types[of].size;
        if count > Some(1) || stride == 0 || last.name.starts_with("__") {
            return None;
        }
        // A container's own walker follows its elements, wherever they are.
        let pointers = match schema.libraries.recognise(&mut schema.types, record_id) {
            Some(_) => PointerMap::new(),
            None => {
                let label = format!("{}.{}", schema.types[id].name, last.name);
                pointer_map(schema, of, &Cursor::labelled(&label))
            }
        };
        let neighbours = siblings::neighbours(&schema.types, &record, start);
        return Some(Tail {
            offset: start + last.offset,
            element: of,
            stride,
            is_old_style: count == Some(1),
            siblings: siblings::siblings(&last.name, &neighbours),
            pointers,
        });
    }
}
