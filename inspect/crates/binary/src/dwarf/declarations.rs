//! Finds each distinct enum and typedef, if they are asked for.
//!
//! A kernel repeats its enumerators millions of times, and no report on layout needs them. As with
//! records, the [`scan`](super::scan) hashes each where it lies and keeps the first of each hash.

use slabfit_layout::diff::Declaration;

use super::attributes::Field;
use super::entry::{Children, is_record};
use super::fingerprint::{Hash, Use};
use super::navigator::{Navigator, Node};
use super::outline::Item;
use super::scan::Sightings;
use super::unit::Unit;
use super::units::{EntryId, Units};
use super::{Fault, lower};

/// Notes those of one unit, by the general path.
pub(super) fn scan_unit(navigator: &mut Navigator<'_>, unit: &Unit<'_>, found: &mut Sightings) {
    for item in &unit.outline().items {
        let id = EntryId { unit: unit.index, offset: item.offset };
        let key = match item.tag {
            gimli::DW_TAG_enumeration_type => enum_key(navigator, id),
            gimli::DW_TAG_typedef if !is_in_template(unit, item) => typedef_key(navigator, id),
            _ => continue,
        };
        match key {
            Ok(key) => {
                found.declarations.entry(key).or_insert(id);
            }
            Err(fault) => {
                found.faults.entry(unit.index).or_insert(fault);
            }
        }
    }
}

/// Builds those that the scan found, in the order of the input.
pub(super) fn build(units: &Units<'_>, found: &mut Sightings) -> Vec<Declaration> {
    let mut ids: Vec<EntryId> = found.declarations.values().copied().collect();
    ids.sort_unstable();
    let mut declarations = Vec::new();
    for (id, lowered) in ids.iter().zip(lower::declarations(units, found, &ids)) {
        match lowered {
            Ok(declared) => declarations.extend(declared),
            Err(fault) => {
                found.faults.entry(id.unit).or_insert(fault);
            }
        }
    }
    declarations
}

/// Templates have countless member typedefs, which follow from the arguments in their names.
fn is_in_template(unit: &Unit<'_>, item: &Item) -> bool {
    let class = unit.outline().scope(item).filter(|scope| is_record(scope.tag));
    let entry = class.and_then(|class| unit.entries.read(class.offset as usize).ok());
    let name = entry.and_then(|entry| unit.bytes(&entry, Field::Name).ok().flatten());
    name.is_some_and(|name| name.contains(&b'<'))
}

fn enum_key(navigator: &mut Navigator<'_>, id: EntryId) -> Result<u64, Fault> {
    let mut hash = Hash(navigator.fingerprint(id, Use::ByName)?);
    add_enumerators(&mut hash, &navigator.node(id)?)?;
    Ok(hash.0)
}

fn typedef_key(navigator: &mut Navigator<'_>, id: EntryId) -> Result<u64, Fault> {
    let mut hash = Hash(navigator.fingerprint(id, Use::ByName)?);
    let typedef = navigator.node(id)?;
    hash.add_fields(&typedef.unit, &typedef.entry, &[Field::Alignment]);
    if let Some(aliased) = typedef.reference(Field::Type)? {
        hash.add(navigator.fingerprint(aliased, Use::ByName)?);
        let aliased = navigator.node(aliased)?;
        // The typedef is the name of such an enum, and so stands for its values too.
        if aliased.entry.tag == gimli::DW_TAG_enumeration_type && !aliased.entry.has(Field::Name) {
            add_enumerators(&mut hash, &aliased)?;
        }
    }
    Ok(hash.0)
}

fn add_enumerators(hash: &mut Hash, node: &Node<'_>) -> Result<(), Fault> {
    hash.add_fields(&node.unit, &node.entry, &[Field::ByteSize]);
    let mut children = Children::of(&node.entry);
    while let Some(child) = children.next(&node.unit.entries)? {
        hash.add_name(&node.unit, child)?;
        hash.add_fields(&node.unit, child, &[Field::Value]);
    }
    Ok(())
}
