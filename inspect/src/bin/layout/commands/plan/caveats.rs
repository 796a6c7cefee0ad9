//! Words for what a plan's figures assume, and for what its steps risk.

use slabfit_layout::edit::{Caution, Caveat, Order, Outcome, Stage};
use slabfit_layout::{Allocator, Hold, HoldReason};

use crate::allocators::UNKNOWN_TAIL;
use crate::render::text::{counted, listed};

pub(super) const OVERLAP_WARNING: &str = "It is unsafe to test one of these members to learn the \
    variant: another arm may have written its bytes.";
const MAX_HOLDS_NAMED: usize = 6;

/// Those about prices are left out unless `is_priced`.
pub(super) fn worded(outcome: &Outcome, allocators: &[Allocator], is_priced: bool) -> Vec<String> {
    let word = |caveat| match caveat {
        Caveat::Estimate(doubt) => Some(format!("These sizes are estimates: {doubt}.")),
        Caveat::EnumEstimate => Some(
            "These sizes are estimates: they depend on whether the tag fits in a niche, or on \
             attributes, and debug info describes neither."
                .to_owned(),
        ),
        Caveat::NotProvedMinimal => {
            Some("A best size is the smallest found, and is not proved minimal.".to_owned())
        }
        Caveat::OrderedByCompiler => Some(
            "These sizes assume that rustc picks the order, with no repr attribute.".to_owned(),
        ),
        Caveat::InitialisationOrder => Some(
            "Reordering changes the order in which members are initialised and destroyed. Check \
             the constructors and the destructor."
                .to_owned(),
        ),
        Caveat::UnknownTail if is_priced => Some(UNKNOWN_TAIL.to_owned()),
        Caveat::Underaligned { allocator, given, needed } if is_priced => Some(format!(
            "{allocator} aligns to {given} bytes and the type needs {needed}, so an aligned \
             allocation costs more than is shown."
        )),
        _ => None,
    };
    outcome.caveats(allocators).into_iter().filter_map(word).chain(held(outcome)).collect()
}

/// What the careful order forgoes, if anything.
fn held(outcome: &Outcome) -> Option<String> {
    let last = outcome.last();
    if outcome.order() != Order::Careful || last.priced_size() <= last.best_size() {
        return None;
    }
    let holds = last.holds();
    let mut names: Vec<String> = holds.iter().take(MAX_HOLDS_NAMED).map(hold).collect();
    if holds.len() > names.len() {
        names.push(format!("{} more", holds.len() - names.len()));
    }
    Some(format!(
        "No member moves across {}. Ignoring that would save {} more: --order smallest.",
        listed(&names),
        counted(last.priced_size() - last.best_size(), "byte")
    ))
}

fn hold(hold: &Hold) -> String {
    let reason = match hold.reason() {
        HoldReason::Aligned(bytes) => format!("aligned to {bytes}"),
        HoldReason::Group => "a struct_group".to_owned(),
        HoldReason::Marker => "a marker".to_owned(),
        HoldReason::CastTarget => "first, and may be cast to".to_owned(),
        other => other.name().replace('_', " "),
    };
    format!("{} ({reason})", hold.path())
}

pub(super) fn cautions(stage: &Stage) -> impl Iterator<Item = String> {
    stage.cautions().iter().filter_map(|caution| match caution {
        Caution::SignedBit(member) => {
            Some(format!("{member} is signed, so one bit holds 0 or -1. Retype it as unsigned."))
        }
        _ => None,
    })
}
