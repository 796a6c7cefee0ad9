//! The owner for one thread: a heap behind a stash of freed slots.
//!
//! A free that pushes its slot on the stash, and an allocation that pops it, skip the heap's bitmaps
//! and lists. The stash takes slots only from full blocks, because reusing one in a sparse block
//! would keep that block from draining. When it overflows, its slots go back to the heap together.
//! So a block's free slots are either in the stash or in its bitmap, and the stash keeps no more
//! memory from being released than its slots' own size.
//!
//! A stash that overflowed and then ran dry grows to fit, so that bursts stay within it. A second
//! later it is emptied and starts small again, which shows the heap what is still in use.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;

use super::heap::{Heap, SPARSE};
use super::pace::Pace;
use super::raw::Owner;
use super::stash::{MAX_CAPACITY, Stash};
use super::supply::Supply;
use crate::block::{Block, BlockSize, EPOCH, Geometry, pool};
use crate::clock::{self, Millis};
use crate::context::Meter;
use crate::thread_id::ThreadId;
use crate::{AllocError, Usage};

/// A stash starts with room for two blocks or this many slots, whichever is more.
const SMALL_SLOTS: usize = 128;
/// The most bytes of slots in a stash as it starts, and once it has grown.
const SMALL_BYTES: usize = 256 << 10;
const GROWN_BYTES: usize = 4 << 20;

#[repr(C)]
pub(crate) struct Local {
    stash: Stash,
    heap: Heap,
    pace: Pace,
    /// The slots that the stash has had no room for since it last ran dry.
    overflowed: Cell<usize>,
    /// When the stash first grew past its small size.
    grown_at: Cell<Option<Millis>>,
    thread: ThreadId,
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
        if self.overflowed.get() > 0 {
            self.grow_stash();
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

    /// Makes an empty stash large enough for what overflowed it, unless that is too much to keep.
    fn grow_stash(&self) {
        let largest = MAX_CAPACITY.min(GROWN_BYTES / self.heap.geometry().stride);
        let needed = self.overflowed.take().saturating_add(self.stash.capacity());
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
        // SAFETY: a stashed slot is taken and has no object, and the heap knows nothing of the stash.
        unsafe { self.stash.drain(|_| false, |slots| self.heap.put(slots)) };
        self.heap.return_cursor();
    }

    /// Flushes, and frees the stash's own memory. The next free gives it its small size.
    fn reset_stash(&self) {
        self.flush();
        self.stash.set_capacity(0);
        self.overflowed.set(0);
        self.grown_at.set(None);
    }

    /// Tries to stash a slot of a full block, when the stash has had no room for it.
    #[cold]
    #[inline(never)]
    fn make_room_and_stash(&self, block: Block, slot: NonNull<u8>) -> bool {
        if self.heap.is_closed() {
            return false;
        }
        let Geometry { block_size, slots, stride, .. } = self.heap.geometry();
        let small = SMALL_SLOTS.max(2 * slots).min(SMALL_BYTES / stride);
        if self.stash.capacity() == 0 {
            self.stash.set_capacity(small);
            if self.stash.push(slot) {
                return true;
            }
        }
        // The newest slots stay if they are this one's neighbours. Objects that are freed in order
        // then reach the heap in whole blocks.
        let is_neighbour =
            |other: NonNull<u8>| (other.addr().get() ^ slot.addr().get()) < block_size.bytes();
        let before = self.stash.len();
        // SAFETY: as in `flush`.
        unsafe { self.stash.drain(is_neighbour, |slots| self.heap.put(slots)) };
        self.heap.return_cursor();
        let is_stashed = block.is_full() && self.stash.push(slot);
        if !is_stashed {
            self.flush();
        }
        let moved = before + 1 - self.stash.len();
        self.overflowed.set(self.overflowed.get().saturating_add(moved));
        self.look_soon_if_urgent();
        is_stashed
    }

    /// The C ABI tells the optimiser that this does not unwind, so a loop of frees needs no cleanup
    /// code and keeps its state in registers.
    ///
    /// # Safety
    /// As for [`Heap::put_one`]. `this` must be the heap's owner, and is not to be used afterwards.
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn put_slowly(this: NonNull<Self>, slot: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe {
            let owner = this.as_ref();
            let block = Block::containing(slot, owner.heap.geometry().block_size);
            if block.is_full() && owner.make_room_and_stash(block, slot) {
                return;
            }
            if owner.heap.put_one(block, slot) {
                owner.look_soon_if_urgent();
                Self::drop_if_finished(this);
            }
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
            stash: Stash::new(),
            heap,
            pace: Pace::new(),
            overflowed: Cell::new(0),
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
                Self::put_slowly(this, slot);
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
        owner.reset_stash();
        owner.stash.shut();
        owner.heap.close();
        // SAFETY: this is the slab's last use.
        unsafe { Self::drop_if_finished(this) }
    }
}
