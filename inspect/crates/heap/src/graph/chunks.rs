//! The live chunks with their contents, by number and by address.

use super::Object;
use super::map::{ChunkMap, Target};
use crate::memory::{Image, words_in};
use crate::walk::{Chunk, Heap};

pub(crate) struct Chunks<'a> {
    pub(crate) image: &'a Image,
    pub(crate) heap: &'a Heap,
    map: ChunkMap<'a>,
}

impl<'a> Chunks<'a> {
    pub(crate) fn new(image: &'a Image, heap: &'a Heap) -> Self {
        Self { image, heap, map: ChunkMap::new(&heap.chunks) }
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

    /// The chunks whose addresses are among these words.
    pub(crate) fn named_in(&self, bytes: &[u8]) -> impl Iterator<Item = u32> {
        words_in(bytes).filter(|&word| word != 0).filter_map(|word| self.starting_at(word))
    }

    /// Whether a request for this many bytes could have been answered with this chunk.
    #[inline]
    pub(crate) fn fills(&self, chunk: u32, size: u64) -> bool {
        let chunk = self.get(chunk);
        size <= chunk.capacity() && size >= self.heap.least_request(chunk)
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
