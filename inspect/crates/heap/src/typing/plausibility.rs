//! How well some bytes pass for an object of a type. Members can be uninitialised, so this never
//! rejects a type outright; it chooses between rivals and casts doubt.

use std::ops::AddAssign;

use slabfit_binary::program::{Shape, TypeId, unsigned_in};

use super::claims::Claim;
use super::tracer::Tracer;
use crate::graph::Target;
use crate::schema::Role;

/// One of an object's pointers may agree with a wrong type by chance, but seldom this many.
pub(super) const CONVINCING_HITS: u32 = 2;
/// Enough objects to tell candidates apart by their contents.
pub(super) const SAMPLE_SIZE: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Verdict {
    /// Values that the type rules out.
    pub(super) faults: u32,
    /// Pointers to chunks of just the right size, or that are known to hold their type.
    pub(super) hits: u32,
}

impl Verdict {
    pub(super) fn is_convincing(self) -> bool {
        self.faults == 0 && self.hits >= CONVINCING_HITS
    }

    /// Greater is more plausible.
    pub(super) fn rank(self) -> (std::cmp::Reverse<u32>, u32) {
        (std::cmp::Reverse(self.faults), self.hits)
    }
}

impl std::iter::Sum for Verdict {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

impl AddAssign for Verdict {
    fn add_assign(&mut self, other: Self) {
        self.faults = self.faults.saturating_add(other.faults);
        self.hits = self.hits.saturating_add(other.hits);
    }
}

const FAULT: Verdict = Verdict { faults: 1, hits: 0 };

/// Judges the first object of a claim.
pub(super) fn judge_claim(tracer: &mut Tracer<'_>, chunk: u32, claim: Claim) -> Verdict {
    let objects = tracer.sink.view_of(claim).kind.objects;
    match claim.count {
        0 => Verdict::default(),
        _ => judge_at(tracer, objects.ty, tracer.chunks.address(chunk) + objects.offset),
    }
}

/// Judges the object at an address.
pub(super) fn judge_at(tracer: &mut Tracer<'_>, ty: TypeId, address: u64) -> Verdict {
    match tracer.chunks.image.bytes(address, tracer.schema.types[ty].size) {
        Some(bytes) => judge(tracer, ty, bytes),
        None => FAULT,
    }
}

pub(super) fn judge(tracer: &mut Tracer<'_>, ty: TypeId, bytes: &[u8]) -> Verdict {
    let mut verdict = Verdict::default();
    for &(offset, member) in &tracer.schema.descriptor(ty).checks {
        let size = tracer.schema.types[member].size;
        let Some(value) = unsigned_in(bytes, offset, size).filter(|&value| value != 0) else {
            continue;
        };
        verdict += match &tracer.schema.types[member].shape {
            Shape::Bool if value > 1 => FAULT,
            Shape::Enum { values } if !is_enumerated(values, value, size) => FAULT,
            Shape::Pointer { .. } => judge_pointer(tracer, member, value),
            _ => Verdict::default(),
        };
    }
    verdict
}

/// Judges what the pointers in an object lead to.
pub(super) fn judge_pointees(tracer: &mut Tracer<'_>, ty: TypeId, bytes: &[u8]) -> Verdict {
    let mut verdict = Verdict::default();
    for &(offset, member) in &tracer.schema.descriptor(ty).checks {
        let address = unsigned_in(bytes, offset, 8).unwrap_or(0);
        if tracer.schema.types[member].is_pointer() && tracer.chunks.starting_at(address).is_some()
        {
            let pointee = tracer.schema.types.pointee(member);
            verdict += judge_at(tracer, pointee, address);
        }
    }
    verdict
}

fn judge_pointer(tracer: &mut Tracer<'_>, pointer: TypeId, address: u64) -> Verdict {
    let (chunk, offset) = match tracer.chunks.target(address) {
        Target::Start(chunk) => (chunk, 0),
        Target::Inside(chunk, offset) => (chunk, offset),
        Target::Outside if !tracer.chunks.may_be_address(address) => return FAULT,
        Target::Outside | Target::Free => return Verdict::default(),
    };
    let pointee = tracer.schema.types.pointee(pointer);
    let known =
        tracer.sink.claim_on(chunk).view().map(|view| tracer.sink.tables.views[view].kind.objects);
    let is_known = known.is_some_and(|objects| {
        objects.offset == offset
            && tracer.schema.types[objects.ty].identity == tracer.schema.types[pointee].identity
    });
    if is_known || offset > 0 {
        return Verdict { faults: 0, hits: u32::from(is_known) };
    }
    let descriptor = tracer.schema.descriptor(pointee);
    let size = match descriptor.role {
        Role::Opaque | Role::Ambiguous => return Verdict::default(),
        Role::Character => tracer.chunks.text_size(chunk).unwrap_or(u64::MAX),
        _ if descriptor.size > tracer.chunks.capacity(chunk) => return FAULT,
        _ => descriptor.size,
    };
    Verdict { faults: 0, hits: u32::from(tracer.chunks.fills(chunk, size)) }
}

/// An enum may be a set of flags, so any of its enumerators' bits will do.
fn is_enumerated(values: &[(String, i64)], value: u64, size: u64) -> bool {
    let mask = u64::MAX >> (64 - 8 * size.clamp(1, 8));
    let all_bits = values.iter().fold(0, |bits, (_, each)| bits | *each as u64 & mask);
    values.is_empty() || value & !all_bits == 0
}
