//! Finds the chunks that may hold objects which were not found.

use rayon::prelude::*;
use slabfit_binary::program::{TypeId, Types};

use super::Reason;
use crate::graph::Chunks;
use crate::typing::claims::{Evidence, Strength};
use crate::typing::pools::MIN_POOL_SIZE;
use crate::typing::proposers::speculative;
use crate::typing::sink::Sink;

/// Storage with no address in this many words is taken for the numbers or the text that it is declared as.
const WORDS_TRIED: usize = 64;
/// So many chunks are sampled. The small ones of a view are not read if it has this many, all plain.
const SAMPLES: usize = 1 << 16;
const ENOUGH_SAMPLES: u32 = 1000;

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
    let storage_with_addresses = |chunk: u32| {
        let claim = sink.claim_on(chunk);
        let (objects, storage) =
            (views[claim.view()?].kind.objects, storages[claim.view()?].as_ref()?);
        // What is past an array's length may be left over from the chunk's last use.
        let used = objects.offset + u64::from(claim.count) * objects.stride;
        let end = if types[objects.ty].is_record() { storage.end } else { used };
        let content = chunks.content(chunk);
        let places =
            (storage.start.next_multiple_of(8)..end.min(chunks.capacity(chunk))).step_by(8);
        let mut words =
            places.take(WORDS_TRIED).filter(|at| at + 8 <= end).map(|at| content.word(at));
        words.any(|word| chunks.is_address(word)).then_some(storage.start)
    };
    // Reading millions of strings again would take as long as tracing them. `None` once a sample has an address.
    let mut plain_samples = vec![Some(0); views.len()];
    for chunk in chunks.numbers().step_by((chunks.numbers().len() / SAMPLES) | 1) {
        if let Some(count) = sink.claim_on(chunk).view().map(|view| &mut plain_samples[view]) {
            *count = count.filter(|_| storage_with_addresses(chunk).is_none()).map(|it| it + 1);
        }
    }
    let open = |chunk: u32| {
        let number = sink.claim_on(chunk).view()?;
        let view = &views[number];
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
        let is_worth_reading =
            plain_samples[number] < Some(ENOUGH_SAMPLES) || chunks.capacity(chunk) >= MIN_POOL_SIZE;
        let storage_start = match doubts[chunk as usize] {
            // A weak guess must leave as much open as no type would.
            Some(Reason::WeakInference) if whole == Whole::Anything => Some(0),
            _ => is_worth_reading.then(|| storage_with_addresses(chunk)).flatten(),
        };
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
