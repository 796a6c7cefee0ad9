//! The slab in `slabfit-alloc`: power-of-two blocks with one header each, and none per object.
//!
//! The header lies outside the block, and is counted with it. A test in `benches/` holds this
//! model to the real slab.

use super::Chunk;

const BLOCK_HEADER: u64 = 64;
const MIN_SLOT: u64 = 8;
const MAX_SLOT: u64 = 1 << 30;
/// The bits in a header's map of free slots.
const MAX_SLOTS: u64 = 256;
const PREFERRED_BLOCK: u64 = 16 << 10;
/// No block grows past this for a better fit. From here up, only its touched pages are counted.
const LARGE_BLOCK: u64 = 256 << 10;
const PAGE: u64 = 4096;

pub(super) const fn chunk(size: u64) -> Result<Chunk, &'static str> {
    if size > MAX_SLOT {
        return Err("an object is at most 1 GiB");
    }
    let slot = if size < MIN_SLOT { MIN_SLOT } else { size };
    let mut block = if slot < PREFERRED_BLOCK { PREFERRED_BLOCK } else { slot.next_power_of_two() };
    while block / slot > MAX_SLOTS {
        block /= 2;
    }
    while block % slot > tolerated_tail(block) && block < LARGE_BLOCK {
        block *= 2;
    }
    let slots = block / slot;
    let counted = if block < LARGE_BLOCK { block } else { (slots * slot).next_multiple_of(PAGE) };
    Ok(Chunk::in_slab(slot, 0, BLOCK_HEADER + counted, slots))
}

const fn tolerated_tail(block: u64) -> u64 {
    if block < 64 << 10 { block / 128 } else { block / 64 }
}
