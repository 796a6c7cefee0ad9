//! What an allocator really spends on objects of one size.
//!
//! Each model is the allocator's own rule, for production builds on x86-64 Linux. PostgreSQL built
//! with assertions has larger headers.

mod allocator;
mod classes;
mod go;
mod postgres;
mod saving;
mod slabfit;
mod slub;

use std::cmp::Ordering;

pub use allocator::Allocator;
pub(crate) use allocator::CHOICES;

/// A request that an allocator or its model cannot meet.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FitError {
    /// No allocator has this name.
    #[error("there is no allocator `{0}`; the choices are {CHOICES}")]
    UnknownAllocator(String),
    /// The block sizes are not ones that the allocator accepts.
    #[error("{allocator} refuses these block sizes: {reason}")]
    #[non_exhaustive]
    BlockSize {
        /// The allocator.
        allocator: Allocator,
        /// The rule that was broken.
        reason: &'static str,
    },
    /// The alignment or the number of CPUs is not one that the allocator accepts.
    #[error("{allocator} refuses these settings: {reason}")]
    #[non_exhaustive]
    CacheSettings {
        /// The allocator.
        allocator: Allocator,
        /// The rule that was broken.
        reason: &'static str,
    },
    /// The size is outside the allocator's range.
    #[error("{allocator} cannot hold an object of size {size}: {reason}")]
    #[non_exhaustive]
    Size {
        /// The allocator.
        allocator: Allocator,
        /// The size that was asked for.
        size: u64,
        /// The rule that was broken.
        reason: &'static str,
    },
    /// The total does not fit in 64 bits.
    #[error("{count} objects of {size} bytes overflow a 64-bit total; use a smaller count")]
    #[non_exhaustive]
    Overflow {
        /// The size of one object.
        size: u64,
        /// The number of objects.
        count: u64,
    },
}

/// The memory that each further object costs in the long run. It is a fraction, because the
/// objects in a slab block share its header and its leftover bytes.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    bytes: u64,
    objects: u64,
}

impl Cost {
    /// Bytes per object.
    pub fn per_object(self) -> f64 {
        self.bytes as f64 / self.objects as f64
    }
}

impl Ord for Cost {
    fn cmp(&self, other: &Self) -> Ordering {
        let scaled = |a: &Self, b: &Self| u128::from(a.bytes) * u128::from(b.objects);
        scaled(self, other).cmp(&scaled(other, self))
    }
}

impl PartialOrd for Cost {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cost {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cost {}

/// What a model says of one size.
#[derive(Clone, Copy, Debug)]
struct Chunk {
    /// With the header.
    bytes: u64,
    header: u64,
    cost: Cost,
    /// Whether `cost` is that of a block of fixed size.
    is_in_slab: bool,
}

impl Chunk {
    const fn alone(bytes: u64, header: u64, overhead: u64) -> Self {
        Self {
            bytes,
            header,
            cost: Cost { bytes: bytes + overhead, objects: 1 },
            is_in_slab: false,
        }
    }

    const fn in_slab(bytes: u64, header: u64, block_size: u64, per_block: u64) -> Self {
        Self {
            bytes,
            header,
            cost: Cost { bytes: block_size, objects: per_block },
            is_in_slab: true,
        }
    }

    /// What a slab with no other overhead reserves. `None` on overflow.
    fn in_whole_blocks(self, count: u64) -> Option<Usage> {
        let blocks = count.div_ceil(self.cost.objects);
        let total = blocks.checked_mul(self.cost.bytes)?;
        let free = (blocks * self.cost.objects - count) * self.bytes;
        Some(Usage { blocks: Some(blocks), total_bytes: total, used_bytes: total - free })
    }
}

/// How one size fits one allocator.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    allocator: Allocator,
    size: u64,
    chunk: Chunk,
}

impl Fit {
    /// The allocator.
    pub fn allocator(&self) -> Allocator {
        self.allocator
    }

    /// The size that was asked for.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The size after rounding, with the chunk's header.
    pub fn chunk_bytes(&self) -> u64 {
        self.chunk.bytes
    }

    /// The size after rounding, without the header.
    pub fn usable_bytes(&self) -> u64 {
        self.chunk.bytes - self.chunk.header
    }

    /// What each object costs. Compare these to learn whether a change saves anything.
    pub fn cost(&self) -> Cost {
        self.chunk.cost
    }

    /// The size of a block, for a slab.
    pub fn block_bytes(&self) -> Option<u64> {
        self.chunk.is_in_slab.then_some(self.chunk.cost.bytes)
    }

    /// The objects in a block, for a slab.
    pub fn chunks_per_block(&self) -> Option<u64> {
        self.chunk.is_in_slab.then_some(self.chunk.cost.objects)
    }

    /// The largest smaller size that costs less, if any does.
    pub fn shrink_to(&self) -> Option<u64> {
        let first_alike = first_where(1, self.size, |size| self.cost_at(size) >= Some(self.cost()));
        // A slab that picks its block size by the object is not strictly monotonic.
        let mut below = (1..first_alike).rev().take(MAX_SCAN);
        let near = (first_alike..self.size).rev().take(self.scan_length());
        near.chain(&mut below)
            .find(|&size| self.cost_at(size).is_some_and(|cost| cost < self.cost()))
    }

    /// The largest size that costs no more.
    pub fn grow_to(&self) -> u64 {
        let is_dearer = |size| self.cost_at(size).is_none_or(|cost| cost > self.cost());
        let near = (self.size + 1..).take(self.scan_length()).find(|&size| is_dearer(size));
        near.unwrap_or_else(|| first_where(self.size, 1 << 62, is_dearer)) - 1
    }

    /// What a fresh context or heap holds after `count` allocations.
    pub fn usage(&self, count: u64) -> Result<Usage, FitError> {
        let overflow = FitError::Overflow { size: self.size, count };
        self.allocator.usage(self.chunk, count).ok_or(overflow)
    }

    fn cost_at(&self, size: u64) -> Option<Cost> {
        self.allocator.chunk(size).ok().map(|chunk| chunk.cost)
    }

    fn scan_length(&self) -> usize {
        if self.allocator.suits_blocks_to_objects() { MAX_SCAN } else { 0 }
    }
}

/// How many neighbouring sizes are tried one by one where bisection could step over the answer.
const MAX_SCAN: usize = 1 << 16;

/// The first value in `low..=high` that passes `test`, which `high` and all after the first do.
fn first_where(mut low: u64, mut high: u64, test: impl Fn(u64) -> bool) -> u64 {
    while low < high {
        let middle = low + (high - low) / 2;
        if test(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

/// The memory behind a number of objects, as `pg_backend_memory_contexts` would report it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The number of blocks. The models of `malloc` and `kmalloc` count chunks only.
    pub blocks: Option<u64>,
    /// All bytes reserved.
    pub total_bytes: u64,
    /// The total less what is still free for later allocations.
    pub used_bytes: u64,
}
