//! What changed in enums and typedefs.

use foldhash::HashMap;

use super::conventions::ConventionChange;
use super::declaration::{Declaration, Glossary};
use super::equivalence::tag;
use super::pairing::{self, Pairs};

/// An enum or a typedef before and after.
#[derive(Clone, Debug)]
pub struct DeclarationChange<'a> {
    pub(crate) old: &'a Declaration,
    pub(crate) new: &'a Declaration,
    pub(crate) conventions: Vec<ConventionChange>,
}

impl<'a> DeclarationChange<'a> {
    /// As it was.
    pub fn before(&self) -> &'a Declaration {
        self.old
    }

    /// As it is.
    pub fn after(&self) -> &'a Declaration {
        self.new
    }

    /// The conventions that have changed in a typedef.
    pub fn conventions(&self) -> &[ConventionChange] {
        &self.conventions
    }

    /// The enumerators that were added or renumbered, in their new order, and then the removed.
    pub fn enumerators(&self) -> Vec<EnumeratorChange<'a>> {
        let [old, new] = [self.old, self.new].map(|side| side.enumerators().unwrap_or_default());
        enumerator_changes(old, new)
    }
}

/// An enumerator that was added, removed or renumbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnumeratorChange<'a> {
    name: &'a str,
    old: Option<i128>,
    new: Option<i128>,
}

impl<'a> EnumeratorChange<'a> {
    /// Its name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The value that it had, unless it is new.
    pub fn before(&self) -> Option<i128> {
        self.old
    }

    /// The value that it has, unless it was removed.
    pub fn after(&self) -> Option<i128> {
        self.new
    }

    /// By how much it was renumbered.
    pub fn shift(&self) -> Option<i128> {
        self.new?.checked_sub(self.old?)
    }
}

pub(crate) fn enumerator_changes<'a>(
    old: &'a [(String, i128)],
    new: &'a [(String, i128)],
) -> Vec<EnumeratorChange<'a>> {
    let by_name = |side: &'a [(String, i128)]| -> HashMap<&str, i128> {
        side.iter().map(|(name, value)| (name.as_str(), *value)).collect()
    };
    let (old_values, new_values) = (by_name(old), by_name(new));
    let removed = old.iter().filter(|(name, _)| !new_values.contains_key(name.as_str()));
    let all = new.iter().chain(removed).map(|(name, _)| EnumeratorChange {
        name,
        old: old_values.get(name.as_str()).copied(),
        new: new_values.get(name.as_str()).copied(),
    });
    all.filter(|change| change.old != change.new).collect()
}

pub(crate) fn pair_enums<'a>(
    old: &'a [Declaration],
    new: &'a [Declaration],
) -> Pairs<&'a Declaration> {
    let glossary = Glossary::new(new);
    let [old, new] = [old, new]
        .map(|side| side.iter().filter(|each| each.enumerators().is_some()).collect::<Vec<_>>());
    let mut pairs = pairing::pair(&old, &new);

    // An anonymous enum may have gained a name or lost one, if only because a compiler leaves out
    // a typedef that nothing uses.
    let first = |each: &'a Declaration| Some(each.enumerators()?.first()?.0.as_str());
    let mut added: Vec<Option<&Declaration>> = pairs.added.drain(..).map(Some).collect();
    let by_first: HashMap<&str, usize> = added
        .iter()
        .enumerate()
        .filter_map(|(index, each)| Some((first((*each)?)?, index)))
        .collect();
    let by_name: HashMap<&str, usize> = added
        .iter()
        .enumerate()
        .filter_map(|(index, each)| Some(((*each)?.name(), index)))
        .collect();
    for old in std::mem::take(&mut pairs.removed) {
        let index = first(old).and_then(|name| by_first.get(name));
        let is_either_anonymous = |new: &mut &Declaration| old.is_anonymous() || new.is_anonymous();
        // One that went by its typedef's name may have gained a tag.
        let tagged = glossary.typedefs(old.name()).find_map(|(_, ty)| by_name.get(tag(ty)?));
        let tagged = tagged.and_then(|&index| added[index].take());
        match tagged.or_else(|| added[*index?].take_if(is_either_anonymous)) {
            Some(new) if (old.size(), old.enumerators()) == (new.size(), new.enumerators()) => {}
            Some(new) => pairs.changed.push((old, new)),
            None => pairs.removed.push(old),
        }
    }
    pairs.added.extend(added.into_iter().flatten());
    pairs
}
