//! Decides between two types that are claimed for one chunk.
//!
//! Stale pointers are common, and a freed chunk is soon reused for another type of the same size.
//! So the first claim must not simply win.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::claims::{Claim, Evidence, Placement, Strength, View};
use super::plan::Slot;
use super::plausibility::Verdict;
use super::tracer::{DOUBTED, HAS_CHILDREN, RIVALLED, Record, SECONDED, Tracer};
use slabfit_binary::program::{Shape, TypeId};

/// An edge with this many sound pointers, and none that is stale, has shown what it holds.
const ENOUGH_POINTERS: u32 = 8;
/// One of an object's pointers may agree with a wrong type by chance, but seldom this many.
pub(super) const CONVINCING_HITS: u32 = 2;
/// More claims than this on one chunk add nothing.
const MAX_CONTESTANTS: usize = 8;

/// What has been decided, which holds for every later pass.
#[derive(Default)]
pub(super) struct Rulings {
    /// Chunks, each with the identity of a type that it does not hold.
    forbidden: HashSet<(u32, TypeId)>,
    /// Chunks whose type was only the likelier of two.
    guessed: HashSet<u32>,
    /// Chunks that stay untyped because nothing tells these claims apart.
    pub(super) undecided: BTreeMap<u32, Vec<Claim>>,
}

impl Record {
    pub(super) fn is_proven(self) -> bool {
        self.stale == 0 && self.sound >= ENOUGH_POINTERS
    }
}

impl Rulings {
    #[inline]
    pub(super) fn is_guessed(&self, chunk: u32) -> bool {
        !self.guessed.is_empty() && self.guessed.contains(&chunk)
    }

    #[inline]
    pub(super) fn forbids(&self, chunk: u32, ty: TypeId) -> bool {
        !self.forbidden.is_empty() && self.forbidden.contains(&(chunk, ty))
    }
}

impl Tracer<'_> {
    pub(super) fn view_of(&self, claim: Claim) -> &View {
        &self.tables.views[claim.view().unwrap_or(0)]
    }

    pub(super) fn record_behind(&self, claim: Claim) -> Record {
        let view = self.view_of(claim);
        self.records[view.edge as usize][usize::from(view.is_second_hand)]
    }

    /// Weighs a claim against the one that the chunk has. Returns whether it is news.
    pub(super) fn weigh(&mut self, chunk: u32, new: Claim) -> bool {
        let old = self.pass.claims[chunk as usize];
        let (ours, theirs) = (self.view_of(new), self.view_of(old));
        let (objects, held) = (ours.kind.objects, theirs.kind.objects);
        let (edge, strength, held_strength) = (ours.edge, ours.strength, theirs.strength);
        let is_same = objects.offset == held.offset && self.is_alike(objects.ty, held.ty);
        let is_within = !is_same && self.contains(held, objects);
        let may_replace =
            !ours.is_second_hand || theirs.is_second_hand || strength == Strength::SelfDescribed;

        if is_same || is_within {
            let mut is_better =
                is_same && may_replace && precision(ours, new) > precision(theirs, old);
            let mut marks = if edge != theirs.edge && !ours.is_second_hand { SECONDED } else { 0 };
            // A variable that a container was moved from keeps the length that it had then.
            let are_owners = strength == Strength::Owned && held_strength == strength;
            if is_same && may_replace && are_owners && new.count != old.count {
                let is_in_frame = |edge: u32| self.edges[edge as usize].is_in_frame;
                if is_in_frame(edge) == is_in_frame(theirs.edge) {
                    is_better = new.count > old.count;
                    marks |= DOUBTED;
                } else {
                    is_better = !is_in_frame(edge);
                }
            }
            self.pass.marks[chunk as usize] |= marks;
            if is_better {
                self.install(chunk, new);
            } else {
                let record = self.record_of(edge);
                record.sound = record.sound.saturating_add(1);
            }
            return is_better;
        }
        if may_replace && self.contains(objects, held) {
            self.install(chunk, new);
            return true;
        }
        if strength == Strength::Scalar {
            self.pass.marks[chunk as usize] |= RIVALLED;
            return false;
        }
        if !may_replace {
            self.note_stale(edge);
            return false;
        }
        if held_strength == Strength::Scalar {
            self.pass.marks[chunk as usize] |= RIVALLED;
            self.install(chunk, new);
            return true;
        }
        let rivals = self.pass.contests.entry(chunk).or_default();
        let is_news = rivals.len() < MAX_CONTESTANTS
            && !rivals.iter().any(|rival| rival.view() == new.view());
        rivals.extend(is_news.then_some(new));
        // It may yet win, and is unfounded if the object that it came from loses its own type.
        self.pass.leads += u64::from(is_news);
        is_news
    }

    /// Arrays of pointers, or of numbers, are passed around under many types.
    fn is_alike(&self, a: TypeId, b: TypeId) -> bool {
        let (a, b) = (&self.types[a], &self.types[b]);
        a.identity == b.identity
            || !a.is_record() && !b.is_record() && a.is_pointer() == b.is_pointer()
    }

    /// Whether the first of `inner` is a part of the first of `outer`.
    fn contains(&self, outer: Placement, inner: Placement) -> bool {
        let offset = inner.offset.checked_sub(outer.offset);
        offset.is_some_and(|offset| self.has_part(outer.ty, offset, inner.ty, &mut 0))
    }

    pub(super) fn has_part(
        &self,
        outer: TypeId,
        offset: u64,
        wanted: TypeId,
        visits: &mut u32,
    ) -> bool {
        const MAX_VISITS: u32 = 1000;
        *visits += 1;
        let ty = &self.types[outer];
        if offset == 0 && ty.identity == self.types[wanted].identity {
            return true;
        }
        if offset >= ty.size.max(1) || *visits > MAX_VISITS {
            return false;
        }
        let mut is_in = |start: u64, part: TypeId| {
            offset
                .checked_sub(start)
                .is_some_and(|within| self.has_part(part, within, wanted, visits))
        };
        match &ty.shape {
            Shape::Array { of, .. } => is_in(offset - offset % self.types[*of].size.max(1), *of),
            Shape::Variants(variants) => {
                variants.arms.iter().any(|(_, arm)| is_in(arm.offset, arm.ty))
            }
            _ => ty.fields.iter().any(|field| is_in(field.offset, field.ty)),
        }
    }

    /// Rules on every open contest. Returns whether there was any.
    pub(super) fn settle_contests(&mut self) -> bool {
        let contests = std::mem::take(&mut self.pass.contests);
        for (&chunk, rivals) in &contests {
            let held = self.pass.claims[chunk as usize];
            let all: Vec<Claim> =
                held.view().map(|_| held).into_iter().chain(rivals.iter().copied()).collect();
            let scores: Vec<_> = all.iter().map(|&claim| self.score(chunk, claim, &all)).collect();
            let best = scores.iter().max();
            let leaders: Vec<Claim> = all
                .iter()
                .zip(&scores)
                .filter(|(_, score)| Some(*score) == best)
                .map(|(claim, _)| *claim)
                .collect();
            let ty = |claim: &Claim| self.types[self.view_of(*claim).kind.objects.ty].identity;
            let winner = leaders
                .first()
                .filter(|first| leaders.iter().all(|each| ty(each) == ty(first)))
                .copied();
            let losers =
                all.iter().filter(|claim| winner.is_none_or(|winner| ty(&winner) != ty(claim)));
            let losers: Vec<(TypeId, u32)> =
                losers.map(|claim| (ty(claim), self.view_of(*claim).edge)).collect();
            for (ty, edge) in losers {
                self.rulings.forbidden.insert((chunk, ty));
                self.note_stale(edge);
            }
            if winner.is_some_and(|winner| self.is_guess(chunk, winner, &all)) {
                self.rulings.guessed.insert(chunk);
            }
            if winner == Some(held) {
                continue;
            }
            self.pass.is_tainted |= self.pass.marks[chunk as usize] & HAS_CHILDREN != 0;
            self.pass.marks[chunk as usize] &= RIVALLED;
            self.pass.claims[chunk as usize] = Claim::default();
            match winner {
                Some(winner) => self.install(chunk, winner),
                None => drop(self.rulings.undecided.insert(chunk, leaders)),
            }
        }
        !contests.is_empty()
    }

    /// Whether a mere pointer has won with little help from the chunk's contents. One of the claims
    /// is stale, and how each edge has fared elsewhere does not prove which.
    fn is_guess(&mut self, chunk: u32, winner: Claim, all: &[Claim]) -> bool {
        let view = self.view_of(winner);
        if view.strength >= Strength::Owned {
            return false;
        }
        let (objects, edge, record) = (view.kind.objects, view.edge, self.record_behind(winner));
        // A program that walks a list cannot leave a stale pointer in it, as it can in a variable.
        let is_link = |slot: &Slot| matches!(slot, Slot::Pointer { edge: own, .. } if *own == edge);
        let is_chained = record.is_proven() && self.facts(objects.ty).plan.iter().any(is_link);
        let hits = self.judge_first(chunk, winner, objects).hits;
        all.iter().any(|&rival| {
            let theirs = self.view_of(rival).kind.objects;
            let verdict = self.judge_first(chunk, rival, theirs);
            let is_beaten = verdict.faults > 0
                || hits >= verdict.hits + CONVINCING_HITS
                || is_chained && self.record_behind(rival).sound <= 1;
            !is_beaten && self.types[theirs.ty].identity != self.types[objects.ty].identity
        })
    }

    /// Greater is likelier. Earlier parts decide.
    fn score(&mut self, chunk: u32, claim: Claim, all: &[Claim]) -> impl Ord + use<> {
        let view = self.view_of(claim);
        let (objects, strength, edge) = (view.kind.objects, view.strength, view.edge as usize);
        let record = self.record_behind(claim);
        // The claim that the chunk has is among its own edge's sound ones.
        let sound = record.sound.saturating_sub(u32::from(claim == all[0]));
        let is_proven = sound > 0 && record.stale == 0;
        // An owner in a frame may have been dropped, which one in a live object cannot.
        let is_kept = strength == Strength::Owned && !self.edges[edge].is_in_frame;
        let verdict = self.judge_first(chunk, claim, objects);
        let is_sure = strength == Strength::SelfDescribed;
        let tier = strength.min(Strength::Owned).max(if is_proven {
            Strength::Fitting
        } else {
            Strength::Scalar
        });
        (is_sure, is_kept, verdict.faults == 0, tier, is_proven, verdict.hits > 0)
    }

    pub(super) fn judge_first(&mut self, chunk: u32, claim: Claim, objects: Placement) -> Verdict {
        match claim.count {
            0 => Verdict::default(),
            _ => self.judge_at(objects.ty, self.chunk(chunk).address() + objects.offset),
        }
    }
}

/// Of two claims for one type, the greater knows more. A pointer to the first element says less
/// than its array's length does, even though the element has a vtable.
fn precision(view: &View, claim: Claim) -> (bool, Strength, bool) {
    let knows_length =
        matches!(view.kind.evidence, Evidence::Length | Evidence::Container | Evidence::Hint);
    (knows_length, view.strength, !view.kind.is_bound && claim.requested > 0)
}
