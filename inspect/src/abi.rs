//! The alignment rules that debug info leaves to the reader.

use gimli::RunTimeEndian;
use slabfit_layout::Target;

/// Architectures whose rules differ from the usual ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    X86,
    Arm,
    S390,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Abi {
    pub(crate) family: Family,
    pub(crate) pointer_size: u8,
    pub(crate) endian: RunTimeEndian,
    pub(crate) is_windows: bool,
}

impl Abi {
    pub(crate) fn target(self) -> Target {
        let limit = match (self.family, self.pointer_size) {
            (Family::X86, 4) if !self.is_windows => 4,
            (Family::Arm, 4) | (Family::S390, _) => 8,
            _ => 16,
        };
        let target = Target::new(self.pointer_size, limit);
        if self.is_windows { target.with_microsoft_bitfields() } else { target }
    }

    pub(crate) fn vector_align(self, size: u64) -> u64 {
        let limit = match (self.family, self.pointer_size) {
            (Family::Arm, 4) | (Family::S390, _) => 8,
            (Family::Arm, _) => 16,
            _ => u64::MAX,
        };
        limit.min(1 << size.max(1).trailing_zeros())
    }

    /// A wide `_BitInt` is an array of words, except on Arm, where they are double words.
    pub(crate) fn bit_int_align(self, size: u64) -> u64 {
        let limit = if self.family == Family::Arm { 16 } else { 8 };
        self.target().scalar_align(size).min(limit)
    }

    /// The size and least alignment of `_Atomic T`. Both compilers align a small power of two to
    /// its size; clang first pads other small sizes up to one.
    pub(crate) fn atomic(self, size: u64, is_clang: bool) -> (u64, u64) {
        let largest = if is_clang { 2 * u64::from(self.pointer_size) } else { 16 };
        let padded = if is_clang && size <= largest { size.next_power_of_two() } else { size };
        let is_lock_free = padded.is_power_of_two() && padded <= largest;
        (padded, if is_lock_free { self.vector_align(padded) } else { 1 })
    }
}
