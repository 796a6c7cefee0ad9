//! What a type's objects cost under the allocators that hold them, and under a better one.

use super::observed::{Allocation, Population};
use super::{Change, Step};
use slabfit_layout::Allocator;
use slabfit_layout::edit::{Side, Stage};

/// Another allocator is worth the trouble if it saves this share of the cost. After edits it must
/// save more, because those were chosen for the size classes of the present one.
const MIN_SLAB_SHARE: f64 = 0.1;
const MIN_SLAB_SHARE_AFTER_EDITS: f64 = 0.25;

/// If the struct had this size and these side structs. For objects that are alone in their chunks
/// this is what a plan computes.
pub(super) fn cost(population: &Population, size: u64, sides: &[Side]) -> Option<u64> {
    cost_under(population, size, sides, |allocation| Some(allocation.allocator))
}

/// `allocator_of` chooses for the struct itself. Side structs stay where they are.
fn cost_under(
    population: &Population,
    size: u64,
    sides: &[Side],
    allocator_of: impl Fn(&Allocation) -> Option<Allocator>,
) -> Option<u64> {
    let price = |allocator: Allocator, size| Some(allocator.fit(size).ok()?.cost().per_object());
    let mut total = 0.0;
    for allocation in &population.allocations {
        let size = (allocation.size + size).checked_sub(population.record.size())?;
        let own = if allocation.is_element {
            size as f64
        } else {
            price(allocator_of(allocation)?, size)?
        };
        let side = |side: &Side| Some(price(allocation.allocator, side.size())? * side.share());
        total += (own + sides.iter().map(side).sum::<Option<f64>>()?) * allocation.count as f64;
    }
    Some(total.round() as u64)
}

/// `edited` is the type after the steps before this one.
pub(super) fn slab_step(population: &Population, edited: Option<&Stage>) -> Option<Step> {
    let size = edited.map_or(population.record.size(), Stage::priced_size);
    let sides = edited.map_or(&[][..], Stage::sides);
    let sizes_vary = population.has_tail;
    let to = without_rounding(population.main_allocator()?, sizes_vary)?;
    let before = cost(population, size, sides)?;
    // A slab is not free: its first block counts, however few objects there are.
    let first_block = to.fit(size).ok()?.block_bytes().unwrap_or(0);
    let after = cost_under(population, size, sides, |_| Some(to))?.max(first_block);
    let saved_bytes = before.checked_sub(after)?;
    let min_share = if edited.is_some() { MIN_SLAB_SHARE_AFTER_EDITS } else { MIN_SLAB_SHARE };

    let as_elements =
        population.allocations.iter().map(|it| Allocation { is_element: true, ..*it });
    let packed = Population { allocations: as_elements.collect(), ..population.clone() };
    let wasted_bytes = before.saturating_sub(cost(&packed, size, sides)?);
    (saved_bytes as f64 >= before as f64 * min_share)
        .then(|| Step::without_edits(Change::Slab { to, wasted_bytes, sizes_vary }, saved_bytes))
}

/// In PostgreSQL, a context of another kind. Elsewhere a pool of one size, as `slabfit-alloc` is.
fn without_rounding(allocator: Allocator, sizes_vary: bool) -> Option<Allocator> {
    match (allocator.to_string().split_once('-'), sizes_vary) {
        (Some((version, _)), true) => Allocator::named(&format!("{version}-generation")),
        (Some((version, _)), false) => Allocator::named(&format!("{version}-slab")),
        (None, true) => None,
        (None, false) => Allocator::named("slabfit"),
    }
}
