//! Finds the chunk at an address in constant time, which every pointer on the heap needs.

use std::ops::Range;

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
    granules: Vec<Granule>,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Granule {
    /// The first chunk that ends after the granule's start.
    first_chunk: u32,
    /// A bit for each word with a chunk's last byte in it. Counting them spares a search.
    ends: u64,
}

pub(super) struct ChunkMap<'a> {
    chunks: &'a [Chunk],
    spans: Vec<Span>,
    /// From the first span's start to the last one's end. Most words that are no pointers lie outside.
    extent: Range<u64>,
    /// Most pointers lead into the span with the most granules, so it is tried before any search.
    largest: usize,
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
                let granules = vec![Granule { first_chunk: index, ends: 0 }];
                spans.push(Span { start, end, granules });
            }
            if let Some(span) = spans.last_mut().filter(|_| !is_huge) {
                span.end = end;
                let last = end - 1 - span.start;
                let granule = (last >> GRANULE_BITS) as usize;
                while span.granules.len() <= granule {
                    span.granules.push(Granule { first_chunk: index, ends: 0 });
                }
                span.granules[granule].ends |= word_bit(last);
            }
        }
        let extent = spans.first().map_or(0, |it| it.start)..spans.last().map_or(0, |it| it.end);
        let largest = (0..spans.len()).max_by_key(|&it| spans[it].granules.len()).unwrap_or(0);
        Self { chunks, spans, extent, largest }
    }

    #[inline(always)]
    pub(super) fn target(&self, address: u64) -> Target {
        if self.extent.contains(&address) { self.target_within(address) } else { Target::Outside }
    }

    #[inline]
    fn target_within(&self, address: u64) -> Target {
        let mut span = &self.spans[self.largest];
        if !(span.start..span.end).contains(&address) {
            span = &self.spans[self.spans.partition_point(|span| span.end <= address)];
        }
        let Some(distance) = address.checked_sub(span.start) else { return Target::Outside };
        let granule = ((distance >> GRANULE_BITS) as usize).min(span.granules.len() - 1);
        let Granule { first_chunk, ends } = span.granules[granule];
        let mut index = first_chunk + (ends & (word_bit(distance) - 1)).count_ones();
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
        self.granules.len() == 1 && self.end - self.start > MAX_GAP
    }
}

/// The bit in its granule of the word that is this far into a span.
#[inline]
fn word_bit(distance: u64) -> u64 {
    1 << (distance / 8 % 64)
}

#[inline]
fn end_of(chunk: &Chunk) -> u64 {
    chunk.address() + chunk.capacity().max(1)
}
