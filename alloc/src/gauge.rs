//! Counters that cost the allocating thread no more than a `Cell`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A number with one writer at a time, which a snapshot may read from any thread.
///
/// Updates are a plain load and store, never a locked instruction.
#[derive(Default)]
pub(crate) struct Gauge(AtomicUsize);

impl Gauge {
    #[inline(always)]
    pub(crate) fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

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
