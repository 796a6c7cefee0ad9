//! Objects that name their own class, by a vtable pointer.

use slabfit_binary::program::TypeId;

use super::containers::shared;
use super::pointers::{one_object, propose_or_guess};
use crate::typing::claims::{Evidence, Via};
use crate::typing::tables::ROOT;
use crate::typing::tracer::Tracer;

/// What came of reading the vtable pointer at an address.
pub(super) enum Outcome {
    Proposed,
    /// An object of this type starts at this address, but does not have a chunk to itself.
    NotAlone(TypeId, u64),
    /// The debug info does not define its class.
    UnknownClass,
    NoVtable,
}

/// The class of the object that has a vtable pointer at this address, and where it starts.
#[inline]
pub(super) fn dynamic_type(tracer: &mut Tracer<'_>, address: u64) -> Option<(Option<TypeId>, u64)> {
    tracer.schema.classes.dynamic_type(&mut tracer.schema.types, tracer.chunks.image, address)
}

pub(super) fn follow(tracer: &mut Tracer<'_>, address: u64, via: Via) -> Outcome {
    let chunks = tracer.chunks;
    let Some((ty, top)) = dynamic_type(tracer, address) else { return Outcome::NoVtable };
    let Some(ty) = ty else { return Outcome::UnknownClass };
    let Some(chunk) = chunks.starting_at(top) else { return Outcome::NotAlone(ty, top) };
    if shared::propose_in_block(tracer, ty, chunk, via).is_some() {
        return Outcome::Proposed;
    }
    let (class, capacity) = (tracer.schema.descriptor(ty), chunks.capacity(chunk));
    // With room for two it may be an array's first element, if the next has the same vtable.
    let is_alone = class.size <= capacity
        && (capacity < 2 * class.size
            || chunks.image.word(top + class.size) != chunks.image.word(top));
    if !is_alone {
        return Outcome::NotAlone(ty, top);
    }
    let evidence =
        if chunks.fills(chunk, class.size) { Evidence::Vtable } else { Evidence::Pointer };
    let proposal = one_object(tracer, &class, (chunk, 0), evidence);
    propose_or_guess(tracer, chunk, via, proposal);
    Outcome::Proposed
}

/// An object with a vtable needs no typed pointer to it.
pub(in crate::typing) fn find_unreached(tracer: &mut Tracer<'_>) {
    let (chunks, edge) = (tracer.chunks, tracer.schema.named_edge("(found by its vtable)"));
    for chunk in chunks.numbers() {
        if tracer.sink.view_on(chunk).is_some() || chunks.heap.may_be_free(chunks.get(chunk)) {
            continue;
        }
        let address = chunks.address(chunk);
        if let Some((Some(ty), top)) = dynamic_type(tracer, address)
            && top == address
            && chunks.fills(chunk, tracer.size_of(ty))
        {
            follow(tracer, address, Via { holder: ROOT, edge });
        }
    }
}
