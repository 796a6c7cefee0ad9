//! A stack of freed slots, with a countdown to the next look at the clock.
//!
//! The bottom slot, the spare, has a place of its own. When frees and allocations alternate, each
//! then uses a fixed address, and need not wait for the stack's length to learn where to look.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::NonNull;

use super::pace::MAX_GAP;
use crate::gauge::Gauge;

pub(super) const MAX_CAPACITY: usize = 1 << 15;
/// The state has the length in these bits, and the countdown above them.
const LEN_MASK: usize = 0xFFFF;
const TICK: usize = LEN_MASK + 1;
/// Looks both full and out of ticks, so that no push or pop needs a test of its own for it.
const SHUT: usize = LEN_MASK;
const _: () = assert!(MAX_CAPACITY + 1 < LEN_MASK && MAX_GAP <= isize::MAX as usize / TICK);

type Slot = NonNull<u8>;

#[repr(C)]
pub(super) struct Stash {
    /// The countdown shares a word with the length, so that it costs no store.
    state: Gauge,
    spare: Cell<Slot>,
    /// The slots above the spare. The array is from the system's allocator, because the global one
    /// may be built on this slab.
    upper: Cell<NonNull<Slot>>,
    capacity: Cell<usize>,
}

impl Stash {
    pub(super) fn new() -> Self {
        Self {
            state: Gauge::default(),
            spare: Cell::new(NonNull::dangling()),
            upper: Cell::new(NonNull::dangling()),
            capacity: Cell::new(0),
        }
    }

    /// Any thread may ask.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        match self.state.peek() {
            SHUT => 0,
            state => state & LEN_MASK,
        }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The slots that fit above the spare.
    pub(super) fn capacity(&self) -> usize {
        self.capacity.get()
    }

    /// Returns whether there was room.
    #[inline(always)]
    pub(super) fn push(&self, slot: Slot) -> bool {
        let state = self.state.get();
        let len = state & LEN_MASK;
        if len.wrapping_sub(1) < self.capacity.get() {
            // SAFETY: the index is below the capacity.
            unsafe { self.upper.get().add(len - 1).write(slot) };
            self.state.set(state + 1);
        } else if len == 0 {
            // The other order, so that the optimiser does not merge the two stores.
            self.state.set(state + 1);
            self.spare.set(slot);
        } else {
            return false;
        }
        true
    }

    /// Pops a slot, or calls `if_empty`. `None` if the countdown has run out.
    #[inline(always)]
    pub(super) fn pop_or(&self, if_empty: impl FnOnce() -> Option<Slot>) -> Option<Slot> {
        let state = self.state.get();
        let len = state & LEN_MASK;
        let popped = state.wrapping_sub(TICK + 1);
        let has_tick = popped.cast_signed() >= 0;
        if len > 1 {
            has_tick.then(|| {
                // SAFETY: `push` wrote every entry below the length, and a shut stash has no tick.
                let slot = unsafe { self.upper.get().add(len - 2).read() };
                self.state.set(popped);
                slot
            })
        } else if len == 1 {
            has_tick.then(|| {
                self.state.set(popped);
                self.spare.get()
            })
        } else {
            if_empty()
        }
    }

    /// Allows this many more pops, at most [`MAX_GAP`].
    #[inline]
    pub(super) fn set_countdown(&self, pops: usize) {
        if self.state.get() != SHUT {
            self.state.set(pops * TICK + (self.state.get() & LEN_MASK));
        }
    }

    /// Hands the slots to `sink`, except for a run above the spare, at the top, that `stays`.
    ///
    /// # Safety
    /// Neither function may use the stash.
    pub(super) unsafe fn drain(&self, stays: impl Fn(Slot) -> bool, sink: impl Fn(&[Slot])) {
        let Some(upper_len) = self.len().checked_sub(1) else { return };
        let start = self.upper.get();
        // SAFETY: `push` wrote every entry below the length, and nothing changes them meanwhile.
        let upper = unsafe { std::slice::from_raw_parts(start.as_ptr(), upper_len) };
        let leaving = upper.iter().rposition(|&slot| !stays(slot)).map_or(0, |last| last + 1);
        sink(&[self.spare.get()]);
        sink(&upper[..leaving]);
        if let Some(&lowest) = upper.get(leaving) {
            self.spare.set(lowest);
            // SAFETY: both ranges are within the entries that `push` wrote.
            unsafe { start.copy_from(start.add(leaving + 1), upper_len - leaving - 1) };
        }
        self.state.sub(leaving + 1);
    }

    /// Makes every later push and pop fail. The stash must be empty.
    pub(super) fn shut(&self) {
        self.set_capacity(0);
        self.state.set(SHUT);
    }

    /// Changes the capacity of a stash that has at most the spare. If there is no memory for that,
    /// it has none.
    pub(super) fn set_capacity(&self, capacity: usize) {
        assert!(self.len() <= 1 && capacity <= MAX_CAPACITY);
        let layout = |capacity| Layout::array::<Slot>(capacity).expect("the capacity is small");
        let old = self.upper.replace(NonNull::dangling());
        if self.capacity.get() > 0 {
            // SAFETY: the array was allocated below, with this capacity, and is not used again.
            unsafe { System.dealloc(old.as_ptr().cast(), layout(self.capacity.take())) };
        }
        if capacity > 0 {
            // SAFETY: the layout is not empty.
            let Some(new) = NonNull::new(unsafe { System.alloc(layout(capacity)) }) else { return };
            self.upper.set(new.cast());
            self.capacity.set(capacity);
        }
    }
}
