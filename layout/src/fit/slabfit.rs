//! The slab in `slabfit-alloc`: aligned blocks with one header each, and none per object.

use super::{Chunk, Usage};

const BLOCK_HEADER: u64 = 64;
const SMALLEST_BLOCK: u64 = 16 << 10;

pub(super) const fn chunk(size: u64) -> Result<Chunk, &'static str> {
    let slot = if size < 8 { 8 } else { size.next_multiple_of(8) };
    let mut block = SMALLEST_BLOCK;
    while block < BLOCK_HEADER + slot || BLOCK_HEADER + (block - BLOCK_HEADER) % slot > block / 64 {
        block *= 2;
    }
    Ok(Chunk::in_slab(slot, 0, block, (block - BLOCK_HEADER) / slot))
}

pub(super) fn usage(_size: u64, chunk: Chunk, count: u64) -> Option<Usage> {
    let blocks = count.div_ceil(chunk.cost.objects);
    let total = blocks.checked_mul(chunk.cost.bytes)?;
    let free = (blocks * chunk.cost.objects - count) * chunk.bytes;
    Some(Usage { blocks: Some(blocks), total, used: total - free })
}
