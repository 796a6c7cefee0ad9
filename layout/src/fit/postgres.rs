//! PostgreSQL's memory contexts, versions 14 to 19.

use std::fmt;

use super::{Chunk, Usage};

pub(super) const MAX_ALIGN: u64 = 8;
const DEFAULT_INITIAL_BLOCK: u64 = 8 << 10;
const DEFAULT_MAX_BLOCK: u64 = 8 << 20;
/// `palloc` takes no more, and a chunk header cannot point back across a larger block.
const MAX_ALLOCATION: u64 = (1 << 30) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ContextKind {
    AllocSet,
    Slab,
    Generation,
    Bump,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Context {
    version: u8,
    pub(super) kind: ContextKind,
    initial_block: u64,
    max_block: u64,
}

/// The sizes of a context's own structs.
struct Headers {
    context: u64,
    block: u64,
    chunk: u64,
}

impl Context {
    pub(super) const fn new(version: u8, kind: ContextKind) -> Self {
        Self { version, kind, initial_block: DEFAULT_INITIAL_BLOCK, max_block: DEFAULT_MAX_BLOCK }
    }

    pub(super) fn with_block_sizes(
        self,
        initial: u64,
        max: Option<u64>,
    ) -> Result<Self, &'static str> {
        let max = max.unwrap_or(DEFAULT_MAX_BLOCK.max(initial));
        if initial.max(max) > MAX_ALLOCATION {
            return Err("a block must be under 1 GiB");
        }
        if self.kind == ContextKind::Slab {
            return Ok(Self { initial_block: initial, ..self });
        }
        if initial < 1024 || !initial.is_multiple_of(MAX_ALIGN) || !max.is_multiple_of(MAX_ALIGN) {
            return Err("each must be a multiple of 8, and at least 1024");
        }
        if max < initial {
            return Err("the maximum must be no less than the initial size");
        }
        Ok(Self { initial_block: initial, max_block: max, ..self })
    }

    const fn headers(self) -> Headers {
        let (context, block, chunk) = match (self.kind, self.version) {
            (ContextKind::AllocSet, ..=15) => (224, 40, 16),
            (ContextKind::AllocSet, 16) => (224, 40, 8),
            (ContextKind::AllocSet, _) => (200, 40, 8),
            (ContextKind::Slab, ..=15) => (128, 24, 16),
            (ContextKind::Slab, 16) => (192, 48, 8),
            (ContextKind::Slab, _) => (176, 48, 8),
            (ContextKind::Generation, ..=15) => (152, 48, 24),
            (ContextKind::Generation, 16) => (152, 56, 8),
            (ContextKind::Generation, _) => (128, 56, 8),
            (ContextKind::Bump, _) => (112, 32, 0),
        };
        Headers { context, block, chunk }
    }

    pub(super) const fn chunk(self, size: u64) -> Result<Chunk, &'static str> {
        if size > MAX_ALLOCATION {
            return Err("palloc refuses 1 GiB or more");
        }
        let headers = self.headers();
        let aligned = size.next_multiple_of(MAX_ALIGN);
        let bytes = aligned + headers.chunk;
        match self.kind {
            ContextKind::Slab => self.slab_chunk(size, bytes),
            _ if aligned > self.chunk_limit() => {
                Ok(Chunk::alone(bytes, headers.chunk, headers.block))
            }
            ContextKind::AllocSet => {
                let class = if size < MAX_ALIGN { MAX_ALIGN } else { size.next_power_of_two() };
                Ok(Chunk::alone(class + headers.chunk, headers.chunk, 0))
            }
            ContextKind::Generation | ContextKind::Bump => {
                Ok(Chunk::alone(bytes, headers.chunk, 0))
            }
        }
    }

    const fn slab_chunk(self, size: u64, bytes: u64) -> Result<Chunk, &'static str> {
        // A free chunk holds the link to the next: an index up to version 15, then a pointer.
        match (self.version, size) {
            (..=15, ..4) => return Err("a Slab chunk is at least 4 bytes; use a larger size"),
            (16.., ..8) => return Err("a Slab chunk is at least 8 bytes; use a larger size"),
            _ => {}
        }
        let headers = self.headers();
        match self.initial_block.saturating_sub(headers.block) / bytes {
            0 => Err("a Slab block must hold a chunk and its own header; raise the block size"),
            per_block => Ok(Chunk::in_slab(bytes, headers.chunk, self.initial_block, per_block)),
        }
    }

    /// A larger request gets a block of its own. The limit is halved until several such chunks fit
    /// in the largest block.
    const fn chunk_limit(self) -> u64 {
        let headers = self.headers();
        let (mut limit, chunks) = match self.kind {
            ContextKind::AllocSet => (8192, 4),
            _ => (self.max_block, 8),
        };
        while limit + headers.chunk > (self.max_block - headers.block) / chunks {
            limit /= 2;
        }
        limit
    }

    /// `None` on overflow.
    pub(super) fn usage(self, chunk: Chunk, count: u64) -> Option<Usage> {
        if self.kind == ContextKind::Slab {
            return self.slab_usage(chunk, count);
        }
        let headers = self.headers();
        let (blocks, total) = self.growing_blocks(chunk, count)?;
        let used = headers.context + blocks * headers.block + count * chunk.bytes;
        // Bump leaves its context struct out of what it reports.
        let unreported = if self.kind == ContextKind::Bump { headers.context } else { 0 };
        Some(Usage {
            blocks: Some(blocks),
            total_bytes: total - unreported,
            used_bytes: used - unreported,
        })
    }

    fn slab_usage(self, chunk: Chunk, count: u64) -> Option<Usage> {
        /// Up to version 15 the context has a list head for each possible number of free chunks.
        const LIST_HEAD: u64 = 16;
        let per_block = chunk.cost.objects;
        let lists = if self.version <= 15 { LIST_HEAD * (per_block + 1) } else { 0 };
        let blocks = count.div_ceil(per_block);
        let total =
            blocks.checked_mul(self.initial_block)?.checked_add(self.headers().context + lists)?;
        let free = (blocks * per_block - count) * chunk.bytes;
        Some(Usage { blocks: Some(blocks), total_bytes: total, used_bytes: total - free })
    }

    /// The number of blocks and their bytes. The first block also holds the context; the second
    /// is the same size, and each later one is twice the last, up to the maximum.
    fn growing_blocks(self, chunk: Chunk, count: u64) -> Option<(u64, u64)> {
        let headers = self.headers();
        let (mut blocks, mut total) = (1_u64, self.initial_block);
        if chunk.cost.bytes > chunk.bytes {
            let own_blocks = count.checked_mul(chunk.cost.bytes)?;
            return Some((count.checked_add(1)?, total.checked_add(own_blocks)?));
        }
        let first_room = self.initial_block - headers.context - headers.block;
        let mut left = count.saturating_sub(first_room.checked_div(chunk.bytes).unwrap_or(count));
        let mut next_block = self.initial_block;
        while left > 0 {
            let needed = headers.block + chunk.bytes;
            let mut block = next_block;
            while block < needed {
                let doubles = self.kind == ContextKind::AllocSet;
                block = if doubles { block * 2 } else { needed.next_power_of_two() };
            }
            let per_block = (block - headers.block) / chunk.bytes;
            let alike = if next_block == self.max_block { left.div_ceil(per_block) } else { 1 };
            blocks += alike;
            total = total.checked_add(alike.checked_mul(block)?)?;
            left = left.saturating_sub(alike * per_block);
            next_block = self.max_block.min(next_block * 2);
        }
        Some((blocks, total))
    }
}

impl fmt::Display for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            ContextKind::AllocSet => "aset",
            ContextKind::Slab => "slab",
            ContextKind::Generation => "generation",
            ContextKind::Bump => "bump",
        };
        write!(formatter, "pg{}-{kind}", self.version)
    }
}
