//! How often a slab looks at the clock.
//!
//! There is no background thread, so kept memory decays only when an allocation looks. Looking every
//! time would double the cost of one, and looking rarely would leave a lightly used slab holding its
//! memory for hours. So the gap between looks doubles while they come quickly, up to a bound that
//! falls as more memory is at stake.

use std::cell::Cell;

use super::supply::Supply;
use crate::clock::{self, Millis};

/// Looks that are this far apart mean light use, and then every allocation looks.
const LIGHT_USE: Millis = 20;
/// The longest gap, in allocations, is this over the bytes at stake.
const GAP_TIMES_BYTES: usize = 1 << 30;
/// The bounds on the longest gap.
const BUSY_GAP: usize = 16;
pub(super) const MAX_GAP: usize = (1 << 15) - 1;
/// Less than this is not worth an early look.
const URGENT_BYTES: usize = 1 << 20;

pub(super) struct Pace {
    /// Allocations from the last look to the next.
    gap: Cell<usize>,
    last_look: Cell<Millis>,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { gap: Cell::new(1), last_look: Cell::new(0) }
    }

    /// Lets `supply` decay, and returns the time if it has moved since the last look.
    pub(super) fn look(&self, supply: &Supply) -> Option<Millis> {
        self.gap.set((2 * self.gap.get()).min(MAX_GAP));
        let now = clock::now().filter(|&now| now != self.last_look.get())?;
        if now.saturating_sub(self.last_look.replace(now)) >= LIGHT_USE {
            self.gap.set(1);
        }
        if supply.decaying_bytes() > 0 {
            supply.decay(now);
        }
        Some(now)
    }

    /// The allocations until the next look, from 1 to [`MAX_GAP`].
    pub(super) fn gap(&self, bytes_at_stake: usize) -> usize {
        self.gap.get().min((GAP_TIMES_BYTES / bytes_at_stake.max(1)).max(BUSY_GAP))
    }

    /// Whether the last look came long after the one before.
    pub(super) fn is_light(&self) -> bool {
        self.gap.get() == 1
    }

    #[inline]
    pub(super) fn has_much_at_stake(supply: &Supply) -> bool {
        supply.decaying_bytes() >= URGENT_BYTES
    }

    /// After frees, which may be the last for a long time: whether the next allocation should look.
    #[inline]
    pub(super) fn is_urgent(&self, supply: &Supply) -> bool {
        let is_urgent = Self::has_much_at_stake(supply);
        if is_urgent {
            self.gap.set(1);
        }
        is_urgent
    }
}
