//! A word that costs the allocating thread no more than a `Cell`, and that any thread can read.
//!
//! Relaxed atomics would compile to the same instructions, but LLVM moves no memory operation across
//! one. `slab.alloc(value)` would then build the value on the stack and copy it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A number with one owner at a time: a thread, or the holder of a lock.
///
/// Like a `Cell` it is not `Sync`, which is what makes [`Gauge::get`] safe. A type that shares one
/// needs an `unsafe impl Sync`, and must let other threads call only [`Gauge::peek`].
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Gauge(AtomicUsize, PhantomData<Cell<usize>>);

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

    #[cfg(all(target_arch = "x86_64", target_pointer_width = "64", not(miri)))]
    #[inline(always)]
    pub(crate) fn set(&self, value: usize) {
        // SAFETY: an aligned `mov` is what a relaxed store is on x86-64.
        unsafe {
            std::arch::asm!(
                "mov [{}], {}",
                in(reg) self.0.as_ptr(),
                in(reg) value,
                options(nostack, preserves_flags),
            );
        }
    }

    #[cfg(not(all(target_arch = "x86_64", target_pointer_width = "64", not(miri))))]
    #[inline(always)]
    pub(crate) fn set(&self, value: usize) {
        self.0.store(value, Relaxed);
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

#[cfg(test)]
mod tests {
    /// An inherent constant hides the trait's, but exists only where its bound holds.
    struct Probe<T>(T);
    trait Fallback {
        const IS_SYNC: bool = false;
    }
    impl<T> Fallback for Probe<T> {}
    impl<T: Sync> Probe<T> {
        const IS_SYNC: bool = true;
    }

    #[test]
    fn safe_code_cannot_share_a_gauge() {
        assert_eq!([Probe::<usize>::IS_SYNC, Probe::<super::Gauge>::IS_SYNC], [true, false]);
    }
}
