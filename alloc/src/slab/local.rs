//! The owner for one thread: a heap behind a small stash of freed slots.
//!
//! Under churn most blocks are full, and a free followed by an allocation would put a block on a
//! list and take it off again. The stash skips both. It takes slots only from full blocks: reusing
//! one in a sparse block would keep that block from ever draining.
//!
//! The stash's first slot, the spare, has a place of its own. Through the stack, an allocation that
//! follows a free waits for a chain of five dependent loads, and through the spare for two.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;

use super::heap::Heap;
use super::prefetch;
use super::raw::Owner;
use crate::block::{Block, Geometry};
use crate::context::Meter;
use crate::gauge::{Gauge, PointerGauge};
use crate::{AllocError, Usage};

const STACK_SLOTS: usize = 128;
const _: () = assert!(STACK_SLOTS <= LEN_BITS);
/// The most that stashed slots may keep from being released, at a block each.
const PINNED_BYTES: usize = 4 << 20;
/// What they may keep once the slab has shrunk by half.
const SHRUNK_PINNED_BYTES: usize = 256 << 10;
const LEN_BITS: usize = 0xFF;
/// Adds one to both parts of `stack_state`.
const PUSH: usize = 1 << (usize::BITS - 16) | 1;
const SPARES_PER_DECAY: u32 = 1 << 16;
/// Takes the spare's place, so that no free stores one.
const SHUT: NonNull<u8> = NonNull::dangling();

#[repr(C)]
pub(crate) struct Local {
    /// [`SHUT`] once the slab is dropped.
    spare: PointerGauge,
    /// Counts down as spares are stored. Each time that it runs out the heap looks at the clock, so
    /// that retention decays even if the heap is never needed.
    ticks: Cell<u32>,
    /// The low byte is the stack's length. The top 16 bits count pushes, as `ticks` does spares.
    stack_state: Gauge,
    /// Zero once the slab is dropped.
    stack_limit: Cell<usize>,
    /// When the heap's taken slots fall to this, the stash is checked for blocks that it alone keeps.
    review_at: Cell<usize>,
    pub(super) heap: Heap,
    stack: [Cell<NonNull<u8>>; STACK_SLOTS],
}

// SAFETY: slabs and handles with this owner are neither `Send` nor `Sync`. Other threads reach it
// only as a `Meter`, which reads atomics and constants, and may drop it once it is finished.
unsafe impl Send for Local {}
// SAFETY: as above.
unsafe impl Sync for Local {}

impl Local {
    fn stashed(&self) -> usize {
        (self.stack_state.peek() & LEN_BITS)
            + usize::from(self.spare.peek().is_some_and(|spare| spare != SHUT))
    }

    /// Not for a closed heap, whose spare is [`SHUT`].
    #[inline(always)]
    fn take_spare(&self) -> Option<NonNull<u8>> {
        self.spare.get().inspect(|_| self.spare.set(None))
    }

    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let state = self.stack_state.get();
        let top = (state & LEN_BITS).checked_sub(1)?;
        self.stack_state.set(state - 1);
        // SAFETY: the length never passes `stack_limit`, which is at most `STACK_SLOTS`.
        Some(unsafe { self.stack.get_unchecked(top) }.get())
    }

    #[inline(always)]
    fn stash(&self, slot: NonNull<u8>) -> bool {
        let state = self.stack_state.get();
        let len = state & LEN_BITS;
        if len == 0 && self.spare.get().is_none() {
            self.spare.set(Some(slot));
            self.ticks.set(self.ticks.get() - 1);
            if self.ticks.get() == 0 {
                self.tick();
            }
            return true;
        }
        if len >= self.stack_limit.get() {
            return false;
        }
        // SAFETY: `stack_limit` is at most `STACK_SLOTS`.
        unsafe { self.stack.get_unchecked(len) }.set(slot);
        let (state, wrapped) = state.overflowing_add(PUSH);
        self.stack_state.set(state);
        if wrapped {
            self.tick();
        }
        true
    }

    #[cold]
    #[inline(never)]
    fn tick(&self) {
        self.ticks.set(SPARES_PER_DECAY);
        self.heap.decay();
    }

    fn empty_stash(&self) {
        if !self.heap.is_closed() {
            // SAFETY: a stashed slot is taken and has no object.
            unsafe {
                self.heap.put(std::iter::from_fn(|| self.pop().or_else(|| self.take_spare())))
            };
        }
    }

    /// Empties the stash if its slots are scattered. Those of a burst lie together, and stay.
    #[cold]
    #[inline(never)]
    fn review(&self) {
        let block_bytes = self.heap.geometry.block_size.bytes();
        let block_of = |slot: &Cell<NonNull<u8>>| slot.get().addr().get() & !(block_bytes - 1);
        let runs = self.stack[..self.stack_state.get() & LEN_BITS]
            .chunk_by(|a, b| block_of(a) == block_of(b));
        if runs.count() > SHRUNK_PINNED_BYTES / block_bytes {
            self.empty_stash();
        }
        self.review_at.set(self.heap.taken() / 2);
    }

    /// # Safety
    /// As for [`Heap::mark_free`] and [`Self::refile`].
    #[cold]
    #[inline(never)]
    unsafe fn put_in_full_block(this: NonNull<Self>, block: Block, slot: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe {
            let Self { heap, review_at, .. } = this.as_ref();
            let (_, taken) = heap.mark_free(block, slot, heap.geometry);
            review_at.set(review_at.get().clamp(taken / 2, taken));
            Self::refile(this, block);
        }
    }

    /// # Safety
    /// `this` must be a live owner on its own thread, and is not to be used afterwards.
    #[cold]
    #[inline(never)]
    unsafe fn refile(this: NonNull<Self>, block: Block) {
        // SAFETY: the caller's promise.
        let owner = unsafe { this.as_ref() };
        owner.heap.refile(block);
        if owner.heap.taken() == owner.review_at.get() {
            owner.review();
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
        let limit = STACK_SLOTS.min(PINNED_BYTES / heap.geometry.block_size.bytes());
        Self {
            spare: PointerGauge::default(),
            ticks: Cell::new(SPARES_PER_DECAY),
            stack_state: Gauge::default(),
            stack_limit: Cell::new(limit),
            review_at: Cell::new(0),
            stack: [const { Cell::new(NonNull::dangling()) }; STACK_SLOTS],
            heap,
        }
    }

    #[inline(always)]
    unsafe fn take(&self, geometry: Geometry) -> Result<NonNull<u8>, AllocError> {
        if let Some(slot) = self.pop() {
            prefetch::slot(slot, geometry);
            return Ok(slot);
        }
        if let Some(slot) = self.take_spare() {
            return Ok(slot);
        }
        let slot = self.heap.cursor.take(geometry).map_or_else(|| self.heap.take(), Ok)?;
        prefetch::slots_ahead(slot, geometry);
        Ok(slot)
    }

    unsafe fn take_for_handle(&self, geometry: Geometry) -> Result<NonNull<u8>, AllocError> {
        // SAFETY: the caller's promise, and the slab is still there if the heap is open.
        if self.heap.is_closed() { self.heap.take() } else { unsafe { self.take(geometry) } }
    }

    #[inline(always)]
    unsafe fn put(slot: NonNull<u8>, geometry: Geometry) {
        // SAFETY: a taken slot keeps its block and its owner alive, until `refile` at the earliest.
        unsafe {
            let block = Block::containing(slot, geometry.block_size);
            let this = block.owner::<Self>();
            if block.is_full(geometry) {
                if !this.as_ref().stash(slot) {
                    Self::put_in_full_block(this, block, slot);
                }
                return;
            }
            // Separate calls, or the optimiser computes all the conditions before it branches.
            match this.as_ref().heap.mark_free(block, slot, geometry) {
                (true, _) => Self::refile(this, block),
                (_, taken) if taken == this.as_ref().review_at.get() => this.as_ref().review(),
                _ => {}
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
        owner.empty_stash();
        owner.stack_limit.set(0);
        owner.spare.set(Some(SHUT));
        owner.heap.close();
        // SAFETY: this is the slab's last use.
        unsafe { Self::drop_if_finished(this) }
    }
}
