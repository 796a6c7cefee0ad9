//! Finds the chunks that may hold objects which were not found.

use std::ops::Range;

use rayon::prelude::*;
use slabfit_binary::program::{TypeId, Types};

use super::Reason;
use crate::graph::Chunks;
use crate::typing::claims::{Evidence, Strength};
use crate::typing::proposers::speculative;
use crate::typing::sink::Sink;

/// Storage with no address in this many words is taken for the numbers or the text that it is declared as.
const WORDS_TRIED: usize = 64;

/// A chunk that is untyped, whose type is in doubt, or that has storage for other objects.
pub(crate) struct OpenChunk {
    pub(crate) chunk: u32,
    /// Where in it the pointer that holds it leads.
    pub(crate) pointed_at: u64,
    pub(crate) whole: Whole,
    /// From here on, other objects may lie in it.
    pub(crate) storage_start: Option<u64>,
}

/// What an open chunk may be as a whole.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Whole {
    Anything,
    /// A larger struct that starts with this one.
    StartingWith(TypeId),
    /// Only what it is typed as.
    Known,
}

/// Those among the typed chunks.
pub(in crate::typing) fn typed(
    chunks: &Chunks<'_>,
    types: &Types<'_>,
    sink: &Sink,
    doubts: &[Option<Reason>],
) -> Vec<OpenChunk> {
    let views = &sink.tables.views;
    let storages: Vec<_> = views.iter().map(|it| speculative::storage(types, it)).collect();
    let open = |chunk: u32| {
        let claim = sink.claim_on(chunk);
        let (view, storage) = claim.view().map(|number| (&views[number], &storages[number]))?;
        let ty = view.kind.objects.ty;
        let whole = match doubts[chunk as usize].filter(|_| view.strength > Strength::Loose) {
            Some(Reason::LargerStruct) => Whole::StartingWith(ty),
            Some(Reason::StalePointer | Reason::WeakInference) => Whole::Anything,
            // What only looks like an array of `void *` may be structs that are made of pointers.
            _ if view.kind.evidence == Evidence::Contents && types[ty].name == "void *" => {
                Whole::Anything
            }
            _ => Whole::Known,
        };
        let has_addresses = |storage: &&Range<u64>| {
            let (content, objects) = (chunks.content(chunk), view.kind.objects);
            // What is past an array's length may be left over from the chunk's last use.
            let used = objects.offset + u64::from(claim.count) * objects.stride;
            let end = if types[ty].is_record() { storage.end } else { used };
            let places =
                (storage.start.next_multiple_of(8)..end.min(chunks.capacity(chunk))).step_by(8);
            places.take(WORDS_TRIED).any(|at| at + 8 <= end && chunks.is_address(content.word(at)))
        };
        let storage_start = storage.as_ref().filter(has_addresses).map(|it| it.start);
        let is_open = whole != Whole::Known || storage_start.is_some();
        (is_open && view.kind.evidence != Evidence::LargerChunk).then_some(OpenChunk {
            chunk,
            pointed_at: 0,
            whole,
            storage_start,
        })
    };
    chunks.numbers().into_par_iter().filter_map(open).collect()
}
