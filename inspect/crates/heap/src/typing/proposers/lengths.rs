//! Finds the length of a C array among the integers beside its pointer.
//!
//! A name only nominates an integer. It is believed when, over all the objects that have this
//! pointer, it keeps agreeing with the size of the chunk.

use foldhash::HashMap;
use slabfit_binary::program::TypeId;

use super::speculative;
use crate::graph::Object;
use crate::schema::siblings::{MAX_SIBLINGS, Meaning};
use crate::typing::claims::{Evidence, Proposal, Via};
use crate::typing::plausibility::judge_at;
use crate::typing::tracer::Tracer;

/// A pointer to a chunk with room for several objects.
struct Pending {
    chunk: u32,
    via: Via,
    ty: TypeId,
    values: [u32; MAX_SIBLINGS],
}

/// How each sibling of one edge has agreed with the chunks.
#[derive(Clone, Copy, Default)]
struct Agreement {
    chunks: u64,
    /// Those that one object does not fill, so that a length has something to explain.
    telling: u64,
    /// Those that one object fills only if malloc gave it more than usual.
    roomy: u64,
    filled: [u64; MAX_SIBLINGS],
    exceeded: [u64; MAX_SIBLINGS],
}

#[derive(Default)]
pub(super) struct Arrays {
    pending: Vec<Pending>,
    agreements: HashMap<u32, Agreement>,
}

/// What the integers say about one array.
enum Extent {
    Known { length: u64, capacity: Option<u64> },
    AtMost(u64),
    Unknown,
}

pub(super) fn defer(tracer: &mut Tracer<'_>, chunk: u32, ty: TypeId, via: Via, from: Object<'_>) {
    let mut values = [0; MAX_SIBLINGS];
    for (value, sibling) in values.iter_mut().zip(&tracer.schema.edge(via.edge).siblings) {
        *value = sibling.value(from).try_into().unwrap_or(u32::MAX);
    }
    let size = tracer.schema.types[ty].size;
    let filled = values.map(|value| array_fills(tracer, chunk, size, value.into()));
    let (room, is_telling) =
        (tracer.chunks.capacity(chunk) / size, !tracer.chunks.fills(chunk, size));
    let is_roomy = !is_telling && tracer.chunks.is_roomy(chunk, size);
    let agreement = tracer.agenda.arrays.agreements.entry(via.edge).or_default();
    agreement.roomy += u64::from(is_roomy);
    agreement.chunks += 1;
    agreement.telling += u64::from(is_telling);
    for (index, &value) in values.iter().enumerate() {
        agreement.filled[index] += u64::from(filled[index]);
        agreement.exceeded[index] += u64::from(u64::from(value) > room);
    }
    tracer.sink.pass.findings += 1;
    tracer.agenda.arrays.pending.push(Pending { chunk, via, ty, values });
}

/// Arrays often end in one more element, as a sentinel.
fn array_fills(tracer: &Tracer<'_>, chunk: u32, size: u64, count: u64) -> bool {
    let bytes = count.saturating_mul(size);
    tracer.chunks.fills(chunk, bytes)
        || count > 1 && tracer.chunks.fills(chunk, bytes.saturating_add(size))
}

/// Whether any were pending.
pub(super) fn settle(tracer: &mut Tracer<'_>) -> bool {
    let pending = std::mem::take(&mut tracer.agenda.arrays.pending);
    for array in &pending {
        settle_array(tracer, array);
    }
    !pending.is_empty()
}

fn settle_array(tracer: &mut Tracer<'_>, array: &Pending) {
    let (chunk, size) = (array.chunk, tracer.schema.types[array.ty].size);
    let (objects, room) = (tracer.packed(array.ty, 0), tracer.chunks.capacity(chunk) / size);
    let is_pointer = tracer.schema.types[array.ty].is_pointer();
    let (proposal, spare) = match extent(tracer, array, size) {
        Extent::Known { length, capacity } => {
            let proposal =
                Proposal::new(objects, Evidence::Length, length, capacity.unwrap_or(0) * size);
            if let Some(capacity) = capacity
                && let Some(start) = ring_start(tracer, array, (length, capacity))
            {
                return claim_ring(tracer, array, proposal, (start, capacity));
            }
            (proposal, capacity.unwrap_or(room) - length)
        }
        Extent::AtMost(count) => {
            (Proposal::new(objects, Evidence::Length, count, count * size).as_bound(), 0)
        }
        Extent::Unknown if is_one_object(tracer, array, size) && !is_pointer => {
            (Proposal::new(objects, Evidence::Pointer, 1, size), 0)
        }
        // What follows a lone record is its own data, or the rest of a record that it starts.
        Extent::Unknown
            if !is_pointer
                && judge_at(tracer, array.ty, tracer.chunks.address(chunk) + size).faults > 0 =>
        {
            (Proposal::new(objects, Evidence::LargerChunk, 1, 0), 0)
        }
        Extent::Unknown => (Proposal::new(objects, Evidence::LargerChunk, room, 0).as_bound(), 0),
    };
    if tracer.propose(chunk, array.via, proposal) && spare > 0 {
        scan_spare(tracer, array, proposal.count, spare);
    }
}

/// malloc now and then gives more than usual, but not to most of one edge's objects.
fn is_one_object(tracer: &Tracer<'_>, array: &Pending, size: u64) -> bool {
    let agreement = &tracer.agenda.arrays.agreements[&array.via.edge];
    let all = agreement.chunks.max(tracer.sink.history(array.via.edge, false).sound.into());
    let is_usual = agreement.roomy * 2 <= all || !tracer.chunks.is_roomy(array.chunk, size);
    tracer.chunks.fills(array.chunk, size) && is_usual
}

fn ring_start(tracer: &Tracer<'_>, array: &Pending, (length, capacity): (u64, u64)) -> Option<u64> {
    let siblings = &tracer.schema.edge(array.via.edge).siblings;
    let index = siblings.iter().position(|sibling| sibling.meaning == Meaning::Start)?;
    Some(array.values[index].into())
        .filter(|start| length < capacity && (1..capacity).contains(start))
}

fn claim_ring(
    tracer: &mut Tracer<'_>,
    array: &Pending,
    proposal: Proposal,
    (start, capacity): (u64, u64),
) {
    let slots = (0..proposal.count).map(|index| ((start + index) % capacity) as u32).collect();
    tracer.propose_slots(array.chunk, array.via, proposal, slots);
    scan_spare(tracer, array, 0, capacity);
}

/// A hash table keeps its elements anywhere in its capacity, and a ring may run the other way.
fn scan_spare(tracer: &mut Tracer<'_>, array: &Pending, first: u64, count: u64) {
    let address = tracer.chunks.address(array.chunk) + first * tracer.schema.types[array.ty].size;
    let holder =
        tracer.sink.claim_on(array.chunk).view().map(|_| tracer.sink.claim_on(array.chunk).holder);
    if let Some(holder) = holder {
        speculative::defer(tracer, Some(address), array.ty, count, holder);
    }
}

fn extent(tracer: &Tracer<'_>, array: &Pending, size: u64) -> Extent {
    let agreement = tracer.agenda.arrays.agreements[&array.via.edge];
    let room = tracer.chunks.capacity(array.chunk) / size;
    let siblings = &tracer.schema.edge(array.via.edge).siblings;
    let value = |index: usize| u64::from(array.values[index]);
    // A few pointers may be stale, and so disagree with the right length.
    let fits = |&index: &usize| {
        let is_element_size =
            siblings[index].meaning == Meaning::Size && value(index) == size && siblings.len() > 1;
        value(index) <= room
            && agreement.exceeded[index] * 50 <= agreement.chunks
            && !is_element_size
    };
    let fitting = || (0..siblings.len()).filter(fits);
    let filler = fitting().find(|&index| {
        (agreement.telling > 0
            || siblings[index].is_named_after
            || siblings[index].meaning == Meaning::Capacity)
            && agreement.filled[index] * 10 >= agreement.chunks * 9
            && array_fills(tracer, array.chunk, size, value(index))
    });
    let is_length =
        |index: usize| matches!(siblings[index].meaning, Meaning::Length | Meaning::Size);
    let Some(filler) = filler else {
        let named = fitting().find(|&index| siblings[index].is_named_after && is_length(index));
        return named.map_or(Extent::Unknown, |index| Extent::Known {
            length: value(index),
            capacity: None,
        });
    };

    let (capacity, meaning) = (value(filler), siblings[filler].meaning);
    let is_other = |index: usize| {
        index != filler
            && (siblings[index].is_named_after
                || !siblings[filler].is_named_after
                || meaning != Meaning::Length)
    };
    // The capacity may fill the chunk as well as a length that is just short of it.
    let capacity = fitting()
        .filter(|&index| {
            siblings[index].meaning == Meaning::Capacity
                && array_fills(tracer, array.chunk, size, value(index))
        })
        .fold(capacity, |most, index| most.max(value(index)));
    let lengths = || {
        fitting().filter(|&index| is_other(index) && is_length(index) && value(index) <= capacity)
    };
    let is_any_smaller = fitting().any(|index| is_other(index) && value(index) < value(filler));
    let is_length_smaller = lengths()
        .any(|index| value(index) < value(filler) && siblings[index].meaning == Meaning::Length);
    let known = |index: usize| Extent::Known { length: value(index), capacity: Some(capacity) };
    // Beside a ring's start, a length that fills the chunk may be that of the whole ring.
    let may_be_ring = siblings.iter().any(|sibling| sibling.meaning == Meaning::Start)
        && siblings.iter().all(|sibling| sibling.meaning != Meaning::Capacity)
        && !siblings[filler].is_named_after;
    match (meaning, lengths().next()) {
        (Meaning::Length, _) if !is_length_smaller && !may_be_ring => known(filler),
        (Meaning::Length, _) => Extent::AtMost(value(filler)),
        (_, Some(length))
            if siblings[length].is_named_after
                || siblings[length].is_plain && lengths().count() == 1 =>
        {
            known(length)
        }
        // Another pointer beside it may mark how much is in use, as a stack's top does.
        (Meaning::Size | Meaning::Unknown, None)
            if !is_any_smaller && !tracer.schema.edge(array.via.edge).has_twin =>
        {
            known(filler)
        }
        _ => Extent::AtMost(capacity),
    }
}
