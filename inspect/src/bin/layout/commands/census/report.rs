//! The report: a few lines to paste into an email, and then the tables behind them.

use std::path::Path;

use slabfit_heap::{Census, Growth, Source, TypeCensus, UntypedChunks};

use super::{detail, duplicates, growth, holders, inference, processes, resident, summary};
use crate::render::text::{grouped, percent};
use crate::render::{Column, Document, Table, Tone};

const TYPES_PER_CONTEXT: usize = 3;
const CONTEXTS_WITH_TYPES: usize = 5;

pub(super) fn document(
    sources: &[Source],
    baseline: Option<&Path>,
    census: &Census,
    growth: Option<&Growth>,
    top: usize,
) -> anyhow::Result<Document> {
    let mut document = Document::new(format!("The heap of {}", census.program));
    sources.iter().for_each(|source| document.input(source));
    if let Some(baseline) = baseline {
        document.input(baseline.display());
    }
    let count = match census.processes.len() {
        count @ 2.. => format!(" in {count} processes"),
        _ => String::new(),
    };
    document.title(format!("{}: {}{count}", census.program, resident::in_words(&census.resident)));
    document.banner(resident::picture(&census.resident));
    document.summary(summary::lines(census));
    holders::write_gatherings(&mut document, census);
    if let Some(found) = &census.duplicates {
        duplicates::write(&mut document, census, found, top);
    }
    if let Some(growth) = growth {
        growth::write(&mut document, growth, top);
    }
    for row in &census.types {
        detail::write(&mut document, census, row, top);
    }
    processes::write(&mut document, census, top);
    resident::write_pins(&mut document, &census.resident, top);
    if !census.types.is_empty() {
        document.heading("By type");
        document.table(type_table(census, top));
        document.line(
            "Figures are bytes. A range holds the true count, >= marks a lower bound, and ? what is not known.",
        );
    }
    inference::write(&mut document, census, top);
    if census.heaps.iter().any(|heap| heap.context_count.is_some()) {
        document.heading("By context");
        document.table(context_table(census, top));
    }
    if !census.holders.is_empty() {
        document.heading("By holder");
        document.figure(holders::picture(census)?);
        document.table(holders::table(census, top));
    }
    if !census.untyped.is_empty() {
        document.heading("Untyped");
        document.table(untyped_table(&census.untyped, top));
        if let Some(advice) = holders::best_hint(census) {
            document.line(advice);
        }
    }
    Ok(document)
}

/// `4,000`, `4,000..4,100` or `>=4,000`.
pub(super) fn count_cell(least: u64, most: Option<u64>) -> String {
    match most {
        Some(most) if most == least => grouped(least),
        Some(most) => format!("{}..{}", grouped(least), grouped(most)),
        None => format!(">={}", grouped(least)),
    }
}

/// The rounding, the padding and the spare room.
fn waste_cells(rounding: u64, padding: Option<u64>, spare: u64, unmeasured: u64) -> [String; 3] {
    let measured = |bytes: u64| match (bytes, unmeasured) {
        (_, 0) => grouped(bytes),
        (0, _) => "?".to_owned(),
        _ => format!(">={}", grouped(bytes)),
    };
    [measured(rounding), padding.map_or("?".to_owned(), grouped), measured(spare)]
}

fn type_table(census: &Census, top: usize) -> Table {
    let mut numbers = vec!["Size", "Count", "Bytes", "Share", "Rounding", "Padding", "Spare"];
    let has_ranges = census.types.iter().take(top).any(|row| !row.count_exact);
    if has_ranges {
        numbers.splice(1..2, ["Found", "Count"]);
    }
    let bytes_column = 3 + usize::from(has_ranges);
    let mut table = Table::of_types("Type", &numbers, Some(Column::text("Evidence")));
    for row in census.types.iter().take(top) {
        let mut cells = vec![row.name.clone(), grouped(row.size)];
        cells.extend(has_ranges.then(|| grouped(row.count)));
        cells.extend([
            count_cell(row.count_min, row.count_max),
            grouped(row.chunk_bytes),
            percent(row.chunk_bytes, census.chunk_bytes),
        ]);
        let TypeCensus { rounding_bytes, padding_bytes, spare_bytes, .. } = *row;
        cells.extend(waste_cells(
            rounding_bytes,
            padding_bytes,
            spare_bytes,
            row.unmeasured_chunks,
        ));
        let evidence = commonest_first(row.evidence.iter().map(|(name, &count)| (*name, count)));
        cells.push(evidence.join(", ").replace('_', " "));
        table.row(cells);
    }
    table.add_remainder(bytes_column, census.types.iter().skip(top).map(|row| row.chunk_bytes));
    let mut cells = vec![String::new(); bytes_column];
    cells[0] += "(untyped)";
    cells
        .extend([grouped(census.untyped_bytes), percent(census.untyped_bytes, census.chunk_bytes)]);
    table.toned_row(Tone::Quiet, cells);
    table
}

fn commonest_first<'a>(counts: impl Iterator<Item = (&'a str, u64)>) -> Vec<&'a str> {
    let mut counts: Vec<_> = counts.collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts.into_iter().map(|(name, _)| name).collect()
}

fn context_table(census: &Census, top: usize) -> Table {
    let numbers = ["Count", "Total", "Live", "Rounding", "Padding", "Spare"];
    let mut table = Table::of_types("Context, and its largest types", &numbers, None);
    for (rank, context) in census.contexts.iter().take(top).enumerate() {
        let figures = [context.context_count, context.total_bytes, context.chunk_bytes];
        table.row(std::iter::once(context.name.clone()).chain(figures.map(grouped)).collect());
        let shown = if rank < CONTEXTS_WITH_TYPES { TYPES_PER_CONTEXT } else { 0 };
        for row in context.types.iter().take(shown) {
            let count = count_cell(row.count_min, row.count_max);
            let mut cells =
                vec![format!("  {}", row.name), count, String::new(), grouped(row.chunk_bytes)];
            let unmeasured = row.unmeasured_chunks;
            cells.extend(waste_cells(
                row.rounding_bytes,
                row.padding_bytes,
                row.spare_bytes,
                unmeasured,
            ));
            table.toned_row(Tone::Quiet, cells);
        }
    }
    table.add_remainder(2, census.contexts.iter().skip(top).map(|row| row.total_bytes));
    table
}

fn untyped_table(rows: &[UntypedChunks], top: usize) -> Table {
    let pointers = Some(Column::name("Held by"));
    let mut table = Table::of_numbers("Context", &["Chunk size", "Chunks", "Bytes"], pointers);
    for row in rows.iter().take(top) {
        let mut from = commonest_first(row.pointed_to_by.iter().map(|(it, &count)| (&**it, count)));
        if from.len() > 2 {
            from.splice(2.., ["..."]);
        }
        let figures = [row.chunk_size, row.count, row.chunk_bytes].map(grouped);
        let cells = std::iter::once(row.context.clone()).chain(figures).chain([from.join(", ")]);
        table.row(cells.collect());
    }
    table.add_remainder(3, rows.iter().skip(top).map(|row| row.chunk_bytes));
    table
}
