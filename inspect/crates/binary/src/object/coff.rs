//! COFF objects and PE images with DWARF, as MinGW writes them.

use gimli::RunTimeEndian;
use goblin::pe::header::{
    COFF_MACHINE_ARM64, COFF_MACHINE_ARMNT, COFF_MACHINE_X86, COFF_MACHINE_X86_64, CoffHeader,
};
use goblin::pe::relocation as kinds;
use goblin::pe::section_table::{IMAGE_SCN_LNK_NRELOC_OVFL, SectionTable};

use super::bytes::{Bytes, until_nul};
use super::reloc::Patch;
use super::sections::{Binary, Object, SectionKind};
use crate::error::Error;
use crate::object::abi::{Abi, Family};

/// "bigobj" is the same but for a longer header, with room for more than 65,535 sections.
const BIG_SIGNATURE: &[u8] = b"\0\0\xff\xff";
const BIG_CLASS_ID: &[u8] = b"\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8";
const RELOCATION_SIZE: usize = 10;

/// The family, the pointer size, and the relocation that gives an offset in a section.
fn machine(code: u16) -> Option<(Family, u8, u16)> {
    match code {
        COFF_MACHINE_X86 => Some((Family::X86, 4, kinds::IMAGE_REL_I386_SECREL)),
        COFF_MACHINE_X86_64 => Some((Family::X86, 8, kinds::IMAGE_REL_AMD64_SECREL)),
        COFF_MACHINE_ARMNT => Some((Family::Arm32, 4, 0x0f)),
        COFF_MACHINE_ARM64 => Some((Family::Arm64, 8, 0x08)),
        _ => None,
    }
}

/// Where the COFF header is: after an image's signature, or at the start of an object, which has
/// no magic number but its machine.
pub(super) fn header_offset(bytes: &[u8]) -> Option<usize> {
    if bytes.starts_with(b"MZ") {
        let signature = u32_at(bytes, 0x3c)? as usize;
        return bytes.get(signature..)?.starts_with(b"PE\0\0").then_some(signature + 4);
    }
    (is_big(bytes) || machine(u16::from_le_bytes(*bytes.first_chunk()?)).is_some()).then_some(0)
}

fn is_big(bytes: &[u8]) -> bool {
    bytes.starts_with(BIG_SIGNATURE) && bytes.get(12..28) == Some(BIG_CLASS_ID)
}

struct Header {
    machine: u16,
    section_table: usize,
    section_count: u32,
    symbol_table: usize,
    symbol_count: usize,
    symbol_size: usize,
}

impl Header {
    fn parse(bytes: &[u8], mut offset: usize) -> Option<Self> {
        if is_big(bytes) {
            return Some(Self {
                machine: u32_at(bytes, 6)? as u16,
                section_table: 56,
                section_count: u32_at(bytes, 44)?,
                symbol_table: u32_at(bytes, 48)? as usize,
                symbol_count: u32_at(bytes, 52)? as usize,
                symbol_size: 20,
            });
        }
        let header = CoffHeader::parse(bytes, &mut offset).ok()?;
        Some(Self {
            machine: header.machine,
            section_table: offset + usize::from(header.size_of_optional_header),
            section_count: header.number_of_sections.into(),
            symbol_table: header.pointer_to_symbol_table as usize,
            symbol_count: header.number_of_symbol_table as usize,
            symbol_size: 18,
        })
    }

    fn sections(&self, bytes: &[u8]) -> goblin::error::Result<Vec<SectionTable>> {
        let strings =
            self.symbol_table.saturating_add(self.symbol_count.saturating_mul(self.symbol_size));
        let mut offset = self.section_table;
        (0..self.section_count).map(|_| SectionTable::parse(bytes, &mut offset, strings)).collect()
    }
}

pub(super) fn parse(label: &str, bytes: &Bytes, offset: usize) -> Result<Binary, Error> {
    let damaged = |cause: goblin::error::Error| Error::damaged(label, cause);
    let is_image = offset > 0;
    let header = Header::parse(bytes, offset)
        .ok_or_else(|| Error::damaged(label, "its header is cut short"))?;
    let (family, pointer_size, section_relative) = machine(header.machine).ok_or_else(|| {
        Error::unsupported(label, "is a PE file for a machine other than x86 or Arm")
    })?;

    let abi = Abi { family, pointer_size, endian: RunTimeEndian::Little, is_windows: true };
    let mut object = Object { has_address_table: true, ..Object::new(label, abi) };
    let mut binary = Binary::default();
    let mut loaded = 0;
    for section in header.sections(bytes).map_err(damaged)? {
        // An image pads each section in the file.
        let size =
            section.size_of_raw_data.min(if is_image { section.virtual_size } else { u32::MAX });
        let content = bytes.part(section.pointer_to_raw_data.into(), size.into());
        let name = section.name().unwrap_or_default();
        if let Some(kind) =
            name.strip_prefix(".debug_").and_then(|rest| SectionKind::named(rest.as_bytes()))
        {
            loaded += u64::from(size);
            let content = content
                .filter(|_| loaded <= bytes.len() as u64)
                .and_then(|content| relocated(bytes, &header, &section, content, section_relative))
                .ok_or_else(|| Error::damaged(label, format!("{name} is cut short")))?;
            object.sections.push((kind, content));
        } else if name == ".rdata" {
            binary.constants = content.unwrap_or_default();
        } else if name == ".gnu_debuglink" {
            let link = content.unwrap_or_default();
            let file = until_nul(&link);
            let checksum = u32_at(&link, (file.len() + 1).next_multiple_of(4));
            binary.debug_link =
                checksum.map(|crc| (String::from_utf8_lossy(file).into_owned().into(), crc));
        }
    }
    binary.objects.extend(object.has_units().then_some(object));
    Ok(binary)
}

/// `None` if a table or a field is out of bounds.
fn relocated(
    file: &[u8],
    header: &Header,
    section: &SectionTable,
    content: Bytes,
    section_relative: u16,
) -> Option<Bytes> {
    let table = file.get(section.pointer_to_relocations as usize..)?;
    // When the count overflows its 16 bits, it is in the first entry.
    let overflows = section.characteristics & IMAGE_SCN_LNK_NRELOC_OVFL != 0;
    let count =
        if overflows { u32_at(table, 0)? as usize } else { section.number_of_relocations.into() };
    if count == 0 {
        return Some(content);
    }
    let symbols = file.get(header.symbol_table..)?;
    let mut patched = content.to_vec();
    let entries = table.get(..count.checked_mul(RELOCATION_SIZE)?)?.chunks_exact(RELOCATION_SIZE);
    for entry in entries.filter(|entry| entry[8..] == section_relative.to_le_bytes()) {
        let symbol = (u32_at(entry, 4)? as usize).checked_mul(header.symbol_size)?;
        let value = u32_at(symbols.get(symbol..)?, 8)?;
        Patch::Add(4).apply(
            &mut patched,
            u32_at(entry, 0)?.into(),
            value.into(),
            RunTimeEndian::Little,
        )?;
    }
    Some(Bytes::owning(patched))
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}
