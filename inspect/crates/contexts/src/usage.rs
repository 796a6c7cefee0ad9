//! The two sizes of a context, of which a query may have selected only one.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// Bytes taken from the system, and how many of them are in use. Larger usages sort later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usage {
    /// A size that is not known holds the other, so that ranking works all the same.
    pub(super) total: u64,
    /// Never more than `total`.
    pub(super) used: u64,
    lacks_total: bool,
    lacks_used: bool,
}

impl Usage {
    /// `None` if more is used than there is.
    pub(super) fn new(total: u64, used: u64) -> Option<Self> {
        (used <= total).then_some(Self { total, used, ..Self::default() })
    }

    /// `None` if neither is known, or they contradict each other.
    pub(super) fn of_known(total: Option<u64>, used: Option<u64>) -> Option<Self> {
        let usage = Self::new(total.or(used)?, used.or(total)?)?;
        Some(Self { lacks_total: total.is_none(), lacks_used: used.is_none(), ..usage })
    }

    /// Taken from the system, unless the dump does not say.
    pub fn total(self) -> Option<u64> {
        (!self.lacks_total).then_some(self.total)
    }

    /// In use, unless the dump does not say.
    pub fn used(self) -> Option<u64> {
        (!self.lacks_used).then_some(self.used)
    }

    /// Held, but not in use.
    pub fn unused(self) -> Option<u64> {
        Some(self.total()? - self.used()?)
    }

    /// `None` if the sum overflows, which only those of several dumps can.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.total.checked_add(other.total).map(|_| self + other)
    }

    /// What is left without `part`.
    pub fn without(self, part: Self) -> Self {
        let total = self.total.saturating_sub(part.total);
        Self { total, used: self.used.saturating_sub(part.used).min(total), ..self }
    }
}

// Sums within a dump cannot overflow, because `Dump::new` has checked the largest of them.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            total: self.total + other.total,
            used: self.used + other.used,
            lacks_total: self.lacks_total || other.lacks_total,
            lacks_used: self.lacks_used || other.lacks_used,
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
