//! What a future holds at each await, which is what makes it large.

use std::cmp::Reverse;

use slabfit_layout::{Arm, BitRange, Bits, Member, Record};

use super::Subject;
use crate::render::text::grouped;
use crate::render::{Column, Document, Table, Tone};

const MAX_FIELDS_NAMED: usize = 8;

pub(super) fn write(subject: &Subject<'_>, document: &mut Document) {
    let awaits = subject.overlays.first().map(|own| own.awaits()).unwrap_or_default();
    if awaits.is_empty() {
        return;
    }
    let tag = subject.overlays.first().and_then(|own| own.tag());
    let mut table = Table::new(vec![
        Column::number("Line"),
        Column::number("Size"),
        Column::code("Held across the await (bytes), largest first"),
    ]);
    for arm in awaits {
        let figure = |number: Option<u64>| number.map_or("?".to_owned(), grouped);
        let line = arm.member.line().map_or("?".to_owned(), |line| line.to_string());
        let tone = if arm.sets_size { Tone::Warning } else { Tone::Plain };
        table.toned_row(tone, vec![line, figure(arm.size()), held(arm, tag)]);
    }
    document.table(table);
}

/// The other copy of an argument. A future keeps one where it was passed, and one as a local if an
/// await holds it. A local that only shadows the argument has another type.
pub(super) fn twin<'a>(member: &Member, state: &'a Record) -> Option<&'a Member> {
    state.name().filter(|name| name.contains("::Suspend"))?;
    state.members().iter().find(|other| {
        !std::ptr::eq(*other, member)
            && other.offset().is_some()
            && other.name() == member.name()
            && other.size() == member.size()
            && other.ty().to_string() == member.ty().to_string()
    })
}

fn held(arm: &Arm<'_>, tag: Option<BitRange>) -> String {
    let Some(state) = arm.member.ty().record() else { return String::new() };
    let mut members: Vec<&Member> = state.members().iter().collect();
    members.sort_by_key(|member| member.offset());
    let mut entries: Vec<(u64, String)> =
        members.into_iter().filter_map(|member| entry(member, state)).collect();
    let undescribed = undescribed_bytes(arm, state, tag);
    if undescribed > 0 {
        entries.push((undescribed, format!("undescribed ({})", grouped(undescribed))));
    }
    entries.sort_by_key(|(bytes, _)| Reverse(*bytes));
    let more = entries.len().saturating_sub(MAX_FIELDS_NAMED);
    let named = entries.into_iter().take(MAX_FIELDS_NAMED).map(|(_, text)| text);
    named.chain((more > 0).then(|| format!("{more} more"))).collect::<Vec<_>>().join(", ")
}

/// A member's bytes and its description. The first of two copies stands for both.
fn entry(member: &Member, state: &Record) -> Option<(u64, String)> {
    let size = member.range()?.size().bytes();
    let bytes = grouped(size);
    Some(match (member.name().unwrap_or("__"), twin(member, state)) {
        ("__awaitee", _) => (size, format!("the awaited {} ({bytes})", member.ty())),
        // A temporary has only a number.
        (name, _) if name.starts_with("__") => (size, format!("a {} ({bytes})", member.ty())),
        (_, Some(twin)) if twin.offset() < member.offset() => return None,
        (name, Some(_)) => (size.saturating_mul(2), format!("{name} (2 x {bytes}, stored twice)")),
        (name, None) => (size, format!("{name} ({bytes})")),
    })
}

/// The bytes of a state that hold something to which debug info gives no place.
fn undescribed_bytes(arm: &Arm<'_>, state: &Record, tag: Option<BitRange>) -> u64 {
    let shared = |one: BitRange, other: BitRange| {
        one.end().min(other.end()).bytes().saturating_sub(one.start().max(other.start()).bytes())
    };
    let extent = BitRange::new(Bits::ZERO, Bits::from_bytes(arm.size().unwrap_or(state.size())));
    let tag = tag.filter(|tag| tag.overlaps(extent));
    let bytes = |&range: &BitRange| {
        shared(range, extent).saturating_sub(tag.map_or(0, |tag| shared(range, tag)))
    };
    state.coverage().unknown().iter().map(bytes).sum()
}
