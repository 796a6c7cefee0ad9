//! Finds groups of members that are never set together, and what tells the groups apart.
//!
//! A union is of use only if code can know which arm is live, so the search starts from the things
//! that could say so: each tag, and whether each member is set.

use super::evidence::{Candidate, Evidence};
use super::observed::{MemberSet, Pattern, Tag, TagValue};
use slabfit_layout::edit::Edit;
use slabfit_layout::{Form, Type};

/// A member joins an arm only if chance would have put all its objects there less often than this.
const MAX_CHANCE: f64 = 0.01;
/// Nor with fewer different objects than this, which one unusual kind could account for.
const MIN_MEMBER_SAMPLES: u64 = 10;
/// An untyped pointer must be one part in this many of its arm.
const MIN_OPAQUE_PART: u64 = 4;
const MAX_TELLERS: usize = 4;

/// A bit for each of a tag's values.
type Values = u32;

#[derive(Clone, Debug)]
pub struct Arm {
    pub name: String,
    pub members: Vec<String>,
    /// How many objects set any of them.
    pub set: u64,
}

/// What tells the arms apart.
#[derive(Clone, Debug)]
pub struct Teller {
    pub path: String,
    /// For each arm, the values that it was set with.
    pub values: Vec<Vec<String>>,
}

#[derive(Clone)]
pub(super) struct Union {
    pub(super) arms: Vec<Arm>,
    pub(super) tellers: Vec<Teller>,
    /// The members that the tellers are or start from, which have to stay as they are.
    pub(super) tag_members: MemberSet,
}

/// Members that are set only with these values of a tag.
#[derive(Clone, Copy)]
struct Group {
    values: Values,
    members: MemberSet,
    bytes: u64,
}

impl Union {
    pub(super) fn edit(&self) -> Edit {
        Edit::Union(self.arms.iter().map(|arm| (arm.name.clone(), arm.members.clone())).collect())
    }
}

/// The one with two arms that takes most bytes out of the struct, and then any with more arms that
/// takes more. Fewer arms claim less, and so are likelier to hold. The bytes are weighed by the
/// objects that use an arm, because a split that leaves many out is likelier to be chance.
pub(super) fn find(evidence: &Evidence) -> Vec<Union> {
    let tags: Vec<Tag> = evidence.tags().chain(presence_tags(evidence)).collect();
    let (mut unions, mut to_beat) = (Vec::new(), 0);
    for only_two in [true, false] {
        let mut best = None;
        for tag in &tags {
            let groups = best_groups(evidence, tag, only_two);
            let members = groups.iter().fold(0, |all, group| all | group.members);
            let worth = overlaid_bytes(&groups).saturating_mul(evidence.count_setting(members));
            if worth > to_beat {
                to_beat = worth;
                best = Some((tag, groups));
            }
        }
        unions.extend(best.map(|(tag, groups)| union_of(evidence, &tags, tag, groups)));
    }
    unions
}

fn union_of(evidence: &Evidence, tags: &[Tag], tag: &Tag, mut groups: Vec<Group>) -> Union {
    // An untyped pointer is there for any user, of which a snapshot shows only some. So it joins
    // only an arm that it is much of.
    for opaque in evidence.candidates.iter().filter(|it| is_opaque(it.ty)) {
        let large = groups.iter_mut().filter(|group| group.bytes > opaque.bytes * MIN_OPAQUE_PART);
        for group in large.filter(|group| group.members & opaque.bit() != 0) {
            (group.members, group.bytes) =
                (group.members & !opaque.bit(), group.bytes - opaque.bytes);
        }
    }
    groups.sort_by_key(|group| group.members.trailing_zeros());
    // A flag is among the tags twice: by its value, and by whether it is set.
    let mut paths = foldhash::HashSet::from_iter([&tag.path]);
    let others = tags.iter().filter(|other| paths.insert(&other.path));
    let tellers = std::iter::once(tag)
        .chain(others)
        .filter_map(|tag| Some((teller(tag, &groups)?, tag.member)));
    let mut arms: Vec<Arm> = Vec::new();
    for group in &groups {
        let mut name = arm_name(tag, group);
        if arms.iter().any(|arm| arm.name == name) {
            name = format!("{name}_{}", arms.len() + 1);
        }
        let (members, set) = (evidence.names(group.members), evidence.count_setting(group.members));
        arms.push(Arm { name, members, set });
    }
    let (tellers, members): (Vec<_>, Vec<usize>) = tellers.take(MAX_TELLERS).unzip();
    Union { arms, tellers, tag_members: members.iter().fold(0, |all, member| all | 1 << member) }
}

fn is_opaque(ty: &Type) -> bool {
    let Form::Pointer { to, .. } = ty.underlying().form() else { return false };
    matches!(to.unqualified().form(), Form::Named(name) if name == "void")
}

/// Whether a member is set, as a tag with two values.
fn presence_tags(evidence: &Evidence) -> impl Iterator<Item = Tag> {
    let varies = |candidate: &&Candidate| (1..evidence.observed).contains(&candidate.set);
    evidence.candidates.iter().filter(varies).map(|candidate| {
        let mut values =
            ["unset", "set"].map(|label| TagValue { label: label.to_owned(), count: 0, set: 0 });
        for &Pattern { set, count, .. } in evidence.patterns() {
            let value = &mut values[usize::from(set & candidate.bit() != 0)];
            value.count += count;
            value.set |= set;
        }
        Tag { path: candidate.name.to_owned(), member: candidate.index, values: values.into() }
    })
}

/// Members that straddle a split of the tag's values stay outside the union. The splits worth
/// trying are those between the values of one member and the rest.
fn best_groups(evidence: &Evidence, tag: &Tag, only_two: bool) -> Vec<Group> {
    let is_convincing = |candidate: &Candidate, values: Values| {
        let within: u64 = chosen(tag, values).map(|value| value.count).sum();
        let samples = evidence.samples(|set| set & candidate.bit() != 0);
        samples >= MIN_MEMBER_SAMPLES
            && (within as f64 / evidence.observed as f64).powf(samples as f64) < MAX_CHANCE
    };
    let alone = |candidate: &Candidate| {
        let values = values_setting(tag, candidate.bit());
        (candidate.index != tag.member && is_convincing(candidate, values)).then_some(Group {
            values,
            members: candidate.bit(),
            bytes: candidate.bytes,
        })
    };
    let singles: Vec<Group> = evidence.candidates.iter().filter_map(alone).collect();
    let split_at = |side: Values| {
        let is_on_one_side = |it: &&Group| it.values & side == 0 || it.values & !side == 0;
        let mut groups: Vec<Group> = Vec::new();
        for mut joined in singles.iter().filter(is_on_one_side).copied() {
            let whole_side = if joined.values & side == 0 { !side } else { side };
            let reach = if only_two { whole_side } else { joined.values };
            for other in groups.extract_if(.., |other| other.values & reach != 0) {
                joined.values |= other.values;
                joined.members |= other.members;
                joined.bytes += other.bytes;
            }
            groups.push(joined);
        }
        groups
    };
    let splits = singles.iter().map(|single| split_at(single.values));
    splits.max_by_key(|groups| overlaid_bytes(groups)).unwrap_or_default()
}

fn overlaid_bytes(groups: &[Group]) -> u64 {
    let sizes = || groups.iter().map(|group| group.bytes);
    sizes().sum::<u64>() - sizes().max().unwrap_or(0)
}

fn values_setting(tag: &Tag, members: MemberSet) -> Values {
    let setting = tag.values.iter().enumerate().filter(|(_, value)| value.set & members != 0);
    setting.map(|(index, _)| 1 << index).sum()
}

fn chosen(tag: &Tag, values: Values) -> impl Iterator<Item = &TagValue> {
    tag.values.iter().enumerate().filter(move |(index, _)| values >> index & 1 != 0).map(|it| it.1)
}

/// `None` unless the tag lies outside the arms and no two of them share a value.
fn teller(tag: &Tag, groups: &[Group]) -> Option<Teller> {
    let (mut taken, mut values) = (0, Vec::new());
    for group in groups {
        let own = values_setting(tag, group.members);
        if own & taken != 0 || group.members >> tag.member & 1 != 0 {
            return None;
        }
        taken |= own;
        values.push(chosen(tag, own).map(|value| value.label.clone()).collect());
    }
    Some(Teller { path: tag.path.clone(), values })
}

/// After the tag and its commonest value, as in `kind_digital`.
fn arm_name(tag: &Tag, group: &Group) -> String {
    let commonest = chosen(tag, group.values).max_by_key(|value| value.count);
    let label = commonest.map_or("", |value| &value.label);
    let words = [tag.path.rsplit('>').next().unwrap_or_default(), label].join("_");
    let is_kept = |character: &char| character.is_ascii_alphanumeric() || *character == '_';
    words.chars().filter(is_kept).collect::<String>().to_ascii_lowercase()
}
