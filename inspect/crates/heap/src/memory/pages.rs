//! Which of a process's pages take up memory, and which memory it shares with others.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use slabfit_binary::object::Bytes;

use super::elf::part_or_less;
use super::files::Found;
use super::{FileMapping, Image, PAGE_SIZE, ranges};

/// What the kernel says of a running process's private pages. A core does not have it.
#[derive(Default)]
pub(crate) struct Residence {
    /// Resident, and mapped by this process alone.
    pub(super) exclusive: Vec<Range<u64>>,
    /// Mapped by others too: the pages of a fork, and the zero page, which takes no memory.
    pub(super) inherited: Vec<Range<u64>>,
    /// `RssAnon`.
    pub(crate) anonymous_bytes: u64,
    /// `RssShmem`.
    pub(crate) shared_bytes: u64,
    /// `RssFile`.
    pub(crate) file_bytes: u64,
    /// `VmSwap`.
    pub(crate) swapped_bytes: u64,
}

/// A writable mapping that other processes can have too.
pub(crate) struct SharedMapping {
    pub(crate) name: String,
    pub(crate) range: Range<u64>,
    /// What a core has of it, unless that is among the rest of its memory.
    pub(super) content: Bytes,
}

/// A private page that takes up memory.
#[derive(Clone, Copy)]
pub(crate) struct Page {
    pub(crate) address: u64,
    /// Whether a related process can have the very same page.
    pub(crate) may_be_inherited: bool,
}

impl SharedMapping {
    pub(super) fn new(path: &Path, range: Range<u64>, content: Bytes) -> Self {
        let name = match path.to_string_lossy().trim_end_matches(" (deleted)") {
            "/dev/zero" | "/anon_hugepage" => "(anonymous)".to_owned(),
            name => name.to_owned(),
        };
        Self { name, range, content }
    }
}

/// In order of address. For a core they are the writable pages that are not all zeros, or not as
/// their file has them.
pub(crate) fn resident(image: &Image) -> Vec<Page> {
    let addresses = |ranges: &[Range<u64>]| -> Vec<u64> {
        ranges.iter().flat_map(|range| range.clone().step_by(PAGE_SIZE as usize)).collect()
    };
    let has_content = |&address: &u64| {
        image.bytes(address, PAGE_SIZE).is_some_and(|page| *page != [0; PAGE_SIZE as usize])
    };
    let inherited = |address| Page { address, may_be_inherited: true };
    let Some(residence) = image.residence() else {
        let data = image.modules().iter().flat_map(|module| module.data());
        let data = data.flat_map(|range| ranges::within(image.filled(), range));
        let paged = |range: Range<u64>| range.start & !(PAGE_SIZE - 1)..range.end;
        let writable = data.chain(image.anonymous().iter().cloned()).map(paged).collect();
        let candidates = addresses(&ranges::joined(writable));
        let mut found: Vec<u64> = candidates.into_par_iter().filter(has_content).collect();
        found.extend(written_pages_of_files(image));
        found.sort_unstable();
        found.dedup();
        return found.into_iter().map(inherited).collect();
    };
    let exclusive = addresses(&residence.exclusive).into_iter();
    let mut pages: Vec<Page> =
        exclusive.map(|address| Page { address, may_be_inherited: false }).collect();
    let (written, blank): (Vec<u64>, Vec<u64>) =
        addresses(&residence.inherited).into_iter().partition(has_content);
    pages.extend(written.into_iter().map(inherited));
    // Only the kernel's total tells a fork's blank pages from the zero page.
    let unexplained = (residence.anonymous_bytes / PAGE_SIZE).saturating_sub(pages.len() as u64);
    pages.extend(blank.into_iter().take(unexplained as usize).map(inherited));
    pages.sort_by_key(|page| page.address);
    pages
}

/// The pages of a core's mapped files that are not as those files have them.
fn written_pages_of_files(image: &Image) -> Vec<u64> {
    let mut written = Vec::new();
    for mappings in image.mapped_data.chunk_by(|a, b| a.path == b.path) {
        let Some(file) = Found::open(&mappings[0].path) else { continue };
        for FileMapping { range, offset, .. } in mappings {
            let content = part_or_less(&file.bytes, *offset, range.end.saturating_sub(range.start));
            let pages =
                range.clone().step_by(PAGE_SIZE as usize).zip(content.chunks(PAGE_SIZE as usize));
            let differs = |&(address, page): &(u64, &[u8])| {
                image.bytes(address, page.len() as u64).is_some_and(|held| held != page)
            };
            written.extend(pages.filter(differs).map(|(address, _)| address));
        }
    }
    written
}

/// Hands over what can be read of the shared memory, piece by piece with its address. That of a
/// running process is read now, as it can be too large to copy in the pause. Returns false if that
/// fails.
pub(crate) fn read_shared(image: &Image, mut visit: impl FnMut(u64, &[u8])) -> bool {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    if let Some(pid) = image.pid().filter(|_| image.residence().is_some()) {
        let read = |it: &SharedMapping| super::process::read_present(pid, &it.range, &mut visit);
        return image.shared().iter().try_for_each(read).is_ok();
    }
    image.shared().iter().for_each(|mapping| visit(mapping.range.start, &mapping.content));
    true
}

/// How much shared memory a core has left out.
pub(crate) fn missing_shared_bytes(image: &Image) -> u64 {
    let left_out =
        image.shared().iter().filter(|it| image.residence().is_none() && it.content.is_empty());
    left_out.fold(0, |sum, it| sum.saturating_add(it.range.end - it.range.start))
}
