//! Unions and enums: the arms' sizes, and the arms side by side.

use std::cmp::Reverse;

use slabfit_layout::{Arm, Bits, Field, Overlay, RecordKind};

use super::{Subject, label, total};
use crate::render::text::{amount, bytes_and_bits, counted, grouped, listed};
use crate::render::{Column, Document, Table, Tone};

const ARMS_PER_TABLE: usize = 4;
/// The largest arms are the ones worth shrinking.
const MAX_ARMS_SIDE_BY_SIDE: usize = 12;
const MAX_NAMES_LISTED: usize = 4;

pub(super) fn write(subject: &Subject<'_>, document: &mut Document) {
    let is_detailed = |overlay: &&Overlay<'_>| subject.options.expand || !overlay.is_in_other_type;
    let (detailed, brief): (Vec<_>, Vec<_>) =
        without_groups(&subject.overlays).partition(is_detailed);
    for overlay in detailed {
        let is_enum = overlay.record.kind() == RecordKind::Enum;
        let is_subject = std::ptr::eq(overlay.record, subject.record());
        document.heading(match (is_enum, is_subject) {
            (true, _) => "Variants".to_owned(),
            (false, true) => "Arms".to_owned(),
            (false, false) => {
                format!("Union {} at offset {}", name(overlay), bytes_and_bits(overlay.offset))
            }
        });
        // An enum's summary is in the verdict.
        if !is_enum {
            document.line(summary(overlay));
        }
        document.table(arms(overlay));
        if !is_enum || overlay.arms.len() <= ARMS_PER_TABLE {
            write_side_by_side(overlay, document);
        }
    }
    if !brief.is_empty() {
        document.heading("Unions inside other types (--expand shows their arms)");
        document.table(overview(&brief));
    }
    if subject.has_more_overlays {
        document.line(format!("Only the first {} unions are shown.", subject.overlays.len()));
    }
}

/// A `struct_group` is a union only in form, and its named twin repeats the unions inside it.
fn without_groups<'a, 'b>(overlays: &'a [Overlay<'b>]) -> impl Iterator<Item = &'a Overlay<'b>> {
    let twin = |overlay: &Overlay<'_>| {
        let name = overlay.record.struct_group()?.name();
        Some(format!("{}.{name}.", overlay.path).trim_start_matches('.').to_owned())
    };
    let twins: Vec<String> = overlays.iter().filter_map(twin).collect();
    overlays.iter().filter(move |overlay| {
        let path = format!("{}.", overlay.path);
        overlay.record.struct_group().is_none() && !twins.iter().any(|twin| path.starts_with(twin))
    })
}

fn name(overlay: &Overlay<'_>) -> String {
    let first_arm = overlay.arms.first().map(arm_name).unwrap_or_default();
    if overlay.path.is_empty() { format!("{{{first_arm}, ...}}") } else { overlay.path.clone() }
}

fn arm_name(arm: &Arm<'_>) -> String {
    match (arm.member.name(), &arm.fields[..]) {
        (None, [first, ..]) => format!("{{{}, ...}}", first.path),
        _ => label(arm.member).into_owned(),
    }
}

fn largest(overlay: &Overlay<'_>) -> Vec<String> {
    let mut names: Vec<String> =
        overlay.arms.iter().filter(|arm| arm.sets_size).map(arm_name).collect();
    if names.len() > MAX_NAMES_LISTED {
        let others = names.len() - (MAX_NAMES_LISTED - 1);
        names.splice(MAX_NAMES_LISTED - 1.., [format!("{others} others")]);
    }
    names
}

/// Which arm sets the size and, for an enum, where the tag is.
pub(super) fn summary(overlay: &Overlay<'_>) -> String {
    let names = largest(overlay);
    let size = counted(overlay.record.size(), "byte");
    let smaller = overlay.arms.iter().filter(|arm| !arm.sets_size).filter_map(Arm::size).max();
    let smaller = smaller.filter(|&bytes| bytes > 0);
    let next = smaller
        .map(|bytes| format!("; the next largest needs {}", grouped(bytes)))
        .unwrap_or_default();
    if overlay.record.kind() != RecordKind::Enum {
        return match names.len() {
            0 => format!("{size}. The debug info does not describe its arms."),
            _ => format!("{size}, set by {}{next}.", listed(&names)),
        };
    }
    let needs = overlay.arms.iter().filter_map(Arm::size).max().unwrap_or(0);
    let tag = overlay
        .tag()
        .map(|tag| format!("{} at offset {}", amount(tag.size()), bytes_and_bits(tag.start())));
    let tag = match (tag, overlay.niche()) {
        (Some(tag), Some(field)) => format!("The tag is a niche in {}: {tag}", field.path),
        (Some(tag), None) => format!("The tag takes {tag}"),
        (None, _) => "It needs no tag".to_owned(),
    };
    match names.len() {
        0 => "It has no variants.".to_owned(),
        _ => format!(
            "Largest variant: {}, at {}{next}. {tag}.",
            listed(&names),
            counted(needs, "byte")
        ),
    }
}

fn arms(overlay: &Overlay<'_>) -> Table {
    let is_enum = overlay.record.kind() == RecordKind::Enum;
    let (first, notes) = (if is_enum { "Variant" } else { "Arm" }, Some(Column::text("Notes")));
    let mut table = Table::of_numbers(first, &["Size", "Members", "Holes", "Slack"], notes);
    for arm in &overlay.arms {
        let tag = arm.member.discriminant().map(|value| format!("tag {value}"));
        let notes: Vec<String> =
            tag.into_iter().chain(arm.sets_size.then(|| "sets the size".to_owned())).collect();
        let cells = vec![
            arm_name(arm),
            arm.size().map_or("?".to_owned(), grouped),
            grouped(arm.fields.len() as u64),
            bytes_and_bits(total(&arm.holes)),
            arm.slack.map_or("?".to_owned(), bytes_and_bits),
            notes.join(", "),
        ];
        table.toned_row(if arm.sets_size { Tone::Warning } else { Tone::Plain }, cells);
    }
    table
}

fn write_side_by_side(overlay: &Overlay<'_>, document: &mut Document) {
    let mut arms: Vec<&Arm<'_>> =
        overlay.arms.iter().filter(|arm| !arm.fields.is_empty()).collect();
    if arms.len() < 2 {
        return;
    }
    let is_whole =
        |arm: &&Arm<'_>| matches!(&arm.fields[..], [only] if only.range.start() == overlay.offset);
    if arms.iter().all(is_whole) {
        let start = bytes_and_bits(overlay.offset);
        return document.line(format!(
            "Each arm is one member at offset {start}, so any two share the bytes of the smaller."
        ));
    }
    let hidden = arms.len().saturating_sub(MAX_ARMS_SIDE_BY_SIDE);
    if hidden > 0 {
        arms.sort_by_key(|arm| (is_whole(arm), Reverse(arm.size())));
        arms.truncate(MAX_ARMS_SIDE_BY_SIDE);
    }
    // The same rows in every table, so that arms in different tables can be compared too.
    let mut starts: Vec<Bits> =
        arms.iter().flat_map(|arm| &arm.fields).map(|field| field.range.start()).collect();
    starts.sort_unstable();
    starts.dedup();
    let per_table = arms.len().div_ceil(arms.len().div_ceil(ARMS_PER_TABLE));
    for group in arms.chunks(per_table) {
        let headings = group.iter().map(|arm| Column::code(arm_name(arm)));
        let mut table =
            Table::new([Column::number("Offset")].into_iter().chain(headings).collect());
        for &start in &starts {
            let cells: Vec<String> = group.iter().map(|arm| cell(arm, start)).collect();
            if cells.iter().any(|cell| !cell.is_empty()) {
                table.row([bytes_and_bits(start)].into_iter().chain(cells).collect());
            }
        }
        document.table(table);
    }
    let mut legend =
        "Members on one row share bytes; ^ marks one that continues from above.".to_owned();
    if hidden > 0 {
        legend += &format!(
            " This leaves out {}; --format json has every pair.",
            counted(hidden as u64, "smaller arm")
        );
    }
    document.line(legend);
}

/// What the arm has at `offset`. There are several members where it holds a union of its own.
fn cell(arm: &Arm<'_>, offset: Bits) -> String {
    let prefix = arm.member.name().map(|name| format!("{name}.")).unwrap_or_default();
    let short = |field: &Field| field.path.strip_prefix(&prefix).unwrap_or(&field.path).to_owned();
    let [first, end] = [Bits::ZERO, Bits::new(1)]
        .map(|extra| arm.fields.partition_point(|field| field.range.start() < offset + extra));
    let mut names: Vec<String> =
        arm.fields[first..end].iter().take(MAX_NAMES_LISTED + 1).map(short).collect();
    if names.len() > MAX_NAMES_LISTED {
        names[MAX_NAMES_LISTED] = "...".to_owned();
    }
    if !names.is_empty() {
        return names.join(" / ");
    }
    /// In an arm with no union inside, only the nearest field can reach this far.
    const LOOK_BACK: usize = 256;
    let mut earlier = arm.fields[..first].iter().rev().take(LOOK_BACK);
    earlier
        .find(|field| field.range.end() > offset)
        .map(|field| format!("^{}", short(field)))
        .unwrap_or_default()
}

fn overview(overlays: &[&Overlay<'_>]) -> Table {
    let mut columns = Vec::from(["Offset", "Size", "Arms"].map(Column::number));
    columns.extend([Column::code("Union"), Column::code("Size set by")]);
    let mut table = Table::new(columns);
    for overlay in overlays {
        table.row(vec![
            bytes_and_bits(overlay.offset),
            grouped(overlay.record.size()),
            grouped(overlay.arms.len() as u64),
            name(overlay),
            largest(overlay).join(", "),
        ]);
    }
    table
}
