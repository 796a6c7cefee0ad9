//! Lists every live chunk of a process, from its allocators' own records.
//!
//! Nothing here trusts the memory that it reads. What does not add up is skipped and reported as a
//! [`Gap`], and every list is followed with a guard against cycles.

pub(crate) mod chunk;
mod faults;
mod footprint;
mod foreign;
mod glibc;
mod jemalloc;
mod malloc;
mod merge;
mod mimalloc;
mod musl;
mod page_map;
mod postgres;
mod rounding;
mod slabfit;
pub(crate) mod structs;
mod tcmalloc;

use std::ops::Range;

use rayon::prelude::*;
use slabfit_layout::Allocator;

use super::memory::Image;
use super::{Error, Gap};
pub(crate) use chunk::Chunk;
use faults::Faults;
use footprint::Footprint;
use foreign::Signature;
pub(crate) use glibc::locks;
use rounding::Rounding;

/// Each comes before the allocators that it may take its blocks from.
const WALKERS: [&dyn Walker; 7] = [
    &slabfit::Slabfit,
    &postgres::Postgres,
    &jemalloc::Jemalloc,
    &mimalloc::Mimalloc,
    &tcmalloc::Tcmalloc,
    &musl::Musl,
    &glibc::Glibc,
];
/// The most that the rest of a census takes for each chunk, with any analysis of the graph. A heap
/// with no types needs most, and `docs/memory.md` has the measurements.
const ANALYSIS_BYTES_PER_CHUNK: u64 = 104;

/// Reads the records of one allocator, and knows of no other.
trait Walker: Sync {
    /// How to tell that a process has it, even in a version that cannot be walked.
    fn signature(&self) -> Option<&Signature> {
        None
    }

    /// `None` if the process does not use it, or if its records do not check out. A gap says
    /// more exactly why it cannot be read.
    fn walk(&self, image: &Image, structs: &dyn Structs) -> Result<Option<Walked>, Gap>;
}

/// What one allocator holds.
struct Walked {
    allocator: HeapAllocator,
    /// Each parent before its children. The merge counts their chunks.
    owners: Vec<Owner>,
    /// The live ones, in any order. They number their owners from zero.
    chunks: Vec<Chunk>,
    /// The memory that it has from the system or from another allocator, and its own records.
    blocks: Vec<Range<u64>>,
    footprint: Footprint,
    faults: Faults,
}

/// The target's debug info, as far as the walkers need it.
pub(crate) trait Structs: Sync {
    /// The size of the struct with this tag or typedef name.
    fn size_of(&self, name: &str) -> Option<u64>;
    /// The offset and the size of a member.
    fn member(&self, name: &str, dotted_path: &str) -> Option<(u64, u64)>;
    fn enumerator(&self, name: &str) -> Option<i64>;
}

pub(crate) struct Heap {
    /// Live chunks, sorted by address and never overlapping. Those that are another allocator's
    /// blocks are left out.
    pub(crate) chunks: Vec<Chunk>,
    /// Each parent comes before its children.
    pub(crate) owners: Vec<Owner>,
    /// Each comes before those that it may take its blocks from.
    pub(crate) allocators: Vec<HeapAllocator>,
    /// Why the list may be incomplete, the image's own reasons included.
    pub(crate) gaps: Vec<Gap>,
    pub(crate) footprint: Footprint,
    own_memory: Vec<Range<u64>>,
}

#[derive(Clone, Debug)]
pub(crate) struct HeapAllocator {
    /// Such as `glibc` or `pg18`.
    pub(crate) name: String,
    pub(crate) has_contexts: bool,
}

/// What a chunk belongs to: a malloc as a whole, or one context.
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    /// An index into [`Heap::allocators`].
    pub(crate) allocator: usize,
    /// The size classes that advice prices with.
    pub(crate) model: Option<Allocator>,
    /// The address of the context's struct, or zero.
    pub(crate) address: u64,
    /// `malloc`, or the context's name. Never text that can hold a user's data, such as a query.
    pub(crate) name: String,
    pub(crate) parent: Option<u32>,
    /// The size of a context's first block, with the context's struct in it.
    pub(crate) first_block_bytes: u64,
    pub(crate) usage: Usage,
    /// Its allocations have no boundaries of their own, so all that a block holds is one chunk.
    pub(crate) is_arena: bool,
    rounding: Rounding,
    /// Whether an aligned request was answered with this address, this far into its chunk.
    is_aligned_allocation: fn(&Image, u64, u64) -> bool,
}

impl Owner {
    fn new(name: impl Into<String>, model: Option<Allocator>, rounding: Rounding) -> Self {
        Self {
            allocator: 0,
            model,
            address: 0,
            name: name.into(),
            parent: None,
            first_block_bytes: 0,
            usage: Usage::default(),
            is_arena: false,
            rounding,
            is_aligned_allocation: |_, _, _| false,
        }
    }
}

/// For a context, the total, the free bytes and the blocks are as the server reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) total_bytes: u64,
    pub(crate) free_bytes: u64,
    pub(crate) blocks: u64,
    pub(crate) chunk_count: u64,
    /// Of live chunks, with their headers.
    pub(crate) chunk_bytes: u64,
}

impl Usage {
    /// What is neither a live chunk nor free: the headers of blocks, contexts and arenas.
    pub(crate) fn overhead_bytes(&self) -> u64 {
        self.total_bytes - self.free_bytes - self.chunk_bytes
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            total_bytes: sum.total_bytes + part.total_bytes,
            free_bytes: sum.free_bytes + part.free_bytes,
            blocks: sum.blocks + part.blocks,
            chunk_count: sum.chunk_count + part.chunk_count,
            chunk_bytes: sum.chunk_bytes + part.chunk_bytes,
        })
    }
}

impl Heap {
    /// The smallest request that the allocator would have answered with this chunk.
    #[inline]
    pub(crate) fn least_request(&self, chunk: &Chunk) -> u64 {
        self.owner_of(chunk).rounding.least_request(chunk)
    }

    /// Whether a request that this chunk can answer would usually have got a smaller one.
    #[inline]
    pub(crate) fn is_roomy(&self, chunk: &Chunk, request: u64) -> bool {
        self.owner_of(chunk).rounding.is_roomy(chunk, request)
    }

    /// Some blocks count their freed chunks, but do not say which they are.
    #[inline]
    pub(crate) fn may_be_free(&self, chunk: &Chunk) -> bool {
        chunk.may_be_free()
    }

    /// Whether the program was given the address at `offset` in the chunk, for an aligned request.
    pub(crate) fn is_aligned_allocation(&self, image: &Image, chunk: &Chunk, offset: u64) -> bool {
        (self.owner_of(chunk).is_aligned_allocation)(image, chunk.address() + offset, offset)
    }

    /// The allocators' own memory, sorted and never overlapping: their blocks with the chunks in
    /// them, their records and their free space. No word in it is a root.
    pub(crate) fn own_memory(&self) -> &[Range<u64>] {
        &self.own_memory
    }

    #[inline]
    fn owner_of(&self, chunk: &Chunk) -> &Owner {
        &self.owners[chunk.owner() as usize]
    }
}

pub(crate) fn walk(image: &Image, structs: &dyn Structs) -> Result<Heap, Error> {
    let outcomes: Vec<_> = WALKERS.par_iter().map(|walker| walker.walk(image, structs)).collect();
    let (mut all, mut unwalked, mut gaps) = (Vec::new(), Vec::new(), image.gaps().to_vec());
    for (walker, outcome) in WALKERS.iter().zip(outcomes) {
        match outcome {
            Ok(Some(walked)) => all.push(walked),
            Ok(None) => unwalked.extend(walker.signature()),
            Err(gap) => gaps.push(gap),
        }
    }
    let mallocs = all.iter().filter(|walked| !walked.allocator.has_contexts);
    let sizes = mallocs.flat_map(|walked| &walked.owners).map(|owner| owner.usage.total_bytes);
    gaps.extend(foreign::gaps(image, &unwalked, sizes.reduce(|sum, bytes| sum + bytes)));

    let heap = merge::merge(all, gaps);
    image.ensure_room(heap.chunks.len() as u64 * ANALYSIS_BYTES_PER_CHUNK)?;
    image.mend(|address| Some(chunk::around(&heap.chunks, address)?.range()));
    Ok(heap)
}
