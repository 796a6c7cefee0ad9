//! What a chunk is when no struct explains it: text, an array, or an object with data after it.

use slabfit_binary::program::{TypeId, Types};

use super::Lead;
use super::candidates::has_trailer;
use super::search::MAX_HEADER;
use crate::graph::Object;
use crate::memory::words_in;
use crate::typing::claims::{Count, Evidence, Proposal, Strength};
use crate::typing::plausibility::{SAMPLE_SIZE, judge, points, sample_of, text_length};
use crate::typing::pools::MIN_POOL_SIZE;
use crate::typing::proposers::speculative;
use crate::typing::tracer::Tracer;

/// A smaller chunk that is full of pointers may as well be a struct.
const MIN_POINTER_ARRAY: u64 = 256;
/// A larger chunk that only starts with text may hold anything after it.
const MAX_TEXT_BUFFER: u64 = 4096 + 16;

/// A short text may have been written over an address. With no other evidence, it is taken for one.
fn text_unless_address(tracer: &Tracer<'_>, object: Object<'_>) -> Option<u64> {
    text_length(tracer.chunks, object.bytes)
        .filter(|&length| length >= 6 || !tracer.chunks.is_address(object.word(0)))
}

/// The length of the text that a lead points to, if that is all there is after a short header.
pub(super) fn text_at(tracer: &Tracer<'_>, lead: &Lead) -> Option<u64> {
    let (chunks, content) = (tracer.chunks, tracer.chunks.content(lead.chunk));
    let length = (lead.offset <= MAX_HEADER / 2)
        .then(|| text_unless_address(tracer, content.from(lead.offset)))??;
    let end = lead.offset + length + 1;

    // A string that has grown may have as much room again.
    let is_buffer = lead.declared == Some(Types::CHAR)
        && length >= 2
        && chunks.capacity(lead.chunk) <= MAX_TEXT_BUFFER;
    if is_buffer {
        return Some(length);
    }
    let has_size = chunks.fills(lead.chunk, end) || end * 2 + 16 >= chunks.capacity(lead.chunk);
    let header = &content.bytes[..lead.offset as usize];
    (has_size && chunks.named_in(header).next().is_none()).then_some(length)
}

/// Whether there are pointers after the text, as in a struct that starts with a name. They may also
/// be left over from the chunk's last use, which is all that they can be after an odd header.
fn has_pointers_after(tracer: &Tracer<'_>, lead: &Lead, length: u64) -> bool {
    let rest =
        tracer.chunks.content(lead.chunk).from((lead.offset + length + 1).next_multiple_of(8));
    lead.offset.is_multiple_of(8) && tracer.chunks.named_in(rest.bytes).next().is_some()
}

/// A small number also reads as a letter and a NUL, so the texts must be longer than that.
pub(super) fn are_text(tracer: &Tracer<'_>, sample: &[Lead]) -> bool {
    let length =
        |lead| text_at(tracer, lead).filter(|&length| !has_pointers_after(tracer, lead, length));
    let lengths: Vec<u64> = sample.iter().filter_map(length).collect();
    let least_length = if sample.len() < 4 || sample[0].offset == 0 { 4 } else { 2 };
    lengths.len() * 10 >= sample.len() * 9
        && lengths.iter().sum::<u64>() >= least_length * lengths.len() as u64
}

/// Returns whether there is text.
pub(in crate::typing::proposers) fn propose_text(tracer: &mut Tracer<'_>, lead: &Lead) -> bool {
    propose_string(tracer, lead, text_at)
}

/// The length of a string that may hold any bytes, by the header before it. No struct starts at so
/// odd a place, so a number that gives the chunk's size is evidence enough.
pub(super) fn counted_at(tracer: &Tracer<'_>, lead: &Lead) -> Option<u64> {
    let (chunks, content) = (tracer.chunks, tracer.chunks.content(lead.chunk));
    if lead.declared.is_some() || lead.offset.is_multiple_of(4) || lead.offset > MAX_HEADER / 2 {
        return None;
    }
    let mut numbers = [1, 2, 4].into_iter().flat_map(|size| {
        (0..lead.offset / size).map(move |index| content.unsigned(index * size, size))
    });
    let ends_chunk = |length: &u64| {
        let end = lead.offset + length;
        *length > 0 && chunks.fills(lead.chunk, end + 1) && content.unsigned(end, 1) == 0
    };
    // A tag in a pointer's low bits also leads to an odd place.
    numbers.find(ends_chunk).filter(|_| !chunks.is_address(content.word(0)))
}

pub(super) fn are_counted(tracer: &Tracer<'_>, sample: &[Lead]) -> bool {
    sample.iter().filter_map(|lead| counted_at(tracer, lead)).count() * 10 >= sample.len() * 9
}

/// Finds the length of a lead's string, less its NUL.
pub(super) type Measure = fn(&Tracer<'_>, &Lead) -> Option<u64>;

pub(super) fn propose_string(tracer: &mut Tracer<'_>, lead: &Lead, measure: Measure) -> bool {
    let Some(length) = measure(tracer, lead) else { return false };
    let end = lead.offset + length + 1;
    let requested = if tracer.chunks.fills(lead.chunk, end) { end } else { 0 };
    let text = Proposal::new(
        tracer.packed(Types::CHAR, lead.offset),
        Evidence::Text,
        length + 1,
        requested,
    );
    tracer.propose(lead.chunk, lead.via, text);
    true
}

pub(super) fn explain(tracer: &mut Tracer<'_>, lead: &Lead) {
    let content = tracer.chunks.content(lead.chunk);
    let Some(ty) = lead.declared.filter(|_| lead.offset == 0) else {
        let is_text = text_at(tracer, lead)
            .is_some_and(|it| it >= 8 && !has_pointers_after(tracer, lead, it));
        if lead.declared.is_none()
            && !(is_text && propose_text(tracer, lead))
            && lead.offset == 0
            && content.bytes.len() as u64 >= MIN_POINTER_ARRAY
        {
            let pointer = tracer.schema.types.pointer_to(Types::VOID);
            propose_array(tracer, pointer, lead, 4);
        }
        return;
    };
    if tracer.sink.strength_on(lead.chunk) != Some(Strength::Loose) {
        return;
    }
    let size = tracer.size_of(ty);
    let text = text_unless_address(tracer, content.from(size))
        .filter(|&it| it >= 2 && tracer.chunks.nearly_fills(lead.chunk, size + it + 1));
    if has_own_data(content, size) || text.is_some() {
        let requested =
            text.map(|length| size + length + 1).filter(|&it| tracer.chunks.fills(lead.chunk, it));
        let object =
            Proposal::new(tracer.packed(ty, 0), Evidence::Trailer, 1, requested.unwrap_or(0));
        tracer.propose(lead.chunk, lead.via, object.with_spare(0));
    } else if !tracer.agenda.speculative.has_objects_in(lead.chunk)
        && !propose_array(tracer, ty, lead, 2)
        && judge(tracer, ty, content.from(size).bytes).faults == 0
    {
        let (holder, room) =
            (tracer.sink.claim_on(lead.chunk).holder, content.bytes.len() as u64 / size.max(1));
        speculative::defer(tracer, content.from(size).address, ty, room.saturating_sub(1), holder);
    }
}

/// Tries a population that no pointer is declared to lead to, and no struct explains, as arrays of
/// pointers and as buffers of text. Returns whether any was one.
pub(super) fn explain_lost(tracer: &mut Tracer<'_>, leads: &[Lead]) -> bool {
    let is_large =
        |lead: &&Lead| lead.offset == 0 && tracer.chunks.capacity(lead.chunk) >= MIN_POINTER_ARRAY;
    let leads: Vec<Lead> = leads
        .iter()
        .filter(is_large)
        .map(|it| Lead { declared: Some(Types::CHAR), ..*it })
        .collect();
    let is_buffer = |lead: &&Lead| {
        text_at(tracer, lead)
            .is_some_and(|length| length >= 4 && !has_pointers_after(tracer, lead, length))
    };
    let are_buffers = leads.len() >= SAMPLE_SIZE
        && leads.iter().filter(is_buffer).count() * 10 >= leads.len() * 9;
    let pointer = tracer.schema.types.pointer_to(Types::VOID);
    let explained = leads.iter().filter(|lead| {
        if are_buffers {
            propose_text(tracer, lead)
        } else {
            propose_array(tracer, pointer, lead, 4)
        }
    });
    explained.count() > 0
}

/// Whether an object points to data of its own after it. A header that also points to the end of a
/// large chunk is that of a pool.
fn has_own_data(chunk: Object<'_>, size: u64) -> bool {
    let capacity = chunk.bytes.len() as u64;
    let offsets = || {
        words_in(chunk.bytes)
            .take(size as usize / 8)
            .map(|it| it.wrapping_sub(chunk.address.unwrap_or(0)))
    };
    if capacity < MIN_POOL_SIZE {
        return offsets().any(|offset| (8..capacity).contains(&offset));
    }
    has_trailer(chunk, size)
        && !offsets().any(|offset| (capacity - 32..=capacity).contains(&offset))
}

/// Takes a chunk for an array if nearly all the elements that are not zero make sense, and at least
/// `least` of them do. Returns whether it did.
pub(in crate::typing::proposers) fn propose_array(
    tracer: &mut Tracer<'_>,
    ty: TypeId,
    lead: &Lead,
    least: usize,
) -> bool {
    let (content, size) = (tracer.chunks.touched(lead.chunk), tracer.size_of(ty).max(1));
    // What the allocator has added may hold anything.
    let asked = tracer
        .chunks
        .heap
        .least_request(tracer.chunks.get(lead.chunk))
        .next_multiple_of(size)
        .max(size);
    let (room, elements) = (
        tracer.chunks.capacity(lead.chunk) / size,
        content[..content.len().min(asked as usize)].chunks_exact(size as usize),
    );
    let used: Vec<&[u8]> =
        elements.filter(|element| element.iter().any(|&byte| byte != 0)).collect();
    let (mut sound, mut unsound, mut sampled) = (0, 0, 0);
    for index in sample_of(used.len()) {
        let verdict = judge(tracer, ty, used[index]);
        // An address in a union is worth less than one in a pointer, but it is explained all the same.
        let has_address =
            || verdict.points > 0.0 && tracer.chunks.named_in(used[index]).next().is_some();
        sound += usize::from(
            verdict.faults + verdict.misfits == 0
                && (verdict.points >= points::ADDRESS || has_address()),
        );
        unsound += usize::from(verdict.faults + verdict.misfits > 0);
        sampled += 1;
    }
    let is_array = sound >= least.max(sampled / 2) && unsound * 9 <= sound;
    if is_array {
        let array = Proposal::new(tracer.packed(ty, 0), Evidence::Contents, room, 0);
        tracer.propose(lead.chunk, lead.via, array.counted(Count::AtMost));
    }
    is_array
}
