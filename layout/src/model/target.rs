//! The rules of an ABI that layout depends on.

/// The machine and ABI that a type was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pointer_size: u8,
    scalar_align_limit: u8,
    microsoft_bitfields: bool,
}

impl Target {
    /// x86-64 with the System V ABI. Other 64-bit Unix targets lay types out the same way.
    pub const X86_64: Self = Self::new(8, 16);

    /// A target with System V bitfields, on which no scalar is aligned to more than
    /// `scalar_align_limit` bytes: 4 on i386, 8 on 32-bit Arm and 16 on most others.
    pub const fn new(pointer_size: u8, scalar_align_limit: u8) -> Self {
        Self { pointer_size, scalar_align_limit, microsoft_bitfields: false }
    }

    /// Uses the Windows rule, by which only bitfields of equally sized types share a unit.
    pub const fn with_microsoft_bitfields(mut self) -> Self {
        self.microsoft_bitfields = true;
        self
    }

    /// The size of a data pointer.
    pub const fn pointer_size(self) -> u64 {
        self.pointer_size as u64
    }

    /// See [`new`](Self::new).
    pub const fn scalar_align_limit(self) -> u64 {
        self.scalar_align_limit as u64
    }

    /// See [`with_microsoft_bitfields`](Self::with_microsoft_bitfields).
    pub const fn has_microsoft_bitfields(self) -> bool {
        self.microsoft_bitfields
    }

    /// The alignment of an integer, float or pointer of `size` bytes, as a member.
    pub fn scalar_align(self, size: u64) -> u64 {
        let natural = 1 << size.max(1).trailing_zeros();
        // i386 keeps its old limit for the old types only; `__float128` came later.
        if size == 16 && self.scalar_align_limit == 4 {
            return natural;
        }
        natural.min(self.scalar_align_limit().next_power_of_two())
    }
}
