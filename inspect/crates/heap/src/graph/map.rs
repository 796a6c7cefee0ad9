//! Finds the chunk at an address in constant time, which every pointer on the heap needs.

use crate::walk::Chunk;

const GRANULE_BITS: u32 = 9;
/// Chunks that are further apart than this are in different spans.
const MAX_GAP: u64 = 1 << 20;

/// Where a pointer leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// The first byte of this chunk.
    Start(u32),
    /// This far into this chunk.
    Inside(u32, u64),
    /// Between live chunks: free memory, or an allocator's own.
    Free,
    Outside,
}

/// A stretch of memory that is dense with chunks.
struct Span {
    start: u64,
    end: u64,
    /// For each granule, the first chunk that ends after the granule's start.
    first_chunks: Vec<u32>,
}

pub(super) struct ChunkMap<'a> {
    chunks: &'a [Chunk],
    spans: Vec<Span>,
}

impl<'a> ChunkMap<'a> {
    /// `libraries` are the addresses of other things that may lie between chunks, in order.
    pub(super) fn new(chunks: &'a [Chunk], libraries: &[u64]) -> Self {
        let mut libraries = libraries.iter().peekable();
        let mut spans: Vec<Span> = Vec::new();
        for (index, chunk) in (0..u32::MAX).zip(chunks) {
            let (start, end) = (chunk.address(), end_of(chunk));
            // A huge chunk has a span to itself, with no table.
            let is_huge = end - start > MAX_GAP;
            let is_near = |span: &Span| start - span.end <= MAX_GAP && !span.is_one_chunk();
            let is_past_library =
                std::iter::from_fn(|| libraries.next_if(|&&it| it < start)).count() > 0;
            if is_huge || is_past_library || !spans.last().is_some_and(is_near) {
                spans.push(Span { start, end, first_chunks: vec![index] });
            }
            if let Some(span) = spans.last_mut().filter(|_| !is_huge) {
                span.end = end;
                span.first_chunks
                    .resize(((end - 1 - span.start) >> GRANULE_BITS) as usize + 1, index);
            }
        }
        Self { chunks, spans }
    }

    #[inline]
    pub(super) fn target(&self, address: u64) -> Target {
        let Some(span) = self.spans.get(self.spans.partition_point(|span| span.end <= address))
        else {
            return Target::Outside;
        };
        let Some(distance) = address.checked_sub(span.start) else { return Target::Outside };
        let granule = ((distance >> GRANULE_BITS) as usize).min(span.first_chunks.len() - 1);
        let mut index = span.first_chunks[granule];
        while end_of(&self.chunks[index as usize]) <= address {
            index += 1;
        }
        match address.checked_sub(self.chunks[index as usize].address()) {
            Some(0) => Target::Start(index),
            Some(offset) => Target::Inside(index, offset),
            None => Target::Free,
        }
    }
}

impl Span {
    fn is_one_chunk(&self) -> bool {
        self.first_chunks.len() == 1 && self.end - self.start > MAX_GAP
    }
}

#[inline]
fn end_of(chunk: &Chunk) -> u64 {
    chunk.address() + chunk.capacity().max(1)
}
