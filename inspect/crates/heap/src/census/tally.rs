//! The one pass over all chunks. It only sums, by the few combinations that rows are made from.

use std::ops::AddAssign;

use foldhash::HashMap;
use rayon::prelude::*;

use super::members;
use super::selection::Owners;
use crate::typing::{Claim, Evidence, Typing, View};
use slabfit_binary::program::Types;

const CHUNKS_PER_TASK: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) typed: HashMap<TypedKey, Sums>,
    /// How many chunks there are.
    pub(super) untyped: HashMap<UntypedKey, u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TypedKey {
    pub(super) view: u32,
    pub(super) holder: u32,
    pub(super) group: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct UntypedKey {
    pub(super) group: u32,
    pub(super) chunk_bytes: u64,
    /// One more than an edge that points to it, or zero.
    pub(super) edge: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub(super) chunks: u64,
    pub(super) bytes: u64,
    pub(super) objects: u64,
    pub(super) inexact_chunks: u64,
    pub(super) unmeasured_chunks: u64,
    pub(super) rounding: u64,
    pub(super) spare: u64,
}

impl AddAssign for Sums {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.chunks += other.chunks;
        self.bytes += other.bytes;
        self.objects += other.objects;
        self.inexact_chunks += other.inexact_chunks;
        self.unmeasured_chunks += other.unmeasured_chunks;
        self.rounding += other.rounding;
        self.spare += other.spare;
    }
}

/// How a view's objects use the bytes that were asked for.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    /// Before the first object, a container's own.
    header: u64,
    /// For each object.
    step: u64,
    /// Whether what follows a single object is its own data, and no room for more.
    pub(super) has_tail: bool,
}

impl Packing {
    pub(super) fn of(types: &Types<'_>, view: &View) -> Self {
        let objects = view.kind.objects;
        let parts: u64 = view.counted.iter().map(|part| types[part.ty].size).sum();
        let between = objects.stride.saturating_sub(types[objects.ty].size);
        let is_array = matches!(view.kind.evidence, Evidence::Container | Evidence::Length);
        Self {
            header: objects.offset.saturating_sub(between),
            step: objects.stride.max(parts).max(1),
            has_tail: !is_array || members::ends_in_flexible_array(types, objects.ty),
        }
    }

    /// Whole slots only.
    #[inline]
    pub(super) fn spare_bytes(&self, claim: &Claim) -> u64 {
        let taken = self.header.saturating_add(u64::from(claim.count).saturating_mul(self.step));
        let left = u64::from(claim.requested).saturating_sub(taken);
        if left < self.step || self.has_tail && claim.count == 1 {
            0
        } else {
            left - left % self.step
        }
    }
}

pub(super) fn count(typing: &Typing<'_>, owners: &Owners<'_>) -> Tally {
    let packings: Vec<_> =
        typing.views.iter().map(|view| Packing::of(&typing.types, view)).collect();
    let chunks = typing.heap.chunks.par_chunks(CHUNKS_PER_TASK).enumerate();
    let tallies = chunks.map(|(task, chunks)| {
        let mut tally = Tally::default();
        for (index, chunk) in (task * CHUNKS_PER_TASK..).zip(chunks) {
            let Some(group) = owners.group_of[chunk.owner() as usize] else { continue };
            let claim = &typing.claims[index];
            let Some(view) = claim.view() else {
                let key = UntypedKey { group, chunk_bytes: chunk.bytes(), edge: claim.holder };
                *tally.untyped.entry(key).or_default() += 1;
                continue;
            };
            let is_measured = claim.requested > 0;
            let rounding = chunk.capacity().saturating_sub(claim.requested.into());
            let key = TypedKey { view: view as u32, holder: claim.holder, group };
            *tally.typed.entry(key).or_default() += Sums {
                chunks: 1,
                bytes: chunk.bytes(),
                objects: claim.count.into(),
                inexact_chunks: (!typing.is_exact(index)).into(),
                unmeasured_chunks: (!is_measured).into(),
                rounding: if is_measured { rounding } else { 0 },
                spare: packings[view].spare_bytes(claim),
            };
        }
        tally
    });
    tallies.reduce(Tally::default, |mut all, part| {
        part.typed.into_iter().for_each(|(key, sums)| *all.typed.entry(key).or_default() += sums);
        part.untyped
            .into_iter()
            .for_each(|(key, count)| *all.untyped.entry(key).or_default() += count);
        all
    })
}
