//! What `--baseline` adds: the types that grew, and under which holder.

use slabfit_heap::{Growth, TypeGrowth};

use crate::render::text::{grouped, signed};
use crate::render::{Column, Document, Table, Tone};

pub(super) fn write(document: &mut Document, growth: &Growth, top: usize) {
    document.heading("Since the baseline");
    let mut lines = vec![format!(
        "Live chunks went from {} to {} bytes ({}).",
        grouped(growth.chunk_bytes.before),
        grouped(growth.chunk_bytes.after),
        signed(growth.chunk_bytes.growth()),
    )];
    if growth.baseline_incomplete {
        lines.push("The baseline is incomplete, so growth may only be what it missed.".to_owned());
    }
    document.summary(lines);
    if growth.types.is_empty() && growth.untyped_bytes.growth() == 0 {
        return document.line("No type has changed.");
    }

    let mut rows: Vec<&TypeGrowth> = growth.types.iter().collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.chunk_bytes.growth().abs()));
    let rest = rows.split_off(top.min(rows.len()));
    rows.sort_by_key(|row| std::cmp::Reverse(row.chunk_bytes.growth()));
    let mut table = Table::of_numbers(
        "Type",
        &["Bytes", "Objects", "Objects now"],
        Some(Column::code("Mostly under")),
    );
    for row in rows {
        let bytes = row.chunk_bytes.growth();
        let holder = row.holders.iter().max_by_key(|(_, change)| change.growth() * bytes.signum());
        let objects = signed(row.count.growth());
        let cells = vec![
            row.name.clone(),
            signed(bytes),
            if row.count_exact { objects } else { format!("about {objects}") },
            format!("{}{}", if row.count_exact { "" } else { "about " }, grouped(row.count.after)),
            holder.map(|(path, _)| path.clone()).unwrap_or_default(),
        ];
        table.toned_row(if bytes > 0 { Tone::Warning } else { Tone::Good }, cells);
    }
    if !rest.is_empty() {
        let bytes = signed(rest.iter().map(|row| row.chunk_bytes.growth()).sum());
        table.toned_row(Tone::Quiet, vec![format!("({} more)", grouped(rest.len() as u64)), bytes]);
    }
    table.toned_row(
        Tone::Quiet,
        vec!["(untyped)".to_owned(), signed(growth.untyped_bytes.growth())],
    );
    document.table(table);
}
