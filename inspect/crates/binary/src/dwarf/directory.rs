//! Every type name in the input, gathered only when a name was not found, to say why.

use foldhash::HashSet;
use rayon::prelude::*;
use slabfit_layout::Language;

use super::Fault;
use super::attributes::Field;
use super::entry::is_record;
use super::fingerprint::Use;
use super::navigator::{Navigator, Node, Resolved};
use super::units::{EntryId, Units};
use crate::catalog::OtherName;

pub(super) fn all_names(units: &Units<'_>) -> Vec<(String, OtherName)> {
    let indexes: Vec<u32> = (0..units.list.len() as u32)
        .filter(|&index| units.list[index as usize].is_scanned())
        .collect();
    let share = indexes.len().div_ceil(rayon::current_num_threads()).max(1);
    let mut names: Vec<_> =
        indexes.par_chunks(share).flat_map_iter(|indexes| names_in(units, indexes)).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// Damage is passed over, because the scan has already reported it.
fn names_in(units: &Units<'_>, indexes: &[u32]) -> Vec<(String, OtherName)> {
    let mut navigator = Navigator::new(units);
    let (mut seen, mut names) = (HashSet::default(), Vec::new());
    for &index in indexes {
        let Ok(unit) = navigator.enter(index) else { continue };
        let outline = unit.outline();
        for item in &outline.items {
            let is_in_record = outline.scope(item).is_some_and(|scope| is_record(scope.tag));
            if (is_in_record && item.tag == gimli::DW_TAG_typedef)
                || matches!(item.tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_namespace)
            {
                continue;
            }
            let id = EntryId { unit: index, offset: item.offset };
            let is_variant = is_in_record && unit.language == Language::Rust;
            if let Ok(Some((name, what))) = describe_once(&mut navigator, id, &mut seen) {
                names.push((name, if is_variant { OtherName::Variant } else { what }));
            }
        }
    }
    names
}

fn describe_once(
    navigator: &mut Navigator<'_>,
    id: EntryId,
    seen: &mut HashSet<(u64, bool)>,
) -> Result<Option<(String, OtherName)>, Fault> {
    let target = navigator.resolve(id)?.map(|resolved| resolved.target);
    let is_defined = target.as_ref().is_some_and(|target| target.entry.defines_record());
    if !seen.insert((navigator.fingerprint(id, Use::ByName)?, is_defined)) {
        return Ok(None);
    }
    let what = match target {
        Some(_) if is_defined => OtherName::Record,
        Some(target) if is_record(target.entry.tag) => OtherName::OnlyDeclared,
        Some(target) => {
            pointee(navigator, &target)?.map_or(OtherName::NotARecord, OtherName::PointerTo)
        }
        None => OtherName::NotARecord,
    };
    let node = navigator.node(id)?;
    Ok(navigator.qualified_name(&node)?.map(|name| (name, what)))
}

/// The name of the record that `node` points to, if it is such a pointer.
fn pointee<'a>(navigator: &mut Navigator<'a>, node: &Node<'a>) -> Result<Option<String>, Fault> {
    let to = node.reference(Field::Type)?.filter(|_| node.entry.tag == gimli::DW_TAG_pointer_type);
    match to.map(|to| navigator.resolve(to)).transpose()?.flatten() {
        Some(Resolved { target, last_typedef }) if is_record(target.entry.tag) => {
            let named = last_typedef.map_or(Ok(target), |typedef| navigator.node(typedef))?;
            navigator.qualified_name(&named)
        }
        _ => Ok(None),
    }
}
