//! Pointers and objects that a hint describes.

use std::rc::Rc;

use super::pointers::{self, follow_plain, one_object};
use crate::graph::{Object, Target};
use crate::schema::{Descriptor, PointerHint, Role};
use crate::typing::claims::{Evidence, Proposal, Via};
use crate::typing::tracer::Tracer;

/// The hints are on the record at the offset `record` of the object that the pointer is in.
pub(in crate::typing) fn follow(
    tracer: &mut Tracer<'_>,
    address: u64,
    via: Via,
    from: Object<'_>,
    (record, hints): (u64, &[Rc<PointerHint>]),
) {
    let (chunks, record) = (tracer.chunks, from.from(record));
    if address == 0 {
        return;
    }
    let Some(hint) = hints.iter().find(|hint| hint.applies(chunks.image, record)) else {
        if tracer.schema.types[tracer.schema.edge(via.edge).pointer].is_pointer() {
            pointers::follow(tracer, address, via, from);
        }
        return;
    };
    let pointee = match hint.ty {
        Some(ty) => tracer.schema.descriptor(ty),
        None => tracer.schema.pointee_of(via.edge),
    };
    let (target, count) = (chunks.target(address), hint.count(chunks.image, record));
    let is_one = |chunk| {
        pointee.role == Role::Plain && pointee.tail.is_none() && chunks.fills(chunk, pointee.size)
    };
    let (chunk, offset) = match target {
        Target::Start(chunk) if count.is_some() || hint.ty.is_some() && is_one(chunk) => (chunk, 0),
        Target::Inside(chunk, offset) if hint.is_interior => (chunk, offset),
        _ => return pointers::follow_as(tracer, &pointee, (address, target), via, from),
    };
    let count = count.unwrap_or(1);
    let end = count.saturating_mul(pointee.size).saturating_add(offset);
    if end > chunks.capacity(chunk) || pointee.size == 0 {
        return tracer.sink.note_stale(via.edge);
    }
    let requested = if chunks.fills(chunk, end) { end } else { 0 };
    let objects = tracer.packed(pointee.ty, offset);
    tracer.propose(chunk, via, Proposal::new(objects, Evidence::Hint, count, requested));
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
    let Some(&(_, ty)) = subtypes.find(|(when, _)| when.holds(chunks.image, chunks.content(chunk)))
    else {
        return follow_plain(tracer, base, (chunk, 0), via, from);
    };
    let subtype = schema.descriptor(ty);
    if subtype.size > chunks.capacity(chunk) {
        return tracer.sink.note_stale(via.edge);
    }
    let proposal = one_object(tracer, &subtype, (chunk, 0), Evidence::Hint);
    tracer.propose(chunk, via, proposal);
}
