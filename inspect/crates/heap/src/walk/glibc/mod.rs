//! glibc's malloc.
//!
//! Its chunks lie end to end. Each begins with two words: the size of the chunk before it, if that
//! is free, and its own size, whose lowest bit says that the chunk before it is in use. Chunks in a
//! fastbin or a tcache keep that bit set, so those lists are read too. Large chunks are mapped one
//! by one and are on no list, so they are searched for.

mod arena;
mod caches;
mod mapped;
mod run;

use std::ops::Range;

use rayon::prelude::*;

use super::faults::Faults;
use super::{Chunk, Structs};
use crate::memory::{Image, PAGE_SIZE};

/// From a chunk's start to its payload.
const PAYLOAD_OFFSET: u64 = 16;
const ALIGNMENT: u64 = 16;
const MIN_CHUNK_SIZE: u64 = 32;
/// What a chunk in an arena costs beyond its payload, which takes the next chunk's first word.
const HEADER_SIZE: u64 = 8;
const PREVIOUS_IN_USE: u64 = 1;
const IS_MAPPED: u64 = 2;
const FLAGS: u64 = 7;
/// malloc's index among the owners.
const OWNER: u32 = 0;

#[derive(Default)]
pub(super) struct Malloc {
    /// Sorted by address.
    pub(super) chunks: Vec<Chunk>,
    pub(super) total_bytes: u64,
    pub(super) free_bytes: u64,
    pub(super) faults: Faults,
    /// The memory whose chunks have been listed.
    walked: Vec<Range<u64>>,
    /// The payloads of chunks that have the size of a tcache.
    possible_tcaches: Vec<u64>,
}

/// `None` if the program has never used it.
pub(super) fn walk(image: &Image, structs: &dyn Structs) -> Option<Malloc> {
    let mut faults = Faults::default();
    let arenas = arena::find_all(image, structs, &mut faults)?;
    let tcache_sizes = caches::tcache_sizes();
    let walk_arenas = || -> Vec<Malloc> {
        arenas.all.par_iter().map(|arena| run::walk_arena(image, arena, &tcache_sizes)).collect()
    };
    let (parts, mut cached) =
        rayon::join(walk_arenas, || caches::in_fastbins(image, &arenas.all, &mut faults));

    let mut malloc = Malloc { faults, ..Malloc::default() };
    for part in parts {
        malloc.absorb(part);
    }
    if !arenas.all[0].is_contiguous {
        run::walk_scattered(image, &arenas.all[0], &tcache_sizes, &mut malloc);
    }
    mapped::add_chunks(image, &arenas, &mut malloc);
    // One arena is already in order, and the few chunks from elsewhere usually follow it.
    if !malloc.chunks.is_sorted_by_key(Chunk::address) {
        malloc.chunks.sort_by_key(Chunk::address);
    }
    caches::add_tcaches(image, &mut malloc, &mut cached);
    malloc.remove_cached(cached);
    Some(malloc)
}

#[inline]
pub(super) fn least_request(chunk: &Chunk) -> u64 {
    let capacity = chunk.capacity();
    if chunk.header_size() != HEADER_SIZE {
        // Mapped, so rounded to pages, and with a word to spare.
        return capacity.saturating_sub(PAGE_SIZE + 7);
    }
    // A free chunk is handed out whole if what would be left is too small to be a chunk.
    // Any request that is small enough gets the smallest chunk.
    let least = capacity.saturating_sub(MIN_CHUNK_SIZE - 1);
    if least <= MIN_CHUNK_SIZE - HEADER_SIZE { 0 } else { least }
}

#[inline]
pub(super) fn is_roomy(chunk: &Chunk, request: u64) -> bool {
    chunk.header_size() == HEADER_SIZE
        && chunk.bytes() > MIN_CHUNK_SIZE
        && request + ALIGNMENT <= chunk.capacity()
}

impl Malloc {
    /// Takes out the chunks that another allocator uses as its blocks. Their headers and rounding
    /// stay, as overhead.
    pub(super) fn leave_out(&mut self, mut blocks: Vec<Range<u64>>, faults: &mut Faults) {
        blocks.sort_unstable_by_key(|block| block.start);
        let mut blocks = blocks.into_iter().peekable();
        self.chunks.retain(|chunk| {
            while blocks.next_if(|block| block.start < chunk.address()).is_some() {}
            let Some(block) = blocks.next_if(|block| block.start == chunk.address()) else {
                return true;
            };
            let size = block.end - block.start;
            if size > chunk.capacity() {
                faults.note("a block is larger than the memory that it was given", block.start);
            }
            self.total_bytes = self.total_bytes.saturating_sub(size);
            false
        });
    }

    fn absorb(&mut self, mut other: Self) {
        if self.chunks.is_empty() {
            self.chunks = other.chunks;
        } else {
            self.chunks.append(&mut other.chunks);
        }
        self.total_bytes += other.total_bytes;
        self.free_bytes += other.free_bytes;
        self.faults.extend(other.faults);
        self.walked.append(&mut other.walked);
        self.possible_tcaches.append(&mut other.possible_tcaches);
    }

    /// `cached` has the payloads of chunks that look used and are free.
    fn remove_cached(&mut self, mut cached: Vec<u64>) {
        const NO_CHUNK: &str = "a free list leads to no chunk, or twice to one";
        cached.par_sort_unstable();
        let mut cached = cached.into_iter().peekable();
        self.chunks.retain(|chunk| {
            while let Some(stray) = cached.next_if(|&address| address < chunk.address()) {
                self.faults.note(NO_CHUNK, stray);
            }
            let is_free = cached.next_if_eq(&chunk.address()).is_some();
            if is_free {
                self.free_bytes += chunk.bytes();
            }
            !is_free
        });
        cached.for_each(|stray| self.faults.note(NO_CHUNK, stray));
    }
}
