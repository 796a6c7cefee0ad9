//! The one verdict on which typed chunks may hold something else, so that their counts are bounds.

use std::collections::BTreeSet;

use foldhash::HashMap;
use slabfit_binary::program::TypeId;

use super::claims::{Claim, Evidence, Strength};
use super::plausibility::{CONVINCING_HITS, judge_claim};
use super::roots::Roots;
use super::sink::{
    CONFIRMED, HAS_CHILDREN, HAS_STRAY_POINTER, HAS_TWO_LENGTHS, HAS_UNTYPED_POINTER, Trust,
};
use super::tracer::Tracer;
use crate::schema::{Slot, records, wrappers};

/// For each chunk, whether it surely holds the objects that its claim counts.
pub(super) fn exact_chunks(tracer: &mut Tracer<'_>, roots: &Roots<'_>) -> Vec<bool> {
    note_stray_pointers(tracer, roots);
    let mut doubted = possible_subtypes(tracer);
    for chunk in tracer.chunks.numbers() {
        doubted[chunk as usize] |= may_rest_on_stale_pointer(tracer, chunk);
    }
    if doubted.contains(&true) {
        doubt_hidden_children(tracer, &mut doubted);
    }
    let (sink, holders) = (&tracer.sink, doubted_holders(tracer, &doubted));
    let is_exact = |chunk: u32| {
        let Some(view) = sink.view_on(chunk) else { return false };
        let is_inherited = holders[sink.claim_on(chunk).holder as usize]
            && view.strength != Strength::SelfDescribed
            && !sink.has_mark(chunk, CONFIRMED);
        !view.kind.is_bound && !doubted[chunk as usize] && !is_inherited
    };
    tracer.chunks.numbers().map(is_exact).collect()
}

/// Words in untyped chunks, and integers that hold an address, type nothing. They say what holds an
/// untyped chunk, and cast doubt on a typed one that only a possibly stale pointer vouches for.
fn note_stray_pointers(tracer: &mut Tracer<'_>, roots: &Roots<'_>) {
    let (chunks, sink) = (tracer.chunks, &mut tracer.sink);
    for (edge, bytes) in &roots.integers {
        chunks.named_in(bytes).for_each(|chunk| sink.note_untyped_holder(chunk, *edge));
    }
    let edge = tracer.schema.named_edge("(an untyped chunk)");
    for chunk in chunks.numbers() {
        // A string or a lone number is all that its chunk holds, but a buffer may hold anything.
        if sink.view_on(chunk).is_none_or(|view| {
            view.strength == Strength::Scalar && view.kind.evidence != Evidence::Pointer
        }) {
            for target in chunks.named_in(chunks.content(chunk).bytes) {
                sink.mark(target, HAS_STRAY_POINTER);
                sink.note_untyped(target, edge);
            }
        }
    }
}

/// A pointer to a C struct may lead to a larger one that starts with it.
fn possible_subtypes(tracer: &mut Tracer<'_>) -> Vec<bool> {
    let mut bases = Vec::new();
    for view in &tracer.sink.tables.views {
        let base = tracer.schema.descriptor(view.kind.objects.ty);
        let is_roomy = tracer.sink.history(view.edge, view.is_speculative).roomy > 0;
        let is_suspect = match view.kind.evidence {
            Evidence::LargerChunk => true,
            Evidence::Pointer => base.tail.is_none() && (base.may_be_link || is_roomy),
            _ => false,
        };
        bases.push((is_suspect && tracer.schema.types[base.ty].is_record()).then_some(base));
    }
    let (types, mut larger) =
        (&mut tracer.schema.types, HashMap::<TypeId, BTreeSet<u64>>::default());
    if bases.iter().any(Option::is_some) {
        for record in types.records_sized(None, 1..=records::MAX_RECORD_SIZE) {
            let outer = &types[record];
            for first in records::first_members(types, record).map(|field| &types[field.ty]) {
                if first.is_record() && first.size < outer.size && !wrappers::is_library(outer) {
                    larger.entry(first.identity).or_default().insert(outer.size);
                }
            }
        }
    }
    let suspects: Vec<_> = bases
        .iter()
        .flat_map(|it| [it.as_ref().and_then(|it| Some((it, larger.get(&types[it.ty].identity)?)))])
        .collect();
    let is_doubted = |chunk: u32| {
        let is_usual = |size: u64| tracer.chunks.is_usual(chunk, size);
        tracer.sink.claim_on(chunk).view().and_then(|view| suspects[view]).is_some_and(
            |(base, sizes)| {
                (base.may_be_link || !is_usual(base.size)) && sizes.iter().copied().any(is_usual)
            },
        )
    };
    tracer.chunks.numbers().map(is_doubted).collect()
}

#[inline]
fn may_rest_on_stale_pointer(tracer: &mut Tracer<'_>, chunk: u32) -> bool {
    let (sink, claim) = (&tracer.sink, tracer.sink.claim_on(chunk));
    let Some(view) = sink.view_on(chunk) else { return false };
    let close_calls = &sink.resolved.close_calls;
    if sink.has_mark(chunk, HAS_TWO_LENGTHS)
        || !close_calls.is_empty() && close_calls.contains(&chunk)
    {
        return true;
    }
    let may_be_stale = match view.strength {
        Strength::Scalar | Strength::SelfDescribed => false,
        // An owner in a frame may have been dropped, and its chunk reused.
        Strength::Owned => {
            view.is_speculative
                || sink.has_mark(chunk, HAS_UNTYPED_POINTER)
                    && tracer.schema.edge(view.edge).is_in_frame
        }
        Strength::Loose | Strength::Fitting => view.kind.evidence != Evidence::List,
    };
    let history = sink.history_behind(claim);
    if !may_be_stale || history.roomy > history.sound / 2 {
        return may_be_stale;
    }
    let is_vouched_for = history.trust() == Trust::Proven || sink.has_mark(chunk, CONFIRMED);
    if sink.has_mark(chunk, HAS_UNTYPED_POINTER | HAS_STRAY_POINTER) {
        // The untyped pointer may be the true holder.
        return !is_vouched_for || !judge_claim(tracer, chunk, claim).is_convincing();
    }
    !is_vouched_for
        && (history.stale > 0
            || view.strength == Strength::Loose
            || judge_claim(tracer, chunk, claim).faults > 0)
}

/// For each holder, whether an object at or above it is in doubt, and so all that it points to.
fn doubted_holders(tracer: &Tracer<'_>, doubted: &[bool]) -> Vec<bool> {
    let sink = &tracer.sink;
    let mut holders = vec![false; sink.tables.holders.len()];
    for chunk in tracer.chunks.numbers().filter(|&chunk| doubted[chunk as usize]) {
        if sink.has_mark(chunk, HAS_CHILDREN) && sink.view_on(chunk).is_some() {
            holders[sink.claim_on(chunk).holder as usize] = true;
        }
    }
    for (number, holder) in sink.tables.holders.iter().enumerate() {
        holders[number] |= holders[holder.parent as usize];
    }
    holders
}

/// If a chunk's type is wrong, then what it really points to was never claimed for it, and may
/// have gone to a stale pointer.
fn doubt_hidden_children(tracer: &mut Tracer<'_>, doubted: &mut [bool]) {
    let (chunks, sink, holders) = (tracer.chunks, &tracer.sink, doubted_holders(tracer, doubted));
    let rests_on_few_pointers = |&chunk: &u32| {
        sink.view_on(chunk).is_some_and(|view| {
            matches!(view.strength, Strength::Loose | Strength::Fitting)
                && view.kind.evidence != Evidence::List
                && sink.history_behind(sink.claim_on(chunk)).trust() < Trust::Proven
        })
    };
    let mut children = BTreeSet::new();
    for chunk in chunks.numbers() {
        let claim = sink.claim_on(chunk);
        if doubted[chunk as usize] || claim.view().is_some() && holders[claim.holder as usize] {
            children
                .extend(chunks.named_in(chunks.content(chunk).bytes).filter(rests_on_few_pointers));
        }
    }
    for child in children {
        let claim = tracer.sink.claim_on(child);
        doubted[child as usize] |= !judge_claim(tracer, child, claim).is_convincing();
    }
}

/// Whether a mere pointer has won a conflict with little help from the chunk's contents. One of the
/// claims is stale, and how each edge has fared elsewhere does not prove which.
pub(super) fn is_close_call(
    tracer: &mut Tracer<'_>,
    chunk: u32,
    winner: Claim,
    all: &[Claim],
) -> bool {
    let view = tracer.sink.view_of(winner);
    if view.strength >= Strength::Owned {
        return false;
    }
    let (ty, edge) = (view.kind.objects.ty, view.edge);
    // A program that walks a list cannot leave a stale pointer in it, as it can in a variable.
    let is_link = |slot: &Slot| matches!(slot, Slot::Pointer { edge: own, .. } if *own == edge);
    let is_chained = tracer.sink.history_behind(winner).trust() == Trust::Proven
        && tracer.schema.descriptor(ty).pointers.iter().any(is_link);
    let hits = judge_claim(tracer, chunk, winner).hits;
    all.iter().any(|&rival| {
        let verdict = judge_claim(tracer, chunk, rival);
        let is_beaten = verdict.faults > 0
            || hits >= verdict.hits + CONVINCING_HITS
            || is_chained && tracer.sink.history_behind(rival).sound <= 1;
        let theirs = tracer.sink.view_of(rival).kind.objects.ty;
        !is_beaten && !records::is_same(&tracer.schema.types, theirs, ty)
    })
}
