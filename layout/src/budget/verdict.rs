//! What judging finds, as values.

use super::breaks::AbiBreak;
use super::no_overlap::BudgetError;
use crate::bits::Bits;
use crate::diff::{ChangeKind, NamedRecord};
use crate::fit::Allocator;
use crate::model::Origin;

/// The outcome of one rule on some types.
#[derive(Clone, Debug, Default)]
pub struct Verdict<'a> {
    pub(super) breaches: Vec<Breach<'a>>,
    pub(super) caveats: Vec<Caveat<'a>>,
    pub(super) checks: u64,
}

impl<'a> Verdict<'a> {
    /// Every breach. The rule holds if there are none.
    pub fn breaches(&self) -> &[Breach<'a>] {
        &self.breaches
    }

    /// What could not be checked in full.
    pub fn caveats(&self) -> &[Caveat<'a>] {
        &self.caveats
    }

    /// How many types the rule was applied to.
    pub fn check_count(&self) -> u64 {
        self.checks
    }

    pub(super) fn add_breach(&mut self, ty: NamedRecord<'a>, violation: Violation) {
        self.breaches.push(Breach { name: ty.name(), origin: ty.record().origin(), violation });
    }
}

/// A type that breaks a rule.
#[derive(Clone, Debug)]
pub struct Breach<'a> {
    pub(super) name: &'a str,
    pub(super) origin: Option<&'a Origin>,
    pub(super) violation: Violation,
}

impl<'a> Breach<'a> {
    /// The name of the type.
    pub fn type_name(&self) -> &'a str {
        self.name
    }

    /// Where the type is declared.
    pub fn origin(&self) -> Option<&'a Origin> {
        self.origin
    }

    /// What is wrong with it.
    pub fn violation(&self) -> &Violation {
        &self.violation
    }
}

/// How a type breaks a rule. Plain numbers are bytes, and `most` is what the rule allows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Violation {
    /// Its `size` is too large.
    #[non_exhaustive]
    Size { size: u64, most: u64 },
    /// It has too much `padding`, of which the best order frees `reclaimable`.
    #[non_exhaustive]
    Padding { padding: Bits, reclaimable: u64, most: u64 },
    /// Its `size` takes too many `lines` of `line_size`.
    #[non_exhaustive]
    CacheLines { size: u64, lines: u64, line_size: u64, most: u64 },
    /// Its `size`, with any tail, takes too large a `chunk` from the `allocator`, or fits none.
    #[non_exhaustive]
    ChunkBytes { size: u64, chunk: Option<u64>, allocator: Allocator, most: u64 },
    /// Two `members` share the bits from `offset`.
    #[non_exhaustive]
    Overlap { members: [String; 2], offset: Bits },
    /// It grew from `old_size`. The `culprits` are the members that were added or grew.
    #[non_exhaustive]
    Growth { old_size: u64, size: u64, culprits: Vec<(String, ChangeKind)> },
    /// Code that was compiled against the baseline would misread it.
    Abi(AbiBreak),
}

/// Something that a rule could not check.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Caveat<'a> {
    /// The type is within its limit on padding only if enough of its `unknown` bits are used.
    #[non_exhaustive]
    UnknownPadding { type_name: &'a str, unknown: Bits },
    /// Some of the types lack a member that the rule names, and were passed over. This is the first.
    PassedOver(BudgetError),
    /// The type ends in a flexible array of unknown length, and is within its limit with none.
    #[non_exhaustive]
    UnknownTail { type_name: &'a str },
    /// The enums and typedefs of one build are not known. So enumerators were compared only for a
    /// member's enum that has no tag, and a typedef behind a pointer only by its name.
    NoDeclarations,
    /// One build is [without conventions](crate::diff::TypeSet::without_conventions).
    NoConventions,
    /// These types lead to a record that a callback passes by value and that a build lacks, or to
    /// one with neither a name nor members. They may have changed unseen, so the rule has not held.
    #[non_exhaustive]
    UnseenRecords { type_names: Vec<&'a str> },
    /// These classes are held by value or inherited, and a build only declares them, so the rule
    /// has not held. The standard library's are left out, since it keeps their ABI itself.
    #[non_exhaustive]
    UndescribedClasses { class_names: Vec<&'a str> },
}
