//! Breaches, caveats and errors in words.

use slabfit_layout::Bits;
use slabfit_layout::budget::{AbiBreak, Breach, BudgetError, Caveat, Violation};
use slabfit_layout::diff::{ChangeKind, NamedRecord};

use crate::nearest;
use crate::render::text::{amount, bytes_and_bits, counted, grouped, listed};
use crate::report::conventions;

/// A longer list ends in a count of the rest.
const MAX_NAMED: usize = 5;
const DESCRIBE_ALL: &str =
    "Build both with -fstandalone-debug (clang) or -femit-class-debug-always (gcc)";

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
        Violation::Abi(found) => abi_break(found),
        other => format!("{other:?}"),
    }
}

fn blame(culprits: &[(String, ChangeKind)]) -> String {
    let each = culprits.iter().map(|(path, kind)| match kind {
        ChangeKind::Added => format!("{path} is new"),
        _ => format!("{path} grew"),
    });
    if culprits.is_empty() { String::new() } else { format!(": {}", few(each.collect())) }
}

fn few(mut items: Vec<String>) -> String {
    if items.len() > MAX_NAMED {
        let rest = items.drain(MAX_NAMED - 1..).count();
        items.push(format!("{} more", grouped(rest as u64)));
    }
    listed(&items)
}

pub(super) fn few_names(types: &[NamedRecord]) -> String {
    few(types.iter().map(|ty| ty.name().to_owned()).collect())
}

pub(super) fn vanished(types: &[NamedRecord]) -> String {
    format!(
        "the input no longer has {}, and growth under a new name would go unseen. Take the \
         snapshot again",
        few_names(types)
    )
}

pub(super) fn declared_classes(names: &[String]) -> String {
    format!(
        "the baseline only declares {}, which exported functions reach, so no change to members or \
         virtual methods there is seen. {DESCRIBE_ALL}, or check the headers",
        few(names.to_vec())
    )
}

fn abi_break(found: &AbiBreak) -> String {
    let pushing = |followers: &[String]| match followers {
        [] => String::new(),
        _ => format!(", and with it {}", few(followers.to_vec())),
    };
    match found {
        AbiBreak::Gone => "is gone".to_owned(),
        AbiBreak::Resized { old_size, new_size, .. } => {
            format!("went from {} to {}", grouped(*old_size), counted(*new_size, "byte"))
        }
        AbiBreak::Redefined { old_type, new_type, .. } if old_type == new_type => {
            format!("passes `{new_type}` by value, which has changed")
        }
        AbiBreak::Redefined { old_type, new_type, .. } => {
            format!("was `{old_type}` and is now `{new_type}`")
        }
        AbiBreak::MemberRemoved { member, .. } => format!("lost its member {member}"),
        AbiBreak::MemberMoved { member, from: None, to: None, .. } => {
            format!("moved {member}, which is virtual")
        }
        AbiBreak::MemberMoved { member, from, to, followers, .. } => {
            let offset = |bits: &Option<Bits>| bits.map_or("?".to_owned(), bytes_and_bits);
            let (from, to) = (offset(from), offset(to));
            format!("moved {member} from offset {from} to {to}{}", pushing(followers))
        }
        AbiBreak::MemberRetyped { member, old_type, new_type, inside, .. } => match inside {
            None => format!("changed the type of {member} from `{old_type}` to `{new_type}`"),
            Some(whole) if old_type == new_type => {
                format!(
                    "changed the type of {member}: in `{whole}`, `{new_type}` is passed by value and has changed"
                )
            }
            Some(whole) => format!(
                "changed the type of {member}: in `{whole}`, `{old_type}` is now `{new_type}`"
            ),
        },
        AbiBreak::MemberResized { member, from, to, .. } => {
            format!("resized {member} from {} to {}", amount(*from), amount(*to))
        }
        AbiBreak::ElementsResized { member, old_size, new_size, .. } => {
            let (old, new) = (grouped(*old_size), counted(*new_size, "byte"));
            format!("moved the elements of {member}, which went from {old} to {new} each")
        }
        AbiBreak::EnumeratorRemoved { enumerator, .. } => {
            format!("lost its enumerator {enumerator}")
        }
        AbiBreak::Renumbered { enumerator, from, to, followers, .. } => {
            format!("renumbered {enumerator} from {from} to {to}{}", pushing(followers))
        }
        AbiBreak::Realigned { from, to, .. } => format!("went from an alignment of {from} to {to}"),
        AbiBreak::TailTaken { member, array: Some(array), .. } => {
            format!("put {member} after {array}, an array that may run on past its length")
        }
        AbiBreak::TailTaken { member, .. } => {
            format!("put {member} at its end, where a derived class has members")
        }
        AbiBreak::PassedByValue { function, member, .. } => {
            let change =
                member.as_ref().map_or("changed inside".to_owned(), |it| format!("gained {it}"));
            format!("{change}, and {function} passes it by value")
        }
        AbiBreak::Convention(change) => conventions::described(change),
        other => format!("{other:?}"),
    }
}

/// For JSON: the kind of a break of the ABI, and the member or enumerator that it is about.
pub(super) fn abi_change_and_member(violation: &Violation) -> (Option<&'static str>, Option<&str>) {
    let Violation::Abi(found) = violation else { return (None, None) };
    let change = match found {
        AbiBreak::Gone => "gone",
        AbiBreak::Resized { .. }
        | AbiBreak::MemberResized { .. }
        | AbiBreak::ElementsResized { .. } => "resized",
        AbiBreak::Redefined { .. } | AbiBreak::MemberRetyped { .. } => "retyped",
        AbiBreak::MemberRemoved { .. } | AbiBreak::EnumeratorRemoved { .. } => "removed",
        AbiBreak::MemberMoved { .. } => "moved",
        AbiBreak::Renumbered { .. } => "renumbered",
        AbiBreak::Realigned { .. } => "realigned",
        AbiBreak::TailTaken { .. } => "tail",
        AbiBreak::PassedByValue { .. } => "passing",
        AbiBreak::Convention(change) => conventions::kind(change),
        _ => return (None, None),
    };
    (Some(change), found.part())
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
        Caveat::UnknownTail { type_name, .. } => format!(
            "{type_name} ends in a flexible array, and is within its max_bytes with that empty. Give \
             its length in bytes as `tail`"
        ),
        Caveat::UnseenRecords { type_names, .. } => format!(
            "{} could not be compared: a callback or a method there passes a struct by value that \
             one input does not define. Have that struct in both, or exempt the member with `abi_exempt`",
            few(type_names.iter().map(|&name| name.to_owned()).collect())
        ),
        Caveat::UndescribedClasses { class_names, .. } => format!(
            "{} could not be compared: held by value or inherited, but only declared in an \
             input. {DESCRIBE_ALL}, or name a class of another library in `abi_exempt`",
            few(class_names.iter().map(|&name| name.to_owned()).collect())
        ),
        Caveat::NoConventions => conventions::NOT_RECORDED.to_owned(),
        Caveat::NoDeclarations => "a snapshot in format 1 has no enums or typedefs, so the check cannot \
            compare enumerators (but for those of a member's enum without a tag), nor a callback or \
            other type that is named by a typedef behind a pointer. Take the snapshot again"
            .to_owned(),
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
