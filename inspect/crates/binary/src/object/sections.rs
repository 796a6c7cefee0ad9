//! One object file, reduced to what is the same in every format.

use std::path::PathBuf;

use super::bytes::Bytes;
use crate::object::abi::Abi;

/// The DWARF sections that describe types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SectionKind {
    Info,
    Types,
    Abbrev,
    Str,
    StrOffsets,
    Line,
    LineStr,
    CuIndex,
    TuIndex,
}

impl SectionKind {
    /// `name` comes after the format's prefix, such as `.debug_`.
    pub(super) fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"info" => Self::Info,
            b"types" => Self::Types,
            b"abbrev" => Self::Abbrev,
            b"str" => Self::Str,
            // Mach-O clips names to 16 bytes.
            b"str_offsets" | b"str_offs" => Self::StrOffsets,
            b"line" => Self::Line,
            b"line_str" => Self::LineStr,
            b"cu_index" => Self::CuIndex,
            b"tu_index" => Self::TuIndex,
            _ => return None,
        })
    }
}

/// A set of DWARF sections that refer to each other, decompressed and relocated.
#[derive(Clone)]
pub(crate) struct Object {
    /// For messages: the path, with the member's name if it is in an archive.
    pub(crate) label: String,
    pub(crate) abi: Abi,
    /// An unlinked object with type units has many sections of one kind.
    pub(crate) sections: Vec<(SectionKind, Bytes)>,
    /// The ELF file that they are from, which has the other sections and the symbols.
    pub(super) file: Bytes,
    pub(crate) purpose: Purpose,
    /// Whether a linker has merged equal strings, so that an offset identifies a name.
    pub(crate) has_merged_strings: bool,
    /// Whether it has `.debug_addr`, as split DWARF 4 does.
    pub(crate) has_address_table: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Main,
    /// A `.dwo` or a `.dwp`.
    Split,
    /// What dwz found in common between several binaries. Only imported units count.
    Supplement,
}

impl Object {
    /// The names of the functions and variables that other modules can link to, if that is known.
    pub(crate) fn exported_symbols(&self) -> Option<foldhash::HashSet<Vec<u8>>> {
        super::elf::exported_symbols(&self.file).filter(|_| self.purpose == Purpose::Main)
    }

    pub(super) fn new(label: &str, abi: Abi) -> Self {
        Self {
            label: label.to_owned(),
            abi,
            sections: Vec::new(),
            file: Bytes::default(),
            purpose: Purpose::Main,
            has_merged_strings: false,
            has_address_table: false,
        }
    }

    pub(crate) fn section(&self, wanted: SectionKind) -> &[u8] {
        self.sections.iter().find(|(kind, _)| *kind == wanted).map_or(&[], |(_, bytes)| bytes)
    }

    pub(super) fn has_units(&self) -> bool {
        !self.section(SectionKind::Info).is_empty() || !self.section(SectionKind::Types).is_empty()
    }
}

/// Everything of use in one binary.
#[derive(Default)]
pub(super) struct Binary {
    pub(super) objects: Vec<Object>,
    pub(super) btf: Option<BtfSections>,
    /// An ELF build id, a Mach-O UUID, or a supplementary file's checksum.
    pub(super) id: Option<Vec<u8>>,
    /// The name and CRC-32 of a separate debug file.
    pub(super) debug_link: Option<(PathBuf, u32)>,
    /// The name and id of a dwz file.
    pub(super) supplement: Option<(PathBuf, Vec<u8>)>,
    pub(super) constants: Bytes,
    /// The names and versions of the compilers that built it.
    pub(super) compilers: Bytes,
    pub(super) is_kernel: bool,
}

/// BTF, from a section or a raw file.
pub(crate) struct BtfSections {
    pub(crate) types: Bytes,
    /// The types that a module's own build on, if it carries them.
    pub(crate) base: Option<Bytes>,
    /// Raw BTF does not say what it was compiled for.
    pub(crate) abi: Option<Abi>,
}
