//! The threads' caches, whose objects the bitmaps call used.
//!
//! A cache has a bin for each class, and the bins share one block for their stacks of pointers.
//! Only a build with statistics lists the caches, and a fork leaves some without a thread. So they
//! are recognised by their shape, wherever thread-local storage can be.

use std::ops::Range;

use foldhash::HashSet;
use rayon::prelude::*;

use super::{Build, V5_2};
use crate::memory::{ADDRESS_LIMIT, Image, ranges, word_in};
use crate::walk::chunk::{Chunk, around};
use crate::walk::malloc::Malloc;

const BIN_SIZE: u64 = 24;
const MAX_BINS: u64 = 256;
const MIN_BLOCK_SIZE: u64 = 1 << 10;
/// From version 5.3 on, a block of stacks starts with the first word, and ends with one of the others.
const FIRST_WORD: u64 = 0x7a7a_7a7a_7a7a_7a7a;
const LAST_WORDS: [u64; 2] = [0xa7a7_a7a7_a7a7_a7a7, FIRST_WORD + 1];
/// How far apart the two halves of a cache can be, and how far from the thread pointer.
const HALVES_APART: u64 = 8 << 10;
const THREAD_STORAGE: u64 = 64 << 10;

struct Cache {
    /// The address of its block of stacks.
    block: u64,
    objects: Vec<u64>,
    /// The bin and the room of each stack that is empty.
    empty_stacks: Vec<(u64, Range<u64>)>,
    /// The newest object on each stack that is not empty.
    tops: Vec<u64>,
    /// The slots that the last objects were taken from.
    vacated: Vec<Range<u64>>,
}

impl Cache {
    fn new(block: u64) -> Self {
        Self {
            block,
            objects: Vec::new(),
            empty_stacks: Vec::new(),
            tops: Vec::new(),
            vacated: Vec::new(),
        }
    }

    /// Adds the stack that has this `room`, and is full from `head` on.
    fn add(&mut self, image: &Image, bin: u64, room: Range<u64>, head: u64) {
        self.objects.extend(image.words(&(head..room.end)).map(|(_, object)| object));
        self.vacated.extend((head > room.start).then(|| head - 8..head));
        if head == room.end {
            self.empty_stacks.push((bin, room));
        } else {
            self.tops.extend(image.word(head));
        }
    }

    /// The cache of a thread that has ended is empty and has no arena. Its block may be in other use.
    fn unless_ended(self, arena: Option<u64>) -> Option<Self> {
        (arena.is_some_and(|arena| arena != 0) || !self.objects.is_empty()).then_some(self)
    }
}

/// Takes out the cached objects, which are free, and the blocks of stacks, which are overhead.
pub(super) fn remove(image: &Image, build: &Build, malloc: &mut Malloc) {
    let is_old = build.version == V5_2;
    let is_block = |chunk: &&Chunk| {
        chunk.capacity() >= MIN_BLOCK_SIZE && image.word(chunk.address()) == Some(FIRST_WORD)
    };
    let marked: Vec<Chunk> = malloc.chunks.iter().filter(is_block).copied().collect();

    // A cache that the program made is in its own block, and a stack can be a chunk too.
    let mut places = image.touched_outside(&malloc.blocks);
    places.extend(marked.iter().map(Chunk::range));
    let large = malloc.chunks.iter().filter(|chunk| is_old && chunk.capacity() >= 16 << 10);
    places.extend(large.map(|chunk| chunk.address()..chunk.address() + 64));
    let own_stacks = image.threads().iter().map(|thread| thread.thread_pointer);
    places.extend(own_stacks.filter_map(|pointer| {
        let stack = around(&malloc.chunks, pointer)?.range();
        Some(
            pointer.saturating_sub(THREAD_STORAGE).max(stack.start)
                ..stack.end.min(pointer + THREAD_STORAGE),
        )
    }));

    let in_place = |place: &Range<u64>| {
        let (mut previous, mut found) = ([0; 3], Vec::new());
        for (index, (address, word)) in image.words(place).enumerate() {
            if is_old {
                let step = word.wrapping_sub(std::mem::replace(&mut previous[index % 3], word));
                let is_second_bin = word >> 32 != 0 && (8..=1 << 16).contains(&step);
                let first_bin = address.wrapping_sub(BIN_SIZE + 16);
                found.extend(
                    is_second_bin.then(|| old_cache(image, build, malloc, first_bin)).flatten(),
                );
            } else if word.abs_diff(address) < HALVES_APART {
                found.extend(cache(image, address, word));
            }
        }
        found
    };
    let mut caches: Vec<Cache> = places.par_iter().flat_map_iter(in_place).collect();
    add_hidden(image, &marked, &mut caches, malloc);

    let (mut blocks, mut objects) = (Vec::new(), Vec::new());
    let working: Vec<u64> = image.threads().iter().flat_map(|it| it.working_words(image)).collect();
    // Version 5.2 changes a count before it moves the pointer, and may know a bin by its index alone.
    let is_old_at_work = is_old && !working.is_empty();
    for mut cache in caches {
        blocks.push(cache.block);
        objects.append(&mut cache.objects);
        // While a stack is being filled, its new objects are used, and it does not count them yet.
        let is_in_hand = |(bin, room): &(u64, Range<u64>)| {
            let is_of_it = |word: &u64| {
                (*bin..bin + BIN_SIZE).contains(word) || (room.start..=room.end).contains(word)
            };
            is_old_at_work || working.iter().any(is_of_it)
        };
        let in_hand = cache.empty_stacks.into_iter().filter(is_in_hand);
        malloc.footprint.roots.extend(in_hand.map(|(_, room)| room));
        if is_old_at_work {
            let tops = cache.tops.iter().filter_map(|&top| around(&malloc.chunks, top));
            malloc.footprint.roots.extend(tops.map(|top| top.range()).chain(cache.vacated));
        }
    }
    blocks.sort_unstable();
    let own = malloc.chunks.extract_if(.., |chunk| blocks.binary_search(&chunk.address()).is_ok());
    malloc.footprint.records.extend(own.map(|chunk| chunk.range()));
    malloc.remove_cached(objects);
}

/// Accounts for the marked chunks that no cache has claimed, by what points to them. A fork can leave
/// a cache in a stack that is a chunk, and the program can have been given an ended thread's block.
fn add_hidden(image: &Image, marked: &[Chunk], caches: &mut Vec<Cache>, malloc: &mut Malloc) {
    let claimed: HashSet<u64> = caches.iter().map(|cache| cache.block).collect();
    let has_end = |block: &Range<u64>| image.words(block).any(|(_, it)| LAST_WORDS.contains(&it));
    let others = marked.iter().filter(|chunk| !claimed.contains(&chunk.address()));
    let others: Vec<Range<u64>> = others.map(Chunk::range).filter(has_end).collect();
    if others.is_empty() {
        return;
    }
    let own_memory = ranges::joined(malloc.blocks.clone());
    let pointers = image.pick_words(image.filled(), |address, [word, fast, _]| {
        let block = ranges::around(&others, word)?.start;
        let is_in_use = ranges::around(&own_memory, address).is_none()
            || around(&malloc.chunks, address).is_some();
        is_in_use.then_some((block, fast))
    });
    let mut held = HashSet::default();
    let mut found = HashSet::default();
    for (block, fast) in pointers {
        held.insert(block);
        let hidden = image.word(fast).and_then(|slow| cache(image, fast, slow.min(ADDRESS_LIMIT)));
        caches.extend(hidden.filter(|it| it.block == block && found.insert(block)));
    }
    // With no cache at all, they are laid out in some other way.
    for block in others.iter().filter(|block| caches.is_empty() || !held.contains(&block.start)) {
        malloc.faults.note("a thread's cache cannot be found", block.start);
    }
}

/// From version 5.3 on, the half with the bins starts with a pointer to the other half, and that
/// ends with the address of the block and a pointer back.
fn cache(image: &Image, fast: u64, slow: u64) -> Option<Cache> {
    const MAX_SLOW_SIZE: u64 = 1024;
    const ARENA_OFFSET: u64 = 40;
    let is_end = |&(address, word): &(u64, u64)| {
        word == fast && image.word(address - 8).and_then(|at| image.word(at)) == Some(FIRST_WORD)
    };
    let (end, _) = image.words(&(slow.max(8)..slow + MAX_SLOW_SIZE)).find(is_end)?;
    let mut cache = Cache::new(image.word(end - 8)?);
    // Each stack grows down from where it is empty, of which a bin has the low 16 bits.
    let mut position = cache.block + 8;
    for bin in (0..MAX_BINS).map(|index| fast + 8 + index * BIN_SIZE) {
        if LAST_WORDS.contains(&image.word(position)?) {
            return cache.unless_ended(image.word(slow + ARENA_OFFSET));
        }
        let (head, empty) = (image.word(bin)?, image.unsigned(bin + 20, 2)?);
        // A bin that is turned off points elsewhere.
        if (position..position + (1 << 16)).contains(&head) {
            let end = head + (empty.wrapping_sub(head) & 0xffff);
            cache.add(image, bin, position..end, head);
            position = end;
        }
    }
    None
}

/// In version 5.2, the small bins come first, and the large ones after some other members.
fn old_cache(image: &Image, build: &Build, malloc: &Malloc, first_bin: u64) -> Option<Cache> {
    let small_bins = build.classes.partition_point(|&size| size < 4 * build.page) as u64;
    let block = around(&malloc.chunks, image.word(first_bin.checked_add(16)?)?)?;
    let mut cache = Cache::new(block.address());
    let mut position = block.address();
    let mut read_bin = |bin: u64| {
        let bytes = image.bytes(bin, BIN_SIZE)?;
        let (count, empty) = (word_in(bytes, 0)? >> 32, word_in(bytes, 16)?);
        let head = empty.checked_sub(count * 8).filter(|&head| head >= position)?;
        let is_in_block = empty > position && empty <= block.address() + block.capacity();
        is_in_block.then(|| cache.add(image, bin, position..empty, head))?;
        position = empty;
        Some(())
    };
    (0..small_bins).try_for_each(|index| read_bin(first_bin + index * BIN_SIZE))?;
    let between = first_bin + small_bins * BIN_SIZE;
    let large_bins =
        (between..between + 256 + small_bins).step_by(8).find(|&at| read_bin(at).is_some());
    if let Some(first) = large_bins {
        (1..MAX_BINS).try_for_each(|index| read_bin(first + index * BIN_SIZE));
    }
    let arena = large_bins.and_then(|at| image.word(at - (12 + small_bins).next_multiple_of(8)));
    cache.unless_ended(arena)
}
