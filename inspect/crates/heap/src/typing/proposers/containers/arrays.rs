//! Containers that keep their elements side by side.

use super::{owned_chunk, shared};
use crate::graph::Object;
use crate::schema::shapes::{Array, Blocks, Extent, Placement, Ring, Unsized};
use crate::typing::claims::{Evidence, Proposal, Strength, Via};
use crate::typing::proposers::speculative;
use crate::typing::tracer::Tracer;

/// Gives the array's chunk, and whether the claim on it is news.
pub(super) fn array(
    tracer: &mut Tracer<'_>,
    array: &Array,
    this: Object<'_>,
    via: Via,
) -> Option<(u32, bool)> {
    let (chunks, image) = (tracer.chunks, tracer.chunks.image);
    let start = array.start.unsigned(image, this).filter(|&start| start != 0)?;
    let chunk = owned_chunk(tracer, start, via)?;
    let length = array.length.unsigned(image, this)?;
    let capacity = array.capacity.unsigned(image, this).unwrap_or(0);
    let Placement { offset, stride, .. } = array.elements;
    let bytes_of = |count: u64| count.saturating_mul(stride).saturating_add(offset);
    let (is_sound, requested) = match capacity {
        0 => (length > 0 && bytes_of(length) <= chunks.capacity(chunk), 0),
        _ => (length <= capacity && chunks.fills(chunk, bytes_of(capacity)), bytes_of(capacity)),
    };
    if !is_sound || stride == 0 {
        tracer.sink.note_stale(via.edge);
        tracer.note_untyped((chunk, 0), via);
        return None;
    }
    let proposal = Proposal::new(array.elements, Evidence::Container, length, requested);
    Some((chunk, tracer.propose(chunk, via, proposal.followed(array.is_followed))))
}

pub(super) fn ring(tracer: &mut Tracer<'_>, ring: &Ring, this: Object<'_>, via: Via) -> Option<()> {
    let (chunks, array) = (tracer.chunks, &ring.array);
    let [start, length, capacity, first] =
        [&array.start, &array.length, &array.capacity, &ring.first]
            .map(|formula| formula.unsigned(chunks.image, this));
    let (length, capacity, first) = (length?, capacity?, first?);
    let requested = capacity.checked_mul(array.elements.stride).filter(|&bytes| bytes > 0)?;
    let chunk = owned_chunk(tracer, start?, via).filter(|&chunk| chunks.fills(chunk, requested))?;
    let slots = (first <= capacity && length <= capacity)
        .then(|| (0..length).map(|index| ((first + index) % capacity) as u32))?;
    let proposal = Proposal::new(array.elements, Evidence::Container, length, requested);
    tracer.propose_slots(chunk, via, proposal, slots.collect());
    Some(())
}

pub(super) fn blocks(
    tracer: &mut Tracer<'_>,
    deque: &Blocks,
    this: Object<'_>,
    via: Via,
) -> Option<()> {
    let (chunks, size) = (tracer.chunks, tracer.size_of(deque.element));
    let (map, _) = array(tracer, &deque.map, this, via).filter(|(_, is_news)| *is_news)?;
    let [first_block, block_count, begin, end] =
        [&deque.first_block, &deque.block_count, &deque.begin, &deque.end]
            .map(|formula| formula.unsigned(chunks.image, this));
    let (first_block, begin, end) = (first_block?, begin?, end?);
    let requested = deque.block_length * size;
    for index in 0..block_count?.min(chunks.capacity(map) / 8) {
        let block = chunks.image.word(first_block.wrapping_add(index * 8))?;
        let chunk = chunks.starting_at(block).filter(|&chunk| chunks.fills(chunk, requested))?;
        let within =
            |at: u64| at.saturating_sub(index * deque.block_length).min(deque.block_length);
        let count = within(end).checked_sub(within(begin))?;
        let elements = tracer.packed(deque.element, within(begin) * size);
        tracer.propose(
            chunk,
            via,
            Proposal::new(elements, Evidence::Container, count, requested)
                .with_spare(requested - count * size),
        );
    }
    Some(())
}

pub(super) fn unsized_value(
    tracer: &mut Tracer<'_>,
    pointer: &Unsized,
    this: Object<'_>,
    via: Via,
) -> Option<()> {
    let (chunks, address) = (tracer.chunks, this.word(pointer.address));
    let (objects, count) = match pointer.extent {
        Extent::Slice { length, elements } => (elements, this.word(length)),
        Extent::Dynamic { vtable, mut outer } => {
            let Some(ty) = tracer.schema.classes.implementor(this.word(vtable)) else {
                tracer.note_untyped((chunks.starting_at(address)?, 0), via);
                return None;
            };
            let (types, mut offset) = (&tracer.schema.types, 0);
            while let Some(last) = types[outer].fields.last()
                && !types[outer].name.starts_with("dyn ")
            {
                (outer, offset) = (last.ty, offset + last.offset.next_multiple_of(types[ty].align));
            }
            (tracer.packed(ty, offset), 1)
        }
    };
    let requested =
        count.checked_mul(objects.stride)?.checked_add(objects.offset).filter(|&it| it > 0)?;
    let Some(chunk) = chunks.starting_at(address).filter(|&chunk| chunks.fills(chunk, requested))
    else {
        // It borrows part of something, or a variable that cannot be found.
        let strength = chunks.around(address).and_then(|(chunk, _)| tracer.sink.strength_on(chunk));
        if !pointer.is_owner && strength <= Some(Strength::Scalar) {
            chunks.image.bytes(address, requested)?;
            speculative::defer(
                tracer,
                Some(address + objects.offset),
                objects.ty,
                count,
                via.holder,
            );
        }
        return None;
    };
    let is_live = pointer.counts.is_none_or(|it| shared::has_strong_count(tracer, it, chunk));
    let evidence = if pointer.is_owner { Evidence::Container } else { Evidence::Length };
    let count = if is_live { count } else { 0 };
    tracer.propose(chunk, via, Proposal::new(objects, evidence, count, requested));
    Some(())
}
