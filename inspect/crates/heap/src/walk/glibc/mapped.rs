//! Finds the chunks that have a mapping of their own, by the header at the start of a page.

use super::arena::Arenas;
use super::{ALIGNMENT, FLAGS, IS_MAPPED, Malloc, PAYLOAD_OFFSET};
use crate::memory::Image;
use crate::walk::Chunk;

/// From glibc 2.43 on, a header's first word has this flag for a mapping of huge pages.
const HAS_HUGE_PAGES: u64 = 1;

/// malloc's own count of its mappings.
struct Recorded {
    bytes: u64,
    /// Only from glibc 2.43 on, whose `mremap` adds a header too much to the bytes each time.
    count: Option<u64>,
}

pub(super) fn add_chunks(image: &Image, arenas: &Arenas, malloc: &mut Malloc) {
    let recorded = recorded(image, arenas);
    let adds_up = |found: &Malloc| {
        recorded.as_ref().is_none_or(|it| {
            it.bytes == found.total_bytes
                || it.bytes > found.total_bytes && it.count == Some(found.chunks.len() as u64)
        })
    };
    let mut found = search(image, malloc, |start, size| image.bytes(start, size).is_some());
    if !adds_up(&found) || recorded.is_none() {
        // Some of a chunk's pages can be guards, or have been kept out of the core.
        let is_believed = |start: u64, size: u64| match recorded {
            Some(_) => image.spans(&(start..start.saturating_add(size))),
            None => image.word(start.saturating_add(size) - 8).is_some(),
        };
        let with_holes = search(image, malloc, is_believed);
        if adds_up(&with_holes) {
            found = with_holes;
        } else {
            let fault = "the mapped chunks do not add up to malloc's own count";
            malloc.faults.note(fault, arenas.all[0].address);
        }
    }
    malloc.absorb(found);
}

/// `is_there` is asked about each mapping that a header claims.
fn search(image: &Image, arenas: &Malloc, is_there: impl Fn(u64, u64) -> bool) -> Malloc {
    let (mut found, mut address, page) = (Malloc::default(), 0, image.page_size());
    for range in image.touched_outside(&arenas.blocks) {
        address = address.max(range.start.next_multiple_of(page));
        while address < range.end {
            match chunk_at(image, address).filter(|&(_, size)| is_there(address, size)) {
                Some((chunk, size)) => {
                    found.chunks.push(chunk);
                    found.blocks.push(address..address + size);
                    found.total_bytes += size;
                    address += size;
                }
                None => address += page,
            }
        }
    }
    found
}

/// With the size of its mapping.
fn chunk_at(image: &Image, start: u64) -> Option<(Chunk, u64)> {
    let (flags, size_word) = (image.word(start)?, image.word(start + 8)?);
    // From glibc 2.43 on, the size leaves out a header's worth at the end.
    let stated = size_word & !FLAGS;
    let size = stated.checked_next_multiple_of(image.page_size())?;
    let is_size = stated > 0 && [0, PAYLOAD_OFFSET].contains(&(size - stated));
    if flags & !HAS_HUGE_PAGES != 0
        || size_word & FLAGS != IS_MAPPED
        || !is_size
        || size > Chunk::MAX_CAPACITY
    {
        return None;
    }
    // For an aligned request a second header follows, which says how far it is from the first.
    let is_header = |&lead: &u64| {
        image.word(start + lead) == Some(lead | flags)
            && image.word(start + lead + 8) == Some((stated - lead) | IS_MAPPED)
    };
    let alignments = (5..size.ilog2()).map(|power| 1 << power);
    let leads = alignments.flat_map(|alignment: u64| {
        let lead = (start + PAYLOAD_OFFSET).next_multiple_of(alignment) - PAYLOAD_OFFSET - start;
        [lead, lead + alignment]
    });
    let offset = leads.filter(|&lead| lead < stated).find(is_header).unwrap_or(0) + PAYLOAD_OFFSET;
    Some((Chunk::new(start + offset, size.checked_sub(offset)?, PAYLOAD_OFFSET, 0).mapped(), size))
}

/// malloc's parameters end with the mapped bytes, their peak, and where the main heap starts.
fn recorded(image: &Image, arenas: &Arenas) -> Option<Recorded> {
    let main = &arenas.all[0];
    let base = main.heaps.first()?.end - main.system_bytes;
    // A bin has the same address in it, if the heap's first chunk is free.
    let bins = main.address..main.address + main.size;
    let is_place = |&(address, word): &(u64, u64)| word == base && !bins.contains(&address);
    let mut places = image.words(&arenas.variables).filter(is_place);
    places.find_map(|(address, _)| {
        let (mapped, peak) = (image.word(address.checked_sub(16)?)?, image.word(address - 8)?);
        let counts = image.word(address.checked_sub(32)?)?;
        // The limit on the number of mappings is 65,536 unless it has been tuned.
        let is_parameters = mapped <= peak && peak % ALIGNMENT == 0 && counts >> 32 != 0;
        // The fastbins went in the same release.
        let count =
            image.unsigned(address.wrapping_sub(36), 4).filter(|_| main.fastbins.is_empty());
        is_parameters.then_some(Recorded { bytes: mapped, count })
    })
}
