//! What the tracer needs to know about a type, worked out once.

use std::rc::Rc;

use super::plan::{Cursor, Plan};
use super::plausibility::Check;
use super::postgres;
use super::siblings::{self, Sibling};
use super::tracer::Tracer;
use slabfit_binary::program::{Field, Shape, TypeId};

pub(super) struct Facts {
    pub(super) ty: TypeId,
    pub(super) size: u64,
    pub(super) kind: Kind,
    pub(super) plan: Plan,
    pub(super) checks: Vec<Check>,
    pub(super) tail: Option<Tail>,
    /// Whether it may be a link with some data of its own, as a tree's node with a colour is.
    pub(super) may_be_link: bool,
    pub(super) has_size_hint: bool,
}

impl Facts {
    /// Whether an object has any pointer to follow.
    #[inline]
    pub(super) fn leads_on(&self) -> bool {
        !self.plan.is_empty() || self.tail.as_ref().is_some_and(|tail| !tail.plan.is_empty())
    }
}

/// How a pointer to the type is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// `void`, or a record that is not defined.
    Opaque,
    /// Defined in several ways, among which the chunk's size must choose.
    Ambiguous,
    /// A standard container's node, which only its container can type, or an allocator's header.
    Internal,
    Character,
    /// The link of an intrusive list or tree.
    Link,
    /// It starts with a vtable pointer.
    Polymorphic,
    /// It starts with a `NodeTag`.
    Node,
    /// What an `Rc` or an `Arc` points to.
    RefCounted,
    /// A hint says which larger record it is the start of.
    Base,
    Plain,
}

/// An array at the end of a record that may go on past it.
pub(super) struct Tail {
    pub(super) offset: u64,
    pub(super) element: TypeId,
    pub(super) stride: u64,
    /// It is declared with one element, so it may also be just that.
    pub(super) is_old_style: bool,
    pub(super) siblings: Vec<Sibling>,
    pub(super) plan: Plan,
}

impl Tracer<'_> {
    #[inline]
    pub(super) fn facts(&mut self, ty: TypeId) -> Rc<Facts> {
        match self.facts.get(ty.index()) {
            Some(Some(facts)) => Rc::clone(facts),
            _ => self.work_out_facts(ty),
        }
    }

    #[cold]
    fn work_out_facts(&mut self, ty: TypeId) -> Rc<Facts> {
        let facts = Rc::new(Facts {
            ty,
            size: self.types[ty].size,
            kind: self.kind_of(ty),
            plan: self.whole_plan(ty, &Cursor::default()),
            checks: self.checks_of(ty),
            tail: self.tail_of(ty),
            may_be_link: !self.pointers_to_like(ty).is_empty(),
            has_size_hint: self.hints.on_size(self.types[ty].identity).next().is_some(),
        });
        if self.facts.len() <= ty.index() {
            self.facts.resize(ty.index() + 1, None);
        }
        self.facts[ty.index()] = Some(Rc::clone(&facts));
        facts
    }

    fn kind_of(&mut self, id: TypeId) -> Kind {
        let ty = self.types.get(id);
        match ty.shape {
            _ if ty.name.starts_with("std::_") && ty.name.contains("_node") => Kind::Internal,
            _ if self.is_postgres && postgres::HEADERS.contains(&ty.name.as_str()) => {
                Kind::Internal
            }
            _ if !self.hints.on_subtype(ty.identity).is_empty() => Kind::Base,
            Shape::OneOf(_) => Kind::Ambiguous,
            Shape::Integer { .. } if ty.name == "char" => Kind::Character,
            Shape::Struct if super::rust::is_ref_counted(&ty) => Kind::RefCounted,
            Shape::Struct if self.has_own_vtable(id) => Kind::Polymorphic,
            Shape::Struct if self.is_postgres && self.starts_with_node_tag(id) => Kind::Node,
            Shape::Struct if !self.link_offsets(id).is_empty() => Kind::Link,
            Shape::Struct if ty.size == 0 && self.tail_of(id).is_some() => Kind::Plain,
            _ if ty.size == 0 => Kind::Opaque,
            _ => Kind::Plain,
        }
    }

    /// The member at offset zero, then the one at the start of that, and so on.
    pub(super) fn first_members(&self, id: TypeId) -> impl Iterator<Item = &Field> {
        let first = |id: TypeId| {
            let at_start = self.types[id].fields.iter().filter(|field| field.offset == 0);
            at_start.max_by_key(|field| self.types[field.ty].size)
        };
        std::iter::successors(first(id), move |field| first(field.ty))
    }

    /// A base's vtable pointer tells the whole object's type, but a first member's does not.
    fn has_own_vtable(&self, id: TypeId) -> bool {
        let first = self.first_members(id).find(|field| !field.is_base);
        first.is_some_and(|field| field.name.starts_with("_vptr"))
    }

    fn starts_with_node_tag(&self, id: TypeId) -> bool {
        self.first_members(id).any(|field| self.types[field.ty].name == "NodeTag")
    }

    fn tail_of(&mut self, id: TypeId) -> Option<Tail> {
        let (mut record, mut start) = (self.types.get(id), 0);
        loop {
            let last = record.fields.last().filter(|_| matches!(record.shape, Shape::Struct))?;
            let Shape::Array { of, count } = self.types[last.ty].shape else {
                (start, record) = (start + last.offset, self.types.get(last.ty));
                continue;
            };
            let stride = self.types[of].size;
            if count > Some(1) || stride == 0 || last.name.starts_with("__") {
                return None;
            }
            let label = format!("{}.{}", self.types[id].name, last.name);
            // A List's rule has followed its cells.
            let is_followed = self.is_postgres && record.name == "List";
            let plan = if is_followed {
                Plan::new()
            } else {
                self.whole_plan(of, &Cursor { label, ..Cursor::default() })
            };
            return Some(Tail {
                offset: start + last.offset,
                element: of,
                stride,
                is_old_style: count == Some(1),
                siblings: siblings::siblings(
                    &last.name,
                    &siblings::neighbours(&self.types, &record, start),
                ),
                plan,
            });
        }
    }
}
