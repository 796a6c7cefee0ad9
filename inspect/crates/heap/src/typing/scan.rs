//! Scans the chunks that have been claimed, and hands each step in them to its proposer.

use std::ops::Range;
use std::rc::Rc;

use super::batches::{BATCH_SIZE, BLOCK_SIZE, IN_FLIGHT, read_then_write};
use super::claims::{Claim, Count, Via};
use super::proposers::{containers, hinted, pointers, speculative, unions};
use super::sink::HAS_CHILDREN;
use super::steps::{self, Step};
use super::tracer::Tracer;
use crate::graph::{Object, Target};
use crate::memory::{ReadAhead, touch};
use crate::schema::siblings::{self, Meaning};
use crate::schema::{Descriptor, Slot, Tail};

const BYTES_READ_AHEAD: usize = 512;
/// The most chunks that are taken from the queue at once.
const MAX_WAVE: usize = 32 * BATCH_SIZE;
/// The steps of a larger object are not kept, since they may be many times its size.
const MAX_KEPT_SIZE: u64 = 1024;

type Found<'m, 'b> = (Step<'m>, Object<'b>);

/// Scans every chunk that has been claimed, and those that they lead to, nearest first.
pub(super) fn claimed_chunks(tracer: &mut Tracer<'_>) {
    let (chunks, mut ahead) = (tracer.chunks, ReadAhead::default());
    while let waiting @ 1.. = tracer.sink.pass.unscanned.len() {
        if waiting > BLOCK_SIZE {
            wave(tracer, waiting.min(MAX_WAVE));
            continue;
        }
        for &chunk in tracer.sink.pass.unscanned.iter().take(IN_FLIGHT) {
            ahead.visit(chunks.image, chunks.address(chunk));
            touch_start(chunks.content(chunk));
        }
        for _ in 0..waiting.min(IN_FLIGHT) {
            if let Some(next) = tracer.sink.pass.unscanned.pop_front() {
                chunk(tracer, next, None);
            }
        }
    }
}

fn touch_start(object: Object<'_>) {
    touch(&object.bytes[..object.bytes.len().min(BYTES_READ_AHEAD)]);
}

/// Scans so many chunks of the queue, while other threads read the next ones.
fn wave(tracer: &mut Tracer<'_>, count: usize) {
    let (chunks, sink) = (tracer.chunks, &mut tracer.sink);
    let queued: Vec<u32> = sink.pass.unscanned.drain(..count).collect();
    let claims: Vec<Claim> = queued.iter().map(|&chunk| sink.claim_on(chunk)).collect();
    // For each view whose chunks start with a small object, its descriptor and its offset.
    let mut descriptors: foldhash::HashMap<usize, Option<(Rc<Descriptor>, u64)>> =
        Default::default();
    for view in claims.chunk_by(|a, b| a.view() == b.view()).filter_map(|run| run[0].view()) {
        descriptors.entry(view).or_insert_with(|| {
            let kind = sink.tables.views[view].kind;
            let descriptor = tracer.schema.descriptor(kind.objects.ty);
            (descriptor.size <= MAX_KEPT_SIZE).then_some((descriptor, kind.objects.offset))
        });
    }
    let maps: foldhash::HashMap<usize, (&[Slot], u64)> = descriptors
        .iter()
        .filter_map(|(&view, it)| Some((view, it.as_ref().map(|it| (&it.0.pointers[..], it.1))?)))
        .collect();
    let read = |block: Range<usize>| {
        let (mut found, mut ranges) = (Vec::with_capacity(4 * block.len()), Vec::new());
        for index in block.clone() {
            if index.is_multiple_of(IN_FLIGHT) {
                let next = queued[index..block.end].iter().take(IN_FLIGHT);
                next.for_each(|&chunk| touch_start(chunks.content(chunk)));
            }
            let map = claims[index].view().and_then(|view| maps.get(&view));
            ranges.push(map.map(|&(map, offset)| {
                let (start, first) = (found.len(), chunks.content(queued[index]).from(offset));
                steps::read(chunks, map, first, &mut |step, this| found.push((step, this)));
                start..found.len()
            }));
        }
        (found, ranges)
    };
    read_then_write(count, &read, &mut |block, (found, ranges)| {
        touch_targets(tracer, &found);
        for (index, range) in block.zip(ranges) {
            let is_current = tracer.sink.claim_on(queued[index]).view() == claims[index].view();
            chunk(tracer, queued[index], range.filter(|_| is_current).map(|range| &found[range]));
        }
    });
}

/// Fetches what is known of the chunks that these steps lead to, all at once.
fn touch_targets(tracer: &Tracer<'_>, found: &[Found<'_, '_>]) {
    for (step, _) in found {
        if let Step::Pointer {
            target: Target::Start(chunk) | Target::Inside(chunk, _), edge, ..
        } = *step
        {
            match tracer.schema.is_read_through(edge) {
                true => tracer.touch_content(chunk),
                false => tracer.touch(chunk),
            }
        }
    }
}

/// `first` has the steps of its first object, if they have been read.
fn chunk(tracer: &mut Tracer<'_>, chunk: u32, mut first: Option<&[Found<'_, '_>]>) {
    let claim = tracer.sink.claim_on(chunk);
    let Some(kind) = tracer.sink.view_on(chunk).map(|view| view.kind) else { return };
    let (findings, holder) = (tracer.sink.pass.findings, claim.holder);
    for placement in [kind.objects].into_iter().chain(kind.beside) {
        let (descriptor, first) = (tracer.schema.descriptor(placement.ty), first.take());
        if !descriptor.leads_on() {
            continue;
        }
        let (whole, map) = (tracer.chunks.content(chunk), &descriptor.pointers);
        let at = |slot: u64| whole.from(placement.offset + slot * placement.stride);
        if kind.is_sparse {
            let slots = tracer.sink.pass.slots.get(&chunk).cloned().unwrap_or_default();
            let listed = |index: usize| at(slots[index].into());
            objects(tracer, (map, descriptor.size), slots.len(), &listed, holder);
        } else if claim.count > 0 && placement.stride > 0 {
            match first {
                Some(found) => found.iter().for_each(|&found| take(tracer, found, holder)),
                None => object(tracer, map, at(0), holder),
            }
            let others = u64::from(claim.count) - 1;
            if others > 0 && kind.count == Count::Exact {
                let next = |index: usize| at(index as u64 + 1);
                objects(tracer, (map, descriptor.size), others as usize, &next, holder);
            } else if others > 0 {
                // Only the first is sure to exist.
                speculative::defer(tracer, at(1).address, placement.ty, others, holder);
            }
        }
        let tail =
            descriptor.tail.as_ref().filter(|it| !it.pointers.is_empty() && claim.count == 1);
        if let Some(tail) = tail {
            let length = u64::from(claim.requested).saturating_sub(placement.offset);
            flexible_array(tracer, tail, at(0), length, holder);
        }
    }
    if tracer.sink.pass.findings > findings {
        tracer.sink.mark(chunk, HAS_CHILDREN);
    }
}

/// `length` is that of the whole object, or zero if it is not known.
fn flexible_array(
    tracer: &mut Tracer<'_>,
    tail: &Tail,
    owner: Object<'_>,
    length: u64,
    holder: u32,
) {
    let elements_in = |bytes: u64| bytes.saturating_sub(tail.offset) / tail.stride;
    let used = elements_in(length).min(siblings::least_length(&tail.siblings, owner));
    let element = |index: u64| owner.from(tail.offset + index * tail.stride);
    objects(tracer, (&tail.pointers, tail.stride), used as usize, &|it| element(it as u64), holder);
    let room = elements_in(if length == 0 { owner.bytes.len() as u64 } else { length });
    speculative::defer(tracer, element(used).address, tail.element, room - used, holder);
}

/// Scans `count` objects of one type. `holder` is theirs.
pub(super) fn objects<'b>(
    tracer: &mut Tracer<'_>,
    (map, size): (&[Slot], u64),
    count: usize,
    at: &(dyn Fn(usize) -> Object<'b> + Sync),
    holder: u32,
) {
    if count < IN_FLIGHT || size > MAX_KEPT_SIZE {
        return (0..count).for_each(|index| object(tracer, map, at(index), holder));
    }
    let chunks = tracer.chunks;
    // A pointer with a length beside it may be to a longer array each time.
    let has_no_length = |edge: u32| {
        tracer.schema.edge(edge).siblings.iter().all(|it| it.meaning == Meaning::Unknown)
    };
    let only_pointer = match *map {
        [Slot::Pointer { offset, edge }] if has_no_length(edge) => Some(offset),
        _ => None,
    };
    let read = |block: Range<usize>| {
        let mut found: Vec<Found<'_, '_>> = Vec::with_capacity(block.len());
        for index in block {
            // An element that repeats the only pointer of the one before it says nothing new.
            if let Some((offset, (Step::Pointer { address, .. }, _))) =
                only_pointer.zip(found.last())
                && at(index).word(offset) == *address
            {
                continue;
            }
            steps::read(chunks, map, at(index), &mut |step, this| found.push((step, this)));
        }
        found
    };
    read_then_write(count, &read, &mut |_, found| {
        touch_targets(tracer, &found);
        found.into_iter().for_each(|found| take(tracer, found, holder));
    });
}

/// `holder` is that of the object.
pub(super) fn object(tracer: &mut Tracer<'_>, map: &[Slot], this: Object<'_>, holder: u32) {
    steps::read(tracer.chunks, map, this, &mut |step, this| take(tracer, (step, this), holder));
}

#[inline]
fn take(tracer: &mut Tracer<'_>, (step, this): Found<'_, '_>, holder: u32) {
    match step {
        Step::Pointer { edge, address, target } => {
            pointers::follow_to(tracer, (address, target), Via { holder, edge }, this);
        }
        Step::Union(site) => unions::defer(tracer, site, this, holder),
        Step::HintedArm(hint) => *tracer.sink.pass.hinted_objects.entry(hint).or_default() += 1,
        Step::Other(Slot::Hinted { offset, edge, record, hints }) => {
            let via = Via { holder, edge: *edge };
            hinted::follow(tracer, this.word(*offset), via, this, (*record, hints));
        }
        Step::Other(Slot::MaybeSet { offset, ty }) => {
            speculative::defer(tracer, this.from(*offset).address, *ty, 1, holder);
        }
        Step::Other(Slot::Container { offset, edge, container }) => {
            containers::walk(tracer, container, this.from(*offset), Via { holder, edge: *edge });
        }
        Step::Other(_) => {}
    }
}
