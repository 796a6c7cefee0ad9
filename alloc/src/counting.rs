//! The global allocator, with accounting and limits.

use std::alloc::Layout;
use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use allocator_api2::alloc::{AllocError as Refused, Allocator, Global};

use crate::allocator::exactly;
use crate::context::Meter;
use crate::{Context, ContextKind, Usage};

/// Allocates from the global allocator, and counts each request against a context and its limits.
///
/// It is for the `Vec`s and maps that a cache's entries own. It is one word, any thread may use it,
/// and clones share one context. It counts the bytes asked for, and cannot see what malloc adds.
///
/// At a limit, `Vec::push` and its like abort the process, as they do when any allocator refuses.
/// `try_reserve` returns an error instead. Shrinking is never refused for a limit.
///
/// ```
/// use slabfit_alloc::{Context, CountingAllocator, allocator_api2::vec::Vec};
///
/// let cache = Context::new("cache");
/// cache.set_limit(Some(1000));
/// let mut body = Vec::<u8, _>::new_in(CountingAllocator::new_in(&cache, "bodies"));
///
/// assert!(body.try_reserve_exact(600).is_ok());
/// assert!(body.try_reserve_exact(1200).is_err());
/// assert_eq!(cache.total_bytes(), 600);
/// ```
#[derive(Clone)]
pub struct CountingAllocator(Arc<Totals>);

struct Totals {
    bytes: AtomicUsize,
    allocations: AtomicUsize,
    context: Context,
}

impl Meter for Totals {
    fn usage(&self) -> Usage {
        let (bytes, allocations) = (self.bytes.load(Relaxed), self.allocations.load(Relaxed));
        Usage {
            total_bytes: bytes,
            blocks: allocations,
            live_objects: allocations,
            requested_bytes: bytes,
            ..Usage::default()
        }
    }
}

impl Drop for Totals {
    /// What was leaked leaves the tree with its context.
    fn drop(&mut self) {
        self.context.refund(*self.bytes.get_mut());
    }
}

impl CountingAllocator {
    /// Creates an allocator that is the root of its own context tree.
    pub fn new() -> Self {
        Self::attach(None, "counting")
    }

    /// Creates an allocator whose context is a child of `parent`.
    pub fn new_in(parent: &Context, name: &str) -> Self {
        Self::attach(Some(parent), name)
    }

    fn attach(parent: Option<&Context>, name: &str) -> Self {
        Self(Arc::new_cyclic(|meter: &Weak<Totals>| Totals {
            bytes: AtomicUsize::new(0),
            allocations: AtomicUsize::new(0),
            context: Context::attach(parent, name, ContextKind::Counting, Some(meter.clone())),
        }))
    }

    /// The allocator's own context, for its usage and its limit.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Charges for going from `old_bytes` to `new`, and has `obtain` do it.
    fn enlarge(
        &self,
        old_bytes: usize,
        new: Layout,
        obtain: impl Fn() -> Result<NonNull<[u8]>, Refused>,
    ) -> Result<NonNull<[u8]>, Refused> {
        let (context, added) = (self.context(), new.size() - old_bytes);
        let attempt = || context.charge_for(added, || Some(obtain().ok()?.cast()));
        let memory = exactly(context.retry_with_room(attempt), new)?;
        self.0.bytes.fetch_add(added, Relaxed);
        if old_bytes == 0 && added > 0 {
            self.0.allocations.fetch_add(1, Relaxed);
        }
        Ok(memory)
    }

    fn note_shrunk(&self, old_bytes: usize, new_bytes: usize) {
        self.0.bytes.fetch_sub(old_bytes - new_bytes, Relaxed);
        if old_bytes > 0 && new_bytes == 0 {
            self.0.allocations.fetch_sub(1, Relaxed);
        }
        self.context().refund(old_bytes - new_bytes);
    }
}

impl Default for CountingAllocator {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CountingAllocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CountingAllocator").field(self.context()).finish()
    }
}

// SAFETY: all memory is `Global`'s, with the caller's own layouts.
unsafe impl Allocator for CountingAllocator {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        self.enlarge(0, layout, || Global.allocate(layout))
    }

    fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        self.enlarge(0, layout, || Global.allocate_zeroed(layout))
    }

    unsafe fn deallocate(&self, memory: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { Global.deallocate(memory, layout) };
        self.note_shrunk(layout.size(), 0);
    }

    unsafe fn grow(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        // SAFETY: the caller's promise. A failed attempt leaves the memory as it was.
        self.enlarge(old.size(), new, || unsafe { Global.grow(memory, old, new) })
    }

    unsafe fn shrink(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        // SAFETY: the caller's promise.
        let shrunk = unsafe { Global.shrink(memory, old, new) }?;
        self.note_shrunk(old.size(), new.size());
        exactly(Ok(shrunk.cast()), new)
    }
}
