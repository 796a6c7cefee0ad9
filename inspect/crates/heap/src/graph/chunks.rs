//! The live chunks with their contents, by number and by address.

use std::ops::Range;

use super::Object;
use super::map::{ChunkMap, Target};
use super::stacks::{self, Stack};
use crate::memory::{Image, ranges, words_in};
use crate::walk::{Chunk, Heap};

/// Addresses that differ only in so many low bits are near each other.
const NEAR_BITS: u32 = 40;

pub(crate) struct Chunks<'a> {
    pub(crate) image: &'a Image,
    pub(crate) heap: &'a Heap,
    pub(crate) stacks: Vec<Stack>,
    map: ChunkMap<'a>,
    /// Reads of these skip the image's searches, and most are of the largest.
    stretches: Vec<(u64, &'a [u8])>,
    largest: (u64, &'a [u8]),
    /// No address lies outside this, as most numbers do.
    extent: Range<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Requests {
    least: u64,
    most: u64,
    address: u64,
}

impl Requests {
    #[inline(always)]
    pub(crate) fn contains(self, size: u64) -> bool {
        size <= self.most && size + aligned_slack(size | self.address) >= self.least
    }
}

impl<'a> Chunks<'a> {
    pub(crate) fn new(image: &'a Image, heap: &'a Heap) -> Self {
        let mut libraries: Vec<u64> =
            image.modules().iter().map(|module| module.range.start).collect();
        libraries.sort_unstable();
        let stretches: Vec<_> = image.plain_stretches().collect();
        let Range { start, end } = image.extent();
        let start = if start >> NEAR_BITS == 0 { start } else { start >> NEAR_BITS << NEAR_BITS };
        Self {
            image,
            heap,
            stacks: stacks::all(image, heap),
            map: ChunkMap::new(&heap.chunks, &libraries),
            largest: stretches
                .iter()
                .copied()
                .max_by_key(|(_, bytes)| bytes.len())
                .unwrap_or_default(),
            stretches,
            extent: start..end | ((1 << NEAR_BITS) - 1),
        }
    }

    pub(crate) fn numbers(&self) -> Range<u32> {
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
        let bytes =
            self.in_stretch(chunk.address()).and_then(|it| it.get(..chunk.capacity() as usize));
        let bytes = bytes
            .or_else(|| self.image.bytes(chunk.address(), chunk.capacity()))
            .unwrap_or_default();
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
        let bytes = self.in_stretch(address).or_else(|| self.image.bytes_from(address));
        Object { bytes: bytes.unwrap_or_default(), address: Some(address) }
    }

    #[inline]
    fn in_stretch(&self, address: u64) -> Option<&'a [u8]> {
        let within = |(start, bytes): (u64, &'a [u8])| {
            bytes.get(address.wrapping_sub(start) as usize..).filter(|rest| !rest.is_empty())
        };
        within(self.largest).or_else(|| {
            let after = self.stretches.partition_point(|(start, _)| *start <= address);
            within(self.stretches[after.checked_sub(1)?])
        })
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
        let module = self.image.module_at(address);
        module.is_some_and(|(_, module)| !module.data().any(|range| range.contains(&address)))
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
        size <= self.capacity(chunk) && self.requests(chunk).contains(size)
    }

    /// The requests that could have been answered with this chunk.
    #[inline(always)]
    pub(crate) fn requests(&self, chunk: u32) -> Requests {
        let chunk = self.get(chunk);
        Requests {
            least: self.heap.least_request(chunk),
            most: chunk.capacity(),
            address: chunk.address(),
        }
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
        self.image.module_at(address).is_some()
    }

    /// Whether an address is in writable memory that belongs to no file.
    pub(crate) fn is_anonymous(&self, address: u64) -> bool {
        ranges::around(self.image.anonymous(), address).is_some()
    }

    /// Shared memory is not in the image, but lies near the libraries.
    pub(crate) fn may_be_address(&self, address: u64) -> bool {
        let is_near =
            |start: u64| start >> NEAR_BITS == address >> NEAR_BITS && start >> NEAR_BITS > 0;
        address == u64::MAX
            || self.extent.contains(&address)
                && (self.image.bytes(address, 1).is_some()
                    || self.image.modules().iter().any(|module| is_near(module.range.start)))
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
