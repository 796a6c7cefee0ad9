//! What one pointer says about the chunk that it leads to.

use slabfit_binary::program::{Shape, TypeId, Types};

use super::containers::shared;
use super::populations::candidates::has_trailer;
use super::populations::search::MAX_HEADER;
use super::populations::{self, Lead, fallback};
use super::vtables::{self, Outcome};
use super::{hinted, lengths, lists, precedents, speculative, tags};
use crate::graph::{Object, Target, untagged};
use crate::memory::ranges;
use crate::schema::{Descriptor, Role, records, siblings};
use crate::typing::claims::{Count, Evidence, Proposal, Strength, Via};
use crate::typing::plausibility::judge;
use crate::typing::pools::MIN_POOL_SIZE;
use crate::typing::sink::{CONFIRMED, HAS_UNTYPED_POINTER};
use crate::typing::tracer::Tracer;

/// `from` is the object that the pointer is in, which may have its length.
#[inline]
pub(in crate::typing) fn follow(tracer: &mut Tracer<'_>, address: u64, via: Via, from: Object<'_>) {
    let address = untagged(address);
    follow_to(tracer, (address, tracer.chunks.target(address)), via, from);
}

#[inline]
pub(in crate::typing) fn follow_to(
    tracer: &mut Tracer<'_>,
    (address, target): (u64, Target),
    via: Via,
    from: Object<'_>,
) {
    if tracer.agenda.precedents.is_repeat(via.edge, address)
        || matches!(target, Target::Start(chunk) if precedents::follow(tracer, chunk, via))
    {
        return;
    }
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
        // An aligned struct leaves the lowest bits of its address free for a tag.
        Target::Inside(chunk, offset @ ..8)
            if tracer.schema.types[pointee.ty].is_record()
                && offset < tracer.schema.types[pointee.ty].align =>
        {
            // The tag may also say that it leads to something else, as in a tree with leaves.
            if pointee.size > tracer.chunks.capacity(chunk) && pointee.tail.is_none() {
                return follow_opaque(tracer, (chunk, offset), via, from);
            }
            return follow_as(tracer, pointee, (address - offset, Target::Start(chunk)), via, from);
        }
        Target::Inside(chunk, offset) => (chunk, offset),
        Target::Free => return tracer.sink.note_stale(via.edge),
        Target::Outside => return follow_elsewhere(tracer, pointee, address, via),
    };
    match pointee.role {
        Role::Internal => {}
        Role::Opaque if matches!(vtables::follow(tracer, address, via), Outcome::Proposed) => {}
        Role::Opaque => follow_opaque(tracer, (chunk, offset), via, from),
        Role::Link => lists::defer(tracer, address, pointee.ty, via),
        Role::Polymorphic => match vtables::follow(tracer, address, via) {
            Outcome::Proposed => {}
            Outcome::NotAlone(ty, top) => {
                let whole = tracer.schema.descriptor(ty);
                if let Some(place) = tracer.chunks.around(top) {
                    follow_plain(tracer, &whole, place, via, from);
                }
            }
            Outcome::UnknownClass => tracer.note_untyped((chunk, 0), via),
            Outcome::NoVtable => tracer.sink.note_stale(via.edge),
        },
        Role::Tagged if offset == 0 => tags::follow(tracer, pointee, chunk, via, from),
        Role::RefCounted if offset == 0 => shared::follow_counted(tracer, pointee.ty, chunk, via),
        Role::Character if offset == 0 => claim_text(tracer, chunk, via, from),
        Role::Character => follow_inner_text(tracer, (chunk, offset), via),
        Role::Base if offset == 0 => hinted::follow_base(tracer, pointee, chunk, via, from),
        Role::Ambiguous => match definition_that_fills(tracer, pointee.ty, chunk) {
            Some(ty) => {
                let defined = tracer.schema.descriptor(ty);
                follow_as(tracer, &defined, (address, target), via, from);
            }
            None => follow_opaque(tracer, (chunk, offset), via, from),
        },
        _ => follow_plain(tracer, pointee, (chunk, offset), via, from),
    }
}

/// Follows a pointer that declares nothing, and that may be the chunk's true holder.
pub(super) fn follow_opaque(
    tracer: &mut Tracer<'_>,
    (chunk, offset): (u32, u64),
    via: Via,
    from: Object<'_>,
) {
    let is_own = from.address.is_some_and(|it| {
        it.wrapping_sub(tracer.chunks.address(chunk)) < tracer.chunks.capacity(chunk)
    });
    tracer.sink.mark(chunk, if is_own { 0 } else { HAS_UNTYPED_POINTER });
    tracer.note_untyped((chunk, offset), via);
    let selector = records::selected(&tracer.schema.edge(via.edge).selectors, from.bytes);
    populations::defer(tracer, Lead { chunk, selector, offset, via, declared: None });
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
    if pointee.size > room && pointee.tail.is_none() && offset == 0 && pointee.least_size <= room {
        return follow_cut_short(tracer, pointee, chunk, via);
    }
    if pointee.size > room && pointee.tail.as_ref().is_none_or(|tail| tail.offset > room) {
        return tracer.sink.note_stale(via.edge);
    }
    if offset > 0 {
        return follow_inside(tracer, pointee, (chunk, offset), via, from);
    }
    let fills = tracer.chunks.fills(chunk, pointee.size);
    if !fills && is_header_of_known(tracer, pointee.ty, chunk) {
        return tracer.sink.mark(chunk, CONFIRMED);
    }
    if !fills
        && room >= MIN_POOL_SIZE
        && tracer.schema.types[pointee.ty].is_record()
        && !tracer.schema.edge(via.edge).is_owner
    {
        // It may be the first object in a block of a pool.
        speculative::defer_inside(tracer, pointee.ty, (chunk, 0), via, true);
    }
    if pointee.may_be_link && may_be_header(tracer, chunk, pointee.ty) {
        lists::defer(tracer, tracer.chunks.address(chunk), pointee.ty, via);
    }
    let site = tracer.schema.edge(via.edge);
    // An array of one element is a tail only if a length says so. `mpz_t` and `jmp_buf` are none.
    let has_tail = pointee.tail.as_ref().is_some_and(|tail| {
        let object = || tracer.chunks.content(chunk);
        !tail.is_old_style
            || !tracer.chunks.is_usual(chunk, pointee.size)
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
        || fills && pointee.may_be_link && !tracer.chunks.is_roomy(chunk, pointee.size);
    if !is_one {
        return lengths::defer(tracer, chunk, pointee.ty, via, from);
    }
    let evidence = if site.is_owner { Evidence::Container } else { Evidence::Pointer };
    if site.is_owner && !fills && !has_tail {
        return tracer.sink.note_stale(via.edge);
    }
    let proposal = one_object(tracer, pointee, (chunk, 0), evidence);
    let is_roomy = fills && !has_tail && tracer.chunks.is_roomy(chunk, pointee.size);
    if is_roomy {
        tracer.sink.note_roomy(via.edge);
    }
    let was_untyped = tracer.sink.claim_on(chunk).view().is_none();
    propose_or_guess(tracer, chunk, via, proposal);
    precedents::note(tracer, pointee, chunk, via, was_untyped);
}

/// The chunk is too small for all of the object's last member, so only its contents can vouch for it.
fn follow_cut_short(tracer: &mut Tracer<'_>, pointee: &Descriptor, chunk: u32, via: Via) {
    let verdict = judge(tracer, pointee.ty, tracer.chunks.content(chunk).bytes);
    if verdict.faults > 0 || !verdict.is_clean() || tracer.schema.edge(via.edge).is_owner {
        return tracer.sink.note_stale(via.edge);
    }
    tracer.propose(
        chunk,
        via,
        Proposal::new(tracer.packed(pointee.ty, 0), Evidence::Pointer, 1, 0),
    );
}

/// Whether the chunk is the usual one for a larger struct that starts with this one, and not for it alone.
#[inline]
pub(super) fn may_be_header(tracer: &mut Tracer<'_>, chunk: u32, ty: TypeId) -> bool {
    !tracer.chunks.is_usual(chunk, tracer.size_of(ty))
        && tracer.schema.types[ty].is_record()
        && fits_larger_struct(tracer, chunk, ty)
}

fn fits_larger_struct(tracer: &mut Tracer<'_>, chunk: u32, header: TypeId) -> bool {
    let chunks = tracer.chunks;
    tracer.schema.larger_sizes(header).iter().any(|&size| chunks.is_usual(chunk, size))
}

/// Whether the chunk is known to hold a larger struct that starts with this one.
fn is_header_of_known(tracer: &Tracer<'_>, header: TypeId, chunk: u32) -> bool {
    let known = tracer.sink.view_on(chunk).filter(|view| view.strength > Strength::Loose);
    known.map(|view| view.kind.objects).is_some_and(|objects| {
        let types = &tracer.schema.types;
        objects.offset == 0
            && types[header].is_record()
            && !records::is_same(types, objects.ty, header)
            && tracer.schema.explains(objects.ty, 0, header)
    })
}

/// A guess at a record lets tracing go on, until its population shows what the chunk really holds.
/// So does a claim on a chunk that is larger than usual.
#[inline]
pub(super) fn propose_or_guess(tracer: &mut Tracer<'_>, chunk: u32, via: Via, proposal: Proposal) {
    let (ty, evidence) = (proposal.kind.objects.ty, proposal.kind.evidence);
    if !tracer.propose(chunk, via, proposal) || !tracer.schema.types[ty].is_record() {
        return;
    }
    let is_plain = evidence == Evidence::Pointer && proposal.requested == tracer.size_of(ty);
    let is_roomy = is_plain && tracer.chunks.is_roomy(chunk, proposal.requested);
    if evidence == Evidence::Pointer {
        tracer.agenda.populations.note_fit(tracer.schema.types[ty].identity, is_roomy);
    }
    // A tag says that the chunk may as well hold a struct that is only a little larger.
    let may_be_more =
        is_plain && tracer.schema.is_tagged_header(ty) && fits_larger_struct(tracer, chunk, ty);
    if is_roomy
        || may_be_more
        || evidence == Evidence::LargerChunk
        || proposal.kind.count == Count::Open
    {
        populations::defer(tracer, Lead { chunk, selector: 0, offset: 0, via, declared: Some(ty) });
    }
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
    let (chunks, object) = (tracer.chunks, || tracer.chunks.content(chunk).from(offset));
    let fills = |length: u64| chunks.fills(chunk, offset.saturating_add(length));
    let (mut length, mut spare, mut hint) =
        (Some(descriptor.size).filter(|&size| fills(size)), 0, None);
    let is_usual = || chunks.is_usual(chunk, offset + descriptor.size);
    if let Some(tail) = descriptor.tail.as_ref().filter(|tail| !tail.is_old_style || !is_usual()) {
        length = siblings::with_tail(tail, descriptor.size, object(), fills)
            .or(length.filter(|_| tail.is_old_style));
        spare = length.map_or(0, |length| siblings::spare_in_tail(tail, length, object()));
    }
    if descriptor.has_size_hint {
        let hinted = tracer.schema.hints.size_of(
            tracer.schema.types[descriptor.ty].identity,
            chunks.image,
            object(),
        );
        if let Some((bytes, id)) = hinted.filter(|&(bytes, _)| fills(bytes)) {
            (length, hint) = (Some(bytes), Some(id));
        }
    }
    let evidence = match (length, evidence) {
        (None, Evidence::Pointer) if descriptor.tail.is_none() => Evidence::LargerChunk,
        _ => evidence,
    };
    // What follows it is not rounding if the object points there.
    let is_whole =
        |&length: &u64| length != descriptor.size || is_usual() || !has_trailer(object(), length);
    let requested = length.filter(is_whole).map_or(0, |length| offset + length);
    Proposal::new(tracer.packed(descriptor.ty, offset), evidence, 1, requested)
        .with_spare(spare)
        .hinted(hint)
}

/// An interior pointer types its chunk at once only where a header before the object vouches for it.
fn follow_inside(
    tracer: &mut Tracer<'_>,
    pointee: &Descriptor,
    (chunk, offset): (u32, u64),
    via: Via,
    from: Object<'_>,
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
    tracer.note_untyped((chunk, offset), via);
    if !tracer.schema.types[pointee.ty].is_record()
        || !speculative::is_vacant(tracer, chunk, offset, pointee.ty) && !pointee.may_be_link
    {
        return;
    }
    let edge = tracer.schema.edge(via.edge);
    if pointee.may_be_link
        && !edge.is_single
        && (edge.holds.is_some()
            || tracer.chunks.capacity(chunk) < MIN_POOL_SIZE
            || offset <= MAX_HEADER)
    {
        lists::defer(tracer, address, pointee.ty, via);
    }
    for index in 0..lengths::after_owner(tracer, pointee.size, (chunk, offset), via, from) {
        speculative::defer_inside(
            tracer,
            pointee.ty,
            (chunk, offset + index * pointee.size),
            via,
            true,
        );
    }
    if offset <= MAX_HEADER || tracer.chunks.capacity(chunk) < MIN_POOL_SIZE {
        populations::defer(
            tracer,
            Lead { chunk, selector: 0, offset, via, declared: Some(pointee.ty) },
        );
    }
}

/// An object on a stack or in the program's own mapping is not counted, but what it points to is.
fn follow_elsewhere(tracer: &mut Tracer<'_>, pointee: &Descriptor, address: u64, via: Via) {
    // A variable is a root in its own right.
    if !matches!(pointee.role, Role::Plain | Role::Polymorphic)
        || !address.is_multiple_of(8)
        || tracer.chunks.is_static(address)
    {
        return;
    }
    if tracer.chunks.is_anonymous(address)
        && ranges::around(tracer.chunks.heap.own_memory(), address).is_none()
        && !tracer.chunks.stacks.iter().any(|stack| stack.range.contains(&address))
    {
        tracer.sink.pass.mapped_types.insert(tracer.schema.types[pointee.ty].identity);
    }
    speculative::defer(tracer, Some(address), pointee.ty, 1, via.holder);
}

/// Text follows a short header, or is in a pool.
fn follow_inner_text(tracer: &mut Tracer<'_>, (chunk, offset): (u32, u64), via: Via) {
    let lead = Lead { chunk, selector: 0, offset, via, declared: None };
    if tracer.sink.view_on(chunk).is_none() && fallback::propose_text(tracer, &lead) {
        return;
    }
    tracer.note_untyped((chunk, offset), via);
    if tracer.chunks.capacity(chunk) >= MIN_POOL_SIZE
        && speculative::is_vacant(tracer, chunk, offset, Types::CHAR)
    {
        speculative::defer_inside(tracer, Types::CHAR, (chunk, offset), via, true);
    }
}

fn claim_text(tracer: &mut Tracer<'_>, chunk: u32, via: Via, from: Object<'_>) {
    let chunks = tracer.chunks;
    // An address reads as six letters and a NUL.
    let is_text = |&size: &u64| {
        chunks.fills(chunk, size) && (size > 7 || !chunks.is_address(chunks.content(chunk).word(0)))
    };
    let Some(size) = chunks.text_size(chunk).filter(is_text) else {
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
