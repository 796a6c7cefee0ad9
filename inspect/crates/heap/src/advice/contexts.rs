//! Finds many contexts of one name whose blocks are largely empty.

use super::observed::{ContextGroup, Snapshot};
use super::{Advice, Change, Step};

const MIN_CONTEXTS: u64 = 10;
/// Doubling blocks leave about a quarter of any context unused, which is no reason to change it.
const MIN_UNUSED_SHARE: f64 = 1.0 / 3.0;

pub(super) fn advise(snapshots: &[Snapshot]) -> Vec<Advice> {
    let mut groups: Vec<&ContextGroup> = snapshots.iter().flat_map(|it| &it.contexts).collect();
    groups.sort_by_key(|group| (&group.name, group.count));
    groups.chunk_by(|a, b| a.name == b.name).filter_map(for_name).collect()
}

/// `groups` has one for each snapshot, the most numerous last.
fn for_name(groups: &[&ContextGroup]) -> Option<Advice> {
    let unused = |group: &ContextGroup| group.total_bytes.saturating_sub(group.chunk_bytes);
    let is_wasteful =
        |group: &&ContextGroup| unused(group) as f64 >= group.total_bytes as f64 * MIN_UNUSED_SHARE;
    let largest = *groups.last()?;
    (largest.count >= MIN_CONTEXTS && groups.iter().all(is_wasteful)).then(|| Advice {
        subject: largest.name.clone(),
        count: largest.count,
        current_bytes: largest.total_bytes,
        allocator: None,
        is_uniform: false,
        steps: vec![Step::without_edits(Change::Context(largest.clone()), unused(largest))],
    })
}
