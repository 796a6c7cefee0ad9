//! Words for what a plan's figures assume, and for what its steps risk.

use slabfit_layout::Allocator;
use slabfit_layout::edit::{Caution, Caveat, Order, Outcome, Stage};

use super::command::Emit;
use crate::allocators::UNKNOWN_TAIL;
use crate::render::text::counted;
use crate::report::verdict::held;

pub(super) const OVERLAP_WARNING: &str = "It is unsafe to test one of these members to learn the \
    variant: another arm may have written its bytes.";

/// Emitted source has no prices, and a patch keeps the order wherever it matters.
pub(super) fn worded(
    outcome: &Outcome,
    allocators: &[Allocator],
    emit: Option<Emit>,
) -> Vec<String> {
    let is_priced = emit.is_none();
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
        Caveat::InitialisationOrder if !matches!(emit, Some(Emit::Patch)) => Some(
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
    outcome.caveats(allocators).into_iter().filter_map(word).chain(forgone(outcome)).collect()
}

/// What the careful order forgoes, if anything.
fn forgone(outcome: &Outcome) -> Option<String> {
    let last = outcome.last();
    if outcome.order() != Order::Careful || last.priced_size() <= last.best_size() {
        return None;
    }
    let kept = match &last.holds()[..] {
        [] => "The bases keep their order".to_owned(),
        holds => format!("No member moves across {}", held(holds)),
    };
    Some(format!(
        "{kept}. Ignoring that (--ignore-intent) would save {} more.",
        counted(last.priced_size() - last.best_size(), "byte")
    ))
}

pub(super) fn cautions(stage: &Stage) -> impl Iterator<Item = String> {
    stage.cautions().iter().filter_map(|caution| match caution {
        Caution::SignedBit(member) => {
            Some(format!("{member} is signed, so one bit holds 0 or -1. Retype it as unsigned."))
        }
        _ => None,
    })
}
