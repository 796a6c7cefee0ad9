//! What one pointer says about the chunk that it leads to.

use slabfit_binary::program::{Shape, TypeId, Types};

use super::containers::shared;
use super::speculative::Run;
use super::vtables::{self, Outcome};
use super::{hinted, lengths, lists, tags};
use crate::graph::{Object, Target};
use crate::schema::{Descriptor, Role, siblings};
use crate::typing::claims::{Evidence, Proposal, Via};
use crate::typing::tracer::Tracer;

const MAX_LINKED_CHUNK: u64 = 4096;

/// `from` is the object that the pointer is in, which may have its length.
#[inline]
pub(in crate::typing) fn follow(tracer: &mut Tracer<'_>, address: u64, via: Via, from: Object<'_>) {
    // Neighbours often point to the same object, which need not be weighed again.
    if tracer.agenda.last_objects.get(via.edge as usize) == Some(&address) {
        return;
    }
    let target = tracer.chunks.target(address);
    if target == Target::Free {
        return tracer.sink.note_stale(via.edge);
    }
    let pointee = tracer.schema.pointee_of(via.edge);
    follow_as(tracer, &pointee, (address, target), via, from);
}

pub(super) fn follow_as(
    tracer: &mut Tracer<'_>,
    pointee: &Descriptor,
    (address, target): (u64, Target),
    via: Via,
    from: Object<'_>,
) {
    let (chunk, offset) = match target {
        Target::Start(chunk) => (chunk, 0),
        Target::Inside(chunk, offset) => (chunk, offset),
        Target::Free => return tracer.sink.note_stale(via.edge),
        Target::Outside => return follow_elsewhere(tracer, pointee, address, None, via),
    };
    match pointee.role {
        Role::Internal => {}
        Role::Opaque => {
            if !matches!(vtables::follow(tracer, address, via), Outcome::Proposed) {
                tracer.sink.note_untyped_holder(chunk, via.edge);
            }
        }
        Role::Link => lists::defer(tracer, address, pointee.ty, via),
        Role::Polymorphic => match vtables::follow(tracer, address, via) {
            Outcome::Proposed => {}
            Outcome::NotAlone(ty, top) => {
                let whole = tracer.schema.descriptor(ty);
                if let Some(place) = tracer.chunks.around(top) {
                    follow_plain(tracer, &whole, place, via, from);
                }
            }
            Outcome::UnknownClass => tracer.sink.note_untyped(chunk, via.edge),
            Outcome::NoVtable => tracer.sink.note_stale(via.edge),
        },
        Role::Tagged if offset == 0 => tags::follow(tracer, pointee, chunk, via, from),
        Role::RefCounted if offset == 0 => shared::follow_counted(tracer, pointee.ty, chunk, via),
        Role::Character if offset == 0 => claim_text(tracer, chunk, via, from),
        Role::Base if offset == 0 => hinted::follow_base(tracer, pointee, chunk, via, from),
        Role::Ambiguous => match definition_that_fills(tracer, pointee.ty, chunk) {
            Some(ty) => {
                let defined = tracer.schema.descriptor(ty);
                follow_as(tracer, &defined, (address, target), via, from);
            }
            None => tracer.sink.note_untyped_holder(chunk, via.edge),
        },
        _ => follow_plain(tracer, pointee, (chunk, offset), via, from),
    }
}

#[inline]
pub(super) fn follow_plain(
    tracer: &mut Tracer<'_>,
    pointee: &Descriptor,
    (chunk, offset): (u32, u64),
    via: Via,
    from: Object<'_>,
) {
    let room = tracer.chunks.capacity(chunk) - offset;
    if pointee.size > room && pointee.tail.as_ref().is_none_or(|tail| tail.offset > room) {
        return tracer.sink.note_stale(via.edge);
    }
    if offset > 0 {
        return follow_inside(tracer, pointee, (chunk, offset), via);
    }
    let fills = tracer.chunks.fills(chunk, pointee.size);
    if pointee.may_be_link && lists::may_start_with_link(tracer, chunk, pointee.ty) {
        lists::defer(tracer, tracer.chunks.address(chunk), pointee.ty, via);
    }
    let site = tracer.schema.edge(via.edge);
    // An array of one element is a tail only if a length says so. `mpz_t` and `jmp_buf` are none.
    let has_tail = pointee.tail.as_ref().is_some_and(|tail| {
        let object = || tracer.chunks.content(chunk);
        !tail.is_old_style
            || !fills
                && siblings::with_tail(tail, pointee.size, object(), |length| {
                    tracer.chunks.fills(chunk, length)
                })
                .is_some()
    });
    let is_one = has_tail
        || pointee.has_size_hint
        || site.is_single
        || pointee.size == 0
        || room < 2 * pointee.size && !(fills && siblings::is_vector_of_one(&site.siblings, from))
        || fills
            && !tracer.chunks.is_roomy(chunk, pointee.size)
            && site.siblings.is_empty()
            && !tracer.schema.types[pointee.ty].is_pointer();
    if !is_one {
        return lengths::defer(tracer, chunk, pointee.ty, via, from);
    }
    let evidence = if site.is_owner { Evidence::Container } else { Evidence::Pointer };
    if site.is_owner && !fills && !has_tail {
        return tracer.sink.note_stale(via.edge);
    }
    let proposal = one_object(tracer, pointee, (chunk, 0), evidence);
    if fills && !has_tail && tracer.chunks.is_roomy(chunk, pointee.size) {
        tracer.sink.note_roomy(via.edge);
    }
    tracer.propose(chunk, via, proposal);
    tracer.agenda.last_objects.resize(tracer.schema.edges.len(), 0);
    tracer.agenda.last_objects[via.edge as usize] = tracer.chunks.address(chunk);
}

/// One object, with its true length where that can be known. `evidence` holds if that length
/// agrees with the chunk.
#[inline]
pub(super) fn one_object(
    tracer: &mut Tracer<'_>,
    descriptor: &Descriptor,
    (chunk, offset): (u32, u64),
    evidence: Evidence,
) -> Proposal {
    let mut length = Some(descriptor.size).filter(|size| tracer.chunks.fills(chunk, offset + size));
    if descriptor.has_size_hint || descriptor.tail.is_some() {
        let object = tracer.chunks.content(chunk).from(offset);
        let fills = |length: u64| tracer.chunks.fills(chunk, offset.saturating_add(length));
        if let Some(tail) =
            descriptor.tail.as_ref().filter(|tail| !tail.is_old_style || length.is_none())
        {
            length = siblings::with_tail(tail, descriptor.size, object, fills);
        }
        let mut hints = tracer.schema.hints.on_size(tracer.schema.types[descriptor.ty].identity);
        let hinted = hints.find_map(|hint| hint.bytes(tracer.chunks.image, object));
        length = hinted.filter(|&length| fills(length)).or(length);
    }
    let evidence = match (length, evidence) {
        (None, Evidence::Pointer) if descriptor.tail.is_none() => Evidence::LargerChunk,
        _ => evidence,
    };
    Proposal::new(
        tracer.packed(descriptor.ty, offset),
        evidence,
        1,
        length.map_or(0, |length| offset + length),
    )
}

/// An interior pointer types its chunk only where a header before the object vouches for it.
fn follow_inside(
    tracer: &mut Tracer<'_>,
    pointee: &Descriptor,
    (chunk, offset): (u32, u64),
    via: Via,
) {
    let address = tracer.chunks.address(chunk) + offset;
    let before = tracer.chunks.image.word(address.wrapping_sub(8)).unwrap_or(0);
    let objects = tracer.packed(pointee.ty, offset);
    if tracer.chunks.heap.is_aligned_allocation(
        tracer.chunks.image,
        tracer.chunks.get(chunk),
        offset,
    ) {
        tracer.propose(chunk, via, Proposal::new(objects, Evidence::Pointer, 1, 0));
        return;
    }
    // `new T[n]` keeps n before the elements, if they have destructors to run.
    let is_after_count = offset == tracer.schema.types[pointee.ty].align.max(8)
        && has_destructors(tracer, pointee.ty);
    let with_count = before.saturating_mul(pointee.size).saturating_add(offset);
    if is_after_count && before > 0 && tracer.chunks.fills(chunk, with_count) {
        tracer.propose(chunk, via, Proposal::new(objects, Evidence::Length, before, with_count));
        return;
    }
    // A chunk that holds many is a pool of them, and no object with a link in it.
    let may_be_embedded = tracer.chunks.capacity(chunk) <= MAX_LINKED_CHUNK;
    if pointee.may_be_link && may_be_embedded && !tracer.schema.edge(via.edge).is_single {
        lists::defer(tracer, address, pointee.ty, via);
    }
    tracer.sink.note_untyped(chunk, via.edge);
    follow_elsewhere(tracer, pointee, address, Some(chunk), via);
}

/// An object on a stack or in a pool is not counted, but what it points to is.
fn follow_elsewhere(
    tracer: &mut Tracer<'_>,
    pointee: &Descriptor,
    address: u64,
    chunk: Option<u32>,
    Via { holder, .. }: Via,
) {
    let is_followed =
        matches!(pointee.role, Role::Plain | Role::Polymorphic) && !pointee.pointers.is_empty();
    // A variable is a root in its own right.
    if is_followed
        && address.is_multiple_of(8)
        && (chunk.is_some() || !tracer.chunks.is_static(address))
    {
        let ty = pointee.ty;
        tracer.agenda.speculative.pending.push(Run {
            address,
            ty,
            count: 1,
            holder,
            unless_typed: chunk,
        });
    }
}

fn claim_text(tracer: &mut Tracer<'_>, chunk: u32, via: Via, from: Object<'_>) {
    let Some(size) =
        tracer.chunks.text_size(chunk).filter(|&size| tracer.chunks.fills(chunk, size))
    else {
        return lengths::defer(tracer, chunk, Types::CHAR, via, from);
    };
    let text = Proposal::new(tracer.packed(Types::CHAR, 0), Evidence::Pointer, size, size);
    tracer.propose(chunk, via, text);
}

fn definition_that_fills(tracer: &Tracer<'_>, declared: TypeId, chunk: u32) -> Option<TypeId> {
    let Shape::OneOf(definitions) = &tracer.schema.types[declared].shape else { return None };
    let mut filling =
        definitions.iter().filter(|&&ty| tracer.chunks.fills(chunk, tracer.schema.types[ty].size));
    filling.next().filter(|_| filling.next().is_none()).copied()
}

/// Whether `new[]` of this type may put a count before the elements.
fn has_destructors(tracer: &Tracer<'_>, ty: TypeId) -> bool {
    let types = &tracer.schema.types;
    types[ty].is_record() && types[ty].entry.is_some_and(|entry| types.program.is_cpp(entry.unit))
}
