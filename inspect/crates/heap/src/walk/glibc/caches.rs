//! The free chunks that look used: those in fastbins and in the threads' tcaches.
//!
//! Both are singly linked. Since glibc 2.32 a link is masked with its own address, shifted right by
//! 12 bits. Only one reading of a link leads to a chunk of the right size, so both are tried.

use foldhash::HashSet;

use super::arena::{Arena, Arenas};
use super::{ALIGNMENT, FLAGS, HEADER_SIZE, MIN_CHUNK_SIZE, Malloc, PAYLOAD_OFFSET};
use crate::memory::{Image, ranges, word_in};
use crate::walk::Chunk;
use crate::walk::faults::{CycleGuard, Faults};

/// Each of these holds chunks of one size. Any further bins hold ranges of sizes.
const SMALL_BINS: usize = 64;

/// A tcache has a count for each bin, and then the head of each.
struct TcacheLayout {
    bins: usize,
    count_size: usize,
}

/// Those of glibc 2.26, 2.30 and 2.42.
const TCACHE_LAYOUTS: [TcacheLayout; 3] = [
    TcacheLayout { bins: 64, count_size: 1 },
    TcacheLayout { bins: 64, count_size: 2 },
    TcacheLayout { bins: 76, count_size: 2 },
];

impl TcacheLayout {
    /// It can have been given a free chunk that was a little too large.
    fn of(chunk: &Chunk) -> Option<&'static Self> {
        let size = |it: &Self| {
            ((it.bins * (it.count_size + 8)) as u64 + HEADER_SIZE).next_multiple_of(ALIGNMENT)
        };
        TCACHE_LAYOUTS
            .iter()
            .find(|it| (size(it)..size(it) + MIN_CHUNK_SIZE).contains(&chunk.bytes()))
    }
}

/// Their payloads.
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

/// Their payloads. A tcache is itself a chunk. It is recognised by its contents, which needs no debug
/// info, and also finds those of the threads that a fork left behind.
pub(super) fn in_tcaches(image: &Image, copies: &[Arenas], malloc: &mut Malloc) -> Vec<u64> {
    let keys = random_words(image, copies);
    let may_lack_keys = copies.iter().any(|copy| !copy.has_keys);
    let mut payloads = HashSet::default();
    for chunk in malloc.chunks.iter().filter(|chunk| (512..1024).contains(&chunk.capacity())) {
        let Some(bins) = tcache_bins(image, &malloc.chunks, chunk) else { continue };
        let (mut found, mut is_whole) = (Vec::new(), true);
        for (index, head) in bins.heads {
            let mut list =
                List::new(image, (index < SMALL_BINS).then(|| size_of_bin(index)), 0, head);
            found.extend(&mut list);
            is_whole &= list.is_whole;
        }
        // A program's own table can have the shape of a tcache, but its items have no key after their
        // links. That is the tcache's address, and from glibc 2.34 on a random word of malloc's.
        let has_key = |&payload: &u64| {
            image.word(payload + 8).is_some_and(|key| key == chunk.address() || keys.contains(&key))
        };
        if found.iter().any(has_key) || may_lack_keys && bins.is_of_first_release {
            payloads.extend(found);
            if !is_whole {
                malloc.faults.note("a tcache is broken", chunk.address());
            }
        }
    }
    payloads.into_iter().collect()
}

/// The words among malloc's variables that are no count, mask or address.
fn random_words(image: &Image, copies: &[Arenas]) -> HashSet<u64> {
    let filled = copies.iter().flat_map(|it| ranges::within(image.filled(), it.variables.clone()));
    let is_random = |&word: &u64| {
        word >> 32 != 0 && (8..=56).contains(&word.count_ones()) && image.word(word).is_none()
    };
    filled.flat_map(|range| image.words(&range)).map(|(_, word)| word).filter(is_random).collect()
}

struct TcacheBins {
    /// Of the bins that are not empty, each with its index.
    heads: Vec<(usize, u64)>,
    /// Whether it is laid out as before glibc 2.30, and counts chunks in just those bins.
    is_of_first_release: bool,
}

/// `None` unless every head is null or is a chunk of its bin's size.
fn tcache_bins(image: &Image, chunks: &[Chunk], chunk: &Chunk) -> Option<TcacheBins> {
    let layout = TcacheLayout::of(chunk)?;
    let bytes = image.bytes(chunk.address(), chunk.capacity())?;
    let (counts, heads) = bytes.split_at(layout.bins * layout.count_size);
    let mut bins = TcacheBins { heads: Vec::new(), is_of_first_release: layout.count_size == 1 };
    for (index, count) in counts.chunks(layout.count_size).enumerate() {
        let head = word_in(heads, index * 8)?;
        bins.is_of_first_release &= (head == 0) == count.iter().all(|&byte| byte == 0);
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
