//! How well one object passes for a candidate: by its size, its contents and what follows it.

use std::rc::Rc;

use slabfit_binary::program::TypeId;

use super::candidates::has_trailer;
use super::search::Candidate;
use crate::graph::Object;
use crate::schema::probe::{Check, Pointee};
use crate::schema::siblings::Meaning;
use crate::schema::{Descriptor, Tail, records};
use crate::typing::plausibility::{FAULT, Judge, MISFIT, Verdict, points, text_length};
use crate::typing::pools::MIN_POOL_SIZE;
use crate::typing::tracer::Tracer;

/// What it costs a type if its chunk is larger than the allocator would usually have given it.
const ROOMINESS: f32 = -2.0;
/// What it costs if the pointer must carry a tag to lead to it.
const UNALIGNED: f32 = -1.5;

/// A candidate, with all that a thread needs to judge objects by it.
pub(super) struct Fitting<'c> {
    pub(super) candidate: &'c Candidate,
    tail: Option<&'c Tail>,
    is_pooled: bool,
}

/// Loads what judging these objects takes. A candidate with a flexible array needs its descriptor.
pub(super) fn prepare(
    tracer: &mut Tracer<'_>,
    candidate: &Candidate,
    addresses: &[u64],
) -> Option<Rc<Descriptor>> {
    let (chunks, schema) = (tracer.chunks, &mut tracer.schema);
    schema.prepare_probe(candidate.ty);
    for address in addresses.iter().filter(|_| candidate.is_tagged) {
        let tag = chunks.object_at(address.wrapping_sub(candidate.shift)).unsigned(0, 4);
        schema.libraries.tagged_type(&mut schema.types, tag);
    }
    let descriptor = candidate.tail_offset.map(|_| schema.descriptor(candidate.ty))?;
    descriptor.tail.iter().for_each(|tail| schema.prepare_probe(tail.element));
    Some(descriptor)
}

impl<'c> Fitting<'c> {
    /// `prepared` is what [`prepare`] gave.
    pub(super) fn new(
        candidate: &'c Candidate,
        prepared: Option<&'c Descriptor>,
        is_pooled: bool,
    ) -> Self {
        Self { candidate, tail: prepared.and_then(|it| it.tail.as_ref()), is_pooled }
    }

    /// With `ends_at_fault`, a verdict with a fault says nothing else.
    pub(super) fn judge(&self, judge: Judge<'_, '_>, address: u64, ends_at_fault: bool) -> Verdict {
        let Self { candidate, tail, is_pooled } = *self;
        let (chunks, types, ty) = (judge.chunks, judge.types, candidate.ty);
        let Some((chunk, start)) = chunks.around(address.wrapping_sub(candidate.shift)) else {
            return FAULT;
        };
        let (object, size) = (chunks.content(chunk).from(start), types[ty].size);
        let has_trailer = candidate.has_trailer && has_trailer(object, size);
        let hinted = judge.hints.size_of(types[ty].identity, chunks.image, object);
        let is_as_hinted =
            hinted.is_some_and(|(bytes, _)| chunks.fills(chunk, bytes.saturating_add(start)));
        let has_size = is_as_hinted
            || is_pooled && size <= object.bytes.len() as u64
            || chunks.fills(chunk, start + size);
        if !has_size && !has_trailer && candidate.tail_offset.is_none() {
            return FAULT;
        }
        let mut verdict = if ends_at_fault {
            judge.until_fault(ty, object.bytes)
        } else {
            judge.bytes(ty, object.bytes)
        };
        if verdict.faults > 0 {
            return verdict;
        }
        verdict += judge_self_pointers(judge, ty, object);
        // A string or a vector is often known by its elements, which follow its header.
        if candidate.shift > 0 && candidate.tail_offset == Some(candidate.shift) {
            verdict += Verdict::worth(points::ADDRESS);
        } else if !candidate.shift.is_multiple_of(8) {
            verdict += Verdict::worth(UNALIGNED);
        }
        if is_as_hinted {
            verdict += Verdict::worth(points::FITTING);
        } else if has_trailer {
            verdict += Verdict::worth(points::ADDRESS);
        } else if candidate.tail_offset.is_some() && !is_pooled {
            verdict += judge_tail(
                judge,
                (tail, size),
                (chunk, start),
                chunks.is_usual(chunk, start + size),
            );
        } else if !is_pooled && chunks.is_roomy(chunk, start + size) && size % 64 != 0 {
            verdict += Verdict::worth(ROOMINESS);
        }

        if candidate.is_tagged {
            verdict += match judge.libraries.known_tagged_type(object.unsigned(0, 4)) {
                Some(tagged) if !has_trailer && records::has_part(types, ty, 0, tagged) => {
                    // The first few tags are also the commonest counts.
                    Verdict::worth(if object.unsigned(0, 4) < 32 { 0.0 } else { points::KNOWN })
                }
                _ => FAULT,
            };
        }
        verdict
    }
}

/// A pointer to one of the object's own members, of just its type, is as good as one to a known object.
fn judge_self_pointers(judge: Judge<'_, '_>, ty: TypeId, object: Object<'_>) -> Verdict {
    let (probe, types) = (judge.probe(ty), judge.types);
    let is_own = |(offset, check): &&(u64, Check)| {
        let within = object.word(*offset).wrapping_sub(object.address.unwrap_or(0));
        matches!(check, Check::Pointer(Pointee::Record { ty: part, .. }) if (8..types[ty].size).contains(&within) && records::has_part(types, ty, within, *part))
    };
    Verdict::worth(probe.iter().filter(is_own).count() as f32 * (points::KNOWN - points::ADDRESS))
}

/// A flexible array fits any chunk, so it must show that it explains this one.
fn judge_tail(
    judge: Judge<'_, '_>,
    (tail, size): (Option<&Tail>, u64),
    (chunk, start): (u32, u64),
    has_size: bool,
) -> Verdict {
    let chunks = judge.chunks;
    let object = chunks.content(chunk).from(start);
    let Some(tail) = tail.filter(|it| it.offset <= object.bytes.len() as u64) else {
        return FAULT;
    };
    let fills = |length: u64| chunks.fills(chunk, length.saturating_add(start));
    let lengths = tail.siblings.iter().filter(|it| !it.is_exponent()).filter_map(|sibling| {
        let bytes = sibling.value(object, 1).checked_mul(tail.stride).filter(|&it| it > 0)?;
        let starts = [tail.offset, size, size + tail.stride];
        let points =
            if sibling.meaning < Meaning::Start { points::FITTING } else { points::ADDRESS };
        starts.iter().any(|at| fills(at.saturating_add(bytes))).then_some(points)
    });
    let mut verdict = Verdict::worth(lengths.fold(0.0, f32::max));
    let data = object.from(tail.offset).bytes;
    // Any buffer has room for a long array, and its first element may make sense by chance.
    let is_any_buffer =
        verdict.points == 0.0 && !tail.pointers.is_empty() && data.len() as u64 >= MIN_POOL_SIZE;
    if tail.pointers.is_empty() {
        let text = text_length(chunks, data).filter(|&it| {
            tail.stride == 1 && it >= 2 && chunks.nearly_fills(chunk, start + tail.offset + it + 1)
        });
        let aligned = object.from(tail.offset.next_multiple_of(8)).bytes;
        verdict += match text {
            Some(_) => Verdict::worth(points::TEXT),
            None if !has_size && chunks.named_in(&aligned[..aligned.len().min(64)]).count() > 0 => {
                MISFIT
            }
            None => Verdict::default(),
        };
    } else if !tail.is_old_style || !has_size {
        let mut elements = data.chunks_exact(tail.stride as usize).skip(tail.is_old_style.into());
        // What the allocator has added may hold anything.
        let first = elements.next().map(|it| judge.bytes(tail.element, it)).unwrap_or_default();
        // And any address will do for a `void *`.
        let is_idle = has_size && first.faults + first.misfits > 0
            || first.faults + first.misfits == 0 && judge.types[tail.element].name == "void *";
        verdict += if is_idle { Verdict::default() } else { first };
    }
    verdict.points = if is_any_buffer { verdict.points.min(0.0) } else { verdict.points };
    verdict += if verdict.points <= 0.0 && !has_size { MISFIT } else { Verdict::default() };
    verdict
}
