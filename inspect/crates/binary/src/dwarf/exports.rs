//! What a unit's exported functions and variables say about its types, if declarations are wanted.
//!
//! A record that such a function passes by value cannot gain a member, an unnamed record in such a
//! variable has nothing else that leads to it, and a class that such a function reaches and that no
//! unit describes cannot be compared. The functions themselves are not kept.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use slabfit_layout::Language;
use slabfit_layout::names::{is_standard_class, is_standard_template};

use super::attributes::Field;
use super::entry::{Children, is_record};
use super::fingerprint::{Hash, Use};
use super::navigator::{Navigator, Node};
use super::scan::Sightings;
use super::unit::Unit;
use super::units::EntryId;
use super::{Fault, MAX_DEPTH};

#[derive(Default)]
pub(super) struct Exports {
    /// By [`record_key`]: the first function that passes the record by value, and its name.
    passers: HashMap<u64, (EntryId, String)>,
    /// The C++ classes that some unit reaches and only declares. Another may define them.
    pub(super) declared_classes: BTreeSet<String>,
}

impl Exports {
    pub(super) fn merge(&mut self, other: Self) {
        for (key, passer) in other.passers {
            if self.passers.get(&key).is_none_or(|kept| passer < *kept) {
                self.passers.insert(key, passer);
            }
        }
        self.declared_classes.extend(other.declared_classes);
    }

    /// The name of a function that passes this definition by value.
    pub(super) fn passer(
        &self,
        record: &Node<'_>,
        name: Option<&str>,
    ) -> Result<Option<&str>, Fault> {
        if self.passers.is_empty() {
            return Ok(None);
        }
        let defined = self.passers.get(&record_key(record, name)?);
        let declared = || self.passers.get(&Hash::of_text(name?.as_bytes()));
        Ok(defined.or_else(declared).map(|(_, function)| function.as_str()))
    }
}

/// Equal for all the copies of a record that are later merged, which their fingerprints are not.
/// That of a mere declaration is the hash of its name.
fn record_key(record: &Node<'_>, name: Option<&str>) -> Result<u64, Fault> {
    let (unit, entry) = (&record.unit, &record.entry);
    let mut hash = Hash(Hash::of_text(name.unwrap_or_default().as_bytes()));
    if entry.defines_record() {
        hash.add_fields(unit, entry, &[Field::ByteSize]);
        let mut children = Children::of(entry);
        while let Some(child) = children.next_of_layout(&unit.entries)? {
            if child.tag == gimli::DW_TAG_member
                && !child.flag(Field::Declaration)
                && !child.flag(Field::Artificial)
            {
                hash.add(Hash::of_text(unit.bytes(child, Field::Name)?.unwrap_or_default()));
            }
        }
    }
    if name.is_none() {
        hash.add_fields(unit, entry, &[Field::Line]);
    }
    Ok(hash.0)
}

pub(super) fn scan_unit<'a>(
    navigator: &mut Navigator<'a>,
    unit: &Unit<'a>,
    found: &mut Sightings,
) -> Result<(), Fault> {
    if !unit.language.has_c_declarations() || !unit.root.has_children {
        return Ok(());
    }
    let mut scanner = Scanner { navigator, found, seen: HashSet::default() };
    let (entries, mut at) = (&unit.entries, unit.root.end);
    while at < entries.data.len() {
        let (shape, end) = entries.skip(at)?;
        let offset = std::mem::replace(&mut at, end) as u32;
        let Some(shape) = shape.filter(|shape| shape.tag != gimli::DW_TAG_namespace) else {
            continue;
        };
        if matches!(shape.tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_variable) {
            scanner.visit(EntryId { unit: unit.index, offset })?;
        }
        if shape.has_children {
            at = entries
                .stated_sibling(shape, end)
                .map_or_else(|| entries.after_children(end), Ok)?;
        }
    }
    Ok(())
}

struct Scanner<'s, 'a> {
    navigator: &'s mut Navigator<'a>,
    found: &'s mut Sightings,
    /// The types that this unit has led to, and how.
    seen: HashSet<(EntryId, Use)>,
}

impl<'a> Scanner<'_, 'a> {
    fn visit(&mut self, id: EntryId) -> Result<(), Fault> {
        let definition = self.navigator.node(id)?;
        if definition.entry.flag(Field::Declaration) {
            return Ok(());
        }
        let declaration = self.navigator.declaration(&definition)?;
        // Either of the two may have any attribute.
        let entries: Vec<&Node> = [&definition].into_iter().chain(declaration.as_deref()).collect();
        if !is_exported(&entries)? {
            return Ok(());
        }
        let mut types = Vec::new();
        for node in entries {
            types.extend(node.reference(Field::Type)?);
            let mut children = Children::of(&node.entry);
            while let Some(child) = children.next(&node.unit.entries)? {
                if child.tag == gimli::DW_TAG_formal_parameter {
                    types.extend(node.unit.reference(child, Field::Type)?);
                }
            }
        }
        match types.first() {
            Some(&ty) if definition.entry.tag == gimli::DW_TAG_variable => {
                self.note_variable(&definition, ty)
            }
            _ => self.follow(&definition, types),
        }
    }

    fn note_variable(&mut self, variable: &Node<'a>, ty: EntryId) -> Result<(), Fault> {
        let mut node = self.navigator.node(ty)?;
        for _ in 0..MAX_DEPTH {
            match node.reference(Field::Type)? {
                Some(inner) if node.entry.tag != gimli::DW_TAG_typedef => {
                    node = self.navigator.node(inner)?
                }
                _ => break,
            }
        }
        if node.is_unnamed_c_record() {
            let name = self.navigator.qualified_name(variable)?.unwrap_or_default();
            let mut hash = Hash(Hash::of_text(name.as_bytes()));
            hash.add(self.navigator.fingerprint(ty, Use::ByName)?);
            self.found.declarations.entry(hash.0).or_insert(variable.id());
        }
        Ok(())
    }

    /// Goes through all that the function passes by value, and in C++ through pointers too.
    fn follow(&mut self, function: &Node<'a>, types: Vec<EntryId>) -> Result<(), Fault> {
        // A library exports the instances that it uses, but they are no part of its interface.
        let name = self.navigator.qualified_name(function)?.unwrap_or_default();
        if is_standard_template(&name) {
            return Ok(());
        }
        let mut pending: Vec<_> = types.into_iter().map(|id| (id, Use::ByValue)).collect();
        while let Some((id, usage)) = pending.pop() {
            if !self.seen.insert((id, usage)) {
                continue;
            }
            let node = self.navigator.node(id)?;
            match node.entry.tag {
                tag if is_record(tag) => {
                    self.note_record((function.id(), &name), &node, usage)?;
                    let mut children = Children::of(&node.entry);
                    while let Some(child) = children.next_of_layout(&node.unit.entries)? {
                        let is_part =
                            matches!(child.tag, gimli::DW_TAG_member | gimli::DW_TAG_inheritance);
                        if is_part && !child.flag(Field::Declaration) {
                            pending.extend(
                                node.unit.reference(child, Field::Type)?.map(|id| (id, usage)),
                            );
                        }
                    }
                }
                gimli::DW_TAG_pointer_type
                | gimli::DW_TAG_reference_type
                | gimli::DW_TAG_rvalue_reference_type
                | gimli::DW_TAG_ptr_to_member_type => {
                    let target = node
                        .reference(Field::Type)?
                        .filter(|_| node.unit.language == Language::Cpp);
                    pending.extend(target.map(|id| (id, Use::ByName)));
                }
                _ => pending.extend(node.reference(Field::Type)?.map(|id| (id, usage))),
            }
        }
        Ok(())
    }

    fn note_record(
        &mut self,
        (function, function_name): (EntryId, &str),
        record: &Node<'a>,
        usage: Use,
    ) -> Result<(), Fault> {
        let is_defined = record.entry.defines_record();
        if is_defined && usage != Use::ByValue {
            return Ok(());
        }
        let name = self.navigator.qualified_name(record)?;
        let exports = &mut self.found.exports;
        if usage == Use::ByValue
            && let Entry::Vacant(slot) = exports.passers.entry(record_key(record, name.as_deref())?)
        {
            slot.insert((function, function_name.to_owned()));
        }
        // The C library's opaque structs have reserved names.
        let is_own = |name: &String| !name.starts_with('_') && !is_standard_class(name);
        exports.declared_classes.extend(name.filter(|name| !is_defined && is_own(name)));
        Ok(())
    }
}

/// Takes a definition and then any declaration of it. Without a symbol table, all that is external
/// counts.
fn is_exported(entries: &[&Node<'_>]) -> Result<bool, Fault> {
    if !entries.iter().any(|node| node.entry.flag(Field::EXTERNAL)) {
        return Ok(false);
    }
    let info = entries[0].unit.info;
    let Some(symbols) = info.file.exported_symbols.get_or_init(|| info.object.exported_symbols())
    else {
        return Ok(true);
    };
    for field in [Field::LINKAGE_NAME, Field::Name] {
        for node in entries {
            if let Some(name) = node.unit.bytes(&node.entry, field)? {
                return Ok(symbols.contains(name));
            }
        }
    }
    Ok(false)
}
