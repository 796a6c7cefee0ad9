//! What tracing needs to know about a type, worked out once.

use slabfit_binary::program::{Field, Shape, TypeId};

use super::siblings::{self, Sibling};
use super::{Cursor, PointerMap, Schema, pointer_map, records};

pub(crate) struct Descriptor {
    pub(crate) ty: TypeId,
    pub(crate) size: u64,
    /// Less what an object may be allocated without.
    pub(crate) least_size: u64,
    pub(crate) role: Role,
    pub(crate) pointers: PointerMap,
    pub(crate) tail: Option<Tail>,
    /// Whether it may be a link with some data of its own, as a tree's node with a colour is.
    pub(crate) may_be_link: bool,
    pub(crate) has_size_hint: bool,
    pub(super) is_container: bool,
    pub(super) is_tagged_header: bool,
    /// The members that may say which larger struct it is the header of.
    pub(crate) selectors: Vec<(Field, u64)>,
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
    pub(crate) is_text: bool,
    pub(crate) siblings: Vec<Sibling>,
    pub(crate) pointers: PointerMap,
}

impl Descriptor {
    #[cold]
    pub(super) fn of(schema: &mut Schema<'_>, ty: TypeId) -> Self {
        let tail = tail_of(schema, ty);
        let selectors = records::selectors(&schema.types, ty, 0);
        let has_tag = selectors.first().is_some_and(|(first, _)| records::is_named_as_tag(first));
        Self {
            ty,
            size: schema.types[ty].size,
            least_size: records::least_size(&schema.types, ty),
            role: role_of(schema, ty, tail.is_some()),
            pointers: pointer_map(schema, ty, &Cursor::default()),
            tail,
            is_container: schema.libraries.recognise(&mut schema.types, ty).is_some(),
            is_tagged_header: has_tag && !schema.larger_sizes(ty).is_empty(),
            selectors,
            may_be_link: !records::links(&mut schema.types, ty).is_empty(),
            has_size_hint: schema.hints.has_size_of(schema.types[ty].identity),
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
    if !schema.hints.on_subtype(ty.identity).is_empty() {
        return Role::Base;
    }
    schema.libraries.role(types, id).unwrap_or_else(|| match ty.shape {
        Shape::OneOf(_) => Role::Ambiguous,
        Shape::Integer { .. } if ty.name == "char" => Role::Character,
        Shape::Struct if records::has_vtable(types, id) => Role::Polymorphic,
        Shape::Struct if records::is_bare_link(types, id) => Role::Link,
        _ if ty.size == 0 && !has_tail => Role::Opaque,
        _ => Role::Plain,
    })
}

fn tail_of(schema: &mut Schema<'_>, id: TypeId) -> Option<Tail> {
    let array = records::flexible_array(&schema.types, id)?;
    let (owner, start) = array.owner;
    // A container's own walker follows its elements, wherever they are.
    let pointers = match schema.libraries.recognise(&mut schema.types, owner) {
        Some(_) => PointerMap::new(),
        None => {
            let label = format!("{}.{}", schema.types[id].name, array.field.name);
            pointer_map(schema, array.element, &Cursor::labelled(&label))
        }
    };
    let neighbours = siblings::neighbours(&schema.types, &schema.types[owner], start);
    Some(Tail {
        offset: array.field.offset,
        element: array.element,
        stride: schema.types[array.element].size,
        is_old_style: array.is_old_style,
        is_text: schema.types[array.element].name == "char",
        siblings: siblings::siblings(&array.field.name, None, &neighbours),
        pointers,
    })
}
