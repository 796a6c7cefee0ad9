//! Objects with reference counts, which may be in a block of their own or before the object.

use slabfit_binary::program::{Shape, TypeId};

use super::owned_chunk;
use crate::graph::Object;
use crate::schema::Role;
use crate::schema::probe::{Check, Pointee};
use crate::schema::shapes::{ControlBlock, Placement, Shared};
use crate::typing::claims::{Evidence, Proposal, Via};
use crate::typing::plausibility::Judge;
use crate::typing::proposers::pointers;
use crate::typing::proposers::vtables::dynamic_type;
use crate::typing::tracer::Tracer;

pub(super) fn walk(
    tracer: &mut Tracer<'_>,
    shared: &Shared,
    this: Object<'_>,
    via: Via,
) -> Option<()> {
    let chunks = tracer.chunks;
    let (address, control) = (this.word(shared.object), this.word(shared.control));
    if shared.is_array && propose_array(tracer, (address, control), via).is_some() {
        return Some(());
    }
    let chunk = owned_chunk(tracer, control, via)?;
    let is_live = shared.counts.is_live(chunks.content(chunk));
    let is_in_block = chunks.around(address).is_some_and(|(other, _)| other == chunk);
    // The pointer may be to a base or a member, or to `void`. The block knows what it was made for.
    let class = dynamic_type(tracer, control).and_then(|(class, _)| class);
    let is_typed = class.and_then(|class| propose_in_block(tracer, class, chunk, via)).is_some();
    if !is_in_block {
        // A block of a known class has a pointer of the type that the object was made with.
        let block = class.filter(|&it| chunks.fills(chunk, tracer.size_of(it)));
        let is_defined = matches!(tracer.schema.types[shared.block].shape, Shape::Struct);
        if !is_typed
            && (block.is_some() || is_defined && chunks.fills(chunk, shared.counts.size + 8))
        {
            let counts = Proposal::new(
                tracer.packed(block.unwrap_or(shared.block), 0),
                Evidence::Pointer,
                1,
                0,
            );
            tracer.propose(chunk, via, counts.followed(true));
        }
        if let Some(made) =
            block.filter(|_| is_live && !is_typed).and_then(|it| made_pointer(tracer, it, chunk))
        {
            let (pointee, target) = (tracer.schema.descriptor(made.0), chunks.target(made.1));
            pointers::follow_as(tracer, &pointee, (made.1, target), via, this);
        }
        return is_live.then(|| pointers::follow(tracer, address, via, this));
    }
    if is_typed {
        return Some(());
    }
    let pointee = tracer.schema.pointee_of(via.edge);
    let (mut ty, mut start) = (pointee.ty, address);
    if is_live
        && pointee.role == Role::Polymorphic
        && let Some((dynamic, top)) = dynamic_type(tracer, address)
    {
        (ty, start) = (dynamic?, top);
    }
    let object = Placement::after(&tracer.schema.types, ty, shared.counts.size);
    if start.checked_sub(control)? != object.offset
        || propose_after_counts(tracer, (ty, shared.counts), chunk, via).is_none()
    {
        tracer.note_untyped((chunk, 0), via);
    }
    Some(())
}

/// `None` unless `class` is a control block that holds its object.
pub(in crate::typing::proposers) fn propose_in_block(
    tracer: &mut Tracer<'_>,
    class: TypeId,
    chunk: u32,
    via: Via,
) -> Option<()> {
    let object = tracer.schema.libraries.shared_object(&mut tracer.schema.types, class)?;
    propose_after_counts(tracer, object, chunk, via)
}

fn propose_after_counts(
    tracer: &mut Tracer<'_>,
    (ty, counts): (TypeId, ControlBlock),
    chunk: u32,
    via: Via,
) -> Option<()> {
    let object = Placement::after(&tracer.schema.types, ty, counts.size);
    let requested = object.offset + object.stride;
    (object.stride > 0 && tracer.chunks.fills(chunk, requested)).then_some(())?;
    let count = counts.is_live(tracer.chunks.content(chunk)).into();
    tracer.propose(chunk, via, Proposal::new(object, Evidence::Container, count, requested));
    Some(())
}

/// A weak reference keeps the chunk after the value has gone. The strong count is the first member.
pub(super) fn has_strong_count(tracer: &Tracer<'_>, counts: TypeId, chunk: u32) -> bool {
    let offset = tracer.schema.types[counts].fields.first().map_or(0, |strong| strong.offset);
    tracer.chunks.content(chunk).word(offset) > 0
}

/// Follows a pointer to a record of counts and then a value.
pub(in crate::typing::proposers) fn follow_counted(
    tracer: &mut Tracer<'_>,
    record: TypeId,
    chunk: u32,
    via: Via,
) {
    let size = tracer.size_of(record);
    let value = tracer.schema.types[record].fields.last();
    let Some(value) = value.filter(|_| tracer.chunks.fills(chunk, size)) else {
        return tracer.sink.note_stale(via.edge);
    };
    let object = tracer.packed(value.ty, value.offset);
    let count = has_strong_count(tracer, record, chunk).into();
    tracer.propose(chunk, via, Proposal::new(object, Evidence::Container, count, size));
}

/// The type and the address of the record that a control block of this class points to.
fn made_pointer(tracer: &mut Tracer<'_>, class: TypeId, chunk: u32) -> Option<(TypeId, u64)> {
    tracer.schema.prepare_probe(class);
    Judge::of(tracer).probe(class).iter().find_map(|(offset, check)| match check {
        Check::Pointer(Pointee::Record { ty, .. }) => {
            Some((*ty, tracer.chunks.content(chunk).word(*offset)))
        }
        _ => None,
    })
}

/// An array in one chunk with its control block, which comes before or after it and has its length.
fn propose_array(tracer: &mut Tracer<'_>, (address, control): (u64, u64), via: Via) -> Option<()> {
    const MAX_BLOCK_SIZE: u64 = 64;
    let chunks = tracer.chunks;
    let (chunk, offset) = chunks
        .around(address)
        .filter(|(it, _)| chunks.around(control).is_some_and(|(other, _)| other == *it))?;
    let element = tracer.schema.pointee_of(via.edge);
    let room = if control > address { control - address } else { chunks.capacity(chunk) - offset };
    let is_length = |&count: &u64| {
        count > 0
            && count
                .checked_mul(element.size)
                .and_then(|it| room.checked_sub(it))
                .is_some_and(|rest| rest < MAX_BLOCK_SIZE / 2 + element.size)
    };
    let count = (16..MAX_BLOCK_SIZE)
        .step_by(8)
        .filter_map(|at| chunks.image.word(control + at))
        .find(is_length)?;
    tracer.propose(
        chunk,
        via,
        Proposal::new(tracer.packed(element.ty, offset), Evidence::Container, count, 0),
    );
    Some(())
}
