//! The two-level map from a page to its record, as jemalloc and tcmalloc keep it.
//!
//! The root is a private array in the allocator's static data, and is found without symbols. Each
//! pointer there is tried as a leaf: its entries must lead to records that start at the very pages
//! that their indexes stand for. Such a page's address then says where the root begins.

use std::ops::Range;

use crate::memory::{Image, Module, words_in};

const ADDRESS_BITS: u32 = 48;
/// A leaf's first entries may be stale, or for the later pages of a record.
const ENTRIES_TRIED: usize = 32;

pub(super) struct PageMap {
    pub(super) root: u64,
    page_shift: u32,
}

impl PageMap {
    /// `start_of` gives the address at which an entry's record starts.
    pub(super) fn find(
        image: &Image,
        module: &Module,
        page_shift: u32,
        start_of: impl Fn(u64) -> Option<u64>,
    ) -> Option<Self> {
        let shape = Self { root: 0, page_shift };
        let (root_bits, leaf_bits) = shape.bits();
        let mut large = module.data().filter(|data| data.end - data.start >= 8 << root_bits);
        large.find_map(|data| {
            image.words(&data).find_map(|(place, leaf)| {
                let mut entries = shape.entries(image, leaf)?.take(ENTRIES_TRIED);
                entries.find_map(|(index, entry)| {
                    let page = start_of(entry)? >> page_shift;
                    let root = place.checked_sub((page >> leaf_bits) * 8)?;
                    let is_inside = data.start <= root && root + (8 << root_bits) <= data.end;
                    // In the first leaf, any table of records that start with their index would pass.
                    let is_telling = page > index || image.word(page << page_shift).is_some();
                    let is_its_page = page % (1 << leaf_bits) == index && is_telling;
                    (is_inside && is_its_page).then_some(Self { root, page_shift })
                })
            })
        })
    }

    /// The address of each page that has an entry, in order, with that entry.
    pub(super) fn pages<'a>(&'a self, image: &'a Image) -> impl Iterator<Item = (u64, u64)> {
        let (root_bits, leaf_bits) = self.bits();
        let root = words_in(image.bytes(self.root, 8 << root_bits).unwrap_or_default());
        (0..).zip(root).flat_map(move |(high, leaf): (u64, _)| {
            let address = move |low: u64| (high << leaf_bits | low) << self.page_shift;
            let entries = self.entries(image, leaf).into_iter().flatten();
            entries.map(move |(low, entry)| (address(low), entry))
        })
    }

    /// Where its root and its leaves are.
    pub(super) fn memory(&self, image: &Image) -> Vec<Range<u64>> {
        let (root_bits, leaf_bits) = self.bits();
        let root = self.root..self.root + (8 << root_bits);
        let leaves = image.words(&root).map(|(_, leaf)| leaf);
        let leaves = leaves.filter(|&leaf| self.entries(image, leaf).is_some());
        leaves.map(|leaf| leaf..leaf + (8 << leaf_bits)).chain([root.clone()]).collect()
    }

    /// The first leaf that is not in the image.
    pub(super) fn missing_leaf(&self, image: &Image) -> Option<u64> {
        let mut leaves = words_in(image.bytes(self.root, 8 << self.bits().0)?);
        leaves.find(|&leaf| leaf != 0 && self.entries(image, leaf).is_none())
    }

    /// How many bits of a page's number index the root, and how many a leaf.
    fn bits(&self) -> (u32, u32) {
        let all = ADDRESS_BITS - self.page_shift;
        (all / 2, all.div_ceil(2))
    }

    /// Those that are set, each with its index.
    fn entries<'a>(
        &self,
        image: &'a Image,
        leaf: u64,
    ) -> Option<impl Iterator<Item = (u64, u64)> + use<'a>> {
        let bytes = (leaf != 0).then(|| image.bytes(leaf, 8 << self.bits().1))??;
        Some((0..).zip(words_in(bytes)).filter(|&(_, entry)| entry != 0))
    }
}

/// A table of size classes in a module's data: integers of `width` bytes that rise from 8 and 16.
pub(super) fn size_classes(image: &Image, module: &Module, width: usize) -> Option<Vec<u64>> {
    /// Fewer than any allocator has, and more than rise by chance.
    const MIN_CLASSES: usize = 40;
    let first_two = [&8_u64.to_le_bytes()[..width], &16_u64.to_le_bytes()[..width]].concat();
    module.data().find_map(|data| {
        let bytes = image.bytes_from(data.start)?;
        let bytes = &bytes[..bytes.len().min((data.end - data.start) as usize)];
        memchr::memmem::find_iter(bytes, &first_two).find_map(|at| {
            let mut classes = vec![8];
            for entry in bytes[at + width..].chunks_exact(width) {
                let size = entry.iter().rev().fold(0, |size, &byte| size << 8 | u64::from(byte));
                let last = classes[classes.len() - 1];
                if size <= last || size / 2 > last {
                    break;
                }
                classes.push(size);
            }
            // A table of multiples of 8 rises too, but not as far.
            let is_table = classes.len() >= MIN_CLASSES && classes[classes.len() - 1] >= 32 << 10;
            is_table.then_some(classes)
        })
    })
}
