//! Ranks the claims on one chunk.
//!
//! Stale pointers are common, and a freed chunk is soon reused for another type of the same size,
//! so the first claim must not simply win. Claims of one type are ranked at once. Claims of
//! different types conflict, and are ranked when the plain pointers have run out, because by then
//! more is known about their edges.

use std::cmp::Ordering;

use slabfit_binary::program::TypeId;

use super::certainty;
use super::claims::{Claim, Count, Evidence, Strength};
use super::plausibility::judge_claim;
use super::pools::MIN_POOL_SIZE;
use super::proposers::speculative;
use super::sink::{
    CONFIRMED, HAS_CHILDREN, HAS_DISPLACED, HAS_STRAY_POINTER, HAS_TWO_LENGTHS,
    HAS_UNTYPED_POINTER, Trust,
};
use super::tracer::Tracer;
use crate::schema::shapes::Placement;

/// More claims than this on one chunk add nothing.
const MAX_RIVALS: usize = 8;

/// What two claims differ on.
#[derive(Clone, Copy)]
enum Question {
    Type,
    /// They agree on the type, and one may know more about the length.
    Extent,
}

/// Greater is better, and earlier fields decide. Those that do not bear on the question are equal.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_self_described: bool,
    /// An owner in a frame may have been dropped or moved from, which one in a live object cannot.
    is_lasting_owner: bool,
    has_no_fault: bool,
    /// An object that was allocated without part of its last member is rarer than a stale pointer.
    is_whole: bool,
    has_no_misfit: bool,
    /// A pointer to the first element says less than its array's length does.
    knows_length: bool,
    explains_chunk: bool,
    strength: Option<Strength>,
    is_trusted: bool,
    has_hit: bool,
    is_measured: bool,
}

#[inline]
fn rank(tracer: &mut Tracer<'_>, chunk: u32, claim: Claim, question: Question) -> Rank {
    let view = tracer.sink.view_of(claim);
    let (kind, strength) = (view.kind, view.strength);
    if let Question::Extent = question {
        return Rank {
            knows_length: matches!(
                kind.evidence,
                Evidence::Length | Evidence::Container | Evidence::Hint
            ),
            explains_chunk: kind.evidence != Evidence::LargerChunk,
            strength: Some(strength),
            is_measured: kind.count == Count::Exact && claim.requested > 0,
            ..Rank::default()
        };
    }
    let is_lasting_owner =
        strength == Strength::Owned && !tracer.schema.edge(view.edge).is_in_frame;
    // The claim that the chunk has must not vouch for itself.
    let mut history = tracer.sink.history_behind(claim);
    history.sound = history.sound.saturating_sub((claim == tracer.sink.claim_on(chunk)).into());
    let is_trusted = history.trust() >= Trust::Sound;
    let least = if is_trusted { Strength::Fitting } else { Strength::Scalar };
    let (verdict, descriptor) =
        (judge_claim(tracer, chunk, claim), tracer.schema.descriptor(kind.objects.ty));
    Rank {
        is_self_described: strength == Strength::SelfDescribed,
        is_lasting_owner,
        has_no_fault: verdict.faults == 0,
        is_whole: descriptor.tail.is_some() || descriptor.size <= tracer.chunks.capacity(chunk),
        has_no_misfit: verdict.misfits == verdict.clashes || verdict.is_convincing(),
        strength: Some(strength.clamp(least, Strength::Owned)),
        is_trusted,
        has_hit: verdict.hits > 0,
        ..Rank::default()
    }
}

/// The candidates with the greatest score.
pub(super) fn leaders<S: Ord, T>(scored: impl IntoIterator<Item = (S, T)>) -> Vec<(S, T)> {
    let mut best: Vec<(S, T)> = Vec::new();
    for each in scored {
        best.retain(|leader| leader.0 >= each.0);
        best.extend(best.first().is_none_or(|leader| leader.0 == each.0).then_some(each));
    }
    best
}

/// The candidate with the greatest score, unless another has as much.
pub(super) fn sole_leader<S: Ord, T>(scored: impl IntoIterator<Item = (S, T)>) -> Option<(S, T)> {
    let (mut best, mut is_tied): (Option<(S, T)>, bool) = (None, false);
    for each in scored {
        match best.as_ref().map_or(Ordering::Greater, |leader| each.0.cmp(&leader.0)) {
            Ordering::Greater => (best, is_tied) = (Some(each), false),
            Ordering::Equal => is_tied = true,
            Ordering::Less => {}
        }
    }
    best.filter(|_| !is_tied)
}

/// Sets a new claim against the one that the chunk has. Returns whether it is news.
pub(super) fn challenge(tracer: &mut Tracer<'_>, chunk: u32, new: Claim) -> bool {
    let old = tracer.sink.claim_on(chunk);
    let (ours, theirs) = (tracer.sink.view_of(new), tracer.sink.view_of(old));
    let (objects, held) = (ours.kind.objects, theirs.kind.objects);
    let (edge, strength, held_strength) = (ours.edge, ours.strength, theirs.strength);
    let is_same = objects.offset == held.offset && is_alike(tracer, objects.ty, held.ty);
    let may_replace = !ours.is_speculative
        || theirs.is_speculative
        || strength == Strength::SelfDescribed
        || ours.kind.evidence == Evidence::Inferred
        || matches!(
            theirs.kind.evidence,
            Evidence::LargerChunk | Evidence::Text | Evidence::Contents
        );

    if is_same || contains(tracer, held, objects) {
        if edge != theirs.edge && (!ours.is_speculative || theirs.is_speculative) {
            tracer.sink.mark(chunk, CONFIRMED);
        }
        let is_better = is_same && may_replace && knows_more(tracer, chunk, new, old);
        if is_better {
            tracer.install(chunk, new)
        } else {
            tracer.sink.note_sound(new)
        }
        return is_better;
    }
    if may_replace && contains(tracer, objects, held) {
        tracer.install(chunk, new);
        return true;
    }
    // A guess is no rival to a claim that explains the chunk.
    if strength == Strength::Loose && held_strength > Strength::Loose {
        if tracer.chunks.capacity(chunk) < MIN_POOL_SIZE {
            tracer.sink.mark(chunk, HAS_STRAY_POINTER);
            tracer.sink.note_stale(edge);
        }
        return false;
    }
    if strength == Strength::Scalar {
        tracer.sink.mark(chunk, HAS_UNTYPED_POINTER);
        return false;
    }
    if !may_replace {
        tracer.sink.mark(chunk, HAS_STRAY_POINTER);
        tracer.sink.note_stale(edge);
        return false;
    }
    if held_strength == Strength::Loose
        && strength > Strength::Loose
        && tracer.chunks.capacity(chunk) >= MIN_POOL_SIZE
        && speculative::would_be_storage(tracer, objects.ty, held.ty)
    {
        tracer.install(chunk, new);
        return true;
    }
    if held_strength == Strength::Scalar {
        tracer.sink.mark(chunk, HAS_UNTYPED_POINTER | HAS_DISPLACED);
        tracer.install(chunk, new);
        return true;
    }
    let rivals = tracer.sink.pass.conflicts.entry(chunk).or_default();
    let is_news = rivals.len() < MAX_RIVALS && rivals.iter().all(|it| it.view() != new.view());
    rivals.extend(is_news.then_some(new));
    // It may yet win, and is unfounded if the object that it came from loses its own type.
    tracer.sink.pass.findings += u64::from(is_news);
    is_news
}

#[inline]
fn knows_more(tracer: &mut Tracer<'_>, chunk: u32, new: Claim, old: Claim) -> bool {
    let [ours, theirs] = [new, old].map(|claim| tracer.sink.view_of(claim));
    // A variable that a container was moved from keeps the length that it had then.
    if new.count != old.count && [ours.strength, theirs.strength] == [Strength::Owned; 2] {
        let [ours, theirs] = [ours, theirs].map(|view| tracer.schema.edge(view.edge).is_in_frame);
        if ours == theirs {
            tracer.sink.mark(chunk, HAS_TWO_LENGTHS);
        }
        return (!ours, new.count) > (!theirs, old.count);
    }
    rank(tracer, chunk, new, Question::Extent) > rank(tracer, chunk, old, Question::Extent)
}

/// Arrays of pointers, or of numbers, are passed around under many types.
fn is_alike(tracer: &Tracer<'_>, a: TypeId, b: TypeId) -> bool {
    let (a, b) = (&tracer.schema.types[a], &tracer.schema.types[b]);
    a.identity == b.identity || !a.is_record() && !b.is_record() && a.is_pointer() == b.is_pointer()
}

/// Whether the first of `inner` is a part of the first of `outer`.
fn contains(tracer: &Tracer<'_>, outer: Placement, inner: Placement) -> bool {
    let offset = inner.offset.checked_sub(outer.offset);
    offset.is_some_and(|offset| tracer.schema.explains(outer.ty, offset, inner.ty))
}

/// Resolves every open conflict. Returns whether there was any.
pub(super) fn resolve_conflicts(tracer: &mut Tracer<'_>) -> bool {
    let conflicts = std::mem::take(&mut tracer.sink.pass.conflicts);
    conflicts.iter().for_each(|(&chunk, rivals)| resolve(tracer, chunk, rivals));
    !conflicts.is_empty()
}

fn resolve(tracer: &mut Tracer<'_>, chunk: u32, rivals: &[Claim]) {
    let held = tracer.sink.claim_on(chunk);
    let all: Vec<Claim> = held.view().map(|_| held).iter().chain(rivals).copied().collect();
    let ranked = all.iter().map(|&claim| (rank(tracer, chunk, claim, Question::Type), claim));
    let best: Vec<Claim> = leaders(ranked).into_iter().map(|(_, claim)| claim).collect();
    let type_of = |tracer: &Tracer<'_>, claim: Claim| {
        tracer.schema.types[tracer.sink.view_of(claim).kind.objects.ty].identity
    };
    let winner = best
        .first()
        .copied()
        .filter(|&first| best.iter().all(|&each| type_of(tracer, each) == type_of(tracer, first)));
    for &claim in &all {
        let ty = type_of(tracer, claim);
        if winner.is_none_or(|winner| type_of(tracer, winner) != ty) {
            tracer.sink.resolved.excluded.entry(chunk).or_default().push(ty);
            tracer.sink.note_stale(tracer.sink.view_of(claim).edge);
        }
    }
    if winner.is_some_and(|winner| certainty::is_close_call(tracer, chunk, winner, &all)) {
        tracer.sink.resolved.close_calls.insert(chunk);
    }
    tracer.sink.mark(chunk, HAS_DISPLACED);
    if winner == Some(held) {
        return;
    }
    tracer.sink.pass.is_tainted |= tracer.sink.has_mark(chunk, HAS_CHILDREN);
    tracer.sink.pass.marks[chunk as usize] &= HAS_UNTYPED_POINTER | HAS_DISPLACED;
    tracer.sink.pass.claims[chunk as usize] = Claim::default();
    match winner {
        Some(winner) => tracer.install(chunk, winner),
        None => drop(tracer.sink.resolved.ties.insert(chunk, best)),
    }
}
