//! The DWARF of a linked ELF file, with the sections that say where its variables are.

use std::path::{Path, PathBuf};

use gimli::SectionId;
use rayon::prelude::*;

use super::{Bytes, DebugInfo, Object, Purpose, SectionKind, debug_info, elf};
use crate::catalog::Catalog;
use crate::error::Error;

/// A read of types alone never decompresses these.
const ABOUT_PLACES: [SectionId; 5] = [
    SectionId::DebugAddr,
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
];

/// One file's DWARF sections, decompressed.
#[derive(Default)]
pub(crate) struct Sections(Vec<(SectionId, Bytes)>);

/// The debug info of an executable or a shared library.
pub struct LinkedDwarf {
    pub(crate) main: Sections,
    /// What dwz moved to a file that several binaries share.
    pub(crate) supplement: Option<Sections>,
    /// What is in `.dwo` or `.dwp` files.
    pub(crate) split: Vec<Sections>,
    /// All of those, as a read of layouts has them.
    pub(crate) objects: Vec<Object>,
    /// An error for each `.dwo` file that was not found.
    pub missing: Vec<Error>,
}

impl Sections {
    pub(crate) fn get(&self, wanted: SectionId) -> &[u8] {
        self.0.iter().find(|(id, _)| *id == wanted).map_or(&[], |(_, bytes)| bytes)
    }

    /// A `.dwo` can have a section of units for each type, and then yields a set for each.
    fn of(object: &Object) -> Vec<Self> {
        let is_split = object.purpose == Purpose::Split;
        let load = |&id: &SectionId| {
            let name = if is_split { id.dwo_name()? } else { id.name() };
            Some((id, elf::section(&object.file, name)?))
        };
        let mut all: Vec<_> = ABOUT_PLACES.par_iter().filter_map(load).collect();
        all.extend(object.sections.iter().map(|(kind, bytes)| (id_of(*kind), bytes.clone())));
        if !is_split || !object.section(SectionKind::CuIndex).is_empty() {
            return vec![Self(all)];
        }
        let (units, shared): (Vec<_>, Vec<_>) = all
            .into_iter()
            .partition(|(id, _)| matches!(id, SectionId::DebugInfo | SectionId::DebugTypes));
        units.into_iter().map(|units| Self([&shared[..], &[units]].concat())).collect()
    }
}

fn id_of(kind: SectionKind) -> SectionId {
    match kind {
        SectionKind::Info => SectionId::DebugInfo,
        SectionKind::Types => SectionId::DebugTypes,
        SectionKind::Abbrev => SectionId::DebugAbbrev,
        SectionKind::Str => SectionId::DebugStr,
        SectionKind::StrOffsets => SectionId::DebugStrOffsets,
        SectionKind::Line => SectionId::DebugLine,
        SectionKind::LineStr => SectionId::DebugLineStr,
        SectionKind::CuIndex => SectionId::DebugCuIndex,
        SectionKind::TuIndex => SectionId::DebugTuIndex,
    }
}

/// Finds it just as a read of layouts does.
pub fn linked_dwarf(
    path: &Path,
    file: &Bytes,
    debug_dirs: &[PathBuf],
) -> Result<LinkedDwarf, Error> {
    let mut objects = objects(path, file, debug_dirs)?;
    let (split, missing) = crate::dwarf::split_objects(path, debug_dirs, &objects);
    objects.extend(split);
    let all =
        |purpose| objects.iter().filter(move |it| it.purpose == purpose).flat_map(Sections::of);
    let (main, supplement) = (all(Purpose::Main).next(), all(Purpose::Supplement).next());
    let split = all(Purpose::Split).collect();
    Ok(LinkedDwarf { main: main.unwrap_or_default(), supplement, split, objects, missing })
}

/// The file with a binary's debug info, which has the symbols that were stripped from the binary.
pub fn debug_file(path: &Path, file: &Bytes, debug_dirs: &[PathBuf]) -> Option<Bytes> {
    Some(objects(path, file, debug_dirs).ok()?.into_iter().next()?.file)
}

fn objects(path: &Path, file: &Bytes, debug_dirs: &[PathBuf]) -> Result<Vec<Object>, Error> {
    match debug_info(path, file, debug_dirs, &mut Catalog::default())? {
        DebugInfo::Dwarf(objects) => Ok(objects),
        DebugInfo::Btf(_) => Err(Error::no_debug_info(path.display(), &[])),
    }
}
