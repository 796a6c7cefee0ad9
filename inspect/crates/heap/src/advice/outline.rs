//! Finds the members that few objects set, which a side struct could hold.

use super::evidence::Evidence;
use super::observed::MemberSet;
use super::purpose::Purpose;
use slabfit_layout::edit::{Edit, Outline};

/// A member that more objects set than this is not rare.
pub(super) const MAX_FRACTION: f64 = 0.25;

/// Members that are always set together, and so move together.
#[derive(Clone, Copy)]
pub(super) struct RareGroup {
    pub(super) members: MemberSet,
    /// How many objects set them.
    pub(super) set: u64,
}

/// The rarest first. Members that are never set are a group each, the largest first.
pub(super) fn rare_groups(evidence: &Evidence, tellers: MemberSet) -> Vec<RareGroup> {
    let mut rare: Vec<_> = evidence.candidates.iter().collect();
    rare.retain(|it| {
        tellers & it.bit() == 0 && evidence.highest_fraction(it.bit()) <= MAX_FRACTION
    });
    // A count, a time or a flag word that is always zero has one value, which says nothing.
    rare.retain(|it| it.set > 0 || it.purpose == Purpose::Plain);
    // Where most members are never set, the snapshot shows only one of the uses that the type has.
    // The same goes for objects that die with their context, as one piece of work made them.
    let population = evidence.largest;
    let never_set = rare.iter().filter(|it| it.set == 0).count();
    let is_lasting =
        population.count_where(|it| it.is_lasting) > population.count_where(|it| !it.is_lasting);
    if never_set * 2 > population.members.len() || !is_lasting {
        rare.retain(|it| it.set > 0);
    }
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
    while evidence.record.locate(&pointer).is_some() {
        pointer.push('_');
    }
    // Rounded, so that a plan file can state it.
    let fraction = (evidence.highest_fraction(members) * 1e6).round() / 1e6;
    Edit::Outline(Outline::new(pointer, evidence.names(members)).with_populated(fraction))
}
