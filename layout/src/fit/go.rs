//! Go's heap: 67 size classes up to 32 KiB, and whole pages above that.
//!
//! Two refinements depend on whether a type holds pointers, and are left out. Objects under 16
//! bytes with none are packed together, and since Go 1.22 objects over 512 bytes with some have an
//! 8-byte header.

use super::Chunk;

const PAGE: u64 = 8192;

/// As `runtime.MemStats.BySize` lists them. A type of no size allocates nothing.
const CLASSES: [u64; 68] = [
    0, 8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288, 320,
    352, 384, 416, 448, 480, 512, 576, 640, 704, 768, 896, 1024, 1152, 1280, 1408, 1536, 1792,
    2048, 2304, 2688, 3072, 3200, 3456, 4096, 4864, 5376, 6144, 6528, 6784, 6912, 8192, 9472, 9728,
    10240, 10880, 12288, 13568, 14336, 16384, 18432, 19072, 20480, 21760, 24576, 27264, 28672,
    32768,
];

pub(super) const fn chunk(size: u64) -> Chunk {
    Chunk::alone(super::classes::listed(&CLASSES, size, PAGE), 0, 0)
}
