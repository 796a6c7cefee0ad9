//! Says in a few words why a step saves what it does, or why it saves nothing.

use slabfit_layout::edit::{Price, Side, Stage};
use slabfit_layout::{Fit, RecordKind};

use super::priced::Prices;
use crate::render::text::{counted, grouped};

/// The note on one stage under one allocator.
pub(super) fn verdict(stages: &[Stage], number: usize, prices: &Prices) -> String {
    let stage = &stages[number];
    let (before, after) = match prices.around(number) {
        (_, Err(refusal)) => return refusal.to_string(),
        (Err(_), _) => return String::new(),
        (Ok(before), Ok(after)) if before.has_unknown_tail() || after.has_unknown_tail() => {
            return "depends on the length of the tail".to_owned();
        }
        (Ok(before), Ok(after)) => (before, after),
    };
    let saving = after.saving(before);
    if after.fit().cost() != before.fit().cost() {
        let is_outweighed = saving <= 0.0 && after.fit().cost() < before.fit().cost();
        let but = if is_outweighed { ", but the side struct takes the saving back" } else { "" };
        return format!("{}{but}", crossing(before.fit(), after.fit()));
    }
    if saving > 0.0 {
        return "only a side struct gets cheaper".to_owned();
    }
    let reason = why_alike(stages, number, before, after);
    match saving < 0.0 {
        true => format!("saves nothing, and the side struct costs more: {reason}"),
        false if is_growth(stage, before, after) => format!("costs nothing: {reason}"),
        false => format!("saves nothing: {reason}"),
    }
}

fn is_growth(stage: &Stage, before: &Price, after: &Price) -> bool {
    after.fit().size() >= before.fit().size() && stage.data_bits_change() > 0
}

fn crossing(before: &Fit, after: &Fit) -> String {
    match (before.chunks_per_block(), after.chunks_per_block()) {
        (Some(old), Some(new)) if before.block_bytes() == after.block_bytes() => {
            format!("{} chunks per block, from {}", grouped(new), grouped(old))
        }
        (_, Some(new)) => format!("{} chunks in a block of another size", grouped(new)),
        _ if after.cost() < before.cost() => {
            format!("crosses into the {}-byte bucket", grouped(after.usable_bytes()))
        }
        _ => format!("outgrows the {}-byte bucket", grouped(before.usable_bytes())),
    }
}

/// Why the planned type itself costs the same as before.
fn why_alike(stages: &[Stage], number: usize, before: &Price, after: &Price) -> String {
    if after.fit().size() != before.fit().size() {
        return match after.fit().chunks_per_block() {
            Some(chunks) => format!("the same {} chunks per block", grouped(chunks)),
            None => format!("the same {}-byte bucket", grouped(after.fit().usable_bytes())),
        };
    }
    let Some(previous) = number.checked_sub(1).map(|previous| &stages[previous]) else {
        let is_held = stages[0].priced_size() > stages[0].best_size();
        return if is_held { "no member moves" } else { "no order is smaller" }.to_owned();
    };
    let stage = &stages[number];
    let noun = if stage.declared().kind() == RecordKind::Enum { "variant" } else { "arm" };
    let arms =
        stage.unchanged_largest_arms().iter().map(|arm| format!("the {arm} {noun} sets the size"));
    let mut reasons: Vec<String> = arms.collect();
    let amount = bits_or_bytes(stage.data_bits_change().unsigned_abs() as u64);
    match stage.data_bits_change().signum() {
        -1 => reasons.push(format!("padding takes the {amount} freed")),
        1 => reasons.push(format!("padding has room for {amount} more")),
        _ => {}
    }
    let side_sizes = |stage: &Stage| stage.sides().iter().map(Side::size).collect::<Vec<_>>();
    if reasons.is_empty()
        && side_sizes(previous).len() == stage.sides().len()
        && side_sizes(previous) != side_sizes(stage)
    {
        reasons.push("the side struct stays in the same bucket".to_owned());
    }
    if reasons.is_empty() { "it frees no bytes".to_owned() } else { reasons.join(", and ") }
}

fn bits_or_bytes(bits: u64) -> String {
    if bits.is_multiple_of(8) { counted(bits / 8, "byte") } else { counted(bits, "bit") }
}
