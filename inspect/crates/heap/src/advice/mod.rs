//! From what a census observed to the changes that would save most, each with its evidence.
//!
//! A snapshot suggests and never proves: a member that no object sets now may be set a moment later.
//! So every function here takes any number of snapshots, and advises only what all of them allow.

mod contexts;
mod edits;
mod evidence;
mod narrow;
mod observed;
mod outline;
mod price;
#[cfg(test)]
mod tests;
mod union;

use std::cmp::Reverse;

use evidence::Evidence;
pub use narrow::{Narrowing, bits_for};
pub use observed::{
    Allocation, ContextGroup, Copies, MAX_MEMBERS, MAX_TAG_VALUES, MemberSet, MemberUse,
    Population, Snapshot, Tag, TagValue, ValueKind,
};
use slabfit_layout::Allocator;
use slabfit_layout::edit::Edit;
pub use union::{Arm, Teller};

/// Fewer objects than this are no evidence of anything but their size.
const MIN_SAMPLE: u64 = 30;

/// What to do about one type, or about the contexts of one name.
#[derive(Clone, Debug)]
pub struct Advice {
    pub subject: String,
    /// The objects or contexts that the savings are for.
    pub count: u64,
    /// What they cost now.
    pub current_bytes: u64,
    /// The one that holds most of them.
    pub allocator: Option<Allocator>,
    /// Whether each object has a chunk of that allocator to itself, as a plan assumes.
    pub is_uniform: bool,
    pub steps: Vec<Step>,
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
    /// `wasted_bytes` go to rounding and headers now. If sizes vary, `to` allocates them exactly.
    Slab {
        to: Allocator,
        wasted_bytes: u64,
        sizes_vary: bool,
    },
    /// Its saving is an upper bound.
    Context(ContextGroup),
}

impl Advice {
    pub fn saved_bytes(&self) -> u64 {
        self.steps.iter().map(|step| step.saved_bytes).sum()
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
            Self::Share(_) => "share",
            Self::Slab { .. } => "slab",
            Self::Context(_) => "context",
        }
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
    let types = by_type.iter().filter_map(|populations| for_type(&Evidence::of(populations)?));
    let mut advice: Vec<_> = types.chain(contexts::advise(snapshots)).collect();
    advice.retain(|it| it.saved_bytes() > 0);
    advice.sort_by_cached_key(|it| (Reverse(it.saved_bytes()), it.subject.clone()));
    advice
}

fn for_type(evidence: &Evidence) -> Option<Advice> {
    let population = evidence.largest;
    let current = price::cost(population, population.record.size(), &[])?;
    let (mut steps, last) = edits::best_steps(evidence, current);
    steps.extend(price::slab_step(population, last.as_ref()));
    // Objects that are shared need not also be made smaller, so it is one or the other.
    if let Some(share) = share_step(evidence)
        && share.saved_bytes > steps.iter().map(|step| step.saved_bytes).sum()
    {
        steps = vec![share];
    }
    let is_plain = |it: &Allocation| !it.is_element && it.size == population.record.size();
    Some(Advice {
        subject: population.name.clone(),
        count: population.count(),
        current_bytes: current,
        allocator: population.main_allocator(),
        is_uniform: matches!(&population.allocations[..], [only] if is_plain(only)),
        steps,
    })
}

/// Only where most objects are copies, in every snapshot.
fn share_step(evidence: &Evidence) -> Option<Step> {
    let repeated = |copies: Copies| 1.0 - copies.distinct as f64 / copies.compared.max(1) as f64;
    let copies = evidence.largest.copies.filter(|copies| copies.compared >= MIN_SAMPLE)?;
    let least = evidence.all.iter().filter_map(|it| it.copies).map(repeated).fold(1.0, f64::min);
    let saved = copies.repeated_bytes as f64 * least / repeated(copies);
    (least >= 0.5).then(|| Step::without_edits(Change::Share(copies), saved.round() as u64))
}
