//! A stack of freed slots, with a countdown to the next look at the clock.
//!
//! The slots are linked through their first words. With an array instead, each free would have to
//! wait for the stack's length to learn where to write, which costs a tenth of a burst's time.

use std::cell::Cell;
use std::ptr::NonNull;

use super::pace::MAX_GAP;
use crate::beacon::read_by_census;
use crate::gauge::Gauge;
use crate::poison;

pub(super) const MAX_CAPACITY: usize = 1 << 15;
/// The state has the length in these bits, and the countdown above them.
const LEN_MASK: usize = 0xFFFF;
const TICK: usize = LEN_MASK + 1;
const _: () = assert!(MAX_CAPACITY <= LEN_MASK && MAX_GAP <= isize::MAX as usize / TICK);

type Slot = NonNull<u8>;

#[repr(C)]
pub(super) struct Stash {
    /// The countdown shares a word with the length, so that it costs no store.
    state: Gauge,
    /// Means nothing if the stash is empty. Nor does the link in the bottom slot.
    top: Cell<Slot>,
    capacity: Cell<usize>,
}

read_by_census!(Stash: state at 0, top at 8);

impl Stash {
    pub(super) fn new(capacity: usize) -> Self {
        assert!(capacity <= MAX_CAPACITY);
        Self {
            state: Gauge::default(),
            top: Cell::new(NonNull::dangling()),
            capacity: capacity.into(),
        }
    }

    /// Any thread may ask.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.state.peek() & LEN_MASK
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity.get()
    }

    pub(super) fn set_capacity(&self, capacity: usize) {
        assert!(capacity <= MAX_CAPACITY);
        self.capacity.set(capacity);
    }

    /// Returns whether there was room.
    ///
    /// # Safety
    /// The slot must be out of use, and stay taken from its heap for as long as it is here.
    #[inline(always)]
    pub(super) unsafe fn push(&self, slot: Slot) -> bool {
        let state = self.state.get();
        if state & LEN_MASK >= self.capacity.get() {
            return false;
        }
        poison::allow_write(slot, size_of::<Slot>());
        // SAFETY: the caller's promise, and every slot is at least as large as a pointer.
        unsafe { slot.cast::<Slot>().write_unaligned(self.top.replace(slot)) };
        poison::forbid(slot, size_of::<Slot>());
        self.state.set(state + 1);
        true
    }

    /// Pops a slot, or calls `if_empty`. `None` if the countdown has run out.
    #[inline(always)]
    pub(super) fn pop_or(&self, if_empty: impl FnOnce() -> Option<Slot>) -> Option<Slot> {
        let state = self.state.get();
        if state & LEN_MASK == 0 {
            return if_empty();
        }
        let popped = state.wrapping_sub(TICK + 1);
        (popped.cast_signed() >= 0).then(|| {
            self.state.set(popped);
            // SAFETY: the stash was not empty.
            unsafe { self.unlink_top() }
        })
    }

    /// Pops a slot whatever the countdown says.
    pub(super) fn pop(&self) -> Option<Slot> {
        (!self.is_empty()).then(|| {
            self.state.sub(1);
            // SAFETY: the stash was not empty.
            unsafe { self.unlink_top() }
        })
    }

    /// Allows this many more pops, at most [`MAX_GAP`].
    #[inline]
    pub(super) fn set_countdown(&self, pops: usize) {
        self.state.set(pops * TICK + (self.state.get() & LEN_MASK));
    }

    /// # Safety
    /// There must be a top slot.
    #[inline(always)]
    unsafe fn unlink_top(&self) -> Slot {
        let slot = self.top.get();
        poison::allow_read(slot, size_of::<Slot>());
        // SAFETY: `push` wrote the link, and nothing has used the slot since.
        self.top.set(unsafe { slot.cast::<Slot>().read_unaligned() });
        poison::forbid(slot, size_of::<Slot>());
        slot
    }
}
