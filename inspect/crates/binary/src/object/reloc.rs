//! Fills in the section offsets that an unlinked object leaves to the linker.

use gimli::{Endianity, RunTimeEndian};
use goblin::elf::{Reloc, header as elf};

/// What a relocation does, and to a field of how many bytes.
#[derive(Clone, Copy)]
pub(super) enum Patch {
    Set(usize),
    Add(usize),
    Subtract(usize),
}

impl Patch {
    /// `None` if the field is not within the section.
    pub(super) fn apply(
        self,
        section: &mut [u8],
        offset: u64,
        value: u64,
        mut endian: RunTimeEndian,
    ) -> Option<()> {
        let (Self::Set(width) | Self::Add(width) | Self::Subtract(width)) = self;
        let field = section.get_mut(usize::try_from(offset).ok()?..)?.get_mut(..width)?;
        let result = match self {
            Self::Set(_) => value,
            Self::Add(_) => endian.read_uint(field).wrapping_add(value),
            Self::Subtract(_) => endian.read_uint(field).wrapping_sub(value),
        };
        field.copy_from_slice(&result.to_le_bytes()[..width]);
        if endian.is_big_endian() {
            field.reverse();
        }
        Some(())
    }
}

pub(super) const EM_LOONGARCH: u16 = 258;

/// The relocations of one ELF machine that can affect types. Others only give addresses.
#[derive(Clone, Copy)]
pub(super) struct ElfRelocations {
    machine: u16,
    is_64: bool,
    absolute_32: &'static [u32],
    absolute_64: &'static [u32],
}

impl ElfRelocations {
    pub(super) fn of(machine: u16, is_64: bool) -> Option<Self> {
        let (absolute_32, absolute_64): (&[u32], &[u32]) = match machine {
            elf::EM_X86_64 => (&[10, 11], &[1]),
            elf::EM_386 | elf::EM_PPC | elf::EM_68K | elf::EM_AVR | elf::EM_MSP430 => (&[1], &[]),
            elf::EM_ARM => (&[2, 38], &[]),
            elf::EM_AARCH64 => (&[258], &[257]),
            elf::EM_PPC64 => (&[1], &[38]),
            elf::EM_RISCV | EM_LOONGARCH => (&[1], &[2]),
            elf::EM_S390 => (&[4], &[22]),
            elf::EM_SPARC | elf::EM_SPARC32PLUS | elf::EM_SPARCV9 => (&[3, 23], &[32, 54]),
            elf::EM_BPF => (&[3, 10], &[2]),
            elf::EM_MIPS => (&[2], &[18]),
            _ => return None,
        };
        Some(Self { machine, is_64, absolute_32, absolute_64 })
    }

    /// 64-bit MIPS has a symbol and then four single bytes, where others have one number. The last
    /// byte is the kind.
    pub(super) fn normalised(self, entry: Reloc, endian: RunTimeEndian) -> Reloc {
        if self.machine == elf::EM_MIPS && self.is_64 && endian.is_little_endian() {
            return Reloc {
                r_sym: entry.r_type as usize,
                r_type: (entry.r_sym >> 24) as u32,
                ..entry
            };
        }
        entry
    }

    /// Without `has_addend`, the field itself holds the addend.
    pub(super) fn patch(self, kind: u32, has_addend: bool) -> Option<Patch> {
        let absolute = if has_addend { Patch::Set } else { Patch::Add };
        // Where the linker may shorten code, lengths are left as the difference of two symbols.
        match (self.machine, kind) {
            _ if self.absolute_32.contains(&kind) => Some(absolute(4)),
            _ if self.absolute_64.contains(&kind) => Some(absolute(8)),
            (elf::EM_RISCV, 33..=36) => Some(Patch::Add(1 << (kind - 33))),
            (elf::EM_RISCV, 37..=40) => Some(Patch::Subtract(1 << (kind - 37))),
            (EM_LOONGARCH, 50..=51) => Some(Patch::Add(4 << (kind - 50))),
            (EM_LOONGARCH, 55..=56) => Some(Patch::Subtract(4 << (kind - 55))),
            _ => None,
        }
    }
}
