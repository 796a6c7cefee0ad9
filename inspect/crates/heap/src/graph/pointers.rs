//! The edges of the graph: every word that could keep a chunk alive.
//!
//! They are read from memory whenever they are needed, because a list of them would be larger than
//! the list of chunks. No type is consulted, so a wrong type cannot hide a pointer.

use super::roots::{self, RootKind};
use super::{Chunks, untagged};
use crate::memory::{Machine, pages};

/// How far before a chunk glibc's own pointers to it lead.
const HEADER_BYTES: u64 = 16;

/// A pointer, by where it is and where it leads.
#[derive(Clone, Copy)]
pub(crate) struct Pointer {
    pub(crate) at: u64,
    pub(crate) chunk: u32,
    /// How far into the chunk.
    pub(crate) offset: u64,
}

/// Where a pointer from outside all chunks is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Area(RootKind),
    Register,
    /// The members of a context that the program fills in.
    Context,
    SharedMemory,
    /// The kernel keeps it for the program, in an epoll instance.
    Kernel,
}

/// The pointers from outside all chunks.
pub(crate) struct Roots {
    pub(crate) pointers: Vec<(Origin, Pointer)>,
    /// False if shared memory could not be read.
    pub(crate) is_whole: bool,
}

pub(crate) struct Scanner<'a> {
    chunks: &'a Chunks<'a>,
    /// All chunks lie within `span` bytes of `lowest`.
    lowest: u64,
    span: u64,
    /// The bits that an address can have.
    mask: u64,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(chunks: &'a Chunks<'a>) -> Self {
        let all = &chunks.heap.chunks;
        let lowest = all.first().map_or(0, |first| first.address());
        let highest = all.last().map_or(0, |last| last.address() + last.capacity());
        // Where addresses have 47 bits, values that are boxed in a NaN use the 48th for their tag.
        let has_spare_bit = chunks.image.machine() == Machine::X86_64;
        let mask = untagged(u64::MAX) >> u32::from(has_spare_bit);
        Self { chunks, lowest, span: highest - lowest, mask }
    }

    /// Visits the pointers in the bytes at `start`. An aligned word may have a tag and may lead
    /// anywhere into a chunk. One of a packed struct must be a chunk's very address.
    #[inline]
    pub(crate) fn scan(&self, start: u64, bytes: &[u8], mut visit: impl FnMut(Pointer)) {
        let skipped = (start.wrapping_neg() % 8) as usize;
        let (start, bytes) = (start + skipped as u64, bytes.get(skipped..).unwrap_or_default());
        let (words, rest) = bytes.as_chunks();
        let last = rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        for (index, word) in words.iter().enumerate() {
            let (word, at) = (u64::from_le_bytes(*word), start + index as u64 * 8);
            if let Some((chunk, offset)) = self.target(word) {
                visit(Pointer { at, chunk, offset });
                // So long an address is no chance reading of another's first bytes.
                if (1 << 40..1 << 48).contains(&word) {
                    continue;
                }
            }
            let next = words.get(index + 1).map_or(last, |next| u64::from_le_bytes(*next));
            let (mut pair, mut at) = (u128::from(next) << 64 | u128::from(word), at);
            while pair >> 8 >= u128::from(self.lowest.max(1)) && at % 8 < 7 {
                (pair, at) = (pair >> 8, at + 1);
                if (pair as u64).wrapping_sub(self.lowest) <= self.span
                    && pair % 8 == 0
                    && let Some(chunk) = self.chunks.starting_at(pair as u64)
                {
                    visit(Pointer { at, chunk, offset: 0 });
                }
            }
        }
    }

    #[inline]
    fn target(&self, word: u64) -> Option<(u32, u64)> {
        let address = word & self.mask;
        if address.wrapping_sub(self.lowest) > self.span {
            return None;
        }
        // Where a header follows each chunk, a pointer just past the end can mean nothing else. After a
        // chunk with a mapping of its own comes another mapping.
        let is_followed = |&(chunk, _): &(u32, u64)| {
            self.has_header(chunk) && !self.chunks.get(chunk).is_mapped()
        };
        let just_before = || self.chunks.around(address.checked_sub(1)?).filter(is_followed);
        self.chunks.around(address).or_else(just_before)
    }

    fn has_header(&self, chunk: u32) -> bool {
        let chunk = self.chunks.get(chunk);
        chunk.bytes() > chunk.capacity()
    }

    pub(crate) fn roots(&self) -> Roots {
        let (image, mut pointers) = (self.chunks.image, Vec::new());
        let mut scan = |origin: Origin, start: u64, bytes: &[u8]| {
            self.scan(start, bytes, |pointer| pointers.push((origin, pointer)));
        };
        for area in roots::areas(self.chunks) {
            scan(Origin::Area(area.kind), area.start, area.bytes);
        }
        for range in &self.chunks.heap.footprint.roots {
            let bytes = image.bytes(range.start, range.end - range.start);
            scan(Origin::Context, range.start, bytes.unwrap_or_default());
        }
        let is_whole =
            pages::read_shared(image, |start, bytes| scan(Origin::SharedMemory, start, bytes));
        let others = image
            .threads()
            .iter()
            .flat_map(|thread| thread.vector_words.iter().copied().chain([thread.thread_pointer]));
        for word in roots::registers(self.chunks).into_iter().chain(others) {
            scan(Origin::Register, 0, &word.to_le_bytes());
        }
        // In the middle of a call, an allocator may know a chunk by its header alone.
        for word in image.threads().iter().flat_map(|thread| thread.working_words(image)) {
            let address = word.wrapping_add(HEADER_BYTES);
            if self.chunks.starting_at(address).is_some_and(|it| self.has_header(it)) {
                scan(Origin::Register, 0, &address.to_le_bytes());
            }
        }
        image.kernel_words().iter().for_each(|word| scan(Origin::Kernel, 0, &word.to_le_bytes()));
        Roots { pointers, is_whole }
    }
}
