//! The part of a diff that is about enums and typedefs.

use slabfit_layout::diff::{Declaration, DeclarationChange, Diff, EnumeratorChange};

use super::report::SHORTEST_RUN;
use crate::render::text::{counted, grouped};
use crate::render::{Column, Document, Table, Tone};
use crate::report::conventions;

/// Nothing, if they are as they were.
pub(super) fn summary(diff: &Diff) -> Vec<String> {
    let counts = [diff.changed_enums().len(), diff.added_enums().len(), diff.removed_enums().len()];
    let [changed, added, removed] = counts.map(|count| count as u64);
    let mut lines = Vec::new();
    if changed + added + removed > 0 {
        let (changed, added, removed) =
            (counted(changed, "enum"), grouped(added), grouped(removed));
        lines.push(format!("{changed} changed, {added} added and {removed} removed."));
    }
    if let typedefs @ 1.. = diff.changed_typedefs().len() as u64 {
        lines.push(format!("{} changed.", counted(typedefs, "typedef")));
    }
    lines
}

pub(super) fn write(document: &mut Document, diff: &Diff) {
    diff.changed_enums().iter().for_each(|change| write_enum(document, change));
    let lists = [("Enums added", diff.added_enums()), ("Enums removed", diff.removed_enums())];
    for (title, enums) in lists.into_iter().filter(|(_, enums)| !enums.is_empty()) {
        let mut table = Table::new(vec![Column::code("Enum"), Column::number("Enumerators")]);
        for each in enums {
            let count = each.enumerators().unwrap_or_default().len() as u64;
            table.row(vec![each.name().to_owned(), grouped(count)]);
        }
        document.title(title);
        document.table(table);
    }
    if !diff.changed_typedefs().is_empty() {
        let mut table = Table::new(["Typedef", "Old", "New"].map(Column::code).into());
        for change in diff.changed_typedefs() {
            let [old, new] = [change.before(), change.after()].map(meaning);
            table.row(vec![change.after().name().to_owned(), old, new]);
        }
        document.title("Typedefs changed");
        document.table(table);
        for change in diff.changed_typedefs() {
            for convention in change.conventions().iter().map(conventions::described) {
                document.line(format!("{} {convention}.", change.after().name()));
            }
        }
    }
}

pub(super) fn meaning(typedef: &Declaration) -> String {
    typedef.aliased().map(ToString::to_string).unwrap_or_default()
}

pub(super) fn change_name(change: &EnumeratorChange) -> &'static str {
    match (change.before(), change.after()) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "renumbered",
    }
}

fn write_enum(document: &mut Document, change: &DeclarationChange) {
    let name = change.after().name();
    document.title(match change.before().size().zip(change.after().size()) {
        Some((old, new)) if old != new => format!("enum {name}: {old} to {new} bytes"),
        _ => format!("enum {name}"),
    });
    let enumerators = change.enumerators();
    let columns = vec![Column::text("Change"), Column::code("Enumerator"), Column::number("Value")];
    let mut table = Table::new(columns);
    let row = |each: &EnumeratorChange, name: String| {
        let values = each.before().into_iter().chain(each.after()).map(|value| value.to_string());
        vec![change_name(each).to_owned(), name, values.collect::<Vec<_>>().join(" -> ")]
    };
    for run in enumerators.chunk_by(|a, b| a.shift().is_some() && a.shift() == b.shift()) {
        match run {
            [first, .., last] if run.len() >= SHORTEST_RUN => {
                let span = format!("{} .. {} ({} in all)", first.name(), last.name(), run.len());
                table.toned_row(Tone::Warning, row(first, span));
            }
            _ => {
                for each in run {
                    let tone = if each.before().is_some() { Tone::Warning } else { Tone::Plain };
                    table.toned_row(tone, row(each, each.name().to_owned()));
                }
            }
        }
    }
    if !enumerators.is_empty() {
        document.table(table);
    }
}
