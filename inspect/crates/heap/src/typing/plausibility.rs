//! How well some bytes pass for an object of a type. Members can be uninitialised, so this never
//! rejects a type outright; it chooses between rivals and casts doubt.

use std::ops::AddAssign;

use super::chunks::Target;
use super::facts::Kind;
use super::tracer::Tracer;
use slabfit_binary::program::{Shape, TypeId, unsigned_in};

const MAX_CHECKS: usize = 64;
const MAX_VISITS: u32 = 1000;

/// A member whose type rules some values out.
pub(super) struct Check {
    offset: u64,
    ty: TypeId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Verdict {
    /// Values that the type rules out.
    pub(super) faults: u32,
    /// Pointers to chunks of just the right size, or that are known to hold their type.
    pub(super) hits: u32,
}

impl Verdict {
    /// Greater is more plausible.
    pub(super) fn rank(self) -> (std::cmp::Reverse<u32>, u32) {
        (std::cmp::Reverse(self.faults), self.hits)
    }
}

impl AddAssign for Verdict {
    fn add_assign(&mut self, other: Self) {
        self.faults = self.faults.saturating_add(other.faults);
        self.hits = self.hits.saturating_add(other.hits);
    }
}

const FAULT: Verdict = Verdict { faults: 1, hits: 0 };

impl Tracer<'_> {
    pub(super) fn checks_of(&self, ty: TypeId) -> Vec<Check> {
        let (mut checks, mut pending, mut visits) = (Vec::new(), vec![(0, ty)], 0);
        while let Some((offset, ty)) =
            pending.pop().filter(|_| checks.len() < MAX_CHECKS && visits < MAX_VISITS)
        {
            visits += 1;
            match self.types[ty].shape {
                Shape::Pointer { .. } | Shape::Bool | Shape::Enum { .. } => {
                    checks.push(Check { offset, ty })
                }
                Shape::Array { of, count: Some(1..) } => pending.push((offset, of)),
                Shape::Struct => {
                    let whole =
                        self.types[ty].fields.iter().rev().filter(|field| field.bits.is_none());
                    pending.extend(whole.map(|field| (offset + field.offset, field.ty)));
                }
                _ => {}
            }
        }
        checks
    }

    /// Judges the object at an address.
    pub(super) fn judge_at(&mut self, ty: TypeId, address: u64) -> Verdict {
        match self.image.bytes(address, self.types[ty].size) {
            Some(bytes) => self.judge(ty, bytes),
            None => FAULT,
        }
    }

    pub(super) fn judge(&mut self, ty: TypeId, bytes: &[u8]) -> Verdict {
        let mut verdict = Verdict::default();
        for check in &self.facts(ty).checks {
            let size = self.types[check.ty].size;
            let Some(value) = unsigned_in(bytes, check.offset, size).filter(|&value| value != 0)
            else {
                continue;
            };
            verdict += match &self.types[check.ty].shape {
                Shape::Bool if value > 1 => FAULT,
                Shape::Enum { values } if !is_enumerated(values, value, size) => FAULT,
                Shape::Pointer { .. } => self.judge_pointer(check.ty, value),
                _ => Verdict::default(),
            };
        }
        verdict
    }

    /// Judges what the pointers in an object lead to.
    pub(super) fn judge_pointees(&mut self, ty: TypeId, bytes: &[u8]) -> Verdict {
        let mut verdict = Verdict::default();
        for check in &self.facts(ty).checks {
            let address = unsigned_in(bytes, check.offset, 8).unwrap_or(0);
            if self.types[check.ty].is_pointer() && self.map.starting_at(address).is_some() {
                let pointee = self.types.pointee(check.ty);
                verdict += self.judge_at(pointee, address);
            }
        }
        verdict
    }

    fn judge_pointer(&mut self, pointer: TypeId, address: u64) -> Verdict {
        let (chunk, offset) = match self.map.target(address) {
            Target::Start(chunk) => (chunk, 0),
            Target::Inside(chunk, offset) => (chunk, offset),
            Target::Outside if !self.may_be_address(address) => return FAULT,
            Target::Outside | Target::Free => return Verdict::default(),
        };
        let pointee = self.types.pointee(pointer);
        let known = self.pass.claims[chunk as usize]
            .view()
            .map(|view| self.tables.views[view].kind.objects);
        let is_known = known.is_some_and(|objects| {
            objects.offset == offset
                && self.types[objects.ty].identity == self.types[pointee].identity
        });
        if is_known || offset > 0 {
            return Verdict { faults: 0, hits: u32::from(is_known) };
        }
        let facts = self.facts(pointee);
        let size = match facts.kind {
            Kind::Opaque | Kind::Ambiguous => return Verdict::default(),
            Kind::Character => self.text_size(chunk).unwrap_or(u64::MAX),
            _ if facts.size > self.chunk(chunk).capacity() => return FAULT,
            _ => facts.size,
        };
        Verdict { faults: 0, hits: u32::from(self.fills(chunk, size)) }
    }

    /// Shared memory is not in the image, but lies near the libraries.
    fn may_be_address(&self, address: u64) -> bool {
        const NEAR_BITS: u32 = 40;
        let is_near =
            |start: u64| start >> NEAR_BITS == address >> NEAR_BITS && start >> NEAR_BITS > 0;
        address == u64::MAX
            || self.image.bytes(address, 1).is_some()
            || self.image.modules().iter().any(|module| is_near(module.range.start))
    }
}

/// An enum may be a set of flags, so any of its enumerators' bits will do.
fn is_enumerated(values: &[(String, i64)], value: u64, size: u64) -> bool {
    let mask = u64::MAX >> (64 - 8 * size.clamp(1, 8));
    let all_bits = values.iter().fold(0, |bits, (_, each)| bits | *each as u64 & mask);
    values.is_empty() || value & !all_bits == 0
}
