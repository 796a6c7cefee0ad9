//! The free chunks that look used: those in fastbins and in the threads' tcaches.
//!
//! Both are singly linked. Since glibc 2.32 a link is masked with its own address, shifted right by
//! 12 bits. Only one reading of a link leads to a chunk of the right size, so both are tried.

use super::arena::Arena;
use super::{ALIGNMENT, FLAGS, HEADER_SIZE, MIN_CHUNK_SIZE, Malloc, PAYLOAD_OFFSET};
use crate::memory::{Image, ReadAhead, word_in};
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
pub(super) fn in_fastbins(image: &Image, arenas: &[Arena], faults: &mut Faults) -> Vec<u64> {
    let mut payloads = Vec::new();
    for arena in arenas {
        for (index, head) in arena.fastbins.clone().step_by(8).enumerate() {
            // A fastbin links chunks' starts, not their payloads.
            let list = List { image, size: Some(size_of_bin(index)), link_offset: PAYLOAD_OFFSET };
            if !list.follow(image.word(head).unwrap_or(0), &mut payloads) {
                faults.note("a fastbin is broken", head);
            }
        }
    }
    payloads
}

/// A tcache is itself a chunk. It is recognised by its contents, which needs no debug info, and
/// also finds those of the threads that a fork left behind.
pub(super) fn add_tcaches(image: &Image, malloc: &mut Malloc, payloads: &mut Vec<u64>) {
    let mut is_seen = foldhash::HashSet::default();
    for chunk in malloc.chunks.iter().filter(|chunk| (512..1024).contains(&chunk.capacity())) {
        let Some(bins) = tcache_bins(image, &malloc.chunks, chunk) else { continue };
        let mut found = Vec::new();
        let mut is_whole = true;
        for (index, head) in bins.heads.into_iter().filter(|&(_, head)| is_seen.insert(head)) {
            let size = (index < SMALL_BINS).then(|| size_of_bin(index));
            is_whole &= List { image, size, link_offset: 0 }.follow(head, &mut found);
        }
        // Every cached chunk has the same key after its link, which malloc clears when it is reused.
        let key = |&payload: &u64| image.word(payload + 8).filter(|&key| key != 0);
        let first_key = found.first().and_then(key);
        let has_keys = first_key.is_some() && found.iter().all(|it| key(it) == first_key);
        let is_masked = found.last().is_some_and(|&last| image.word(last) == Some(last >> 12));
        if bins.counts_agree || is_whole && has_keys && is_masked {
            payloads.append(&mut found);
            if !is_whole {
                malloc.faults.note("a tcache is broken", chunk.address());
            }
        }
    }
}

struct TcacheBins {
    /// Of the bins that are not empty, each with its index.
    heads: Vec<(usize, u64)>,
    /// Not so in the middle of a call, nor since glibc 2.42, which counts the room that is left.
    counts_agree: bool,
}

/// `None` unless every head is null or is a chunk of its bin's size.
fn tcache_bins(image: &Image, chunks: &[Chunk], chunk: &Chunk) -> Option<TcacheBins> {
    let layout = TcacheLayout::of(chunk)?;
    let bytes = image.bytes(chunk.address(), chunk.capacity())?;
    let (counts, heads) = bytes.split_at(layout.bins * layout.count_size);
    let mut bins = TcacheBins { heads: Vec::new(), counts_agree: true };
    for (index, count) in counts.chunks(layout.count_size).enumerate() {
        let head = word_in(heads, index * 8)?;
        bins.counts_agree &= (head == 0) == count.iter().all(|&byte| byte == 0);
        if head != 0 {
            let chunk = chunks[chunks.binary_search_by_key(&head, Chunk::address).ok()?];
            if index < SMALL_BINS && chunk.bytes() != size_of_bin(index) {
                return None;
            }
            bins.heads.push((index, head));
        }
    }
    Some(bins)
}

fn size_of_bin(index: usize) -> u64 {
    MIN_CHUNK_SIZE + index as u64 * ALIGNMENT
}

struct List<'a> {
    image: &'a Image,
    /// Of each chunk, if they are all alike.
    size: Option<u64>,
    /// From where a link points to the payload.
    link_offset: u64,
}

impl List<'_> {
    /// Adds the payloads, and returns whether the list ends as it should.
    fn follow(&self, head: u64, payloads: &mut Vec<u64>) -> bool {
        if head == 0 {
            return true;
        }
        let mut guard = CycleGuard::default();
        let mut ahead = ReadAhead::default();
        let mut next = self.node(head);
        while let Some((payload, link)) = next.filter(|&(payload, _)| !guard.has_looped(payload)) {
            payloads.push(payload);
            ahead.visit(self.image, payload);
            let unmasked = link ^ (payload >> 12);
            if link == 0 || unmasked == 0 {
                return true;
            }
            next = self.node(unmasked).or_else(|| self.node(link));
        }
        false
    }

    /// The payload that a link leads to, and the link in it.
    fn node(&self, link: u64) -> Option<(u64, u64)> {
        let payload = link.checked_add(self.link_offset).filter(|it| it % ALIGNMENT == 0)?;
        let bytes = self.image.bytes(payload.checked_sub(8)?, 16)?;
        let size = word_in(bytes, 0)? & !FLAGS;
        self.size.is_none_or(|expected| size == expected).then_some((payload, word_in(bytes, 8)?))
    }
}
