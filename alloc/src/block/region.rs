//! One mapped region, and which of its blocks are vacant.

use std::alloc::System;
use std::ops::Range;
use std::ptr::NonNull;

use allocator_api2::vec::Vec;

use super::header::HEADER_BYTES;
use super::{BlockSize, os};
use crate::beacon::RegionLabel;
use crate::poison;

pub(super) struct Region {
    start: NonNull<u8>,
    bytes: usize,
    size: BlockSize,
    /// One bit per block. A vacant block is held by nobody and, page size allowing, not resident.
    vacant: Vec<u64, System>,
    vacancies: usize,
    /// The blocks that slabs hold. Those that are neither lent nor vacant are warm in the pool.
    pub(super) lent: usize,
}

impl Region {
    /// `bytes` is a power of two, from two blocks up to `size.region_bytes()`.
    pub(super) fn map(size: BlockSize, bytes: usize) -> Option<Self> {
        let usable = usable_blocks(size, bytes);
        let words = usable.end.div_ceil(64);
        let mut vacant = Vec::new_in(System);
        vacant.try_reserve_exact(words).ok()?;
        vacant.resize(words, 0);
        let start = os::map(bytes, size.region_bytes())?;
        // For `allocator::with_own_provenance`.
        start.as_ptr().expose_provenance();
        const { assert!(size_of::<RegionLabel>() <= HEADER_BYTES) };
        // SAFETY: this is the header of the first block, which the table covers, so nobody uses it.
        unsafe { start.cast().write(RegionLabel::new(start.addr().get(), bytes, size.bytes())) };
        let mut region = Self { start, bytes, size, vacant, vacancies: 0, lent: 0 };
        poison::forbid(region.block(usable.start), usable.len() << size.shift());
        region.mark_vacant(usable);
        Some(region)
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn addresses(&self) -> Range<usize> {
        self.start.addr().get()..self.start.addr().get() + self.bytes
    }

    pub(super) fn is_unused(&self) -> bool {
        self.vacancies == usable_blocks(self.size, self.bytes).len()
    }

    /// Takes the lowest vacant block.
    pub(super) fn occupy(&mut self) -> Option<NonNull<u8>> {
        self.vacancies = self.vacancies.checked_sub(1)?;
        let word = self.vacant.iter().position(|&bits| bits != 0)?;
        let bit = self.vacant[word].trailing_zeros() as usize;
        self.vacant[word] &= !(1 << bit);
        Some(self.block(word * 64 + bit))
    }

    /// Gives adjacent blocks back to the system, with any page of headers that they alone kept.
    ///
    /// # Safety
    /// The blocks must have come from [`Self::occupy`] and be out of use.
    pub(super) unsafe fn vacate(&mut self, first: NonNull<u8>, count: usize) {
        let first = (first.addr().get() - self.start.addr().get()) >> self.size.shift();
        self.mark_vacant(first..first + count);
        for bytes_per_block in [self.size.bytes(), HEADER_BYTES] {
            let pages = self.unused_pages(first..first + count, bytes_per_block);
            if !pages.is_empty() {
                // SAFETY: only vacant blocks, or their headers, are in these pages of the region.
                unsafe { os::discard(self.start.add(pages.start), pages.len()) };
            }
        }
    }

    /// In an array with an entry per block, finds the pages under the vacant `blocks` that hold no
    /// entry of a block in use. The blocks and the header table are both such arrays.
    fn unused_pages(&self, blocks: Range<usize>, entry_bytes: usize) -> Range<usize> {
        let page = os::page_bytes();
        let per_page = (page / entry_bytes).max(1);
        let all_vacant = |mut others: Range<usize>| others.all(|index| self.is_vacant(index));
        let mut start = blocks.start / per_page * per_page;
        let mut end = blocks.end.next_multiple_of(per_page);
        if !all_vacant(start..blocks.start) {
            start += per_page;
        }
        if !all_vacant(blocks.end..end) {
            end -= per_page;
        }
        start * entry_bytes..end * entry_bytes
    }

    fn is_vacant(&self, index: usize) -> bool {
        self.vacant.get(index / 64).is_some_and(|bits| bits >> (index % 64) & 1 == 1)
    }

    fn mark_vacant(&mut self, blocks: Range<usize>) {
        self.vacancies += blocks.len();
        for index in blocks {
            self.vacant[index / 64] |= 1 << (index % 64);
        }
    }

    fn block(&self, index: usize) -> NonNull<u8> {
        // SAFETY: callers pass the index of one of this region's blocks.
        unsafe { self.start.add(index << self.size.shift()) }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        debug_assert_eq!(self.lent, 0);
        // SAFETY: the pool, which lives for ever, drops a region only when no slab has a block of it.
        unsafe { os::unmap(self.start, self.bytes, self.size.region_bytes()) }
    }
}

/// The blocks that the header table does not cover.
///
/// Where they are plentiful, the first 16 are skipped in any case. Their headers have the same
/// offsets in a page as a block's first object, and x86 delays a load that so matches a store.
fn usable_blocks(size: BlockSize, region_bytes: usize) -> Range<usize> {
    let blocks = region_bytes >> size.shift();
    let skipped = ((size.region_bytes() >> size.shift()) / 32).min(16).min(blocks / 4);
    (blocks * HEADER_BYTES).div_ceil(size.bytes()).max(skipped)..blocks
}
