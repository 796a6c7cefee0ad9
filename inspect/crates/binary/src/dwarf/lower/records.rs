//! Structs, classes, unions and Rust enums.

use gimli::{EndianSlice, LittleEndian, Reader as _};
use slabfit_layout::{Bits, Form, Language, Member, Record, RecordKind, Role, Type};

use super::classes::Passing;
use super::{Lowerer, states};
use crate::dwarf::Fault;
use crate::dwarf::attributes::Field;
use crate::dwarf::entry::{Children, Entry, unsigned};
use crate::dwarf::files;
use crate::dwarf::fingerprint::Use;
use crate::dwarf::navigator::Node;
use crate::dwarf::unit::Unit;

impl<'a> Lowerer<'a> {
    pub(super) fn record(&mut self, node: &Node<'a>, usage: Use) -> Result<Type, Fault> {
        let (unit, entry) = (&*node.unit, &node.entry);
        let name = self.navigator.qualified_name(node)?;
        let mut kind = match entry.tag {
            gimli::DW_TAG_union_type => RecordKind::Union,
            gimli::DW_TAG_class_type => RecordKind::Class,
            _ => RecordKind::Struct,
        };
        // A record with no name is described even behind a pointer, as nothing else leads to it.
        if usage == Use::ByName
            && node.is_unnamed_c_record()
            && let Ok(whole) = self.lower(Some(node.id()), Use::ByValue)
        {
            return Ok(whole);
        }
        let size = entry
            .number(Field::ByteSize)
            .filter(|_| usage == Use::ByValue && entry.defines_record());
        let Some(size) = size else {
            // Compilers describe a class only in the unit that has its vtable or its constructor.
            if usage == Use::ByValue && name.is_some() {
                let key = self.navigator.fingerprint(node.id(), Use::ByText)?;
                if let Some(&definition) = self.sightings.classes.get(&key) {
                    return self.lower(Some(definition), usage);
                }
                self.lacks_a_class = true;
                if unit.language == Language::Cpp && unit.rules().build.is_clang() {
                    self.left_out_by_clang.extend(name.clone());
                }
            }
            return Ok(Type::new(
                Form::Declared { kind, name, language: unit.language },
                None,
                None,
            ));
        };

        let (mut members, mut methods) = (Vec::new(), Vec::new());
        let mut children = Children::of(entry);
        while let Some(child) = children.next_with_methods(&unit.entries, |it| it.has_virtuality)? {
            match child.tag {
                // DWARF 4 lists static members here too.
                gimli::DW_TAG_member if child.flag(Field::Declaration) => {}
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                    members.push(self.member(unit, child, kind)?)
                }
                gimli::DW_TAG_subprogram => methods.extend(self.virtual_method(node, child)?),
                gimli::DW_TAG_variant_part if unit.language == Language::Rust => {
                    kind = RecordKind::Enum;
                    self.add_variants(unit, child, &mut members)?;
                    states::separate_namesakes(&mut members)?;
                }
                gimli::DW_TAG_variant_part => {
                    members.push(Member::unnamed(Type::new(
                        Form::Named("variant part".to_owned()),
                        None,
                        None,
                    )));
                }
                _ => {}
            }
        }
        if unit.language.has_unsized_tails()
            && kind == RecordKind::Struct
            && let Some(name) = &name
            && let Some(tail) = members.pop_if(|last| self.is_unsized_tail(last, name, size))
        {
            members.push(unsized_tail(&tail));
        }

        // An extended Fortran type starts with a component that is named after its parent.
        if let (Language::Fortran, Some(first)) = (unit.language, members.first_mut())
            && first.ty().record().is_some_and(|parent| parent.name() == first.name())
        {
            *first = first.clone().with_role(Role::Base);
        }

        let mut target = unit.target();
        let is_class_part = |member: &Member| matches!(member.role(), Role::Base | Role::Vtable);
        let wide_vector = unit.rules().vector(16);
        if self.is_assumed && wide_vector.is_assumed && wide_vector.bytes == 8 {
            self.is_assumed = !shows_vectors_aligned_to_8(&members);
        }
        self.is_assumed |= members.iter().any(is_class_part) && unit.mangling().is_none();
        if self.is_assumed {
            target = target.with_unknown_rules();
        }
        let passing = match unit.language {
            Language::Cpp => self.passing(node, &members)?,
            _ => Passing::ByValue,
        };
        let is_align64 =
            unit.language == Language::Go && name.as_deref().is_some_and(is_go_align64);
        let mut builder = Record::builder(kind, target)
            .language(unit.language)
            .members(members)
            .passed_by_reference(passing == Passing::ByReference)
            .passing_in_doubt(passing == Passing::InDoubt)
            .passed_by(self.sightings.exports.passer(node, name.as_deref())?)
            .virtual_methods(methods)
            .reusable_tail(unit.language == Language::Cpp && self.is_never_plain(node)?)
            .origin(unit.origin(entry))
            .stated_align(entry.number(Field::Alignment).or(is_align64.then_some(8)));
        if let Some(name) = name {
            builder = builder.name(name);
        }
        Ok(builder.build(size).map_err(|error| Fault::new(error.to_string()))?.into())
    }

    fn member(
        &mut self,
        unit: &Unit<'a>,
        entry: &Entry,
        parent: RecordKind,
    ) -> Result<Member, Fault> {
        let mut ty = self.lower(unit.reference(entry, Field::Type)?, Use::ByValue)?;
        // rustc describes a function item, which has no size, as a pointer. Its alignment tells.
        let is_unaligned = entry.number(Field::Alignment) == Some(1) && ty.align() > Some(1);
        if unit.language == Language::Rust && is_unaligned && ty.is_pointer() {
            ty = Type::scalar(format!("{ty} {{item}}"), 0, 1);
        }
        // Under Microsoft's rule, clang does not align a union for its bitfields.
        if parent == RecordKind::Union
            && entry.has(Field::BitSize)
            && unit.target().has_microsoft_bitfields
            && unit.rules().build.is_clang()
        {
            ty = Type::new(ty.form().clone(), ty.size(), Some(1));
        }
        let name = unit.text(entry, Field::Name)?.filter(|_| entry.tag == gimli::DW_TAG_member);
        let is_vtable = entry.flag(Field::Artificial)
            && name.as_ref().is_some_and(|name| name.starts_with("_vptr"));
        let member = Member::maybe_named(name.map(Into::into), ty);
        Ok(match entry.tag {
            gimli::DW_TAG_inheritance if entry.flag(Field::Virtuality) => {
                member.with_role(Role::VirtualBase)
            }
            gimli::DW_TAG_inheritance => placed(member.with_role(Role::Base), unit, entry),
            _ if is_vtable => placed(member.with_role(Role::Vtable), unit, entry),
            _ => placed(member, unit, entry),
        })
    }

    fn add_variants(
        &mut self,
        unit: &Unit<'a>,
        part: &Entry,
        members: &mut Vec<Member>,
    ) -> Result<(), Fault> {
        let mut children = Children::of(part);
        while let Some(child) = children.next(&unit.entries)? {
            if child.tag == gimli::DW_TAG_member {
                let ty = self.lower(unit.reference(child, Field::Type)?, Use::ByValue)?;
                members.push(placed(Member::unnamed(ty).with_role(Role::Tag), unit, child));
            } else if child.tag == gimli::DW_TAG_variant {
                let wide = || {
                    Some(unsigned(
                        unit.entries.block(child, Field::Discriminant)?,
                        unit.entries.is_big_endian,
                    ))
                };
                let discriminant = child.number(Field::Discriminant).map(u128::from).or_else(wide);
                if let Some(payload) = Children::of(child).next(&unit.entries)? {
                    members.push(self.variant(unit, payload)?.with_discriminant(discriminant));
                }
            }
        }
        Ok(())
    }

    /// The states of a future are numbered as members; their types have the names.
    fn variant(&mut self, unit: &Unit<'a>, entry: &Entry) -> Result<Member, Fault> {
        let ty = self.lower(unit.reference(entry, Field::Type)?, Use::ByValue)?;
        let mut name = unit.text(entry, Field::Name)?.unwrap_or_default().into_owned();
        if name.bytes().all(|byte| byte.is_ascii_digit())
            && let Some((_, state)) =
                ty.record().and_then(|record| record.name()?.rsplit_once("::"))
        {
            name = state.to_owned();
        }
        Ok(placed(Member::new(name, ty).with_role(Role::Variant), unit, entry))
    }

    /// rustc describes a slice at the end of a struct as one element.
    fn is_unsized_tail(&self, last: &Member, owner: &str, size: u64) -> bool {
        let overflows = last.range().is_some_and(|range| range.end() > Bits::from_bytes(size));
        // A tail that is itself a struct with a tail is described correctly.
        let is_element =
            || last.ty().record().is_none() || owner.contains(&format!("[{}]", last.ty()));
        overflows
            || is_trait_object(last.ty())
            || (self.sightings.unsized_types.contains(owner) && is_element())
    }
}

/// The Go compiler aligns this empty struct by its name, and so the atomics that hold it.
fn is_go_align64(name: &str) -> bool {
    matches!(
        name,
        "sync/atomic.align64"
            | "runtime/internal/atomic.align64"
            | "internal/runtime/atomic.align64"
    )
}

fn is_trait_object(ty: &Type) -> bool {
    let name = ty.record().and_then(|record| record.name());
    name.is_some_and(|name| name.trim_start_matches('(').starts_with("dyn "))
}

fn unsized_tail(element: &Member) -> Member {
    if is_trait_object(element.ty()) {
        return element.clone().with_role(Role::FlexibleArray);
    }
    let of = element.ty().clone().array(None);
    let (name, align) = (format!("[{}]", element.ty()), of.align());
    let slice = Type::new(Form::Typedef { name, of }, Some(0), align);
    Member::new(element.name().unwrap_or_default(), slice)
        .with_stated_align(element.stated_align())
        .at(element.offset())
}

/// Adds the position, width, alignment and line that the entry gives.
fn placed(mut member: Member, unit: &Unit<'_>, entry: &Entry) -> Member {
    let offset = bit_offset(unit, entry, member.ty()).map(Bits::new);
    if let Some(width) = entry.number(Field::BitSize) {
        member = member.with_width(Bits::new(width));
    }
    member
        .at(offset)
        .with_stated_align(entry.number(Field::Alignment))
        .with_line(files::line(entry))
}

fn bit_offset(unit: &Unit<'_>, entry: &Entry, ty: &Type) -> Option<u64> {
    if entry.has(Field::DataBitOffset) {
        return entry.number(Field::DataBitOffset);
    }
    let bytes = match unit.entries.block(entry, Field::Location) {
        Some(expression) => constant_location(expression)?,
        None if entry.has(Field::Location) => entry.number(Field::Location)?,
        None => 0,
    };
    let start = bytes.checked_mul(8)?;
    // The older form counts from the most significant bit of a storage unit, and can be negative.
    let Some(from_top) = entry.number(Field::BitOffset).map(|bits| bits as i64) else {
        return Some(start);
    };
    if unit.entries.is_big_endian {
        return start.checked_add_signed(from_top);
    }
    let storage = entry.number(Field::ByteSize).or(ty.size())?.checked_mul(8)?;
    let top = start.checked_add(storage)?.checked_add_signed(from_top.checked_neg()?)?;
    top.checked_sub(entry.number(Field::BitSize)?)
}

/// DWARF 2 gives every offset as an expression that adds a constant.
pub(super) fn constant_location(expression: &[u8]) -> Option<u64> {
    let mut input = EndianSlice::new(expression, LittleEndian);
    let operation = gimli::DwOp(input.read_u8().ok()?);
    let constant = input.read_uleb128().ok()?;
    let is_addition = match operation {
        gimli::DW_OP_plus_uconst => input.is_empty(),
        gimli::DW_OP_constu => input.is_empty() || input.slice() == [gimli::DW_OP_plus.0],
        _ => false,
    };
    is_addition.then_some(constant)
}

/// Whether a wide vector lies where only 8-byte alignment could put it, and no other member's
/// alignment is in question.
fn shows_vectors_aligned_to_8(members: &[Member]) -> bool {
    let is_wide_vector = |member: &&Member| {
        matches!(member.ty().underlying().form(), Form::Vector { .. })
            && member.ty().size() > Some(8)
    };
    let is_plain = |ty: &Type| ty.align() <= Some(4) || ty.size() <= Some(8);
    let mut offsets = members.iter().filter(is_wide_vector).filter_map(Member::offset);
    offsets.any(|offset| offset.bytes() % 16 == 8)
        && members.iter().all(|member| is_wide_vector(&member) || is_plain(member.ty()))
}
