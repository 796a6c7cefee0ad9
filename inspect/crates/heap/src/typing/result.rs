//! What typing leaves for the census to add up.

use foldhash::{HashMap, HashSet};
use slabfit_binary::program::{TypeId, Types};

use super::certainty::open::{self, OpenChunk, Whole};
use super::certainty::{self, Reason};
use super::claims::{Claim, Evidence, Inference, View};
use super::pools::{self, Part};
use super::reach;
use super::roots::Roots;
use super::sink::{HAS_DISPLACED, IS_RUNTIMES};
use super::tables::Holder;
use super::tracer::Tracer;
use crate::Gap;
use crate::graph::Chunks;
use crate::memory::Image;
use crate::schema::Edge;
use crate::walk::Heap;

/// The type of every chunk that has one, and the holder of every chunk.
pub(crate) struct Typing<'a> {
    pub(crate) image: &'a Image,
    pub(crate) heap: &'a Heap,
    pub(crate) chunks: &'a Chunks<'a>,
    pub(crate) types: Types<'a>,
    /// One for each of the heap's chunks. That of an untyped one has only its holder.
    pub(crate) claims: Vec<Claim>,
    /// For each chunk, why it may not hold what its claim counts.
    pub(crate) doubts: Vec<Option<Reason>>,
    /// The objects that share their chunks, in the order of those.
    pub(crate) parts: Vec<Part>,
    /// Claims on chunks that stay untyped: guesses, and ties between types.
    pub(crate) guesses: Vec<(u32, Claim)>,
    /// The chunks that may hold objects which were not found.
    pub(crate) open_chunks: Vec<OpenChunk>,
    /// The identities of the types that also have objects in the program's own mappings.
    pub(crate) mapped_types: HashSet<TypeId>,
    pub(crate) views: Vec<View>,
    /// The first is the root of all, and each comes after its parent.
    pub(crate) holders: Vec<Holder>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) inferences: Vec<Inference>,
    pub(crate) hints: Vec<HintOutcome>,
    /// Beyond the heap's own.
    pub(crate) gaps: Vec<Gap>,
    slots: HashMap<u32, Vec<u32>>,
}

/// What one of the user's hints did.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct HintOutcome {
    /// The hints file.
    pub file: String,
    /// The hint's line in it.
    pub line: usize,
    /// The member, the variable or the type that it is on.
    pub at: String,
    /// The chunks that have their type or their length from it. For a union, the objects.
    pub won: u64,
    /// Those among them that something else gave another type.
    pub displaced: u64,
}

impl<'a> Typing<'a> {
    pub(super) fn new(mut tracer: Tracer<'a>, roots: &Roots<'_>, gaps: Vec<Gap>) -> Self {
        pools::settle(&mut tracer);
        let untyped = reach::untyped_chunks(&mut tracer, roots);
        let doubts = certainty::doubts(&mut tracer, roots);
        let hints = hint_outcomes(&tracer);
        let Tracer { chunks, schema, mut sink, .. } = tracer;

        let ties = std::mem::take(&mut sink.resolved.ties).into_iter();
        let mut guesses: Vec<(u32, Claim)> = ties
            .filter(|(chunk, _)| sink.view_on(*chunk).is_none())
            .flat_map(|(chunk, claims)| claims.into_iter().map(move |claim| (chunk, claim)))
            .collect();
        let mut open_chunks = open::typed(chunks, &schema.types, &sink, &doubts);
        for each in untyped {
            let (chunk, guess) = (each.chunk, sink.view_on(each.chunk));
            guesses.extend(guess.map(|_| (chunk, sink.claim_on(chunk))));
            // A pointer in an object that may have another type says nothing of how its chunk starts.
            let is_unfounded = matches!(
                doubts[chunk as usize],
                Some(Reason::StalePointer | Reason::WeakInference)
            );
            let declared = guess
                .map(|view| view.kind.objects.ty)
                .filter(|&ty| schema.types[ty].size > 1 && !is_unfounded);
            let whole = declared.map_or(Whole::Anything, Whole::StartingWith);
            let storage_start = Some(declared.map_or(0, |ty| schema.types[ty].size));
            let open = OpenChunk { chunk, pointed_at: each.offset, whole, storage_start };
            open_chunks.extend((!sink.has_mark(chunk, IS_RUNTIMES)).then_some(open));
            sink.pass.claims[chunk as usize] = Claim::default();
            sink.pass.claims[chunk as usize].holder = each.holder;
        }
        let (pass, tables) = (sink.pass, sink.tables);
        Self {
            image: chunks.image,
            heap: chunks.heap,
            chunks,
            types: schema.types,
            claims: pass.claims,
            doubts,
            parts: pass.parts,
            guesses,
            open_chunks,
            mapped_types: pass.mapped_types,
            views: tables.views,
            holders: tables.holders,
            edges: schema.edges,
            inferences: pass.inferences,
            hints,
            gaps,
            slots: pass.slots,
        }
    }

    pub(crate) fn parts_in(&self, chunk: u32) -> &[Part] {
        let rest = &self.parts[self.parts.partition_point(|part| part.chunk < chunk)..];
        &rest[..rest.partition_point(|part| part.chunk == chunk)]
    }

    /// Where its objects are: each of its view's placements has one at `offset + slot * stride`.
    pub(crate) fn slots(&self, chunk: usize) -> impl Iterator<Item = u64> {
        let claim = self.claims[chunk];
        let is_sparse = claim.view().is_some_and(|view| self.views[view].kind.is_sparse);
        let listed = self.slots.get(&(chunk as u32)).filter(|_| is_sparse);
        let first = if is_sparse { 0 } else { claim.count };
        listed.into_iter().flatten().copied().chain(0..first).map(u64::from)
    }
}

fn hint_outcomes(tracer: &Tracer<'_>) -> Vec<HintOutcome> {
    let outcome = |(file, line, at): &(String, usize, String)| HintOutcome {
        file: file.clone(),
        line: *line,
        at: at.clone(),
        won: 0,
        displaced: 0,
    };
    let (sink, mut all) =
        (&tracer.sink, tracer.schema.hints.users.iter().map(outcome).collect::<Vec<_>>());
    for chunk in tracer.chunks.numbers().filter(|_| !tracer.schema.hints.users.is_empty()) {
        let hint = sink
            .view_on(chunk)
            .filter(|it| it.kind.evidence != Evidence::LargerChunk)
            .and_then(|it| it.kind.hint);
        if let Some(outcome) = hint.and_then(|hint| all.get_mut(hint.0 as usize)) {
            outcome.won += 1;
            outcome.displaced += u64::from(sink.has_mark(chunk, HAS_DISPLACED));
        }
    }
    for (hint, objects) in &sink.pass.hinted_objects {
        all.get_mut(hint.0 as usize).into_iter().for_each(|outcome| outcome.won += objects);
    }
    all
}
