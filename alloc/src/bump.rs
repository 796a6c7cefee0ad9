//! Scratch memory, with accounting and limits.
//!
//! Memory is handed out upwards from the newest block, so its last allocation can grow and shrink
//! where it is. Blocks double in size. Near a limit they are cut down, to a single request if need
//! be, so that all of the limit can be used. That is why this is not built on bumpalo, which rounds
//! every block up to a power of two or a page, and copies in order to resize.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::fmt;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use allocator_api2::alloc::{AllocError as Refused, Allocator};

use crate::allocator::{dangling, exactly, with_own_provenance};
use crate::context::Meter;
use crate::error::or_panic;
use crate::gauge::Gauge;
use crate::{AllocError, Context, ContextKind, Usage};

const FIRST_BLOCK: usize = 512;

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
    /// The end of the newest block. What is left of it, `free_bytes`, lies just before.
    end: Cell<NonNull<u8>>,
    newest_block: Cell<Option<Block>>,
    gauges: Arc<Gauges>,
    context: Context,
}

// SAFETY: a `Bump` owns its blocks, and all that it has handed out borrows it.
unsafe impl Send for Bump {}

type Block = NonNull<BlockHeader>;

#[derive(Clone, Copy)]
struct BlockHeader {
    older: Option<Block>,
    /// Of the whole block.
    layout: Layout,
}

const HEADER_BYTES: usize = size_of::<BlockHeader>();

#[derive(Default)]
struct Gauges {
    live_objects: Gauge,
    requested_bytes: Gauge,
    /// What is left of the newest block. The ends of older ones are lost until a reset.
    free_bytes: Gauge,
    blocks: Gauge,
    total_bytes: Gauge,
}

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
        Self { end: Cell::new(NonNull::dangling()), newest_block: Cell::new(None), gauges, context }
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
        self.gauges.live_objects.set(0);
        self.gauges.requested_bytes.set(0);
        let largest = self.blocks().max_by_key(|(_, header)| header.layout.size());
        if let Some((kept, header)) = largest {
            // SAFETY: the exclusive borrow shows that nothing is in use.
            unsafe {
                for (block, _) in self.blocks().filter(|&(block, _)| block != kept) {
                    self.release(block);
                }
                self.start_block(kept, BlockHeader { older: None, ..header });
            }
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
        let memory = match self.cut(layout) {
            Some(memory) => memory,
            None => self.cut_from_new_block(layout)?,
        };
        self.gauges.live_objects.add(1);
        self.gauges.requested_bytes.add(layout.size());
        Ok(memory)
    }

    /// Takes memory, which is not empty, from the newest block.
    #[inline(always)]
    fn cut(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (end, free) = (self.end.get(), self.gauges.free_bytes.get());
        let padding = (end.addr().get() - free).wrapping_neg() & (layout.align() - 1);
        // A layout's size plus its alignment cannot overflow.
        let left = free.checked_sub(padding + layout.size())?;
        self.gauges.free_bytes.set(left);
        // SAFETY: this is no further back than the block's free part goes.
        Some(unsafe { end.sub(free - padding) })
    }

    #[cold]
    #[inline(never)]
    fn cut_from_new_block(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        let (least, _) =
            Layout::new::<BlockHeader>().extend(layout).or(Err(AllocError::TooLarge))?;
        self.context.retry_with_room(|| self.add_block(least))?;
        Ok(self.cut(layout).expect("the new block has room"))
    }

    /// Adds a block of twice the last or, if that is refused, as little as `least`.
    fn add_block(&self, least: Layout) -> Result<(), AllocError> {
        let newest = self.blocks().next();
        let last_bytes = newest.map_or(0, |(_, header)| header.layout.size());
        // A block that is too small and has nothing in it makes way, and its charge is taken over.
        let unused = newest.filter(|_| self.gauges.free_bytes.get() + HEADER_BYTES == last_bytes);
        let credit = if unused.is_some() { last_bytes } else { 0 };
        let mut bytes = last_bytes.saturating_mul(2).max(FIRST_BLOCK).max(least.size());
        let (block, layout) = loop {
            let obtain = || {
                let layout = Layout::from_size_align(bytes, least.align()).ok()?;
                // SAFETY: the layout is not empty.
                Some((NonNull::new(unsafe { alloc::alloc(layout) })?, layout))
            };
            match self.context.charge_for(bytes.saturating_sub(credit), obtain) {
                Ok(obtained) => break obtained,
                Err(error) if bytes == least.size() => return Err(error),
                Err(_) => bytes = (bytes / 2).max(least.size()),
            }
        };
        // For `with_own_provenance`.
        block.as_ptr().expose_provenance();
        let mut older = self.newest_block.get();
        if let Some((unused, header)) = unused {
            older = header.older;
            // SAFETY: the block has nothing in it, and leaves the list below.
            unsafe { self.free_block(unused) };
            self.context.refund(credit.saturating_sub(bytes));
        }
        self.gauges.blocks.add(1);
        self.gauges.total_bytes.add(bytes);
        // SAFETY: the block is new, and has this layout.
        unsafe { self.start_block(block.cast(), BlockHeader { older, layout }) };
        Ok(())
    }

    /// Makes a block the newest, with all of it free.
    ///
    /// # Safety
    /// The block must be ours and out of use, and have the layout in `header`.
    unsafe fn start_block(&self, block: Block, header: BlockHeader) {
        // SAFETY: every block is large and aligned enough for a header.
        unsafe {
            block.write(header);
            self.end.set(block.cast::<u8>().add(header.layout.size()));
        }
        self.newest_block.set(Some(block));
        self.gauges.free_bytes.set(header.layout.size() - HEADER_BYTES);
    }

    /// Newest first. A block may be freed as soon as it has been yielded.
    fn blocks(&self) -> impl Iterator<Item = (Block, BlockHeader)> + use<> {
        let mut next = self.newest_block.get();
        std::iter::from_fn(move || {
            let block = next?;
            // SAFETY: `start_block` wrote the header of every block on the list.
            let header = unsafe { block.read() };
            next = header.older;
            Some((block, header))
        })
    }

    /// Frees a block and refunds it.
    ///
    /// # Safety
    /// As for [`Self::free_block`].
    unsafe fn release(&self, block: Block) {
        // SAFETY: the caller's promise.
        self.context.refund(unsafe { self.free_block(block) });
    }

    /// Returns the block's size.
    ///
    /// # Safety
    /// The block must be ours and out of use, and the caller must take it off the list.
    unsafe fn free_block(&self, block: Block) -> usize {
        // SAFETY: the header has the layout that the block was allocated with.
        let layout = unsafe {
            let layout = block.read().layout;
            alloc::dealloc(block.as_ptr().cast(), layout);
            layout
        };
        self.gauges.blocks.sub(1);
        self.gauges.total_bytes.sub(layout.size());
        layout.size()
    }

    /// Whether nothing has been handed out after this allocation, which is not empty.
    #[inline]
    fn is_last(&self, memory: NonNull<u8>, bytes: usize) -> bool {
        // No older block's allocation can end here, because a header comes first.
        memory.addr().get() + bytes == self.end.get().addr().get() - self.gauges.free_bytes.get()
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
        if kept > 0 && memory.addr().get().is_multiple_of(new.align()) {
            let is_last = self.is_last(memory, old.size());
            let room = old.size() + if is_last { self.gauges.free_bytes.get() } else { 0 };
            if new.size() <= room {
                if is_last {
                    self.gauges.free_bytes.set(room - new.size());
                }
                let requested = &self.gauges.requested_bytes;
                requested.set(requested.get() - old.size() + new.size());
                return Ok(with_own_provenance(memory));
            }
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
        for (block, _) in self.blocks() {
            // SAFETY: nothing is borrowed any more, and the list is not used again.
            unsafe { self.release(block) };
        }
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
            if self.is_last(memory, layout.size()) {
                self.gauges.free_bytes.add(layout.size());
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
