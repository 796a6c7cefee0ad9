//! A record in its best order, and the moves that lead there.

use slabfit_layout::{BestOrder, Member, Record};

use super::printer::{Printer, Style, TooLong};
use super::{MAX_TEXT_BYTES, plural, printable};

/// The text of `-R`, after that of each step if `shows_steps`.
pub(crate) fn reorganized(
    record: &Record,
    order: Option<&BestOrder>,
    name: &str,
    style: Style,
    shows_steps: bool,
) -> Result<String, TooLong> {
    let Some(order) = order.filter(|order| order.record().size() < record.size()) else {
        return Ok(Printer::print(record, name, style)? + ";");
    };
    let mut text = if shows_steps { steps(record, order, name, style)? } else { String::new() };
    let best = order.record();
    let bytes = record.size() - best.size();
    text += &format!(
        "{};   /* saved {bytes} byte{}",
        Printer::print(best, name, style)?,
        plural(bytes)
    );
    let lines = |record: &Record| record.size().div_ceil(style.cacheline);
    if let saved @ 1.. = lines(record) - lines(best) {
        text += &format!(" and {saved} cacheline{}", plural(saved));
    }
    Ok(text + "! */")
}

fn label(member: &Member) -> String {
    printable(&member.name().map_or_else(|| member.ty().to_string(), str::to_owned)).into_owned()
}

/// The moves inside members come first, as one step, and then one for each member that moves.
fn steps(record: &Record, order: &BestOrder, name: &str, style: Style) -> Result<String, TooLong> {
    let members = order.record().members();
    let declared = order.order_within(&[]).unwrap_or_default();
    // The members by their final position, in the order that they have after each step.
    let mut current: Vec<usize> = (0..members.len()).collect();
    current.sort_by_key(|&position| declared.get(position));
    let mut text = String::new();
    let mut show = |comment: String, current: &[usize]| {
        text += &format!("/* {comment} */\n");
        if let Ok(step) =
            record.with_members(current.iter().map(|&at| members[at].clone()).collect())
        {
            text += &format!("{}\n\n", Printer::print(&step, name, style)?);
        }
        if text.len() > MAX_TEXT_BYTES { Err(TooLong) } else { Ok(()) }
    };
    let mut inside: Vec<usize> =
        order.moved().iter().filter(|path| path.len() > 1).map(|path| path[0]).collect();
    inside.dedup();
    if !inside.is_empty() {
        let labels: Vec<String> =
            inside.iter().map(|&at| format!("'{}'", label(&members[at]))).collect();
        show(format!("Moving members inside {}", labels.join(" and ")), &current)?;
    }
    for path in order.moved().iter().filter(|path| path.len() == 1) {
        let place = |current: &[usize], index: usize| match index.checked_sub(1) {
            Some(before) => format!("after '{}'", label(&members[current[before]])),
            None => "the start".to_owned(),
        };
        let from = current.iter().position(|&at| at == path[0]).unwrap_or_default();
        let old_place = place(&current, from);
        current.remove(from);
        let to = current.iter().position(|&at| at + 1 == path[0]).map_or(0, |before| before + 1);
        current.insert(to, path[0]);
        show(
            format!(
                "Moving '{}' from {old_place} to {}",
                label(&members[path[0]]),
                place(&current, to)
            ),
            &current,
        )?;
    }
    Ok(text + "/* Final reorganized struct: */\n")
}
