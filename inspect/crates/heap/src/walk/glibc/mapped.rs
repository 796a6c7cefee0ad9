//! Finds the chunks that have a mapping of their own, by the header at the start of a page.

use super::arena::{Arenas, words_of};
use super::{FLAGS, IS_MAPPED, Malloc, PAYLOAD_OFFSET};
use crate::memory::{Image, PAGE_SIZE, word_in};
use crate::walk::Chunk;

pub(super) fn add_chunks(image: &Image, arenas: &Arenas, malloc: &mut Malloc) {
    malloc.walked.sort_by_key(|range| range.start);
    let mut walked = malloc.walked.clone().into_iter().peekable();
    let (mut address, mut found_bytes) = (0, 0);
    for range in image.anonymous() {
        address = address.max(range.start);
        while address < range.end && image.word(address).is_some() {
            if let Some(heap) = walked.next_if(|heap| heap.start < address + PAGE_SIZE) {
                address = address.max(heap.end.saturating_add(PAGE_SIZE - 1) & !(PAGE_SIZE - 1));
            } else if let Some((chunk, size)) = chunk_at(image, address) {
                malloc.chunks.push(chunk);
                malloc.walked.push(address..address + size);
                found_bytes += size;
                address += size;
            } else {
                address += PAGE_SIZE;
            }
        }
    }
    malloc.total_bytes += found_bytes;
    if recorded_bytes(image, arenas).is_some_and(|recorded| recorded != found_bytes) {
        let fault = "the mapped chunks do not add up to malloc's own count";
        malloc.faults.note(fault, arenas.all[0].address);
    }
}

/// With the size of its mapping.
fn chunk_at(image: &Image, start: u64) -> Option<(Chunk, u64)> {
    let header = image.bytes(start, PAYLOAD_OFFSET)?;
    let size_word = word_in(header, 8)?;
    if word_in(header, 0)? != 0 || size_word % PAGE_SIZE != IS_MAPPED || size_word < PAGE_SIZE {
        return None;
    }
    let size = size_word & !FLAGS;
    let bytes = image.bytes(start, size)?;
    // For an aligned request a second header follows, which says how far it is from the first.
    let is_header = |&lead: &u64| {
        word_in(bytes, lead as usize) == Some(lead)
            && word_in(bytes, lead as usize + 8) == Some((size - lead) | IS_MAPPED)
    };
    let alignments = (5..size.ilog2()).map(|power| 1 << power);
    let leads = alignments.flat_map(|alignment: u64| {
        let lead = (start + PAYLOAD_OFFSET).next_multiple_of(alignment) - PAYLOAD_OFFSET - start;
        [lead, lead + alignment]
    });
    let offset = leads.filter(|&lead| lead < size).find(is_header).unwrap_or(0) + PAYLOAD_OFFSET;
    Some((Chunk::new(start + offset, size.checked_sub(offset)?, PAYLOAD_OFFSET, 0).mapped(), size))
}

/// malloc's parameters end with the mapped bytes, their peak, and where the main heap starts.
fn recorded_bytes(image: &Image, arenas: &Arenas) -> Option<u64> {
    let main = &arenas.all[0];
    let base = main.heaps.first()?.end - main.system_bytes;
    let mut places = words_of(image, &arenas.variables).filter(|&(_, word)| word == base);
    places.find_map(|(address, _)| {
        let (mapped, peak) = (image.word(address.checked_sub(16)?)?, image.word(address - 8)?);
        let counts = image.word(address.checked_sub(32)?)?;
        // The limit on the number of mappings is 65,536 unless it has been tuned.
        let is_parameters = mapped <= peak && peak % PAGE_SIZE == 0 && counts >> 32 != 0;
        is_parameters.then_some(mapped)
    })
}
