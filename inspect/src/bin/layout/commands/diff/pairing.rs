//! Decides which definition in one build is which in the other.
//!
//! A name is not enough: a kernel has unrelated structs of one name, and `#ifdef` variants.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use slabfit_inspect::Definition;
use slabfit_layout::Record;

use super::change::{TypeChange, align_change};
use super::leaves::{Leaf, leaves};

#[derive(Default)]
pub(crate) struct Diff<'a> {
    /// The largest change in size first.
    pub(crate) changed: Vec<TypeChange<'a>>,
    pub(crate) added: Vec<&'a Definition>,
    pub(crate) removed: Vec<&'a Definition>,
    pub(crate) unchanged: u64,
    /// Whether part of an input could not be read.
    pub(crate) is_incomplete: bool,
}

struct Flattened<'a> {
    definition: &'a Definition,
    leaves: Vec<Leaf<'a>>,
}

impl<'a> Diff<'a> {
    pub(crate) fn new(old: &[&'a Definition], new: &[&'a Definition]) -> Self {
        let mut by_name: BTreeMap<&str, [Vec<&Definition>; 2]> = BTreeMap::new();
        for (side, definitions) in [old, new].into_iter().enumerate() {
            for definition in definitions {
                by_name.entry(definition.name()).or_default()[side].push(definition);
            }
        }
        let mut diff = Self::default();
        for namesakes in by_name.into_values() {
            let [old, new] =
                namesakes.map(|side| side.into_iter().map(Flattened::new).collect::<Vec<_>>());
            diff.add_namesakes(&old, &new);
        }
        diff.changed.sort_by_key(|change| Reverse(change.growth().abs()));
        diff
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.added.is_empty() && self.removed.is_empty()
    }

    fn add_namesakes(&mut self, old: &[Flattened<'a>], new: &[Flattened<'a>]) {
        let mut is_old_open = vec![true; old.len()];
        let mut is_new_open = vec![true; new.len()];
        let all = || (0..old.len()).flat_map(|from| (0..new.len()).map(move |to| (from, to)));
        for (from, to) in all().filter(|&(from, to)| old[from].is_same(&new[to])) {
            self.unchanged += u64::from(is_new_open[to]);
            (is_old_open[from], is_new_open[to]) = (false, false);
        }
        let mut pairs: Vec<_> =
            all().filter(|&(from, to)| is_old_open[from] && is_new_open[to]).collect();
        pairs.sort_by_cached_key(|&(from, to)| Reverse(old[from].likeness(&new[to])));
        let is_only_name = old.len() == 1 && new.len() == 1;
        for (from, to) in pairs {
            let is_related = || is_only_name || old[from].likeness(&new[to]) > (0, false);
            if is_old_open[from] && is_new_open[to] && is_related() {
                self.changed.push(TypeChange::new(old[from].definition, new[to].definition));
                (is_old_open[from], is_new_open[to]) = (false, false);
            }
        }
        let left = |side: &[Flattened<'a>], is_open: Vec<bool>| -> Vec<&'a Definition> {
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
    definition: &Definition,
    earlier: &[&'a Definition],
) -> Option<&'a Definition> {
    let ours = Flattened::new(definition);
    earlier.iter().copied().max_by_key(|other| {
        let theirs = Flattened::new(other);
        (ours.is_same(&theirs), ours.likeness(&theirs), other.record().size())
    })
}

impl<'a> Flattened<'a> {
    fn new(definition: &'a Definition) -> Self {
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
        let ours: HashSet<&str> = self.leaves.iter().map(|leaf| leaf.path.as_str()).collect();
        let common = other.leaves.iter().filter(|leaf| ours.contains(leaf.path.as_str())).count();
        let percent = (200 * common).div_ceil((self.leaves.len() + other.leaves.len()).max(1));
        let file = file_name(self.definition.record());
        (percent, file.is_some() && file == file_name(other.definition.record()))
    }
}

/// Without its folder, which differs from one build tree to the next.
fn file_name(record: &Record) -> Option<&str> {
    record.origin()?.file().rsplit(['/', '\\']).next()
}
