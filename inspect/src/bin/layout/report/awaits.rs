//! What a future holds at each await, which is what makes it large.

use std::cmp::Reverse;

use slabfit_layout::{Arm, Field};

use super::Subject;
use crate::render::text::grouped;
use crate::render::{Column, Document, Table, Tone};

const MAX_FIELDS_NAMED: usize = 8;

pub(super) fn write(subject: &Subject<'_>, document: &mut Document) {
    let awaits = subject.overlays.first().map(|own| own.awaits()).unwrap_or_default();
    if awaits.is_empty() {
        return;
    }
    let mut table = Table::new(vec![
        Column::number("Line"),
        Column::number("Size"),
        Column::code("Held across the await (bytes), largest first"),
    ]);
    for arm in awaits {
        let figure = |number: Option<u64>| number.map_or("?".to_owned(), grouped);
        let line = arm.member().line().map_or("?".to_owned(), |line| line.to_string());
        let tone = if arm.sets_size() { Tone::Warning } else { Tone::Plain };
        table.toned_row(tone, vec![line, figure(arm.size()), held(arm)]);
    }
    document.table(table);
}

fn held(arm: &Arm<'_>) -> String {
    let mut fields: Vec<&Field<'_>> = arm.fields().iter().collect();
    fields.sort_by_key(|field| Reverse(field.range().size()));
    let describe = |field: &&Field<'_>| {
        let bytes = grouped(field.range().size().bytes());
        match field.path().split_once('.').map_or(field.path(), |(_, name)| name) {
            "__awaitee" => format!("the awaited {} ({bytes})", field.ty()),
            // A temporary has only a number.
            name if name.starts_with("__") => format!("a {} ({bytes})", field.ty()),
            name if fields.iter().filter(|other| other.path() == field.path()).count() > 1 => {
                format!("{name} ({bytes}, stored twice)")
            }
            name => format!("{name} ({bytes})"),
        }
    };
    let mut names: Vec<String> = fields.iter().take(MAX_FIELDS_NAMED).map(describe).collect();
    if fields.len() > names.len() {
        names.push(format!("{} more", fields.len() - names.len()));
    }
    names.join(", ")
}
