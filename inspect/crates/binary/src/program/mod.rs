//! A running program's debug info: its variables, and the types that their pointers lead to.
//!
//! The [`Catalog`](crate::Catalog) is quick because it never looks behind a pointer, so it takes
//! the holders of two different `struct state *` for one type. A census cannot. Here a type is the
//! entry that describes it, and is built only when something on the heap needs it.

mod index;
mod lookup;
mod lower;
mod open;
mod types;
mod usage;

use std::sync::OnceLock;

use foldhash::HashMap;
use gimli::{AttributeValue, DwAt, EndianSlice, LittleEndian, UnitOffset, UnitType};
use rayon::prelude::*;

use crate::object::LinkedDwarf;
use index::Index;
pub use index::is_static_location;
pub use lower::Types;
pub use types::{Field, Shape, Type, TypeId, Variants, unsigned_in};
pub use usage::Usage;

pub type Slice<'a> = EndianSlice<'a, LittleEndian>;
pub type Entry<'a> = gimli::DebuggingInformationEntry<Slice<'a>>;

/// An inlined variable leads to its abstract instance, and that to its declaration.
const MAX_HOPS: usize = 4;

/// The place of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryId {
    pub unit: u32,
    offset: u32,
}

impl EntryId {
    pub fn new(unit: u32, offset: UnitOffset) -> Self {
        Self { unit, offset: offset.0 as u32 }
    }

    pub fn offset(self) -> UnitOffset {
        UnitOffset(self.offset as usize)
    }
}

/// One executable's or library's DWARF, its dwz supplement, or a part that was split off.
struct File<'a> {
    dwarf: gimli::Dwarf<Slice<'a>>,
    module: usize,
    supplement: Option<usize>,
}

struct Unit<'a> {
    file: usize,
    unit: gimli::Unit<Slice<'a>>,
    /// The units that dwz moved some of its entries to.
    imports: Vec<u32>,
    index: Index<'a>,
}

/// Every unit of every module that has debug info.
#[derive(Default)]
pub struct Program<'a> {
    files: Vec<File<'a>>,
    /// By file, with those of `.debug_info` first, and then by offset.
    units: Vec<Unit<'a>>,
    by_signature: HashMap<u64, EntryId>,
    /// Definitions, sorted by the hash of their name's stem.
    by_stem: Vec<(u64, EntryId)>,
    distinct_types: OnceLock<Vec<EntryId>>,
    /// For a type, the first typedef of it that dwz left in another unit.
    far_typedefs: OnceLock<HashMap<EntryId, EntryId>>,
    has_cpp: bool,
    /// Modules of which a unit is damaged.
    partly_read: Vec<usize>,
}

impl<'a> Program<'a> {
    /// `modules` pairs each one's number with its debug info.
    pub fn new(modules: &'a [(usize, LinkedDwarf)]) -> Self {
        let (files, units, mut partly_read) = open::units(modules);
        let mut program = Self { files, units, ..Self::default() };
        partly_read.extend(program.index_units(modules));
        partly_read.sort_unstable();
        partly_read.dedup();

        let (mut by_signature, mut by_stem) = (HashMap::default(), Vec::new());
        for (number, each) in (0..).zip(&program.units) {
            if let UnitType::Type { type_signature, type_offset }
            | UnitType::SplitType { type_signature, type_offset } = each.unit.header.type_()
            {
                by_signature.entry(type_signature.0).or_insert(EntryId::new(number, type_offset));
            }
            let defined = each.index.named.iter().filter(|named| named.is_definition());
            by_stem
                .extend(defined.map(|named| {
                    (named.stem_hash, EntryId { unit: number, offset: named.offset })
                }));
        }
        by_stem.par_sort_unstable();
        let has_cpp = program.units.iter().any(|each| each.index.is_cpp);
        Self { by_signature, by_stem, has_cpp, partly_read, ..program }
    }

    /// Whether no module has debug info.
    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    pub fn has_cpp(&self) -> bool {
        self.has_cpp
    }

    pub fn partly_read(&self) -> &[usize] {
        &self.partly_read
    }

    pub fn unit(&self, number: u32) -> gimli::UnitRef<'_, Slice<'a>> {
        let each = &self.units[number as usize];
        each.unit.unit_ref(&self.files[each.file].dwarf)
    }

    pub fn module_of(&self, unit: u32) -> usize {
        self.files[self.units[unit as usize].file].module
    }

    /// Every variable that lives as long as the process or a thread does.
    pub fn statics(&self) -> impl Iterator<Item = EntryId> {
        (0..).zip(&self.units).flat_map(|(unit, each)| {
            each.index.statics.iter().map(move |&(offset, _)| EntryId { unit, offset })
        })
    }

    /// The function with the code at this link-time address of a module.
    pub fn function_at(&self, module: usize, address: u64) -> Option<EntryId> {
        let mut units =
            (0..).zip(&self.units).filter(|(_, each)| self.files[each.file].module == module);
        units.find_map(|(unit, each)| {
            let found = each.index.functions.iter().find(|(code, _)| code.contains(&address));
            found.map(|&(_, offset)| EntryId { unit, offset })
        })
    }

    /// Whether a function or a block has code at this link-time address.
    pub fn covers(&self, unit: u32, entry: &Entry<'a>, address: u64) -> bool {
        let Ok(mut ranges) = self.unit(unit).die_ranges(entry) else { return false };
        std::iter::from_fn(|| ranges.next().ok()?)
            .any(|range| range.begin > 0 && (range.begin..range.end).contains(&address))
    }

    /// Where an entry is in the section that holds its unit.
    pub fn section_offset(&self, id: EntryId) -> usize {
        id.offset().to_unit_section_offset(&self.unit(id.unit).header).0
    }

    pub fn is_cpp(&self, unit: u32) -> bool {
        self.units[unit as usize].index.is_cpp
    }

    pub fn entry(&self, id: EntryId) -> Option<Entry<'a>> {
        self.units[id.unit as usize].unit.entry(id.offset()).ok()
    }

    /// Where the attribute of an entry in `unit` leads.
    pub fn reference(&self, unit: u32, entry: &Entry<'a>, name: DwAt) -> Option<EntryId> {
        let file = self.units[unit as usize].file;
        match entry.attr_value(name)? {
            AttributeValue::UnitRef(offset) => Some(EntryId::new(unit, offset)),
            AttributeValue::DebugInfoRef(offset) => self.in_file(file, offset),
            AttributeValue::DebugInfoRefSup(offset) => {
                self.in_file(self.files[file].supplement?, offset)
            }
            AttributeValue::DebugTypesRef(signature) => {
                self.by_signature.get(&signature.0).copied()
            }
            _ => None,
        }
    }

    fn in_file(&self, file: usize, offset: gimli::DebugInfoOffset) -> Option<EntryId> {
        let key = |each: &Unit<'_>| {
            (each.file, each.unit.header.debug_info_offset().map_or(usize::MAX, |start| start.0))
        };
        let number =
            self.units.partition_point(|each| key(each) <= (file, offset.0)).checked_sub(1)?;
        let found = Some(&self.units[number]).filter(|found| found.file == file)?;
        Some(EntryId::new(number as u32, offset.to_unit_offset(&found.unit.header)?))
    }

    /// The entry, or the first declaration behind it, that has this attribute.
    pub fn having(&self, mut id: EntryId, name: DwAt) -> Option<(EntryId, Entry<'a>)> {
        for _ in 0..MAX_HOPS {
            let entry = self.entry(id)?;
            if entry.has_attr(name) {
                return Some((id, entry));
            }
            id = self.declaration(id.unit, &entry)?;
        }
        None
    }

    fn declaration(&self, unit: u32, entry: &Entry<'a>) -> Option<EntryId> {
        self.reference(unit, entry, gimli::DW_AT_abstract_origin)
            .or_else(|| self.reference(unit, entry, gimli::DW_AT_specification))
    }

    /// The variable that this is an instance of. Under LTO, that is in the unit of its source file,
    /// with the types that it is likely to hold, and the instance in a unit of the linker's.
    pub fn origin(&self, id: EntryId) -> EntryId {
        let outer = |&id: &EntryId| {
            let entry = self.entry(id).filter(|entry| !entry.has_attr(gimli::DW_AT_type))?;
            self.reference(id.unit, &entry, gimli::DW_AT_abstract_origin)
        };
        std::iter::successors(Some(id), outer).take(MAX_HOPS).last().unwrap_or(id)
    }

    /// The type of a variable.
    pub fn type_of(&self, id: EntryId) -> Option<EntryId> {
        let (id, entry) = self.having(id, gimli::DW_AT_type)?;
        self.reference(id.unit, &entry, gimli::DW_AT_type)
    }

    /// The entry's own name, without scopes.
    pub fn name(&self, unit: u32, entry: &Entry<'a>) -> Option<String> {
        if let Some(name) = self.units[unit as usize].index.restored_name(entry.offset().0 as u32) {
            return Some(name.to_owned());
        }
        let text = self.unit(unit).attr_string(entry.attr_value(gimli::DW_AT_name)?).ok()?;
        Some(text.to_string_lossy().into_owned())
    }

    /// The name of a variable or a function, which its declaration may have instead.
    pub fn declared_name(&self, id: EntryId) -> Option<String> {
        let (id, entry) = self.having(id, gimli::DW_AT_name)?;
        self.name(id.unit, &entry)
    }
}
