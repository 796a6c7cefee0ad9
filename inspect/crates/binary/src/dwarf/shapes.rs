//! Abbreviations, compiled into the few steps that reading or skipping an entry takes.
//!
//! Most attributes say nothing about layout and have a fixed size, so runs of them become one
//! addition, and most entries can be skipped whole with another.

use gimli::{DwAt, DwForm, DwTag, Encoding, EndianSlice, LittleEndian, Reader as _};

use super::Fault;
use super::attributes::{Class, Coding, Field, storage};
use super::entry::is_record;
use super::fingerprint::Hash;

/// Real entries have about twenty. Attributes of no size could otherwise make one byte cost any time.
const MAX_ATTRIBUTES: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    /// Bytes to pass over first.
    pub(super) gap: u16,
    pub(super) coding: Coding,
    pub(super) class: Class,
    pub(super) field: Field,
    pub(super) implicit: i64,
}

/// A run of [`Shapes::steps`], and the bytes to pass over after the last.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Plan {
    start: u32,
    count: u16,
    pub(super) trailing_gap: u16,
}

impl Plan {
    fn push(&mut self, steps: &mut Vec<Step>, step: Step) {
        steps.push(Step { gap: std::mem::take(&mut self.trailing_gap), ..step });
        self.count += 1;
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) tag: DwTag,
    pub(super) has_children: bool,
    pub(super) has_name: bool,
    pub(super) has_size: bool,
    /// Whether it says how a method or a base is virtual.
    pub(super) has_virtuality: bool,
    /// Whether the attributes end with a four-byte reference to the next sibling, as gcc's do.
    pub(super) ends_with_sibling: bool,
    pub(super) to_read: Plan,
    pub(super) to_skip: Plan,
    /// Of the tag, and of which fields it has among those that are part of a type's identity.
    pub(super) seed: u64,
    pub(super) defines_record: bool,
    pub(super) part: Part,
    pub(super) direct: Option<Direct>,
}

/// What an entry is to the types of a C program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Type,
    /// Of a type, when directly within one.
    Child,
    Other,
}

impl Part {
    fn of(tag: DwTag) -> Self {
        match tag {
            gimli::DW_TAG_member
            | gimli::DW_TAG_formal_parameter
            | gimli::DW_TAG_unspecified_parameters
            | gimli::DW_TAG_subrange_type
            | gimli::DW_TAG_enumerator => Self::Child,
            gimli::DW_TAG_structure_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_typedef
            | gimli::DW_TAG_base_type
            | gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_array_type
            | gimli::DW_TAG_subroutine_type
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => Self::Type,
            _ => Self::Other,
        }
    }
}

/// The attributes that a [`Direct`] shape reads lie within this many bytes.
const WINDOW: usize = 32;

/// Where one little-endian number lies among an entry's attributes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FixedNumber {
    offset: u8,
    mask: u32,
    implicit: u32,
}

impl FixedNumber {
    #[inline(always)]
    pub(super) fn read(self, window: &[u8; WINDOW + 4]) -> u64 {
        let start = usize::from(self.offset) % WINDOW;
        let word = [window[start], window[start + 1], window[start + 2], window[start + 3]];
        (u32::from_le_bytes(word) & self.mask | self.implicit).into()
    }
}

/// A shape with only the commonest attributes, each at a fixed offset after any inline name.
#[derive(Clone, Copy, Debug)]
pub(super) struct Direct {
    pub(super) name_class: Class,
    pub(super) name: FixedNumber,
    pub(super) inner: FixedNumber,
    /// One of [`Field::AMOUNTS`].
    pub(super) amount: FixedNumber,
    /// One of [`Field::TRAITS`].
    pub(super) trait_value: FixedNumber,
    /// Zero unless the type [is known by it](is_known_by_line).
    pub(super) line: FixedNumber,
    pub(super) size: u8,
}

impl Direct {
    fn new() -> Self {
        let zero = FixedNumber::default();
        Self {
            name_class: Class::Absent,
            name: zero,
            inner: zero,
            amount: zero,
            trait_value: zero,
            line: zero,
            size: 0,
        }
    }

    /// Adds the next attribute, or gives `None` if that makes the shape not direct. `earlier` has
    /// a bit for each field before it.
    #[inline]
    fn add(&mut self, step: &Step, earlier: u64) -> Option<()> {
        let offset = self.size;
        let (size, implicit) = match (step.coding, step.field) {
            (Coding::String, Field::Name) if offset == 0 && self.name_class == Class::Absent => {
                (0, 0)
            }
            (Coding::Fixed(size @ 1..=4), _) => (size, 0),
            (Coding::Implicit, _) => (0, step.implicit.try_into().ok()?),
            _ => return None,
        };
        self.size = Some(offset + size).filter(|&end| usize::from(end) <= WINDOW)?;
        let number = FixedNumber { offset, mask: ((1_u64 << (8 * size)) - 1) as u32, implicit };
        let is_number = matches!(step.class, Class::Unsigned | Class::Signed);
        let has_amount = Field::AMOUNTS.iter().any(|&field| earlier & 1 << field as u8 != 0);
        match step.field {
            Field::Name => (self.name_class, self.name) = (step.class, number),
            Field::Type if step.class == Class::UnitReference => self.inner = number,
            field if Field::TRAITS.contains(&field) && is_number => self.trait_value = number,
            Field::Line if is_number => self.line = number,
            field if Field::AMOUNTS.contains(&field) && is_number && !has_amount => {
                self.amount = number
            }
            Field::Declaration if implicit == 1 => {}
            Field::File | Field::Sibling | Field::Artificial | Field::Ignored => {}
            _ => return None,
        }
        Some(())
    }
}

/// One abbreviation table.
#[derive(Debug, Default)]
pub(super) struct Shapes {
    /// Codes count up from 1, except in hand-written DWARF.
    in_order: Vec<Shape>,
    out_of_order: foldhash::HashMap<u64, Shape>,
    steps: Vec<Step>,
    reads_variables: bool,
}

/// The bytes of an abbreviation table, and the meaning of the common forms under one encoding.
struct Input<'a> {
    bytes: EndianSlice<'a, LittleEndian>,
    encoding: Encoding,
    forms: [Option<(Coding, Class)>; 48],
}

impl Input<'_> {
    #[inline]
    fn attribute(&mut self) -> Result<(DwAt, DwForm), Fault> {
        if let &[attribute @ ..0x80, form @ ..0x80, ref rest @ ..] = self.bytes.slice() {
            self.bytes = EndianSlice::new(rest, LittleEndian);
            return Ok((DwAt(attribute.into()), DwForm(form.into())));
        }
        Ok((DwAt(self.bytes.read_uleb128_u16()?), DwForm(self.bytes.read_uleb128_u16()?)))
    }

    #[inline(always)]
    fn step(&mut self, attribute: DwAt, form: DwForm) -> Result<Step, Fault> {
        let known = self
            .forms
            .get(usize::from(form.0))
            .copied()
            .unwrap_or_else(|| storage(form, self.encoding));
        let Some((coding, class)) = known else {
            return Err(Fault::new(format!("an attribute has the unknown form {:#x}", form.0)));
        };
        let implicit =
            if form == gimli::DW_FORM_implicit_const { self.bytes.read_sleb128()? } else { 1 };
        Ok(Step { gap: 0, coding, class, field: Field::of(attribute), implicit })
    }
}

impl Shapes {
    pub(super) fn compile(
        table: &[u8],
        encoding: Encoding,
        reads_variables: bool,
    ) -> Result<Self, Fault> {
        let forms = std::array::from_fn(|form| storage(DwForm(form as u16), encoding));
        let mut input = Input { bytes: EndianSlice::new(table, LittleEndian), encoding, forms };
        let mut shapes = Self { reads_variables, ..Self::default() };
        let likely_size = table.len().min(1 << 13);
        shapes.steps.reserve(likely_size / 2);
        shapes.in_order.reserve(likely_size / 12);
        let mut skip_steps = Vec::new();
        while !input.bytes.is_empty() {
            let code = input.bytes.read_uleb128()?;
            if code == 0 {
                break;
            }
            let shape = shapes.compile_one(&mut input, &mut skip_steps)?;
            if code == shapes.in_order.len() as u64 + 1 {
                shapes.in_order.push(shape);
            } else {
                shapes.out_of_order.insert(code, shape);
            }
        }
        Ok(shapes)
    }

    #[inline]
    fn compile_one(
        &mut self,
        input: &mut Input<'_>,
        skip_steps: &mut Vec<Step>,
    ) -> Result<Shape, Fault> {
        const INCIDENTAL: u64 = 1 << Field::File as u8
            | 1 << Field::Line as u8
            | 1 << Field::Sibling as u8
            | 1 << Field::Ignored as u8;
        let tag = DwTag(input.bytes.read_uleb128_u16()?);
        let mut shape = Shape {
            tag,
            part: Part::of(tag),
            has_children: input.bytes.read_u8()? != 0,
            has_name: false,
            has_size: false,
            has_virtuality: false,
            ends_with_sibling: false,
            to_read: Plan { start: self.steps.len() as u32, ..Plan::default() },
            to_skip: Plan::default(),
            seed: 0,
            defines_record: false,
            direct: None,
        };
        if describes_code(tag) && !(self.reads_variables && tag == gimli::DW_TAG_variable) {
            return self.compile_for_skipping(input, shape);
        }
        let mut direct = Direct::new();
        // One bit for each.
        let mut fields = 0_u64;
        let mut is_direct = shape.part != Part::Other;
        for _ in 0..MAX_ATTRIBUTES {
            let (attribute, form) = input.attribute()?;
            if attribute.0 == 0 && form.0 == 0 {
                shape.to_skip.start = u32::try_from(self.steps.len()).map_err(|_| too_many())?;
                self.steps.append(skip_steps);
                let has = |field: Field| fields & 1 << field as u8 != 0;
                (shape.has_name, shape.has_virtuality) = (has(Field::Name), has(Field::Virtuality));
                shape.has_size = has(Field::ByteSize);
                shape.defines_record =
                    is_record(tag) && has(Field::ByteSize) && !has(Field::Declaration);
                let mut seed = Hash(u64::from(tag.0) << 48);
                seed.add(fields & !INCIDENTAL);
                shape.seed = seed.0;
                if !is_known_by_line(shape.has_name, tag) {
                    direct.line = FixedNumber::default();
                }
                shape.direct = is_direct.then_some(direct);
                return Ok(shape);
            }
            let step = input.step(attribute, form)?;
            let fixed_size = match step.coding {
                Coding::Fixed(size) => Some(u16::from(size)),
                Coding::Implicit => Some(0),
                _ => None,
            };
            match fixed_size {
                Some(size) if step.field == Field::Ignored => shape.to_read.trailing_gap += size,
                _ => shape.to_read.push(&mut self.steps, step),
            }
            match fixed_size {
                Some(size) => shape.to_skip.trailing_gap += size,
                None => shape.to_skip.push(skip_steps, step),
            }
            is_direct = is_direct && direct.add(&step, fields).is_some();
            fields |= 1 << step.field as u8;
            shape.ends_with_sibling = step.field == Field::Sibling && form == gimli::DW_FORM_ref4;
        }
        Err(too_many())
    }

    /// About half of an optimised unit's abbreviations are for entries that are never read.
    fn compile_for_skipping(
        &mut self,
        input: &mut Input<'_>,
        mut shape: Shape,
    ) -> Result<Shape, Fault> {
        for _ in 0..MAX_ATTRIBUTES {
            let (attribute, form) = input.attribute()?;
            if attribute.0 == 0 && form.0 == 0 {
                shape.to_skip = shape.to_read;
                return Ok(shape);
            }
            let step = Step { field: Field::Ignored, ..input.step(attribute, form)? };
            match step.coding {
                Coding::Fixed(size) => shape.to_read.trailing_gap += u16::from(size),
                Coding::Implicit => {}
                _ => shape.to_read.push(&mut self.steps, step),
            }
            shape.ends_with_sibling =
                attribute == gimli::DW_AT_sibling && form == gimli::DW_FORM_ref4;
        }
        Err(too_many())
    }

    #[inline]
    pub(super) fn get(&self, code: u64) -> Option<&Shape> {
        let index = usize::try_from(code.wrapping_sub(1)).ok()?;
        self.in_order.get(index).or_else(|| self.out_of_order.get(&code))
    }

    #[inline]
    pub(super) fn steps(&self, plan: Plan) -> &[Step] {
        &self.steps[plan.start as usize..][..usize::from(plan.count)]
    }
}

/// Two unnamed types with the same members are still two declarations.
#[inline(always)]
pub(super) fn is_known_by_line(has_name: bool, tag: DwTag) -> bool {
    !has_name && super::outline::is_type(tag)
}

fn describes_code(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_variable
            | gimli::DW_TAG_label
            | gimli::DW_TAG_lexical_block
            | gimli::DW_TAG_inlined_subroutine
            | gimli::DW_TAG_call_site
            | gimli::DW_TAG_call_site_parameter
            | gimli::DW_TAG_GNU_call_site
            | gimli::DW_TAG_GNU_call_site_parameter
    )
}

fn too_many() -> Fault {
    Fault::new("an abbreviation has too many attributes")
}
