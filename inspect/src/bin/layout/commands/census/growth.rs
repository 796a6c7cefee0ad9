//! What `--baseline` adds: the types that grew, and under which holder.

use std::cmp::Reverse;

use slabfit_heap::{Change, Growth, UntypedGrowth};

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
    if growth.types.is_empty() && growth.untyped.is_empty() && growth.untyped_bytes.growth() == 0 {
        return document.line("No type has changed.");
    }

    let (rows, rest) = greatest(&growth.types, top, |row| row.chunk_bytes);
    let mut table = Table::of_types(
        "Type",
        &["Bytes", "Objects", "Objects now"],
        Some(Column::name("Mostly under")),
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
    if let Some(cells) = rest {
        table.toned_row(Tone::Quiet, cells.into());
    }
    table.toned_row(
        Tone::Quiet,
        vec!["(untyped)".to_owned(), signed(growth.untyped_bytes.growth())],
    );
    document.table(table);
    if !growth.untyped.is_empty() {
        document.table(untyped_table(&growth.untyped, top));
    }
}

fn untyped_table(rows: &[UntypedGrowth], top: usize) -> Table {
    let numbers = ["Chunk size", "Bytes", "Chunks", "Chunks now"].map(Column::number);
    let columns =
        [Column::name("Untyped, held by"), Column::code("Context")].into_iter().chain(numbers);
    let mut table = Table::new(columns.collect());
    let (rows, rest) = greatest(rows, top, |row| row.chunk_bytes);
    for row in rows {
        let bytes = row.chunk_bytes.growth();
        let cells = vec![
            row.holder.clone().unwrap_or_else(|| "(holder not recorded)".to_owned()),
            row.context.clone(),
            grouped(row.chunk_size),
            signed(bytes),
            signed(row.count.growth()),
            grouped(row.count.after),
        ];
        table.toned_row(if bytes > 0 { Tone::Warning } else { Tone::Good }, cells);
    }
    if let Some([name, bytes]) = rest {
        table.toned_row(Tone::Quiet, vec![name, String::new(), String::new(), bytes]);
    }
    table
}

/// The `top` rows that changed most, with growth first, and the name and the sum of the rest.
fn greatest<T>(rows: &[T], top: usize, bytes: fn(&T) -> Change) -> (Vec<&T>, Option<[String; 2]>) {
    let mut rows: Vec<&T> = rows.iter().collect();
    rows.sort_by_key(|row| Reverse(bytes(row).growth().abs()));
    let rest = rows.split_off(top.min(rows.len()));
    rows.sort_by_key(|row| Reverse(bytes(row).growth()));
    let sum = signed(rest.iter().map(|row| bytes(row).growth()).sum());
    (rows, (!rest.is_empty()).then(|| [format!("({} more)", grouped(rest.len() as u64)), sum]))
}
