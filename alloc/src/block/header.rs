//! A block's header, and the arithmetic between slots, blocks and headers.
//!
//! A block's free slots are bits in its header, not a list through the slots. So they are handed out
//! in address order, and counted or claimed without touching their memory.

use std::cell::Cell;
use std::ops::Deref;
use std::ptr::NonNull;

use super::{BlockSize, Geometry};
use crate::beacon::read_by_census;
use crate::gauge::Gauge;

pub(crate) const WORD_BITS: usize = usize::BITS as usize;
pub(crate) const BITMAP_WORDS: usize = MAX_SLOTS / WORD_BITS;
pub(super) const MAX_SLOTS: usize = 256;
pub(super) const HEADER_BYTES: usize = size_of::<BlockHeader>();

/// One cache line. `owner` is constant while the block has objects, so any thread with an object
/// may read it, and may peek at the gauges. The rest belongs to whoever may use the heap.
#[repr(C, align(64))]
pub(crate) struct BlockHeader {
    owner: NonNull<()>,
    /// One more than the index of the list of partly used blocks that this one is on, or zero.
    list: Gauge,
    /// A bit for each free slot. There is no count beside it, which would cost every free a store.
    pub(crate) bitmap: [Gauge; BITMAP_WORDS],
    pub(crate) previous: Cell<Option<Block>>,
    pub(crate) next: Cell<Option<Block>>,
}

read_by_census!(BlockHeader: owner at 0, list at 8, bitmap at 16);

impl BlockHeader {
    /// The part of the bitmap that has slots.
    #[inline(always)]
    pub(crate) fn words(&self, geometry: Geometry) -> &[Gauge] {
        &self.bitmap[..geometry.slots.div_ceil(WORD_BITS).min(BITMAP_WORDS)]
    }

    #[inline(always)]
    pub(crate) fn list(&self) -> Option<usize> {
        self.list.get().checked_sub(1)
    }

    #[inline(always)]
    pub(crate) fn set_list(&self, list: Option<usize>) {
        self.list.set(list.map_or(0, |index| index + 1));
    }

    /// For a block that goes back to the pool, so that a census credits it to no slab.
    pub(crate) fn disown(&self) {
        self.list.set(usize::MAX);
    }

    /// For a block with an object: it is on a list exactly when its bitmap has a free slot.
    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.list.get() == 0
    }

    /// Like [`Self::is_full`], for a thread that may not use the heap.
    #[inline(always)]
    pub(crate) fn looks_full(&self) -> bool {
        self.list.peek() == 0
    }

    /// Marks slots free, and returns their word.
    #[inline(always)]
    pub(crate) fn set_free(&self, word: usize, bits: usize) -> usize {
        let before = self.bitmap[word].get();
        debug_assert_eq!(before & bits, 0, "a slab object was freed twice");
        self.bitmap[word].set(before | bits);
        before | bits
    }

    /// Any thread with an object in the block may ask.
    #[inline(always)]
    pub(crate) fn free_slots(&self, geometry: Geometry) -> usize {
        self.words(geometry).iter().map(|word| word.peek().count_ones() as usize).sum()
    }

    #[inline(always)]
    pub(crate) fn owner<O>(&self) -> NonNull<O> {
        self.owner.cast()
    }
}

/// A block that a heap holds, as a pointer to its header.
///
/// Every pointer here descends from the region's own, so each has the right to the whole region.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Block(NonNull<BlockHeader>);

impl Block {
    /// Writes the header of a block fresh from the pool, with no slot marked free.
    ///
    /// # Safety
    /// `start` must come from `pool::acquire(size)`, and the result is not to be used once the
    /// block is back in the pool.
    pub(crate) unsafe fn adopt(start: NonNull<u8>, size: BlockSize, owner: NonNull<()>) -> Self {
        let header = BlockHeader {
            owner,
            list: Gauge::default(),
            previous: Cell::new(None),
            next: Cell::new(None),
            bitmap: Default::default(),
        };
        // SAFETY: whoever holds a block has its entry in the table to itself.
        unsafe {
            let block = Self::containing(start, size);
            block.0.write(header);
            block
        }
    }

    /// # Safety
    /// `slot` must lie in a block of this size that a heap holds, with its region's provenance.
    #[inline(always)]
    pub(crate) unsafe fn containing(slot: NonNull<u8>, size: BlockSize) -> Self {
        let in_region = size.region_bytes() - 1;
        let index = (slot.addr().get() & in_region) >> size.shift();
        let table = slot.as_ptr().map_addr(|address| address & !in_region).cast::<BlockHeader>();
        // SAFETY: the table has an entry for every block of the region, which is not at null.
        Self(unsafe { NonNull::new_unchecked(table.add(index)) })
    }

    /// Tells this block from every other.
    #[inline(always)]
    pub(crate) fn id(self) -> usize {
        self.0.addr().get()
    }

    /// The block's first slot.
    #[inline]
    pub(crate) fn start(self, size: BlockSize) -> NonNull<u8> {
        let offset = self.0.addr().get() & (size.region_bytes() - 1);
        // SAFETY: this inverts `containing`, so both steps stay inside the region.
        unsafe { self.0.cast::<u8>().sub(offset).add((offset / HEADER_BYTES) << size.shift()) }
    }
}

impl Deref for Block {
    type Target = BlockHeader;

    #[inline(always)]
    fn deref(&self) -> &BlockHeader {
        // SAFETY: the constructors' callers use a `Block` only while a heap holds it.
        unsafe { self.0.as_ref() }
    }
}
