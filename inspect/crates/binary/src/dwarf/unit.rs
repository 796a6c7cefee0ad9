//! A unit that is open for reading: its strings, its references and its outline.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use gimli::UnitType;
use slabfit_layout::{Language, Target};

use super::Fault;
use super::attributes::{Class, Field};
use super::entry::{Entries, Entry, unsigned};
use super::files::FileTable;
use super::outline::Outline;
use super::units::{EntryId, UnitInfo, Units};
use crate::object::abi::{Build, Compiler, Rules};
use crate::object::{Purpose, SectionKind};

/// Far more than the longest template instance. Each use of a name copies it.
const MAX_NAME_LENGTH: usize = 1 << 18;

/// How C++ names are written for the linker, which tells the two ABIs on Windows apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mangling {
    Itanium,
    Microsoft,
}

pub(super) struct Unit<'a> {
    pub(super) index: u32,
    pub(super) units: &'a Units<'a>,
    pub(super) info: &'a UnitInfo<'a>,
    pub(super) entries: Entries<'a>,
    pub(super) root: Entry,
    pub(super) language: Language,
    strings: &'a [u8],
    string_base: u64,
    outline: OnceCell<Arc<Outline>>,
    build: OnceCell<Build>,
    dialect: OnceCell<Option<u64>>,
    defined_methods: OnceCell<HashSet<EntryId>>,
    pub(super) files: OnceCell<Option<FileTable<'a>>>,
}

impl<'a> Unit<'a> {
    pub(super) fn open(units: &'a Units<'a>, index: u32) -> Result<Self, Fault> {
        let info = &units.list[index as usize];
        let entries = Entries {
            data: info.data,
            shapes: info.shapes(units.reads_variables)?,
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
            build: OnceCell::new(),
            dialect: OnceCell::new(),
            defined_methods: OnceCell::new(),
            files: OnceCell::new(),
        })
    }

    #[inline]
    pub(super) fn id(&self, entry: &Entry) -> EntryId {
        EntryId { unit: self.index, offset: entry.offset as u32 }
    }

    pub(super) fn outline(&self) -> &Outline {
        let walk = || Arc::new(Outline::walk(&self.entries, &self.root, self.language));
        self.outline.get_or_init(|| self.info.outline.get().map_or_else(walk, Arc::clone))
    }

    /// Saves the outline for whoever opens the unit next. Only scopes make them need it.
    pub(super) fn keep_outline(&self) {
        if let Some(outline) = self.outline.get().filter(|_| self.language.has_scopes()) {
            self.info.outline.get_or_init(|| Arc::clone(outline));
        }
    }

    #[inline]
    pub(super) fn rules(&self) -> Rules {
        let build =
            self.build.get_or_init(|| self.own_build().unwrap_or_else(|| self.file_build()));
        Rules { abi: self.info.object.abi, build: *build }
    }

    pub(super) fn target(&self) -> Target {
        let rules = self.rules();
        match self.language {
            // Go aligns nothing to more than a word, whatever the machine's C does.
            Language::Go if rules.build.compiler == Compiler::Other => {
                Target::new(rules.abi.pointer_size, rules.abi.pointer_size)
            }
            Language::Cpp if self.mangling() == Some(Mangling::Microsoft) => {
                rules.target().with_microsoft_classes()
            }
            _ => rules.target(),
        }
    }

    pub(super) fn pointer_size(&self) -> u64 {
        self.rules().pointer_size(self.info.encoding.address_size)
    }

    /// A number for the rules under which the same entries would mean other types than in plain C,
    /// C++ or Rust.
    #[inline]
    pub(super) fn dialect(&self) -> Option<u64> {
        *self.dialect.get_or_init(|| {
            let flags = self.rules().build.flags;
            let is_usual = matches!(self.language, Language::C | Language::Cpp | Language::Rust);
            let key = (flags, Some(self.language).filter(|_| !is_usual));
            (key != Default::default()).then(|| FixedState::default().hash_one(key))
        })
    }

    fn own_build(&self) -> Option<Build> {
        self.root_text(Field::PRODUCER).map(|producer| Build::of_producer(&producer))
    }

    /// That of the first unit which has one, in this object or else in any.
    fn file_build(&self) -> Build {
        let (units, file) = (self.units, &self.info.file);
        *file.build.get_or_init(|| {
            let indexes = (file.first_unit..units.list.len()).chain(0..file.first_unit);
            let mut builds =
                indexes.filter_map(|index| Self::open(units, index as u32).ok()?.own_build());
            builds.next().unwrap_or_default()
        })
    }

    /// `None` for a file from clang for Windows that has no C++ symbol to tell by.
    pub(super) fn mangling(&self) -> Option<Mangling> {
        if !self.info.object.abi.is_windows || !self.rules().build.is_clang() {
            return Some(Mangling::Itanium);
        }
        *self.info.file.mangling.get_or_init(|| {
            self.strings.split(|&byte| byte == 0).find_map(|name| match name {
                [b'?', _, ..] => Some(Mangling::Microsoft),
                [b'_', b'Z', b'N' | b'T' | b'L' | b'S' | b'0'..=b'9', ..] => {
                    Some(Mangling::Itanium)
                }
                _ => None,
            })
        })
    }

    /// Whether the unit has code for the method that is declared at `id`.
    pub(super) fn defines_method(&self, id: EntryId) -> bool {
        let declarations = || {
            let items = self.outline().items.iter();
            let functions = items.filter(|item| item.tag == gimli::DW_TAG_subprogram);
            let entries = functions.filter_map(|item| self.entries.read(item.offset as usize).ok());
            entries.filter_map(|entry| self.reference(&entry, Field::Counterpart).ok()?).collect()
        };
        self.defined_methods.get_or_init(declarations).contains(&id)
    }

    /// Whether pointer types have names of their own, in the language's syntax.
    #[inline]
    pub(super) fn names_derived_types(&self) -> bool {
        matches!(self.language, Language::Rust | Language::Go)
    }

    /// Where an array starts if it does not say.
    pub(super) fn default_lower_bound(&self) -> u64 {
        let code = gimli::DwLang(self.root.number(Field::LANGUAGE).unwrap_or(0) as u16);
        let is_fortran = self.language == Language::Fortran;
        if is_fortran { 1 } else { code.default_lower_bound().unwrap_or(0) as u64 }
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
        // The strict check is many times quicker, and nearly always passes.
        let decoded = |bytes| {
            str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
        };
        Ok(self.bytes(entry, field)?.map(decoded))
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
    const C23: gimli::DwLang = gimli::DwLang(0x3e);
    const FORTRAN_23: gimli::DwLang = gimli::DwLang(0x3f);
    const HIP: gimli::DwLang = gimli::DwLang(0x30);
    match gimli::DwLang(code as u16) {
        gimli::DW_LANG_Rust => Language::Rust,
        gimli::DW_LANG_C_plus_plus
        | gimli::DW_LANG_C_plus_plus_03
        | gimli::DW_LANG_C_plus_plus_11
        | gimli::DW_LANG_C_plus_plus_14
        | gimli::DW_LANG_C_plus_plus_17
        | gimli::DW_LANG_C_plus_plus_20
        | C_PLUS_PLUS_23
        | HIP
        | gimli::DW_LANG_ObjC_plus_plus => Language::Cpp,
        gimli::DW_LANG_C
        | gimli::DW_LANG_C89
        | gimli::DW_LANG_C99
        | gimli::DW_LANG_C11
        | gimli::DW_LANG_C17
        | C23
        | gimli::DW_LANG_ObjC
        | gimli::DW_LANG_Mips_Assembler => Language::C,
        gimli::DW_LANG_Go => Language::Go,
        gimli::DW_LANG_Fortran77
        | gimli::DW_LANG_Fortran90
        | gimli::DW_LANG_Fortran95
        | gimli::DW_LANG_Fortran03
        | gimli::DW_LANG_Fortran08
        | gimli::DW_LANG_Fortran18
        | FORTRAN_23 => Language::Fortran,
        _ => Language::Other,
    }
}
