//! Which of a process's memory is its own, and which of those pages hold anything.
//!
//! The work follows what the process holds, and not what it has mapped. `pagemap` has an entry for
//! every page, so it is read only until a mapping's pages have all been found. `smaps` counts them,
//! but walks the page tables of shared memory too, so it is asked only where it can save much.

use std::cell::OnceCell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use procfs_core::process::{MMPermissions, MMapPath, MemoryMap, MemoryMaps};

use super::table;
use crate::memory::{FileMapping, PAGE_SIZE, Residence, SharedMapping, is_anonymous_name};

/// A larger mapping is a reservation, such as a sanitizer's shadow. Even its page table takes too
/// long to read.
const MAX_MAPPING_SIZE: u64 = 1 << 40;
/// From these sizes on, `smaps` is asked about a mapping, or about its pages that others map too.
const LARGE_MAPPING: u64 = 2 << 30;
const MANY_SHARED_PAGES: u64 = 4096;

/// Bits of an entry in `pagemap`.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const FROM_FILE: u64 = 1 << 61;
/// A guard that is no mapping of its own. It also shows as swapped.
const GUARD: u64 = 1 << 58;
const EXCLUSIVE: u64 = 1 << 56;

#[derive(Default)]
pub(super) struct Maps {
    pub(super) regions: Vec<Region>,
    pub(super) files: Vec<FileMapping>,
    pub(super) anonymous: Vec<Range<u64>>,
    /// The pages in use among the anonymous ones.
    pub(super) touched: Vec<Range<u64>>,
    pub(super) residence: Residence,
    pub(super) shared: Vec<SharedMapping>,
}

/// Adjacent mappings to copy.
pub(super) struct Region {
    pub(super) range: Range<u64>,
    /// The other pages are left zero. Reading them would cost both processes memory.
    pub(super) in_use: Vec<Range<u64>>,
}

struct Pages<'a> {
    directory: &'a Path,
    page_map: Option<File>,
    counted: OnceCell<Option<MemoryMaps>>,
}

/// The pages of a mapping that are the process's own.
#[derive(Default)]
struct Private {
    /// In memory or in swap.
    all: Runs,
    /// Less those that others map too.
    unshared: Runs,
    /// The pages in memory, as [`Residence`] divides them.
    exclusive: Runs,
    inherited: Runs,
}

#[derive(Default)]
struct Runs {
    ranges: Vec<Range<u64>>,
    count: u64,
}

impl Maps {
    pub(super) fn read(directory: &Path) -> io::Result<Self> {
        let mappings = table::<MemoryMaps>(directory.join("maps"))?.0;
        let page_map = File::open(directory.join("pagemap")).ok();
        let pages = Pages { directory, page_map, counted: OnceCell::new() };
        let code = mappings.iter().filter(|it| it.perms.contains(MMPermissions::EXECUTE));
        let modules: foldhash::HashSet<_> = code.map(|it| (it.dev, it.inode)).collect();
        let mut maps = Self::default();
        for mapping in mappings {
            let is_module = modules.contains(&(mapping.dev, mapping.inode));
            maps.add(mapping, is_module, &pages);
        }
        Ok(maps)
    }

    fn add(&mut self, mapping: MemoryMap, is_module: bool, pages: &Pages<'_>) {
        let (range, offset) = (mapping.address.0..mapping.address.1, mapping.offset);
        // Memory that is of no file may have been written before it was made read-only.
        let is_of_file = matches!(&mapping.pathname, MMapPath::Path(it) if !it.starts_with("/dev/zero (deleted)"));
        let needed = if is_of_file { MMPermissions::WRITE } else { MMPermissions::READ };
        if mapping.perms.contains(MMPermissions::SHARED | needed) {
            let path = match &mapping.pathname {
                MMapPath::Path(path) => path.clone(),
                MMapPath::Vsys(key) => format!("/SYSV{key:08x}").into(),
                _ => "/dev/zero".into(),
            };
            self.shared.push(SharedMapping::new(&path, range.clone(), Default::default()));
        }
        let is_file = match mapping.pathname {
            MMapPath::Path(path) if path.is_absolute() && !is_anonymous_name(&path) => {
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
        let private = pages.private(&range).map(|mut private| {
            self.residence.exclusive.append(&mut private.exclusive.ranges);
            self.residence.inherited.append(&mut private.inherited.ranges);
            private.all.ranges
        });
        if private.is_none() {
            // Without a page map, only a page's content shows that it was written.
            self.residence.inherited.extend((!is_file).then(|| range.clone()));
        }
        let in_use = match private {
            // Unchanged, so the file has it. The first page says which build that file must be.
            Some(pages) if is_file && pages.is_empty() && offset == 0 => {
                let first_page = range.start..range.start + PAGE_SIZE;
                return self.add_region(first_page.clone(), vec![first_page]);
            }
            Some(pages) if is_file && pages.is_empty() => return,
            // A file's unchanged pages point to no chunk, and matter only as a module's variables.
            Some(pages) if !(is_file && is_module) => pages,
            _ => vec![range.clone()],
        };
        if !is_file && mapping.perms.contains(MMPermissions::WRITE) {
            self.anonymous.push(range.clone());
            self.touched.extend_from_slice(&in_use);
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

impl Region {
    pub(super) fn held_bytes(&self) -> u64 {
        self.in_use.iter().map(|range| range.end - range.start).sum()
    }
}

impl Pages<'_> {
    fn private(&self, range: &Range<u64>) -> Option<Private> {
        const PAGES_PER_READ: u64 = 1 << 14;
        // A page that is not exclusive is shared with a fork, or is the zero page and was only read.
        let mut found = Private::default();
        let (mut entries, mut zeros, mut address) = (Vec::new(), Vec::new(), range.start);
        loop {
            let is_worth_asking = range.end - range.start >= LARGE_MAPPING
                || found.all.count - found.unshared.count >= MANY_SHARED_PAGES;
            if is_worth_asking && self.count(range).is_some_and(|held| found.unshared.count >= held)
            {
                found.inherited = Runs::default();
                std::mem::swap(&mut found.all, &mut found.unshared);
                return Some(found);
            }
            if address >= range.end {
                return Some(found);
            }
            let count = ((range.end - address) / PAGE_SIZE).min(PAGES_PER_READ);
            entries.resize(count as usize * 8, 0);
            zeros.resize(entries.len(), 0);
            self.page_map.as_ref()?.read_exact_at(&mut entries, address / PAGE_SIZE * 8).ok()?;
            let set = if entries == zeros { &[] } else { entries.as_chunks().0 };
            for (page, entry) in (address..).step_by(PAGE_SIZE as usize).zip(set) {
                let entry = u64::from_ne_bytes(*entry);
                if entry & (PRESENT | SWAPPED) != 0 && entry & (FROM_FILE | GUARD) == 0 {
                    found.all.push(page);
                    if entry & (EXCLUSIVE | SWAPPED) != 0 {
                        found.unshared.push(page);
                    }
                    match (entry & PRESENT != 0, entry & EXCLUSIVE != 0) {
                        (true, true) => found.exclusive.push(page),
                        (true, false) => found.inherited.push(page),
                        (false, _) => {}
                    }
                }
            }
            address += count * PAGE_SIZE;
        }
    }

    /// How many pages a mapping has that are of no file, and are not the zero page.
    fn count(&self, range: &Range<u64>) -> Option<u64> {
        let all =
            &self.counted.get_or_init(|| table(self.directory.join("smaps")).ok()).as_ref()?.0;
        let index = all.binary_search_by_key(&(range.start, range.end), |it| it.address).ok()?;
        let kinds = ["Anonymous", "Swap", "Private_Hugetlb", "Shared_Hugetlb"];
        let bytes = kinds.iter().map(|kind| all[index].extension.map.get(*kind));
        Some(bytes.sum::<Option<u64>>()? / PAGE_SIZE)
    }
}

/// The runs of pages in `range` that the process has mapped in. Reading any other would allocate it.
pub(super) fn present(page_map: &File, range: &Range<u64>) -> io::Result<Vec<Range<u64>>> {
    let mut entries = vec![0; ((range.end - range.start) / PAGE_SIZE * 8) as usize];
    page_map.read_exact_at(&mut entries, range.start / PAGE_SIZE * 8)?;
    let mut runs = Runs::default();
    for (page, entry) in range.clone().step_by(PAGE_SIZE as usize).zip(entries.as_chunks().0) {
        if u64::from_ne_bytes(*entry) & (PRESENT | SWAPPED) != 0 {
            runs.push(page);
        }
    }
    Ok(runs.ranges)
}

impl Runs {
    fn push(&mut self, page: u64) {
        self.count += 1;
        match self.ranges.last_mut() {
            Some(run) if run.end == page => run.end += PAGE_SIZE,
            _ => self.ranges.push(page..page + PAGE_SIZE),
        }
    }
}
