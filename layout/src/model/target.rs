//! The rules of an ABI that layout depends on.

/// The machine and ABI that a type was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pointer_size: u8,
    scalar_align_limit: u8,
    /// See [`with_microsoft_bitfields`](Self::with_microsoft_bitfields).
    pub has_microsoft_bitfields: bool,
    /// See [`with_unaligned_bitfields`](Self::with_unaligned_bitfields).
    pub has_unaligned_bitfields: bool,
    /// See [`with_microsoft_classes`](Self::with_microsoft_classes).
    pub has_microsoft_classes: bool,
    /// See [`with_cpp11_plain_data`](Self::with_cpp11_plain_data).
    pub has_cpp11_plain_data: bool,
    /// See [`with_unknown_rules`](Self::with_unknown_rules).
    pub has_unknown_rules: bool,
}

impl Target {
    /// x86-64 with the System V ABI. Other 64-bit Unix targets lay types out the same way.
    pub const X86_64: Self = Self::new(8, 16);

    /// A target with System V bitfields, on which no scalar is aligned to more than
    /// `scalar_align_limit` bytes: 4 on i386, 8 on 32-bit Arm and 16 on most others.
    pub const fn new(pointer_size: u8, scalar_align_limit: u8) -> Self {
        Self {
            pointer_size,
            scalar_align_limit,
            has_microsoft_bitfields: false,
            has_unaligned_bitfields: false,
            has_microsoft_classes: false,
            has_cpp11_plain_data: false,
            has_unknown_rules: false,
        }
    }

    /// Uses the Windows rule, by which only bitfields of equally sized types share a unit.
    pub const fn with_microsoft_bitfields(mut self) -> Self {
        self.has_microsoft_bitfields = true;
        self
    }

    /// Lets each bitfield start at the next bit whatever its type, as Apple's older Arm ABIs do.
    pub const fn with_unaligned_bitfields(mut self) -> Self {
        self.has_unaligned_bitfields = true;
        self
    }

    /// Lays C++ classes out as MSVC does, which never puts anything in a base's tail padding.
    pub const fn with_microsoft_classes(mut self) -> Self {
        self.has_microsoft_classes = true;
        self
    }

    /// Keeps derived classes out of the tail padding of all that C++11 calls plain old data, which
    /// is more than C++03 did, as Apple's 64-bit Arm ABI does.
    pub const fn with_cpp11_plain_data(mut self) -> Self {
        self.has_cpp11_plain_data = true;
        self
    }

    /// Says that the rules are only assumed, which makes all advice an estimate.
    pub const fn with_unknown_rules(mut self) -> Self {
        self.has_unknown_rules = true;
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

    /// C's name for an integer of `size` bytes, which needs no header.
    pub fn integer_name(self, size: u64, is_signed: bool) -> Option<String> {
        let base = match size {
            1 if is_signed => "signed char",
            1 => "char",
            2 => "short",
            4 if self.has_short_int() => "long",
            4 => "int",
            8 => "long long",
            16 => "__int128",
            _ => return None,
        };
        Some(format!("{}{base}", if is_signed { "" } else { "unsigned " }))
    }

    /// As on AVR and MSP430.
    pub(crate) fn has_short_int(self) -> bool {
        self.pointer_size < 4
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
