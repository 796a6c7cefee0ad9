//! Chooses the edits for one type: a union, narrower members and a side struct, in that order.
//!
//! Allocators round, so an edit often pays only together with another. Everything that the evidence
//! allows is therefore applied first, and then each part is taken back unless it is missed.

use super::evidence::Evidence;
use super::narrow::{self, Narrowing};
use super::observed::MemberSet;
use super::outline::{self, RareGroup};
use super::union::{self, Union};
use super::{Change, MIN_SAMPLE, Step, price};
use slabfit_layout::edit::{Outcome, Plan, Stage};

#[derive(Clone, Default)]
struct Choice {
    union: Option<Union>,
    narrowings: Vec<Narrowing>,
    outlined: MemberSet,
}

/// A choice, laid out and priced.
#[derive(Clone)]
struct Trial {
    choice: Choice,
    outcome: Outcome,
    /// After reordering, and after each step.
    costs: Vec<u64>,
}

struct Search<'a> {
    evidence: &'a Evidence<'a>,
    best: Trial,
}

/// The steps, not yet priced, each with the type as it leaves it. A new order comes first if it is
/// any smaller, and the others follow only if they save more under the present allocator.
pub(super) fn best_steps(evidence: &Evidence) -> Vec<(Step, Stage)> {
    let reordered =
        Trial::of(evidence, Choice::default()).filter(|_| !evidence.is_sized_on_purpose());
    let Some(reordered) = reordered else { return Vec::new() };
    let mut best = reordered.clone();
    // A plan cannot price objects of many sizes.
    if evidence.samples(|_| true) >= MIN_SAMPLE && !evidence.largest.has_tail {
        let mut unions: Vec<_> = union::find(evidence).into_iter().map(Some).collect();
        unions.resize(unions.len().max(1), None);
        let narrowings = narrow::find(evidence);
        for union in unions {
            let found = Search { evidence, best: reordered.clone() }.run(union, &narrowings);
            if found.cost() < best.cost() {
                best = found;
            }
        }
    }
    let from_size = evidence.record.size();
    let reorder = Step::without_edits(Change::Reorder { from_size }, 0);
    let steps = std::iter::once(reorder).chain(best.choice.steps(evidence));
    let mut steps: Vec<_> = steps.zip(best.outcome.stages().iter().cloned()).collect();
    if steps[0].1.priced_size() == from_size {
        steps.remove(0);
    }
    steps
}

impl Search<'_> {
    fn run(mut self, union: Option<Union>, narrowings: &[Narrowing]) -> Trial {
        let tellers = union.as_ref().map_or(0, |union| union.tag_members);
        let rare = outline::rare_groups(self.evidence, tellers);
        let (teller_names, mut narrowings) = (self.evidence.names(tellers), narrowings.to_vec());
        narrowings.retain(|it| !teller_names.contains(&it.member));
        self.keep_unless_dearer(|choice| choice.union = union);
        self.keep_unless_dearer(|choice| choice.narrowings = narrowings.clone());
        self.outline_the_rarest(&rare);

        // The riskiest are taken back first: a value that does not fit is lost without a sign.
        let outlined = self.evidence.names(self.best.choice.outlined);
        let (aside, in_place): (Vec<_>, _) =
            narrowings.iter().partition(|it| outlined.contains(&it.member));
        for Narrowing { member, .. } in aside {
            self.keep_unless_dearer(|choice| choice.narrowings.retain(|it| it.member != *member));
        }
        for narrowing in in_place {
            self.drop_narrowing(&narrowing.member);
        }
        for group in rare.iter().rev() {
            if self.best.choice.outlined & group.members != 0 {
                self.keep_unless_dearer(|choice| choice.outlined &= !group.members);
            }
        }
        self.keep_unless_dearer(|choice| choice.outlined = 0);
        if self.best.costs.get(1) >= self.best.costs.first() {
            self.keep_unless_dearer(|choice| choice.union = None);
        }
        self.best
    }

    fn outline_the_rarest(&mut self, rare: &[RareGroup]) {
        let mut members = 0;
        for (index, group) in rare.iter().enumerate() {
            members |= group.members;
            if rare.get(index + 1).is_none_or(|next| next.set > 0) {
                let trial = self.with(|choice| choice.outlined = members);
                if let Some(trial) = trial.filter(|trial| trial.cost() < self.best.cost()) {
                    self.best = trial;
                }
            }
        }
    }

    /// One that pays before the side struct is kept, since a reader may stop there.
    fn drop_narrowing(&mut self, member: &str) {
        let trial = self.with(|choice| choice.narrowings.retain(|it| it.member != member));
        if let Some(trial) = trial
            && trial.cost() <= self.best.cost()
            && trial.cost_before_outline() <= self.best.cost_before_outline()
        {
            self.best = trial;
        }
    }

    fn keep_unless_dearer(&mut self, change: impl FnOnce(&mut Choice)) {
        if let Some(trial) = self.with(change).filter(|trial| trial.cost() <= self.best.cost()) {
            self.best = trial;
        }
    }

    fn with(&self, change: impl FnOnce(&mut Choice)) -> Option<Trial> {
        let mut choice = self.best.choice.clone();
        change(&mut choice);
        Trial::of(self.evidence, choice)
    }
}

impl Trial {
    /// `None` if the type cannot be edited so.
    fn of(evidence: &Evidence, choice: Choice) -> Option<Self> {
        let population = evidence.largest;
        // A side struct with every member is the type itself, allocated later.
        if choice.outlined.count_ones() as usize >= evidence.record.members().len().max(1) {
            return None;
        }
        let mut plan = Plan::new(&population.name, evidence.record);
        plan.pins = evidence.pins();
        for step in choice.steps(evidence) {
            plan = plan.step(step.edits);
        }
        let outcome = plan.run().ok()?;
        let cost = |stage: &Stage| price::cost(population, Some(stage), None);
        let costs = outcome.stages().iter().map(cost).collect::<Option<_>>()?;
        Some(Self { choice, outcome, costs })
    }

    fn cost(&self) -> u64 {
        self.costs[self.costs.len() - 1]
    }

    fn cost_before_outline(&self) -> u64 {
        self.costs[self.costs.len() - 1 - usize::from(self.choice.outlined != 0)]
    }
}

impl Choice {
    /// Not yet priced.
    fn steps(&self, evidence: &Evidence) -> Vec<Step> {
        let observed = evidence.observed;
        let step = |change, edits| Step { change, saved_bytes: 0, size: None, edits };
        let mut steps = Vec::new();
        if let Some(union) = &self.union {
            let (arms, tellers) = (union.arms.clone(), union.tellers.clone());
            steps.push(step(Change::Union { arms, tellers, observed }, vec![union.edit()]));
        }
        if !self.narrowings.is_empty() {
            let edits = self.narrowings.iter().map(|narrowing| narrowing.edit.clone()).collect();
            steps.push(step(Change::Narrow(self.narrowings.clone()), edits));
        }
        if self.outlined != 0 {
            let never_set = evidence.candidates.iter().filter(|candidate| candidate.set == 0);
            let never_set: MemberSet = never_set.map(|candidate| candidate.bit()).sum();
            let change = Change::Outline {
                members: evidence.names(self.outlined),
                never_set: evidence.names(self.outlined & never_set),
                set: evidence.count_setting(self.outlined),
                observed,
            };
            steps.push(step(change, vec![outline::edit(evidence, self.outlined)]));
        }
        steps
    }
}
