//! What a type's objects cost under the allocators that hold them, and under a better one.

use slabfit_layout::Allocator;
use slabfit_layout::edit::{Side, Stage};

use super::observed::{Allocation, Population};
use super::{Change, Step};

/// Another allocator is worth the trouble if it saves this share of the cost. After edits it must
/// save more, because those were chosen for the size classes of the present one.
const MIN_SLAB_SHARE: f64 = 0.1;
const MIN_SLAB_SHARE_AFTER_EDITS: f64 = 0.25;

/// If the type were as `stage` leaves it, and the objects that can move were in `slab`. For objects
/// that are alone in their chunks this is what a plan computes.
pub(super) fn cost(
    population: &Population,
    stage: Option<&Stage>,
    slab: Option<Allocator>,
) -> Option<u64> {
    let size = stage.map_or(population.size, Stage::priced_size);
    let (mut total, mut in_slab) = (0.0, 0.0);
    for allocation in &population.allocations {
        let slab = slab.filter(|_| can_move(allocation));
        let allocator = slab.or(allocation.allocator).filter(|_| !allocation.is_element);
        let own = price(allocator, (allocation.size + size).checked_sub(population.size)?)?;
        let side = |side: &Side| Some(price(allocation.allocator, side.size())? * side.share());
        let sides: f64 = stage.map_or(&[][..], Stage::sides).iter().map(side).sum::<Option<_>>()?;
        *if slab.is_some() { &mut in_slab } else { &mut total } += own * allocation.count as f64;
        total += sides * allocation.count as f64;
    }
    // A slab is not free: its first block counts, however few objects there are.
    let first_block = slab.and_then(|slab| slab.fit(size).ok()?.block_bytes()).unwrap_or(0);
    Some((total + f64::max(in_slab, first_block as f64)).round() as u64)
}

fn price(allocator: Option<Allocator>, size: u64) -> Option<f64> {
    allocator.map_or(Some(size as f64), |it| Some(it.fit(size).ok()?.cost().per_object()))
}

/// An object that dies with its context would have to be freed by hand in a slab.
fn can_move(allocation: &Allocation) -> bool {
    allocation.is_lasting && !allocation.is_element && allocation.allocator.is_some()
}

/// Gives each edit its saving, and adds a slab if that pays. Gives nothing if nothing does.
pub(super) fn priced(population: &Population, edits: Vec<(Step, Stage)>) -> Option<Vec<Step>> {
    let present = population.main_allocator();
    // A context of another kind is a smaller change than any edit, and a new allocator is a larger.
    let is_slab_first = present.is_some_and(Allocator::has_block_sizes);
    let reorders = edits.iter().take_while(|(step, _)| step.edits.is_empty()).count();
    let slab_position = if is_slab_first { reorders } else { edits.len() };
    let stage_then = edits[..slab_position].last().map(|(_, stage)| stage);
    let min_share =
        if slab_position > reorders { MIN_SLAB_SHARE_AFTER_EDITS } else { MIN_SLAB_SHARE };
    let slab = present.and_then(|it| slab_step(population, stage_then, it, min_share));

    let mut sequence: Vec<_> =
        edits.iter().map(|(step, stage)| (step.clone(), Some(stage))).collect();
    if let Some(step) = slab {
        sequence.insert(slab_position, (step, stage_then));
    }
    let (mut before, mut slab, mut steps) = (cost(population, None, None)?, None, Vec::new());
    for (mut step, stage) in sequence {
        match step.change {
            Change::Slab { to, .. } => slab = Some(to),
            _ => step.size = stage.map(Stage::priced_size),
        }
        let after = cost(population, stage, slab)?;
        (step.saved_bytes, before) = (before.saturating_sub(after), before.min(after));
        steps.push(step);
    }
    while steps.pop_if(|step| step.saved_bytes == 0).is_some() {}
    Some(steps)
}

fn slab_step(
    population: &Population,
    stage: Option<&Stage>,
    present: Allocator,
    min_share: f64,
) -> Option<Step> {
    let sizes_vary = population.has_tail;
    let to = without_rounding(present, sizes_vary).filter(|&to| to != present)?;
    let before = cost(population, stage, None)?;
    let saved = before.checked_sub(cost(population, stage, Some(to))?)?;

    let packed = population
        .allocations
        .iter()
        .map(|it| Allocation { is_element: it.is_element || can_move(it), ..*it });
    let packed = Population { allocations: packed.collect(), ..population.clone() };
    let wasted_bytes = before.saturating_sub(cost(&packed, stage, None)?);
    (saved > 0 && saved as f64 >= before as f64 * min_share)
        .then(|| Step::without_edits(Change::Slab { to, wasted_bytes, sizes_vary }, 0))
}

/// Among contexts, one of another kind. Elsewhere a pool of one size, as `slabfit-alloc` is.
fn without_rounding(allocator: Allocator, sizes_vary: bool) -> Option<Allocator> {
    match (allocator.to_string().split_once('-'), sizes_vary) {
        (Some((version, _)), true) => Allocator::named(&format!("{version}-generation")),
        (Some((version, _)), false) => Allocator::named(&format!("{version}-slab")),
        (None, true) => None,
        (None, false) => Allocator::named("slabfit"),
    }
}
