//! Finds the length of a C array among the integers beside its pointer.
//!
//! A name only nominates an integer. It is believed when, over all the objects that have this
//! pointer, it keeps agreeing with the size of the chunk.

use foldhash::HashMap;
use slabfit_binary::program::{Shape, TypeId, Types};

use super::pointers::{may_be_header, propose_or_guess};
use super::populations::{Lead, fallback};
use super::speculative;
use crate::graph::{Object, Requests};
use crate::schema::siblings::{MAX_SIBLINGS, Meaning};
use crate::typing::claims::{Count, Evidence, Proposal, Via};
use crate::typing::plausibility::{SAMPLE_SIZE, sample_of};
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
    /// Those in which its value is more than one, and no more than fit.
    several: [u64; MAX_SIBLINGS],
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
    let (mut values, size) = ([0; MAX_SIBLINGS], tracer.size_of(ty));
    let (chunks, siblings) = (tracer.chunks, &tracer.schema.edge(via.edge).siblings);
    let requests = chunks.requests(chunk);
    let (room, is_telling) = (chunks.capacity(chunk) / size, !requests.contains(size));
    let agreement = tracer.agenda.arrays.agreements.entry(via.edge).or_default();
    agreement.roomy += u64::from(!is_telling && chunks.is_roomy(chunk, size));
    agreement.chunks += 1;
    agreement.telling += u64::from(is_telling);
    for (index, sibling) in siblings.iter().enumerate().take(MAX_SIBLINGS) {
        values[index] = sibling.value(from, size).try_into().unwrap_or(u32::MAX);
        let value = u64::from(values[index]);
        agreement.several[index] += u64::from((2..=room).contains(&value));
        agreement.filled[index] += u64::from(array_fills(requests, size, value));
        agreement.exceeded[index] += u64::from(value > room);
    }
    tracer.sink.pass.findings += 1;
    tracer.agenda.arrays.pending.push(Pending { chunk, via, ty, values });
}

/// The length of an array that shares its chunk with the object that points to it, or else one.
pub(super) fn after_owner(
    tracer: &Tracer<'_>,
    size: u64,
    (chunk, offset): (u32, u64),
    via: Via,
    from: Object<'_>,
) -> u64 {
    let is_own =
        from.address.and_then(|it| tracer.chunks.around(it)).is_some_and(|it| it.0 == chunk);
    let room = (tracer.chunks.capacity(chunk) - offset) / size.max(1);
    let mut siblings = tracer.schema.edge(via.edge).siblings.iter();
    let length = siblings.find(|it| is_own && it.is_named_after && it.meaning == Meaning::Length);
    length.map(|it| it.value(from, size)).filter(|&length| length <= room).unwrap_or(1)
}

/// Arrays often end in one more element, as a sentinel.
#[inline]
fn array_fills(requests: Requests, size: u64, count: u64) -> bool {
    let bytes = count.saturating_mul(size);
    requests.contains(bytes) || count > 1 && requests.contains(bytes.saturating_add(size))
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
    let (chunk, size) = (array.chunk, tracer.size_of(array.ty));
    let (objects, room) = (tracer.packed(array.ty, 0), tracer.chunks.capacity(chunk) / size);
    let at_most = |count: u64| {
        Proposal::new(objects, Evidence::Length, count, count * size).counted(Count::AtMost)
    };
    let needs_name = may_be_header(tracer, chunk, array.ty);
    let extent = extent(tracer, array, size, needs_name);
    if let Extent::Known { length, capacity: Some(capacity) } = extent
        && let Some(start) = ring_start(tracer, array, (length, capacity))
    {
        let proposal = Proposal::new(objects, Evidence::Length, length, capacity * size);
        let slots = (0..length).map(|index| ((start + index) % capacity) as u32).collect();
        tracer.propose_slots(chunk, array.via, proposal, slots);
        return scan_spare(tracer, array, 0, capacity);
    }
    let (proposal, spare) = match extent {
        Extent::Known { length, capacity: Some(capacity) }
            if is_scattered(tracer, array, (length, capacity)) =>
        {
            (at_most(capacity), 0)
        }
        Extent::Known { length, capacity } => {
            // A stack's top is the index either of its last element or of the next.
            let may_have_one_more = length < capacity.unwrap_or(room)
                && tracer.schema.edge(array.via.edge).siblings.iter().any(|it| it.is_top)
                && !is_blank(element(tracer, array, length));
            let length = length + u64::from(may_have_one_more);
            let proposal =
                Proposal::new(objects, Evidence::Length, length, capacity.unwrap_or(0) * size);
            let proposal = if may_have_one_more {
                proposal.counted(Count::AtMost)
            } else if may_go_on(tracer, array, length, capacity.unwrap_or(length)) {
                proposal.counted(Count::AtLeast)
            } else {
                proposal
            };
            (proposal, capacity.unwrap_or(room) - length)
        }
        Extent::AtMost(count) => (at_most(count), 0),
        Extent::Unknown => return settle_unknown(tracer, array),
    };
    if tracer.propose(chunk, array.via, proposal) && spare > 0 {
        scan_spare(tracer, array, proposal.count, spare);
    }
}

/// Whether the structs beyond a length may be more than spare room or a sentinel.
fn may_go_on(tracer: &Tracer<'_>, array: &Pending, length: u64, capacity: u64) -> bool {
    let (size, requests) = (tracer.size_of(array.ty), tracer.chunks.requests(array.chunk));
    let siblings = &tracer.schema.edge(array.via.edge).siblings;
    let any_with = |meaning: Meaning, is_it: &dyn Fn(u64) -> bool| {
        siblings
            .iter()
            .zip(array.values)
            .any(|(it, value)| it.meaning == meaning && is_it(value.into()))
    };
    let is_used = |index: u64| !is_blank(element(tracer, array, index));
    if !tracer.schema.types[array.ty].is_record()
        || any_with(Meaning::Capacity, &|it| it == capacity)
    {
        false
    } else if length < capacity {
        // A `size` may count the elements, and the length beside it something else.
        is_used(capacity - 1)
    } else {
        // The length may be the last index, or that of another array.
        !tracer.chunks.is_usual(array.chunk, length * size)
            && requests.contains((length + 1) * size)
            && (is_used(length) || any_with(Meaning::Length, &|it| it == length + 1))
    }
}

fn element<'a>(tracer: &Tracer<'a>, array: &Pending, index: u64) -> &'a [u8] {
    let (content, size) = (tracer.chunks.content(array.chunk), tracer.size_of(array.ty));
    content.from(index * size).bytes.get(..size as usize).unwrap_or_default()
}

fn is_blank(element: &[u8]) -> bool {
    element.iter().all(|&byte| byte == 0)
}

/// Whether most of so many structs are blank, so that they may be the slots of a table or a queue.
fn is_mostly_blank(tracer: &Tracer<'_>, array: &Pending, count: u64) -> bool {
    let blank = sample_of(count as usize).filter(|&it| is_blank(element(tracer, array, it as u64)));
    tracer.schema.types[array.ty].is_record()
        && blank.count() * 2 > (count as usize).min(SAMPLE_SIZE)
}

/// Whether there are unused elements within the length and used ones past it, as in a hash table
/// whose count is of something else.
fn is_scattered(tracer: &Tracer<'_>, array: &Pending, (length, capacity): (u64, u64)) -> bool {
    let (content, size) = (tracer.chunks.content(array.chunk).bytes, tracer.size_of(array.ty));
    let elements = || content.chunks_exact(size as usize).take(capacity as usize);
    length < capacity
        && elements().take(length as usize).any(is_blank)
        && elements().take(length as usize).any(|it| !is_blank(it))
        && elements().skip(length as usize).any(|it| tracer.chunks.named_in(it).next().is_some())
}

fn settle_unknown(tracer: &mut Tracer<'_>, array: &Pending) {
    let (chunk, via, size) = (array.chunk, array.via, tracer.size_of(array.ty));
    let objects = tracer.packed(array.ty, 0);
    if is_one_object(tracer, array, size) {
        // The smallest chunk has room for a few small objects, and its size cannot tell how many.
        let agreement = &tracer.agenda.arrays.agreements[&via.edge];
        let is_length = |&index: &usize| {
            agreement.exceeded[index] == 0
                && agreement.several[index] >= 8
                && array.values[index] > 0
        };
        let siblings = &tracer.schema.edge(via.edge).siblings;
        let count = (0..siblings.len())
            .filter(|&it| !siblings[it].is_exponent())
            .find(is_length)
            .map_or(1, |it| array.values[it].into());
        let may_be_array =
            [size, 2 * size].iter().all(|&bytes| tracer.chunks.is_usual(chunk, bytes));
        let proposal = match may_be_array {
            true => Proposal::new(objects, Evidence::Pointer, count, 0).counted(Count::Open),
            false => Proposal::new(objects, Evidence::Pointer, 1, size),
        };
        return propose_or_guess(tracer, chunk, via, proposal);
    }
    let lead = Lead { chunk, selector: 0, offset: 0, via, declared: Some(array.ty) };
    let is_explained = match tracer.schema.types[array.ty].shape {
        Shape::Pointer { .. } => fallback::propose_array(tracer, array.ty, &lead, 1),
        _ => array.ty == Types::CHAR && fallback::propose_text(tracer, &lead),
    };
    if !is_explained {
        propose_or_guess(tracer, chunk, via, Proposal::new(objects, Evidence::LargerChunk, 1, 0));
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

/// A hash table keeps its elements anywhere in its capacity, and a ring may run the other way.
fn scan_spare(tracer: &mut Tracer<'_>, array: &Pending, first: u64, count: u64) {
    let address = tracer.chunks.address(array.chunk) + first * tracer.schema.types[array.ty].size;
    let holder =
        tracer.sink.claim_on(array.chunk).view().map(|_| tracer.sink.claim_on(array.chunk).holder);
    if let Some(holder) = holder {
        speculative::defer(tracer, Some(address), array.ty, count, holder);
    }
}

/// With `needs_name`, a larger struct explains the chunk as well as an integer of no known meaning does.
fn extent(tracer: &Tracer<'_>, array: &Pending, size: u64, needs_name: bool) -> Extent {
    let agreement = &tracer.agenda.arrays.agreements[&array.via.edge];
    let (room, requests) =
        (tracer.chunks.capacity(array.chunk) / size, tracer.chunks.requests(array.chunk));
    let siblings = &tracer.schema.edge(array.via.edge).siblings;
    let value = |index: usize| u64::from(array.values[index]);
    // A few pointers may be stale, and so disagree with the right length.
    let fits = |index: usize| {
        let is_element_size =
            siblings[index].meaning == Meaning::Size && value(index) == size && siblings.len() > 1;
        value(index) <= room
            && agreement.exceeded[index] * 50 <= agreement.chunks
            && !is_element_size
            && !(needs_name && siblings[index].meaning == Meaning::Unknown)
    };
    let mut are_fitting = [false; MAX_SIBLINGS];
    (0..siblings.len()).for_each(|index| are_fitting[index] = fits(index));
    let fitting = || (0..siblings.len()).filter(|&index| are_fitting[index]);
    let filler = fitting().find(|&index| {
        (agreement.telling > 0
            || siblings[index].is_named_after
            || siblings[index].meaning == Meaning::Capacity)
            && agreement.filled[index] * 10 >= agreement.chunks * 9
            && array_fills(requests, size, value(index))
    });
    let is_length =
        |index: usize| matches!(siblings[index].meaning, Meaning::Length | Meaning::Size);
    let Some(filler) = filler else {
        // A length far short of the chunk leaves the rest unexplained.
        let named = fitting().find(|&index| {
            siblings[index].is_named_after
                && is_length(index)
                && (value(index) * 4 >= room || room <= 64)
        });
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
                && array_fills(requests, size, value(index))
        })
        .fold(capacity, |most, index| most.max(value(index)));
    let lengths = || {
        fitting().filter(|&index| is_other(index) && is_length(index) && value(index) <= capacity)
    };
    let is_any_smaller = fitting().any(|index| {
        is_other(index) && !siblings[index].is_exponent() && value(index) < value(filler)
    });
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
            if !is_any_smaller
                && !tracer.schema.edge(array.via.edge).has_twin
                && !siblings[filler].is_exponent()
                && !is_mostly_blank(tracer, array, value(filler)) =>
        {
            known(filler)
        }
        _ => Extent::AtMost(capacity),
    }
}
