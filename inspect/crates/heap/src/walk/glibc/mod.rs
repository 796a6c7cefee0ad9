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
use slabfit_layout::Allocator;

use super::faults::Faults;
use super::rounding::{Classes, Rounding};
use super::{Chunk, HeapAllocator, Owner, Structs, Walked, Walker};
use crate::Error;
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

const ROUNDING: Rounding = Rounding {
    smallest: MIN_CHUNK_SIZE - HEADER_SIZE,
    classes: Classes::None,
    // A free chunk is handed out whole if what would be left is too small to be a chunk.
    slack: MIN_CHUNK_SIZE - 1,
    usual_slack: Some(ALIGNMENT - 1),
    // A mapped chunk has a word to spare.
    mapped_slack: PAGE_SIZE + 7,
};

pub(super) struct Glibc;

#[derive(Default)]
struct Malloc {
    /// Sorted by address.
    chunks: Vec<Chunk>,
    total_bytes: u64,
    free_bytes: u64,
    faults: Faults,
    /// The memory whose chunks have been listed.
    walked: Vec<Range<u64>>,
    /// The payloads of chunks that have the size of a tcache.
    possible_tcaches: Vec<u64>,
}

impl Walker for Glibc {
    fn walk(&self, image: &Image, structs: &dyn Structs) -> Result<Option<Walked>, Error> {
        let Some(malloc) = walk(image, structs) else { return Ok(None) };
        let mut owner = Owner::new("malloc", Allocator::named("glibc"), ROUNDING);
        (owner.usage.total_bytes, owner.usage.free_bytes) = (malloc.total_bytes, malloc.free_bytes);
        Ok(Some(Walked {
            allocator: HeapAllocator { name: "glibc".to_owned(), has_contexts: false },
            owners: vec![owner],
            chunks: malloc.chunks,
            blocks: malloc.walked,
            faults: malloc.faults,
        }))
    }
}

fn walk(image: &Image, structs: &dyn Structs) -> Option<Malloc> {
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
    malloc.walked.push(arenas.all[0].address..arenas.all[0].address + arenas.all[0].size);
    Some(malloc)
}

impl Malloc {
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
