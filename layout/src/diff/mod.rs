//! How the types of one build differ from those of another.
//!
//! ```
//! use slabfit_layout::diff::{ChangeKind, Diff, NamedRecord, TypeSet};
//! use slabfit_layout::{Member, Record, RecordKind, Target, Type};
//!
//! let entry = |names: &[&str]| {
//!     let members = names.iter().map(|name| Member::new(*name, Type::scalar("int", 4, 4)));
//!     Record::builder(RecordKind::Struct, Target::X86_64).members(members).place()
//! };
//! let (old, new) = (entry(&["key", "value"])?, entry(&["key", "hits", "value"])?);
//! let diff = Diff::new(
//!     &TypeSet::from_iter([NamedRecord::new("entry", &old)]),
//!     &TypeSet::from_iter([NamedRecord::new("entry", &new)]),
//! );
//!
//! let change = &diff.changed()[0];
//! assert_eq!(change.growth(), 4);
//! let kinds: Vec<ChangeKind> = change.members().iter().map(|member| member.kind()).collect();
//! assert_eq!(kinds, [ChangeKind::Unchanged, ChangeKind::Added, ChangeKind::Moved]);
//! # Ok::<(), slabfit_layout::ModelError>(())
//! ```

mod change;
pub(crate) mod conventions;
pub(crate) mod declaration;
pub(crate) mod enums;
pub(crate) mod equivalence;
pub(crate) mod leaves;
mod member;
pub(crate) mod pairing;
mod profile;
pub(crate) mod spelling;
#[cfg(test)]
pub(crate) mod tests;
mod type_set;

use std::borrow::Cow;
use std::cmp::Reverse;

use crate::model::Record;
use conventions::Unspelled;
use equivalence::Equivalence;
use foldhash::HashSet;
use spelling::is_spelled_alike;

pub use change::TypeChange;
pub use conventions::ConventionChange;
pub use declaration::{Declaration, TypedefAlignment, address};
pub use enums::{DeclarationChange, EnumeratorChange};
pub use leaves::Leaf;
pub use member::{Cause, ChangeKind, MemberChange};
pub use type_set::{NamedRecord, TypeSet};

/// Two sets of types, compared.
#[derive(Debug, Default)]
pub struct Diff<'a> {
    changed: Vec<TypeChange<'a>>,
    added: Vec<NamedRecord<'a>>,
    removed: Vec<NamedRecord<'a>>,
    unchanged: u64,
    changed_enums: Vec<DeclarationChange<'a>>,
    added_enums: Vec<&'a Declaration>,
    removed_enums: Vec<&'a Declaration>,
    changed_typedefs: Vec<DeclarationChange<'a>>,
    has_compared_declarations: bool,
    has_compared_conventions: bool,
}

/// The addresses of the pairs of unnamed records that have been compared.
type Seen = HashSet<(usize, usize)>;

impl<'a> Diff<'a> {
    /// Pairs the types by name, and namesakes by their members, and compares each pair.
    pub fn new(old: &TypeSet<'a>, new: &TypeSet<'a>) -> Self {
        let pairs = pairing::pair(old.records(), new.records());
        let mut diff = Self {
            added: pairs.added,
            removed: pairs.removed,
            has_compared_conventions: !old.lacks_conventions && !new.lacks_conventions,
            ..Self::default()
        };
        let mut seen = HashSet::default();
        for (old, new) in pairs.changed {
            diff.compare_records(new.name().into(), (old, new), true, &mut seen);
        }
        for (new, old) in pairs.kept {
            let has_changed = diff.compare_records(new.name().into(), (old, new), false, &mut seen);
            diff.unchanged += u64::from(!has_changed);
        }
        diff.has_compared_declarations = diff.compare_declarations(old, new, &mut seen).is_some();
        diff.changed.sort_by_key(|change| Reverse(change.growth().abs()));
        diff
    }

    /// Adds the pair if it differs, and says whether it does. Unnamed records inside it follow.
    fn compare_records(
        &mut self,
        name: Cow<'a, str>,
        (old, new): (NamedRecord<'a>, NamedRecord<'a>),
        is_laid_out_otherwise: bool,
        seen: &mut Seen,
    ) -> bool {
        let mut change = TypeChange::new(old, new);
        let mut conventions = conventions::of_class(old.record(), new.record(), is_spelled_alike);
        for (before, after) in change.kept_leaves() {
            let path = after.path();
            let found = Unspelled::of(Some(path), before.member().ty(), after.member().ty());
            conventions.extend(found.changes);
            self.compare_unnamed(&found.unnamed, || format!("{name}.{path}"), seen);
        }
        conventions.retain(|_| self.has_compared_conventions);
        let differs = is_laid_out_otherwise || !conventions.is_empty();
        (change.name, change.conventions) = (name, conventions);
        self.changed.extend(differs.then_some(change));
        differs
    }

    fn compare_unnamed(
        &mut self,
        pairs: &[(&'a Record, &'a Record)],
        name: impl Fn() -> String,
        seen: &mut Seen,
    ) {
        for &(old, new) in pairs {
            if seen.insert((address(old), address(new))) {
                let [old, new] = [old, new].map(|record| NamedRecord::new("", record));
                self.compare_records(name().into(), (old, new), !pairing::is_same(old, new), seen);
            }
        }
    }

    fn compare_declarations(
        &mut self,
        old: &TypeSet<'a>,
        new: &TypeSet<'a>,
        seen: &mut Seen,
    ) -> Option<()> {
        // All are paired, so that an enum that a type has ceased to mention is not called removed.
        let pairs = enums::pair_enums(old.all_declarations()?, new.all_declarations()?);
        let (olds, news) = (old.covered_declarations()?, new.covered_declarations()?);
        let covered: HashSet<usize> = olds.iter().chain(&news).map(|each| address(*each)).collect();
        let is_covered = |each: &&Declaration| covered.contains(&address(*each));

        let changed = pairs.changed.into_iter().filter(|(a, b)| is_covered(a) || is_covered(b));
        self.changed_enums = changed
            .map(|(old, new)| DeclarationChange { old, new, conventions: Vec::new() })
            .collect();
        self.added_enums = pairs.added.into_iter().filter(is_covered).collect();
        self.removed_enums = pairs.removed.into_iter().filter(is_covered).collect();

        let mut equivalence = Equivalence::new(old, new);
        for old in olds {
            if let Some(new) = equivalence.redefinition(old) {
                self.changed_typedefs.push(DeclarationChange { old, new, conventions: Vec::new() });
                continue;
            }
            let (mut changed, mut conventions) = (None, Vec::new());
            if let Some((new, found)) = equivalence.unspelled(old) {
                self.compare_unnamed(&found.unnamed, || new.name().to_owned(), seen);
                (changed, conventions) = (Some(new), found.changes);
            }
            if let Some((new, from, to)) = equivalence.realignment(old) {
                changed = Some(new);
                conventions.push(ConventionChange::Alignment { from, to });
            }
            conventions.retain(|_| self.has_compared_conventions);
            if let Some(new) = changed.filter(|_| !conventions.is_empty()) {
                self.changed_typedefs.push(DeclarationChange { old, new, conventions });
            }
        }
        Some(())
    }

    /// The records that differ, with the largest change in size first.
    pub fn changed(&self) -> &[TypeChange<'a>] {
        &self.changed
    }

    /// The records that only the new set has, by name.
    pub fn added(&self) -> &[NamedRecord<'a>] {
        &self.added
    }

    /// The records that only the old set has, by name.
    pub fn removed(&self) -> &[NamedRecord<'a>] {
        &self.removed
    }

    /// How many of the new records are as they were.
    pub fn unchanged_count(&self) -> u64 {
        self.unchanged
    }

    /// Whether both sets know their build's enums and typedefs. If not, none were compared.
    pub fn has_compared_declarations(&self) -> bool {
        self.has_compared_declarations
    }

    /// Whether both sets know their [conventions](TypeSet::without_conventions).
    pub fn has_compared_conventions(&self) -> bool {
        self.has_compared_conventions
    }

    /// The enums whose size or enumerators differ.
    pub fn changed_enums(&self) -> &[DeclarationChange<'a>] {
        &self.changed_enums
    }

    /// The enums that only the new build has.
    pub fn added_enums(&self) -> &[&'a Declaration] {
        &self.added_enums
    }

    /// The enums that only the old build has.
    pub fn removed_enums(&self) -> &[&'a Declaration] {
        &self.removed_enums
    }

    /// The typedefs that stand for another type, such as a callback with a further parameter.
    pub fn changed_typedefs(&self) -> &[DeclarationChange<'a>] {
        &self.changed_typedefs
    }

    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty()
            && self.added.is_empty()
            && self.removed.is_empty()
            && self.changed_enums.is_empty()
            && self.added_enums.is_empty()
            && self.removed_enums.is_empty()
            && self.changed_typedefs.is_empty()
    }
}
