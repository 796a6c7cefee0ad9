//! Finds the typed chunks that may hold something else.

use rayon::prelude::*;
use slabfit_binary::program::Types;

use super::Reason;
use crate::memory::words_in;
use crate::schema::{Schema, Slot, records};
use crate::typing::claims::{Claim, Evidence, Strength, View};
use crate::typing::plausibility::{CONVINCING_HITS, Judge, Verdict, judge_claim};
use crate::typing::pools::is_named_as_free_list;
use crate::typing::roots::Roots;
use crate::typing::sink::{
    CONFIRMED, HAS_CHILDREN, HAS_STRAY_POINTER, HAS_TWO_LENGTHS, HAS_UNTYPED_POINTER, IS_RUNTIMES,
    IS_UNSURE, Trust,
};
use crate::typing::tables::Holder;
use crate::typing::tracer::Tracer;

/// Doubt about a guess or an inference goes down this many pointers of proven edges. A longer chain
/// that keeps making sense is evidence in itself, unless it may be the chain of a rival type.
const MAX_INHERITED: u8 = 3;
/// A container whose records agree with its chunk over this many elements is no accident.
const CONVINCING_LENGTH: u32 = 8;

/// For each chunk, why it may not hold the objects that its claim counts.
pub(in crate::typing) fn doubts(tracer: &mut Tracer<'_>, roots: &Roots<'_>) -> Vec<Option<Reason>> {
    note_stray_pointers(tracer, roots);
    let (schema, tables) = (&mut tracer.schema, &tracer.sink.tables);
    let traits: Vec<_> = tables.views.iter().map(|view| ViewTraits::of(schema, view)).collect();
    let is_free_list = |holder: &Holder| {
        holder.ty != Types::VOID && is_named_as_free_list(&schema.edge(holder.edge).label)
    };
    let free_lists: Vec<bool> = tables.holders.iter().map(is_free_list).collect();
    let judge = Judge::of(tracer);
    let own_doubt = |chunk: u32| {
        let claim = judge.sink.claim_on(chunk);
        let traits = &traits[claim.view()?];
        if judge.sink.has_mark(chunk, IS_UNSURE) {
            Some(Reason::WeakInference)
        } else if may_rest_on_stale_pointer(judge, traits, chunk) {
            Some(Reason::StalePointer)
        } else if traits.larger_sizes.iter().any(|&size| judge.chunks.is_usual(chunk, size)) {
            Some(Reason::LargerStruct)
        } else {
            (traits.is_record && free_lists[claim.holder as usize]).then_some(Reason::FreeList)
        }
    };
    let mut doubts: Vec<_> = judge.chunks.numbers().into_par_iter().map(own_doubt).collect();
    pass_down(tracer, &mut doubts);
    doubts
}

/// What the schema says of a view, asked before the threads start.
struct ViewTraits {
    is_in_frame: bool,
    is_record: bool,
    /// In a smaller chunk than this, the object lacks part of its last member.
    whole_size: u64,
    /// A plain pointer to a C struct may lead to a larger one that starts with it. These are their sizes.
    larger_sizes: Vec<u64>,
}

impl ViewTraits {
    fn of(schema: &mut Schema<'_>, view: &View) -> Self {
        let ty = view.kind.objects.ty;
        schema.prepare_probe(ty);
        let is_record = schema.types[ty].is_record();
        let may_be_header = is_record
            && view.kind.evidence == Evidence::Pointer
            && schema.descriptor(ty).tail.is_none();
        let larger_sizes =
            if may_be_header { schema.larger_sizes(ty).to_vec() } else { Vec::new() };
        Self {
            is_in_frame: schema.edge(view.edge).is_in_frame,
            is_record,
            whole_size: if may_be_header { schema.types[ty].size } else { 0 },
            larger_sizes,
        }
    }
}

/// Words in untyped chunks, and integers that hold an address, may be a chunk's true holders.
fn note_stray_pointers(tracer: &mut Tracer<'_>, roots: &Roots<'_>) {
    let (chunks, sink) = (tracer.chunks, &mut tracer.sink);
    for (_, bytes) in &roots.integers {
        chunks.named_in(bytes).for_each(|chunk| sink.mark(chunk, HAS_UNTYPED_POINTER));
    }
    let is_opaque = |&chunk: &u32| {
        // A string or a lone number is all that its chunk holds, but a buffer may hold anything.
        let may_hold_anything = sink.view_on(chunk).is_none_or(|view| {
            view.strength == Strength::Scalar
                && !matches!(view.kind.evidence, Evidence::Pointer | Evidence::Text)
        });
        // The pointers of the types that tied for a chunk were never followed.
        (may_hold_anything || sink.resolved.ties.contains_key(&chunk))
            && !sink.has_mark(chunk, IS_RUNTIMES)
            && !sink.pass.pools.contains(&chunk)
    };
    let opaque = chunks.numbers().into_par_iter().filter(is_opaque);
    let named: Vec<u32> = opaque.flat_map_iter(|it| chunks.named_in(chunks.touched(it))).collect();
    named.into_iter().for_each(|chunk| sink.mark(chunk, HAS_STRAY_POINTER));
}

#[inline]
fn may_rest_on_stale_pointer(judge: Judge<'_, '_>, traits: &ViewTraits, chunk: u32) -> bool {
    let (sink, claim) = (judge.sink, judge.sink.claim_on(chunk));
    let (view, close_calls) = (sink.view_of(claim), &sink.resolved.close_calls);
    if sink.has_mark(chunk, HAS_TWO_LENGTHS)
        || !close_calls.is_empty() && close_calls.contains(&chunk)
    {
        return true;
    }
    let may_be_stale = match view.strength {
        Strength::Scalar | Strength::Loose | Strength::Inferred | Strength::SelfDescribed => false,
        // An owner in a frame may have been dropped, and its chunk reused.
        Strength::Owned => {
            view.is_speculative && claim.count < CONVINCING_LENGTH
                || sink.has_mark(chunk, HAS_UNTYPED_POINTER) && traits.is_in_frame
        }
        Strength::Fitting => view.kind.evidence != Evidence::List,
    };
    let history = sink.history_behind(claim);
    if !may_be_stale || history.roomy > history.sound / 2 {
        return may_be_stale;
    }
    let is_vouched_for = history.trust() == Trust::Proven || sink.has_mark(chunk, CONFIRMED);
    if sink.has_mark(chunk, HAS_UNTYPED_POINTER | HAS_STRAY_POINTER) {
        // The untyped pointer may be the true holder.
        let verdict = judge.trying(chunk).claim(chunk, claim);
        return !(is_vouched_for && verdict.is_convincing() || verdict.is_overwhelming());
    }
    let is_cut_short = judge.chunks.capacity(chunk) < traits.whole_size;
    !is_vouched_for && (history.stale > 0 || is_cut_short || !judge.claim(chunk, claim).is_clean())
}

/// A doubt on its way down from the chunk where it began.
struct Doubt {
    reason: Reason,
    /// How many pointers of proven edges it has crossed.
    depth: u8,
    /// That chunk may hold another type, whose pointers would confirm its children just as well.
    has_rival: bool,
}

/// If a chunk's type is wrong, so may be those that it led to. And what it really points to was
/// never claimed for it, and may have gone to a stale pointer.
fn pass_down(tracer: &mut Tracer<'_>, doubts: &mut [Option<Reason>]) {
    let chunks = tracer.chunks;
    let sink = &tracer.sink;
    let is_guess = |chunk: u32| sink.strength_on(chunk) == Some(Strength::Loose);
    let doubted = chunks.numbers().into_par_iter().filter_map(|chunk| {
        let reason = doubts[chunk as usize].or(is_guess(chunk).then_some(Reason::WeakInference))?;
        let has_rival = sink.resolved.close_calls.contains(&chunk);
        Some((chunk, Doubt { reason, depth: 0, has_rival }))
    });
    let mut pending: Vec<(u32, Doubt)> = doubted.collect();
    while let Some((parent, Doubt { reason, depth, has_rival })) = pending.pop() {
        let (own, is_stale) = (tracer.sink.claim_on(parent), reason == Reason::StalePointer);
        // A larger struct that starts with the type has all its members.
        let has_children =
            tracer.sink.has_mark(parent, HAS_CHILDREN) && reason != Reason::LargerStruct;
        // The second pointer to a child may be this chunk's, and then it confirms nothing.
        let is_bad_witness = has_rival
            || is_stale
                && (tracer.sink.has_mark(parent, HAS_UNTYPED_POINTER | HAS_STRAY_POINTER)
                    || !judge_claim(tracer, parent, own).is_clean());
        for (child, _) in words_in(chunks.touched(parent)).filter_map(|word| chunks.around(word)) {
            let (sink, claim) = (&tracer.sink, tracer.sink.claim_on(child));
            let Some(view) = sink.view_on(child).filter(|_| doubts[child as usize].is_none())
            else {
                continue;
            };
            let is_proven = sink.history_behind(claim).trust() == Trust::Proven;
            let is_confirmed = sink.has_mark(child, CONFIRMED);
            let is_child = has_children
                && sink.is_at_or_under(child, own.holder)
                && (is_bad_witness || !is_confirmed)
                && !(is_proven && depth >= MAX_INHERITED && !is_stale);
            // A rival's chain goes on where another stale pointer has reached it first.
            let is_child = is_child
                || has_rival && is_confirmed && view.kind.objects == sink.view_of(own).kind.objects;
            // What was freed from under one member is reused by objects that point to each other.
            let is_sibling = is_stale && !is_confirmed && claim.holder == own.holder;
            let is_exposed = match view.strength {
                Strength::Scalar | Strength::Loose => is_child,
                Strength::Fitting => {
                    is_child || (is_sibling || !is_proven) && view.kind.evidence != Evidence::List
                }
                Strength::Owned => is_child && !is_proven && claim.count < CONVINCING_LENGTH,
                Strength::Inferred | Strength::SelfDescribed => false,
            };
            let stands = |it: Verdict| {
                if is_child { it.is_overwhelming() } else { it.is_convincing() }
            };
            if is_exposed && !stands(judge_claim(tracer, child, claim)) {
                doubts[child as usize] = Some(reason);
                let depth = depth.saturating_add(is_proven.into());
                pending.push((child, Doubt { reason, depth, has_rival: has_rival && is_child }));
            }
        }
    }
}

/// Whether a mere pointer has won a conflict with little help from the chunk's contents. One of the
/// claims is stale, and how each edge has fared elsewhere does not prove which.
pub(in crate::typing) fn is_close_call(
    tracer: &mut Tracer<'_>,
    chunk: u32,
    winner: Claim,
    all: &[Claim],
) -> bool {
    let view = tracer.sink.view_of(winner);
    let (ty, edge) = (view.kind.objects.ty, view.edge);
    let is_in_frame = |view: &View| tracer.schema.edge(view.edge).is_in_frame;
    if view.strength >= Strength::Owned {
        // An owner in a frame may have been dropped, and its chunk reused for a lasting array.
        let is_lasting_array = |&rival: &Claim| {
            let theirs = tracer.sink.view_of(rival);
            matches!(theirs.kind.evidence, Evidence::Length | Evidence::Container)
                && !is_in_frame(theirs)
                && !records::is_same(&tracer.schema.types, theirs.kind.objects.ty, ty)
        };
        return view.strength == Strength::Owned
            && is_in_frame(view)
            && all.iter().any(is_lasting_array);
    }
    // A program that walks a list cannot leave a stale pointer in it, as it can in a variable.
    let is_link = |slot: &Slot| matches!(slot, Slot::Pointer { edge: own, .. } if *own == edge);
    let is_chained = tracer.sink.history_behind(winner).trust() == Trust::Proven
        && tracer.schema.descriptor(ty).pointers.iter().any(is_link);
    // Ranking has prepared the probes.
    let judge = Judge::of(tracer).trying(chunk);
    let hits = judge.claim(chunk, winner).hits;
    all.iter().any(|&rival| {
        let verdict = judge.claim(chunk, rival);
        let is_beaten = verdict.faults > 0
            || hits >= verdict.hits + CONVINCING_HITS
            || is_chained && tracer.sink.history_behind(rival).sound <= 1;
        let theirs = tracer.sink.view_of(rival).kind.objects.ty;
        !is_beaten && !records::is_same(&tracer.schema.types, theirs, ty)
    })
}
