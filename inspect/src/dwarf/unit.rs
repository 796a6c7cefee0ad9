//! A unit that is open for reading: its strings, its references and its outline.

use std::borrow::Cow;
use std::cell::OnceCell;

use gimli::UnitType;
use slabfit_layout::Language;

use super::Fault;
use super::attributes::{Class, Field};
use super::entry::{Entries, Entry, unsigned};
use super::files::FileTable;
use super::outline::Outline;
use super::units::{EntryId, UnitInfo, Units};
use crate::container::{Purpose, SectionKind};

/// Far more than the longest template instance. Each use of a name copies it.
const MAX_NAME_LENGTH: usize = 1 << 18;

pub(super) struct Unit<'a> {
    pub(super) index: u32,
    pub(super) units: &'a Units<'a>,
    pub(super) info: &'a UnitInfo<'a>,
    pub(super) entries: Entries<'a>,
    pub(super) root: Entry,
    pub(super) language: Language,
    strings: &'a [u8],
    string_base: u64,
    outline: OnceCell<Outline>,
    pub(super) files: OnceCell<Option<FileTable<'a>>>,
}

impl<'a> Unit<'a> {
    pub(super) fn open(units: &'a Units<'a>, index: u32) -> Result<Self, Fault> {
        let info = &units.list[index as usize];
        let entries = Entries {
            data: info.data,
            shapes: info.shapes()?,
            encoding: info.encoding,
            is_big_endian: info.object.abi.endian == gimli::RunTimeEndian::Big,
        };
        let root = entries.read(info.root)?;
        // A split unit's string offsets start right after the header, which DWARF 4 does not have.
        let has_header = info.object.purpose == Purpose::Split && info.encoding.version >= 5;
        let header_size = if has_header { 2 * info.encoding.format.word_size() } else { 0 };
        let language = root.number(Field::LANGUAGE).map(language_of);
        Ok(Self {
            index,
            units,
            info,
            language: language.or(info.inherited_language).unwrap_or(Language::Cpp),
            strings: info.object.section(SectionKind::Str),
            string_base: root.number(Field::STRING_BASE).unwrap_or(header_size.into()),
            entries,
            root,
            outline: OnceCell::new(),
            files: OnceCell::new(),
        })
    }

    #[inline]
    pub(super) fn id(&self, entry: &Entry) -> EntryId {
        EntryId { unit: self.index, offset: entry.offset as u32 }
    }

    pub(super) fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::walk(&self.entries, &self.root, self.language))
    }

    /// The id that ties a skeleton unit to its split unit.
    pub(super) fn split_id(&self) -> Option<u64> {
        match self.info.kind {
            UnitType::Skeleton(id) | UnitType::SplitCompilation(id) => Some(id.0),
            _ => self.root.number(Field::SPLIT_ID),
        }
    }

    /// A text attribute of the root, if it can be read.
    pub(super) fn root_text(&self, field: Field) -> Option<Cow<'a, str>> {
        self.text(&self.root, field).ok().flatten()
    }

    pub(super) fn text(&self, entry: &Entry, field: Field) -> Result<Option<Cow<'a, str>>, Fault> {
        Ok(self.bytes(entry, field)?.map(String::from_utf8_lossy))
    }

    pub(super) fn bytes(&self, entry: &Entry, field: Field) -> Result<Option<&'a [u8]>, Fault> {
        let Some(rest) = self.unterminated(entry, field)? else { return Ok(None) };
        let text = terminated(rest).ok_or_else(|| {
            Fault::new("a name has no end, or is longer than the limit of 256 KiB")
        })?;
        Ok((!text.is_empty()).then_some(text))
    }

    /// The bytes from the start of a string to the end of its section, which is quicker to get.
    #[inline]
    pub(super) fn unterminated(
        &self,
        entry: &Entry,
        field: Field,
    ) -> Result<Option<&'a [u8]>, Fault> {
        let (class, number) = entry.raw(field);
        let outside = || Fault::new("a name lies outside the string table");
        (class != Class::Absent)
            .then(|| self.string_at(class, number).ok_or_else(outside))
            .transpose()
    }

    #[inline]
    pub(super) fn string_at(&self, class: Class, number: u64) -> Option<&'a [u8]> {
        let (section, offset) = match class {
            Class::StringOffset => (self.strings, number),
            Class::InlineString => (self.entries.data, number),
            Class::StringIndex => (self.strings, self.string_offset(number)?),
            Class::LineString => (self.info.object.section(SectionKind::LineStr), number),
            Class::SupplementString => (self.units.supplement_strings, number),
            _ => return None,
        };
        section.get(usize::try_from(offset).ok()?..)
    }

    fn string_offset(&self, index: u64) -> Option<u64> {
        let size = self.info.encoding.format.word_size();
        let start = index.checked_mul(size.into())?.checked_add(self.string_base)?;
        let bytes =
            self.info.string_offsets.get(usize::try_from(start).ok()?..)?.get(..size.into())?;
        Some(unsigned(bytes, self.entries.is_big_endian) as u64)
    }

    #[inline]
    pub(super) fn reference(&self, entry: &Entry, field: Field) -> Result<Option<EntryId>, Fault> {
        let target = match entry.raw(field) {
            (Class::Absent, _) => return Ok(None),
            (Class::UnitReference, offset) => {
                let is_inside = offset < self.entries.data.len() as u64;
                is_inside.then_some(EntryId { unit: self.index, offset: offset as u32 })
            }
            (Class::SectionReference, offset) => self.units.in_same_file(self.info, offset),
            (Class::SupplementReference, offset) => self.units.in_supplement(offset),
            (Class::Signature, signature) => self.units.by_signature(signature),
            _ => None,
        };
        target.map(Some).ok_or_else(|| Fault::new("an entry refers to one that is not there"))
    }
}

/// The text before the NUL, if that comes soon enough.
#[inline]
pub(super) fn terminated(rest: &[u8]) -> Option<&[u8]> {
    Some(&rest[..memchr::memchr(0, &rest[..rest.len().min(MAX_NAME_LENGTH)])?])
}

fn language_of(code: u64) -> Language {
    const C_PLUS_PLUS_23: gimli::DwLang = gimli::DwLang(0x3a);
    match gimli::DwLang(code as u16) {
        gimli::DW_LANG_Rust => Language::Rust,
        gimli::DW_LANG_C_plus_plus
        | gimli::DW_LANG_C_plus_plus_03
        | gimli::DW_LANG_C_plus_plus_11
        | gimli::DW_LANG_C_plus_plus_14
        | gimli::DW_LANG_C_plus_plus_17
        | gimli::DW_LANG_C_plus_plus_20
        | C_PLUS_PLUS_23
        | gimli::DW_LANG_ObjC_plus_plus => Language::Cpp,
        _ => Language::C,
    }
}
