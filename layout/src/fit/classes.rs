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

/// From version 5.3.1 on, a large request is rounded to pages.
pub(super) const fn jemalloc_5_3_1(size: u64) -> Chunk {
    if size <= 4 * PAGE {
        jemalloc(size)
    } else {
        Chunk::alone(size.next_multiple_of(PAGE), 0, PAGE)
    }
}

/// That of gperftools, which merges the classes that would fill a span alike.
pub(super) const fn tcmalloc(size: u64) -> Chunk {
    const CLASSES: [u64; 57] = [
        8, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288, 320, 352,
        384, 416, 448, 480, 512, 576, 640, 704, 768, 896, 1024, 1152, 1280, 1408, 1536, 1792, 2048,
        2304, 2560, 2816, 3072, 3328, 4096, 4608, 5120, 6144, 6656, 8192, 9216, 10240, 12288,
        13312, 16384, 20480, 24576, 26624, 32768,
    ];
    Chunk::alone(listed(&CLASSES, size, 2 * PAGE), 0, 0)
}

/// Four bytes precede each object, in slots of 16-byte units. From 128 KiB, a request is mapped.
pub(super) const fn musl(size: u64) -> Chunk {
    const HEADER: u64 = 4;
    const UNIT: u64 = 16;
    const MMAP_THRESHOLD: u64 = 131_052;
    const UNITS: [u64; 48] = [
        1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 18, 20, 25, 31, 36, 42, 50, 63, 72, 84, 102, 127,
        146, 170, 204, 255, 292, 340, 409, 511, 584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340,
        2730, 3276, 4095, 4680, 5460, 6552, 8191,
    ];
    if size >= MMAP_THRESHOLD {
        return Chunk::alone((size + UNIT + HEADER).next_multiple_of(PAGE), UNIT + HEADER, 0);
    }
    Chunk::alone(UNIT * listed(&UNITS, (size + HEADER).div_ceil(UNIT), 1), HEADER, 0)
}

/// The first class that holds `size`, or past the last a multiple of `step`.
pub(super) const fn listed(classes: &[u64], size: u64, step: u64) -> u64 {
    let mut index = 0;
    while index < classes.len() {
        if size <= classes[index] {
            return classes[index];
        }
        index += 1;
    }
    size.next_multiple_of(step)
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
