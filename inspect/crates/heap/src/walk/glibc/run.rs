//! Walks runs of chunks that lie end to end.

use std::ops::Range;

use super::arena::Arena;
use super::{
    ALIGNMENT, FLAGS, HEADER_SIZE, IS_MAPPED, MIN_CHUNK_SIZE, Malloc, PAYLOAD_OFFSET,
    PREVIOUS_IN_USE,
};
use crate::memory::{Image, PAGE_SIZE, ReadAhead, word_in};
use crate::walk::Chunk;

/// Two headers without a payload close a run that memory of someone else's follows.
const FENCEPOST_SIZE: u64 = 16;
/// So many sound headers in a row do not happen by chance.
const CONVINCING_RUN: usize = 32;

/// Memory that holds chunks of one arena.
struct Stretch<'a> {
    arena: &'a Arena,
    image: &'a Image,
    /// It is cut short if the core is.
    range: Range<u64>,
    /// They end early at a guard page, or at one that was kept out of the core.
    bytes: &'a [u8],
}

/// How a run ends.
enum End {
    /// With the top chunk, or with the end of a heap.
    Last(u64),
    /// With fenceposts, which end at this address.
    Fenced(u64),
    /// With a header that makes no sense.
    Broken(u64),
}

pub(super) fn walk_arena(image: &Image, arena: &Arena) -> Malloc {
    let mut malloc = Malloc::default();
    for heap in &arena.heaps {
        let stretch = Stretch::new(image, arena, heap.clone());
        // Memory that is reserved and never touched costs nothing, and growing would copy.
        let _ = malloc.chunks.try_reserve(stretch.bytes.len() / 64);
        // With the heap's header and the arena, which come before the first chunk.
        let start = if arena.is_main { heap.start } else { heap.start & !(PAGE_SIZE - 1) };
        malloc.total_bytes += heap.start - start + (stretch.range.end - heap.start);
        let mut block_start = start;
        let mut next = Some(heap.start);
        while let Some(start) = next {
            next = match stretch.walk(start, &mut malloc) {
                End::Last(_) => break,
                // The program has moved the break itself, and what it took is not malloc's.
                End::Fenced(end) => {
                    malloc.blocks.push(block_start..end);
                    let next = stretch.find_run(end);
                    block_start = next.unwrap_or(heap.end);
                    next
                }
                End::Broken(address) => {
                    malloc.faults.note("a chunk's header is invalid", address);
                    stretch.find_run(address + ALIGNMENT)
                }
            };
        }
        malloc.blocks.push(block_start..heap.end);
    }
    malloc
}

/// A main arena that is not contiguous keeps no list of its memory, so the pages are searched.
pub(super) fn walk_scattered(image: &Image, arena: &Arena, malloc: &mut Malloc) {
    let (mut found_bytes, mut position) = (0, 0);
    for range in image.touched_outside(&malloc.blocks) {
        let rest = image.bytes_from(range.start).unwrap_or_default();
        // A run may go on into the next mapping.
        let stretch = Stretch::new(image, arena, range.start..range.start + rest.len() as u64);
        position = position.max(range.start.next_multiple_of(PAGE_SIZE));
        while position < range.end && !rest.is_empty() {
            // Memory fresh from the system begins with a zero.
            if stretch.word(position) != Some(0) || !stretch.begins_run(position) {
                position += PAGE_SIZE;
                continue;
            }
            let (End::Last(end) | End::Fenced(end) | End::Broken(end)) =
                stretch.walk(position, malloc);
            found_bytes += end - position;
            malloc.blocks.push(position..end);
            position = end.max(position + 1).next_multiple_of(PAGE_SIZE);
        }
    }
    malloc.total_bytes += found_bytes;
    if found_bytes != arena.system_bytes {
        malloc.faults.note("an arena's memory cannot be found", arena.address);
    }
}

impl<'a> Stretch<'a> {
    fn new(image: &'a Image, arena: &'a Arena, range: Range<u64>) -> Self {
        let bytes = image.bytes_from(range.start).unwrap_or_default();
        let size = range.end.saturating_sub(range.start).min(bytes.len() as u64);
        let is_whole = range.start < range.end && image.word(range.end - 8).is_some();
        let range = if is_whole { range } else { range.start..range.start + size };
        Self { arena, image, range, bytes: &bytes[..size as usize] }
    }

    #[inline]
    fn word(&self, address: u64) -> Option<u64> {
        let past_hole = || self.image.word(address).filter(|_| address < self.range.end);
        word_in(self.bytes, (address - self.range.start) as usize).or_else(past_hole)
    }

    /// The size of the chunk at `address` and the next chunk's size word, if they make sense.
    #[inline]
    fn step(&self, address: u64, size_word: u64) -> Option<(u64, u64)> {
        let size = size_word & !FLAGS;
        let is_sound = size_word & (IS_MAPPED | 8) == 0
            && (MIN_CHUNK_SIZE..=self.range.end - self.range.start).contains(&size);
        let next_word = is_sound.then(|| self.word(address + size + 8))??;
        // A free chunk repeats its size at its end.
        (next_word & PREVIOUS_IN_USE != 0 || self.word(address + size)? == size)
            .then_some((size, next_word))
    }

    fn walk(&self, start: u64, malloc: &mut Malloc) -> End {
        let mut address = start;
        let Some(mut size_word) = self.word(address + 8) else { return End::Broken(address) };
        // An arena's older heaps end with an empty header, and before it a sliver that looks used.
        let is_older_heap = !self.arena.is_main && !self.range.contains(&self.arena.top);
        let last_header = if is_older_heap { self.range.end.saturating_sub(16) } else { 0 };
        let mut ahead = ReadAhead::default();
        loop {
            ahead.visit(self.image, address);
            let end = address.saturating_add(size_word & !FLAGS);
            if address == self.arena.top {
                let end = end.min(self.range.end);
                malloc.free_bytes += end - address;
                return End::Last(end);
            }
            if end == last_header {
                return End::Last(end);
            }
            let Some((size, next_word)) = self.step(address, size_word) else {
                return self.after_fenceposts(address).map_or(End::Broken(address), End::Fenced);
            };
            if next_word & PREVIOUS_IN_USE == 0 {
                malloc.free_bytes += size;
            } else {
                let payload = address + PAYLOAD_OFFSET;
                malloc.chunks.push(Chunk::new(payload, size - HEADER_SIZE, HEADER_SIZE, 0));
            }
            (address, size_word) = (end, next_word);
        }
    }

    fn after_fenceposts(&self, address: u64) -> Option<u64> {
        let is_post = |index: &u64| {
            let size_word = self.word(address + index * FENCEPOST_SIZE + 8);
            size_word.is_some_and(|word| word & !PREVIOUS_IN_USE == FENCEPOST_SIZE)
        };
        // What was left of the top chunk can be as small as a third post.
        let count = (0..3).take_while(is_post).count() as u64;
        (count >= 2 && self.arena.is_main).then_some(address + count * FENCEPOST_SIZE)
    }

    fn find_run(&self, from: u64) -> Option<u64> {
        let end = self.range.end;
        let touched = self.image.touched().iter().map(|it| it.start.max(from)..it.end.min(end));
        let mut places = touched.flat_map(|it| {
            (it.start.next_multiple_of(ALIGNMENT)..it.end).step_by(ALIGNMENT as usize)
        });
        places.find(|&address| self.begins_run(address))
    }

    fn begins_run(&self, start: u64) -> bool {
        let mut address = start;
        let Some(mut size_word) = self.word(address + 8) else { return false };
        for _ in 0..CONVINCING_RUN {
            if address == self.arena.top {
                return true;
            }
            match self.step(address, size_word) {
                Some((size, next_word)) => (address, size_word) = (address + size, next_word),
                None => return address > start && self.after_fenceposts(address).is_some(),
            }
        }
        true
    }
}
