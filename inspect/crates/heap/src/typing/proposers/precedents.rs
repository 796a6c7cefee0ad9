//! What each edge last led to. Its next pointer is nearly always like its last, and then needs no
//! weighing of its own.

use slabfit_binary::program::TypeId;

use crate::schema::siblings::Meaning;
use crate::schema::{Descriptor, Role};
use crate::typing::claims::{Claim, Evidence, Via};
use crate::typing::tracer::Tracer;

#[derive(Default)]
pub(super) struct Precedents(Vec<Precedent>);

#[derive(Clone, Copy, Default)]
struct Precedent {
    /// Of the single object that the edge last led to.
    address: u64,
    plain: Option<Plain>,
}

/// A claim that rested on nothing but the size of its chunk and the place of its pointer.
#[derive(Clone, Copy)]
struct Plain {
    capacity: u64,
    holder: u32,
    is_speculative: bool,
    claim: Claim,
    /// The identity of a record whose fit is counted.
    counted: Option<TypeId>,
}

impl Precedents {
    /// Neighbours often point to the same object.
    #[inline]
    pub(super) fn is_repeat(&self, edge: u32, address: u64) -> bool {
        self.0.get(edge as usize).is_some_and(|last| last.address == address)
    }
}

/// Notes that a pointer has led to one object. `was_untyped` says whether its claim had no rival.
#[inline]
pub(super) fn note(
    tracer: &mut Tracer<'_>,
    pointee: &Descriptor,
    chunk: u32,
    via: Via,
    was_untyped: bool,
) {
    let plain = was_untyped.then(|| plain(tracer, pointee, chunk, via)).flatten();
    let all = &mut tracer.agenda.precedents.0;
    if all.len() <= via.edge as usize {
        all.resize(tracer.schema.edges.len(), Precedent::default());
    }
    let last = &mut all[via.edge as usize];
    *last = Precedent { address: tracer.chunks.address(chunk), plain: plain.or(last.plain) };
}

#[inline]
fn plain(tracer: &mut Tracer<'_>, pointee: &Descriptor, chunk: u32, via: Via) -> Option<Plain> {
    let has_contents_to_weigh = pointee.role != Role::Plain
        || pointee.tail.is_some()
        || pointee.has_size_hint
        || tracer.schema.is_tagged_header(pointee.ty);
    if has_contents_to_weigh
        || !tracer.chunks.is_usual(chunk, pointee.size)
        || tracer.schema.edge(via.edge).siblings.iter().any(|it| it.meaning == Meaning::Capacity)
        || tracer.schema.pointee_of(via.edge).ty != pointee.ty
    {
        return None;
    }
    let (ty, evidence) =
        (&tracer.schema.types[pointee.ty], tracer.sink.view_on(chunk)?.kind.evidence);
    Some(Plain {
        capacity: tracer.chunks.capacity(chunk),
        holder: via.holder,
        is_speculative: tracer.sink.pass.is_speculative,
        claim: tracer.sink.claim_on(chunk),
        counted: (ty.is_record() && evidence == Evidence::Pointer).then_some(ty.identity),
    })
}

/// Claims an untyped chunk as the edge's last was claimed, if it is like that one. Returns whether it did.
#[inline]
pub(super) fn follow(tracer: &mut Tracer<'_>, chunk: u32, via: Via) -> bool {
    let (chunks, sink) = (tracer.chunks, &tracer.sink);
    let Some(last) = tracer.agenda.precedents.0.get_mut(via.edge as usize) else { return false };
    let is_alike = |plain: &Plain| {
        (plain.capacity, plain.holder, plain.is_speculative)
            == (chunks.capacity(chunk), via.holder, sink.pass.is_speculative)
            && sink.claim_on(chunk).view().is_none()
            && chunks.is_usual(chunk, plain.claim.requested.into())
            && !sink.resolved.excluded.contains_key(&chunk)
    };
    let Some(plain) = last.plain.filter(is_alike) else { return false };
    last.address = chunks.address(chunk);
    tracer.install(chunk, plain.claim);
    plain.counted.into_iter().for_each(|ty| tracer.agenda.populations.note_fit(ty, false));
    true
}
