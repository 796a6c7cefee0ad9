//! Breaches, caveats and errors in words.

use slabfit_layout::budget::{Breach, BudgetError, Caveat, Violation};
use slabfit_layout::diff::ChangeKind;

use crate::nearest;
use crate::render::text::{amount, counted, grouped, listed};

/// Of the members behind a type's growth, how many are named.
const MAX_CULPRITS: usize = 5;

pub(super) fn breach(breach: &Breach) -> String {
    format!("{} {}", breach.type_name(), violation(breach.violation()))
}

/// What was measured and what is allowed, for a rule that has a number.
pub(super) fn actual_and_limit(violation: &Violation) -> (Option<u64>, Option<u64>) {
    match *violation {
        Violation::Size { size, most, .. } => (Some(size), Some(most)),
        Violation::Padding { padding, most, .. } => (Some(padding.bytes_rounded_up()), Some(most)),
        Violation::CacheLines { lines, most, .. } => (Some(lines), Some(most)),
        Violation::ChunkBytes { chunk, most, .. } => (chunk, Some(most)),
        Violation::Growth { old_size, size, .. } => (Some(size), Some(old_size)),
        _ => (None, None),
    }
}

/// Goes after the name of the type.
fn violation(violation: &Violation) -> String {
    let over = |finding: String, most: &u64| format!("{finding}; the budget is {}", grouped(*most));
    let bytes = |size: &u64| counted(*size, "byte");
    match violation {
        Violation::Size { size, most, .. } => over(format!("is {}", bytes(size)), most),
        Violation::Padding { padding, reclaimable, most, .. } => {
            let hint = match *reclaimable {
                0 => String::new(),
                freed => format!(" (reordering frees {})", grouped(freed)),
            };
            over(format!("has {} of padding{hint}", amount(*padding)), most)
        }
        Violation::CacheLines { size, lines, line_size, most, .. } => {
            let lines = counted(*lines, "cache line");
            over(format!("is {}, which is {lines} of {line_size}", bytes(size)), most)
        }
        Violation::ChunkBytes { size, chunk, allocator, most, .. } => {
            let takes = match *chunk {
                Some(chunk) => format!("takes {}", grouped(chunk)),
                None => "fits no chunk".to_owned(),
            };
            over(format!("is {} and {takes} under {allocator}", bytes(size)), most)
        }
        Violation::Overlap { members: [a, b], offset, .. } => {
            format!("has {a} and {b} sharing bytes at offset {}", grouped(offset.bytes()))
        }
        Violation::Growth { old_size, size, culprits, .. } => {
            let [old, new] = [*old_size, *size].map(grouped);
            format!("grew from {old} to {new} bytes{}", blame(culprits))
        }
        other => format!("{other:?}"),
    }
}

fn blame(culprits: &[(String, ChangeKind)]) -> String {
    let each = culprits.iter().map(|(path, kind)| match kind {
        ChangeKind::Added => format!("{path} is new"),
        _ => format!("{path} grew"),
    });
    let mut names: Vec<String> = each.collect();
    if names.len() > MAX_CULPRITS {
        let rest = names.drain(MAX_CULPRITS - 1..).count();
        names.push(format!("{rest} more"));
    }
    if names.is_empty() { String::new() } else { format!(": {}", listed(&names)) }
}

pub(super) fn caveat(caveat: &Caveat) -> String {
    match caveat {
        Caveat::UnknownPadding { type_name, unknown, .. } => format!(
            "{type_name} may be over its max_padding: the debug info does not say how {} of it are used",
            amount(*unknown)
        ),
        Caveat::PassedOver(miss) => {
            format!("{} The rule covers only the types that have every member.", error(miss))
        }
        other => format!("{other:?}"),
    }
}

pub(super) fn error(error: &BudgetError) -> String {
    match error {
        BudgetError::UnknownMember { type_name, member, nearest, .. } => {
            format!("{type_name} has no member `{member}`.{}", nearest::worded(nearest.as_ref()))
        }
        BudgetError::AmbiguousMember { member, paths, .. } => {
            format!("`{member}` is ambiguous among {}.", listed(paths))
        }
        _ => format!("the debug info does not say where `{}` is.", error.member()),
    }
}
