//! The free chunks that look used: those in fastbins and in the threads' tcaches.
//!
//! Both are singly linked. Since glibc 2.32 a link is masked with its own address, shifted right by
//! 12 bits. Only one reading of a link leads to a chunk of the right size, so both are tried.

use foldhash::HashSet;

use super::arena::{Arena, Arenas};
use super::{ALIGNMENT, FLAGS, HEADER_SIZE, MIN_CHUNK_SIZE, Malloc, PAYLOAD_OFFSET};
use crate::memory::{Image, word_in};
use crate::walk::Chunk;
use crate::walk::faults::{CycleGuard, Faults};

/// Each of these holds chunks of one size. Any further bins hold ranges of sizes.
const SMALL_BINS: usize = 64;

/// A tcache has a count for each bin, and then the head of each.
struct TcacheLayout {
    bins: usize,
    count_size: usize,
    /// Whether a count is of the room that is left, and not of the chunks.
    counts_room: bool,
}

/// Those of glibc 2.26, 2.30 and 2.42.
const TCACHE_LAYOUTS: [TcacheLayout; 3] = [
    TcacheLayout { bins: 64, count_size: 1, counts_room: false },
    TcacheLayout { bins: 64, count_size: 2, counts_room: false },
    TcacheLayout { bins: 76, count_size: 2, counts_room: true },
];

impl TcacheLayout {
    /// Whether a chunk has the size of such a tcache. glibc can ask for a little more than it needs
    /// and get a free chunk that is a little too large, or under a low mmap threshold a whole page.
    fn fits(&self, image: &Image, chunk: &Chunk) -> bool {
        let least =
            ((self.bins * (self.count_size + 8)) as u64 + HEADER_SIZE).next_multiple_of(ALIGNMENT);
        (least..least + ALIGNMENT + MIN_CHUNK_SIZE).contains(&chunk.bytes())
            || chunk.is_mapped() && chunk.bytes() == image.page_size()
    }
}

/// The payloads of the chunks in fastbins.
pub(super) fn in_fastbins(image: &Image, arenas: &[&Arena], faults: &mut Faults) -> Vec<u64> {
    let heads = arenas.iter().flat_map(|arena| arena.fastbins.clone().step_by(8).enumerate());
    let mut lists: Vec<(u64, List<'_>)> = heads
        .map(|(index, head)| {
            // A fastbin links chunks' starts, not their payloads.
            let first = image.word(head).unwrap_or(0);
            (head, List::new(image, Some(size_of_bin(index)), PAYLOAD_OFFSET, first))
        })
        .collect();
    // Each step waits for memory, so the lists take turns and wait together.
    let mut payloads = Vec::new();
    while !lists.is_empty() {
        lists.retain_mut(|(head, list)| {
            let Some(payload) = list.next() else {
                if !list.is_whole {
                    faults.note("a fastbin is broken", *head);
                }
                return false;
            };
            payloads.push(payload);
            true
        });
    }
    payloads
}

/// The payloads of the chunks in tcaches. A tcache is itself a chunk. It is recognised by its contents,
/// which needs no debug info, and also finds those of the threads that a fork left behind.
pub(super) fn in_tcaches(image: &Image, copies: &[Arenas], malloc: &mut Malloc) -> Vec<u64> {
    let variables: Vec<_> = copies.iter().map(|copy| copy.variables.clone()).collect();
    let keys =
        image.pick_words(&variables, |_, [word, ..]| image.looks_random(word).then_some(word));
    let keys = HashSet::from_iter(keys);
    let may_lack_keys = copies.iter().any(|copy| !copy.has_keys);
    let may_lack_masks = copies.iter().any(|copy| !copy.has_masks);
    let mut payloads = HashSet::default();
    let chunks =
        malloc.chunks.iter().filter(|it| (512..1024).contains(&it.capacity()) || it.is_mapped());
    let readings =
        chunks.flat_map(|chunk| TCACHE_LAYOUTS.iter().map(move |layout| (chunk, layout)));
    for (chunk, layout) in readings.filter(|(chunk, layout)| layout.fits(image, chunk)) {
        let Some(bins) = tcache_bins(image, &malloc.chunks, chunk, layout) else { continue };
        let (mut found, mut is_whole) = (Vec::new(), true);
        for (index, head) in bins.heads {
            let mut list =
                List::new(image, (index < SMALL_BINS).then(|| size_of_bin(index)), 0, head);
            found.extend(&mut list);
            is_whole &= list.is_whole;
        }
        // A program's own table can have the shape of a tcache, so its chunks must bear the marks that
        // this release leaves. The key after a link is the tcache's address, or from glibc 2.34 on a
        // random word of malloc's.
        let has_key = found.iter().any(|&payload| {
            image.word(payload + 8).is_some_and(|key| key == chunk.address() || keys.contains(&key))
        });
        let has_masked_end = found.iter().any(|&it| image.word(it) == Some(it >> 12));
        let is_tcache = match has_key {
            true => has_masked_end || bins.counts_agree && may_lack_masks,
            false => bins.counts_agree && may_lack_keys && layout.count_size == 1,
        };
        // A write after a free can wipe the marks together with the link.
        let is_broken = !is_whole && (has_key || bins.counts_agree);
        if is_broken {
            malloc.faults.note("a tcache is broken", chunk.address());
        }
        if is_tcache || is_broken {
            payloads.extend(found);
        }
    }
    payloads.into_iter().collect()
}

struct TcacheBins {
    /// Of the bins that are not empty, each with its index.
    heads: Vec<(usize, u64)>,
    /// Whether each bin's count and head agree on its being empty. Not so in the middle of a call.
    counts_agree: bool,
}

/// `None` unless every head is null or is a chunk of its bin's size.
fn tcache_bins(
    image: &Image,
    chunks: &[Chunk],
    chunk: &Chunk,
    layout: &TcacheLayout,
) -> Option<TcacheBins> {
    let bytes = image.bytes(chunk.address(), chunk.capacity())?;
    let (counts, heads) = bytes.split_at(layout.bins * layout.count_size);
    let mut bins = TcacheBins { heads: Vec::new(), counts_agree: true };
    let counts = counts
        .chunks(layout.count_size)
        .map(|it| it.iter().rfold(0, |sum, &byte| sum << 8 | u32::from(byte)));
    let when_empty = if layout.counts_room { counts.clone().max()? } else { 0 };
    for (index, count) in counts.enumerate() {
        let head = word_in(heads, index * 8)?;
        bins.counts_agree &= (head == 0) == (count == when_empty);
        if head != 0 {
            let chunk = chunks[chunks.binary_search_by_key(&head, Chunk::address).ok()?];
            let fits = match index {
                ..SMALL_BINS => chunk.bytes() == size_of_bin(index),
                _ => chunk.bytes() >= size_of_bin(SMALL_BINS),
            };
            fits.then_some(())?;
            bins.heads.push((index, head));
        }
    }
    Some(bins)
}

fn size_of_bin(index: usize) -> u64 {
    MIN_CHUNK_SIZE + index as u64 * ALIGNMENT
}

/// The payloads on one list.
struct List<'a> {
    image: &'a Image,
    /// Of each chunk, if they are all alike.
    size: Option<u64>,
    /// From where a link points to the payload.
    link_offset: u64,
    /// The next payload, and the link in it.
    node: Option<(u64, u64)>,
    guard: CycleGuard,
    /// Whether it has ended as it should.
    is_whole: bool,
}

impl Iterator for List<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        let (payload, link) = self.node.take().filter(|it| !self.guard.has_looped(it.0))?;
        let unmasked = link ^ (payload >> 12);
        self.is_whole = link == 0 || unmasked == 0;
        if !self.is_whole {
            self.node = self.node_at(unmasked).or_else(|| self.node_at(link));
        }
        Some(payload)
    }
}

impl<'a> List<'a> {
    fn new(image: &'a Image, size: Option<u64>, link_offset: u64, head: u64) -> Self {
        let (guard, is_whole) = (CycleGuard::default(), head == 0);
        let list = Self { image, size, link_offset, node: None, guard, is_whole };
        Self { node: list.node_at(head).filter(|_| head != 0), ..list }
    }

    /// The payload that a link leads to, and the link in it.
    #[inline]
    fn node_at(&self, link: u64) -> Option<(u64, u64)> {
        let payload = link.checked_add(self.link_offset).filter(|it| it % ALIGNMENT == 0)?;
        let bytes = self.image.bytes(payload.checked_sub(8)?, 16)?;
        let size = word_in(bytes, 0)? & !FLAGS;
        self.size.is_none_or(|expected| size == expected).then_some((payload, word_in(bytes, 8)?))
    }
}
