//! The parts of ELF that a core, a file and a file's first page in memory have in common.

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::note::Note;
use goblin::elf::program_header::{PT_LOAD, PT_NOTE};
use goblin::elf::{Elf, Header, ProgramHeader, SectionHeader, header};
use slabfit_binary::object::{is_build_id, notes};

use super::PAGE_SIZE;

/// Both supported machines are 64-bit and little-endian.
pub(super) const FORMAT: Ctx = Ctx { container: Container::Big, le: Endian::Little };
/// In place of a count of segments that does not fit; the first section header then has it.
const COUNT_IS_ELSEWHERE: u16 = 0xffff;

pub(super) struct Headers {
    pub(super) file: Header,
    pub(super) segments: Vec<ProgramHeader>,
}

impl Headers {
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let file = Elf::parse_header(bytes).ok().filter(is_64_bit_little_endian)?;
        let count = match file.e_phnum {
            COUNT_IS_ELSEWHERE => {
                let first = bytes.get(usize::try_from(file.e_shoff).ok()?..)?;
                SectionHeader::parse_from(first, 0, 1, FORMAT).ok()?.first()?.sh_info as usize
            }
            count => count.into(),
        };
        let table = part(bytes, file.e_phoff, (count * ProgramHeader::size(FORMAT)) as u64)?;
        Some(Self { file, segments: ProgramHeader::parse(table, 0, count, FORMAT).ok()? })
    }

    pub(super) fn loaded(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(|segment| segment.p_type == PT_LOAD)
    }

    /// The link-time address of the file's first page.
    pub(super) fn first_page(&self) -> Option<u64> {
        Some(self.loaded().next()?.p_vaddr & !(PAGE_SIZE - 1))
    }

    /// Those that lie whole within `bytes`.
    pub(super) fn notes<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = Note<'a>> {
        let segments = self.segments.iter().filter(|segment| segment.p_type == PT_NOTE);
        // A sound file has a few; a damaged one could name the same bytes over and over.
        segments.take(8).flat_map(move |segment| {
            notes(part_or_less(bytes, segment.p_offset, segment.p_filesz), segment.p_align, FORMAT)
        })
    }

    pub(super) fn build_id<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        Some(self.notes(bytes).find(is_build_id)?.desc)
    }
}

pub(super) fn hex_build_id(file: &[u8]) -> Option<String> {
    let id = Headers::parse(file)?.build_id(file)?;
    Some(id.iter().map(|byte| format!("{byte:02x}")).collect())
}

pub(super) fn is_64_bit_little_endian(file: &Header) -> bool {
    file.e_ident[header::EI_CLASS] == header::ELFCLASS64
        && file.e_ident[header::EI_DATA] == header::ELFDATA2LSB
}

pub(super) fn part(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
}

pub(super) fn part_or_less(bytes: &[u8], offset: u64, size: u64) -> &[u8] {
    let available = (bytes.len() as u64).saturating_sub(offset);
    part(bytes, offset, size.min(available)).unwrap_or_default()
}
