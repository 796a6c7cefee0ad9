//! Tells whether code is running on the thread that made an allocator.
//!
//! `std::thread::current` allocates, and is not available while a thread exits.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Never reused. Threads that come after the numbers have run out match no id, not even their own.
#[derive(Clone, Copy)]
pub(crate) struct ThreadId(usize);

const UNNUMBERED: usize = 0;

#[cfg(not(slabfit_loom))]
thread_local!(static NUMBER: Cell<usize> = const { Cell::new(UNNUMBERED) });
#[cfg(slabfit_loom)]
loom::thread_local!(static NUMBER: Cell<usize> = Cell::new(UNNUMBERED));

impl ThreadId {
    pub(crate) fn current() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(UNNUMBERED + 1);
        NUMBER.with(|number| {
            if number.get() == UNNUMBERED {
                let fresh = NEXT.fetch_update(Relaxed, Relaxed, |next| next.checked_add(1));
                number.set(fresh.unwrap_or(UNNUMBERED));
            }
            Self(number.get())
        })
    }

    pub(crate) fn is_current(self) -> bool {
        self.0 != UNNUMBERED && self.0 == NUMBER.with(Cell::get)
    }
}
