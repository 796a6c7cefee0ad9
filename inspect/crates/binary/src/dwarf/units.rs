//! The table of every unit in the input, built from their headers alone.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use gimli::{Encoding, EndianSlice, IndexSectionId, RunTimeEndian, UnitHeader, UnitType};
use slabfit_layout::Language;

use super::Fault;
use super::outline::Outline;
use super::shapes::Shapes;
use super::unit::Mangling;
use crate::object::abi::Build;
use crate::object::{Object, Purpose, SectionKind};

pub(super) type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

type LazyShapes = OnceLock<Result<Arc<Shapes>, Fault>>;

/// The place of an entry. Their order is the order of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct EntryId {
    pub(super) unit: u32,
    pub(super) offset: u32,
}

pub(super) struct UnitInfo<'a> {
    pub(super) object: &'a Object,
    /// Units in one section have the same number here.
    section: usize,
    /// The section that references by offset lead into.
    info_section: usize,
    pub(super) section_offset: usize,
    pub(super) data: &'a [u8],
    pub(super) root: usize,
    pub(super) encoding: Encoding,
    pub(super) kind: UnitType<usize>,
    abbreviations: &'a [u8],
    /// Set where several units use one table, so that it is compiled once.
    shared_shapes: Option<Arc<LazyShapes>>,
    /// Kept by the scan where lowering will need it again.
    pub(super) outline: OnceLock<Arc<Outline>>,
    pub(super) string_offsets: &'a [u8],
    pub(super) line_tables: &'a [u8],
    /// A partial unit has no language but that of the units that import it.
    pub(super) inherited_language: Option<Language>,
    pub(super) file: Arc<FileFacts>,
}

/// What is found out once for all the units of an object, and only if it is needed.
#[derive(Default)]
pub(super) struct FileFacts {
    pub(super) first_unit: usize,
    /// For type units and partial units, which do not name their compiler.
    pub(super) build: OnceLock<Build>,
    pub(super) mangling: OnceLock<Option<Mangling>>,
    pub(super) exported_symbols: OnceLock<Option<HashSet<Vec<u8>>>>,
}

impl UnitInfo<'_> {
    pub(super) fn shapes(&self, reads_variables: bool) -> Result<Arc<Shapes>, Fault> {
        let compile =
            || Shapes::compile(self.abbreviations, self.encoding, reads_variables).map(Arc::new);
        self.shared_shapes
            .as_ref()
            .map_or_else(compile, |shared| shared.get_or_init(compile).clone())
    }

    /// Whether the unit's types count as the input's own.
    pub(super) fn is_scanned(&self) -> bool {
        self.object.purpose != Purpose::Supplement || self.inherited_language.is_some()
    }
}

#[derive(Default)]
pub(super) struct Units<'a> {
    pub(super) list: Vec<UnitInfo<'a>>,
    by_signature: HashMap<u64, EntryId>,
    /// The skeleton unit for each split unit's id. It has the unit's file names.
    pub(super) skeletons: HashMap<u64, u32>,
    pub(super) supplement_strings: &'a [u8],
    supplement_section: Option<usize>,
    section_count: usize,
    current_file: Arc<FileFacts>,
    /// List no more units than this.
    pub(super) limit: Option<usize>,
    /// Whether the attributes of variables are decoded, which only exports need.
    pub(super) reads_variables: bool,
    /// Why parts of the input could not be listed.
    pub(super) losses: Vec<String>,
}

impl<'a> Units<'a> {
    pub(super) fn add(&mut self, object: &'a Object) {
        let first_unit = self.list.len();
        self.current_file = Arc::new(FileFacts { first_unit, ..FileFacts::default() });
        let info_index = object.sections.iter().position(|(kind, _)| *kind == SectionKind::Info);
        let info_section = self.section_count + info_index.unwrap_or(0);
        if object.purpose == Purpose::Supplement {
            self.supplement_strings = object.section(SectionKind::Str);
            self.supplement_section = Some(info_section);
        }
        let added = Package::read(object).and_then(|package| {
            let mut sections = object.sections.iter().enumerate();
            sections.try_for_each(|(index, (kind, bytes))| {
                let section = self.section_count + index;
                let info_section = if *kind == SectionKind::Info { section } else { info_section };
                self.add_section(object, (*kind, bytes), (section, info_section), &package)
            })
        });
        if let Err(fault) = added {
            let count = self.list.len() - first_unit;
            let label = &object.label;
            self.losses.push(format!("{label} is damaged after its first {count} units: {fault}"));
        }
        self.section_count += object.sections.len();
        share_abbreviations(&mut self.list[first_unit..]);
    }

    fn add_section(
        &mut self,
        object: &'a Object,
        (kind, bytes): (SectionKind, &'a [u8]),
        (section, info_section): (usize, usize),
        package: &Package,
    ) -> Result<(), Fault> {
        let endian = object.abi.endian;
        let mut info_headers = gimli::DebugInfo::new(bytes, endian).units();
        let mut type_headers = gimli::DebugTypes::new(bytes, endian).units();
        let mut next_header = || match kind {
            SectionKind::Info => info_headers.next(),
            SectionKind::Types => type_headers.next(),
            _ => Ok(None),
        };
        let whole = [SectionKind::Abbrev, SectionKind::StrOffsets, SectionKind::Line]
            .map(|kind| object.section(kind));
        while self.limit != Some(self.list.len())
            && let Some(header) = next_header()?
        {
            let header: UnitHeader<Slice<'a>> = header;
            let section_offset = header.offset().0;
            let data = &bytes[section_offset..][..header.length_including_self()];
            let too_large = |_| Fault::new("a unit is 4 GiB or larger");
            u32::try_from(data.len()).map_err(too_large)?;
            let [abbreviations, string_offsets, line_tables] =
                package.parts(kind, section_offset, whole)?;
            if let UnitType::Type { type_signature, type_offset }
            | UnitType::SplitType { type_signature, type_offset } = header.type_()
            {
                let offset = u32::try_from(type_offset.0).map_err(too_large)?;
                let id = EntryId { unit: self.list.len() as u32, offset };
                // Every object that uses a type has a copy of its unit.
                if *self.by_signature.entry(type_signature.0).or_insert(id) != id {
                    continue;
                }
            }
            self.list.push(UnitInfo {
                object,
                section,
                info_section,
                section_offset,
                data,
                root: header.root_offset().0,
                encoding: header.encoding(),
                kind: header.type_(),
                abbreviations: abbreviations
                    .get(header.debug_abbrev_offset().0..)
                    .unwrap_or_default(),
                shared_shapes: None,
                outline: OnceLock::new(),
                string_offsets,
                line_tables,
                inherited_language: None,
                file: Arc::clone(&self.current_file),
            });
        }
        Ok(())
    }

    pub(super) fn by_signature(&self, signature: u64) -> Option<EntryId> {
        self.by_signature.get(&signature).copied()
    }

    pub(super) fn in_same_file(&self, from: &UnitInfo<'_>, offset: u64) -> Option<EntryId> {
        self.in_section(from.info_section, offset)
    }

    pub(super) fn in_supplement(&self, offset: u64) -> Option<EntryId> {
        self.in_section(self.supplement_section?, offset)
    }

    fn in_section(&self, section: usize, offset: u64) -> Option<EntryId> {
        let offset = usize::try_from(offset).ok()?;
        let after = self
            .list
            .partition_point(|unit| (unit.section, unit.section_offset) <= (section, offset));
        let index = after.checked_sub(1)?;
        let unit = &self.list[index];
        let within = offset.checked_sub(unit.section_offset)?;
        let is_inside = unit.section == section && within < unit.data.len();
        is_inside.then_some(EntryId { unit: index as u32, offset: within as u32 })
    }
}

/// Ends each table where the next starts, and compiles a table with several users only once, so
/// that all the units together cost no more than the section's size.
fn share_abbreviations(units: &mut [UnitInfo<'_>]) {
    let key = |unit: &UnitInfo<'_>| {
        let Encoding { version, address_size, format } = unit.encoding;
        (unit.abbreviations.as_ptr().addr(), version == 2, address_size, format.word_size())
    };
    let mut sorted: Vec<&mut UnitInfo<'_>> = units.iter_mut().collect();
    sorted.sort_by_key(|unit| key(unit));
    let starts: Vec<usize> = sorted.iter().map(|unit| key(unit).0).collect();
    for users in sorted.chunk_by_mut(|a, b| key(a) == key(b)) {
        let start = key(users[0]).0;
        let next = starts.get(starts.partition_point(|&other| other <= start));
        let shared = (users.len() > 1).then(Arc::default);
        for unit in users {
            let length = next.map_or(usize::MAX, |next| next - start).min(unit.abbreviations.len());
            unit.abbreviations = &unit.abbreviations[..length];
            unit.shared_shapes.clone_from(&shared);
        }
    }
}

/// In a `.dwp`, each unit's share of the abbreviations, string offsets and line tables. It is
/// keyed by whether the unit is in `.debug_types`, and its offset there.
struct Package(HashMap<(bool, usize), [(usize, usize); 3]>);

impl Package {
    fn read(object: &Object) -> Result<Self, Fault> {
        let endian = object.abi.endian;
        let indexes = [
            gimli::DebugCuIndex::new(object.section(SectionKind::CuIndex), endian).index()?,
            gimli::DebugTuIndex::new(object.section(SectionKind::TuIndex), endian).index()?,
        ];
        let mut shares = HashMap::default();
        for index in indexes.iter().filter(|index| index.section_count() > 0) {
            for row in 1..=index.unit_count() {
                let (mut unit, mut parts) = (None, [(0, 0); 3]);
                for part in index.sections(row)? {
                    let range = (part.offset as usize, part.size as usize);
                    match part.section {
                        IndexSectionId::DebugInfo if part.size > 0 => unit = Some((false, range.0)),
                        IndexSectionId::DebugTypes if part.size > 0 => unit = Some((true, range.0)),
                        IndexSectionId::DebugAbbrev => parts[0] = range,
                        IndexSectionId::DebugStrOffsets => parts[1] = range,
                        IndexSectionId::DebugLine => parts[2] = range,
                        _ => {}
                    }
                }
                shares.extend(unit.map(|unit| (unit, parts)));
            }
        }
        Ok(Self(shares))
    }

    fn parts<'a>(
        &self,
        kind: SectionKind,
        offset: usize,
        mut whole: [&'a [u8]; 3],
    ) -> Result<[&'a [u8]; 3], Fault> {
        if self.0.is_empty() {
            return Ok(whole);
        }
        let misfit = || Fault::new("the package's index does not match its units");
        let shares = self.0.get(&(kind == SectionKind::Types, offset)).ok_or_else(misfit)?;
        for (section, &(start, size)) in whole.iter_mut().zip(shares) {
            *section = section.get(start..).and_then(|rest| rest.get(..size)).ok_or_else(misfit)?;
        }
        Ok(whole)
    }
}
