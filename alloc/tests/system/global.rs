//! What the slabs ask of the global allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use slabfit_alloc::Slab;

use crate::in_own_process;

thread_local! {
    static CALLS: Cell<usize> = const { Cell::new(0) };
    /// It wraps, since a thread may free what another allocated.
    static BYTES: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

#[global_allocator]
static GLOBAL: Watched = Watched;

// SAFETY: every call goes to `System`.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.set(CALLS.get() + 1);
        BYTES.set(BYTES.get().wrapping_add(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        CALLS.set(CALLS.get() + 1);
        BYTES.set(BYTES.get().wrapping_sub(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Any such call would come back to a `GlobalAlloc` that is built on the slab, under its locks.
#[cfg(not(slabfit_portable))]
#[test]
fn a_slab_that_has_been_made_never_calls_the_global_allocator() {
    in_own_process(|| {
        let root = slabfit_alloc::Context::new("root");
        let local = Slab::<[u8; 256]>::new_in(&root, "local");
        let shared = slabfit_alloc::SyncSlab::<[u8; 256]>::new_in(&root, "shared");
        let (mut own, mut other) = (Vec::with_capacity(50_000), Vec::with_capacity(50_000));
        let before = CALLS.get();
        for limit in [None, None, Some(8 * crate::MIB)] {
            root.set_limit(limit);
            own.extend(std::iter::from_fn(|| local.try_alloc_uninit().ok()).take(50_000));
            own.clear();
            other.extend(std::iter::from_fn(|| shared.try_alloc_uninit().ok()).take(50_000));
            other.clear();
        }
        local.trim();
        shared.trim();
        assert_eq!(CALLS.get(), before);
    });
}

/// On the portable path that is where regions come from.
#[test]
fn a_dropped_slab_leaves_little_with_the_global_allocator() {
    in_own_process(|| {
        let mut held = Vec::with_capacity(25_000);
        let before = BYTES.get();
        let slab = Slab::<[u8; 4096]>::new();
        held.resize_with(25_000, || slab.alloc_uninit());
        fastrand::Rng::with_seed(1).shuffle(&mut held);
        held.clear();
        drop(slab);
        let left = BYTES.get().wrapping_sub(before);
        assert!(left <= 2 * crate::MIB, "{left} bytes stayed");
    });
}
