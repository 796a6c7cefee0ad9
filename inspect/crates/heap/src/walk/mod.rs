//! Lists every live chunk of a process, from its allocators' own records.
//!
//! Nothing here trusts the memory that it reads. What does not add up is skipped and reported as a
//! [`Gap`], and every list is followed with a guard against cycles.

mod chunk;
mod faults;
mod foreign;
mod glibc;
mod postgres;
pub(crate) mod structs;

use super::memory::Image;
use super::{Error, Gap};
pub(crate) use chunk::Chunk;
use faults::Faults;

/// The target's debug info, as far as the walkers need it.
pub(crate) trait Structs: Sync {
    /// The size of the struct with this tag or typedef name.
    fn size_of(&self, name: &str) -> Option<u64>;
    /// The offset and the size of a member.
    fn member(&self, name: &str, dotted_path: &str) -> Option<(u64, u64)>;
    fn enumerator(&self, name: &str) -> Option<i64>;
}

pub(crate) struct Heap {
    /// Live chunks, sorted by address and never overlapping. Those of malloc's that are
    /// PostgreSQL's blocks are left out.
    pub(crate) chunks: Vec<Chunk>,
    /// malloc first, even if it was not found. Then contexts, each parent before its children.
    pub(crate) owners: Vec<Owner>,
    /// The major version, if the program is a PostgreSQL server.
    pub(crate) postgres_version: Option<u32>,
    /// Why the list may be incomplete, the image's own reasons included.
    pub(crate) gaps: Vec<Gap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum OwnerKind {
    Malloc,
    AllocSet,
    Slab,
    Generation,
    /// Its chunks have no headers, so all that a block holds is listed as one chunk.
    Bump,
}

/// malloc, or one of PostgreSQL's contexts.
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    pub(crate) kind: OwnerKind,
    /// Of the context's struct.
    pub(crate) address: u64,
    /// The context's name. Never its ident, which can hold a query's text.
    pub(crate) name: String,
    pub(crate) parent: Option<u32>,
    /// The largest request that is rounded to a size class, in an AllocSet.
    pub(crate) chunk_limit: u64,
    /// The size of an AllocSet's first block, with the context's struct in it.
    pub(crate) first_block_bytes: u64,
    pub(crate) usage: Usage,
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
        let capacity = chunk.capacity();
        let owner = &self.owners[chunk.owner() as usize];
        match owner.kind {
            OwnerKind::Malloc => glibc::least_request(chunk),
            _ if capacity <= 8 => 0,
            OwnerKind::AllocSet if capacity <= owner.chunk_limit => capacity / 2 + 1,
            _ => capacity - 7,
        }
    }

    /// Whether a request that this chunk can answer would usually have got a smaller one.
    #[inline]
    pub(crate) fn is_roomy(&self, chunk: &Chunk, request: u64) -> bool {
        chunk.owner() == 0 && glibc::is_roomy(chunk, request)
    }

    /// A Generation block counts its freed chunks, but does not say which they are.
    pub(crate) fn may_be_free(&self, chunk: &Chunk) -> bool {
        chunk.may_be_free()
    }
}

pub(crate) fn walk(image: &Image, structs: &dyn Structs) -> Result<Heap, Error> {
    let (malloc, server) =
        rayon::join(|| glibc::walk(image, structs), || postgres::walk(image, structs));
    let server = server?;
    let mut gaps = image.gaps().to_vec();
    let foreign = foreign::allocators(image, malloc.as_ref().map(|it| it.total_bytes));
    if malloc.is_none() && foreign.is_empty() {
        gaps.push(Gap::NoAllocator);
    }
    gaps.extend(foreign.into_iter().map(|name| Gap::ForeignAllocator { name }));

    let mut malloc = malloc.unwrap_or_default();
    let mut owners = vec![Owner {
        kind: OwnerKind::Malloc,
        address: 0,
        name: "malloc".to_owned(),
        parent: None,
        chunk_limit: 0,
        first_block_bytes: 0,
        usage: Usage::default(),
    }];
    let postgres_version = server.as_ref().map(|server| server.version);
    let mut server_faults = Faults::default();
    let mut server_chunks = Vec::new();
    if let Some(server) = server {
        malloc.leave_out(server.blocks, &mut server_faults);
        server_faults.extend(server.faults);
        server_chunks = server.chunks;
        owners.extend(server.contexts);
    }
    owners[0].usage = Usage {
        total_bytes: malloc.total_bytes,
        free_bytes: malloc.free_bytes,
        ..Usage::default()
    };
    let mut chunks = malloc.chunks;
    if !server_chunks.is_empty() {
        chunks.append(&mut server_chunks);
        // A stable sort merges runs that are already in order.
        chunks.sort_by_key(Chunk::address);
    }
    count_chunks(&mut chunks, &mut owners, &mut malloc.faults);

    if let Some(version) = postgres_version {
        gaps.extend(server_faults.into_gaps(&format!("pg{version}")));
    }
    gaps.extend(malloc.faults.into_gaps("glibc"));
    Ok(Heap { chunks, owners, postgres_version, gaps })
}

/// Also establishes what a damaged heap could break: no overlaps, and parts within their total.
fn count_chunks(chunks: &mut Vec<Chunk>, owners: &mut [Owner], faults: &mut Faults) {
    let mut end = 0;
    chunks.retain(|chunk| {
        if chunk.address() < end {
            faults.note("two chunks overlap", chunk.address());
            return false;
        }
        end = chunk.address() + chunk.capacity().max(1);
        let usage = &mut owners[chunk.owner() as usize].usage;
        usage.chunk_count += 1;
        usage.chunk_bytes += chunk.bytes();
        true
    });
    for Owner { usage, .. } in owners {
        usage.total_bytes = usage.total_bytes.max(usage.chunk_bytes + usage.free_bytes);
    }
}
