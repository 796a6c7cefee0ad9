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
pub(crate) mod leaves;
mod member;
pub(crate) mod pairing;
#[cfg(test)]
pub(crate) mod tests;
mod type_set;

use std::cmp::Reverse;

pub use change::TypeChange;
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
}

impl<'a> Diff<'a> {
    /// Pairs the types by name, and namesakes by their members, and compares each pair.
    pub fn new(old: &TypeSet<'a>, new: &TypeSet<'a>) -> Self {
        let pairs = pairing::pair(old.records(), new.records());
        let changed = pairs.changed.into_iter().map(|(old, new)| TypeChange::new(old, new));
        let mut changed: Vec<TypeChange<'a>> = changed.collect();
        changed.sort_by_key(|change| Reverse(change.growth().abs()));
        let unchanged = pairs.same.len() as u64;
        Self { changed, added: pairs.added, removed: pairs.removed, unchanged }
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

    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.added.is_empty() && self.removed.is_empty()
    }
}
