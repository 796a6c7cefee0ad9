//! The owner for one thread: a heap behind a stash of freed slots.
//!
//! A free that pushes its slot on the stash, and an allocation that pops it, skip the heap's bitmaps
//! and lists. The stash takes slots only from full blocks, because reusing one in a sparse block
//! would keep that block from draining. When it overflows, its slots go back to the heap together,
//! and it takes no more until the next allocation. So a block's free slots are either in the stash
//! or in its bitmap, and the stash keeps no more memory from being released than its slots' own size.
//!
//! After an overflow it grows to fit the run of frees, so that bursts stay within it. A second later
//! it is emptied and starts small again, which shows the heap what is still in use.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;

use super::heap::{Heap, SPARSE};
use super::pace::Pace;
use super::raw::Owner;
use super::stash::{MAX_CAPACITY, Stash};
use super::supply::{PARKED_BYTES, Supply};
use crate::beacon::read_by_census;
use crate::block::{Block, BlockSize, EPOCH, Geometry, pool};
use crate::clock::{self, Millis};
use crate::context::Meter;
use crate::thread_id::ThreadId;
use crate::{AllocError, Usage};

/// A stash starts with room for two blocks or this many slots, whichever is more.
const SMALL_SLOTS: usize = 128;
/// The most bytes of slots in a stash as it starts. It may grow to [`PARKED_BYTES`].
const SMALL_BYTES: usize = 256 << 10;

#[repr(C)]
pub(crate) struct Local {
    stash: Stash,
    heap: Heap,
    pace: Pace,
    /// Set from when the stash overflows until the next allocation.
    overflow: Cell<Option<Overflow>>,
    /// When the stash first grew past its small size.
    grown_at: Cell<Option<Millis>>,
    thread: ThreadId,
}

read_by_census!(Local: stash at 0, heap at 24);

#[derive(Clone, Copy)]
struct Overflow {
    capacity: usize,
    /// The live objects before the first of the stashed ones was freed.
    live_before: usize,
}

// SAFETY: slabs and handles with this owner are neither `Send` nor `Sync`. Other threads reach it
// only as a `Meter`, which there uses just constants, peeks at gauges and the thread-safe supply, and
// may drop it once it is finished.
unsafe impl Send for Local {}
// SAFETY: as above.
unsafe impl Sync for Local {}

impl Local {
    /// For when the stash and the cursor are both empty, or it is time to look at the clock.
    #[cold]
    #[inline(never)]
    fn take_slowly(&self) -> Result<NonNull<u8>, AllocError> {
        if !self.stash.is_empty() {
            self.look_at_clock();
            if let Some(slot) = self.stash.pop_or(|| None) {
                return Ok(slot);
            }
        }
        if let Some(overflow) = self.overflow.take() {
            self.reopen_stash(overflow);
        }
        self.heap.supply.context.retry_with_room(|| self.heap.take())
    }

    fn look_at_clock(&self) {
        let now = self.pace.look(&self.heap.supply);
        if let (Some(now), Some(grown_at)) = (now, self.grown_at.get())
            && now.saturating_sub(grown_at) >= EPOCH
        {
            self.reset_stash();
        }
        let stash_bytes = self.stash.capacity() * self.heap.geometry().stride;
        self.stash.set_countdown(self.pace.gap(stash_bytes + self.heap.supply.decaying_bytes()));
    }

    fn look_soon_if_urgent(&self) {
        if self.pace.is_urgent(&self.heap.supply) {
            self.stash.set_countdown(0);
        }
    }

    /// Makes the stash large enough for what overflowed it, unless that is too much to keep.
    fn reopen_stash(&self, overflow: Overflow) {
        self.stash.set_capacity(overflow.capacity);
        let largest = MAX_CAPACITY.min(PARKED_BYTES / self.heap.geometry().stride);
        let needed = overflow.live_before.saturating_sub(self.live());
        // Other threads cannot take back what is stashed, so under a limit the stash stays small.
        if needed > largest || self.heap.supply.context.is_limited() {
            return;
        }
        let Some(now) = clock::now() else { return };
        self.grown_at.set(self.grown_at.get().or(Some(now)));
        self.stash.set_capacity(needed.next_power_of_two().min(largest));
        self.stash.set_countdown(0);
    }

    /// Hands every slot that has no object back to the heap.
    fn flush(&self) {
        while let Some(slot) = self.stash.pop() {
            // SAFETY: a stashed slot is taken and has no object, and the heap knows nothing of the stash.
            unsafe {
                self.heap.put_one(Block::containing(slot, self.heap.geometry().block_size), slot);
            }
        }
        self.heap.return_cursor();
    }

    /// Flushes, and gives the stash its small size. Once the slab is gone, it takes nothing.
    fn reset_stash(&self) {
        self.flush();
        let is_closed = self.heap.is_closed();
        self.stash.set_capacity(if is_closed { 0 } else { small_capacity(self.heap.geometry()) });
        self.overflow.set(None);
        self.grown_at.set(None);
    }

    #[cold]
    #[inline(never)]
    fn overflow_stash(&self) {
        let capacity = self.stash.capacity();
        self.overflow.set(Some(Overflow { capacity, live_before: self.live() + capacity + 1 }));
        self.flush();
        self.stash.set_capacity(0);
        self.look_soon_if_urgent();
    }

    /// The C ABI tells the optimiser that this does not unwind, so a loop of frees needs no cleanup
    /// code and keeps its state in registers.
    ///
    /// # Safety
    /// As for [`Heap::put_one`]. `this` must be the heap's owner, and is not to be used afterwards.
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn put_slowly(this: NonNull<Self>, block: Block, slot: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe {
            if this.as_ref().heap.put_unfiled(block, slot) {
                Self::refile(this, block);
            }
        }
    }

    /// For a block that was full, or may now be empty. It is apart so that the many frees that need
    /// none of this save no registers.
    ///
    /// # Safety
    /// As for [`Self::put_slowly`].
    #[inline(never)]
    unsafe extern "C" fn refile(this: NonNull<Self>, block: Block) {
        // SAFETY: the caller's promise.
        let owner = unsafe { this.as_ref() };
        let has_overflowed = block.is_full() && owner.stash.capacity() > 0;
        let is_emptied = owner.heap.refile(block);
        if has_overflowed {
            owner.overflow_stash();
        }
        if is_emptied {
            owner.look_soon_if_urgent();
            // SAFETY: the caller's promise.
            unsafe { Self::drop_if_finished(this) }
        }
    }

    /// # Safety
    /// As for [`Heap::relocate`].
    #[inline(never)]
    unsafe fn flush_and_relocate(&self, slot: NonNull<u8>, len: usize) -> Option<NonNull<u8>> {
        if !self.stash.is_empty() {
            self.flush();
        }
        // SAFETY: the caller's promise.
        unsafe { self.heap.relocate(slot, len) }
    }

    /// # Safety
    /// `this` must be a live owner on its own thread, and is not to be used afterwards.
    #[inline]
    unsafe fn drop_if_finished(this: NonNull<Self>) {
        // SAFETY: with no slab and no handle left, this is the last use of their shared count.
        unsafe {
            if this.as_ref().heap.is_finished() {
                Arc::decrement_strong_count(this.as_ptr());
            }
        }
    }
}

fn small_capacity(Geometry { slots, stride, .. }: Geometry) -> usize {
    SMALL_SLOTS.max(2 * slots).min(SMALL_BYTES / stride).max(1)
}

impl Meter for Local {
    fn usage(&self) -> Usage {
        self.heap.usage(self.stash.len())
    }

    fn release_unused(&self) {
        if self.thread.is_current() && self.heap.has_block_to_spare(self.stash.len()) {
            self.reset_stash();
        }
        self.heap.supply.release_unreserved();
    }
}

impl Owner for Local {
    fn new(heap: Heap) -> Self {
        Self {
            stash: Stash::new(small_capacity(heap.geometry())),
            heap,
            pace: Pace::new(),
            overflow: Cell::new(None),
            grown_at: Cell::new(None),
            thread: ThreadId::current(),
        }
    }

    #[inline(always)]
    fn supply(&self) -> &Supply {
        &self.heap.supply
    }

    #[inline]
    fn live(&self) -> usize {
        self.heap.live(self.stash.len())
    }

    #[inline(always)]
    unsafe fn take(&self, geometry: Geometry) -> Result<NonNull<u8>, AllocError> {
        self.stash.pop_or(|| self.heap.cursor.take(geometry)).map_or_else(|| self.take_slowly(), Ok)
    }

    #[inline(always)]
    unsafe fn put(slot: NonNull<u8>, size: BlockSize) {
        // SAFETY: a taken slot keeps its block and its owner alive, until it is back in the heap.
        unsafe {
            let block = Block::containing(slot, size);
            let this = block.owner::<Self>();
            if !(block.is_full() && this.as_ref().stash.push(slot)) {
                Self::put_slowly(this, block, slot);
            }
        }
    }

    #[inline(always)]
    unsafe fn relocate(slot: NonNull<u8>, geometry: Geometry, len: usize) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise, and the object keeps the owner alive wherever it is.
        unsafe {
            let block = Block::containing(slot, geometry.block_size);
            let owner = block.owner::<Self>().as_ref();
            // A block that looks full may be sparse, if enough of its slots could be in the stash.
            if owner.heap.may_be_sparse(block, geometry)
                || owner.stash.len() > geometry.slots / SPARSE
            {
                return owner.flush_and_relocate(slot, len);
            }
            None
        }
    }

    fn reserve(&self, additional: usize, keep: bool) -> Result<(), AllocError> {
        self.heap.reserve(additional, self.stash.len(), keep)
    }

    fn trim(&self) {
        self.reset_stash();
        self.heap.supply.release_all();
        pool::trim(self.heap.geometry().block_size);
    }

    unsafe fn close(this: NonNull<Self>) {
        // SAFETY: the slab has kept the owner alive until now.
        let owner = unsafe { this.as_ref() };
        owner.heap.close();
        owner.reset_stash();
        // SAFETY: this is the slab's last use.
        unsafe { Self::drop_if_finished(this) }
    }
}
