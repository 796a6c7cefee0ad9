//! A value's strong and weak counts, as the two halves of one word.
//!
//! One load then tells whether a handle is the only one of either kind. As in `Arc`, the strong
//! handles together hold one weak count, and whoever drops the last weak count frees the memory.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicWord, fence};

pub(crate) type Word = u64;

const HALF_BITS: u32 = Word::BITS / 2;
pub(crate) const STRONG: Word = 1;
pub(crate) const WEAK: Word = 1 << HALF_BITS;
/// The top bit of each half. Counting on from there could wrap, and free a value in use.
const OVERFLOWED: Word = (STRONG | WEAK) << (HALF_BITS - 1);

/// The counts at one moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tally(Word);

impl Tally {
    /// One strong handle and no weak one.
    pub(crate) const UNIQUE: Self = Self(STRONG + WEAK);

    #[inline]
    pub(crate) fn strong(self) -> usize {
        (self.0 % WEAK) as usize
    }

    /// The weak handles, or zero once the value is dropped.
    #[inline]
    pub(crate) fn weak(self) -> usize {
        if self.strong() == 0 { 0 } else { (self.0 / WEAK) as usize - 1 }
    }

    #[inline]
    pub(crate) fn is_last_weak(self) -> bool {
        self.0 == WEAK
    }

    #[inline]
    pub(crate) fn abort_on_overflow(self) {
        if self.0 & OVERFLOWED != 0 {
            std::process::abort();
        }
    }
}

/// A word of counts, for one thread or for many. Each change returns the counts before it.
pub(crate) trait Counts {
    fn unique() -> Self;
    /// All that was done with handles that have been dropped happens before this.
    fn get(&self) -> Tally;
    fn add(&self, unit: Word) -> Tally;
    /// Whoever drops a last count must call [`Self::acquire`] before acting on it.
    fn sub(&self, unit: Word) -> Tally;
    fn acquire();
    /// Sets the strong count to what `change` makes of it, unless that is `None`.
    fn update_strong(&self, change: impl Fn(Word) -> Option<Word>) -> Option<Tally>;
}

#[inline]
fn with_strong(word: Word, change: impl Fn(Word) -> Option<Word>) -> Option<Word> {
    Some(word - word % WEAK + change(word % WEAK)?)
}

impl Counts for Cell<Word> {
    #[inline]
    fn unique() -> Self {
        Cell::new(Tally::UNIQUE.0)
    }

    #[inline]
    fn get(&self) -> Tally {
        Tally(Cell::get(self))
    }

    #[inline]
    fn add(&self, unit: Word) -> Tally {
        Tally(self.replace(Cell::get(self) + unit))
    }

    #[inline]
    fn sub(&self, unit: Word) -> Tally {
        Tally(self.replace(Cell::get(self) - unit))
    }

    #[inline]
    fn acquire() {}

    #[inline]
    fn update_strong(&self, change: impl Fn(Word) -> Option<Word>) -> Option<Tally> {
        Some(Tally(self.replace(with_strong(Cell::get(self), change)?)))
    }
}

impl Counts for AtomicWord {
    #[inline]
    fn unique() -> Self {
        AtomicWord::new(Tally::UNIQUE.0)
    }

    #[inline]
    fn get(&self) -> Tally {
        Tally(self.load(Acquire))
    }

    #[inline]
    fn add(&self, unit: Word) -> Tally {
        Tally(self.fetch_add(unit, Relaxed))
    }

    #[inline]
    fn sub(&self, unit: Word) -> Tally {
        Tally(self.fetch_sub(unit, Release))
    }

    #[inline]
    fn acquire() {
        fence(Acquire);
    }

    #[inline]
    fn update_strong(&self, change: impl Fn(Word) -> Option<Word>) -> Option<Tally> {
        self.fetch_update(Acquire, Relaxed, |word| with_strong(word, &change)).ok().map(Tally)
    }
}
