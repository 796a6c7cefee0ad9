//! One quick pass over a unit, which notes its named types and its static variables.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use gimli::{Abbreviation, AttributeValue, DwLang, DwTag, EntriesRaw, UnitRef};

use super::Slice;
use crate::dwarf::{is_record, is_template_parameter};

const C: [DwLang; 5] = [
    gimli::DW_LANG_C,
    gimli::DW_LANG_C89,
    gimli::DW_LANG_C99,
    gimli::DW_LANG_C11,
    gimli::DW_LANG_C17,
];

/// A type, or a scope that holds one.
pub(super) struct Named<'a> {
    pub(super) offset: u32,
    pub(super) tag: DwTag,
    pub(super) name: &'a [u8],
    pub(super) stem_hash: u64,
    /// The offset of the namespace, record or function around it.
    pub(super) scope: Option<u32>,
    /// `None` for a declaration, a typedef or a scope.
    pub(super) size: Option<u64>,
    pub(super) line: u32,
    /// For a typedef, the offset of its type, if that is in this unit.
    pub(super) target: Option<u32>,
}

impl Named<'_> {
    pub(super) fn is_definition(&self) -> bool {
        self.size.is_some() || self.tag == gimli::DW_TAG_typedef
    }
}

#[derive(Default)]
pub(super) struct Index<'a> {
    /// By offset.
    pub(super) named: Vec<Named<'a>>,
    /// Each with the offset of its scope.
    pub(super) statics: Vec<(u32, Option<u32>)>,
    /// The code of each function, with its offset.
    pub(super) functions: Vec<(Range<u64>, u32)>,
    pub(super) is_cpp: bool,
    /// The templates whose names may lack their arguments, by offset, and the whole name of each.
    shortened: Vec<u32>,
    restored: Vec<Option<String>>,
}

/// An entry whose children are being read.
struct Open {
    offset: u32,
    depth: isize,
    tag: DwTag,
}

impl<'a> Index<'a> {
    pub(super) fn of(unit: UnitRef<'_, Slice<'a>>, language: DwLang) -> gimli::Result<Self> {
        let mut index = Self::default();
        let has_scopes = !C.contains(&language);
        index.is_cpp = has_scopes && language != gimli::DW_LANG_Rust;
        let mut scopes: Vec<Open> = Vec::new();
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let depth = entries.next_depth();
            let offset = u32::try_from(entries.next_offset().0)
                .map_err(|_| gimli::Error::UnsupportedOffset)?;
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            while scopes.pop_if(|scope| scope.depth >= depth).is_some() {}
            let tag = abbreviation.tag();
            let is_function = tag == gimli::DW_TAG_subprogram;
            if is_type(tag) || tag == gimli::DW_TAG_namespace {
                let mut named = read_named(unit, &mut entries, abbreviation, offset)?;
                if has_scopes {
                    index.note_functions(&scopes);
                    named.scope = scopes.last().map(|scope| scope.offset);
                }
                index.named.push(named);
            } else if tag == gimli::DW_TAG_variable {
                let is_local = scopes.iter().any(|scope| scope.tag == gimli::DW_TAG_subprogram);
                if is_static(&mut entries, abbreviation, is_local)? {
                    index.note_functions(&scopes);
                    index.statics.push((offset, scopes.last().map(|scope| scope.offset)));
                }
                continue;
            } else {
                entries.skip_attributes(abbreviation.attributes())?;
                if !is_function {
                    if index.is_cpp && is_template_parameter(tag) {
                        index.note_template(scopes.last().filter(|it| it.depth + 1 == depth));
                    }
                    continue;
                }
                let places = [gimli::DW_AT_low_pc, gimli::DW_AT_ranges];
                let has_code =
                    abbreviation.attributes().iter().any(|spec| places.contains(&spec.name()));
                if has_code {
                    index.note_code(unit, offset).ok();
                }
            }
            scopes.extend(abbreviation.has_children().then_some(Open { offset, depth, tag }));
        }
        Ok(index)
    }

    fn note_code(&mut self, unit: UnitRef<'_, Slice<'a>>, function: u32) -> gimli::Result<()> {
        let mut ranges = unit.die_ranges(&unit.entry(gimli::UnitOffset(function as usize))?)?;
        // Code that the linker dropped is left at address zero, or at one that overflows.
        while let Ok(Some(range)) = ranges.next() {
            self.functions.extend((range.begin > 0).then_some((range.begin..range.end, function)));
        }
        Ok(())
    }

    /// Most functions declare no type, so one is listed only once it proves to be a scope.
    fn note_functions(&mut self, scopes: &[Open]) {
        for (level, open) in scopes.iter().enumerate() {
            if self.named.last().is_none_or(|last| last.offset < open.offset) {
                let scope = level.checked_sub(1).map(|outer| scopes[outer].offset);
                self.named.push(Named { scope, ..blank(open.offset, open.tag) });
            }
        }
    }

    /// A function counts only if it proves to be a scope, which [`Self::restore_names`] sees.
    fn note_template(&mut self, template: Option<&Open>) {
        let Some(&Open { offset, .. }) = template else { return };
        let last = self.named.last().filter(|last| last.offset == offset);
        let is_whole = last.is_some_and(|last| last.name.contains(&b'<'));
        if !is_whole && self.shortened.last() != Some(&offset) {
            self.shortened.push(offset);
        }
    }

    /// `spell` gives the names at some offsets. It is called only if a record's has been shortened.
    pub(super) fn restore_names(&mut self, spell: impl FnOnce(&[u32]) -> Vec<Option<String>>) {
        let mut offsets = std::mem::take(&mut self.shortened);
        offsets.retain(|&offset| self.at(offset).is_some());
        let is_short = |named: &Named<'_>| {
            is_record(named.tag) && !named.name.is_empty() && !named.name.contains(&b'<')
        };
        if offsets.iter().any(|&offset| self.at(offset).is_some_and(is_short)) {
            offsets.sort_unstable();
            (self.restored, self.shortened) = (spell(&offsets), offsets);
        }
    }

    pub(super) fn restored_name(&self, offset: u32) -> Option<&str> {
        self.restored.get(self.shortened.binary_search(&offset).ok()?)?.as_deref()
    }

    pub(super) fn at(&self, offset: u32) -> Option<&Named<'a>> {
        let found = self.named.binary_search_by_key(&offset, |named| named.offset).ok()?;
        Some(&self.named[found])
    }
}

fn is_type(tag: DwTag) -> bool {
    is_record(tag)
        || matches!(
            tag,
            gimli::DW_TAG_typedef | gimli::DW_TAG_enumeration_type | gimli::DW_TAG_base_type
        )
}

/// Of an unqualified name, less its template arguments, which compilers spell in many ways.
pub(super) fn stem_hash(name: &[u8]) -> u64 {
    FixedState::default().hash_one(&name[..memchr::memchr(b'<', name).unwrap_or(name.len())])
}

fn blank<'a>(offset: u32, tag: DwTag) -> Named<'a> {
    Named { offset, tag, name: &[], stem_hash: 0, scope: None, size: None, line: 0, target: None }
}

fn read_named<'a>(
    unit: UnitRef<'_, Slice<'a>>,
    entries: &mut EntriesRaw<'_, Slice<'a>>,
    abbreviation: &Abbreviation,
    offset: u32,
) -> gimli::Result<Named<'a>> {
    let mut named = blank(offset, abbreviation.tag());
    let mut is_declaration = false;
    for spec in abbreviation.attributes() {
        let attribute = entries.read_attribute(*spec)?;
        match (attribute.name(), attribute.raw_value()) {
            (gimli::DW_AT_name, value) => named.name = unit.attr_string(value)?.slice(),
            (gimli::DW_AT_byte_size, value) => named.size = value.udata_value(),
            (gimli::DW_AT_decl_line, value) => named.line = value.udata_value().unwrap_or(0) as u32,
            (gimli::DW_AT_declaration, _) => is_declaration = true,
            (gimli::DW_AT_type, AttributeValue::UnitRef(to)) => named.target = Some(to.0 as u32),
            _ => {}
        }
    }
    named.size = named.size.filter(|_| !is_declaration);
    named.stem_hash = stem_hash(named.name);
    Ok(named)
}

fn is_static(
    entries: &mut EntriesRaw<'_, Slice<'_>>,
    abbreviation: &Abbreviation,
    is_local: bool,
) -> gimli::Result<bool> {
    let specs = abbreviation.attributes();
    let Some(position) = specs.iter().position(|spec| spec.name() == gimli::DW_AT_location) else {
        entries.skip_attributes(specs)?;
        return Ok(false);
    };
    entries.skip_attributes(&specs[..position])?;
    let location = entries.read_attribute(specs[position])?.exprloc_value();
    entries.skip_attributes(&specs[position + 1..])?;
    Ok(location.is_some_and(|expression| !is_local || is_static_location(expression.0.slice())))
}

/// Whether a variable inside a function is at a fixed address, or at one for each thread.
pub fn is_static_location(expression: &[u8]) -> bool {
    let [first, .., last] = expression else { return false };
    let (first, last) = (gimli::DwOp(*first), gimli::DwOp(*last));
    let is_constant = matches!(
        first,
        gimli::DW_OP_const4u
            | gimli::DW_OP_const8u
            | gimli::DW_OP_constx
            | gimli::DW_OP_GNU_const_index
    );
    matches!(first, gimli::DW_OP_addr | gimli::DW_OP_addrx | gimli::DW_OP_GNU_addr_index)
        || is_constant
            && matches!(last, gimli::DW_OP_form_tls_address | gimli::DW_OP_GNU_push_tls_address)
}
