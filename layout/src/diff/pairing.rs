//! Decides which definition in one build is which in the other.
//!
//! A name is not enough: a kernel has unrelated structs of one name, and `#ifdef` variants.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::change::align_change;
use super::leaves::{Leaf, leaves};
use super::type_set::NamedRecord;
use crate::model::Record;

/// Each list is in the order of the names.
#[derive(Default)]
pub(crate) struct Pairs<'a> {
    pub(crate) same: Vec<(NamedRecord<'a>, NamedRecord<'a>)>,
    pub(crate) changed: Vec<(NamedRecord<'a>, NamedRecord<'a>)>,
    pub(crate) added: Vec<NamedRecord<'a>>,
    pub(crate) removed: Vec<NamedRecord<'a>>,
}

struct Flattened<'a> {
    definition: NamedRecord<'a>,
    leaves: Vec<Leaf<'a>>,
}

pub(crate) fn pair<'a>(old: &[NamedRecord<'a>], new: &[NamedRecord<'a>]) -> Pairs<'a> {
    let mut by_name: BTreeMap<&str, [Vec<NamedRecord>; 2]> = BTreeMap::new();
    for (side, definitions) in [old, new].into_iter().enumerate() {
        for &definition in definitions {
            by_name.entry(definition.name()).or_default()[side].push(definition);
        }
    }
    let mut pairs = Pairs::default();
    for namesakes in by_name.into_values() {
        let [old, new] =
            namesakes.map(|side| side.into_iter().map(Flattened::new).collect::<Vec<_>>());
        pairs.add_namesakes(&old, &new);
    }
    pairs
}

impl<'a> Pairs<'a> {
    fn add_namesakes(&mut self, old: &[Flattened<'a>], new: &[Flattened<'a>]) {
        let mut is_old_open = vec![true; old.len()];
        let mut is_new_open = vec![true; new.len()];
        let all = || (0..old.len()).flat_map(|from| (0..new.len()).map(move |to| (from, to)));
        for (from, to) in all().filter(|&(from, to)| old[from].is_same(&new[to])) {
            if is_new_open[to] {
                self.same.push((old[from].definition, new[to].definition));
            }
            (is_old_open[from], is_new_open[to]) = (false, false);
        }
        let mut pairs: Vec<_> =
            all().filter(|&(from, to)| is_old_open[from] && is_new_open[to]).collect();
        pairs.sort_by_cached_key(|&(from, to)| Reverse(old[from].likeness(&new[to])));
        let is_only_name = old.len() == 1 && new.len() == 1;
        for (from, to) in pairs {
            let is_related = || is_only_name || old[from].likeness(&new[to]) > (0, false);
            if is_old_open[from] && is_new_open[to] && is_related() {
                self.changed.push((old[from].definition, new[to].definition));
                (is_old_open[from], is_new_open[to]) = (false, false);
            }
        }
        let left = |side: &[Flattened<'a>], is_open: Vec<bool>| -> Vec<NamedRecord<'a>> {
            side.iter()
                .zip(is_open)
                .filter(|(_, is_open)| *is_open)
                .map(|(each, _)| each.definition)
                .collect()
        };
        self.removed.extend(left(old, is_old_open));
        self.added.extend(left(new, is_new_open));
    }
}

/// Of the earlier definitions that have its name, the one that this most likely came from.
pub(crate) fn forerunner<'a>(
    definition: NamedRecord,
    earlier: &[NamedRecord<'a>],
) -> Option<NamedRecord<'a>> {
    let ours = Flattened::new(definition);
    earlier.iter().copied().max_by_key(|other| {
        let theirs = Flattened::new(*other);
        (ours.is_same(&theirs), ours.likeness(&theirs), other.record().size())
    })
}

impl<'a> Flattened<'a> {
    fn new(definition: NamedRecord<'a>) -> Self {
        Self { definition, leaves: leaves(definition.record()) }
    }

    fn is_same(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.definition.record(), other.definition.record());
        (ours.size(), self.leaves.len()) == (theirs.size(), other.leaves.len())
            && align_change(ours, theirs).is_none()
            && self.leaves.iter().zip(&other.leaves).all(|(a, b)| a.is_same(b))
    }

    /// The percentage of member names in common, then whether the files have one name.
    fn likeness(&self, other: &Self) -> (usize, bool) {
        let ours: HashSet<&str> = self.leaves.iter().map(|leaf| leaf.path()).collect();
        let common = other.leaves.iter().filter(|leaf| ours.contains(leaf.path())).count();
        let percent = (200 * common).div_ceil((self.leaves.len() + other.leaves.len()).max(1));
        let file = file_name(self.definition.record());
        (percent, file.is_some() && file == file_name(other.definition.record()))
    }
}

/// Without its folder, which differs from one build tree to the next.
fn file_name(record: &Record) -> Option<&str> {
    record.origin()?.file().rsplit(['/', '\\']).next()
}
