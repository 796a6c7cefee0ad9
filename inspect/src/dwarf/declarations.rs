//! A further pass, made only on request, that finds each distinct enum and typedef.
//!
//! A kernel repeats its enumerators millions of times, and no report on layout needs them. Like
//! the [`scan`](super::scan), this hashes each where it lies and keeps the first of each hash.

use std::collections::BTreeMap;

use foldhash::HashSet;
use rayon::prelude::*;
use slabfit_layout::diff::Declaration;

use super::attributes::Field;
use super::entry::{Children, is_record};
use super::fingerprint::{Hash, Use};
use super::navigator::{Navigator, Node};
use super::outline::Item;
use super::unit::Unit;
use super::units::{EntryId, Units};
use super::{Fault, lower};

/// Enough for the threads to share the work evenly, and few enough to merge quickly.
const MAX_BATCHES: usize = 32;

/// In the order of the input. What cannot be read is added to `faults`.
pub(super) fn read(units: &Units<'_>, faults: &mut BTreeMap<u32, Fault>) -> Vec<Declaration> {
    let indexes: Vec<u32> = (0..units.list.len() as u32)
        .filter(|&index| units.list[index as usize].is_scanned())
        .collect();
    let batches = indexes.par_chunks(indexes.len().div_ceil(MAX_BATCHES).max(1));
    let batches: Vec<Batch> = batches.map(|indexes| scan(units, indexes)).collect();

    let (mut seen, mut firsts) = (HashSet::default(), Vec::new());
    for batch in batches {
        firsts.extend(batch.firsts.into_iter().filter(|(key, _)| seen.insert(*key)).map(|it| it.1));
        for (unit, fault) in batch.faults {
            faults.entry(unit).or_insert(fault);
        }
    }
    let mut declarations = Vec::new();
    for (id, lowered) in firsts.iter().zip(lower::declarations(units, &firsts)) {
        match lowered {
            Ok(found) => declarations.extend(found),
            Err(fault) => drop(faults.entry(id.unit).or_insert(fault)),
        }
    }
    declarations
}

#[derive(Default)]
struct Batch {
    /// The hash and the place of each that is distinct within the batch.
    firsts: Vec<(u64, EntryId)>,
    faults: Vec<(u32, Fault)>,
}

fn scan(units: &Units<'_>, indexes: &[u32]) -> Batch {
    let mut navigator = Navigator::new(units);
    let (mut seen, mut batch) = (HashSet::default(), Batch::default());
    for &index in indexes {
        // The scan has reported a unit that does not open.
        let Ok(unit) = navigator.enter(index) else { continue };
        batch.faults.extend(unit.outline().fault.clone().map(|fault| (index, fault)));
        for item in &unit.outline().items {
            let id = EntryId { unit: index, offset: item.offset };
            let key = match item.tag {
                gimli::DW_TAG_enumeration_type => enum_key(&mut navigator, id),
                gimli::DW_TAG_typedef if !is_in_template(&unit, item) => {
                    typedef_key(&mut navigator, id)
                }
                _ => continue,
            };
            match key {
                Ok(key) if seen.insert(key) => batch.firsts.push((key, id)),
                Ok(_) => {}
                Err(fault) => batch.faults.push((index, fault)),
            }
        }
    }
    batch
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
    if let Some(aliased) = navigator.node(id)?.reference(Field::Type)? {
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
