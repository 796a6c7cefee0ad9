//! The blocks of a `Pow2`, and the free lists of the chunks that are cut from them.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use super::gauges::Gauges;
use crate::allocator::{dangling, with_own_provenance};
use crate::beacon::read_by_census;
use crate::context::Meter;
use crate::{AllocError, Context, ContextKind, poison};

const MIN_CHUNK: usize = 8;
const MAX_CHUNK: usize = 8 << 10;
pub(super) const CLASSES: usize = (MAX_CHUNK / MIN_CHUNK).ilog2() as usize + 1;
/// The alignment of every chunk but the smallest.
const CHUNK_ALIGN: usize = 16;
const FIRST_BLOCK: usize = 8 << 10;
const MAX_BLOCK: usize = 8 << 20;
const BLOCK_HEADER: usize = size_of::<BlockLink>();
/// Uncounted room before a lone chunk. valgrind confuses an object with a block at the same address.
const LEAD: usize = if cfg!(feature = "poison") { CHUNK_ALIGN } else { 0 };

#[repr(C)]
pub(super) struct Chunks {
    free_lists: [Cell<Link>; CLASSES],
    gauges: Arc<Gauges>,
    /// The start of the newest block's uncarved part, whose length is a gauge.
    uncarved: Cell<NonNull<u8>>,
    newest_block: Cell<Option<NonNull<BlockLink>>>,
    next_block_bytes: Cell<usize>,
    /// Blocks of one chunk and no header, each made by [`Self::shrink_without_growing`].
    lone_chunks: RefCell<Vec<(NonNull<u8>, Layout)>>,
    pub(super) context: Context,
}

/// What a free chunk holds.
type Link = Option<NonNull<u8>>;

#[repr(C, align(16))]
struct BlockLink {
    older: Option<NonNull<BlockLink>>,
    bytes: usize,
}

read_by_census!(Chunks: free_lists at 0, uncarved at 96, newest_block at 104);
read_by_census!(BlockLink: older at 0, bytes at 8);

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
pub(super) fn chunk_bytes(class: usize) -> usize {
    MIN_CHUNK << class
}

impl Chunks {
    pub(super) fn new(parent: Option<&Context>, name: &str) -> Rc<Self> {
        let gauges = Arc::new(Gauges::new());
        let meter: Weak<Gauges> = Arc::downgrade(&gauges);
        let chunks = Rc::new(Self {
            free_lists: Default::default(),
            gauges,
            uncarved: Cell::new(NonNull::<BlockLink>::dangling().cast()),
            newest_block: Cell::new(None),
            next_block_bytes: Cell::new(FIRST_BLOCK),
            lone_chunks: RefCell::default(),
            context: Context::attach(parent, name, ContextKind::Pow2, Some(meter)),
        });
        chunks.gauges.chunks.set(NonNull::new(Rc::as_ptr(&chunks).cast_mut()));
        chunks
    }

    #[inline(always)]
    pub(super) fn allocate(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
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
    pub(super) unsafe fn deallocate(&self, memory: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            let Some(class) = class_of(layout) else { return self.free_large(memory, layout) };
            let gauges = &*self.gauges;
            gauges.live[class].sub(1);
            gauges.requested_bytes.sub(layout.size());
            // The link may be larger than the value that the caller's pointer was made from.
            let chunk = with_own_provenance(memory);
            poison::freed(chunk, layout.size());
            self.push_free(chunk, class);
        }
    }

    /// # Safety
    /// `memory` must come from `allocate(old)`. On success it is no longer valid.
    pub(super) unsafe fn resize(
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
                Ok(with_own_provenance(memory))
            }
            (None, None) if kept > 0 && old.align() == new.align() => {
                // SAFETY: a large object is an allocation of its own with this layout.
                let reallocate =
                    || NonNull::new(unsafe { alloc::realloc(memory.as_ptr(), old, new.size()) });
                let attempt = || self.context.charge_for(new.size() - kept, reallocate);
                let moved = self.context.retry_with_room(attempt)?;
                self.context.refund(old.size() - kept);
                for gauge in [&self.gauges.total_bytes, &self.gauges.requested_bytes] {
                    gauge.set(gauge.get() - old.size() + new.size());
                }
                Ok(moved)
            }
            _ => {
                let moved = match self.allocate(new) {
                    Ok(moved) => moved,
                    Err(error) => {
                        // SAFETY: the caller's promise.
                        let shrunk = unsafe { self.shrink_without_growing(memory, old, new) };
                        return shrunk.ok_or(error);
                    }
                };
                // SAFETY: the two are distinct allocations of at least `kept` bytes.
                unsafe {
                    moved.copy_from_nonoverlapping(memory, kept);
                    self.deallocate(memory, old);
                }
                Ok(moved)
            }
        }
    }

    /// Resizes when no new block can be had, if the new chunk is no larger than the old memory.
    /// Collections abort if a shrink fails, and a limit is just when they are asked to shrink.
    ///
    /// # Safety
    /// As for [`Self::resize`].
    #[cold]
    unsafe fn shrink_without_growing(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let to = class_of(new)?;
        let gauges = &*self.gauges;
        let chunk = match class_of(old) {
            Some(from) if from >= to => {
                let chunk = with_own_provenance(memory);
                poison::resized(chunk, old.size(), new.size());
                // Halve the chunk again and again, and free each upper half.
                for class in to..from {
                    gauges.carved[class].add(1);
                    // SAFETY: this part of the old chunk is past the new one, and aligned as any.
                    unsafe { self.push_free(chunk.add(chunk_bytes(class)), class) };
                }
                gauges.live[from].sub(1);
                gauges.carved[from].sub(1);
                gauges.requested_bytes.sub(old.size());
                chunk
            }
            None if chunk_bytes(to) <= old.size() => {
                let layout = block_layout(chunk_bytes(to));
                let mut lone_chunks = self.lone_chunks.borrow_mut();
                lone_chunks.try_reserve(1).ok()?;
                // SAFETY: the layout is not empty, and the old memory is a block of its own that
                // has all of the new size.
                let chunk = unsafe {
                    let chunk = NonNull::new(alloc::alloc(with_lead(layout)))?.add(LEAD);
                    chunk.copy_from_nonoverlapping(memory, new.size());
                    alloc::dealloc(memory.as_ptr(), old);
                    chunk
                };
                chunk.as_ptr().expose_provenance();
                poison::adopted(chunk, new.size());
                lone_chunks.push((chunk, layout));
                // The new block takes over part of the old one's charge.
                self.context.refund(old.size() - layout.size());
                gauges.total_bytes.sub(old.size() - layout.size());
                gauges.large_objects.sub(1);
                gauges.requested_bytes.sub(old.size());
                chunk
            }
            _ => return None,
        };
        gauges.live[to].add(1);
        gauges.carved[to].add(1);
        gauges.requested_bytes.add(new.size());
        Some(chunk)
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
            self.retry_with_room(|| self.add_block(bytes))?;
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
        block.as_ptr().expose_provenance();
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
        let block = self.retry_with_room(|| self.obtain(layout))?;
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

    /// Like [`Context::retry_with_room`]. Free chunks are of no use to another class, so as a last
    /// resort this gives up its own blocks too, if nothing is in them.
    fn retry_with_room<T>(
        &self,
        attempt: impl Fn() -> Result<T, AllocError>,
    ) -> Result<T, AllocError> {
        match self.context.retry_with_room(&attempt) {
            Err(_) if self.gauges.blocks.get() > 0 && self.release_blocks_if_unused() => {
                self.context.retry_with_room(&attempt)
            }
            result => result,
        }
    }

    /// Frees every block, unless an object is live.
    pub(super) fn release_blocks_if_unused(&self) -> bool {
        if self.gauges.usage().live_objects > 0 {
            return false;
        }
        for (list, carved) in self.free_lists.iter().zip(&self.gauges.carved) {
            list.set(None);
            carved.set(0);
        }
        self.gauges.uncarved_bytes.set(0);
        self.next_block_bytes.set(FIRST_BLOCK);
        let (lone_chunks, mut newest) = (self.lone_chunks.take(), self.newest_block.take());
        while let Some(block) = newest {
            // SAFETY: `add_block` wrote the link, and no chunk is live or on a list.
            unsafe {
                let BlockLink { older, bytes } = block.read();
                newest = older;
                poison::allow_write(block.cast(), bytes);
                self.release(block.cast(), block_layout(bytes));
            }
        }
        for (chunk, layout) in lone_chunks {
            poison::allow_write(chunk, layout.size());
            // SAFETY: the chunk was allocated after its lead, and is not live or on a list.
            unsafe { alloc::dealloc(chunk.sub(LEAD).as_ptr(), with_lead(layout)) };
            self.note_released(layout.size());
        }
        true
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
        self.note_released(layout.size());
    }

    fn note_released(&self, bytes: usize) {
        self.gauges.blocks.sub(1);
        self.gauges.total_bytes.sub(bytes);
        self.context.refund(bytes);
    }
}

fn with_lead(chunk: Layout) -> Layout {
    block_layout(LEAD + chunk.size())
}

fn block_layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, CHUNK_ALIGN).expect("a block is at most `MAX_BLOCK`")
}

impl Drop for Chunks {
    fn drop(&mut self) {
        self.gauges.chunks.set(None);
        if !self.release_blocks_if_unused() {
            // `Box::into_raw` and its like drop the allocator and leave a pointer. As in a slab,
            // what is never freed stays valid, and stays in the reports.
            std::mem::forget((self.gauges.clone(), self.context.clone()));
        }
    }
}
