//! The sizes and alignments that debug info leaves to the reader.
//!
//! The machine decides most of them. For vectors, atomics and `_BitInt` the compiler, its version
//! and its flags count too. Where those leave more than one answer, it is marked as assumed.

use gimli::RunTimeEndian;
use slabfit_layout::Target;

/// Architectures, told apart as far as their rules differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// i386, or x86-64 if pointers have eight bytes.
    X86,
    /// x86-64 with pointers of four bytes.
    X32,
    AppleX86,
    Arm32,
    CortexM,
    Arm64,
    AppleArm64,
    /// iOS on 32-bit Arm.
    AppleArm32,
    /// watchOS on armv7k.
    AppleWatch32,
    /// watchOS on arm64_32.
    AppleWatch64,
    MipsO32,
    /// The n32 and n64 ABIs.
    Mips64,
    PowerPc,
    RiscV,
    LoongArch,
    Sparc,
    S390,
    Bpf,
    Avr,
    Msp430,
    /// Raw BTF names no machine. What Linux runs on aligns a scalar to its size, as a rule.
    SomeLinux,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Abi {
    pub(crate) family: Family,
    pub(crate) pointer_size: u8,
    pub(crate) endian: RunTimeEndian,
    pub(crate) is_windows: bool,
}

impl Abi {
    /// The rules when nothing is known of the compiler.
    pub(crate) fn target(self) -> Target {
        Rules { abi: self, build: Build::default() }.target()
    }
}

/// With its major version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Compiler {
    Gcc(u32),
    Clang(u32),
    #[default]
    Other,
}

/// The flags that change layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Flags {
    microsoft_bitfields: Option<bool>,
    aligns_double: bool,
    /// One whose effect is not modelled.
    has_unknown: bool,
}

/// How a unit was compiled.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Build {
    pub(crate) compiler: Compiler,
    pub(crate) flags: Flags,
    /// Whether g++ says that it compiled C++20 or later.
    pub(crate) is_cpp20: bool,
}

impl Build {
    /// From `DW_AT_producer`. gcc lists its flags there, and clang does on request.
    pub(crate) fn of_producer(producer: &str) -> Self {
        const UNKNOWN_FLAGS: [&str; 8] = [
            "-fpack-struct",
            "-fpack-derived",
            "-malign-power",
            "-mno-bit-align",
            "-mstructure-size-boundary",
            "-mabi=apcs-gnu",
            "-mabi=atpcs",
            "-miamcu",
        ];
        let major = |version: &str| version.split('.').next()?.parse().ok();
        let mut build = Self::default();
        if let Some(rest) = producer.strip_prefix("GNU ") {
            let mut words = rest.split(' ');
            let standard = words.next().and_then(|language| language.strip_prefix("C++"));
            build.is_cpp20 = standard.is_some_and(|year| year.starts_with('2'));
            build.compiler = Compiler::Gcc(words.next().and_then(major).unwrap_or(0));
        } else if let Some((_, rest)) = producer.split_once("clang") {
            build.compiler = Compiler::Clang(rest.split(' ').find_map(major).unwrap_or(0));
        }
        // This runs for every unit, and a kernel's have fifty flags each.
        let may_matter = |word: &&str| word.starts_with("-m") || word.starts_with("-fpack");
        for word in producer.split_ascii_whitespace().filter(may_matter) {
            match word {
                "-mms-bitfields" => build.flags.microsoft_bitfields = Some(true),
                "-mno-ms-bitfields" => build.flags.microsoft_bitfields = Some(false),
                "-malign-double" => build.flags.aligns_double = true,
                "-mno-align-double" => build.flags.aligns_double = false,
                _ => {
                    let name = word.split_once('=').map_or(word, |(name, _)| name);
                    build.flags.has_unknown |=
                        UNKNOWN_FLAGS.iter().any(|&flag| flag == word || flag == name);
                }
            }
        }
        build
    }

    pub(crate) fn is_clang(self) -> bool {
        matches!(self.compiler, Compiler::Clang(_))
    }
}

/// An alignment, and whether it is only the likeliest of several.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alignment {
    pub(crate) bytes: u64,
    pub(crate) is_assumed: bool,
}

/// The newest clang whose rules the tests check. Some young ABIs have changed since.
const NEWEST_KNOWN_CLANG: u32 = 19;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(crate) abi: Abi,
    pub(crate) build: Build,
}

impl Rules {
    pub(crate) fn target(self) -> Target {
        use Family::*;
        let (family, flags) = (self.abi.family, self.build.flags);
        let mut target = Target::new(self.abi.pointer_size, self.scalar_limit());
        let is_microsoft = flags.microsoft_bitfields.unwrap_or(self.abi.is_windows);
        if is_microsoft {
            target = target.with_microsoft_bitfields();
        }
        if matches!(family, AppleArm32 | AppleWatch32 | AppleWatch64)
            || (family == Avr && !self.build.is_clang())
        {
            target = target.with_unaligned_bitfields();
        }
        if matches!(family, AppleArm64 | AppleWatch32 | AppleWatch64) {
            target = target.with_cpp11_plain_data();
        }
        // Microsoft's rule also raises the alignment of scalars, but not in all compilers alike.
        let is_mixed = is_microsoft && !self.abi.is_windows && self.scalar_limit() < 16;
        if family == Unknown || flags.has_unknown || is_mixed {
            target = target.with_unknown_rules();
        }
        target
    }

    fn scalar_limit(self) -> u8 {
        use Family::*;
        let is_32_bit = self.abi.pointer_size == 4;
        match self.abi.family {
            Avr => 1,
            Msp430 => 2,
            X86 | AppleX86 if self.abi.is_windows || self.build.flags.aligns_double => 16,
            X86 | AppleX86 | AppleArm32 if is_32_bit => 4,
            Arm32 | CortexM | AppleWatch32 | MipsO32 | S390 => 8,
            Sparc if is_32_bit => 8,
            _ => 16,
        }
    }

    /// No type is aligned to more than this unless it asks to be. It is the `BIGGEST_ALIGNMENT` of
    /// gcc, as far as that matters for types of up to 16 bytes.
    pub(crate) fn largest_plain_align(self) -> u64 {
        match self.scalar_limit() {
            4 => 16,
            limit => limit.into(),
        }
    }

    /// Compilers for small machines give addresses more bytes in DWARF than pointers have.
    pub(crate) fn pointer_size(self, address_size: u8) -> u64 {
        let is_small = matches!(self.abi.family, Family::Avr | Family::Msp430);
        if is_small { self.abi.pointer_size } else { address_size }.into()
    }

    /// Of a scalar, or of half a complex number.
    pub(crate) fn scalar(self, name: &str, size: u64) -> Alignment {
        use Family::*;
        let natural = self.target().scalar_align(size);
        if name.contains("_BitInt") {
            return self.bit_int(size);
        }
        let Compiler::Clang(version) = self.build.compiler else { return known(natural) };
        match self.abi.family {
            // clang's flag covers `long double` too, unless another sets its size.
            _ if self.build.flags.aligns_double && name.ends_with("long double") => {
                Alignment { bytes: 8, is_assumed: size == 16 }
            }
            Avr if name.contains("short") && version <= NEWEST_KNOWN_CLANG => known(2),
            Avr if name.contains("short") => assumed(natural),
            _ => known(natural),
        }
    }

    /// A wide `_BitInt` is an array of words, except on 64-bit Arm, where they are double words.
    fn bit_int(self, size: u64) -> Alignment {
        let limit = match self.abi.family {
            Family::Arm64 | Family::AppleArm64 | Family::AppleWatch64 => 16,
            _ => self.scalar_limit().min(8).into(),
        };
        let is_settled = match (self.abi.family, self.build.compiler) {
            (Family::X86 | Family::X32 | Family::AppleX86, _) => true,
            (_, Compiler::Clang(version)) if limit == 16 => version >= 19,
            (_, Compiler::Clang(version)) => version <= NEWEST_KNOWN_CLANG,
            _ => limit == 16,
        };
        Alignment { bytes: natural(size).min(limit), is_assumed: size > 8 && !is_settled }
    }

    pub(crate) fn vector(self, size: u64) -> Alignment {
        use Family::*;
        let up_to = |limit: u64| natural(size).min(limit);
        match self.abi.family {
            Arm64 | AppleArm64 | AppleWatch64 => known(up_to(16)),
            CortexM => known(up_to(8)),
            // Android has no limit on Arm, nor has s390 before z13.
            Arm32 if size > 8 && self.build.is_clang() && !self.abi.is_windows => assumed(8),
            S390 if size > 8 => assumed(8),
            Arm32 => known(up_to(8)),
            // It follows the widest vectors that are enabled.
            AppleX86 if size > 16 => assumed(16),
            // Without MMX, gcc aligns some as it does `long long`.
            X86 if size == 8 && self.scalar_limit() == 4 && !self.build.is_clang() => assumed(8),
            _ => known(natural(size)),
        }
    }

    /// The size and least alignment of `_Atomic T`. Both compilers align a small power of two to
    /// its size; clang first pads other small sizes up to one.
    pub(crate) fn atomic(self, size: u64) -> (u64, Alignment) {
        use Family::*;
        let Compiler::Clang(version) = self.build.compiler else {
            let is_lock_free = size.is_power_of_two() && size <= 16;
            let bytes = if is_lock_free { size.min(self.largest_plain_align()) } else { 1 };
            // gcc is moving to clang's alignment here.
            return (size, Alignment { bytes, is_assumed: self.abi.family == S390 && size == 16 });
        };
        let pointer_size = u64::from(self.abi.pointer_size);
        let largest = match self.abi.family {
            Avr | Msp430 | Unknown => 0,
            CortexM | MipsO32 => 4,
            Arm32 | AppleArm32 | AppleWatch32 | Mips64 | Sparc | Bpf => 8,
            LoongArch => pointer_size,
            PowerPc if pointer_size == 4 => 4,
            X86 | AppleX86 | SomeLinux => 2 * pointer_size,
            X32 | Arm64 | AppleArm64 | AppleWatch64 | PowerPc | RiscV | S390 => 16,
        };
        if size <= largest {
            return (size.next_power_of_two(), known(size.next_power_of_two()));
        }
        let may_have_grown = self.abi.family == LoongArch && version > NEWEST_KNOWN_CLANG;
        (size, Alignment { bytes: 1, is_assumed: may_have_grown && size <= 16 })
    }
}

fn natural(size: u64) -> u64 {
    1 << size.max(1).trailing_zeros()
}

fn known(bytes: u64) -> Alignment {
    Alignment { bytes, is_assumed: false }
}

fn assumed(bytes: u64) -> Alignment {
    Alignment { bytes, is_assumed: true }
}
