//! From an entry to its name, and from a name or a size to entries.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use gimli::AttributeValue;

use super::index::{Named, stem_hash};
use super::{EntryId, Program};
use crate::dwarf::is_record;

const MAX_NESTING: usize = 32;

impl<'a> Program<'a> {
    fn named(&self, id: EntryId) -> Option<&Named<'a>> {
        self.units[id.unit as usize].index.at(id.offset)
    }

    /// The name with its scopes, as `layout inspect` has it. `None` for a type with no name.
    pub fn qualified_name(&self, id: EntryId) -> Option<String> {
        let (name, scope) = self.name_and_scope(id);
        Some(self.in_scope(name?, scope))
    }

    /// The name of a static variable, with its namespace or its function.
    pub fn variable_name(&self, id: EntryId) -> Option<String> {
        // gcc defines a namespace's variable outside it, but its symbol has the scopes.
        let from_symbol = || {
            let (declared, entry) = self.having(id, gimli::DW_AT_linkage_name)?;
            let symbol = self
                .unit(declared.unit)
                .attr_string(entry.attr_value(gimli::DW_AT_linkage_name)?)
                .ok()?;
            cpp_demangle::Symbol::new(symbol.slice()).ok()?.demangle().ok()
        };
        if let Some(name) = self.is_cpp(id.unit).then(from_symbol).flatten() {
            // gcc tags the symbol of whatever has a `std::string` in its type.
            return Some(name.replace("[abi:cxx11]", ""));
        }
        let statics = &self.units[id.unit as usize].index.statics;
        let found = statics.binary_search_by_key(&id.offset, |(offset, _)| *offset).ok()?;
        let scope = statics[found].1.map(|offset| EntryId { unit: id.unit, offset });
        Some(self.in_scope(self.declared_name(id)?, scope))
    }

    fn in_scope(&self, mut name: String, mut scope: Option<EntryId>) -> String {
        for _ in 0..MAX_NESTING {
            let Some(outer) = scope else { break };
            let outer_name;
            (outer_name, scope) = self.name_and_scope(outer);
            let is_in_record = self.named(outer).is_some_and(|named| is_record(named.tag));
            let unnamed = if is_in_record { "(anonymous)" } else { "(anonymous namespace)" };
            name = format!("{}::{name}", outer_name.as_deref().unwrap_or(unnamed));
        }
        name
    }

    fn name_and_scope(&self, id: EntryId) -> (Option<String>, Option<EntryId>) {
        let declared = self.entry(id).and_then(|entry| self.declaration(id.unit, &entry));
        let declared = declared.filter(|&declared| self.named(declared).is_some()).unwrap_or(id);
        let scope = self.named(declared).and_then(|named| named.scope);
        (self.declared_name(id), scope.map(|offset| EntryId { unit: declared.unit, offset }))
    }

    /// The name of the first typedef that stands for this entry, from its own unit if there is one.
    pub(super) fn typedef_name(&self, id: EntryId) -> Option<String> {
        let named = &self.units[id.unit as usize].index.named;
        let is_ours =
            |each: &&Named<'_>| each.tag == gimli::DW_TAG_typedef && each.target == Some(id.offset);
        let near =
            named.iter().find(is_ours).map(|it| EntryId { unit: id.unit, offset: it.offset });
        self.qualified_name(near.or_else(|| self.far_typedefs().get(&id).copied())?)
    }

    fn far_typedefs(&self) -> &HashMap<EntryId, EntryId> {
        self.far_typedefs.get_or_init(|| {
            let is_far = |it: &Named<'_>| it.tag == gimli::DW_TAG_typedef && it.target.is_none();
            let typedefs =
                (0..self.units.len() as u32).rev().flat_map(|unit| self.entries_in(unit, is_far));
            let with_target = |id: EntryId| {
                Some((self.reference(id.unit, &self.entry(id)?, gimli::DW_AT_type)?, id))
            };
            typedefs.filter_map(with_target).collect()
        })
    }

    /// A type as a declaration would write it, less its qualifiers.
    pub(super) fn spelling(&self, mut id: Option<EntryId>) -> String {
        let mut suffix = String::new();
        for _ in 0..MAX_NESTING {
            let Some((at, entry)) = id.and_then(|at| Some((at, self.entry(at)?))) else { break };
            if let Some(name) = self.qualified_name(at) {
                return name + &suffix;
            }
            match entry.tag() {
                gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type => {
                    suffix = format!(" *{}", suffix.trim_start());
                }
                gimli::DW_TAG_array_type => suffix.insert_str(0, "[]"),
                gimli::DW_TAG_subroutine_type => return format!("(function){suffix}"),
                tag if is_record(tag) => return format!("(anonymous){suffix}"),
                _ => {}
            }
            id = self.reference(at.unit, &entry, gimli::DW_AT_type);
        }
        format!("void{suffix}")
    }

    /// Definitions and typedefs whose unqualified name starts with this stem. Of those that are
    /// alike in name, size and line, as the copies of a header's types are, there is one.
    pub(super) fn with_stem(&self, stem: &str) -> impl Iterator<Item = EntryId> {
        let hash = stem_hash(stem.as_bytes());
        let start = self.by_stem.partition_point(|(other, _)| *other < hash);
        let found = self.by_stem[start..].iter().take_while(move |(other, _)| *other == hash);
        self.distinct(found.map(|(_, id)| *id))
    }

    /// One of each distinct record whose size is in the range.
    pub(super) fn records_sized(
        &self,
        sizes: RangeInclusive<u64>,
    ) -> impl Iterator<Item = EntryId> {
        self.distinct_where(move |named| is_record_sized(named, &sizes))
    }

    /// Those of a unit, and of the units that it imports.
    pub(super) fn records_in(
        &self,
        unit: u32,
        sizes: RangeInclusive<u64>,
    ) -> impl Iterator<Item = EntryId> {
        let (mut visible, mut seen, mut next) = (vec![unit], HashSet::default(), 0);
        while let Some(&importer) = visible.get(next) {
            visible.extend(
                self.units[importer as usize].imports.iter().filter(|&&it| seen.insert(it)),
            );
            next += 1;
        }
        visible.into_iter().flat_map(move |unit| {
            let sizes = sizes.clone();
            self.entries_in(unit, move |named| is_record_sized(named, &sizes))
        })
    }

    pub(super) fn with_tag(&self, tag: gimli::DwTag) -> impl Iterator<Item = EntryId> {
        self.distinct_where(move |named| named.tag == tag)
    }

    /// Of the types that have a size. Nearly all are copies from headers, which are weeded out once.
    fn distinct_where(
        &self,
        is_wanted: impl Fn(&Named<'_>) -> bool,
    ) -> impl Iterator<Item = EntryId> {
        let all = self.distinct_types.get_or_init(|| {
            let units = 0..self.units.len() as u32;
            let sized = units.flat_map(|unit| self.entries_in(unit, |named| named.size.is_some()));
            self.distinct(sized).collect()
        });
        all.iter().copied().filter(move |&id| self.named(id).is_some_and(&is_wanted))
    }

    fn entries_in(
        &self,
        unit: u32,
        is_wanted: impl Fn(&Named<'_>) -> bool,
    ) -> impl Iterator<Item = EntryId> {
        let named = self.units[unit as usize].index.named.iter();
        named
            .filter(move |each| is_wanted(each))
            .map(move |each| EntryId { unit, offset: each.offset })
    }

    fn distinct(&self, ids: impl Iterator<Item = EntryId>) -> impl Iterator<Item = EntryId> {
        let mut seen = HashSet::default();
        ids.filter(move |&id| {
            let Some(named) = self.named(id) else { return false };
            let scope =
                named.scope.and_then(|offset| self.named(EntryId { unit: id.unit, offset }));
            let index = &self.units[id.unit as usize].index;
            let name =
                |it: &Named<'a>| index.restored_name(it.offset).map_or(it.name, str::as_bytes);
            let scope = scope.map(name);
            seen.insert((name(named), named.tag, named.size, named.line, scope))
        })
    }

    /// The path of the file that declares an entry, as its unit has it.
    pub fn declaring_file(&self, id: EntryId) -> Option<&'a [u8]> {
        let unit = self.unit(id.unit);
        let AttributeValue::FileIndex(index) =
            self.entry(id)?.attr_value(gimli::DW_AT_decl_file)?
        else {
            return None;
        };
        let file = unit.line_program.as_ref()?.header().file(index)?;
        Some(unit.attr_string(file.path_name()).ok()?.slice())
    }

    /// Whether it is declared in the unit's own source file, rather than in a header.
    pub fn is_in_main_file(&self, id: EntryId) -> bool {
        let last_part = |path: &'a [u8]| path.rsplit(|&byte| byte == b'/').next();
        let paths = self.declaring_file(id).zip(self.unit(id.unit).name);
        paths.is_some_and(|(own, main)| last_part(own) == last_part(main.slice()))
    }

    /// The class that a function is a member of.
    pub fn class_of(&self, function: EntryId) -> Option<EntryId> {
        let (declared, _) = self.having(function, gimli::DW_AT_declaration)?;
        // Its class is the last record before it whose entries go on past it.
        let named = &self.units[declared.unit as usize].index.named;
        let before = &named[..named.partition_point(|each| each.offset < declared.offset)];
        let records = before.iter().rev().filter(|each| is_record(each.tag)).take(MAX_NESTING);
        records.map(|each| EntryId { offset: each.offset, ..declared }).find(|record| {
            let Ok(mut entries) = self.unit(record.unit).unit.entries_at_offset(record.offset())
            else {
                return false;
            };
            entries.next_dfs().ok();
            let mut next = || entries.next_dfs().ok()?.map(|it| (it.depth(), it.offset()));
            std::iter::from_fn(&mut next)
                .take_while(|(depth, _)| *depth > 0)
                .any(|(_, offset)| offset == declared.offset())
        })
    }
}

fn is_record_sized(named: &Named<'_>, sizes: &RangeInclusive<u64>) -> bool {
    is_record(named.tag) && named.size.is_some_and(|size| sizes.contains(&size))
}
