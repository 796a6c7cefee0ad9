//! Which of a process's memory is its own, and which of those pages hold anything.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use procfs_core::process::{MMPermissions, MMapPath, MemoryMap, MemoryMaps};

use super::table;
use crate::memory::{FileMapping, PAGE_SIZE};

/// A larger mapping is a reservation, such as a sanitizer's shadow. Even its page table takes too
/// long to read.
const MAX_MAPPING_SIZE: u64 = 1 << 40;

/// Bits of an entry in `pagemap`.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const FROM_FILE: u64 = 1 << 61;

#[derive(Default)]
pub(super) struct Maps {
    pub(super) regions: Vec<Region>,
    pub(super) files: Vec<FileMapping>,
    pub(super) anonymous: Vec<Range<u64>>,
}

/// Adjacent mappings to copy.
pub(super) struct Region {
    pub(super) range: Range<u64>,
    /// The other pages are zero. Reading them would cost both processes memory.
    pub(super) in_use: Vec<Range<u64>>,
}

impl Maps {
    pub(super) fn read(directory: &Path) -> io::Result<Self> {
        let page_map = File::open(directory.join("pagemap")).ok();
        let mut maps = Self::default();
        for mapping in table::<MemoryMaps>(directory.join("maps"))? {
            maps.add(mapping, page_map.as_ref());
        }
        Ok(maps)
    }

    fn add(&mut self, mapping: MemoryMap, page_map: Option<&File>) {
        let (range, offset) = (mapping.address.0..mapping.address.1, mapping.offset);
        let is_file = match mapping.pathname {
            MMapPath::Path(path) if path.is_absolute() => {
                self.files.push(FileMapping { range: range.clone(), offset, path });
                true
            }
            MMapPath::Vdso | MMapPath::Vvar | MMapPath::Vsyscall => return,
            MMapPath::Other(name) if name.starts_with("vvar") => return,
            _ => false,
        };
        let is_wanted = mapping.perms.contains(MMPermissions::READ | MMPermissions::PRIVATE);
        if !is_wanted || range.end - range.start > MAX_MAPPING_SIZE {
            return;
        }
        let whole = vec![range.clone()];
        let private = page_map.and_then(|map| private_pages(map, &range).ok());
        let in_use = match private {
            Some(pages) if !is_file => pages,
            // Unchanged, so the file has it. The first page says which build that file must be.
            Some(pages) if pages.is_empty() && offset == 0 => {
                let first_page = range.start..range.start + PAGE_SIZE;
                return self.add_region(first_page.clone(), vec![first_page]);
            }
            Some(pages) if pages.is_empty() => return,
            _ => whole,
        };
        if !is_file && mapping.perms.contains(MMPermissions::WRITE) {
            self.anonymous.push(range.clone());
        }
        self.add_region(range, in_use);
    }

    fn add_region(&mut self, range: Range<u64>, in_use: Vec<Range<u64>>) {
        match self.regions.last_mut() {
            Some(last) if last.range.end == range.start => {
                last.range.end = range.end;
                last.in_use.extend(in_use);
            }
            _ => self.regions.push(Region { range, in_use }),
        }
    }
}

/// The runs of pages that the process has of its own, in memory or in swap.
fn private_pages(page_map: &File, range: &Range<u64>) -> io::Result<Vec<Range<u64>>> {
    const PAGES_PER_READ: u64 = 1 << 14;
    let mut runs: Vec<Range<u64>> = Vec::new();
    let mut entries = Vec::new();
    let mut address = range.start;
    while address < range.end {
        entries.resize(((range.end - address) / PAGE_SIZE).min(PAGES_PER_READ) as usize * 8, 0);
        page_map.read_exact_at(&mut entries, address / PAGE_SIZE * 8)?;
        for entry in entries.as_chunks().0.iter().map(|entry| u64::from_ne_bytes(*entry)) {
            if entry & (PRESENT | SWAPPED) != 0 && entry & FROM_FILE == 0 {
                match runs.last_mut() {
                    Some(run) if run.end == address => run.end += PAGE_SIZE,
                    _ => runs.push(address..address + PAGE_SIZE),
                }
            }
            address += PAGE_SIZE;
        }
    }
    Ok(runs)
}
