//! Scratch memory, with accounting and limits.
//!
//! bumpalo hands out the memory. An arena that grew by itself could not be charged beforehand, so
//! each block is an arena of its own, pinned to the one chunk that it was made with. Blocks double
//! in size, and near a limit they are halved until one is granted.

use std::alloc::Layout;
use std::cell::RefCell;
use std::fmt;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use allocator_api2::alloc::{AllocError as Refused, Allocator};

use crate::allocator::{dangling, exactly};
use crate::beacon::read_by_census;
use crate::context::Meter;
use crate::error::or_panic;
use crate::gauge::Gauge;
use crate::{AllocError, Context, ContextKind, Usage};

// These describe bumpalo's chunks, so that a block's size is known before it exists. The test
// `a_block_is_as_large_as_its_charge` fails if a release of bumpalo changes them.
const CHUNK_ALIGN: usize = 16;
const FOOTER_BYTES: usize = (6 * size_of::<usize>()).next_multiple_of(CHUNK_ALIGN);
/// A chunk is this much short of a round size, to leave room for malloc's header.
const MALLOC_BYTES: usize = 16;
const SMALLEST_ROUND_SIZE: usize = 512;
const PAGE_BYTES: usize = 4096;

/// The size of the smallest chunk that bumpalo makes of at least `bytes`, with its footer.
fn block_size(bytes: usize) -> Option<usize> {
    let round = match bytes.checked_add(MALLOC_BYTES)? {
        small @ ..PAGE_BYTES => small.next_power_of_two().max(SMALLEST_ROUND_SIZE),
        large => large.checked_next_multiple_of(PAGE_BYTES)?,
    };
    Some(round - MALLOC_BYTES).filter(|&size| isize::try_from(size).is_ok())
}

/// An arena that refuses whatever does not fit in its first chunk. With no capacity it has none.
fn pinned_arena(capacity: usize) -> Option<bumpalo::Bump> {
    let arena = bumpalo::Bump::try_with_capacity(capacity).ok()?;
    arena.set_allocation_limit(Some(arena.allocated_bytes()));
    Some(arena)
}

/// Scratch memory that is handed out in order and taken back all at once.
///
/// `&Bump` implements [`Allocator`], so the collections of `allocator_api2` and `hashbrown` can
/// live in it. At a [limit](Context::set_limit), `Vec::push` and its like abort the process, as they
/// do when any allocator refuses. `try_reserve` returns an error instead. Shrinking never fails.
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
    newest: RefCell<bumpalo::Bump>,
    /// Blocks that hand out nothing more until a reset.
    older: RefCell<Vec<bumpalo::Bump>>,
    gauges: Arc<Gauges>,
    context: Context,
}

#[derive(Default)]
#[repr(C)]
struct Gauges {
    live_objects: Gauge,
    requested_bytes: Gauge,
    /// What is left of the newest block. The ends of older ones are lost until a reset.
    free_bytes: Gauge,
    blocks: Gauge,
    total_bytes: Gauge,
    /// The addresses by which a census finds the blocks.
    newest_footer: Gauge,
    older_arenas: Gauge,
}

read_by_census!(Gauges: blocks at 24, newest_footer at 40, older_arenas at 48);

// SAFETY: a `Bump` is on one thread at a time. Others reach this only as a `Meter`, which peeks.
unsafe impl Sync for Gauges {}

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
        let context = Context::attach(parent, name, ContextKind::Bump, Some(meter));
        let empty = pinned_arena(0).expect("an empty arena allocates nothing");
        Self { newest: RefCell::new(empty), older: RefCell::default(), gauges, context }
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

    /// Takes back everything. The largest block is kept for the next batch and the others are freed.
    pub fn reset(&mut self) {
        let newest = self.newest.get_mut();
        for mut block in self.older.get_mut().drain(..) {
            if block.allocated_bytes() > newest.allocated_bytes() {
                std::mem::swap(&mut block, newest);
            }
            let bytes = block.allocated_bytes_including_metadata();
            drop(block);
            self.gauges.blocks.sub(1);
            self.gauges.total_bytes.sub(bytes);
            self.context.refund(bytes);
        }
        newest.reset();
        self.gauges.free_bytes.set(newest.chunk_capacity());
        self.gauges.live_objects.set(0);
        self.gauges.requested_bytes.set(0);
        self.note_addresses();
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
        let memory = match self.in_newest(|arena| arena.try_alloc_layout(layout)) {
            Ok(memory) => memory,
            Err(_) => self.take_from_new_block(layout)?,
        };
        self.gauges.live_objects.add(1);
        self.gauges.requested_bytes.add(layout.size());
        Ok(memory)
    }

    /// Runs a step on the newest block, and records what is left of it.
    #[inline(always)]
    fn in_newest<T>(&self, step: impl FnOnce(&bumpalo::Bump) -> T) -> T {
        let (result, free) = {
            let arena = self.newest.borrow();
            (step(&arena), arena.chunk_capacity())
        };
        self.gauges.free_bytes.set(free);
        result
    }

    #[cold]
    #[inline(never)]
    fn take_from_new_block(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        let padding = layout.align().saturating_sub(CHUNK_ALIGN);
        let needed = layout.pad_to_align().size().saturating_add(padding + FOOTER_BYTES);
        let least = block_size(needed).ok_or(AllocError::TooLarge)?;
        self.context.retry_with_room(|| self.add_block(least))?;
        Ok(self.in_newest(|arena| arena.try_alloc_layout(layout)).expect("the new block has room"))
    }

    /// Adds a block of twice the last or, if that is refused, of as little as `least` bytes.
    fn add_block(&self, least: usize) -> Result<(), AllocError> {
        let (last_bytes, is_unused) = self.in_newest(|last| {
            let is_unused = last.chunk_capacity() == last.allocated_bytes();
            (last.allocated_bytes_including_metadata(), is_unused)
        });
        // A block that is too small and has nothing in it makes way, and its charge is taken over.
        let credit = if is_unused { last_bytes } else { 0 };
        let at_least = |bytes| block_size(bytes).map_or(least, |size| size.max(least));
        let mut bytes = at_least(last_bytes * 2);
        let block = loop {
            let obtain = || {
                self.older.borrow_mut().try_reserve(usize::from(!is_unused)).ok()?;
                self.note_addresses();
                pinned_arena(bytes - FOOTER_BYTES)
            };
            match self.context.charge_for(bytes - credit, obtain) {
                Ok(block) => break block,
                Err(error) if bytes == least => return Err(error),
                Err(_) => bytes = at_least(bytes / 2 - MALLOC_BYTES),
            }
        };
        let last = self.newest.replace(block);
        if !is_unused {
            self.older.borrow_mut().push(last);
        }
        self.gauges.blocks.set(self.older.borrow().len() + 1);
        self.gauges.total_bytes.add(bytes - credit);
        self.note_addresses();
        Ok(())
    }

    fn note_addresses(&self) {
        // SAFETY: nothing is allocated while the iterator lives, and the memory is not read.
        let used = unsafe { self.newest.borrow().iter_allocated_chunks_raw().next() };
        self.gauges.newest_footer.set(used.map_or(0, |(start, len)| start.addr() + len));
        self.gauges.older_arenas.set(self.older.borrow().as_ptr().addr());
    }

    /// Whether this allocation, which is not empty, is the last that the newest block handed out.
    /// No other is passed back to bumpalo, since it may belong to another arena.
    #[inline]
    fn is_last(&self, memory: NonNull<u8>) -> bool {
        // SAFETY: nothing is allocated while the iterator lives, and the chunk is not read.
        let used = unsafe { self.newest.borrow().iter_allocated_chunks_raw().next() };
        used.is_some_and(|(start, _)| start == memory.as_ptr())
    }

    /// # Safety
    /// `memory` must come from `take(old)`. On success it is no longer valid.
    #[inline]
    unsafe fn resize(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<u8>, AllocError> {
        let kept = old.size().min(new.size());
        let shrinks = new.size() <= old.size();
        let resized = if kept == 0 || !memory.addr().get().is_multiple_of(new.align()) {
            None
        } else if self.is_last(memory) {
            // SAFETY: the newest arena handed out `memory`, with the layout `old`.
            let moved = self.in_newest(|arena| unsafe {
                if shrinks { arena.shrink(memory, old, new) } else { arena.grow(memory, old, new) }
            });
            moved.ok().map(NonNull::cast)
        } else {
            shrinks.then_some(memory)
        };
        if let Some(resized) = resized {
            let requested = &self.gauges.requested_bytes;
            requested.set(requested.get() - old.size() + new.size());
            return Ok(resized);
        }
        let moved = self.take(new)?;
        // SAFETY: the two are distinct allocations of at least `kept` bytes.
        unsafe {
            moved.copy_from_nonoverlapping(memory, kept);
            self.deallocate(memory, old);
        }
        Ok(moved)
    }
}

impl Drop for Bump {
    fn drop(&mut self) {
        // The blocks go first, so that a limit never covers less than is held.
        self.gauges.blocks.set(0);
        self.older.take();
        self.newest.take();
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
            if self.is_last(memory) {
                // SAFETY: the newest arena handed out `memory`, with this layout.
                self.in_newest(|arena| unsafe { arena.deallocate(memory, layout) });
            }
            self.gauges.live_objects.sub(1);
            self.gauges.requested_bytes.sub(layout.size());
        }
    }

    #[inline]
    unsafe fn grow(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        // SAFETY: the caller's promise.
        exactly(unsafe { self.resize(memory, old, new) }, new)
    }

    #[inline]
    unsafe fn shrink(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        // SAFETY: the caller's promise.
        exactly(unsafe { self.resize(memory, old, new) }, new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_as_large_as_its_charge() {
        for bytes in (1..20_000).step_by(61).chain([496, 497, 4080, 4081, 1 << 20]) {
            let size = block_size(bytes).unwrap();
            let arena = pinned_arena(size - FOOTER_BYTES).unwrap();
            assert_eq!(arena.allocated_bytes_including_metadata(), size, "{bytes}");
            assert!(size >= bytes && arena.chunk_capacity() == size - FOOTER_BYTES);
            let too_much = Layout::array::<u8>(size - FOOTER_BYTES + 1).unwrap();
            assert!(arena.try_alloc_layout(too_much).is_err());
        }
    }
}
