//! Decides which typed chunks may hold something else, so that their counts are only bounds.

use super::claims::{Evidence, Strength};
use super::contests::CONVINCING_HITS;
use super::tracer::{DOUBTED, HAS_CHILDREN, RIVALLED, SECONDED, STRAYED, Tracer};

impl Tracer<'_> {
    /// Marks the chunks whose only evidence is a pointer that may well be stale.
    pub(super) fn cast_doubt(&mut self) {
        for chunk in 0..self.pass.claims.len() {
            if self.is_doubtful(chunk) {
                self.pass.marks[chunk] |= DOUBTED;
            }
        }
        if self.pass.marks.iter().any(|marks| marks & DOUBTED != 0) {
            self.doubt_hidden_children();
        }
    }

    /// By holder. What a doubted object points to is no surer than it is.
    pub(super) fn doubted_holders(&self) -> Vec<bool> {
        let mut doubted = vec![false; self.tables.holders.len()];
        for (claim, marks) in self.pass.claims.iter().zip(&self.pass.marks) {
            if marks & DOUBTED != 0 && marks & HAS_CHILDREN != 0 && claim.view().is_some() {
                doubted[claim.holder as usize] = true;
            }
        }
        for (number, holder) in self.tables.holders.iter().enumerate() {
            doubted[number] |= doubted[holder.parent as usize];
        }
        doubted
    }

    /// If a chunk's type is wrong, then what it really points to was never claimed for it, and may
    /// have gone to a stale pointer.
    fn doubt_hidden_children(&mut self) {
        let holders = self.doubted_holders();
        let mut children = Vec::new();
        for (chunk, claim) in (0..).zip(&self.pass.claims) {
            let is_doubted = self.pass.marks[chunk as usize] & DOUBTED != 0
                || claim.view().is_some() && holders[claim.holder as usize];
            if is_doubted {
                let targets = self.targets_in(self.content(chunk)).into_iter();
                children.extend(targets.filter(|&target| self.rests_on_few_pointers(target)));
            }
        }
        children.sort_unstable();
        children.dedup();
        for child in children {
            if !self.speaks_for_itself(child) {
                self.pass.marks[child as usize] |= DOUBTED;
            }
        }
    }

    /// Whether enough of a typed chunk's own pointers agree with its type, and nothing disagrees.
    fn speaks_for_itself(&mut self, chunk: u32) -> bool {
        let claim = self.pass.claims[chunk as usize];
        let verdict = self.judge_first(chunk, claim, self.view_of(claim).kind.objects);
        verdict.faults == 0 && verdict.hits >= CONVINCING_HITS
    }

    /// Whether its type is from a plain pointer, on an edge that has not shown what it holds.
    fn rests_on_few_pointers(&self, chunk: u32) -> bool {
        let claim = self.pass.claims[chunk as usize];
        matches!(self.strength_of(chunk), Some(Strength::Loose | Strength::Fitting))
            && self.view_of(claim).kind.evidence != Evidence::List
            && !self.record_behind(claim).is_proven()
    }

    #[inline]
    fn is_doubtful(&mut self, chunk: usize) -> bool {
        let (claim, marks) = (self.pass.claims[chunk], self.pass.marks[chunk]);
        let Some(view) = claim.view().map(|view| &self.tables.views[view]) else { return false };
        if self.rulings.is_guessed(chunk as u32) {
            return true;
        }
        let is_open = match view.strength {
            Strength::Scalar | Strength::SelfDescribed => false,
            // An owner in a frame may have been dropped, and its chunk reused.
            Strength::Owned => {
                view.is_second_hand
                    || marks & RIVALLED != 0 && self.edges[view.edge as usize].is_in_frame
            }
            Strength::Loose | Strength::Fitting => view.kind.evidence != Evidence::List,
        };
        let record = self.record_behind(claim);
        if is_open && record.roomy > record.sound / 2 {
            return true;
        }
        let is_vouched_for = record.is_proven() || marks & SECONDED != 0;
        let is_rivalled = marks & (RIVALLED | STRAYED) != 0;
        if !is_open || is_vouched_for && !is_rivalled {
            return false;
        }
        let (objects, is_loose) = (view.kind.objects, view.strength == Strength::Loose);
        if is_rivalled {
            // The untyped pointer may be the true holder.
            return !is_vouched_for || !self.speaks_for_itself(chunk as u32);
        }
        record.stale > 0 || is_loose || self.judge_first(chunk as u32, claim, objects).faults > 0
    }
}
