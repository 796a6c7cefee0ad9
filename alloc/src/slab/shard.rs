//! A small store of slots that one thread at a time can use for one atomic instruction.
//!
//! Shards belong to the slab, not to threads. A thread has only a number that picks one, so nothing
//! is stranded or needs a destructor when it exits.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::cursor::Cursor;
use super::pace::Pace;
use crate::beacon::read_by_census;
use crate::gauge::Gauge;
use crate::sync::{AtomicBool, UnsafeCell, yield_now};

/// Tiny under loom, so that a few operations reach every path.
pub(super) const BATCH_SLOTS: usize = if cfg!(slabfit_loom) { 2 } else { 32 };

/// Aligned to the pair of cache lines that x86 fetches together.
#[repr(C, align(128))]
pub(super) struct Shard {
    busy: AtomicBool,
    cursor: Cursor,
    /// Reuses of ready slots that are left before a look at the clock.
    countdown: Cell<usize>,
    ready: Stack,
    spent: Stack,
    pace: Pace,
}

read_by_census!(Shard: cursor at 8, ready at 32, spent at 296, pace at 560);

// SAFETY: only the thread that set `busy` does more than peek at gauges, and slots belong to no
// thread.
unsafe impl Sync for Shard {}
// SAFETY: as above.
unsafe impl Send for Shard {}

#[repr(C)]
struct Stack {
    len: Gauge,
    slots: UnsafeCell<[NonNull<u8>; BATCH_SLOTS]>,
}

/// Which of a shard's two stacks.
#[derive(Clone, Copy)]
pub(super) enum Side {
    /// Freed slots for the next allocations.
    Ready,
    /// Slots on their way back to the heap.
    Spent,
}

impl Shard {
    pub(super) fn new() -> Self {
        let stack = || Stack {
            len: Gauge::default(),
            slots: UnsafeCell::new([NonNull::dangling(); BATCH_SLOTS]),
        };
        Self {
            busy: AtomicBool::new(false),
            cursor: Cursor::new(),
            ready: stack(),
            spent: stack(),
            countdown: Cell::new(0),
            pace: Pace::new(),
        }
    }

    /// As many shards as make collisions rare: a power of two.
    pub(super) fn count() -> usize {
        // Not a `LazyLock`, which a fork could catch half done.
        static COUNT: AtomicUsize = AtomicUsize::new(if cfg!(slabfit_loom) { 2 } else { 0 });
        if COUNT.load(Relaxed) == 0 {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            COUNT.store(cores.clamp(2, 64).next_power_of_two(), Relaxed);
        }
        COUNT.load(Relaxed)
    }

    /// The slots in the shard. Any thread may ask.
    #[inline]
    pub(super) fn parked(&self) -> usize {
        self.cursor.len() + self.ready.len.peek() + self.spent.len.peek()
    }

    #[inline(always)]
    pub(super) fn try_enter(&self) -> Option<Entered<'_>> {
        self.busy.compare_exchange(false, true, Acquire, Relaxed).ok().map(|_| Entered(self))
    }

    /// Waits for the thread inside, which runs none of its caller's code there.
    pub(super) fn enter(&self) -> Entered<'_> {
        loop {
            match self.try_enter() {
                Some(entered) => return entered,
                None => yield_now(),
            }
        }
    }
}

/// Sole use of a shard. Forgetting it shuts the shard for good.
pub(super) struct Entered<'a>(&'a Shard);

impl Entered<'_> {
    #[inline(always)]
    fn stack(&self, side: Side) -> &Stack {
        match side {
            Side::Ready => &self.0.ready,
            Side::Spent => &self.0.spent,
        }
    }

    #[inline(always)]
    pub(super) fn len(&self, side: Side) -> usize {
        self.stack(side).len.get()
    }

    #[inline(always)]
    pub(super) fn push(&self, side: Side, slot: NonNull<u8>) {
        let Stack { len, slots } = self.stack(side);
        let top = len.get();
        // SAFETY: this thread is the one inside the shard.
        slots.with_mut(|slots| unsafe { (*slots)[top] = slot });
        len.set(top + 1);
    }

    #[inline(always)]
    pub(super) fn pop(&self, side: Side) -> Option<NonNull<u8>> {
        let Stack { len, slots } = self.stack(side);
        let top = len.get().checked_sub(1)?;
        len.set(top);
        // SAFETY: this thread is the one inside the shard.
        Some(slots.with_mut(|slots| unsafe { (*slots)[top] }))
    }

    /// Empties a stack into `sink`.
    #[inline]
    pub(super) fn unload(&self, side: Side, sink: impl FnOnce(&[NonNull<u8>])) {
        let Stack { len, slots } = self.stack(side);
        // SAFETY: this thread is the one inside the shard.
        slots.with_mut(|slots| sink(&unsafe { &*slots }[..len.get()]));
        len.set(0);
    }

    #[inline(always)]
    pub(super) fn cursor(&self) -> &Cursor {
        &self.0.cursor
    }

    /// Counts a reuse, and says whether it is time to look at the clock.
    #[inline(always)]
    pub(super) fn tick(&self) -> bool {
        self.0.countdown.replace(self.0.countdown.get().wrapping_sub(1)) == 0
    }

    pub(super) fn set_countdown(&self, reuses: usize) {
        self.0.countdown.set(reuses);
    }

    pub(super) fn pace(&self) -> &Pace {
        &self.0.pace
    }
}

impl Drop for Entered<'_> {
    /// Another thread may free the shard as soon as the store is done.
    #[inline(always)]
    fn drop(&mut self) {
        self.0.busy.store(false, Release);
    }
}

#[cfg(not(slabfit_loom))]
thread_local!(static PICK: Cell<usize> = const { Cell::new(0) });
#[cfg(slabfit_loom)]
loom::thread_local!(static PICK: Cell<usize> = Cell::new(0));

/// Enters this thread's shard, without waiting.
///
/// Every thread starts at the first shard and moves on when it meets another. Threads that take
/// turns, as behind a `Mutex`, so share one shard, and those that run at once spread out.
#[inline(always)]
pub(super) fn try_enter_own(shards: &[Shard]) -> Option<Entered<'_>> {
    let pick = PICK.with(Cell::get);
    let entered = shards.get(pick & (shards.len() - 1))?.try_enter();
    if entered.is_none() {
        PICK.with(|next| next.set(pick.wrapping_add(1)));
    }
    entered
}

/// The ready slots in the shard that this thread would enter.
#[inline(always)]
pub(super) fn ready_in_own(shards: &[Shard]) -> usize {
    let own = shards.get(PICK.with(Cell::get) & (shards.len() - 1));
    own.map_or(0, |shard| shard.ready.len.peek())
}
