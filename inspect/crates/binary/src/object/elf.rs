//! ELF. Only the section table is parsed: a full parse would walk every symbol of a kernel.

use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use gimli::{EndianSlice, Reader as _, RunTimeEndian};
use goblin::container::Ctx;
use goblin::elf::compression_header::{CompressionHeader, ELFCOMPRESS_ZLIB};
use goblin::elf::note::{NT_GNU_BUILD_ID, Note, NoteDataIterator};
use goblin::elf::program_header::PT_NOTE;
use goblin::elf::section_header::{
    SHF_COMPRESSED, SHN_XINDEX, SHT_NOBITS, SHT_NOTE, SHT_REL, SHT_RELA, SHT_SYMTAB,
};
use goblin::elf::sym::{STB_LOCAL, STV_DEFAULT, STV_PROTECTED};
use goblin::elf::{Elf, Header, ProgramHeader, RelocSection, SectionHeader, Sym, Symtab, header};
use rayon::prelude::*;

use super::bytes::{Bytes, until_nul};
use super::compress::{Allowance, Method, decompressed};
use super::crel::{self, SHT_CREL};
use super::reloc::{EM_LOONGARCH, ElfRelocations};
use super::sections::{Binary, BtfSections, Object, Purpose, SectionKind};
use crate::error::Error;
use crate::object::abi::{Abi, Family};

const ELFCOMPRESS_ZSTD: u32 = 2;
/// Longer than any name that is looked for.
const MAX_SECTION_NAME: usize = 64;

pub(super) fn parse(label: &str, bytes: &Bytes) -> Result<Binary, Error> {
    let file = File::parse(bytes).map_err(|cause| Error::damaged(label, cause))?;
    if !file.relocation_tables.is_empty() && file.relocations().is_none() {
        let what =
            "is an unlinked object for a machine whose relocations are not known; link it first";
        return Err(Error::unsupported(label, what));
    }
    file.binary(label).map_err(|cause| Error::damaged(label, cause))
}

/// A section of a linked file, decompressed.
pub(super) fn section(bytes: &Bytes, name: &str) -> Option<Bytes> {
    File::parse(bytes).ok()?.named(name).ok()?
}

/// The names of all that other modules can link to, with any local names of the same things.
/// `None` without a full symbol table, or for an object that holds no code yet.
pub(super) fn exported_symbols(bytes: &Bytes) -> Option<HashSet<Vec<u8>>> {
    let file = File::parse(bytes).ok()?;
    let index = file.sections.iter().position(|section| section.sh_type == SHT_SYMTAB)?;
    let names = file.stored(file.sections[index].sh_link as usize).ok()?;
    let table = file.stored(index).ok()?;
    let count = table.len() / Sym::size(file.ctx.container);
    let symbols = Symtab::parse(&table, 0, count, file.ctx).ok()?;
    let place = |symbol: &Sym| (symbol.st_shndx, symbol.st_value);
    let visible = symbols.iter().filter(|symbol| {
        let is_visible = matches!(symbol.st_visibility(), STV_DEFAULT | STV_PROTECTED);
        symbol.st_shndx != 0 && symbol.st_bind() != STB_LOCAL && is_visible
    });
    let places: HashSet<_> = visible.map(|symbol| place(&symbol)).collect();
    let exported = symbols.iter().filter(|symbol| places.contains(&place(symbol)));
    let exported: HashSet<Vec<u8>> = exported
        .filter_map(|symbol| {
            let versioned = until_nul(names.get(symbol.st_name..)?);
            Some(versioned.split(|&byte| byte == b'@').next()?.to_vec())
        })
        .collect();
    (!exported.contains(&b"__gnu_lto_slim"[..])).then_some(exported)
}

/// The notes in one section or segment, as far as they are sound.
pub fn notes(data: &[u8], align: u64, ctx: Ctx) -> impl Iterator<Item = Note<'_>> {
    let ctx = (if align == 8 { 8 } else { 4 }, ctx);
    NoteDataIterator { data, size: data.len(), offset: 0, ctx }.map_while(Result::ok)
}

pub fn is_build_id(note: &Note<'_>) -> bool {
    note.name == "GNU" && note.n_type == NT_GNU_BUILD_ID && !note.desc.is_empty()
}

struct File<'a> {
    bytes: &'a Bytes,
    header: Header,
    ctx: Ctx,
    sections: Vec<SectionHeader>,
    names: Bytes,
    /// By the section that they apply to. Empty once linked: a kernel keeps tables that are spent.
    relocation_tables: HashMap<usize, usize>,
    allowance: Allowance,
}

impl<'a> File<'a> {
    fn parse(bytes: &'a Bytes) -> Result<Self, String> {
        let header = Elf::parse_header(bytes).map_err(text)?;
        let ctx = Ctx::new(header.container().map_err(text)?, header.endianness().map_err(text)?);
        let sections =
            SectionHeader::parse(bytes, header.e_shoff as usize, header.e_shnum.into(), ctx)
                .map_err(|_| "its section table lies past the end of the file")?;
        let names_index = match u32::from(header.e_shstrndx) {
            SHN_XINDEX => sections.first().map_or(0, |first| first.sh_link),
            index => index,
        };
        let is_table =
            |section: &SectionHeader| matches!(section.sh_type, SHT_REL | SHT_RELA | SHT_CREL);
        let tables = sections.iter().enumerate().filter(|(_, section)| is_table(section));
        let relocation_tables = tables
            .filter(|_| header.e_type == header::ET_REL)
            .map(|(index, section)| (section.sh_info as usize, index))
            .collect();
        let mut file = Self {
            bytes,
            header,
            ctx,
            sections,
            names: Bytes::default(),
            relocation_tables,
            allowance: Allowance::for_file(bytes.len()),
        };
        if !file.sections.is_empty() {
            file.names = file.stored(names_index as usize)?;
        }
        Ok(file)
    }

    fn abi(&self) -> Abi {
        let family = self.family();
        let pointer_size = match family {
            Family::Avr | Family::Msp430 => 2,
            _ if self.ctx.is_big() => 8,
            _ => 4,
        };
        Abi { family, pointer_size, endian: self.endian(), is_windows: false }
    }

    fn endian(&self) -> RunTimeEndian {
        if self.ctx.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }
    }

    fn family(&self) -> Family {
        const ARM_EABI_VERSION: u32 = 0xff00_0000;
        const MIPS_N32: u32 = 0x20;
        /// The attribute for the architecture's profile, with the value for microcontrollers.
        const ARM_M_PROFILE: &[u8] = b"\x07M";
        let (flags, is_64_bit) = (self.header.e_flags, self.ctx.is_big());
        let is_cortex_m = || {
            let attributes = self.find(".ARM.attributes").and_then(|index| self.stored(index).ok());
            attributes.is_some_and(|bytes| memchr::memmem::find(&bytes, ARM_M_PROFILE).is_some())
        };
        match self.header.e_machine {
            header::EM_X86_64 if !is_64_bit => Family::X32,
            header::EM_386 | header::EM_X86_64 => Family::X86,
            header::EM_ARM if flags & ARM_EABI_VERSION == 0 => Family::Unknown,
            header::EM_ARM if is_cortex_m() => Family::CortexM,
            header::EM_ARM => Family::Arm32,
            header::EM_AARCH64 => Family::Arm64,
            header::EM_MIPS if is_64_bit || flags & MIPS_N32 != 0 => Family::Mips64,
            header::EM_MIPS => Family::MipsO32,
            header::EM_PPC | header::EM_PPC64 => Family::PowerPc,
            header::EM_RISCV => Family::RiscV,
            EM_LOONGARCH => Family::LoongArch,
            header::EM_SPARC | header::EM_SPARC32PLUS | header::EM_SPARCV9 => Family::Sparc,
            header::EM_S390 => Family::S390,
            header::EM_BPF => Family::Bpf,
            header::EM_AVR => Family::Avr,
            header::EM_MSP430 => Family::Msp430,
            _ => Family::Unknown,
        }
    }

    fn relocations(&self) -> Option<ElfRelocations> {
        ElfRelocations::of(self.header.e_machine, self.ctx.is_big())
    }

    fn name(&self, index: usize) -> &[u8] {
        let rest = self.names.get(self.sections[index].sh_name..).unwrap_or_default();
        until_nul(&rest[..rest.len().min(MAX_SECTION_NAME)])
    }

    fn find(&self, name: &str) -> Option<usize> {
        (0..self.sections.len()).find(|&index| self.name(index) == name.as_bytes())
    }

    /// The section as it is in the file.
    fn stored(&self, index: usize) -> Result<Bytes, String> {
        let section = self.sections.get(index).ok_or("it refers to a section that is not there")?;
        if section.sh_type == SHT_NOBITS {
            return Ok(Bytes::default());
        }
        let part = self.bytes.part(section.sh_offset, section.sh_size);
        part.ok_or_else(|| format!("section {index} lies past the end of the file"))
    }

    fn named(&self, name: &str) -> Result<Option<Bytes>, String> {
        let content = self.find(name).map(|index| self.uncompressed(index)).transpose()?;
        Ok(content.filter(|content| !content.is_empty()))
    }

    fn uncompressed(&self, index: usize) -> Result<Bytes, String> {
        let stored = self.stored(index)?;
        if self.sections[index].sh_flags & u64::from(SHF_COMPRESSED) != 0 && !stored.is_empty() {
            let header = CompressionHeader::parse(&stored, 0, self.ctx).map_err(text)?;
            let method = match header.ch_type {
                ELFCOMPRESS_ZLIB => Method::Zlib,
                ELFCOMPRESS_ZSTD => Method::Zstd,
                other => return Err(format!("a section uses unknown compression {other}")),
            };
            let data = stored.get(CompressionHeader::size(self.ctx)..).unwrap_or_default();
            return decompressed(method, data, header.ch_size, &self.allowance);
        }
        match stored.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk) {
            Some((size, data)) if self.name(index).starts_with(b".zdebug_") => {
                decompressed(Method::Zlib, data, u64::from_be_bytes(*size), &self.allowance)
            }
            _ => Ok(stored),
        }
    }

    fn relocated(&self, index: usize) -> Result<Bytes, String> {
        let content = self.uncompressed(index)?;
        let (Some(&table), Some(kinds)) = (self.relocation_tables.get(&index), self.relocations())
        else {
            return Ok(content);
        };
        let (entries, symbols) =
            (self.stored(table)?, self.stored(self.sections[table].sh_link as usize)?);
        let symbol_count = symbols.len() / Sym::size(self.ctx.container);
        let symbols = Symtab::parse(&symbols, 0, symbol_count, self.ctx).map_err(text)?;
        let entries = match self.sections[table].sh_type {
            SHT_CREL => {
                crel::decode(&entries).map_err(|_| "a CREL relocation table is cut short")?
            }
            kind => {
                let table =
                    RelocSection::parse(&entries, 0, entries.len(), kind == SHT_RELA, self.ctx);
                table
                    .map_err(text)?
                    .iter()
                    .map(|entry| kinds.normalised(entry, self.endian()))
                    .collect()
            }
        };

        let mut patched = content.to_vec();
        let endian = self.endian();
        for entry in &entries {
            let Some(patch) = kinds.patch(entry.r_type, entry.r_addend.is_some()) else { continue };
            let symbol = (entry.r_sym < symbol_count).then(|| symbols.get(entry.r_sym)).flatten();
            let symbol = symbol.ok_or("a relocation names a symbol that is not there")?;
            let value = symbol.st_value.wrapping_add_signed(entry.r_addend.unwrap_or(0));
            let applied = patch.apply(&mut patched, entry.r_offset, value, endian);
            applied.ok_or("a relocation lies outside its section")?;
        }
        Ok(Bytes::owning(patched))
    }

    /// The DWARF sections whose names have one of the `prefixes`, and the `suffix`.
    fn object(&self, label: &str, prefixes: &[&str], suffix: &str) -> Result<Object, String> {
        let kind = |index: usize| {
            let name = self.name(index);
            let rest = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes()))?;
            let is_index = !suffix.is_empty() && rest.ends_with(b"_index");
            SectionKind::named(if is_index { rest } else { rest.strip_suffix(suffix.as_bytes())? })
        };
        let wanted: Vec<_> =
            (0..self.sections.len()).filter_map(|index| Some((kind(index)?, index))).collect();
        // Sections that overlap could multiply a small file into any amount of work.
        let stored_size = |index: usize| self.stored(index).map_or(0, |bytes| bytes.len());
        let with_table = |&(_, index): &(SectionKind, usize)| {
            stored_size(index)
                + self.relocation_tables.get(&index).map_or(0, |&table| stored_size(table))
        };
        if wanted.iter().map(with_table).sum::<usize>() > self.bytes.len() {
            return Err("its debug sections overlap".to_owned());
        }
        let loaded: Vec<_> =
            wanted.par_iter().map(|&(kind, index)| Ok((kind, self.relocated(index)?))).collect();
        Ok(Object {
            sections: loaded.into_iter().collect::<Result<_, String>>()?,
            purpose: if suffix.is_empty() { Purpose::Main } else { Purpose::Split },
            has_merged_strings: self.header.e_type != header::ET_REL,
            has_address_table: self.find(".debug_addr").or(self.find(".zdebug_addr")).is_some(),
            file: self.bytes.clone(),
            ..Object::new(label, self.abi())
        })
    }

    fn binary(&self, label: &str) -> Result<Binary, String> {
        const USUAL: [&str; 2] = [".debug_", ".zdebug_"];
        let mut main = self.object(label, &USUAL, "")?;
        if !main.has_units() && self.find(".gnu.debuglto_.debug_info").is_some() {
            // gcc -flto puts the types of an object here until the link.
            main = self.object(label, &[".gnu.debuglto_.debug_"], "")?;
        }
        let mut objects = vec![main, self.object(label, &USUAL, ".dwo")?];
        // A dwz file may hold strings alone.
        objects.retain(|object| object.has_units() || !object.section(SectionKind::Str).is_empty());

        let base = self.named(".BTF.base")?;
        let mut binary = Binary {
            objects,
            btf: self.named(".BTF")?.map(|types| BtfSections {
                types,
                base,
                abi: Some(self.abi()),
            }),
            constants: self.named(".rodata").ok().flatten().unwrap_or_default(),
            compilers: self.named(".comment").ok().flatten().unwrap_or_default(),
            id: self.build_id(),
            is_kernel: [".modinfo", "__ksymtab", ".init.text"]
                .iter()
                .any(|name| self.find(name).is_some()),
            ..Binary::default()
        };
        self.read_links(&mut binary)
            .map_err(|_| "its link to a separate debug file is cut short")?;
        Ok(binary)
    }

    fn build_id(&self) -> Option<Vec<u8>> {
        /// Far more than a linker writes. Each could be as large as the file.
        const MAX_PLACES: usize = 64;
        let sections = self.sections.iter().filter(|section| section.sh_type == SHT_NOTE);
        let mut places: Vec<_> =
            sections.map(|it| (it.sh_offset, it.sh_size, it.sh_addralign)).collect();
        if self.sections.is_empty() {
            let (offset, count) = (self.header.e_phoff as usize, self.header.e_phnum.into());
            let segments = ProgramHeader::parse(self.bytes, offset, count, self.ctx).ok()?;
            let notes = segments.iter().filter(|segment| segment.p_type == PT_NOTE);
            places.extend(notes.map(|it| (it.p_offset, it.p_filesz, it.p_align)));
        }
        places.into_iter().take(MAX_PLACES).find_map(|(offset, size, align)| {
            Some(
                notes(&self.bytes.part(offset, size)?, align, self.ctx)
                    .find(is_build_id)?
                    .desc
                    .into(),
            )
        })
    }

    fn read_links(&self, binary: &mut Binary) -> gimli::Result<()> {
        let endian = self.endian();
        let section = |name| self.named(name).ok().flatten();
        let path = |name: EndianSlice<'_, _>| PathBuf::from(name.to_string_lossy().into_owned());
        if let Some(link) = section(".gnu_debuglink") {
            let mut link = EndianSlice::new(&link, endian);
            let name = link.read_null_terminated_slice()?;
            link.skip(3 - name.len() % 4)?;
            binary.debug_link = Some((path(name), link.read_u32()?));
        }
        if let Some(link) = section(".gnu_debugaltlink") {
            let mut link = EndianSlice::new(&link, endian);
            binary.supplement = Some((path(link.read_null_terminated_slice()?), link.to_vec()));
        }
        if let Some(link) = section(".debug_sup") {
            let mut link = EndianSlice::new(&link, endian);
            let (_version, is_supplement) = (link.read_u16()?, link.read_u8()? != 0);
            let name = link.read_null_terminated_slice()?;
            let checksum_size = link.read_uleb128()? as usize;
            let checksum = link.split(checksum_size)?.to_vec();
            if is_supplement {
                binary.id = Some(checksum);
            } else {
                binary.supplement = Some((path(name), checksum));
            }
        }
        Ok(())
    }
}

fn text(error: goblin::error::Error) -> String {
    error.to_string()
}
