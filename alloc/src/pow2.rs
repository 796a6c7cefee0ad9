//! The general allocator, with the policy of PostgreSQL's AllocSet.
//!
//! A request is rounded up to a power of two and served from that class's free list, or carved from
//! the newest block. Blocks double in size. A large request gets a block of its own, which is freed
//! with it. Chunks have no header, because Rust tells an allocator the size when it frees.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::fmt;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use allocator_api2::alloc::{AllocError as Refused, Allocator};

use crate::allocator::{dangling, exactly};
use crate::context::Meter;
use crate::counted::{Counted, Home, Share, counted_handle};
use crate::error::or_panic;
use crate::gauge::Gauge;
use crate::{AllocError, Context, ContextKind, Usage, poison};

const MIN_CHUNK: usize = 8;
const MAX_CHUNK: usize = 8 << 10;
const CLASSES: usize = (MAX_CHUNK / MIN_CHUNK).ilog2() as usize + 1;
/// The alignment of every chunk but the smallest.
const CHUNK_ALIGN: usize = 16;
const FIRST_BLOCK: usize = 8 << 10;
const MAX_BLOCK: usize = 8 << 20;
const BLOCK_HEADER: usize = size_of::<BlockLink>();

/// A general allocator for one thread, which rounds sizes up to a power of two.
///
/// It implements [`Allocator`], so the collections of `allocator_api2` and `hashbrown` can live in
/// it. Clones share one allocator, whose blocks are freed when the last clone is dropped. Until
/// then freed chunks are reused but not given back, except those over 8 KiB.
///
/// ```
/// use slabfit_alloc::{Pow2, allocator_api2::vec::Vec};
///
/// let memory = Pow2::new();
/// let mut bytes = Vec::with_capacity_in(272, memory.clone());
/// bytes.push(1u8);
///
/// let usage = memory.context().usage();
/// assert_eq!(usage.requested_bytes(), 272);
/// assert!(usage.used_bytes() >= 512);
/// ```
#[derive(Clone)]
pub struct Pow2(Rc<Chunks>);

struct Chunks {
    free_lists: [Cell<Link>; CLASSES],
    gauges: Arc<Gauges>,
    /// The start of the newest block's uncarved part, whose length is a gauge.
    uncarved: Cell<NonNull<u8>>,
    newest_block: Cell<Option<NonNull<BlockLink>>>,
    next_block_bytes: Cell<usize>,
    context: Context,
}

/// What a free chunk holds.
type Link = Option<NonNull<u8>>;

#[repr(align(16))]
struct BlockLink {
    older: Option<NonNull<BlockLink>>,
    bytes: usize,
}

#[derive(Default)]
struct Gauges {
    requested_bytes: Gauge,
    live: [Gauge; CLASSES],
    carved: [Gauge; CLASSES],
    uncarved_bytes: Gauge,
    large_objects: Gauge,
    /// Blocks of both kinds.
    blocks: Gauge,
    total_bytes: Gauge,
}

impl Meter for Gauges {
    fn usage(&self) -> Usage {
        let mut usage = Usage {
            total_bytes: self.total_bytes.peek(),
            blocks: self.blocks.peek(),
            free_bytes: self.uncarved_bytes.peek(),
            live_objects: self.large_objects.peek(),
            requested_bytes: self.requested_bytes.peek(),
            ..Usage::default()
        };
        for (class, (live, carved)) in self.live.iter().zip(&self.carved).enumerate() {
            let free = carved.peek().saturating_sub(live.peek());
            usage.live_objects += live.peek();
            usage.free_chunks += free;
            usage.free_bytes += free * chunk_bytes(class);
        }
        // Another thread may be adding a block.
        usage.free_bytes = usage.free_bytes.min(usage.total_bytes);
        usage
    }
}

/// The class for a layout, unless it is empty or needs a block of its own.
#[inline(always)]
fn class_of(layout: Layout) -> Option<usize> {
    let last_byte = layout.size().wrapping_sub(1);
    (last_byte < MAX_CHUNK && layout.align() <= CHUNK_ALIGN).then(|| {
        let rounded = last_byte | (layout.align() - 1) | (MIN_CHUNK - 1);
        (rounded.ilog2() + 1 - MIN_CHUNK.ilog2()) as usize
    })
}

#[inline(always)]
fn chunk_bytes(class: usize) -> usize {
    MIN_CHUNK << class
}

impl Pow2 {
    /// Creates an allocator that is the root of its own context tree. It takes no block yet.
    pub fn new() -> Self {
        Self::attach(None, "pow2")
    }

    /// Creates an allocator whose context is a child of `parent`.
    pub fn new_in(parent: &Context, name: &str) -> Self {
        Self::attach(Some(parent), name)
    }

    fn attach(parent: Option<&Context>, name: &str) -> Self {
        let gauges = Arc::<Gauges>::default();
        let meter: Weak<Gauges> = Arc::downgrade(&gauges);
        Self(Rc::new(Chunks {
            free_lists: Default::default(),
            gauges,
            uncarved: Cell::new(NonNull::<BlockLink>::dangling().cast()),
            newest_block: Cell::new(None),
            next_block_bytes: Cell::new(FIRST_BLOCK),
            context: Context::attach(parent, name, ContextKind::Pow2, Some(meter)),
        }))
    }

    /// Allocates a reference-counted value, since `allocator_api2` has no `Rc`.
    ///
    /// # Panics
    /// Where [`try_alloc_rc`](Self::try_alloc_rc) would fail.
    #[inline]
    #[track_caller]
    pub fn alloc_rc<T>(&self, value: T) -> Pow2Rc<T> {
        or_panic(self.try_alloc_rc(value))
    }

    /// Allocates a reference-counted value.
    ///
    /// # Errors
    /// If a new block is needed and a limit or the system refuses it. `value` is dropped.
    #[inline]
    pub fn try_alloc_rc<T>(&self, value: T) -> Result<Pow2Rc<T>, AllocError> {
        let memory = self.0.allocate(Layout::new::<Counted<T, Self>>())?;
        // SAFETY: the memory is fresh from this allocator, with the layout that `free` will use.
        Ok(Pow2Rc(unsafe { Share::new(memory.cast(), self.clone(), || value) }))
    }

    /// The allocator's own context, for its usage and its limit.
    pub fn context(&self) -> &Context {
        &self.0.context
    }
}

counted_handle! {
    /// Shares a value in a [`Pow2`], as an `Rc` does on the heap. The handle is one word, and two
    /// more are stored with the value.
    Pow2Rc, Pow2
}

impl Home for Pow2 {
    type Count = Cell<usize>;

    #[inline]
    unsafe fn free<V>(&self, memory: NonNull<V>) {
        // SAFETY: the caller's promise.
        unsafe { self.0.deallocate(memory.cast(), Layout::new::<V>()) }
    }
}

impl Default for Pow2 {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Pow2 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pow2").field(self.context()).finish()
    }
}

impl std::panic::UnwindSafe for Pow2 {}
impl std::panic::RefUnwindSafe for Pow2 {}

// SAFETY: memory stays valid until it is deallocated, and clones share all their state.
unsafe impl Allocator for Pow2 {
    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        exactly(self.0.allocate(layout), layout)
    }

    #[inline(always)]
    unsafe fn deallocate(&self, memory: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.0.deallocate(memory, layout) }
    }

    unsafe fn grow(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        // SAFETY: the caller's promise.
        exactly(unsafe { self.0.resize(memory, old, new) }, new)
    }

    unsafe fn shrink(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        // SAFETY: the caller's promise.
        exactly(unsafe { self.0.resize(memory, old, new) }, new)
    }
}

impl Chunks {
    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        let Some(class) = class_of(layout) else { return self.allocate_large(layout) };
        let chunk = match self.free_lists[class].get() {
            Some(chunk) => {
                poison::allow_read(chunk, size_of::<Link>());
                // SAFETY: `push_free` wrote a link at the start of the chunk.
                self.free_lists[class].set(unsafe { chunk.cast::<Link>().read() });
                poison::forbid(chunk, size_of::<Link>());
                chunk
            }
            None => self.carve(class)?,
        };
        let gauges = &*self.gauges;
        gauges.live[class].add(1);
        gauges.requested_bytes.add(layout.size());
        poison::allocated(chunk, layout.size());
        Ok(chunk)
    }

    /// # Safety
    /// `memory` must come from `allocate(layout)` and be out of use.
    #[inline(always)]
    unsafe fn deallocate(&self, memory: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            let Some(class) = class_of(layout) else { return self.free_large(memory, layout) };
            let gauges = &*self.gauges;
            gauges.live[class].sub(1);
            gauges.requested_bytes.sub(layout.size());
            poison::freed(memory, layout.size());
            self.push_free(memory, class);
        }
    }

    /// # Safety
    /// `memory` must come from `allocate(old)`. On success it is no longer valid.
    unsafe fn resize(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<u8>, AllocError> {
        let kept = old.size().min(new.size());
        match (class_of(old), class_of(new)) {
            // Poisoning always moves, which exposes a pointer kept across the call.
            (Some(from), Some(to)) if from == to && !cfg!(feature = "poison") => {
                self.gauges.requested_bytes.sub(old.size());
                self.gauges.requested_bytes.add(new.size());
                Ok(memory)
            }
            (None, None) if kept > 0 && old.align() == new.align() => {
                // SAFETY: a large object is an allocation of its own with this layout.
                let moved = self.context.charge_for(new.size() - kept, || unsafe {
                    NonNull::new(alloc::realloc(memory.as_ptr(), old, new.size()))
                })?;
                self.context.refund(old.size() - kept);
                for gauge in [&self.gauges.total_bytes, &self.gauges.requested_bytes] {
                    gauge.set(gauge.get() - old.size() + new.size());
                }
                Ok(moved)
            }
            _ => {
                let moved = self.allocate(new)?;
                // SAFETY: the two are distinct allocations of at least `kept` bytes.
                unsafe {
                    moved.copy_from_nonoverlapping(memory, kept);
                    self.deallocate(memory, old);
                }
                Ok(moved)
            }
        }
    }

    /// # Safety
    /// `chunk` must be a chunk of this class that is out of use.
    #[inline(always)]
    unsafe fn push_free(&self, chunk: NonNull<u8>, class: usize) {
        poison::allow_write(chunk, size_of::<Link>());
        // SAFETY: every chunk is large and aligned enough for a link.
        unsafe { chunk.cast::<Link>().write(self.free_lists[class].replace(Some(chunk))) };
        poison::forbid(chunk, size_of::<Link>());
    }

    /// Makes a new chunk.
    #[inline]
    fn carve(&self, class: usize) -> Result<NonNull<u8>, AllocError> {
        // The smallest chunks come in pairs, which keeps the others aligned.
        let bytes = chunk_bytes(class).max(CHUNK_ALIGN);
        if self.gauges.uncarved_bytes.get() < bytes {
            self.add_block(bytes)?;
        }
        if class == 0 {
            // SAFETY: the chunk is new.
            unsafe { self.push_free(self.cut(class), class) };
        }
        Ok(self.cut(class))
    }

    #[inline]
    fn cut(&self, class: usize) -> NonNull<u8> {
        let chunk = self.uncarved.get();
        self.gauges.uncarved_bytes.sub(chunk_bytes(class));
        self.gauges.carved[class].add(1);
        // SAFETY: callers have checked that the newest block has this much left.
        self.uncarved.set(unsafe { chunk.add(chunk_bytes(class)) });
        chunk
    }

    /// Adds a block with room for `chunk` bytes: twice the last, or less if that is refused.
    #[cold]
    #[inline(never)]
    fn add_block(&self, chunk: usize) -> Result<(), AllocError> {
        let smallest = (chunk + BLOCK_HEADER).next_power_of_two().max(FIRST_BLOCK);
        let mut bytes = self.next_block_bytes.get().max(smallest);
        let block = loop {
            match self.obtain(block_layout(bytes)) {
                Ok(block) => break block,
                Err(error) if bytes == smallest => return Err(error),
                Err(_) => bytes /= 2,
            }
        };
        self.next_block_bytes.set((2 * bytes).min(MAX_BLOCK));
        // What is left of the last block becomes free chunks.
        for class in (0..CLASSES).rev() {
            if self.gauges.uncarved_bytes.get() >= chunk_bytes(class) {
                // SAFETY: the chunk is new.
                unsafe { self.push_free(self.cut(class), class) };
            }
        }
        let older = self.newest_block.replace(Some(block.cast()));
        // SAFETY: the block is ours, aligned for a link and larger than one.
        unsafe {
            block.cast().write(BlockLink { older, bytes });
            self.uncarved.set(block.add(BLOCK_HEADER));
        }
        self.gauges.uncarved_bytes.set(bytes - BLOCK_HEADER);
        poison::forbid(self.uncarved.get(), bytes - BLOCK_HEADER);
        Ok(())
    }

    #[cold]
    fn allocate_large(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        if layout.size() == 0 {
            return Ok(dangling(layout));
        }
        let block = self.obtain(layout)?;
        self.gauges.large_objects.add(1);
        self.gauges.requested_bytes.add(layout.size());
        Ok(block)
    }

    /// # Safety
    /// As for [`Self::deallocate`].
    #[cold]
    unsafe fn free_large(&self, memory: NonNull<u8>, layout: Layout) {
        if layout.size() > 0 {
            self.gauges.large_objects.sub(1);
            self.gauges.requested_bytes.sub(layout.size());
            // SAFETY: the caller's promise.
            unsafe { self.release(memory, layout) };
        }
    }

    /// Gets a block, which is not empty, from the global allocator.
    fn obtain(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        // SAFETY: the layout is not empty.
        let allocate = || NonNull::new(unsafe { alloc::alloc(layout) });
        let block = self.context.charge_for(layout.size(), allocate)?;
        self.gauges.blocks.add(1);
        self.gauges.total_bytes.add(layout.size());
        Ok(block)
    }

    /// # Safety
    /// `block` must come from `obtain(layout)` and be out of use.
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { alloc::dealloc(block.as_ptr(), layout) };
        self.gauges.blocks.sub(1);
        self.gauges.total_bytes.sub(layout.size());
        self.context.refund(layout.size());
    }
}

fn block_layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, CHUNK_ALIGN).expect("a block is at most `MAX_BLOCK`")
}

impl Drop for Chunks {
    fn drop(&mut self) {
        if self.gauges.usage().live_objects > 0 {
            // `Box::into_raw` and its like drop the allocator and leave a pointer. As in a slab,
            // what is never freed stays valid, and stays in the reports.
            return std::mem::forget((self.gauges.clone(), self.context.clone()));
        }
        while let Some(block) = self.newest_block.get() {
            // SAFETY: `add_block` wrote the link, and no chunk is live.
            unsafe {
                let BlockLink { older, bytes } = block.read();
                self.newest_block.set(older);
                poison::allow_write(block.cast(), bytes);
                self.release(block.cast(), block_layout(bytes));
            }
        }
    }
}
