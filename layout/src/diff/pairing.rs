//! Decides which type in one build is which in the other.
//!
//! A name is not enough: a kernel has unrelated structs of one name, and `#ifdef` variants. Equal
//! layouts are paired first, by a hash, and the rest by their members. Only types that share a
//! member are compared, and each with a few, so that many namesakes take no quadratic time.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::profile::{Likeness, Pairable, Profile};
use super::spelling::stable_name;

/// Where many types share a feature, about this many pairs are compared, or a few for each type.
const PAIRS_PER_FEATURE: usize = 1024;
const MIN_REACH: usize = 2;

/// Each list is in the order of the names.
pub(crate) struct Pairs<T> {
    /// Every old type that is unchanged, and the new one that it equals.
    pub(crate) same: Vec<(T, T)>,
    /// Every new type that is unchanged, and the old one that it equals.
    pub(crate) kept: Vec<(T, T)>,
    pub(crate) changed: Vec<(T, T)>,
    pub(crate) added: Vec<T>,
    pub(crate) removed: Vec<T>,
}

pub(crate) fn pair<T: Pairable>(old: &[T], new: &[T]) -> Pairs<T> {
    let mut families: BTreeMap<Cow<str>, [Vec<T>; 2]> = BTreeMap::new();
    for (side, types) in [old, new].into_iter().enumerate() {
        for ty in types {
            families.entry(ty.family()).or_default()[side].push(*ty);
        }
    }
    let mut pairs =
        Pairs { same: vec![], kept: vec![], changed: vec![], added: vec![], removed: vec![] };
    for [old, new] in families.into_values() {
        pairs.add_family(old, new);
    }
    pairs
}

impl<T: Pairable> Pairs<T> {
    fn add_family(&mut self, mut old: Vec<T>, mut new: Vec<T>) {
        if let (&[old], &[new]) = (&old[..], &new[..])
            && !old.is_anonymous()
        {
            if is_same(old, new) {
                self.same.push((old, new));
                self.kept.push((new, old));
            } else {
                self.changed.push((old, new));
            }
            return;
        }
        if !old.is_empty() && !new.is_empty() {
            let all_old = old.clone();
            (old, new) = self.take_same(&old, &new);
            while self.take_alike(&mut old, &mut new) {}
            self.take_variants(&all_old, &mut new);
        }
        self.removed.extend(old);
        self.added.extend(new);
    }

    /// Returns those that are left.
    fn take_same(&mut self, old: &[T], new: &[T]) -> (Vec<T>, Vec<T>) {
        let digested = |ty: &T| Digested {
            ty: *ty,
            digest: ty.digest(),
            deep_digest: ty.deep_digest(),
            align: ty.known_align(),
        };
        let [old, new] = [old, new].map(|side| side.iter().map(digested).collect::<Vec<_>>());
        // Under one name, any number of copies are the same as one.
        let (same, old_left) = find_twins(&old, &new);
        let (kept, new_left) = find_twins(&new, &old);
        self.same.extend(same);
        self.kept.extend(kept);

        // Names that differ in their numbers are different types, so each is used once.
        let mut waiting: HashMap<u64, VecDeque<usize>> = HashMap::default();
        for (index, each) in old_left.iter().enumerate() {
            waiting.entry(each.digest).or_default().push_back(index);
        }
        let mut is_taken = vec![false; old_left.len()];
        let mut unpaired = Vec::new();
        for each in new_left {
            let queue = waiting.entry(each.digest).or_default();
            match queue.front().copied().filter(|&first| old_left[first].is_aligned_as(each)) {
                Some(first) => {
                    queue.pop_front();
                    is_taken[first] = true;
                    self.same.push((old_left[first].ty, each.ty));
                    self.kept.push((each.ty, old_left[first].ty));
                }
                None => unpaired.push(each.ty),
            }
        }
        (untaken(old_left.iter().map(|each| each.ty), &is_taken), unpaired)
    }

    /// A type can change in one unit and stay as it was in another. So a new type that is left over
    /// is a version of an old one of its name, if that is much like it.
    fn take_variants(&mut self, old: &[T], new: &mut Vec<T>) {
        let mut is_taken = vec![false; new.len()];
        for (from, to) in candidates(old, new) {
            let (before, after) = (old[from], new[to]);
            // The numbers in a name such as `{closure#1}` tell different types apart.
            let is_namesake =
                before.name() == after.name() && stable_name(after.name()) == after.name();
            if !is_taken[to]
                && is_namesake
                && before.profile().likeness(&after.profile()).is_close()
            {
                self.changed.push((before, after));
                is_taken[to] = true;
            }
        }
        *new = untaken(new.iter().copied(), &is_taken);
    }

    /// Whether it found any pair. Those that are left may find theirs in another round.
    fn take_alike(&mut self, old: &mut Vec<T>, new: &mut Vec<T>) -> bool {
        let candidates = candidates(old, new);
        let (mut is_old_taken, mut is_new_taken) = (vec![false; old.len()], vec![false; new.len()]);
        for &(from, to) in &candidates {
            if !is_old_taken[from] && !is_new_taken[to] {
                self.changed.push((old[from], new[to]));
                (is_old_taken[from], is_new_taken[to]) = (true, true);
            }
        }
        *old = untaken(old.iter().copied(), &is_old_taken);
        *new = untaken(new.iter().copied(), &is_new_taken);
        !candidates.is_empty()
    }
}

pub(super) fn is_same<T: Pairable>(old: T, new: T) -> bool {
    old.is_same(&new) && is_aligned_alike(old.known_align(), new.known_align())
}

fn untaken<T>(types: impl Iterator<Item = T>, is_taken: &[bool]) -> Vec<T> {
    types.zip(is_taken).filter(|(_, is_taken)| !**is_taken).map(|(ty, _)| ty).collect()
}

struct Digested<T> {
    ty: T,
    digest: u64,
    deep_digest: u64,
    align: Option<u64>,
}

impl<T: Pairable> Digested<T> {
    fn is_aligned_as(&self, other: &Self) -> bool {
        is_aligned_alike(self.align, other.align)
    }
}

/// An alignment that is not known is no difference.
fn is_aligned_alike(a: Option<u64>, b: Option<u64>) -> bool {
    a.zip(b).is_none_or(|(a, b)| a == b)
}

/// Each of `ours` with one of `theirs` that has its exact name and layout, and those that have none.
fn find_twins<'a, T: Pairable>(
    ours: &'a [Digested<T>],
    theirs: &[Digested<T>],
) -> (Vec<(T, T)>, Vec<&'a Digested<T>>) {
    // One that is the same inside too comes first.
    let keys = |each: &Digested<T>| [Some(each.deep_digest), None].map(|deep| (each.digest, deep));
    let mut index: HashMap<_, Vec<&Digested<T>>> = HashMap::default();
    for each in theirs {
        for key in keys(each) {
            let one_per_align = index.entry((each.ty.name(), key)).or_default();
            if one_per_align.iter().all(|other| other.align != each.align) {
                one_per_align.push(each);
            }
        }
    }
    let (mut twins, mut left) = (Vec::new(), Vec::new());
    for each in ours {
        let alike = keys(each).into_iter().filter_map(|key| index.get(&(each.ty.name(), key)));
        match alike.flatten().find(|other| other.is_aligned_as(each)) {
            Some(twin) => twins.push((each.ty, twin.ty)),
            None => left.push(each),
        }
    }
    (twins, left)
}

/// Indexes of an old and a new type that have something in common, the most alike first.
pub(crate) fn candidates<T: Pairable>(old: &[T], new: &[T]) -> Vec<(usize, usize)> {
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let [old, new] = [old, new].map(|side| side.iter().map(T::profile).collect::<Vec<Profile>>());
    let mut holders: HashMap<u64, [Vec<usize>; 2]> = HashMap::default();
    for (side, profiles) in [&old, &new].into_iter().enumerate() {
        for (index, profile) in profiles.iter().enumerate() {
            for feature in profile.features() {
                holders.entry(feature).or_default()[side].push(index);
            }
        }
    }
    let mut likenesses: HashMap<(usize, usize), Likeness> = HashMap::default();
    for [olds, news] in holders.values() {
        for (rank, &to) in news.iter().enumerate() {
            // Builds list their types in much the same order, so the near ranks are the likeliest.
            let middle = rank * olds.len() / news.len();
            let reach = (PAIRS_PER_FEATURE / news.len()).max(MIN_REACH);
            for &from in &olds[middle.saturating_sub(reach)..olds.len().min(middle + reach + 1)] {
                likenesses.entry((from, to)).or_insert_with(|| old[from].likeness(&new[to]));
            }
        }
    }
    let mut ranked: Vec<_> = likenesses.into_iter().collect();
    ranked.sort_unstable_by_key(|&(pair, likeness)| (Reverse(likeness), pair));
    ranked.into_iter().map(|(pair, _)| pair).collect()
}
