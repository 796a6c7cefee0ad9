//! The one pass over all chunks. It only sums, by the few combinations that rows are made from.

use std::ops::AddAssign;

use foldhash::HashMap;
use rayon::prelude::*;

use super::selection::Owners;
use crate::typing::{Count, Range, Typing};

const CHUNKS_PER_TASK: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) typed: HashMap<TypedKey, Sums>,
    /// How many chunks there are, and their untyped bytes.
    pub(super) untyped: HashMap<UntypedKey, (u64, u64)>,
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
    pub(super) holder: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub(super) chunks: u64,
    pub(super) bytes: u64,
    pub(super) objects: Range,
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
        self.unmeasured_chunks += other.unmeasured_chunks;
        self.rounding += other.rounding;
        self.spare += other.spare;
    }
}

impl Tally {
    fn add_untyped(&mut self, key: UntypedKey, (count, bytes): (u64, u64)) {
        let sums = self.untyped.entry(key).or_default();
        *sums = (sums.0 + count, sums.1 + bytes);
    }
}

pub(super) fn count(typing: &Typing<'_>, owners: &Owners<'_>) -> Tally {
    let (claims, views, doubts, parts) =
        (&typing.claims, &typing.views, &typing.doubts, &typing.parts);
    let (group_of, chunks) =
        (&owners.group_of, typing.heap.chunks.par_chunks(CHUNKS_PER_TASK).enumerate());
    let types = &typing.types;
    let tallies = chunks.map(|(task, chunks)| {
        let (mut tally, first) = (Tally::default(), task * CHUNKS_PER_TASK);
        let mut parts =
            parts[parts.partition_point(|part| (part.chunk as usize) < first)..].iter().peekable();
        for (index, chunk) in (first..).zip(chunks) {
            let own_parts =
                std::iter::from_fn(|| parts.next_if(|part| part.chunk as usize == index));
            let Some(group) = group_of[chunk.owner() as usize] else {
                own_parts.for_each(drop);
                continue;
            };
            let (claim, mut bytes, mut counted) = (claims[index], chunk.bytes(), Vec::new());
            for part in own_parts {
                let (view, share) = (part.claim.view().unwrap_or(0), part.bytes.min(bytes));
                bytes -= share;
                let ty = types[views[view].kind.objects.ty].identity;
                let chunks = u64::from(share > 0 && !counted.contains(&ty));
                counted.extend((chunks > 0).then_some(ty));
                let objects = Range::of(&views[view], part.claim, part.bytes, part.doubt);
                let key = TypedKey { view: view as u32, holder: part.claim.holder, group };
                *tally.typed.entry(key).or_default() += Sums {
                    chunks,
                    bytes: share,
                    objects,
                    unmeasured_chunks: chunks,
                    ..Sums::default()
                };
            }
            let Some(view) = claim.view() else {
                tally.add_untyped(
                    UntypedKey { group, chunk_bytes: chunk.bytes(), holder: claim.holder },
                    (1, bytes),
                );
                continue;
            };
            let is_measured = claim.requested > 0;
            let rounding = chunk.capacity().saturating_sub(claim.requested.into());
            let key = TypedKey { view: view as u32, holder: claim.holder, group };
            *tally.typed.entry(key).or_default() += Sums {
                chunks: 1,
                bytes,
                objects: Range::of(&views[view], claim, chunk.capacity(), doubts[index]),
                unmeasured_chunks: (!is_measured || views[view].kind.count != Count::Exact).into(),
                rounding: if is_measured { rounding } else { 0 },
                spare: claim.spare.into(),
            };
        }
        tally
    });
    tallies.reduce(Tally::default, |mut all, part| {
        part.typed.into_iter().for_each(|(key, sums)| *all.typed.entry(key).or_default() += sums);
        part.untyped.into_iter().for_each(|(key, sums)| all.add_untyped(key, sums));
        all
    })
}
