//! Members that must stay apart.

use std::cell::OnceCell;

use super::verdict::{Caveat, Verdict, Violation};
use crate::bits::BitRange;
use crate::diff::leaves::leaves;
use crate::diff::{Leaf, NamedRecord};
use crate::names::{self, Suggestion};

/// Why a member that a rule names could not be found in a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum BudgetError {
    /// The type has no such `member`.
    #[error("unknown member `{member}` of `{type_name}`")]
    #[non_exhaustive]
    UnknownMember { type_name: String, member: String, nearest: Option<Suggestion> },
    /// Several `paths` end in `member`.
    #[error("ambiguous member `{member}`")]
    #[non_exhaustive]
    AmbiguousMember { member: String, paths: Vec<String> },
    /// The offset or size of `member` is not known.
    #[error("unplaced member `{member}`")]
    #[non_exhaustive]
    UnplacedMember { member: String },
}

impl BudgetError {
    /// The member as the rule names it.
    pub fn member(&self) -> &str {
        match self {
            Self::UnknownMember { member, .. }
            | Self::AmbiguousMember { member, .. }
            | Self::UnplacedMember { member } => member,
        }
    }
}

pub(super) fn judge<'a>(
    members: &[String],
    types: &[NamedRecord<'a>],
) -> Result<Verdict<'a>, BudgetError> {
    let mut verdict = Verdict::default();
    let mut first_miss = None;
    for &ty in types {
        let all = OnceCell::new();
        let ranges = members.iter().map(|member| locate(ty, member, &all));
        let ranges: Vec<BitRange> = match ranges.collect() {
            Ok(ranges) => ranges,
            Err(miss) => {
                first_miss.get_or_insert(miss);
                continue;
            }
        };
        verdict.checks += 1;
        for (first, a) in ranges.iter().enumerate() {
            for (second, b) in ranges.iter().enumerate().skip(first + 1) {
                if a.overlaps(*b) {
                    let members = [members[first].clone(), members[second].clone()];
                    let offset = a.start().max(b.start());
                    verdict.add_breach(ty, Violation::Overlap { members, offset });
                }
            }
        }
    }
    match first_miss {
        Some(miss) if verdict.checks == 0 => return Err(miss),
        Some(miss) => verdict.caveats.push(Caveat::PassedOver(miss)),
        None => {}
    }
    Ok(verdict)
}

/// The bits of a member, by its dotted path or by the end of that where it is unique.
fn locate<'a>(
    ty: NamedRecord<'a>,
    path: &str,
    all: &OnceCell<Vec<Leaf<'a>>>,
) -> Result<BitRange, BudgetError> {
    let member = || path.to_owned();
    let unplaced = || BudgetError::UnplacedMember { member: member() };
    if let Some(found) = ty.record().locate(path) {
        return found.range().ok_or_else(unplaced);
    }
    let all = all.get_or_init(|| leaves(ty.record()));
    let suffix = format!(".{path}");
    let ending: Vec<&Leaf> = all.iter().filter(|leaf| leaf.path().ends_with(&suffix)).collect();
    match ending[..] {
        [only] => only.range().ok_or_else(unplaced),
        [] => Err(BudgetError::UnknownMember {
            type_name: ty.name().to_owned(),
            member: member(),
            nearest: names::nearest(path, all.iter().map(Leaf::path)),
        }),
        _ => Err(BudgetError::AmbiguousMember {
            member: member(),
            paths: ending.iter().map(|leaf| leaf.path().to_owned()).collect(),
        }),
    }
}
