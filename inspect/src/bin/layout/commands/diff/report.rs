//! A diff for a review comment or an email: what changed, and then why, type by type.

use std::path::Path;

use slabfit_layout::diff::{ChangeKind, Diff, Leaf, MemberChange, NamedRecord, TypeChange};
use slabfit_layout::{Bits, Fit};

use super::{Setting, declarations, new_overlaps};
use crate::render::text::{bytes_and_bits, counted, grouped, listed, signed};
use crate::render::{Column, Document, Table, Tone};
use crate::report::conventions;

/// Neighbours that were only pushed along take one row, once there are this many.
pub(super) const SHORTEST_RUN: usize = 3;
const MAX_OVERLAP_ROWS: usize = 40;
const UNKNOWN_COST: &str = "It ends in a flexible array, so its cost under an allocator is not \
    known. --tail BYTES gives the array's length.";

pub(super) fn document(diff: &Diff, inputs: [&Path; 2], setting: &Setting) -> Document {
    let [old, new] = inputs.map(Path::display);
    let mut document = Document::new(format!("From {old} to {new}"));
    document.input(old);
    document.input(new);
    if setting.is_incomplete {
        document.line("Part of an input could not be read, so types may be missing from one side.");
    }
    if diff.is_empty() {
        document.summary(vec![match diff.unchanged_count() {
            0 => "No differences.".to_owned(),
            count => format!("No differences in {}.", counted(count, "type")),
        }]);
        return document;
    }
    let mut totals = vec![format!(
        "{} changed, {} added, {} removed and {} unchanged.",
        counted(diff.changed().len() as u64, "type"),
        grouped(diff.added().len() as u64),
        grouped(diff.removed().len() as u64),
        grouped(diff.unchanged_count())
    )];
    totals.extend(declarations::summary(diff));
    document.summary(totals);
    document.lines(setting.mismatches.clone());
    document.figure(super::picture::sizes(diff.changed(), setting));
    if diff.changed().len() > 1 {
        document.table(summary(diff.changed(), setting));
    }
    for change in diff.changed() {
        write_change(&mut document, change, setting);
        document.figure(super::picture::maps(change, diff.changed().len()));
    }
    for (title, definitions) in [("Added", diff.added()), ("Removed", diff.removed())] {
        if !definitions.is_empty() {
            document.title(title);
            document.table(sizes(definitions));
        }
    }
    declarations::write(&mut document, diff);
    document
}

fn tone(growth: i128) -> Tone {
    match growth {
        0 => Tone::Plain,
        1.. => Tone::Warning,
        _ => Tone::Good,
    }
}

fn summary(changes: &[TypeChange], setting: &Setting) -> Table {
    let mut columns = vec![Column::code("Type")];
    columns.extend(["Old", "New", "Change"].map(Column::number));
    columns.push(Column::text("Note"));
    let mut table = Table::new(columns);
    for change in changes {
        let crossings = setting.crossings(change);
        let names: Vec<String> =
            crossings.iter().map(|(fit, _)| fit.allocator().to_string()).collect();
        let mut notes = Vec::new();
        if let Some((old, new)) = crossings.first() {
            let verb = if new.cost() > old.cost() { "dearer" } else { "cheaper" };
            notes.push(format!("{verb} under {}", listed(&names)));
        }
        if change.growth() != 0 && setting.lacks_tail(change) {
            notes.push("flexible tail".to_owned());
        }
        if !change.new_overlaps(1).is_empty() {
            notes.push("members newly overlap".to_owned());
        }
        let [old, new] =
            [change.before(), change.after()].map(|each| grouped(each.record().size()));
        let cells =
            vec![change.name().to_owned(), old, new, signed(change.growth()), notes.join("; ")];
        table.toned_row(tone(change.growth()), cells);
    }
    table
}

fn sizes(definitions: &[NamedRecord]) -> Table {
    let mut table = Table::new(vec![Column::code("Type"), Column::number("Size")]);
    for definition in definitions {
        table.row(vec![definition.name().to_owned(), grouped(definition.record().size())]);
    }
    table
}

fn write_change(document: &mut Document, change: &TypeChange, setting: &Setting) {
    let (name, old, new) = (change.name(), change.before().record(), change.after().record());
    document.title(match change.growth() {
        0 => format!("{name}: still {}", counted(new.size(), "byte")),
        growth => format!(
            "{name}: {} to {} bytes ({})",
            grouped(old.size()),
            grouped(new.size()),
            signed(growth)
        ),
    });
    let members = change.members();
    if change.growth() != 0 || members.iter().any(|member| member.kind() != ChangeKind::Unchanged) {
        document.table(member_table(change, &members));
    }
    let mut lines: Vec<String> = members.iter().filter_map(cause).collect();
    lines.extend(
        change.align_change().map(|(old, new)| format!("Its alignment goes from {old} to {new}.")),
    );
    lines.extend(
        change.conventions().iter().map(|it| format!("It {}.", conventions::described(it))),
    );
    lines.extend(setting.crossings(change).iter().map(|(old, new)| crossing(old, new)));
    if change.growth() != 0 && setting.lacks_tail(change) {
        lines.push(UNKNOWN_COST.to_owned());
    }
    document.lines(lines);

    let (overlaps, has_more) = new_overlaps(change);
    let rows: Vec<_> = overlaps.chunk_by(|a, b| a.0 == b.0).collect();
    if !rows.is_empty() {
        let mut table =
            Table::new(vec![Column::code("Member"), Column::code("Now shares bytes with")]);
        for pairs in rows.iter().take(MAX_OVERLAP_ROWS) {
            let others: Vec<&str> = pairs.iter().map(|(_, other)| *other).collect();
            table.toned_row(Tone::Warning, vec![pairs[0].0.to_owned(), others.join(", ")]);
        }
        if has_more || rows.len() > MAX_OVERLAP_ROWS {
            table.toned_row(Tone::Quiet, vec!["(more in --format json)".to_owned()]);
        }
        document.table(table);
    }
}

fn member_table(change: &TypeChange, members: &[MemberChange]) -> Table {
    let mut columns = vec![Column::text("Change"), Column::code("Member"), Column::code("Type")];
    columns.extend(["Offset", "Size", "Bytes"].map(Column::number));
    let mut table = Table::new(columns);
    let is_pushed = |member: &MemberChange| {
        let is_same_path = member.before().is_some_and(|old| old.path() == member.latest().path());
        label(member) == ChangeKind::Moved.name() && is_same_path
    };
    for run in
        members.chunk_by(|a, b| is_pushed(a) && is_pushed(b) && a.shift_bits() == b.shift_bits())
    {
        if let [first, .., last] = run
            && run.len() >= SHORTEST_RUN
        {
            let span = format!("{} .. {}", first.latest().path(), last.latest().path());
            let count = format!("({})", counted(run.len() as u64, "member"));
            let offset = both(first, |leaf| position(leaf.offset()));
            table.toned_row(Tone::Quiet, vec!["moved".to_owned(), span, count, offset]);
            continue;
        }
        for member in run.iter().filter(|member| member.kind() != ChangeKind::Unchanged) {
            let growth = member.own_growth_bits();
            let kind = member.kind();
            let cells = vec![
                label(member).to_owned(),
                both(member, |leaf| leaf.path().to_owned()),
                match kind {
                    ChangeKind::Moved => member.latest().member().ty().to_string(),
                    _ => both(member, |leaf| leaf.member().ty().to_string()),
                },
                both(member, |leaf| position(leaf.offset())),
                both(member, |leaf| {
                    leaf.member().size().map_or("?".to_owned(), |size| amount(size.get().into()))
                }),
                if growth == 0 { String::new() } else { signed_amount(growth) },
            ];
            table.toned_row(if is_pushed(member) { Tone::Quiet } else { tone(growth) }, cells);
        }
    }
    let is_known = [change.before(), change.after()]
        .iter()
        .all(|each| each.record().coverage().unknown().is_empty());
    let padding = if is_known { "padding" } else { "padding or unknown" };
    for (label, bits) in
        [("shared bytes", change.shared_growth_bits()), (padding, change.padding_growth_bits())]
    {
        if bits != 0 {
            let blank = String::new;
            table.toned_row(
                tone(bits),
                vec![label.to_owned(), blank(), blank(), blank(), blank(), signed_amount(bits)],
            );
        }
    }
    table
}

fn label(member: &MemberChange) -> &'static str {
    match member.kind() {
        ChangeKind::Moved if member.entered_union() => "entered union",
        ChangeKind::Moved if member.left_union() => "left union",
        kind => kind.name(),
    }
}

/// `old -> new`, or one of them if that is all there is to say.
fn both(member: &MemberChange, show: impl Fn(&Leaf) -> String) -> String {
    let mut sides: Vec<String> =
        member.before().into_iter().chain(member.after()).map(show).collect();
    sides.dedup();
    sides.join(" -> ")
}

fn position(offset: Option<Bits>) -> String {
    offset.map_or("?".to_owned(), bytes_and_bits)
}

/// Bytes where they are whole, and otherwise bits.
fn amount(bits: u128) -> String {
    if bits.is_multiple_of(8) { grouped(bits / 8) } else { counted(bits as u64, "bit") }
}

fn signed_amount(bits: i128) -> String {
    format!("{}{}", if bits < 0 { '-' } else { '+' }, amount(bits.unsigned_abs()))
}

fn cause(member: &MemberChange) -> Option<String> {
    let causes = Some(member.causes()).filter(|causes| !causes.is_empty())?;
    let each = causes.iter().map(|cause| {
        let verb = if cause.new_size() > cause.old_size() { "grew" } else { "shrank" };
        format!(
            "{} {verb} from {} to {}",
            cause.ty(),
            grouped(cause.old_size()),
            grouped(cause.new_size())
        )
    });
    Some(format!(
        "{}: {}.",
        member.latest().path(),
        each.collect::<Vec<_>>().join(", and inside it ")
    ))
}

fn crossing(old: &Fit, new: &Fit) -> String {
    let allocator = new.allocator();
    if new.chunks_per_block().is_some() {
        let [old, new] = [old, new].map(|fit| fit.cost().per_object());
        return format!("Under {allocator} an object costs {new:.1} bytes, from {old:.1}.");
    }
    let verb = if new.cost() > old.cost() { "rises" } else { "drops" };
    let [old, new] = [old, new].map(|fit| grouped(fit.usable_bytes()));
    format!("Under {allocator} it {verb} from the {old}-byte bucket to the {new}-byte bucket.")
}
