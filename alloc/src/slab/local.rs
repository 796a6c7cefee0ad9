//! The owner for one thread: a heap behind a small stash of freed slots.
//!
//! Under churn most blocks are full, and a free followed by an allocation would put a block on a
//! list and take it off again. The stash skips both. It takes slots only from full blocks: reusing
//! one in a sparse block would keep that block from ever draining.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::heap::Heap;
use super::prefetch;
use super::raw::Owner;
use crate::block::{Block, Geometry, WORD_BITS};
use crate::context::Meter;
use crate::{AllocError, Usage};

const STASH_SLOTS: usize = 128;
/// The most that stashed slots may keep from being released, at a block each.
const PINNED_BYTES: usize = 4 << 20;
/// What they may keep once the slab has drained.
const DRAINED_BYTES: usize = 256 << 10;
/// A slab with no objects has at most this many slots taken, so every drain counts down to it.
const NEARLY_DRAINED: usize = STASH_SLOTS + WORD_BITS;
/// Adds one to each half of `state`.
const PUSH: u32 = 0x1_0001;

#[repr(C)]
pub(crate) struct Local {
    /// The low half is the stash's length. The high half counts pushes, and each time it wraps the
    /// heap looks at the clock, so that retention decays even if the stash serves every call.
    state: AtomicU32,
    /// Zero once the slab is dropped.
    stash_limit: Cell<u16>,
    stash: [Cell<NonNull<u8>>; STASH_SLOTS],
    pub(super) heap: Heap,
}

// SAFETY: slabs and handles with this owner are neither `Send` nor `Sync`. Other threads reach it
// only as a `Meter`, which reads atomics and constants, and may drop it once it is finished.
unsafe impl Send for Local {}
// SAFETY: as above.
unsafe impl Sync for Local {}

impl Local {
    fn stashed(&self) -> usize {
        usize::from(self.state.load(Relaxed) as u16)
    }

    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let state = self.state.load(Relaxed);
        let top = (state as u16).checked_sub(1)?;
        self.state.store(state - 1, Relaxed);
        // SAFETY: the length never passes `stash_limit`, which is at most `STASH_SLOTS`.
        Some(unsafe { self.stash.get_unchecked(usize::from(top)) }.get())
    }

    #[inline(always)]
    fn push(&self, slot: NonNull<u8>) -> bool {
        let state = self.state.load(Relaxed);
        let len = state as u16;
        if len >= self.stash_limit.get() {
            return false;
        }
        // SAFETY: `stash_limit` is at most `STASH_SLOTS`.
        unsafe { self.stash.get_unchecked(usize::from(len)) }.set(slot);
        let (state, wrapped) = state.overflowing_add(PUSH);
        self.state.store(state, Relaxed);
        if wrapped {
            self.heap.decay();
        }
        true
    }

    fn empty_stash(&self) {
        // SAFETY: a stashed slot is taken and has no object.
        unsafe { self.heap.put(std::iter::from_fn(|| self.pop())) };
    }

    /// # Safety
    /// `this` must be a live owner on its own thread, and is not to be used afterwards.
    #[cold]
    #[inline(never)]
    unsafe fn refile(this: NonNull<Self>, block: Block) {
        // SAFETY: the caller's promise.
        let owner = unsafe { this.as_ref() };
        let heap = &owner.heap;
        heap.refile(block);
        if heap.taken() == NEARLY_DRAINED
            && heap.blocks_in_use() * heap.geometry.block_size.bytes() > DRAINED_BYTES
        {
            owner.empty_stash();
        }
        // SAFETY: the caller's promise.
        unsafe { Self::drop_if_finished(this) }
    }

    /// # Safety
    /// As for [`Self::refile`].
    unsafe fn drop_if_finished(this: NonNull<Self>) {
        // SAFETY: with no slab and no handle left, this is the last use of their shared count.
        unsafe {
            if this.as_ref().heap.is_finished() {
                drop(Arc::from_raw(this.as_ptr()));
            }
        }
    }
}

impl Meter for Local {
    fn usage(&self) -> Usage {
        self.heap.usage(self.stashed())
    }
}

impl Owner for Local {
    fn new(heap: Heap) -> Self {
        let limit = STASH_SLOTS.min(PINNED_BYTES / heap.geometry.block_size.bytes());
        Self {
            state: AtomicU32::new(0),
            stash_limit: Cell::new(limit as u16),
            stash: [const { Cell::new(NonNull::dangling()) }; STASH_SLOTS],
            heap,
        }
    }

    #[inline(always)]
    unsafe fn take(&self, geometry: Geometry) -> Result<NonNull<u8>, AllocError> {
        if let Some(slot) = self.pop() {
            prefetch::slot(slot, geometry);
            return Ok(slot);
        }
        let slot = self.heap.cursor.take(geometry).map_or_else(|| self.heap.take(), Ok)?;
        prefetch::slots_ahead(slot, geometry);
        Ok(slot)
    }

    #[inline(always)]
    unsafe fn put(slot: NonNull<u8>, geometry: Geometry) {
        // SAFETY: a taken slot keeps its block and its owner alive, until `refile` at the earliest.
        unsafe {
            let block = Block::containing(slot, geometry.block_size);
            let this = block.owner::<Self>();
            if block.is_full(geometry) && this.as_ref().push(slot) {
                return;
            }
            let heap = &this.as_ref().heap;
            let (must_refile, taken) = heap.mark_free(block, slot, geometry);
            if must_refile || taken == NEARLY_DRAINED {
                Self::refile(this, block);
            }
        }
    }

    fn reserve(&self, additional: usize, keep: bool) -> Result<(), AllocError> {
        self.heap.reserve(additional, self.stashed(), keep)
    }

    fn trim(&self) {
        self.empty_stash();
        self.heap.trim();
    }

    unsafe fn close(this: NonNull<Self>) {
        // SAFETY: the slab has kept the owner alive until now.
        let owner = unsafe { this.as_ref() };
        owner.stash_limit.set(0);
        owner.empty_stash();
        owner.heap.close();
        // SAFETY: this is the slab's last use.
        unsafe { Self::drop_if_finished(this) }
    }
}
