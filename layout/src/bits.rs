//! Positions and lengths in bits, kept apart from byte counts by their type.

use std::iter::Sum;
use std::ops::{Add, Sub};

/// A number of bits. Arithmetic saturates, because the numbers come from files.
///
/// As an offset it counts in memory order from the start of a type, on either endianness.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bits(u64);

impl Bits {
    /// No bits, or the start of a type.
    pub const ZERO: Self = Self(0);

    /// This many bits.
    pub const fn new(bits: u64) -> Self {
        Self(bits)
    }

    /// The bits in this many bytes.
    pub const fn from_bytes(bytes: u64) -> Self {
        Self(bytes.saturating_mul(8))
    }

    /// The number of bits.
    pub const fn get(self) -> u64 {
        self.0
    }

    /// Whole bytes, rounded down.
    pub const fn bytes(self) -> u64 {
        self.0 / 8
    }

    /// The bytes needed to hold these bits.
    pub const fn bytes_rounded_up(self) -> u64 {
        self.0.div_ceil(8)
    }

    /// The bits left over after [`bytes`](Self::bytes).
    pub const fn spare_bits(self) -> u64 {
        self.0 % 8
    }

    /// Rounds up to a multiple of `step`, a power of two.
    pub(crate) const fn aligned_to(self, step: Self) -> Self {
        Self(self.0.saturating_add(step.0 - 1) & !(step.0 - 1))
    }

    /// The distance past the last multiple of `step`, a power of two.
    pub(crate) const fn past(self, step: Self) -> Self {
        Self(self.0 & (step.0 - 1))
    }
}

impl Add for Bits {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Bits {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Bits {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::ZERO, Add::add)
    }
}

/// A run of bits within a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BitRange {
    start: Bits,
    end: Bits,
}

impl BitRange {
    /// `size` bits from `start`.
    pub fn new(start: Bits, size: Bits) -> Self {
        Self { start, end: start + size }
    }

    pub(crate) fn between(start: Bits, end: Bits) -> Self {
        Self { start, end: end.max(start) }
    }

    /// The first bit.
    pub fn start(self) -> Bits {
        self.start
    }

    /// The bit after the last.
    pub fn end(self) -> Bits {
        self.end
    }

    /// The length.
    pub fn size(self) -> Bits {
        self.end - self.start
    }

    /// Whether any bit lies in both.
    pub fn overlaps(self, other: Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }
}

/// Sorted ranges that neither touch nor overlap.
#[derive(Clone, Debug, Default)]
pub(crate) struct BitSet(Vec<BitRange>);

impl BitSet {
    pub(crate) fn new(mut ranges: Vec<BitRange>) -> Self {
        ranges.retain(|range| range.start < range.end);
        ranges.sort_unstable();
        ranges.dedup_by(|next, merged| {
            let touches = next.start <= merged.end;
            if touches {
                merged.end = merged.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }

    pub(crate) fn ranges(&self) -> &[BitRange] {
        &self.0
    }

    pub(crate) fn size(&self) -> Bits {
        self.0.iter().map(|range| range.size()).sum()
    }

    /// The bits of `whole` that are not in this set.
    pub(crate) fn gaps(&self, whole: BitRange) -> Self {
        let mut gaps = Vec::new();
        let mut start = whole.start;
        for range in &self.0 {
            gaps.push(BitRange::between(start, range.start.min(whole.end)));
            start = start.max(range.end);
        }
        gaps.push(BitRange::between(start, whole.end));
        Self::new(gaps)
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let mut common = Vec::new();
        let (mut ours, mut theirs) = (self.ranges(), other.ranges());
        while let ([a, our_rest @ ..], [b, their_rest @ ..]) = (ours, theirs) {
            if a.overlaps(*b) {
                common.push(BitRange::between(a.start.max(b.start), a.end.min(b.end)));
            }
            if a.end < b.end { ours = our_rest } else { theirs = their_rest }
        }
        Self(common)
    }
}
