//! How objects of one size are packed into blocks.
//!
//! Small blocks empty sooner when a cache shrinks, so the block is the smallest that the object
//! fills well. `slabfit-layout` models this rule, and a test in `benches/` holds the two together.

use std::alloc::Layout;

use super::header::{BITMAP_WORDS, HEADER_BYTES, MAX_SLOTS, WORD_BITS};
use super::os::REGION_BYTES;
use crate::beacon::read_by_census;

const MIN_STRIDE: usize = 8;
const MAX_STRIDE: usize = if usize::BITS > 32 { 1 << 30 } else { 1 << 28 };
const PREFERRED_BLOCK: usize = 16 << 10;
/// No block grows past this for the sake of a better fit.
const LARGE_BLOCK: usize = 256 << 10;
/// The page size that accounting assumes, so that reports are the same on every machine.
const NOMINAL_PAGE: usize = 4096;

/// The size and alignment of a block: a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockSize(u8);

impl BlockSize {
    /// One more than the largest [`shift`](Self::shift).
    pub(super) const COUNT: usize = MAX_STRIDE.ilog2() as usize + 1;

    /// The block for objects of this layout. For a sized type the optimiser makes it a constant.
    #[inline(always)]
    pub(crate) const fn for_layout(layout: Layout) -> Self {
        let stride = stride_for(layout);
        if stride > MAX_STRIDE {
            return Self(PREFERRED_BLOCK.ilog2() as u8);
        }
        let mut block = max(PREFERRED_BLOCK, stride.next_power_of_two());
        while block >= stride.saturating_mul(MAX_SLOTS + 1) {
            block /= 2;
        }
        while block < LARGE_BLOCK && block % stride > tolerated_tail(block) {
            block *= 2;
        }
        Self(block.ilog2() as u8)
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    #[inline(always)]
    pub(super) const fn shift(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    pub(crate) const fn bytes(self) -> usize {
        1 << self.0
    }

    /// The alignment of a region, and its largest size: at least a block for the table and one for
    /// objects.
    #[inline(always)]
    pub(super) const fn region_bytes(self) -> usize {
        max(REGION_BYTES, 2 * self.bytes())
    }
}

/// Everything that follows from an object's layout. It is a constant for a typed slab.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Geometry {
    pub(crate) block_size: BlockSize,
    /// The distance between slots.
    pub(crate) stride: usize,
    /// Slots per block. Zero if the object is too large for any block.
    pub(crate) slots: usize,
    /// 2^32 / `stride`, rounded up.
    reciprocal: u64,
    /// The bits of an address that lie within its block.
    offset_mask: usize,
}

read_by_census!(Geometry: stride at 8, slots at 16);

impl Geometry {
    #[inline(always)]
    pub(crate) const fn of<T>() -> Self {
        const { Self::new(Layout::new::<T>()) }
    }

    pub(crate) const fn new(layout: Layout) -> Self {
        let (block_size, stride) = (BlockSize::for_layout(layout), stride_for(layout));
        let slots = block_size.bytes() / stride;
        assert!(slots <= MAX_SLOTS, "128 slots always fill a block well");
        let reciprocal = (1u64 << 32).div_ceil(stride as u64);
        Self { block_size, stride, slots, reciprocal, offset_mask: block_size.bytes() - 1 }
    }

    /// What one block is accounted as. Whole pages of a large block's tail are never touched.
    pub(crate) const fn block_cost(self) -> usize {
        HEADER_BYTES
            + match self.block_size.bytes() {
                LARGE_BLOCK.. => (self.slots * self.stride).next_multiple_of(NOMINAL_PAGE),
                bytes => bytes,
            }
    }

    /// A word of a block's bitmap when all its slots are free.
    #[inline(always)]
    pub(crate) const fn all_free(self, word: usize) -> usize {
        if word < self.slots / WORD_BITS { usize::MAX } else { (1 << (self.slots % WORD_BITS)) - 1 }
    }

    /// The word of its block's bitmap, and the bit in it, for the slot at `address`.
    #[inline(always)]
    pub(crate) const fn bitmap_position(self, address: usize) -> (usize, usize) {
        let index = self.slots_in(address & self.offset_mask);
        (index / WORD_BITS % BITMAP_WORDS, 1 << (index % WORD_BITS))
    }

    /// Divides the distance between two slots of a block by the stride.
    #[inline(always)]
    pub(crate) const fn slots_in(self, bytes: usize) -> usize {
        // Exact: `bytes` is a multiple of the stride, and the error is below bytes / 2^32.
        ((bytes as u64 * self.reciprocal) >> 32) as usize
    }
}

#[inline(always)]
const fn stride_for(layout: Layout) -> usize {
    max(max(layout.pad_to_align().size(), layout.align()), MIN_STRIDE)
}

/// The most that may be left over in a block that is filled well. Doubling a larger block costs more
/// in compaction, so it is held to less.
#[inline(always)]
const fn tolerated_tail(block: usize) -> usize {
    if block < 64 << 10 { block / 128 } else { block / 64 }
}

#[inline(always)]
const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn geometry(size: usize) -> Geometry {
        Geometry::new(Layout::from_size_align(size, 1).unwrap())
    }

    #[test]
    fn every_slot_finds_its_index() {
        for size in (0..5000).chain([65_537, 333_333, (1 << 20) + 1, MAX_STRIDE - 1, MAX_STRIDE]) {
            let geometry = geometry(size);
            assert!(geometry.slots >= 1);
            assert!(geometry.slots * geometry.stride <= geometry.block_size.bytes());
            for index in 0..geometry.slots {
                let address = geometry.block_size.bytes() + index * geometry.stride;
                let position = (index / WORD_BITS, 1 << (index % WORD_BITS));
                assert_eq!(geometry.bitmap_position(address), position, "size {size}");
            }
        }
    }

    #[test]
    fn overhead_is_within_the_promise() {
        let overhead = |size: usize| {
            let geometry = geometry(size);
            geometry.block_cost() as f64 / (geometry.slots * size) as f64
        };
        assert!([256, 264, 272, 304, 496].into_iter().all(|size| overhead(size) < 1.01));
        assert!((64..=8192).all(|size| overhead(size) < 1.018));
    }

    #[test]
    fn an_oversized_object_has_no_slots() {
        assert_eq!(geometry(MAX_STRIDE + 1).slots, 0);
    }
}
