//! General-purpose allocators, which round each request up to a size class.

use super::Chunk;

const PAGE: u64 = 4096;

/// A size word precedes each 16-byte-aligned chunk. From 128 KiB, a request is mapped by itself.
pub(super) const fn glibc(size: u64) -> Chunk {
    const HEADER: u64 = 8;
    const SMALLEST: u64 = 32;
    const MMAP_THRESHOLD: u64 = 128 << 10;
    let bytes = (size + HEADER).next_multiple_of(16);
    if bytes >= MMAP_THRESHOLD {
        return Chunk::alone((bytes + HEADER).next_multiple_of(PAGE), 2 * HEADER, 0);
    }
    Chunk::alone(if bytes < SMALLEST { SMALLEST } else { bytes }, HEADER, 0)
}

/// Large objects get an extra page, so that they can start at a random cache line.
pub(super) const fn jemalloc(size: u64) -> Chunk {
    const LARGE: u64 = 4 * PAGE;
    let bytes = four_per_doubling(size);
    Chunk::alone(bytes, 0, if bytes >= LARGE { PAGE } else { 0 })
}

pub(super) const fn mimalloc(size: u64) -> Result<Chunk, &'static str> {
    if size > 64 << 10 {
        return Err("above 64 KiB its rounding differs between versions, and is not modelled");
    }
    Ok(Chunk::alone(four_per_doubling(size), 0, 0))
}

/// Powers of two, with 96 and 192 between them.
pub(super) const fn kmalloc(size: u64) -> Result<Chunk, &'static str> {
    let bytes = match size {
        0 => 0,
        1..=8 => 8,
        65..=96 => 96,
        129..=192 => 192,
        _ if size > 4 << 20 => return Err("its limit is 4 MiB; larger objects need vmalloc"),
        _ => size.next_power_of_two(),
    };
    Ok(Chunk::alone(bytes, 0, 0))
}

/// 8, then multiples of 16, then four classes between one power of two and the next.
const fn four_per_doubling(size: u64) -> u64 {
    match size {
        0..=8 => 8,
        9..=128 => size.next_multiple_of(16),
        _ => size.next_multiple_of(size.next_power_of_two() / 8),
    }
}
