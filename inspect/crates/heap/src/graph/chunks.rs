//! The live chunks with their contents, by number and by address.

use super::Object;
use super::map::{ChunkMap, Target};
use super::stacks::{self, Stack};
use crate::memory::{Image, words_in};
use crate::walk::{Chunk, Heap};

pub(crate) struct Chunks<'a> {
    pub(crate) image: &'a Image,
    pub(crate) heap: &'a Heap,
    pub(crate) stacks: Vec<Stack>,
    map: ChunkMap<'a>,
}

impl<'a> Chunks<'a> {
    pub(crate) fn new(image: &'a Image, heap: &'a Heap) -> Self {
        let mut libraries: Vec<u64> =
            image.modules().iter().map(|module| module.range.start).collect();
        libraries.sort_unstable();
        Self {
            image,
            heap,
            stacks: stacks::all(image),
            map: ChunkMap::new(&heap.chunks, &libraries),
        }
    }

    pub(crate) fn numbers(&self) -> std::ops::Range<u32> {
        0..self.heap.chunks.len() as u32
    }

    #[inline]
    pub(crate) fn get(&self, chunk: u32) -> &'a Chunk {
        &self.heap.chunks[chunk as usize]
    }

    #[inline]
    pub(crate) fn address(&self, chunk: u32) -> u64 {
        self.get(chunk).address()
    }

    #[inline]
    pub(crate) fn capacity(&self, chunk: u32) -> u64 {
        self.get(chunk).capacity()
    }

    /// Its bytes are empty if the core does not have them.
    #[inline]
    pub(crate) fn content(&self, chunk: u32) -> Object<'a> {
        let chunk = self.get(chunk);
        let bytes = self.image.bytes(chunk.address(), chunk.capacity()).unwrap_or_default();
        Object { bytes, address: Some(chunk.address()) }
    }

    /// A chunk's bytes, less the pages at its end that were never touched. A program can ask for far more
    /// than it uses.
    #[inline]
    pub(crate) fn touched(&self, chunk: u32) -> &'a [u8] {
        const WORTH_ASKING: usize = 1 << 20;
        let (bytes, start) = (self.content(chunk).bytes, self.address(chunk));
        if bytes.len() < WORTH_ASKING || !self.is_anonymous(start) {
            return bytes;
        }
        let (ranges, end) = (self.image.touched(), start + bytes.len() as u64);
        let last = ranges[..ranges.partition_point(|range| range.start < end)].last();
        &bytes[..last.map_or(0, |range| range.end.clamp(start, end) - start) as usize]
    }

    /// What lies at any address, as far as memory goes on.
    #[inline]
    pub(crate) fn object_at(&self, address: u64) -> Object<'a> {
        Object { bytes: self.image.bytes_from(address).unwrap_or_default(), address: Some(address) }
    }

    #[inline]
    pub(crate) fn target(&self, address: u64) -> Target {
        self.map.target(address)
    }

    #[inline]
    pub(crate) fn starting_at(&self, address: u64) -> Option<u32> {
        self.around(address).filter(|(_, offset)| *offset == 0).map(|(chunk, _)| chunk)
    }

    /// The chunk that holds an address, and the offset into it.
    #[inline]
    pub(crate) fn around(&self, address: u64) -> Option<(u32, u64)> {
        match self.target(address) {
            Target::Start(chunk) => Some((chunk, 0)),
            Target::Inside(chunk, offset) => Some((chunk, offset)),
            Target::Free | Target::Outside => None,
        }
    }

    /// As [`around`](Self::around), for a word that may have a tag in its top bits.
    #[inline]
    pub(crate) fn around_tagged(&self, word: u64) -> Option<(u32, u64)> {
        (word != 0).then(|| self.around(untagged(word)))?
    }

    /// Whether a word is the address of anything in a chunk or a module.
    #[inline]
    pub(crate) fn is_address(&self, word: u64) -> bool {
        /// Lower addresses exist in a program that is not position-independent, and are also common numbers.
        const LEAST_TELLING: u64 = 1 << 32;
        match word {
            ..LEAST_TELLING => word >= 1 << 22 && self.starting_at(word).is_some(),
            _ => word >> 48 == 0 && (self.around(word).is_some() || self.is_static(word)),
        }
    }

    /// Whether an address is in the code or the constants of a module.
    pub(crate) fn is_constant(&self, address: u64) -> bool {
        let module = self.image.modules().iter().find(|module| module.range.contains(&address));
        module.is_some_and(|module| !module.data().any(|range| range.contains(&address)))
    }

    /// As [`fills`](Self::fills), for a size that may be a word too small or too large.
    pub(crate) fn nearly_fills(&self, chunk: u32, size: u64) -> bool {
        size > 0
            && [size, size.saturating_add(8), size.saturating_sub(8)]
                .into_iter()
                .any(|it| self.fills(chunk, it))
    }

    /// The chunks whose addresses are among these words.
    pub(crate) fn named_in(&self, bytes: &[u8]) -> impl Iterator<Item = u32> {
        words_in(bytes).filter(|&word| word != 0).filter_map(|word| self.starting_at(word))
    }

    /// Whether a request for this many bytes could have been answered with this chunk.
    #[inline]
    pub(crate) fn fills(&self, chunk: u32, size: u64) -> bool {
        let chunk = self.get(chunk);
        size <= chunk.capacity()
            && size + aligned_slack(size | chunk.address()) >= self.heap.least_request(chunk)
    }

    /// Whether such a request would usually get a smaller chunk.
    #[inline]
    pub(crate) fn is_roomy(&self, chunk: u32, size: u64) -> bool {
        self.heap.is_roomy(self.get(chunk), size)
    }

    /// Whether such a request would usually get a chunk of just this size.
    #[inline]
    pub(crate) fn is_usual(&self, chunk: u32, size: u64) -> bool {
        self.fills(chunk, size) && !self.is_roomy(chunk, size)
    }

    /// The bytes of the string that a chunk starts with, and of its NUL.
    pub(crate) fn text_size(&self, chunk: u32) -> Option<u64> {
        memchr::memchr(0, self.content(chunk).bytes).map(|length| length as u64 + 1)
    }

    /// Whether an address is in the code or the variables of the executable or a library.
    pub(crate) fn is_static(&self, address: u64) -> bool {
        self.image.modules().iter().any(|module| module.range.contains(&address))
    }

    /// Whether an address is in writable memory that belongs to no file.
    pub(crate) fn is_anonymous(&self, address: u64) -> bool {
        let ranges = self.image.anonymous();
        let next = ranges.get(ranges.partition_point(|range| range.end <= address));
        next.is_some_and(|range| range.contains(&address))
    }

    /// Shared memory is not in the image, but lies near the libraries.
    pub(crate) fn may_be_address(&self, address: u64) -> bool {
        const NEAR_BITS: u32 = 40;
        let is_near =
            |start: u64| start >> NEAR_BITS == address >> NEAR_BITS && start >> NEAR_BITS > 0;
        address == u64::MAX
            || self.image.bytes(address, 1).is_some()
            || self.image.modules().iter().any(|module| is_near(module.range.start))
    }
}

/// A word less the top bits that no address has, where programs keep tags.
#[inline]
pub(crate) fn untagged(word: u64) -> u64 {
    word & u64::MAX >> 16
}

/// What an allocator may leave after an object beyond the usual, if its size and its address show
/// that it may be aligned to a cache line.
#[inline]
pub(crate) fn aligned_slack(bits: u64) -> u64 {
    if bits.is_multiple_of(64) { 16 } else { 0 }
}
