//! Builds types from their entries, each when it is first asked for.

use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use gimli::{AttributeValue, DwAt};
use slabfit_layout::names::{canonical_name, last_segment, split_arguments, stem};

use super::types::{Field, Shape, Type, TypeId, Variants};
use super::{Entry, EntryId, Program};
use crate::dwarf::is_record;

const MAX_DEPTH: usize = 100;
/// No object is this large, and sums of such sizes cannot overflow.
const MAX_SIZE: u64 = 1 << 40;

/// The types that have been built so far.
pub struct Types<'a> {
    pub program: &'a Program<'a>,
    all: Vec<Arc<Type>>,
    by_entry: HashMap<EntryId, TypeId>,
    by_layout: HashMap<(String, u64), TypeId>,
    by_name: HashMap<String, Vec<TypeId>>,
    depth: usize,
}

impl<'a> Types<'a> {
    pub const VOID: TypeId = TypeId(0);
    /// For text whose own type the debug info may leave out.
    pub const CHAR: TypeId = TypeId(1);
    /// Every function, whatever its parameters.
    pub const FUNCTION: TypeId = TypeId(2);

    pub fn new(program: &'a Program<'a>) -> Self {
        let (by_entry, by_layout, by_name) = Default::default();
        let mut types = Self { program, all: Vec::new(), by_entry, by_layout, by_name, depth: 0 };
        types.add(blank("void".to_owned(), 0, Shape::Void));
        types.add(blank("char".to_owned(), 1, Shape::Integer { is_signed: true }));
        types.add(blank("(function)".to_owned(), 0, Shape::Void));
        types
    }

    pub fn get(&self, id: TypeId) -> Arc<Type> {
        Arc::clone(&self.all[id.0 as usize])
    }

    /// The type that an entry describes.
    pub fn at(&mut self, entry: Option<EntryId>) -> TypeId {
        let Some(entry) = entry.filter(|_| self.depth < MAX_DEPTH) else { return Self::VOID };
        if let Some(&known) = self.by_entry.get(&entry) {
            return known;
        }
        // Only damaged debug info has a type inside itself.
        self.by_entry.insert(entry, Self::VOID);
        self.depth += 1;
        let id = self.lower(entry).unwrap_or(Self::VOID);
        self.depth -= 1;
        self.by_entry.insert(entry, id);
        id
    }

    /// What a pointer points to.
    pub fn pointee(&mut self, pointer: TypeId) -> TypeId {
        match self[pointer].shape {
            Shape::Pointer { to } => self.at(to),
            _ => Self::VOID,
        }
    }

    /// A pointer to a type, for which the program may have no entry.
    pub fn pointer_to(&mut self, id: TypeId) -> TypeId {
        let name = format!("{} *", self[id].name);
        self.add(blank(name, 8, Shape::Pointer { to: self[id].entry }))
    }

    /// The type argument of a template at this position.
    pub fn parameter(&mut self, id: TypeId, position: usize) -> Option<TypeId> {
        let ty = self.get(id);
        if !ty.parameters.is_empty() {
            return Some(self.at(*ty.parameters.get(position)?));
        }
        // gcc leaves them out of some templates, and then only the name has them.
        let list = last_segment(&ty.name).split_once('<')?.1.strip_suffix('>')?;
        let name = *split_arguments(list).get(position)?;
        match self.named(name)[..] {
            [only] => Some(only),
            _ => self.scalar(&canonical_name(name)),
        }
    }

    /// The type that a class declares under this name, as `value_type`.
    pub fn member_type(&mut self, id: TypeId, name: &str) -> Option<TypeId> {
        let (program, class) = (self.program, self[id].entry?);
        let is_wanted = |child: &Entry<'a>| {
            child.tag() == gimli::DW_TAG_typedef
                && program.name(class.unit, child).is_some_and(|own| own == name)
        };
        let typedef = self.children(class).into_iter().find(is_wanted)?;
        Some(self.at(Some(EntryId::new(class.unit, typedef.offset()))))
    }

    /// Every distinct type with this qualified name, as a tag or as a typedef.
    pub fn named(&mut self, name: &str) -> Vec<TypeId> {
        if let Some(known) = self.by_name.get(name) {
            return known.clone();
        }
        let found = self.with_stem(stem(name), |other| other == name);
        self.by_name.insert(name.to_owned(), found.clone());
        found
    }

    /// The distinct types with the stem of `name` whose qualified names pass a test.
    pub fn with_stem(&mut self, name: &str, passes: impl Fn(&str) -> bool) -> Vec<TypeId> {
        let program = self.program;
        let is_wanted =
            |&id: &EntryId| program.qualified_name(id).is_some_and(|name| passes(&name));
        self.distinct(program.with_stem(stem(name)).filter(is_wanted))
    }

    /// The distinct records of these sizes in one unit, or in the whole program.
    pub fn records_sized(&mut self, unit: Option<u32>, sizes: RangeInclusive<u64>) -> Vec<TypeId> {
        let program = self.program;
        match unit {
            Some(unit) => self.distinct(program.records_in(unit, sizes)),
            None => self.distinct(program.records_sized(sizes)),
        }
    }

    /// The arithmetic type with this canonical name, however its compiler spells it.
    pub fn scalar(&mut self, name: &str) -> Option<TypeId> {
        self.program
            .with_tag(gimli::DW_TAG_base_type)
            .find_map(|entry| Some(self.at(Some(entry))).filter(|&id| self[id].name == name))
    }

    /// The value of the first enumerator with this name.
    pub fn enumerator(&mut self, name: &str) -> Option<i64> {
        self.program.with_tag(gimli::DW_TAG_enumeration_type).find_map(|entry| {
            let id = self.at(Some(entry));
            let Shape::Enum { values } = &self[id].shape else { return None };
            values.iter().find(|(other, _)| other == name).map(|(_, value)| *value)
        })
    }

    /// The member at a dotted path, which leaves out bases and anonymous members. Its offset
    /// counts from the start of `id`.
    pub fn field(&self, id: TypeId, path: &str) -> Option<Field> {
        let (name, rest) = path.split_once('.').map_or((path, None), |(a, b)| (a, Some(b)));
        let outer = self.search(id, name, false, &mut 0)?;
        let Some(rest) = rest else { return Some(outer) };
        let inner = self.field(outer.ty, rest)?;
        Some(Field { offset: outer.offset + inner.offset, ..inner })
    }

    /// The first member with this name at any depth. Standard libraries wrap their members in
    /// layers that change from one version to the next.
    pub fn nested_field(&self, id: TypeId, name: &str) -> Option<Field> {
        self.search(id, name, true, &mut 0)
    }

    fn search(&self, id: TypeId, name: &str, enters_all: bool, visits: &mut u32) -> Option<Field> {
        const MAX_VISITS: u32 = 1000;
        *visits += 1;
        let fields = Some(&self[id].fields).filter(|_| *visits < MAX_VISITS)?;
        fields.iter().find(|field| field.name == name).cloned().or_else(|| {
            fields.iter().filter(|field| enters_all || field.name.is_empty()).find_map(|outer| {
                let inner = self.search(outer.ty, name, enters_all, visits)?;
                Some(Field { offset: outer.offset + inner.offset, ..inner })
            })
        })
    }

    fn distinct(&mut self, entries: impl Iterator<Item = EntryId>) -> Vec<TypeId> {
        let mut seen = foldhash::HashSet::default();
        let mut found = Vec::new();
        for entry in entries {
            let id = self.at(Some(entry));
            let is_defined =
                !matches!(self[id].shape, Shape::Void | Shape::Undefined | Shape::OneOf(_));
            found.extend((is_defined && seen.insert(self[id].identity)).then_some(id));
        }
        found
    }

    fn add(&mut self, mut ty: Type) -> TypeId {
        let id = TypeId(self.all.len() as u32);
        let members: Vec<_> = ty.fields.iter().map(|field| (&field.name, field.offset)).collect();
        let layout = FixedState::default().hash_one((ty.size, members));
        ty.identity = *self.by_layout.entry((ty.name.clone(), layout)).or_insert(id);
        self.all.push(Arc::new(ty));
        id
    }

    fn lower(&mut self, id: EntryId) -> Option<TypeId> {
        let program = self.program;
        let entry = program.entry(id)?;
        if let Some(real) = program.reference(id.unit, &entry, gimli::DW_AT_signature) {
            return Some(self.at(Some(real)));
        }
        let inner = program.reference(id.unit, &entry, gimli::DW_AT_type);
        let size = number(&entry, gimli::DW_AT_byte_size);
        let name = || {
            let own = program.qualified_name(id).or_else(|| program.typedef_name(id));
            own.unwrap_or_else(|| "(anonymous)".to_owned())
        };
        let mut ty = match entry.tag() {
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => return Some(self.at(inner)),
            gimli::DW_TAG_base_type => {
                blank(canonical_name(&name()).into_owned(), size?, scalar_shape(&entry))
            }
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => {
                blank(program.spelling(Some(id)), 8, Shape::Pointer { to: inner })
            }
            gimli::DW_TAG_enumeration_type => {
                let value = |child: &Entry<'a>| {
                    let value = constant(child, gimli::DW_AT_const_value)?;
                    Some((program.name(id.unit, child)?, value as i64))
                };
                let values = self.children(id).iter().filter_map(value).collect();
                blank(name(), size?, Shape::Enum { values })
            }
            gimli::DW_TAG_subroutine_type => return Some(Self::FUNCTION),
            gimli::DW_TAG_array_type => return Some(self.array(id, inner)),
            tag if is_record(tag) => {
                match size.filter(|_| !entry.has_attr(gimli::DW_AT_declaration)) {
                    Some(size) => self.record(id, &entry, blank(name(), size, Shape::Struct)),
                    None => match self.named(&name()).as_slice() {
                        [only] => return Some(*only),
                        [] => blank(name(), 0, Shape::Undefined),
                        several => blank(name(), 0, Shape::OneOf(several.to_vec())),
                    },
                }
            }
            _ => return None,
        };
        ty.align = number(&entry, gimli::DW_AT_alignment).unwrap_or(ty.align).max(1);
        ty.entry = Some(id);
        Some(self.add(ty))
    }

    fn array(&mut self, id: EntryId, element: Option<EntryId>) -> TypeId {
        let mut of = self.at(element);
        for range in self.children(id).iter().rev() {
            let last = number(range, gimli::DW_AT_upper_bound);
            let count = number(range, gimli::DW_AT_count).or(last.map(|last| last + 1));
            let size = self[of].size.saturating_mul(count.unwrap_or(0));
            if size > MAX_SIZE {
                return Self::VOID;
            }
            let shown = count.map(|count| count.to_string()).unwrap_or_default();
            let array =
                blank(format!("{}[{shown}]", self[of].name), size, Shape::Array { of, count });
            of = self.add(Type { align: self[of].align, ..array });
        }
        of
    }

    fn record(&mut self, id: EntryId, entry: &Entry<'a>, mut ty: Type) -> Type {
        if entry.tag() == gimli::DW_TAG_union_type {
            ty.shape = Shape::Union;
        }
        for child in self.children(id) {
            match child.tag() {
                gimli::DW_TAG_inheritance if child.has_attr(gimli::DW_AT_virtuality) => {
                    ty.virtual_bases.extend(self.virtual_base(id.unit, &child));
                }
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                    ty.fields.extend(self.member(id.unit, &child));
                }
                gimli::DW_TAG_template_type_parameter => {
                    ty.parameters.push(self.program.reference(id.unit, &child, gimli::DW_AT_type));
                }
                gimli::DW_TAG_variant_part => {
                    ty.shape =
                        Shape::Variants(self.variants(EntryId::new(id.unit, child.offset())));
                }
                _ => {}
            }
        }
        // An undefined member may well hold a pointer, and so be aligned as one.
        let align = |field: &Field| match self[field.ty].shape {
            Shape::Undefined => 8,
            _ => self[field.ty].align,
        };
        ty.align = ty.fields.iter().map(align).max().unwrap_or(1).min(ty.align);
        ty
    }

    /// Its place is an expression that reads the vtable, and the only constant in that says where.
    fn virtual_base(&mut self, unit: u32, entry: &Entry<'a>) -> Option<(TypeId, u64)> {
        let place = entry.attr(gimli::DW_AT_data_member_location)?.exprloc_value()?;
        let mut operations = place.operations(self.program.unit(unit).encoding());
        let distance =
            std::iter::from_fn(|| operations.next().ok()?).find_map(
                |operation| match operation {
                    gimli::Operation::UnsignedConstant { value } => Some(value),
                    _ => None,
                },
            )?;
        Some((self.at(self.program.reference(unit, entry, gimli::DW_AT_type)), distance))
    }

    /// `None` for a static member.
    fn member(&mut self, unit: u32, entry: &Entry<'a>) -> Option<Field> {
        if entry.has_attr(gimli::DW_AT_declaration) {
            return None;
        }
        let ty = self.at(self.program.reference(unit, entry, gimli::DW_AT_type));
        let start = match entry.attr(gimli::DW_AT_data_member_location) {
            None => 0,
            Some(location) => location.udata_value().or_else(|| {
                let encoding = self.program.unit(unit).encoding();
                match location.exprloc_value()?.operations(encoding).next() {
                    Ok(Some(gimli::Operation::PlusConstant { value })) => Some(value),
                    _ => None,
                }
            })?,
        };
        let mut bit =
            start.min(MAX_SIZE) * 8 + number(entry, gimli::DW_AT_data_bit_offset).unwrap_or(0);
        let width = number(entry, gimli::DW_AT_bit_size);
        if let Some((from_top, width)) = number(entry, gimli::DW_AT_bit_offset).zip(width) {
            let unit_bits = number(entry, gimli::DW_AT_byte_size).unwrap_or(self[ty].size) * 8;
            bit = (bit + unit_bits).checked_sub(from_top + width)?;
        }
        Some(Field {
            name: self.program.name(unit, entry).unwrap_or_default(),
            ty,
            offset: bit / 8,
            bits: width.map(|width| ((bit % 8) as u8, width.min(128) as u8)),
            is_base: entry.tag() == gimli::DW_TAG_inheritance,
        })
    }

    fn variants(&mut self, part: EntryId) -> Variants {
        let mut variants = Variants::default();
        for child in self.children(part) {
            if child.tag() == gimli::DW_TAG_member {
                variants.tag = self.member(part.unit, &child);
            } else if child.tag() == gimli::DW_TAG_variant {
                let payload = self.children(EntryId::new(part.unit, child.offset()));
                let field = payload.first().and_then(|member| self.member(part.unit, member));
                let value = constant(&child, gimli::DW_AT_discr_value);
                variants.arms.extend(field.map(|field| (value, field)));
            }
        }
        variants
    }

    fn children(&self, id: EntryId) -> Vec<Entry<'a>> {
        let unit = self.program.unit(id.unit);
        let mut found = Vec::new();
        if let Ok(mut tree) = unit.entries_tree(Some(id.offset()))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                found.push(child.entry().clone());
            }
        }
        found
    }
}

impl std::ops::Index<TypeId> for Types<'_> {
    type Output = Type;

    #[inline]
    fn index(&self, id: TypeId) -> &Type {
        &self.all[id.0 as usize]
    }
}

/// Its alignment is the most that its size allows.
fn blank(name: String, size: u64, shape: Shape) -> Type {
    let align = 1 << size.trailing_zeros().min(4);
    let (fields, virtual_bases, parameters) = Default::default();
    Type {
        name,
        size,
        align,
        shape,
        fields,
        virtual_bases,
        parameters,
        identity: Types::VOID,
        entry: None,
    }
}

fn scalar_shape(entry: &Entry<'_>) -> Shape {
    match entry.attr_value(gimli::DW_AT_encoding) {
        Some(AttributeValue::Encoding(encoding)) => match encoding {
            gimli::DW_ATE_boolean => Shape::Bool,
            gimli::DW_ATE_float | gimli::DW_ATE_complex_float => Shape::Float,
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => Shape::Integer { is_signed: true },
            _ => Shape::Integer { is_signed: false },
        },
        _ => Shape::Void,
    }
}

/// A size, an offset or a count.
fn number(entry: &Entry<'_>, name: DwAt) -> Option<u64> {
    entry.attr(name)?.udata_value().filter(|&number| number <= MAX_SIZE)
}

/// The low 64 bits of an enumerator or a discriminant.
fn constant(entry: &Entry<'_>, name: DwAt) -> Option<u64> {
    match entry.attr_value_raw(name)? {
        AttributeValue::Sdata(value) => Some(value as u64),
        AttributeValue::Block(bytes) => Some(u64::from_le_bytes(*bytes.slice().first_chunk()?)),
        value => value.udata_value(),
    }
}
