//! The owner for many threads: a heap behind a lock, with [shards](super::shard) in front.
//!
//! An allocation or a free enters a shard, and takes the lock once per batch of slots. A thread
//! that finds its shard busy goes to the lock instead, so no allocation or free spins. Dropping the
//! slab shuts every shard, and the remaining handles then use the lock.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::{Arc, PoisonError};

use super::heap::{Heap, SPARSE};
use super::pace::Pace;
use super::raw::{Owner, RawSlab};
use super::shard::{self, BATCH_SLOTS, Entered, Shard, Side};
use super::supply::Supply;
use crate::beacon::read_by_census;
use crate::block::{Block, BlockSize, Geometry, pool};
use crate::context::Meter;
use crate::sync::{Mutex, MutexGuard};
use crate::{AllocError, Usage};

/// The most that one stack of a shard may keep from being released, at a block a slot.
const PINNED_BYTES: usize = 512 << 10;

#[repr(C)]
pub(crate) struct Shared {
    shards: Box<[Shard]>,
    guarded: GuardedHeap,
}

/// The heap is beside its lock and not in it, so that its gauges can be read without waiting. The
/// alignment keeps both out of the cache lines of what every thread reads.
#[repr(C, align(128))]
struct GuardedHeap {
    heap: Heap,
    lock: Mutex<()>,
}

read_by_census!(Shared: shards at 0, guarded at 128);
read_by_census!(GuardedHeap: heap at 0);

// SAFETY: without the lock, this file uses only the heap's supply and those of its methods that any
// thread may call.
unsafe impl Sync for GuardedHeap {}

struct LockedHeap<'a> {
    heap: &'a Heap,
    _guard: MutexGuard<'a, ()>,
}

impl Deref for LockedHeap<'_> {
    type Target = Heap;

    fn deref(&self) -> &Heap {
        self.heap
    }
}

// SAFETY: `Shared` is `Send` and `Sync`, and the slab holds it as an `Arc` would.
unsafe impl Send for RawSlab<Shared> {}
// SAFETY: as above.
unsafe impl Sync for RawSlab<Shared> {}

#[inline(always)]
fn batch_slots(size: BlockSize) -> usize {
    (PINNED_BYTES / size.bytes()).clamp(1, BATCH_SLOTS)
}

fn unload(shard: &Entered<'_>, side: Side, heap: &Heap) {
    // SAFETY: a slot in a shard was taken from the shard's heap, and has no object.
    shard.unload(side, |slots| unsafe { heap.put(slots) });
}

fn unload_all(shard: &Entered<'_>, heap: &Heap) {
    unload(shard, Side::Ready, heap);
    unload(shard, Side::Spent, heap);
    // SAFETY: a shard's cursor is loaded only from the shard's heap.
    unsafe { heap.put_cursor(shard.cursor()) };
}

impl Shared {
    fn heap(&self) -> LockedHeap<'_> {
        let GuardedHeap { lock, heap } = &self.guarded;
        LockedHeap { heap, _guard: lock.lock().unwrap_or_else(PoisonError::into_inner) }
    }

    /// Enters a shard and hands all its slots to the heap. Not for use once the slab is dropped.
    fn drain<'a>(&self, shard: &'a Shard) -> Entered<'a> {
        let shard = shard.enter();
        unload_all(&shard, &self.heap());
        shard
    }

    /// Passes over shards that are in use: waiting for one while holding the lock could deadlock.
    fn drain_idle_shards(&self, heap: &LockedHeap<'_>) {
        let stocked = self.shards.iter().filter(|shard| shard.parked() > 0);
        stocked.filter_map(Shard::try_enter).for_each(|shard| unload_all(&shard, heap));
    }

    fn parked(&self) -> usize {
        self.shards.iter().map(Shard::parked).sum()
    }

    #[cold]
    #[inline(never)]
    fn take_slowly(&self, mut shard: Option<Entered<'_>>) -> Result<NonNull<u8>, AllocError> {
        // The first attempt leaves the shard, so nothing is held while room is made.
        self.supply().context.retry_with_room(|| self.refill_and_take(shard.take()))
    }

    fn refill_and_take(&self, shard: Option<Entered<'_>>) -> Result<NonNull<u8>, AllocError> {
        let heap = self.heap();
        if let Some(shard) = &shard {
            unload(shard, Side::Spent, &heap);
        }
        let slot = heap.take().or_else(|_| {
            self.drain_idle_shards(&heap);
            heap.take()
        })?;
        if let Some(shard) = &shard {
            shard.cursor().load(heap.cursor.unload());
        }
        Ok(slot)
    }

    #[cold]
    #[inline(never)]
    fn flush(&self, shard: &Entered<'_>) {
        unload(shard, Side::Spent, &self.heap());
        if shard.pace().is_urgent(self.supply()) {
            shard.set_countdown(0);
        }
    }

    #[cold]
    #[inline(never)]
    fn look_at_clock(&self, shard: &Entered<'_>) {
        shard.pace().look(self.supply());
        if shard.len(Side::Spent) > 0 {
            unload(shard, Side::Spent, &self.heap());
        }
        if shard.pace().is_light() && Pace::has_much_at_stake(self.supply()) {
            // Its slots would be handed out without a look.
            // SAFETY: a shard's cursor is loaded only from the shard's heap.
            unsafe { self.heap().put_cursor(shard.cursor()) };
        }
        // A spent slot may be all that keeps its block, so those blocks are at stake too.
        shard.set_countdown(shard.pace().gap(self.supply().decaying_bytes() + PINNED_BYTES) - 1);
    }

    /// # Safety
    /// As for [`Heap::relocate`].
    #[inline(never)]
    unsafe fn drain_and_relocate(&self, slot: NonNull<u8>, len: usize) -> Option<NonNull<u8>> {
        let heap = self.heap();
        self.drain_idle_shards(&heap);
        // SAFETY: the caller's promise.
        unsafe { heap.relocate(slot, len) }
    }

    /// Runs a step that may finish the heap, here or on another thread once the lock is free.
    ///
    /// # Safety
    /// The caller's slab or slot must be keeping `this` alive, and `step` must give that up.
    #[cold]
    #[inline(never)]
    unsafe fn leave(this: NonNull<Self>, step: impl FnOnce(&Heap)) {
        // SAFETY: the pointer is the `Arc`'s own, and the shared count is still held.
        let owner = unsafe {
            Arc::increment_strong_count(this.as_ptr());
            Arc::from_raw(this.as_ptr())
        };
        let heap = owner.heap();
        step(&heap);
        if heap.is_finished() {
            // SAFETY: only one step can finish the heap, and `owner` outlives the lock.
            unsafe { Arc::decrement_strong_count(this.as_ptr()) };
        }
    }
}

impl Meter for Shared {
    fn usage(&self) -> Usage {
        self.heap().usage(self.parked())
    }

    fn release_unused(&self) {
        if self.guarded.heap.has_block_to_spare(self.parked()) {
            // This cannot finish the heap: once that is closed, no shard or cursor has a slot.
            let heap = self.heap();
            self.drain_idle_shards(&heap);
            heap.return_cursor();
        }
        self.supply().release_unreserved();
    }
}

impl Owner for Shared {
    fn new(heap: Heap) -> Self {
        let shards = (0..Shard::count()).map(|_| Shard::new()).collect();
        Self { shards, guarded: GuardedHeap { lock: Mutex::new(()), heap } }
    }

    #[inline(always)]
    fn supply(&self) -> &Supply {
        &self.guarded.heap.supply
    }

    #[inline]
    fn live(&self) -> usize {
        self.guarded.heap.live(self.parked())
    }

    #[inline(always)]
    unsafe fn take(&self, geometry: Geometry) -> Result<NonNull<u8>, AllocError> {
        let Some(shard) = shard::try_enter_own(&self.shards) else {
            return self.take_slowly(None);
        };
        if let Some(slot) = shard.pop(Side::Ready) {
            if shard.tick() {
                self.look_at_clock(&shard);
            }
            return Ok(slot);
        }
        shard.cursor().take(geometry).map_or_else(|| self.take_slowly(Some(shard)), Ok)
    }

    #[inline(always)]
    unsafe fn put(slot: NonNull<u8>, size: BlockSize) {
        // SAFETY: a taken slot keeps its block alive.
        let block = unsafe { Block::containing(slot, size) };
        let this = block.owner::<Self>();
        // SAFETY: the slot keeps the owner alive until we are in a shard, and from then on the slab
        // cannot finish closing before we leave it.
        let owner = unsafe { this.as_ref() };
        let Some(shard) = shard::try_enter_own(&owner.shards) else {
            // SAFETY: the slot is this heap's, and `put` gives it up.
            return unsafe { Self::leave(this, |heap| heap.put(&[slot])) };
        };
        // Reusing a slot in a sparse block would keep that block from draining.
        if block.looks_full() && shard.len(Side::Ready) < batch_slots(size) {
            return shard.push(Side::Ready, slot);
        }
        shard.push(Side::Spent, slot);
        if shard.len(Side::Spent) == batch_slots(size) {
            owner.flush(&shard);
        }
    }

    #[inline(always)]
    unsafe fn relocate(slot: NonNull<u8>, geometry: Geometry, len: usize) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise, and the object keeps the owner alive wherever it is.
        unsafe {
            let block = Block::containing(slot, geometry.block_size);
            let owner = block.owner::<Self>().as_ref();
            // A block that looks full may be sparse, if enough of its slots could be in a shard.
            if owner.guarded.heap.may_be_sparse(block, geometry)
                || shard::ready_in_own(&owner.shards) > geometry.slots / SPARSE
            {
                return owner.drain_and_relocate(slot, len);
            }
            None
        }
    }

    fn reserve(&self, additional: usize, keep: bool) -> Result<(), AllocError> {
        self.heap().reserve(additional, self.parked(), keep)
    }

    fn trim(&self) {
        self.shards.iter().for_each(|shard| drop(self.drain(shard)));
        self.heap().return_cursor();
        self.supply().release_all();
        pool::trim(self.supply().geometry.block_size);
    }

    unsafe fn close(this: NonNull<Self>) {
        // SAFETY: the slab keeps the owner alive until the heap is closed.
        let owner = unsafe { this.as_ref() };
        owner.shards.iter().for_each(|shard| std::mem::forget(owner.drain(shard)));
        // SAFETY: closing is how the slab gives up the owner.
        unsafe { Self::leave(this, Heap::close) }
    }
}
