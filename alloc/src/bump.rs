//! Scratch memory: bumpalo, with accounting and limits.
//!
//! bumpalo's own limit is kept at what it already holds, so it never grows by itself. When it runs
//! out, the next block is charged to the context first and the limit is lifted by that much.

use std::alloc::Layout;
use std::cell::Cell;
use std::fmt;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use allocator_api2::alloc::{AllocError as Refused, Allocator};

use crate::allocator::{dangling, exactly};
use crate::context::Meter;
use crate::error::or_panic;
use crate::gauge::Gauge;
use crate::{AllocError, Context, ContextKind, Usage};

/// bumpalo rounds a block and its footer up to a page.
const PAGE: usize = 4096;
/// More than bumpalo's footer, which its limit leaves out.
const FOOTER_ALLOWANCE: usize = 64;

/// Scratch memory that is handed out in order and taken back all at once.
///
/// `&Bump` implements [`Allocator`], so the collections of `allocator_api2` and `hashbrown` can
/// live in it.
///
/// ```
/// use slabfit_alloc::{Bump, allocator_api2::vec::Vec};
///
/// let mut scratch = Bump::new();
/// for batch in 0..1000 {
///     let mut keys = Vec::new_in(&scratch);
///     keys.extend(batch..batch + 64);
///     drop(keys);
///     scratch.reset();
/// }
/// assert_eq!(scratch.context().usage().blocks(), 1);
/// ```
pub struct Bump {
    arena: bumpalo::Bump,
    gauges: Arc<Gauges>,
    newest_block_bytes: Cell<usize>,
    context: Context,
}

#[derive(Default)]
struct Gauges {
    live_objects: Gauge,
    requested_bytes: Gauge,
    /// What is left of the newest block. The ends of older ones are lost until a reset.
    free_bytes: Gauge,
    blocks: Gauge,
    total_bytes: Gauge,
}

impl Meter for Gauges {
    fn usage(&self) -> Usage {
        let total_bytes = self.total_bytes.peek();
        Usage {
            total_bytes,
            blocks: self.blocks.peek(),
            free_bytes: self.free_bytes.peek().min(total_bytes),
            live_objects: self.live_objects.peek(),
            requested_bytes: self.requested_bytes.peek(),
            ..Usage::default()
        }
    }
}

#[expect(clippy::mut_from_ref, reason = "each call returns memory of its own")]
impl Bump {
    /// Creates an allocator that is the root of its own context tree. It takes no block yet.
    pub fn new() -> Self {
        Self::attach(None, "bump")
    }

    /// Creates an allocator whose context is a child of `parent`.
    pub fn new_in(parent: &Context, name: &str) -> Self {
        Self::attach(Some(parent), name)
    }

    fn attach(parent: Option<&Context>, name: &str) -> Self {
        let gauges = Arc::<Gauges>::default();
        let meter: Weak<Gauges> = Arc::downgrade(&gauges);
        let arena = bumpalo::Bump::new();
        arena.set_allocation_limit(Some(0));
        let context = Context::attach(parent, name, ContextKind::Bump, Some(meter));
        Self { arena, gauges, newest_block_bytes: Cell::new(0), context }
    }

    /// Moves `value` into scratch memory. Its destructor never runs; for one that must, use a `Box`
    /// from `allocator_api2`.
    ///
    /// # Panics
    /// Where [`try_alloc`](Self::try_alloc) would fail.
    #[inline]
    #[track_caller]
    pub fn alloc<T>(&self, value: T) -> &mut T {
        or_panic(self.try_alloc(value))
    }

    /// Like [`alloc`](Self::alloc).
    ///
    /// # Errors
    /// If a new block is needed and a limit or the system refuses it. `value` is dropped.
    #[inline]
    pub fn try_alloc<T>(&self, value: T) -> Result<&mut T, AllocError> {
        let mut memory = self.take(Layout::new::<T>())?.cast::<T>();
        // SAFETY: the memory fits a `T` and is ours until a reset, which needs `&mut self`.
        unsafe {
            memory.write(value);
            Ok(memory.as_mut())
        }
    }

    /// Copies `values` into scratch memory.
    ///
    /// # Panics
    /// Where [`try_alloc_slice_copy`](Self::try_alloc_slice_copy) would fail.
    #[inline]
    #[track_caller]
    pub fn alloc_slice_copy<T: Copy>(&self, values: &[T]) -> &mut [T] {
        or_panic(self.try_alloc_slice_copy(values))
    }

    /// Like [`alloc_slice_copy`](Self::alloc_slice_copy).
    ///
    /// # Errors
    /// As for [`try_alloc`](Self::try_alloc).
    #[inline]
    pub fn try_alloc_slice_copy<T: Copy>(&self, values: &[T]) -> Result<&mut [T], AllocError> {
        let memory = self.take(Layout::for_value(values))?.cast::<T>().as_ptr();
        // SAFETY: as in `try_alloc`, and new memory cannot overlap `values`.
        unsafe {
            memory.copy_from_nonoverlapping(values.as_ptr(), values.len());
            Ok(std::slice::from_raw_parts_mut(memory, values.len()))
        }
    }

    /// Takes back everything. The newest block is kept for the next batch and the others are freed.
    pub fn reset(&mut self) {
        self.arena.reset();
        self.gauges.live_objects.set(0);
        self.gauges.requested_bytes.set(0);
        self.publish_free_bytes();
        if self.gauges.blocks.get() > 1 {
            self.gauges.blocks.set(1);
            self.settle(self.gauges.total_bytes.get());
        }
    }

    /// The allocator's own context, for its usage and its limit.
    pub fn context(&self) -> &Context {
        &self.context
    }

    #[inline(always)]
    fn take(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        if layout.size() == 0 {
            return Ok(dangling(layout));
        }
        let memory = match self.arena.try_alloc_layout(layout) {
            Ok(memory) => memory,
            Err(_) => self.take_from_new_block(layout)?,
        };
        self.gauges.live_objects.add(1);
        self.gauges.requested_bytes.add(layout.size());
        self.publish_free_bytes();
        Ok(memory)
    }

    /// Allows a block of twice the last, or less if that is refused.
    #[cold]
    #[inline(never)]
    fn take_from_new_block(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        let needed = layout.pad_to_align().size();
        let least = needed.saturating_add(needed.clamp(PAGE / 4, 2 * PAGE));
        let mut room =
            self.newest_block_bytes.get().saturating_mul(2).saturating_add(PAGE).max(least);
        loop {
            let charge = room.saturating_add(FOOTER_ALLOWANCE);
            let held = self.arena.allocated_bytes();
            let attempt = self.context.charge_for(charge, || {
                self.arena.set_allocation_limit(Some(held.saturating_add(room)));
                let memory = self.arena.try_alloc_layout(layout).ok();
                self.arena.set_allocation_limit(Some(self.arena.allocated_bytes()));
                memory
            });
            match attempt {
                Ok(memory) => {
                    self.newest_block_bytes.set(self.arena.allocated_bytes() - held);
                    self.gauges.blocks.add(1);
                    self.settle(self.gauges.total_bytes.get() + charge);
                    return Ok(memory);
                }
                Err(error) if room == least => return Err(error),
                Err(_) => room = (room / 2).max(least),
            }
        }
    }

    /// Refunds whatever of `charged` the arena does not hold.
    fn settle(&self, charged: usize) {
        let held = self.arena.allocated_bytes_including_metadata().min(charged);
        self.arena.set_allocation_limit(Some(self.arena.allocated_bytes()));
        self.gauges.total_bytes.set(held);
        self.context.refund(charged - held);
    }

    #[inline(always)]
    fn publish_free_bytes(&self) {
        self.gauges.free_bytes.set(self.arena.chunk_capacity());
    }
}

impl Drop for Bump {
    fn drop(&mut self) {
        self.context.refund(self.gauges.total_bytes.get());
    }
}

impl Default for Bump {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Bump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bump").field(self.context()).finish()
    }
}

impl std::panic::UnwindSafe for Bump {}
impl std::panic::RefUnwindSafe for Bump {}

// SAFETY: memory stays valid until a reset or a drop, and the borrow rules out both.
unsafe impl Allocator for &Bump {
    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        exactly(self.take(layout), layout)
    }

    /// Only the newest allocation's bytes can be used again before a reset.
    #[inline]
    unsafe fn deallocate(&self, memory: NonNull<u8>, layout: Layout) {
        if layout.size() > 0 {
            // SAFETY: the caller's promise, and all that is not empty comes from the arena.
            unsafe { (&self.arena).deallocate(memory, layout) };
            self.gauges.live_objects.sub(1);
            self.gauges.requested_bytes.sub(layout.size());
            self.publish_free_bytes();
        }
    }

    #[inline]
    unsafe fn grow(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        if old.size() > 0
            // SAFETY: as in `deallocate`. The arena extends its newest allocation if it can, and
            // leaves the old one as it was if it fails.
            && let Ok(grown) = unsafe { (&self.arena).grow(memory, old, new) }
        {
            self.gauges.requested_bytes.add(new.size() - old.size());
            self.publish_free_bytes();
            return exactly(Ok(grown.cast()), new);
        }
        let moved = self.allocate(new)?;
        // SAFETY: the two are distinct allocations, and the new one is at least as large.
        unsafe {
            moved.cast().copy_from_nonoverlapping(memory, old.size());
            self.deallocate(memory, old);
        }
        Ok(moved)
    }
}
