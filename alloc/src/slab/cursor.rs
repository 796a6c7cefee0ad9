//! One word of a block's bitmap, taken out to allocate from.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::beacon::read_by_census;
use crate::block::Geometry;
use crate::gauge::Gauge;

#[repr(C)]
pub(super) struct Cursor {
    /// Free slots, counted from `start`.
    bits: Gauge,
    start: Cell<NonNull<u8>>,
}

read_by_census!(Cursor: bits at 0, start at 8);

impl Cursor {
    pub(super) fn new() -> Self {
        Self { bits: Gauge::default(), start: Cell::new(NonNull::dangling()) }
    }

    /// The number of slots. Any thread may ask.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.bits.peek().count_ones() as usize
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.bits.get() == 0
    }

    /// Fills an empty cursor.
    #[inline]
    pub(super) fn load(&self, (start, bits): (NonNull<u8>, usize)) {
        debug_assert!(self.is_empty());
        self.start.set(start);
        self.bits.set(bits);
    }

    #[inline]
    pub(super) fn unload(&self) -> (NonNull<u8>, usize) {
        let bits = self.bits.get();
        self.bits.set(0);
        (self.start.get(), bits)
    }

    /// Takes the lowest slot. `geometry` must be that of the block.
    #[inline(always)]
    pub(super) fn take(&self, geometry: Geometry) -> Option<NonNull<u8>> {
        let bits = self.bits.get();
        if bits == 0 {
            return None;
        }
        self.bits.set(bits & (bits - 1));
        // SAFETY: each bit stands for a slot of the block that `start` is in.
        Some(unsafe { self.start.get().add(bits.trailing_zeros() as usize * geometry.stride) })
    }
}
