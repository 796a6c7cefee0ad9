//! Words that cost the allocating thread no more than a `Cell`, and that any thread can read.
//!
//! Relaxed atomics would compile to the same instructions, but LLVM moves no memory operation across
//! one. `slab.alloc(value)` would then build the value on the stack and copy it.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

/// A number with one owner at a time: a thread, or the holder of a lock.
///
/// Only the owner may call anything but [`Gauge::peek`]. The `Sync` types that contain gauges keep
/// to that, as they do for their `Cell`s.
#[derive(Default)]
pub(crate) struct Gauge(AtomicUsize);

impl Gauge {
    /// Reads from any thread.
    #[inline(always)]
    pub(crate) fn peek(&self) -> usize {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> usize {
        // SAFETY: only the owner writes, and two reads never race.
        unsafe { self.0.as_ptr().read() }
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: usize) {
        store_relaxed!(self.0, value);
    }

    #[inline(always)]
    pub(crate) fn add(&self, amount: usize) {
        self.set(self.get() + amount);
    }

    #[inline(always)]
    pub(crate) fn sub(&self, amount: usize) {
        self.set(self.get() - amount);
    }
}

/// A [`Gauge`] that holds a pointer.
#[derive(Default)]
pub(crate) struct PointerGauge(AtomicPtr<u8>);

impl PointerGauge {
    #[inline(always)]
    pub(crate) fn peek(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.0.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<NonNull<u8>> {
        // SAFETY: only the owner writes, and two reads never race.
        NonNull::new(unsafe { self.0.as_ptr().read() })
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: Option<NonNull<u8>>) {
        store_relaxed!(self.0, value.map_or(ptr::null_mut(), NonNull::as_ptr));
    }
}

#[cfg(all(target_arch = "x86_64", target_pointer_width = "64", not(miri)))]
macro_rules! store_relaxed {
    ($atomic:expr, $value:expr) => {{
        let (place, value) = ($atomic.as_ptr(), $value);
        // SAFETY: an aligned `mov` is what a relaxed store is on x86-64.
        unsafe {
            std::arch::asm!("mov [{}], {}", in(reg) place, in(reg) value, options(nostack, preserves_flags))
        }
    }};
}

#[cfg(not(all(target_arch = "x86_64", target_pointer_width = "64", not(miri))))]
macro_rules! store_relaxed {
    ($atomic:expr, $value:expr) => {
        $atomic.store($value, Relaxed)
    };
}

use store_relaxed;
