//! A type, as far as reading its objects from memory needs.

use super::EntryId;

/// A type in [`Types`](super::Types).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(pub(super) u32);

impl TypeId {
    /// Small and dense, for tables by type.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Typedefs and qualifiers are seen through.
#[derive(Debug)]
pub struct Type {
    /// Qualified. A record with no name has that of its typedef.
    pub name: String,
    /// Zero if it is not known.
    pub size: u64,
    pub align: u64,
    pub shape: Shape,
    /// The members of a struct or a union, with its bases.
    pub fields: Vec<Field>,
    /// Each with how far before the vtable its offset is kept.
    pub virtual_bases: Vec<(TypeId, u64)>,
    /// The types among its template arguments.
    pub parameters: Vec<Option<EntryId>>,
    /// The first type with this name and layout. Every unit has its own copy of a header's types.
    pub identity: TypeId,
    pub entry: Option<EntryId>,
}

#[derive(Debug)]
pub enum Shape {
    /// `void`, a function, or what cannot be read.
    Void,
    /// A record that no unit defines.
    Undefined,
    /// A record that is only declared here, and that other units define in different ways.
    OneOf(Vec<TypeId>),
    Integer {
        is_signed: bool,
    },
    Bool,
    Float,
    Enum {
        values: Vec<(String, i64)>,
    },
    /// `None` for `void *`.
    Pointer {
        to: Option<EntryId>,
    },
    /// A flexible array has no count.
    Array {
        of: TypeId,
        count: Option<u64>,
    },
    Struct,
    Union,
    /// A Rust enum with payloads.
    Variants(Variants),
}

#[derive(Clone, Debug)]
pub struct Field {
    /// Empty for a base or an anonymous member.
    pub name: String,
    pub ty: TypeId,
    /// In bytes. For a bitfield, that of the byte with its first bit.
    pub offset: u64,
    /// A bitfield's first bit within that byte, and its width.
    pub bits: Option<(u8, u8)>,
    pub is_base: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Variants {
    pub tag: Option<Field>,
    /// The variant with no value is live for every other value of the tag.
    pub arms: Vec<(Option<u64>, Field)>,
}

impl Field {
    /// Its bits in an object, unsigned. `size` is that of its type; only 64 bits are read.
    #[inline]
    pub fn read(&self, object: &[u8], size: u64) -> Option<u64> {
        let Some((first, width)) = self.bits else { return unsigned_in(object, self.offset, size) };
        let bytes = object.get(self.offset as usize..)?;
        let at_end = || std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
        let wide = bytes.first_chunk().copied().unwrap_or_else(at_end);
        Some((u128::from_le_bytes(wide) >> first & ((1 << width.min(64)) - 1)) as u64)
    }
}

/// The little-endian integer of `size` bytes at `offset`, or its first 8.
#[inline]
pub fn unsigned_in(bytes: &[u8], offset: u64, size: u64) -> Option<u64> {
    let bytes = bytes.get(offset as usize..)?;
    Some(match size {
        1 => u64::from(*bytes.first()?),
        2 => u64::from(u16::from_le_bytes(*bytes.first_chunk()?)),
        4 => u64::from(u32::from_le_bytes(*bytes.first_chunk()?)),
        8.. => u64::from_le_bytes(*bytes.first_chunk()?),
        _ => return None,
    })
}

impl Type {
    #[inline]
    pub fn is_record(&self) -> bool {
        matches!(self.shape, Shape::Struct | Shape::Union | Shape::Variants(_))
    }

    #[inline]
    pub fn is_pointer(&self) -> bool {
        matches!(self.shape, Shape::Pointer { .. })
    }

    /// The name less its template arguments, and whatever follows them.
    pub fn template(&self) -> &str {
        self.name.split('<').next().unwrap_or_default()
    }

    /// Whether the name is that of an instance of a template, and not of a type inside one.
    pub fn is_instance(&self) -> bool {
        self.name.ends_with('>')
            && self.template().ends_with(slabfit_layout::names::stem(&self.name))
    }
}
