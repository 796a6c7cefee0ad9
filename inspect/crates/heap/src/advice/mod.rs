//! From what a census observed to the changes that would save most, each with its evidence.
//!
//! A snapshot suggests and never proves: a member that no object sets now may be set a moment later.
//! So every function here takes any number of snapshots, and advises only what all of them allow.

mod contents;
mod edits;
mod evidence;
mod narrow;
pub(crate) mod observed;
mod outline;
mod owners;
mod price;
mod purpose;
#[cfg(test)]
mod tests;
mod union;

use std::cmp::Reverse;

use evidence::Evidence;
pub use narrow::Narrowing;
pub(crate) use narrow::bits_for;
use observed::{Allocation, Layout, Population};
pub use observed::{Copies, OwnerGroup, Snapshot};
pub(crate) use purpose::names_a_kind;
use slabfit_layout::Allocator;
use slabfit_layout::edit::Edit;
pub use union::{Arm, Teller};

use crate::Census;

/// Fewer different objects than this are no evidence of anything but their size.
const MIN_SAMPLE: u64 = 30;

/// What to do about one type, about the contexts of one name, or about a malloc.
#[derive(Clone, Debug, Default)]
pub struct Advice {
    pub subject: String,
    /// The objects or contexts that the savings are for. This and the next three are the census's.
    pub count: u64,
    pub count_min: u64,
    pub count_max: Option<u64>,
    pub current_bytes: u64,
    /// The one that holds most of them.
    pub allocator: Option<Allocator>,
    /// Whether each object has a chunk of that allocator to itself, as a plan assumes.
    pub is_uniform: bool,
    /// The members that a new order moves nothing across.
    pub pins: Vec<String>,
    pub steps: Vec<Step>,
}

/// The live bytes that no advice could be sought for, by the reason.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Unjudged {
    pub untyped_bytes: u64,
    /// In types whose layout something outside the process depends on.
    pub frozen_bytes: u64,
    /// In types whose declaration could not be read.
    pub unreadable_bytes: u64,
    /// In types that were too small to look into, or not asked for.
    pub other_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub change: Change,
    /// Given the steps before it.
    pub saved_bytes: u64,
    /// The type's size afterwards, if the step changes it.
    pub size: Option<u64>,
    /// The step as a plan has it. Empty for one that leaves the members as they are.
    pub edits: Vec<Edit>,
}

/// A change, with the evidence for it. Counts are over all snapshots.
#[derive(Clone, Debug)]
pub enum Change {
    Reorder {
        from_size: u64,
    },
    Union {
        arms: Vec<Arm>,
        tellers: Vec<Teller>,
        observed: u64,
    },
    Narrow(Vec<Narrowing>),
    /// `set` of the `observed` objects set any of the members, and `never_set` are set in none.
    Outline {
        members: Vec<String>,
        never_set: Vec<String>,
        set: u64,
        observed: u64,
    },
    Share(Copies),
    /// The same for strings, with the path that leads to most of the copies.
    Intern(Copies, Option<String>),
    /// `wasted_bytes` go to rounding and headers now. If sizes vary, `to` allocates them exactly.
    Slab {
        to: Allocator,
        wasted_bytes: u64,
        sizes_vary: bool,
    },
    /// `blank` of the `observed` objects are all zero.
    Lazy {
        blank: u64,
        observed: u64,
    },
    /// Most of the `bytes` of spare room are under the `holder`.
    Spare {
        bytes: u64,
        holder: Option<String>,
    },
    Context(OwnerGroup),
    Free(OwnerGroup),
}

impl Advice {
    pub fn saved_bytes(&self) -> u64 {
        self.steps.iter().map(|step| step.saved_bytes).sum()
    }

    /// The saving at the least count, without the steps whose saving is only an upper bound.
    pub fn saved_min(&self) -> u64 {
        let sure = self.steps.iter().filter(|step| !step.change.is_bound());
        sure.map(|step| self.scaled(step, self.count_min.min(self.count))).sum()
    }

    /// The saving at the greatest count, if anything bounds that.
    pub fn saved_max(&self) -> Option<u64> {
        let count = self.count_max?.max(self.count);
        Some(self.steps.iter().map(|step| self.scaled(step, count)).fold(0, u64::saturating_add))
    }

    fn scaled(&self, step: &Step, count: u64) -> u64 {
        // These were measured in whole chunks, however many elements those hold.
        if matches!(step.change, Change::Intern(..) | Change::Spare { .. }) {
            return step.saved_bytes;
        }
        let scaled =
            (u128::from(step.saved_bytes) * u128::from(count)).checked_div(self.count.into());
        scaled.map_or(step.saved_bytes, |scaled| scaled.try_into().unwrap_or(u64::MAX))
    }
}

impl Unjudged {
    pub fn of(census: &Census, snapshot: &Snapshot) -> Self {
        let bytes = |passes: fn(&Layout) -> bool| -> u64 {
            snapshot
                .populations
                .iter()
                .filter(|it| passes(&it.layout))
                .map(|it| it.totals.bytes)
                .sum()
        };
        Self {
            untyped_bytes: census.untyped_bytes,
            frozen_bytes: bytes(|layout| matches!(layout, Layout::Frozen)),
            unreadable_bytes: bytes(|layout| matches!(layout, Layout::Unreadable)),
            other_bytes: census.typed_bytes.saturating_sub(bytes(|_| true)),
        }
    }

    pub fn total(&self) -> u64 {
        self.untyped_bytes + self.frozen_bytes + self.unreadable_bytes + self.other_bytes
    }
}

impl Change {
    /// The name in JSON.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Reorder { .. } => "reorder",
            Self::Union { .. } => "union",
            Self::Narrow(_) => "narrow",
            Self::Outline { .. } => "outline",
            Self::Share(_) | Self::Intern(..) => "share",
            Self::Slab { .. } => "slab",
            Self::Lazy { .. } => "lazy",
            Self::Spare { .. } => "spare",
            Self::Context(_) => "context",
            Self::Free(_) => "free",
        }
    }

    /// Whether its saving is an upper bound, as some of that room will always be needed.
    pub fn is_bound(&self) -> bool {
        matches!(self, Self::Spare { .. } | Self::Context(_) | Self::Free(_))
    }

    /// The members that it touches.
    pub fn members(&self) -> Vec<&str> {
        match self {
            Self::Union { arms, .. } => {
                arms.iter().flat_map(|arm| &arm.members).map(String::as_str).collect()
            }
            Self::Narrow(narrowings) => narrowings.iter().map(|it| it.member.as_str()).collect(),
            Self::Outline { members, .. } => members.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }
}

impl Step {
    fn without_edits(change: Change, saved_bytes: u64) -> Self {
        Self { change, saved_bytes, size: None, edits: Vec::new() }
    }
}

/// The largest saving first. A type is priced in the snapshot that has most objects of it.
pub fn advise(snapshots: &[Snapshot]) -> Vec<Advice> {
    let mut by_type: Vec<Vec<&Population>> = Vec::new();
    for population in snapshots.iter().flat_map(|snapshot| &snapshot.populations) {
        match by_type.iter_mut().find(|known| known[0].is_same_type(population)) {
            Some(known) => known.push(population),
            None => by_type.push(vec![population]),
        }
    }
    let types = by_type.iter().filter_map(|populations| for_type(populations));
    let mut advice: Vec<_> = types.chain(owners::advise(snapshots)).collect();
    advice.retain(|it| it.saved_bytes() > 0);
    advice.sort_by_cached_key(|it| (Reverse(it.saved_bytes()), it.subject.clone()));
    advice
}

fn for_type(all: &[&Population]) -> Option<Advice> {
    let population = *all.iter().max_by_key(|population| population.totals.count)?;
    let (mut steps, mut pins) = (Vec::new(), Vec::new());
    match &population.layout {
        Layout::Editable(record) => {
            let evidence = Evidence::of(all, population, record);
            (steps, pins) = (for_record(&evidence), evidence.pins());
        }
        Layout::Text => steps.extend(contents::shared_texts(all, population)),
        Layout::Frozen | Layout::Foreign | Layout::Unreadable => {}
    }
    steps.extend(contents::spare(all, population));
    // A model's chunk can be larger than the real one, and no more can be saved than there is.
    let totals = &population.totals;
    let mut left = totals.bytes;
    for step in &mut steps {
        step.saved_bytes = step.saved_bytes.min(left);
        left -= step.saved_bytes;
    }
    let is_plain = |it: &Allocation| !it.is_element && it.size == population.size;
    let allocator = population.main_allocator();
    Some(Advice {
        subject: population.name.clone(),
        count: totals.count,
        count_min: totals.count_min,
        count_max: totals.count_max,
        current_bytes: totals.bytes,
        allocator,
        is_uniform: population
            .allocations
            .iter()
            .all(|it| is_plain(it) && it.allocator == allocator),
        pins,
        steps,
    })
}

/// Objects that need not exist need not also be made smaller, so it is one or the other.
fn for_record(evidence: &Evidence) -> Vec<Step> {
    if let Some(lazy) = contents::lazy(evidence) {
        return vec![lazy];
    }
    let steps = price::priced(evidence.largest, edits::best_steps(evidence)).unwrap_or_default();
    let saved = steps.iter().map(|step| step.saved_bytes).sum();
    contents::shared_objects(evidence)
        .filter(|it| it.saved_bytes > saved)
        .map_or(steps, |it| vec![it])
}
