//! CREL, LLVM's compact form of a relocation table, in which each entry is a change to the last.

use gimli::{EndianSlice, LittleEndian, Reader as _};
use goblin::elf::Reloc;

pub(super) const SHT_CREL: u32 = 0x4000_0014;

pub(super) fn decode(table: &[u8]) -> gimli::Result<Vec<Reloc>> {
    let mut input = EndianSlice::new(table, LittleEndian);
    let header = input.read_uleb128()?;
    let (count, has_addends, offset_shift) = (header >> 3, header & 4 != 0, header & 3);
    let flag_bits = if has_addends { 3 } else { 2 };

    let mut entries = Vec::new();
    let (mut offset, mut symbol, mut kind, mut addend) = (0_u64, 0_u32, 0_u32, 0_i64);
    for _ in 0..count {
        // One number holds the step in the offset above flags that say which other fields change.
        // It can be wider than 64 bits, so its first byte is read apart.
        let first = input.read_u8()?;
        let mut step = u64::from(first & 0x7f) >> flag_bits;
        if first & 0x80 != 0 {
            step |= input.read_uleb128()? << (7 - flag_bits);
        }
        offset = offset.wrapping_add(step);
        if first & 1 != 0 {
            symbol = symbol.wrapping_add(input.read_sleb128()? as u32);
        }
        if first & 2 != 0 {
            kind = kind.wrapping_add(input.read_sleb128()? as u32);
        }
        if has_addends && first & 4 != 0 {
            addend = addend.wrapping_add(input.read_sleb128()?);
        }
        entries.push(Reloc {
            r_offset: offset << offset_shift,
            r_addend: has_addends.then_some(addend),
            r_sym: symbol as usize,
            r_type: kind,
        });
    }
    Ok(entries)
}
