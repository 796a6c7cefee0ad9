//! The general allocator, with the policy of PostgreSQL's AllocSet.
//!
//! A request is rounded up to a power of two and served from that class's free list, or carved from
//! the newest block. Blocks double in size. A large request gets a block of its own, which is freed
//! with it. Chunks have no header, because Rust tells an allocator the size when it frees.

mod chunks;
mod gauges;

use std::alloc::Layout;
use std::cell::Cell;
use std::fmt;
use std::ptr::NonNull;
use std::rc::Rc;

use allocator_api2::alloc::{AllocError as Refused, Allocator};

use self::chunks::Chunks;
use crate::allocator::exactly;
use crate::counted::{Counted, Home, Share, counted_handle};
use crate::counts::Word;
use crate::error::or_panic;
use crate::{AllocError, Context};

/// A general allocator for one thread, which rounds sizes up to a power of two.
///
/// It implements [`Allocator`], so the collections of `allocator_api2` and `hashbrown` can live in
/// it. Clones share one allocator, whose blocks are freed when the last clone is dropped. Until
/// then freed chunks are reused but not given back, except those over 8 KiB.
///
/// At a [limit](Context::set_limit), `Vec::push` and its like abort the process, as they do when
/// any allocator refuses. `try_reserve` returns an error instead. Shrinking never fails.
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
        Self(Chunks::new(parent, name))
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
    type Counts = Cell<Word>;

    #[inline]
    unsafe fn free(&self, memory: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.0.deallocate(memory, layout) }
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
