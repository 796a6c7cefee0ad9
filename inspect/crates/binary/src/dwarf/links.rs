//! Units that stand for others: skeletons of split units, and importers of dwz's partial units.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use gimli::UnitType;
use rayon::prelude::*;

use super::Fault;
use super::attributes::Field;
use super::unit::Unit;
use super::units::{UnitInfo, Units};
use crate::error::Error;
use crate::object::{Locator, Object, Purpose};

/// A unit whose content is in a `.dwo` or `.dwp` file.
pub(super) struct Skeleton {
    pub(super) unit: u32,
    pub(super) id: u64,
    file: PathBuf,
    compiled_in: PathBuf,
}

pub(super) fn skeletons(units: &Units<'_>) -> Vec<Skeleton> {
    /// A DWARF 4 skeleton with no code, and so no address table, is only a root entry.
    const BARE_SKELETON_SIZE: usize = 256;
    let may_be_skeleton = |info: &UnitInfo<'_>| match info.kind {
        UnitType::Skeleton(_) => true,
        UnitType::Compilation
            if info.encoding.version < 5 && info.object.purpose == Purpose::Main =>
        {
            info.object.has_address_table || info.data.len() < BARE_SKELETON_SIZE
        }
        _ => false,
    };
    let skeleton = |(index, _): (usize, _)| {
        let unit = Unit::open(units, index as u32).ok()?;
        let path = |field| unit.root_text(field).map(|text| PathBuf::from(text.into_owned()));
        Some(Skeleton {
            unit: unit.index,
            id: unit.split_id()?,
            file: path(Field::SPLIT_NAME)?,
            compiled_in: path(Field::DIRECTORY).unwrap_or_default(),
        })
    };
    units
        .list
        .iter()
        .enumerate()
        .filter(|(_, info)| may_be_skeleton(info))
        .filter_map(skeleton)
        .collect()
}

/// The files that hold the skeletons' units, and an error for each that is missing.
pub(super) fn split_objects(
    path: &Path,
    debug_dirs: &[PathBuf],
    objects: &[Object],
    skeletons: &[Skeleton],
) -> (Vec<Object>, Vec<Error>) {
    if skeletons.is_empty() {
        return (Vec::new(), Vec::new());
    }
    let mut present: HashSet<u64> = objects.iter().flat_map(split_ids).collect();
    let locator = Locator::new(path, debug_dirs);
    let (mut found, mut package_tried) = (Vec::new(), Vec::new());
    match locator.package() {
        Ok(package) => {
            let ids = split_ids(&package);
            let wanted: HashSet<u64> = skeletons.iter().map(|skeleton| skeleton.id).collect();
            // A stale package would add the old types of each unit that has changed since.
            if ids.iter().any(|id| wanted.contains(id))
                && (ids.is_subset(&wanted) || wanted.is_subset(&ids))
            {
                present.extend(ids);
                found.push(package);
            } else {
                let reason = "it is from another build: its ids do not match";
                package_tried.push((PathBuf::from(package.label), reason.to_owned()));
            }
        }
        Err(tried) => package_tried = tried,
    }

    let absent: Vec<&Skeleton> =
        skeletons.iter().filter(|skeleton| present.insert(skeleton.id)).collect();
    let load = |skeleton: &&Skeleton| {
        let is_match = |object: &Object| split_ids(object).contains(&skeleton.id);
        locator.split_unit(&skeleton.file, &skeleton.compiled_in, is_match).map_err(|mut tried| {
            tried.extend_from_slice(&package_tried);
            Error::missing_companion(path.display(), skeleton.file.display(), &tried)
        })
    };
    let mut missing = Vec::new();
    for outcome in absent.par_iter().map(load).collect::<Vec<_>>() {
        match outcome {
            Ok(object) => found.push(object),
            Err(error) => missing.push(error),
        }
    }
    (found, missing)
}

fn split_ids(object: &Object) -> HashSet<u64> {
    let mut units = Units::default();
    if object.purpose == Purpose::Split {
        units.add(object);
    }
    let id = |(index, info): (usize, &UnitInfo<'_>)| match info.kind {
        UnitType::SplitCompilation(id) => Some(id.0),
        UnitType::Compilation => Unit::open(&units, index as u32).ok()?.split_id(),
        _ => None,
    };
    units.list.iter().enumerate().filter_map(id).collect()
}

/// Gives each partial unit the language of the first unit that imports it. A shared dwz file also
/// has units for other binaries; they get none, and so are not scanned.
pub(super) fn follow_imports(units: &mut Units<'_>) {
    if !has_partial_units(units) {
        return;
    }
    let mut pending: VecDeque<u32> = (0..units.list.len() as u32)
        .filter(|&index| units.list[index as usize].is_scanned() && !is_partial(units, index))
        .collect();
    while let Some(index) = pending.pop_front() {
        // A unit that cannot be read is reported by the scan.
        let Ok((language, imports)) =
            Unit::open(units, index).and_then(|unit| Ok((unit.language, imports(&unit)?)))
        else {
            continue;
        };
        for imported in imports {
            let inherited = &mut units.list[imported as usize].inherited_language;
            if inherited.is_none() {
                *inherited = Some(language);
                pending.push_back(imported);
            }
        }
    }
}

/// dwz puts them first, or in a file of their own.
pub(super) fn has_partial_units(units: &Units<'_>) -> bool {
    units.list.iter().any(|info| info.object.purpose == Purpose::Supplement)
        || (!units.list.is_empty() && is_partial(units, 0))
}

fn is_partial(units: &Units<'_>, index: u32) -> bool {
    Unit::open(units, index).is_ok_and(|unit| unit.root.tag == gimli::DW_TAG_partial_unit)
}

fn imports(unit: &Unit<'_>) -> Result<Vec<u32>, Fault> {
    let mut imports = Vec::new();
    let mut children = super::entry::Children::of(&unit.root);
    while let Some(child) = children.next(&unit.entries)?
        && child.tag == gimli::DW_TAG_imported_unit
    {
        imports.extend(unit.reference(child, Field::Type)?.map(|root| root.unit));
    }
    Ok(imports)
}
