//! Recognises a type that was seen before, without building anything.
//!
//! A kernel describes each struct hundreds of times. A fingerprint covers all that the model will
//! hold but its source position: names, sizes, offsets, and the types held by value. What is behind
//! a pointer counts by name only, which ends the recursion and makes a declaration there equal to
//! a definition. A record with no name counts there by its own members, whose types count by name.
//! Name and position would be no identity, because `#ifdef` variants share them.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::attributes::{Class, Field};
use super::entry::{Children, Entry, is_record};
use super::navigator::{Navigator, Node};
use super::unit::Unit;
use super::units::EntryId;
use super::{Fault, MAX_DEPTH};

/// How a type is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Use {
    ByValue,
    ByName,
    /// Around another type. Its members do not count even if it has no name, as they may be of that type.
    AsScope,
    /// By the text of its qualified name, which is the same across files and ways of storing it.
    ByText,
}

/// Marks an entry whose fingerprint is being computed, or failed to be.
const UNFINISHED: u64 = 0;

#[derive(Default)]
pub(super) struct Memo {
    home_unit: u32,
    home: HashMap<u64, u64>,
    others: HashMap<(EntryId, Use), u64>,
}

impl Memo {
    pub(super) fn move_home(&mut self, unit: u32) {
        /// Clearing takes as long as the map is large, and the next unit may be tiny.
        const KEPT_CAPACITY: usize = 1 << 14;
        self.home_unit = unit;
        self.home.clear();
        self.home.shrink_to(KEPT_CAPACITY);
    }

    /// The remembered fingerprint. If there is none, marks the entry as unfinished.
    #[inline]
    fn claim(&mut self, id: EntryId, usage: Use) -> Option<u64> {
        let mut is_new = false;
        let known = *self.slot(id, usage, || is_new = true);
        (!is_new).then_some(known)
    }

    #[inline]
    fn slot(&mut self, id: EntryId, usage: Use, on_insert: impl FnOnce()) -> &mut u64 {
        let unfinished = || {
            on_insert();
            UNFINISHED
        };
        if id.unit == self.home_unit {
            self.home.entry(u64::from(id.offset) << 2 | usage as u64).or_insert_with(unfinished)
        } else {
            self.others.entry((id, usage)).or_insert_with(unfinished)
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Hash(pub(super) u64);

impl Hash {
    pub(super) fn of_text(text: &[u8]) -> u64 {
        FixedState::default().hash_one(text)
    }

    /// A folded multiply, by digits of pi and the golden ratio.
    #[inline(always)]
    pub(super) fn add(&mut self, value: u64) {
        let product = u128::from(self.0 ^ value ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        self.0 = (product as u64 ^ (product >> 64) as u64).wrapping_add(self.0.rotate_left(23));
    }

    #[inline(always)]
    pub(super) fn add_fields(&mut self, unit: &Unit<'_>, entry: &Entry, fields: &[Field]) {
        for &field in fields {
            let value = match entry.raw(field) {
                (Class::Absent, _) => continue,
                (Class::Unsigned | Class::Signed, number) => number,
                _ => Self::of_text(unit.entries.block(entry, field).unwrap_or_default()),
            };
            self.add(value.rotate_left(8) ^ field as u64);
        }
    }

    #[inline(always)]
    pub(super) fn add_name(&mut self, unit: &Unit<'_>, entry: &Entry) -> Result<(), Fault> {
        match entry.raw(Field::Name) {
            (Class::StringOffset, offset) if unit.info.object.has_merged_strings => {
                self.add(offset << 2 | unit.info.object.purpose as u64);
                Ok(())
            }
            _ => self.add_text(unit, entry),
        }
    }

    fn add_text(&mut self, unit: &Unit<'_>, entry: &Entry) -> Result<(), Fault> {
        self.add(Self::of_text(unit.bytes(entry, Field::Name)?.unwrap_or_default()));
        Ok(())
    }
}

impl Node<'_> {
    /// Whether it defines a record that can be told from others only by its members.
    pub(super) fn is_unnamed_c_record(&self) -> bool {
        let entry = &self.entry;
        let is_unnamed = !entry.has(Field::Name) && !entry.has(Field::Counterpart);
        is_unnamed && entry.defines_record() && self.unit.language.has_c_declarations()
    }
}

impl<'a> Navigator<'a> {
    pub(super) fn fingerprint(&mut self, id: EntryId, usage: Use) -> Result<u64, Fault> {
        self.remembered(id, usage, 0)
    }

    #[inline]
    fn remembered(&mut self, id: EntryId, usage: Use, depth: usize) -> Result<u64, Fault> {
        match self.memo.claim(id, usage) {
            Some(UNFINISHED) => Err(Fault::new("a type contains itself, or one that is damaged")),
            Some(known) => Ok(known),
            None if depth > MAX_DEPTH => Err(Fault::too_deep()),
            None => {
                let fingerprint = self.compute(id, usage, depth + 1)?.0.max(UNFINISHED + 1);
                *self.memo.slot(id, usage, || ()) = fingerprint;
                Ok(fingerprint)
            }
        }
    }

    #[inline(always)]
    fn referred(
        &mut self,
        unit: &Unit<'a>,
        entry: &Entry,
        field: Field,
        usage: Use,
        depth: usize,
    ) -> Result<u64, Fault> {
        unit.reference(entry, field)?.map_or(Ok(0), |id| self.remembered(id, usage, depth))
    }

    fn compute(&mut self, id: EntryId, usage: Use, depth: usize) -> Result<Hash, Fault> {
        let mut node = Node::blank(self.unit(id.unit)?);
        self.read_into(id, &mut node)?;
        let (unit, entry) = (&*node.unit, &node.entry);
        // A class may be declared as a struct.
        let tag = if entry.tag == gimli::DW_TAG_class_type {
            gimli::DW_TAG_structure_type
        } else {
            entry.tag
        };
        let mut hash = Hash(u64::from(tag.0) << 2 | usage as u64);
        if let (Use::ByValue, Some(dialect)) = (usage, unit.dialect()) {
            hash.add(dialect);
        }
        let mut inner_usage = usage;
        match tag {
            gimli::DW_TAG_namespace | gimli::DW_TAG_subprogram => {
                self.add_qualified_name(&mut hash, &node, usage, depth)?;
                return Ok(hash);
            }
            gimli::DW_TAG_structure_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_typedef => {
                self.add_qualified_name(&mut hash, &node, usage, depth)?;
                let is_described = usage == Use::ByName && node.is_unnamed_c_record();
                if usage != Use::ByValue && !is_described {
                    return Ok(hash);
                }
                if !entry.has(Field::Name) {
                    hash.add_fields(unit, entry, &[Field::Line]);
                }
            }
            // Rust and Go name these in full.
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_subroutine_type
                if unit.names_derived_types() && entry.has(Field::Name) =>
            {
                hash.add_name(unit, entry)?;
                return Ok(hash);
            }
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type
            | gimli::DW_TAG_subroutine_type => inner_usage = Use::ByName,
            gimli::DW_TAG_ptr_to_member_type => {
                inner_usage = Use::ByName;
                hash.add(self.referred(unit, entry, Field::Class, Use::ByName, depth)?);
            }
            _ if entry.has(Field::Name) => hash.add_name(unit, entry)?,
            _ => {}
        }
        hash.add_fields(unit, entry, &[Field::ByteSize, Field::Alignment, Field::Declaration]);
        hash.add_fields(
            unit,
            entry,
            &[Field::Encoding, Field::Vector, Field::Prototyped, Field::BYTE_ORDER],
        );
        hash.add(self.referred(unit, entry, Field::Type, inner_usage, depth)?);
        let is_named_enum = tag == gimli::DW_TAG_enumeration_type && entry.has(Field::Name);
        if entry.has_children && !is_named_enum && (entry.defines_record() || !is_record(tag)) {
            self.add_children(&mut hash, unit, entry, usage, depth)?;
        }
        Ok(hash)
    }

    #[inline]
    fn add_qualified_name(
        &mut self,
        hash: &mut Hash,
        node: &Node<'a>,
        usage: Use,
        depth: usize,
    ) -> Result<(), Fault> {
        if !node.unit.language.has_scopes() && !node.entry.has(Field::Counterpart) {
            return hash.add_name(&node.unit, &node.entry);
        }
        let declaration = self.declaration(node)?;
        let declared = declaration.as_deref().unwrap_or(node);
        let named = if node.entry.has(Field::Name) { node } else { declared };
        match self.name_with_arguments(named, node)? {
            Some(name) => hash.add(Hash::of_text(name.as_bytes())),
            None if usage == Use::ByText => hash.add_text(&named.unit, &named.entry)?,
            None => hash.add_name(&named.unit, &named.entry)?,
        }
        if let Some(scope) = declared.scope() {
            let usage = if usage == Use::ByText { usage } else { Use::AsScope };
            hash.add(self.remembered(scope, usage, depth)?);
        }
        Ok(())
    }

    fn add_children(
        &mut self,
        hash: &mut Hash,
        unit: &Unit<'a>,
        parent: &Entry,
        usage: Use,
        depth: usize,
    ) -> Result<(), Fault> {
        const PLACE: [Field; 2] = [Field::Location, Field::Alignment];
        const BITS: [Field; 4] =
            [Field::BitSize, Field::BitOffset, Field::DataBitOffset, Field::ByteSize];
        let mut children = Children::of(parent);
        while let Some(child) = children.next_of_layout(&unit.entries)? {
            match child.tag {
                gimli::DW_TAG_member if child.flag(Field::Declaration) => continue,
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                    hash.add_name(unit, child)?;
                    hash.add_fields(unit, child, &PLACE);
                    if child.has(Field::BitSize) || child.has(Field::DataBitOffset) {
                        hash.add_fields(unit, child, &BITS);
                    }
                    hash.add(self.referred(unit, child, Field::Type, usage, depth)?);
                }
                gimli::DW_TAG_formal_parameter => {
                    hash.add(self.referred(unit, child, Field::Type, Use::ByName, depth)?);
                }
                gimli::DW_TAG_subrange_type => {
                    hash.add_fields(
                        unit,
                        child,
                        &[Field::Count, Field::LowerBound, Field::UpperBound],
                    );
                }
                gimli::DW_TAG_enumerator => {
                    hash.add_name(unit, child)?;
                    hash.add_fields(unit, child, &[Field::Value]);
                }
                gimli::DW_TAG_variant_part | gimli::DW_TAG_variant if depth <= MAX_DEPTH => {
                    hash.add_fields(unit, child, &[Field::Discriminant]);
                    self.add_children(hash, unit, child, usage, depth + 1)?;
                }
                gimli::DW_TAG_unspecified_parameters => {}
                _ => continue,
            }
            hash.add(child.tag.0.into());
        }
        Ok(())
    }
}
