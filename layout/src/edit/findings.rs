//! What a step did inside the struct: to its unions' arms, to its padding, and to what overlaps.

use foldhash::{HashMap, HashSet};

use super::draft::{Draft, Group, Node, Path};
use super::order::Order;
use crate::bits::Bits;
use crate::model::{Member, ModelError, Type};

/// A union of large arms has more pairs than anyone reads.
pub(super) const MAX_PAIRS: usize = 100_000;

#[derive(Clone, Debug, Default)]
pub(super) struct Findings {
    pub(super) unions: Vec<UnionChange>,
    pub(super) largest_arms: Vec<String>,
    pub(super) data_change: i128,
    pub(super) cautions: Vec<Caution>,
}

/// Something that a step does which may not be what was meant.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caution {
    /// This member became a signed bitfield of one bit, which holds 0 or -1.
    SignedBit(String),
}

/// A union that a step made or changed.
#[derive(Clone, Debug)]
pub struct UnionChange {
    arms: Vec<(String, u64)>,
    overlaps: Vec<(String, String)>,
    tag: Option<TagCost>,
}

impl UnionChange {
    /// Each arm's name, and its size in the order that is priced.
    pub fn arms(&self) -> &[(String, u64)] {
        &self.arms
    }

    /// Up to 100,000 pairs of members that share bytes as declared, and did not before.
    pub fn new_overlaps(&self) -> &[(String, String)] {
        &self.overlaps
    }

    /// For a new union in a struct, what it would cost to record which arm is in use.
    pub fn tag(&self) -> Option<TagCost> {
        self.tag
    }
}

/// What a tag beside a union would cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TagCost {
    /// A whole byte fits in a hole.
    FreeByte,
    /// A bitfield of this width is free, though a byte is not.
    FreeBits(u32),
    /// A tag adds this many bytes.
    Bytes(u64),
}

struct Union<'a> {
    /// That of its node. A whole part has none.
    id: Option<u32>,
    path: Path,
    group: &'a Group,
}

pub(super) fn between(
    before: &Draft,
    after: &Draft,
    cautions: Vec<Caution>,
    order: Order,
) -> Result<Findings, ModelError> {
    let data = |draft: &Draft| i128::from(group_data(&draft.parts[0].body).get());
    let mut findings =
        Findings { data_change: data(after) - data(before), cautions, ..Findings::default() };
    let earlier: HashMap<_, _> = unions(before).map(|union| (union.id, union.group)).collect();
    let mut tags = Tags::default();
    for union in unions(after) {
        let earlier = earlier.get(&union.id).copied();
        let was = earlier.map(contents).unwrap_or_default();
        let is = contents(union.group);
        if was == is {
            continue;
        }
        let arms = union.group.nodes.iter().map(|arm| Ok((arm.caption(), arm_size(arm, order)?)));
        let arms: Vec<(String, u64)> = arms.collect::<Result<_, ModelError>>()?;
        if let Some(earlier) = earlier.filter(|_| union.path[0] == 0) {
            let sizes = earlier.nodes.iter().map(|arm| arm_size(arm, order));
            let sizes = sizes.collect::<Result<Vec<_>, _>>()?;
            let largest = arms.iter().map(|(_, size)| *size).chain(sizes).max();
            let was: HashSet<&Content> = was.iter().collect();
            let untouched = arms.iter().zip(&is).filter(|(_, content)| was.contains(content));
            let setter = untouched.map(|(arm, _)| arm).find(|(_, size)| Some(*size) == largest);
            findings.largest_arms.extend(setter.map(|(name, _)| name.clone()));
        }
        // rustc checks which variant is in use, so what they share is no risk.
        let overlaps =
            if union.group.is_enum() { Vec::new() } else { new_overlaps(after, &union, earlier)? };
        findings.unions.push(UnionChange {
            overlaps,
            tag: earlier
                .is_none()
                .then(|| tag(after, &union, order, &mut tags))
                .transpose()?
                .flatten(),
            arms,
        });
    }
    Ok(findings)
}

fn unions(draft: &Draft) -> impl Iterator<Item = Union<'_>> {
    let whole = Union { id: None, path: vec![0], group: &draft.parts[0].body };
    let inner = draft.nodes().into_iter();
    let inner = inner.filter_map(|(path, node)| {
        Some(Union { id: Some(node.id), path, group: node.inner.as_ref()? })
    });
    [whole].into_iter().chain(inner).filter(|each| each.group.is_union())
}

/// The members of one arm, each with its size.
type Content = Vec<(u32, Option<Bits>)>;

fn contents(union: &Group) -> Vec<Content> {
    union.nodes.iter().map(leaves).collect()
}

fn leaves(node: &Node) -> Content {
    match &node.inner {
        Some(inner) => inner.nodes.iter().flat_map(leaves).collect(),
        None => vec![(node.id, node.member.size())],
    }
}

fn group_data(group: &Group) -> Bits {
    let data = |node: &Node| node.inner.as_ref().map(group_data).or(node.member.size());
    let each = group.nodes.iter().filter_map(data);
    if group.is_union() { each.max().unwrap_or_default() } else { each.sum() }
}

fn arm_size(arm: &Node, order: Order) -> Result<u64, ModelError> {
    match &arm.inner {
        Some(inner) => Ok(order.size_of(&inner.lay_out()?, &[])),
        None => Ok(arm.member.size().unwrap_or_default().bytes_rounded_up()),
    }
}

/// The pairs with a member that has entered an arm. The others have merely slid along.
fn new_overlaps(
    draft: &Draft,
    union: &Union,
    earlier: Option<&Group>,
) -> Result<Vec<(String, String)>, ModelError> {
    let old_arms = earlier.map_or(&[][..], |earlier| &earlier.nodes);
    let old_ids: HashMap<u32, usize> =
        old_arms.iter().enumerate().map(|(number, arm)| (arm.id, number)).collect();
    let mut stayed = HashSet::default();
    for arm in &union.group.nodes {
        // An arm of one member may have become a struct that holds it.
        let ids = || leaves(arm).into_iter().map(|(id, _)| id);
        let old = ids().chain([arm.id]).filter_map(|id| old_ids.get(&id)).min();
        let had: HashSet<u32> =
            old.into_iter().flat_map(|&old| leaves(&old_arms[old])).map(|(id, _)| id).collect();
        stayed.extend(ids().filter(|id| had.contains(id)));
    }
    let mut entered = HashSet::default();
    for (path, node) in draft.nodes_in(&union.path) {
        // A side struct's pointer only takes the place of its members.
        let is_stand_in = earlier.is_some() && node.side.is_some();
        if node.inner.is_none() && !is_stand_in && !stayed.contains(&node.id) {
            let names = (union.path.len() + 1..=path.len())
                .filter_map(|length| draft.at(&path[..length]).member.name());
            entered.insert(names.collect::<Vec<_>>().join("."));
        }
    }
    let record = union.group.lay_out()?;
    let Some(overlay) = record.overlays().next().filter(|_| !entered.is_empty()) else {
        return Ok(Vec::new());
    };
    // An arm that is a struct declared elsewhere is listed by its members.
    let is_new = |path: &str| {
        entered.contains(path) || path.split_once('.').is_some_and(|(arm, _)| entered.contains(arm))
    };
    let pairs = overlay.overlaps().filter(|(a, b)| is_new(&a.path) || is_new(&b.path));
    Ok(pairs.take(MAX_PAIRS).map(|(a, b)| (a.path.clone(), b.path.clone())).collect())
}

/// By the path of the struct and the width of the tag, since each answer takes a search.
type Tags = HashMap<(Path, u32), TagCost>;

/// Tries a tag in the struct around the union.
fn tag(
    draft: &Draft,
    union: &Union,
    order: Order,
    known: &mut Tags,
) -> Result<Option<TagCost>, ModelError> {
    let mut outer = (1..union.path.len()).rev().map(|length| &union.path[..length]);
    let Some(around) = outer.find(|path| !draft.group(path).is_union()) else {
        return Ok(None);
    };
    let width = union.group.nodes.len().next_power_of_two().ilog2().max(1);
    if let Some(&cost) = known.get(&(around.to_vec(), width)) {
        return Ok(Some(cost));
    }
    let size = |draft: &Draft| Ok(order.size_of(&draft.parts[around[0]].body.lay_out()?, &[]));
    let untagged = size(draft)?;
    let growth = |tag: Member| {
        let mut tagged = draft.clone();
        let node = tagged.node(tag);
        let group = tagged.group_mut(around);
        group.nodes.insert(group.end(), node);
        size(&tagged).map(|tagged| tagged.saturating_sub(untagged))
    };
    let byte = Member::new("tag", Type::scalar("unsigned char", 1, 1));
    let cost = match growth(byte.clone())? {
        0 => TagCost::FreeByte,
        _ if width < 8 && growth(byte.with_width(Bits::new(width.into())))? == 0 => {
            TagCost::FreeBits(width)
        }
        bytes => TagCost::Bytes(bytes),
    };
    known.insert((around.to_vec(), width), cost);
    Ok(Some(cost))
}
