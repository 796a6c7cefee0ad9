//! Reads objects by their pointer maps, and hands each slot to its proposer.

use super::claims::{Count, Via};
use super::proposers::{containers, hinted, pointers, speculative, unions};
use super::sink::HAS_CHILDREN;
use super::tracer::Tracer;
use crate::graph::Object;
use crate::memory::{ReadAhead, touch};
use crate::schema::{PointerMap, Slot, Tail, siblings};

/// The starts of this many chunks are read together, before any is scanned.
const BATCH_SIZE: usize = 32;
const BYTES_READ_AHEAD: usize = 512;

/// Scans every chunk that has been claimed, and those that they lead to, nearest first.
pub(super) fn claimed_chunks(tracer: &mut Tracer<'_>) {
    let (chunks, mut ahead) = (tracer.chunks, ReadAhead::default());
    while !tracer.sink.pass.unscanned.is_empty() {
        let batch = tracer.sink.pass.unscanned.len().min(BATCH_SIZE);
        for &chunk in tracer.sink.pass.unscanned.iter().take(batch) {
            let content = chunks.content(chunk).bytes;
            ahead.visit(chunks.image, chunks.address(chunk));
            touch(&content[..content.len().min(BYTES_READ_AHEAD)]);
        }
        for _ in 0..batch {
            if let Some(next) = tracer.sink.pass.unscanned.pop_front() {
                chunk(tracer, next);
            }
        }
    }
}

fn chunk(tracer: &mut Tracer<'_>, chunk: u32) {
    let claim = tracer.sink.claim_on(chunk);
    let Some(kind) = tracer.sink.view_on(chunk).map(|view| view.kind) else { return };
    let (findings, holder) = (tracer.sink.pass.findings, claim.holder);
    for placement in [kind.objects].into_iter().chain(kind.beside) {
        let descriptor = tracer.schema.descriptor(placement.ty);
        if !descriptor.leads_on() {
            continue;
        }
        let (whole, map) = (tracer.chunks.content(chunk), &descriptor.pointers);
        let at = |slot: u64| whole.from(placement.offset + slot * placement.stride);
        if kind.is_sparse {
            for slot in tracer.sink.pass.slots.get(&chunk).cloned().unwrap_or_default() {
                object(tracer, map, at(slot.into()), holder);
            }
        } else if kind.count != Count::Exact && claim.count > 1 && placement.stride > 0 {
            // Only the first is sure to exist.
            object(tracer, map, at(0), holder);
            speculative::defer(
                tracer,
                at(1).address,
                placement.ty,
                u64::from(claim.count) - 1,
                holder,
            );
        } else if placement.stride > 0 {
            (0..claim.count.into()).for_each(|slot| object(tracer, map, at(slot), holder));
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
    (0..used).for_each(|index| object(tracer, &tail.pointers, element(index), holder));
    let room = elements_in(if length == 0 { owner.bytes.len() as u64 } else { length });
    speculative::defer(tracer, element(used).address, tail.element, room - used, holder);
}

/// `holder` is that of the object.
pub(super) fn object(tracer: &mut Tracer<'_>, map: &PointerMap, this: Object<'_>, holder: u32) {
    let image = tracer.chunks.image;
    for slot in map {
        match slot {
            &Slot::Pointer { offset, edge } => {
                let address = this.word(offset);
                if address != 0 {
                    pointers::follow(tracer, address, Via { holder, edge }, this);
                }
            }
            Slot::Hinted { offset, edge, record, hints } => {
                let via = Via { holder, edge: *edge };
                hinted::follow(tracer, this.word(*offset), via, this, (*record, hints));
            }
            Slot::Repeat { offset, record, count, stride, each } => {
                let fitting = (this.bytes.len() as u64).saturating_sub(*offset) / stride;
                let count = count.unsigned(image, this.from(*record)).unwrap_or(0);
                for index in 0..fitting.min(count) {
                    object(tracer, each, this.from(offset + index * stride), holder);
                }
            }
            Slot::Choice { record, tag, arms } => {
                let value = tag.unsigned(image, this.from(*record));
                let with = |wanted: Option<u64>| arms.iter().find(|(each, _)| *each == wanted);
                if let Some((_, arm)) = with(value).or_else(|| with(None)) {
                    object(tracer, arm, this, holder);
                }
            }
            Slot::Union(site) => unions::follow(tracer, site, this, holder),
            Slot::MaybeSet { offset, ty } => {
                speculative::defer(tracer, this.from(*offset).address, *ty, 1, holder);
            }
            Slot::VirtualBase { offset, entry, base } => {
                let distance = image.word(this.word(*offset).wrapping_sub(*entry));
                if let Some(distance) = distance.filter(|&bytes| bytes < this.bytes.len() as u64) {
                    object(tracer, base, this.from(offset + distance), holder);
                }
            }
            Slot::Container { offset, edge, container } => {
                containers::walk(
                    tracer,
                    container,
                    this.from(*offset),
                    Via { holder, edge: *edge },
                );
            }
        }
    }
}
