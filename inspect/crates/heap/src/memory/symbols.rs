//! A module's functions and variables, by name and by link-time address.

use goblin::elf::section_header::{SHN_UNDEF, SHT_DYNSYM, SHT_SYMTAB};
use goblin::elf::sym::{STT_FUNC, STT_OBJECT, Symtab};
use goblin::elf::{SectionHeader, Sym};

use super::elf::{FORMAT, Headers, part};
use slabfit_binary::object::{Bytes, until_nul};

#[derive(Default)]
pub(super) struct Symbols {
    names: Bytes,
    by_address: Vec<Symbol>,
}

struct Symbol {
    address: u64,
    size: u64,
    /// Its offset in `names`.
    name: usize,
}

impl Symbols {
    /// All of them, unless the file is stripped.
    pub(super) fn all(file: &Bytes) -> Option<Self> {
        Self::of_table(file, SHT_SYMTAB)
    }

    /// Those that other modules can use, which stripping keeps.
    pub(super) fn exported(file: &Bytes) -> Option<Self> {
        Self::of_table(file, SHT_DYNSYM)
    }

    fn of_table(file: &Bytes, kind: u32) -> Option<Self> {
        let header = Headers::parse(file)?.file;
        let count = usize::from(header.e_shnum);
        let table = part(file, header.e_shoff, (count * SectionHeader::size(FORMAT)) as u64)?;
        let sections = SectionHeader::parse_from(table, 0, count, FORMAT).ok()?;
        let section = sections.iter().find(|section| section.sh_type == kind)?;
        let names = sections.get(section.sh_link as usize)?;
        let entries = part(file, section.sh_offset, section.sh_size)?;
        let count = entries.len() / Sym::size(FORMAT.container);
        let mut by_address: Vec<_> = Symtab::parse(entries, 0, count, FORMAT)
            .ok()?
            .iter()
            .filter(|entry| entry.st_shndx != SHN_UNDEF as usize)
            .filter(|entry| matches!(entry.st_type(), STT_FUNC | STT_OBJECT))
            .map(|it| Symbol { address: it.st_value, size: it.st_size, name: it.st_name })
            .collect();
        by_address.sort_unstable_by_key(|symbol| (symbol.address, symbol.size, symbol.name));
        Some(Self { names: file.part(names.sh_offset, names.sh_size)?, by_address })
    }

    /// A linear search: callers ask for a few names, which an index would not repay.
    pub(super) fn address_of(&self, name: &str) -> Option<u64> {
        let names = &*self.names;
        let is_named = |symbol: &&Symbol| {
            let rest = names.get(symbol.name..).unwrap_or_default();
            // A version may follow, as in `stdout@GLIBC_2.2.5`.
            matches!(rest.get(name.len()), Some(0 | b'@')) && rest.starts_with(name.as_bytes())
        };
        Some(self.by_address.iter().find(is_named)?.address)
    }

    pub(super) fn covering(&self, address: u64) -> Option<(&str, u64)> {
        let after = self.by_address.partition_point(|symbol| symbol.address <= address);
        let symbol = &self.by_address[after.checked_sub(1)?];
        let offset = address - symbol.address;
        let name = std::str::from_utf8(until_nul(self.names.get(symbol.name..)?)).ok()?;
        (offset < symbol.size.max(1)).then_some((name.split('@').next()?, offset))
    }
}
