//! Finds the members that few objects set, which a side struct could hold.

use super::evidence::Evidence;
use super::observed::MemberSet;
use slabfit_layout::edit::{Edit, Outline};

/// A member that more objects set than this is not rare.
const MAX_FRACTION: f64 = 0.25;

/// Members that are always set together, and so move together.
#[derive(Clone, Copy)]
pub(super) struct RareGroup {
    pub(super) members: MemberSet,
    /// How many objects set them.
    pub(super) set: u64,
}

/// The rarest first. Members that are never set are a group each, the largest first.
pub(super) fn rare_groups(evidence: &Evidence, tag_member: Option<usize>) -> Vec<RareGroup> {
    let mut rare: Vec<_> = evidence.candidates.iter().collect();
    rare.retain(|it| {
        Some(it.index) != tag_member && evidence.highest_fraction(it.bit()) <= MAX_FRACTION
    });
    rare.sort_by_key(|candidate| (candidate.set, std::cmp::Reverse(candidate.bytes)));
    let mut groups: Vec<RareGroup> = Vec::new();
    for candidate in rare {
        let set = candidate.set;
        let is_set_with = |group: &&mut RareGroup| {
            set > 0
                && group.set == set
                && evidence.count_setting(group.members | candidate.bit()) == set
        };
        match groups.iter_mut().find(is_set_with) {
            Some(group) => group.members |= candidate.bit(),
            None => groups.push(RareGroup { members: candidate.bit(), set }),
        }
    }
    groups
}

pub(super) fn edit(evidence: &Evidence, members: MemberSet) -> Edit {
    let mut pointer = "rare".to_owned();
    while evidence.largest.record.locate(&pointer).is_some() {
        pointer.push('_');
    }
    // Rounded, so that a plan file can state it.
    let fraction = (evidence.highest_fraction(members) * 1e6).round() / 1e6;
    Edit::Outline(Outline::new(pointer, evidence.names(members)).with_populated(fraction))
}
