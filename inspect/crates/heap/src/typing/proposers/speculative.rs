//! Memory that may or may not hold live objects: spare capacity, or what an interior pointer leads
//! to. It is scanned late, and so takes only the chunks that nothing better has claimed.

use foldhash::HashSet;
use slabfit_binary::program::{Field, Shape, TypeId, Types};

use crate::graph::Object;
use crate::schema::{records, siblings};
use crate::typing::claims::{Claim, Evidence, Proposal, Strength, Via};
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
    match within < types[objects.ty].size {
        true => is_storage(types, objects.ty, within, ty),
        false => claim.requested == 0 && view.strength != Strength::Owned,
    }
}

/// Whether a `block` may start with a pooled object of another type.
pub(in crate::typing) fn would_be_storage(tracer: &Tracer<'_>, block: TypeId, ty: TypeId) -> bool {
    is_storage(&tracer.schema.types, block, 0, ty)
}

/// A struct that is nearly all one array, of bytes or of the type, is a block of a pool.
fn is_storage(types: &Types<'_>, block: TypeId, offset: u64, ty: TypeId) -> bool {
    records::members_at(types, block, offset).any(|(member, _)| match types[member.ty].shape {
        Shape::Array { of, count: Some(16..) } => {
            types[member.ty].size * 4 >= types[block].size * 3
                && types[member.ty].size >= MIN_POOL_SIZE
                && (is_raw(types, of)
                    || types[ty].is_record() && records::has_part(types, of, 0, ty))
        }
        _ => false,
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
        let descriptor = tracer.schema.descriptor(run.ty);
        for address in (0..run.count).map(|index| run.address + index * descriptor.size) {
            let Some(bytes) = tracer.chunks.image.bytes(address, descriptor.size) else { break };
            if bytes.iter().any(|&byte| byte != 0) && judge(tracer, run.ty, bytes).faults == 0 {
                let object = Object { bytes, address: Some(address) };
                scan::object(tracer, &descriptor.pointers, object, run.holder);
            }
        }
    }
    !runs.is_empty() || !inside.is_empty()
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
