//! Finds memory that an allocator holds and no chunk uses.

use super::observed::{OwnerGroup, Snapshot};
use super::{Advice, Change, Step};

const MIN_CONTEXTS: u64 = 10;
/// Doubling blocks leave about a quarter of any context unused, which is no reason to change it.
const MIN_CONTEXT_SHARE: f64 = 1.0 / 3.0;
const MIN_MALLOC_SHARE: f64 = 0.25;

pub(super) fn advise(snapshots: &[Snapshot]) -> Vec<Advice> {
    let mut groups: Vec<&OwnerGroup> = snapshots.iter().flat_map(|it| &it.owners).collect();
    groups.sort_by_key(|group| (&group.name, group.count, group.total_bytes));
    groups.chunk_by(|a, b| a.name == b.name).filter_map(for_name).collect()
}

/// `groups` has one for each snapshot, the largest last.
fn for_name(groups: &[&OwnerGroup]) -> Option<Advice> {
    let largest = *groups.last()?;
    // With fewer contexts, their headers would go too.
    let are_many = largest.count >= MIN_CONTEXTS && largest.is_context;
    let unused = |group: &OwnerGroup| match are_many {
        true => group.total_bytes.saturating_sub(group.chunk_bytes),
        // What was never touched, or has gone back already, costs nothing.
        false => group.free_bytes.min(group.resident_free_bytes),
    };
    let min_share = if largest.is_context { MIN_CONTEXT_SHARE } else { MIN_MALLOC_SHARE };
    let is_wasteful =
        |group: &&OwnerGroup| unused(group) as f64 >= group.total_bytes as f64 * min_share;
    let change = if are_many { Change::Context } else { Change::Free };
    groups.iter().all(is_wasteful).then(|| Advice {
        subject: largest.name.clone(),
        count: largest.count,
        count_min: largest.count,
        count_max: Some(largest.count),
        current_bytes: largest.total_bytes,
        steps: vec![Step::without_edits(change(largest.clone()), unused(largest))],
        ..Advice::default()
    })
}
