//! Memory that may or may not hold live objects: spare capacity, or what an interior pointer leads
//! to. It is scanned late, and so takes only the chunks that nothing better has claimed.

use std::ops::Range;

use foldhash::HashSet;
use slabfit_binary::program::{Field, Shape, TypeId, Types};

use crate::graph::Object;
use crate::schema::{records, siblings};
use crate::typing::batches::{BATCH_SIZE, judge_all};
use crate::typing::claims::{Claim, Evidence, Proposal, Strength, Via, View};
use crate::typing::plausibility::judge;
use crate::typing::pools::{MIN_POOL_SIZE, Part};
use crate::typing::tracer::Tracer;
use crate::typing::{Reason, scan};

#[derive(Default)]
pub(in crate::typing) struct Objects {
    runs: Vec<Run>,
    /// Each with its type, its pointer, and whether the type is sure.
    inside: Vec<((u32, u64), TypeId, Via, bool)>,
    seen: HashSet<(u64, TypeId)>,
    seen_inside: HashSet<(u64, TypeId)>,
    chunks_with_objects: HashSet<u32>,
}

impl Objects {
    pub(in crate::typing) fn has_objects_in(&self, chunk: u32) -> bool {
        self.chunks_with_objects.contains(&chunk)
    }
}

/// Objects side by side, which are not counted.
struct Run {
    address: u64,
    ty: TypeId,
    count: u64,
    holder: u32,
}

/// Queues `count` objects that may not be live.
pub(in crate::typing) fn defer(
    tracer: &mut Tracer<'_>,
    address: Option<u64>,
    ty: TypeId,
    count: u64,
    holder: u32,
) {
    if let Some(address) = address
        && count > 0
        && !tracer.schema.descriptor(ty).pointers.is_empty()
    {
        tracer.agenda.speculative.runs.push(Run { address, ty, count, holder });
    }
}

/// Queues an object that shares its chunk with others.
pub(super) fn defer_inside(
    tracer: &mut Tracer<'_>,
    ty: TypeId,
    place: (u32, u64),
    via: Via,
    is_sure: bool,
) {
    tracer.sink.pass.findings += 1;
    tracer.agenda.speculative.inside.push((place, ty, via, is_sure));
}

/// Whether the chunk's own type leaves this place free for another object: it is past the end, or in
/// storage that the program carves up.
pub(in crate::typing) fn is_vacant(
    tracer: &Tracer<'_>,
    chunk: u32,
    offset: u64,
    ty: TypeId,
) -> bool {
    let (types, claim) = (&tracer.schema.types, tracer.sink.claim_on(chunk));
    let Some(view) = tracer.sink.view_on(chunk) else { return true };
    let objects = view.kind.objects;
    if !types[objects.ty].is_record() {
        let is_buffer = is_raw(types, objects.ty)
            && types[ty].is_record()
            && tracer.chunks.capacity(chunk) >= MIN_POOL_SIZE;
        return view.kind.evidence == Evidence::LargerChunk || is_buffer;
    }
    let Some(within) = offset.checked_sub(objects.offset) else {
        return view.kind.evidence == Evidence::Frame;
    };
    if claim.count != 1 || view.kind.is_sparse || view.kind.evidence == Evidence::Length {
        let is_member = !records::is_same(types, objects.ty, ty)
            && records::has_part(types, objects.ty, within % objects.stride.max(1), ty);
        return view.kind.evidence == Evidence::Contents && types[ty].is_record() && !is_member;
    }
    let tail = records::flexible_array(types, objects.ty);
    if let Some(tail) = tail.filter(|tail| within >= tail.field.offset) {
        // An object of unknown length may be only the first in its chunk.
        return is_raw(types, tail.element)
            || claim.requested == 0 && records::is_same(types, objects.ty, ty);
    }
    // Old code gives a flexible array a few elements, as an obstack's block has.
    let is_in_last_bytes = || {
        let last = types[objects.ty].fields.last().filter(|last| last.offset <= within);
        last.is_some_and(
            |it| matches!(types[it.ty].shape, Shape::Array { of, .. } if is_raw(types, of)),
        )
    };
    match within < types[objects.ty].size {
        true if view.kind.evidence == Evidence::LargerChunk && is_in_last_bytes() => true,
        true => is_storage(types, objects.ty, within, ty),
        false => {
            // What seemed to be the allocator's rounding may be a small struct right after the first.
            let is_next =
                within == types[objects.ty].size && types[ty].is_record() && types[ty].size >= 16;
            (claim.requested == 0 || is_next) && view.strength != Strength::Owned
        }
    }
}

/// Whether a `block` may start with a pooled object of another type.
pub(in crate::typing) fn would_be_storage(tracer: &Tracer<'_>, block: TypeId, ty: TypeId) -> bool {
    is_storage(&tracer.schema.types, block, 0, ty)
}

/// The part of a chunk that a view says nothing about, or that is a pool's slots.
pub(in crate::typing) fn storage(types: &Types<'_>, view: &View) -> Option<Range<u64>> {
    /// A shorter array of bytes is padding or a name.
    const LEAST_SIZE: u64 = 16;
    let (objects, size) = (view.kind.objects, types[view.kind.objects.ty].size);
    let from = |start: u64| Some(objects.offset + start..u64::MAX);
    let tail =
        records::flexible_array(types, objects.ty).filter(|tail| is_raw(types, tail.element));
    let is_bytes = |ty: TypeId| match types[ty].shape {
        Shape::Array { of, .. } => types[of].size == 1 && types[ty].size >= LEAST_SIZE,
        _ => types[ty].is_record() && is_raw(types, ty) && types[ty].size >= LEAST_SIZE,
    };
    let bytes_at = |offset: u64| {
        let (member, within) =
            records::members_at(types, objects.ty, offset).find(|it| is_bytes(it.0.ty))?;
        let start = objects.offset + offset - within;
        Some(start..start + types[member.ty].size)
    };
    match (view.kind.evidence, tail) {
        (Evidence::Text, _) => None,
        (Evidence::Trailer, _) => from(size),
        (Evidence::Pointer, _) if !types[objects.ty].is_record() => None,
        _ if is_raw(types, objects.ty) => from(0),
        (_, Some(tail)) => from(tail.field.offset),
        _ => match slots_at(types, objects.ty, size / 2) {
            Some((_, within)) => from(size / 2 - within),
            None => bytes_at(size / 2).or_else(|| bytes_at(size.checked_sub(LEAST_SIZE)?)),
        },
    }
}

/// A struct that is nearly all one long array is a block of a pool. If this offset is in that array,
/// returns the type of its slots, and how far into it the offset is.
fn slots_at(types: &Types<'_>, block: TypeId, offset: u64) -> Option<(TypeId, u64)> {
    records::members_at(types, block, offset).find_map(|(member, within)| {
        let Shape::Array { of, count: Some(16..) } = types[member.ty].shape else { return None };
        let size = types[member.ty].size;
        (size * 4 >= types[block].size * 3 && size >= MIN_POOL_SIZE).then_some((of, within))
    })
}

/// Whether this offset is in a pool's slots of bytes, or of the type.
fn is_storage(types: &Types<'_>, block: TypeId, offset: u64, ty: TypeId) -> bool {
    slots_at(types, block, offset).is_some_and(|(slot, _)| {
        is_raw(types, slot) || types[ty].is_record() && records::has_part(types, slot, 0, ty)
    })
}

/// A pool's slot is an integer, or a union of bytes and a link for the free list.
fn is_raw(types: &Types<'_>, id: TypeId) -> bool {
    let is_bytes =
        |arm: &Field| matches!(types[arm.ty].shape, Shape::Array { of, .. } if types[of].size == 1);
    match types[id].shape {
        Shape::Union => types[id].fields.iter().any(is_bytes),
        ref shape => matches!(shape, Shape::Integer { .. }),
    }
}

/// Returns whether any were pending.
pub(super) fn settle(tracer: &mut Tracer<'_>) -> bool {
    let runs = std::mem::take(&mut tracer.agenda.speculative.runs);
    let inside = std::mem::take(&mut tracer.agenda.speculative.inside);
    for &(place, ty, via, is_sure) in &inside {
        if is_vacant(tracer, place.0, place.1, ty) {
            add_part(tracer, ty, place, via, is_sure);
        }
    }
    for run in &runs {
        if !tracer
            .agenda
            .speculative
            .seen
            .insert((run.address, tracer.schema.types[run.ty].identity))
        {
            continue;
        }
        scan_run(tracer, run);
    }
    !runs.is_empty() || !inside.is_empty()
}

/// Scans those objects of a run that can have its type.
fn scan_run(tracer: &mut Tracer<'_>, run: &Run) {
    let (chunks, descriptor) = (tracer.chunks, tracer.schema.descriptor(run.ty));
    let size = descriptor.size;
    let at = |address: u64| {
        Some(Object { bytes: chunks.image.bytes(address, size)?, address: Some(address) })
    };
    let mut in_use = (0..run.count)
        .map_while(|index| at(run.address + index * size))
        .filter(|object| object.bytes.iter().any(|&byte| byte != 0))
        .filter_map(|object| object.address)
        .peekable();
    while in_use.peek().is_some() {
        tracer.schema.prepare_probe(run.ty);
        let mut batch: Vec<u64> = in_use.by_ref().take(BATCH_SIZE).collect();
        let mut verdicts = judge_all(tracer, &batch, &|judge, index| {
            at(batch[index]).is_some_and(|object| judge.may_be(run.ty, object))
        })
        .into_iter();
        batch.retain(|_| verdicts.next() == Some(true));
        let object = |index: usize| at(batch[index]).unwrap_or_default();
        scan::objects(tracer, (&descriptor.pointers, size), batch.len(), &object, run.holder);
    }
}

fn add_part(
    tracer: &mut Tracer<'_>,
    ty: TypeId,
    (chunk, offset): (u32, u64),
    via: Via,
    is_sure: bool,
) {
    let object = tracer.chunks.content(chunk).from(offset);
    let key = (tracer.chunks.address(chunk) + offset, tracer.schema.types[ty].identity);
    if !tracer.agenda.speculative.seen_inside.insert(key) {
        return;
    }
    let descriptor = tracer.schema.descriptor(ty);
    let is_record = tracer.schema.types[ty].is_record();
    // One member that was never set must not hide an object whose others make sense.
    let verdict = judge(tracer, ty, object.bytes);
    if verdict.faults > verdict.hits / 2 {
        return tracer.sink.note_stale(via.edge);
    }
    let proposal = Proposal::new(tracer.packed(ty, 0), Evidence::Pool, 1, 0);
    let (view, holder) = tracer.sink.tables.intern(&tracer.schema, (via, true, proposal.kind));
    let claim = Claim::new(view, holder, &proposal);
    tracer.sink.note_sound(claim);
    tracer.sink.pass.parts.push(Part {
        chunk,
        offset,
        bytes: descriptor.size,
        claim,
        doubt: (!is_sure).then_some(Reason::WeakInference),
    });
    tracer.agenda.speculative.chunks_with_objects.extend(is_record.then_some(chunk));
    scan::object(tracer, &descriptor.pointers, object, holder);
    if let Some(tail) = descriptor.tail.as_ref().filter(|tail| !tail.pointers.is_empty()) {
        let length =
            Some(siblings::least_length(&tail.siblings, object)).filter(|&it| it != u64::MAX);
        let elements =
            (0..length.unwrap_or(1)).map(|index| object.from(tail.offset + index * tail.stride));
        for element in elements.take_while(|it| !it.bytes.is_empty()) {
            defer(tracer, element.address, tail.element, 1, holder);
        }
    }
}
