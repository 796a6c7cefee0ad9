//! The floor for any search of DWARF with gimli: visit each entry, and decode nothing.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use gimli::{DebugAbbrev, DebugInfo, LittleEndian};
use goblin::container::{Container, Ctx, Endian};
use goblin::elf::{Elf, SectionHeader};
use memmap2::Mmap;

/// A 64-bit little-endian ELF file.
pub(crate) struct Binary(Mmap);

impl Binary {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        // SAFETY: nothing writes to a benchmark's input while it runs. The baseline must map the
        // file, as `layout` does, or copying it would flatter the comparison.
        Ok(Self(unsafe { Mmap::map(&file) }?))
    }

    pub(crate) fn section(&self, name: &str) -> Result<&[u8]> {
        let header = Elf::parse_header(&self.0)?;
        let ctx = Ctx::new(Container::Big, Endian::Little);
        let sections =
            SectionHeader::parse(&self.0, header.e_shoff as usize, header.e_shnum.into(), ctx)?;
        let names = &self.0[sections[usize::from(header.e_shstrndx)].sh_offset as usize..];
        let terminated = format!("{name}\0");
        let section = sections
            .iter()
            .find(|section| names[section.sh_name..].starts_with(terminated.as_bytes()));
        Ok(&self.0
            [section.and_then(SectionHeader::file_range).with_context(|| format!("no {name}"))?])
    }

    /// The number of entries.
    pub(crate) fn visit(&self, threads: usize) -> Result<u64> {
        let abbreviations = DebugAbbrev::new(self.section(".debug_abbrev")?, LittleEndian);
        let mut headers = DebugInfo::new(self.section(".debug_info")?, LittleEndian).units();
        let units =
            std::iter::from_fn(|| headers.next().transpose()).collect::<gimli::Result<Vec<_>>>()?;
        let next = AtomicUsize::new(0);
        let work = || -> gimli::Result<u64> {
            let mut count = 0;
            while let Some(unit) = units.get(next.fetch_add(1, Ordering::Relaxed)) {
                let table = unit.abbreviations(&abbreviations)?;
                let mut entries = unit.entries_raw(&table, None)?;
                while !entries.is_empty() {
                    if let Some(abbreviation) = entries.read_abbreviation()? {
                        entries.skip_attributes(abbreviation.attributes())?;
                        count += 1;
                    }
                }
            }
            Ok(count)
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .map(|worker| Ok(worker.join().ok().context("a worker panicked")??))
                .sum()
        })
    }
}
