//! Pointers and objects that a hint describes.

use std::sync::Arc;

use super::pointers::{self, follow_plain, one_object};
use crate::graph::{Object, Target};
use crate::schema::{Descriptor, PointerHint, Role};
use crate::typing::claims::{Evidence, Proposal, Via};
use crate::typing::tables::ROOT;
use crate::typing::tracer::Tracer;

/// The hints are on the record at the offset `record` of the object that the pointer is in.
pub(in crate::typing) fn follow(
    tracer: &mut Tracer<'_>,
    address: u64,
    via: Via,
    from: Object<'_>,
    (record, hints): (u64, &[Arc<PointerHint>]),
) {
    let (chunks, record) = (tracer.chunks, from.from(record));
    if address == 0 {
        return;
    }
    let applies = |hint: &&Arc<PointerHint>| {
        hint.when.holds(chunks.image, record) && is_under(tracer, via.holder, &hint.under)
    };
    let Some(hint) = hints.iter().find(applies) else {
        if tracer.schema.types[tracer.schema.edge(via.edge).pointer].is_pointer() {
            pointers::follow(tracer, address, via, from);
        }
        return;
    };
    let pointee = match hint.ty {
        Some(ty) => tracer.schema.descriptor(ty),
        None => tracer.schema.pointee_of(via.edge),
    };
    let address = (address & hint.mask).wrapping_sub(hint.member_offset);
    let count = hint.count.as_ref().and_then(|count| count.unsigned(chunks.image, record));
    let target = chunks.target(address);
    let is_one = |chunk| {
        pointee.role == Role::Plain && pointee.tail.is_none() && chunks.fills(chunk, pointee.size)
    };
    let (chunk, offset) = match target {
        Target::Start(chunk) if count.is_some() || hint.ty.is_some() && is_one(chunk) => (chunk, 0),
        Target::Start(chunk)
            if hint.ty.is_some()
                && pointee.role == Role::Plain
                && (pointee.tail.is_some() || pointee.has_size_hint) =>
        {
            let proposal = one_object(tracer, &pointee, (chunk, 0), Evidence::Pointer);
            return pointers::propose_or_guess(tracer, chunk, via, proposal.hinted(Some(hint.id)));
        }
        Target::Inside(chunk, offset) if hint.is_interior => (chunk, offset),
        _ => {
            let findings = tracer.sink.pass.findings;
            pointers::follow_as(tracer, &pointee, (address, target), via, from);
            *tracer.sink.pass.hinted_objects.entry(hint.id).or_default() +=
                u64::from(tracer.sink.pass.findings > findings);
            return;
        }
    };
    let count = count.unwrap_or(1);
    let end = count.saturating_mul(pointee.size).saturating_add(offset);
    if end > chunks.capacity(chunk) || pointee.size == 0 {
        return tracer.sink.note_stale(via.edge);
    }
    let requested = if chunks.fills(chunk, end) { end } else { 0 };
    let objects = tracer.packed(pointee.ty, offset);
    tracer.propose(
        chunk,
        via,
        Proposal::new(objects, Evidence::Hint, count, requested).hinted(Some(hint.id)),
    );
}

/// Follows a pointer to a record that a hint says is the start of a larger one.
pub(super) fn follow_base(
    tracer: &mut Tracer<'_>,
    base: &Descriptor,
    chunk: u32,
    via: Via,
    from: Object<'_>,
) {
    let (chunks, schema) = (tracer.chunks, &mut tracer.schema);
    let mut subtypes = schema.hints.on_subtype(schema.types[base.ty].identity).iter();
    let Some(&(_, ty, hint)) =
        subtypes.find(|(when, ..)| when.holds(chunks.image, chunks.content(chunk)))
    else {
        return follow_plain(tracer, base, (chunk, 0), via, from);
    };
    let subtype = schema.descriptor(ty);
    if subtype.size > chunks.capacity(chunk) {
        return tracer.sink.note_stale(via.edge);
    }
    let proposal = one_object(tracer, &subtype, (chunk, 0), Evidence::Hint);
    tracer.propose(chunk, via, proposal.hinted(Some(hint)));
}

/// Whether the path of a holder has these steps, in this order.
fn is_under(tracer: &Tracer<'_>, holder: u32, steps: &[String]) -> bool {
    let holders = &tracer.sink.tables.holders;
    let path = std::iter::successors(Some(holder), |&it| Some(holders[it as usize].parent));
    let mut labels = path
        .take_while(|&it| it != ROOT)
        .map(|it| &tracer.schema.edge(holders[it as usize].edge).label);
    steps.iter().rev().all(|step| labels.any(|label| label == step))
}

/// Gives untyped chunks the types that hints name for their context and size. Objects of any length
/// could be in many chunks, so they take only what is left at the end.
pub(in crate::typing) fn add_roots(tracer: &mut Tracer<'_>, is_at_end: bool) {
    let (chunks, edge) = (tracer.chunks, tracer.schema.named_edge("(named by a hint)"));
    for hint in tracer.schema.hints.roots.clone() {
        let descriptor = tracer.schema.descriptor(hint.ty);
        let is_of_any_length = descriptor.has_size_hint && hint.size.is_none();
        for chunk in chunks.numbers().filter(|_| is_of_any_length == is_at_end) {
            let owner = &chunks.heap.owners[chunks.get(chunk).owner() as usize];
            if tracer.sink.view_on(chunk).is_some()
                || hint.context.as_ref().is_some_and(|name| *name != owner.name)
            {
                continue;
            }
            let hinted = tracer.schema.hints.size_of(
                tracer.schema.types[hint.ty].identity,
                chunks.image,
                chunks.content(chunk),
            );
            let size = if is_of_any_length {
                hinted.map(|(bytes, _)| bytes)
            } else {
                hint.size.or(Some(descriptor.size))
            };
            if let Some(size) =
                size.filter(|&size| size >= descriptor.size && chunks.fills(chunk, size))
            {
                let proposal =
                    Proposal::new(tracer.packed(hint.ty, 0), Evidence::Hint, 1, size).with_spare(0);
                let via = tracer
                    .sink
                    .claim_on(chunk)
                    .pointer()
                    .map_or(Via { holder: ROOT, edge }, |(via, _)| via);
                tracer.propose(chunk, via, proposal.hinted(Some(hint.id)));
            }
        }
    }
}
