//! What a plan means for the code that uses the type: which members change, and which share bytes.

use foldhash::{HashMap, HashSet};

use super::findings::MAX_PAIRS;
use super::order::Order;
use super::outcome::Outcome;
use crate::model::{Record, RecordKind};

/// A member of the original type that the plan removes, changes or moves elsewhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touched {
    path: String,
    shares_bytes: bool,
}

impl Touched {
    /// As the source spells it today, from the planned type.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether it ends up in an arm of a union, where another arm may write its bytes.
    pub fn shares_bytes(&self) -> bool {
        self.shares_bytes
    }
}

impl Outcome {
    /// The members whose uses need a look, in their declared order. A new order alone touches none.
    pub fn touched(&self) -> Vec<Touched> {
        let nodes = self.draft.nodes().into_iter();
        let paths: HashMap<u32, _> = nodes.map(|(path, node)| (node.id, path)).collect();
        let mut touched = Vec::new();
        for each in self.original.candidates() {
            let node = self.original.at(&each.path);
            let path = paths.get(&node.id);
            let is_edited = |path: &Vec<usize>| {
                let mut around = (2..=path.len()).map(|length| self.draft.at(&path[..length]));
                self.draft.at(path).history.is_changed || around.any(|node| node.history.is_moved)
            };
            if !node.history.is_filler && path.is_none_or(is_edited) {
                let arm = path.and_then(|path| self.draft.arm_around(path));
                let shares_bytes = arm.is_some_and(|arm| !self.draft.group_around(arm).is_enum());
                touched.push(Touched { path: each.in_source.clone(), shares_bytes });
            }
        }
        touched
    }

    /// Up to 100,000 pairs of members that share bytes after the last step, in this order. A union
    /// in which every pair already did is left out.
    ///
    /// Paths have the names of the plan's arms. Those in a side struct start with its name.
    pub fn overlaps(&self, order: Order) -> Vec<(String, String)> {
        let before = pairs_by_union(&self.stages[0].declared, "");
        let before: HashSet<&(String, String)> = before.iter().flatten().collect();
        let mut pairs = Vec::new();
        for (number, planned) in self.structs(order).iter().enumerate() {
            let prefix = if number == 0 { "" } else { planned.name() };
            let unions = pairs_by_union(planned.record(), prefix).into_iter();
            let is_new = |union: &Vec<_>| union.iter().any(|pair| !before.contains(pair));
            pairs.extend(unions.filter(is_new).flatten());
        }
        pairs.truncate(MAX_PAIRS);
        pairs
    }
}

fn pairs_by_union(record: &Record, prefix: &str) -> Vec<Vec<(String, String)>> {
    let mut room = MAX_PAIRS;
    let mut unions = Vec::new();
    for overlay in record.overlays().take(MAX_PAIRS) {
        let union = overlay.record;
        let is_ours = union.name().is_none() || std::ptr::eq(union, record);
        let is_plain = union.kind() == RecordKind::Union && union.struct_group().is_none();
        if !is_ours || !is_plain || overlay.is_in_other_type {
            continue;
        }
        let path = |field: &str| {
            let names = [prefix, &overlay.path, field];
            names.into_iter().filter(|name| !name.is_empty()).collect::<Vec<_>>().join(".")
        };
        let pairs = overlay.overlaps().take(room).map(|(a, b)| (path(&a.path), path(&b.path)));
        let pairs: Vec<_> = pairs.collect();
        room -= pairs.len();
        unions.push(pairs);
    }
    unions
}
