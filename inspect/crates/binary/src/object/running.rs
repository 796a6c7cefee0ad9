//! The DWARF of a linked ELF file, with the sections that say where its variables are.

use std::path::{Path, PathBuf};

use gimli::SectionId;
use rayon::prelude::*;

use super::{Bytes, DebugInfo, Object, Purpose, SectionKind, debug_info, elf};
use crate::catalog::Catalog;
use crate::error::Error;

const ABOUT_TYPES: [(SectionId, SectionKind); 7] = [
    (SectionId::DebugInfo, SectionKind::Info),
    (SectionId::DebugTypes, SectionKind::Types),
    (SectionId::DebugAbbrev, SectionKind::Abbrev),
    (SectionId::DebugStr, SectionKind::Str),
    (SectionId::DebugStrOffsets, SectionKind::StrOffsets),
    (SectionId::DebugLine, SectionKind::Line),
    (SectionId::DebugLineStr, SectionKind::LineStr),
];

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
pub struct Sections(Vec<(SectionId, Bytes)>);

impl Sections {
    pub fn get(&self, wanted: SectionId) -> &[u8] {
        self.0.iter().find(|(id, _)| *id == wanted).map_or(&[], |(_, bytes)| bytes)
    }

    fn of(object: &Object) -> Self {
        let with_id = |(kind, bytes): &(SectionKind, Bytes)| {
            let (id, _) = ABOUT_TYPES.iter().find(|(_, other)| other == kind)?;
            Some((*id, bytes.clone()))
        };
        let mut sections: Vec<_> = object.sections.iter().filter_map(with_id).collect();
        let load = |id: &SectionId| Some((*id, elf::section(&object.file, id.name())?));
        sections.par_extend(ABOUT_PLACES.par_iter().filter_map(load));
        Self(sections)
    }
}

/// The debug info of an executable or a shared library.
pub struct LinkedDwarf {
    pub main: Sections,
    /// What dwz moved to a file that several binaries share.
    pub supplement: Option<Sections>,
}

/// Finds it just as a read of layouts does.
pub fn linked_dwarf(
    path: &Path,
    file: &Bytes,
    debug_dirs: &[PathBuf],
) -> Result<LinkedDwarf, Error> {
    let objects = objects(path, file, debug_dirs)?;
    let find = |purpose| objects.iter().find(|object| object.purpose == purpose).map(Sections::of);
    let main = find(Purpose::Main).unwrap_or_default();
    Ok(LinkedDwarf { main, supplement: find(Purpose::Supplement) })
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
