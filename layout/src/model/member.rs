//! One member of a record.

use std::sync::Arc;

use super::bases::Extent;
use super::record::{Record, RecordKind};
use super::ty::{Form, Type};
use crate::bits::{BitRange, Bits};

/// What a member is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// An ordinary member.
    Data,
    /// A member with a width in bits.
    Bitfield,
    /// A C++ base class.
    Base,
    /// A C++ virtual base, whose offset is found at run time.
    VirtualBase,
    /// A pointer to a C++ virtual table.
    Vtable,
    /// The discriminant of a Rust enum. It may lie in a niche of a payload.
    Tag,
    /// A tail whose length is chosen at run time. It counts as no bits.
    FlexibleArray,
    /// One variant of a Rust enum. Its type is a record that starts where the enum does.
    Variant,
}

impl Role {
    /// The name in JSON, such as `virtual_base`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Bitfield => "bitfield",
            Self::Base => "base",
            Self::VirtualBase => "virtual_base",
            Self::Vtable => "vtable",
            Self::Tag => "tag",
            Self::FlexibleArray => "flexible_array",
            Self::Variant => "variant",
        }
    }
}

/// A field, base class, union arm or enum variant.
#[derive(Clone, Debug)]
pub struct Member {
    name: Option<String>,
    pub(crate) ty: Type,
    role: Role,
    pub(crate) offset: Option<Bits>,
    pub(crate) size: Option<Bits>,
    stated_align: Option<u64>,
    /// The alignment in force, once the member is part of a record.
    pub(crate) align: Option<u64>,
    /// The room that a base takes, once what follows it has been seen.
    pub(crate) extent: Option<Extent>,
    line: Option<u32>,
    discriminant: Option<u128>,
    /// Lets a plan recognise its members in any order. It is 0 outside a plan.
    pub(crate) node_id: u32,
}

impl Member {
    /// A named member, not yet placed.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self::maybe_named(Some(name.into()), ty)
    }

    /// An anonymous struct or union, a base class or a tag, not yet placed.
    pub fn unnamed(ty: Type) -> Self {
        Self::maybe_named(None, ty)
    }

    /// Either of those.
    pub fn maybe_named(name: Option<String>, ty: Type) -> Self {
        let is_flexible = matches!(ty.underlying().form(), Form::Array { count: None, .. });
        Self {
            name,
            role: if is_flexible { Role::FlexibleArray } else { Role::Data },
            offset: None,
            size: ty.size().map(Bits::from_bytes),
            stated_align: None,
            align: None,
            extent: None,
            line: None,
            discriminant: None,
            node_id: 0,
            ty,
        }
    }

    /// Sets the offset that the compiler chose.
    pub fn at(mut self, offset: impl Into<Option<Bits>>) -> Self {
        self.offset = offset.into();
        self
    }

    /// Makes this a bitfield.
    pub fn with_width(mut self, width: Bits) -> Self {
        self.role = Role::Bitfield;
        self.size = Some(width);
        self
    }

    /// Sets the role. For a bitfield use [`with_width`](Self::with_width).
    pub fn with_role(mut self, role: Role) -> Self {
        self.role = role;
        if role == Role::FlexibleArray {
            self.size = Some(Bits::ZERO);
        }
        self
    }

    /// Sets an alignment that the source states, as with `_Alignas`. Ignored unless a power of two.
    pub fn with_stated_align(mut self, align: impl Into<Option<u64>>) -> Self {
        self.stated_align = align.into().filter(|align| align.is_power_of_two());
        self.align = None;
        self
    }

    /// Sets the line of the declaration.
    pub fn with_line(mut self, line: Option<u32>) -> Self {
        self.line = line;
        self
    }

    /// Sets the tag value that selects this variant.
    pub fn with_discriminant(mut self, discriminant: Option<u128>) -> Self {
        self.discriminant = discriminant;
        self
    }

    /// The name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The declared type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// What the member is for.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Whether it is a base class, virtual or not.
    pub fn is_base(&self) -> bool {
        matches!(self.role, Role::Base | Role::VirtualBase)
    }

    /// The offset within its record, if known.
    pub fn offset(&self) -> Option<Bits> {
        self.offset
    }

    /// The bits that it takes, if known. A base class or a variant ends with its last field, and
    /// an empty class that shares its address takes none.
    pub fn size(&self) -> Option<Bits> {
        self.size
    }

    /// The offset and the size, if both are known.
    pub fn range(&self) -> Option<BitRange> {
        Some(BitRange::new(self.offset?, self.size?))
    }

    /// The alignment in force within its record, after any packing.
    pub fn align(&self) -> Option<u64> {
        self.align
    }

    /// The alignment that the source states for this member.
    pub fn stated_align(&self) -> Option<u64> {
        self.stated_align
    }

    /// The line of the declaration. For a state of a Rust future, that of its await point.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// The tag value that selects this variant. The variant that holds a niche has none.
    pub fn discriminant(&self) -> Option<u128> {
        self.discriminant
    }

    /// The record whose members count as members of the enclosing one: that of an anonymous
    /// struct or union, a base class or a variant.
    pub fn transparent_record(&self) -> Option<&Arc<Record>> {
        let is_transparent = match self.role {
            Role::Base | Role::Variant => true,
            Role::Data => self.name.is_none(),
            _ => false,
        };
        self.ty.record().filter(|_| is_transparent)
    }

    /// The record that belongs to the enclosing one's declaration: a
    /// [transparent](Self::transparent_record) one, or one defined right where it is used.
    pub fn record_in_place(&self) -> Option<&Arc<Record>> {
        self.transparent_record().or(self.ty.inline_record())
    }

    /// The record inside, if its order is part of the declaration of `parent`.
    pub(crate) fn rearrangeable_in(&self, parent: &Record) -> Option<&Arc<Record>> {
        self.ty.inline_record().filter(|inner| {
            let involves_union = [inner.kind(), parent.kind()].contains(&RecordKind::Union);
            // `_Atomic` can pad a type, and then its size no longer follows its members.
            let is_own_size = self.size == Some(Bits::from_bytes(inner.size));
            self.role == Role::Data && is_own_size && (self.name.is_none() || involves_union)
        })
    }

    /// Whether more may be stored after it than its size says, if it comes last.
    pub(crate) fn is_open_ended(&self) -> bool {
        self.role == Role::FlexibleArray
            || matches!(self.ty.underlying().form(), Form::Array { count: Some(0), .. })
            || self.ty.record().is_some_and(|inner| inner.has_flexible_tail)
    }
}
