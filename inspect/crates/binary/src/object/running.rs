//! The DWARF of a linked ELF file, with the sections that say where its variables are.

use std::path::{Path, PathBuf};

use gimli::SectionId;
use rayon::prelude::*;

use super::locate::Locator;
use super::{Bytes, Object, Purpose, SectionKind, elf, parse_binary};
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

    fn about_types(object: &Object) -> Self {
        let with_id = |(kind, bytes): &(SectionKind, Bytes)| {
            let (id, _) = ABOUT_TYPES.iter().find(|(_, other)| other == kind)?;
            Some((*id, bytes.clone()))
        };
        Self(object.sections.iter().filter_map(with_id).collect())
    }
}

/// The debug info of an executable or a shared library.
pub struct LinkedDwarf {
    pub main: Sections,
    /// What dwz moved to a file that several binaries share.
    pub supplement: Option<Sections>,
}

/// Reads it from the file itself or from its separate debug file.
pub fn linked_dwarf(path: &Path, debug_dirs: &[PathBuf]) -> Result<LinkedDwarf, Error> {
    let open = |path: &Path| Bytes::open(path).map_err(|error| Error::io(path, &error));
    let label = path.display().to_string();
    let mut bytes = open(path)?;
    let (mut binary, format) = parse_binary(&label, &bytes)?;
    let mut debug_path = path.to_owned();
    if !binary.objects.iter().any(Object::has_units) {
        let found = Locator::new(path, debug_dirs).debug_file(&binary, format);
        (debug_path, binary) = found.map_err(|tried| Error::no_debug_info(&label, &tried))?;
        bytes = open(&debug_path)?;
    }

    let object = binary.objects.iter().find(|object| object.purpose == Purpose::Main);
    let mut main = object.map(Sections::about_types).unwrap_or_default();
    let load = |id: &SectionId| Some((*id, elf::section(&bytes, id.name())?));
    main.0.par_extend(ABOUT_PLACES.par_iter().filter_map(load));

    let mut supplement = None;
    if let Some((name, id)) = &binary.supplement {
        let objects = Locator::new(&debug_path, debug_dirs).supplement(name, id)?;
        supplement = objects.first().map(Sections::about_types);
    }
    Ok(LinkedDwarf { main, supplement })
}
