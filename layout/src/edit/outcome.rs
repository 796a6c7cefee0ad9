//! The type as it is after each step of a plan.

use super::draft::Draft;
use super::findings::{Caution, Findings, UnionChange};
use super::order::{Order, as_strs};
use super::price::Price;
use crate::fit::{Allocator, FitError};
use crate::model::{Doubt, Language, Record};
use crate::reorder::{BestSize, Hold};

/// What a [`Plan`](super::Plan) does.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(super) stages: Vec<Stage>,
    pub(super) original: Draft,
    /// As the last step left it.
    pub(super) draft: Draft,
    /// The one that is priced.
    pub(super) order: Order,
    pub(super) asked_order: Order,
    pub(super) is_ordered_by_compiler: bool,
}

/// The type after one step.
#[derive(Clone, Debug)]
pub struct Stage {
    pub(super) declared: Record,
    pub(super) best: Option<BestSize>,
    pub(super) priced_size: u64,
    pub(super) pins: Vec<String>,
    /// What is allocated beyond the size, if that is known.
    pub(super) tail: Option<u64>,
    pub(super) is_enum_estimate: bool,
    pub(super) sides: Vec<Side>,
    pub(super) findings: Findings,
}

/// A struct that members were moved out to.
#[derive(Clone, Debug)]
pub struct Side {
    pub(super) name: String,
    pub(super) declared: Record,
    pub(super) pins: Vec<String>,
    pub(super) size: u64,
    pub(super) share: f64,
}

/// What the figures of an [`Outcome`] assume or leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Caveat {
    /// The sizes are estimates.
    Estimate(Doubt),
    /// The sizes of an enum are estimates, because they depend on a niche or on its attributes.
    EnumEstimate,
    /// The search for a best order gave up.
    NotProvedMinimal,
    /// The compiler is taken to pick the order.
    OrderedByCompiler,
    /// The type ends in a flexible array of unknown length, so no saving is known.
    UnknownTail,
    /// The new order changes that in which members are initialised and destroyed.
    InitialisationOrder,
    /// The `allocator` aligns to `given` bytes, and the type to a `needed` number that is larger.
    Underaligned { allocator: Allocator, given: u64, needed: u64 },
}

impl Outcome {
    /// The name of the type.
    pub fn name(&self) -> &str {
        &self.draft.parts[0].name
    }

    /// The unedited type, and then the type after each step.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The type after all steps.
    pub fn last(&self) -> &Stage {
        self.stages.last().expect("the unedited type is a stage")
    }

    /// The order that each stage is priced in.
    pub fn order(&self) -> Order {
        self.order
    }

    /// Whether the compiler picks the order, so that no other can be asked for.
    pub fn is_ordered_by_compiler(&self) -> bool {
        self.is_ordered_by_compiler
    }

    /// The order that the plan asked for, even where the compiler is taken to pick one. Only the
    /// source shows `repr(C)`.
    pub fn asked_order(&self) -> Order {
        self.asked_order
    }

    /// What the type costs today, in its declared order.
    pub fn current_price(&self, allocator: Allocator) -> Result<Price, FitError> {
        let unedited = &self.stages[0];
        Price::new(allocator, unedited.declared.size(), unedited.tail, &[])
    }

    /// What the sizes, and their prices under these allocators, assume or leave out.
    pub fn caveats(&self, allocators: &[Allocator]) -> Vec<Caveat> {
        let mut caveats = Vec::new();
        if let Some(doubt) = self.stages.iter().find_map(|stage| stage.best?.doubt()) {
            caveats.push(Caveat::Estimate(doubt));
        } else if self.stages.iter().any(|stage| stage.is_enum_estimate) {
            caveats.push(Caveat::EnumEstimate);
        } else if !self.stages.iter().all(Stage::is_proved_minimal) {
            caveats.push(Caveat::NotProvedMinimal);
        }
        let enum_rules = self.draft.parts[0].body.enum_rules.as_ref();
        if self.is_ordered_by_compiler && enum_rules.is_none_or(|rules| rules.is_plain()) {
            caveats.push(Caveat::OrderedByCompiler);
        }
        if self.stages.iter().any(|stage| stage.tail.is_none()) {
            caveats.push(Caveat::UnknownTail);
        }
        let is_reordered = self.last().priced_size < self.last().declared.size();
        if is_reordered && self.language().initialises_in_order() {
            caveats.push(Caveat::InitialisationOrder);
        }
        let align = self.stages.iter().filter_map(|stage| stage.declared.align()).max();
        for &allocator in allocators {
            if let (Some(given), Some(needed)) = (allocator.guaranteed_align(), align)
                && given < needed
            {
                caveats.push(Caveat::Underaligned { allocator, given, needed });
            }
        }
        caveats
    }

    pub(super) fn language(&self) -> Language {
        self.stages[0].declared.language()
    }
}

impl Stage {
    /// The type with its members left where they are, unless the compiler picks the order.
    pub fn declared(&self) -> &Record {
        &self.declared
    }

    /// The smallest size that any order reaches.
    pub fn best_size(&self) -> u64 {
        self.best.map_or(self.declared.size(), BestSize::size)
    }

    /// Whether no order is smaller than [`best_size`](Self::best_size).
    pub fn is_proved_minimal(&self) -> bool {
        !self.is_enum_estimate && self.best.is_none_or(BestSize::is_proved_minimal)
    }

    /// Whether the compiler may give other sizes. The [caveats](Outcome::caveats) say why.
    pub fn is_estimate(&self) -> bool {
        self.is_enum_estimate || self.best.is_some_and(|best| best.doubt().is_some())
    }

    /// The size in the plan's [order](super::Plan::order), which is what gets priced.
    pub fn priced_size(&self) -> u64 {
        self.priced_size
    }

    /// The members that the careful order moves nothing across.
    pub fn holds(&self) -> Vec<Hold> {
        self.declared.holds(&as_strs(&self.pins))
    }

    /// What an object costs, with its share of the side structs.
    pub fn price(&self, allocator: Allocator) -> Result<Price, FitError> {
        Price::new(allocator, self.priced_size, self.tail, &self.sides)
    }

    /// The side structs that a pointer leads to, each after the one that holds its pointer.
    pub fn sides(&self) -> &[Side] {
        &self.sides
    }

    /// The unions that the step made or changed.
    pub fn unions(&self) -> &[UnionChange] {
        &self.findings.unions
    }

    /// Each arm that still sets its union's size, where the step changed only other arms.
    pub fn unchanged_largest_arms(&self) -> &[String] {
        &self.findings.largest_arms
    }

    /// The step's change in the bits that hold data, counting each union as its fullest arm.
    pub fn data_bits_change(&self) -> i128 {
        self.findings.data_change
    }

    /// What to look out for in the step.
    pub fn cautions(&self) -> &[Caution] {
        &self.findings.cautions
    }
}

impl Side {
    /// The struct's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its size in the order that is priced.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// How many there are for each object of the planned type.
    pub fn share(&self) -> f64 {
        self.share
    }
}
