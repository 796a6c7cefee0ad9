//! The owner for many threads: a heap behind a lock, with [shards](super::shard) in front.
//!
//! An allocation or a free enters a shard, and takes the lock once per batch of slots. A thread
//! that finds its shard busy goes to the lock instead, so no allocation or free spins. Dropping the
//! slab shuts every shard, and the remaining handles then use the lock.

use std::ptr::NonNull;
use std::sync::{Arc, PoisonError};

use super::heap::Heap;
use super::prefetch;
use super::raw::{Owner, RawSlab};
use super::shard::{self, BATCH_SLOTS, Entered, Shard, Side};
use crate::block::{Block, Geometry};
use crate::context::Meter;
use crate::sync::{Mutex, MutexGuard};
use crate::{AllocError, Usage};

/// The most that one stack of a shard may keep from being released, at a block a slot.
const PINNED_BYTES: usize = 512 << 10;

pub(crate) struct Shared {
    shards: Box<[Shard]>,
    heap: Apart<Mutex<Heap>>,
}

/// Keeps what is written out of the cache lines of what every thread reads.
#[repr(align(128))]
struct Apart<T>(T);

// SAFETY: `Shared` is `Send` and `Sync`, and the slab holds it as an `Arc` would.
unsafe impl Send for RawSlab<Shared> {}
// SAFETY: as above.
unsafe impl Sync for RawSlab<Shared> {}

#[inline(always)]
fn batch_slots(geometry: Geometry) -> usize {
    (PINNED_BYTES / geometry.block_size.bytes()).clamp(1, BATCH_SLOTS)
}

fn unload(shard: &Entered<'_>, side: Side, heap: &Heap) {
    // SAFETY: a slot in a shard was taken from the shard's heap, and has no object.
    shard.unload(side, |slots| unsafe { heap.put(slots.iter().copied()) });
}

fn unload_all(shard: &Entered<'_>, heap: &Heap) {
    unload(shard, Side::Ready, heap);
    unload(shard, Side::Spent, heap);
    // SAFETY: a shard's cursor is loaded only from the shard's heap.
    unsafe { heap.put_cursor(shard.cursor()) };
}

impl Shared {
    fn heap(&self) -> MutexGuard<'_, Heap> {
        self.heap.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Enters a shard and hands all its slots to the heap. Not for use once the slab is dropped.
    fn drain<'a>(&self, shard: &'a Shard) -> Entered<'a> {
        let shard = shard.enter();
        unload_all(&shard, &self.heap());
        shard
    }

    fn parked(&self) -> usize {
        self.shards.iter().map(Shard::parked).sum()
    }

    #[cold]
    #[inline(never)]
    fn refill_and_take(&self, shard: Option<Entered<'_>>) -> Result<NonNull<u8>, AllocError> {
        let heap = self.heap();
        if let Some(shard) = &shard {
            unload(shard, Side::Spent, &heap);
        }
        let slot = heap.take().or_else(|_| {
            // Other shards may have slots. Waiting for one while holding the lock could deadlock.
            for other in self.shards.iter().filter_map(Shard::try_enter) {
                unload_all(&other, &heap);
            }
            heap.take()
        })?;
        if let Some(shard) = &shard {
            shard.cursor().load(heap.cursor.unload());
        }
        Ok(slot)
    }

    #[cold]
    #[inline(never)]
    fn flush(&self, shard: &Entered<'_>, decay: bool) {
        let heap = self.heap();
        unload(shard, Side::Spent, &heap);
        if decay {
            heap.decay();
        }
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
}

impl Owner for Shared {
    fn new(heap: Heap) -> Self {
        let shards = (0..Shard::count()).map(|_| Shard::new()).collect();
        Self { shards, heap: Apart(Mutex::new(heap)) }
    }

    #[inline(always)]
    unsafe fn take(&self, geometry: Geometry) -> Result<NonNull<u8>, AllocError> {
        let Some(shard) = shard::try_enter_own(&self.shards) else {
            return self.refill_and_take(None);
        };
        if let Some(slot) = shard.pop(Side::Ready) {
            prefetch::slot(slot, geometry);
            return Ok(slot);
        }
        let slot =
            shard.cursor().take(geometry).map_or_else(|| self.refill_and_take(Some(shard)), Ok)?;
        prefetch::slots_ahead(slot, geometry);
        Ok(slot)
    }

    unsafe fn take_for_handle(&self, geometry: Geometry) -> Result<NonNull<u8>, AllocError> {
        // SAFETY: the caller's promise. With its shards shut, `take` goes straight to the heap.
        unsafe { self.take(geometry) }
    }

    #[inline(always)]
    unsafe fn put(slot: NonNull<u8>, geometry: Geometry) {
        // SAFETY: a taken slot keeps its block alive.
        let block = unsafe { Block::containing(slot, geometry.block_size) };
        let this = block.owner::<Self>();
        // SAFETY: the slot keeps the owner alive until we are in a shard, and from then on the slab
        // cannot finish closing before we leave it.
        let owner = unsafe { this.as_ref() };
        let Some(shard) = shard::try_enter_own(&owner.shards) else {
            // SAFETY: the slot is this heap's, and `put` gives it up.
            return unsafe { Self::leave(this, |heap| heap.put([slot])) };
        };
        let batch = batch_slots(geometry);
        // Reusing a slot in a sparse block would keep that block from draining.
        if block.looks_full(geometry) && shard.len(Side::Ready) < batch {
            shard.push(Side::Ready, slot);
        } else {
            shard.push(Side::Spent, slot);
        }
        let decay = shard.tick();
        if decay || shard.len(Side::Spent) == batch {
            owner.flush(&shard, decay);
        }
    }

    fn reserve(&self, additional: usize, keep: bool) -> Result<(), AllocError> {
        self.heap().reserve(additional, self.parked(), keep)
    }

    fn trim(&self) {
        self.shards.iter().for_each(|shard| drop(self.drain(shard)));
        self.heap().trim();
    }

    unsafe fn close(this: NonNull<Self>) {
        // SAFETY: the slab keeps the owner alive until the heap is closed.
        let owner = unsafe { this.as_ref() };
        owner.shards.iter().for_each(|shard| std::mem::forget(owner.drain(shard)));
        // SAFETY: closing is how the slab gives up the owner.
        unsafe { Self::leave(this, Heap::close) }
    }
}
