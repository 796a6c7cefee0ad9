//! The report: a few lines to paste into an email, and then the tables behind them.

use std::path::Path;

use slabfit_heap::{Census, Growth, Source, TypeCensus, UntypedChunks};

use super::{detail, growth, holders};
use crate::render::text::{counted, decimal, grouped, percent, rounded_bytes};
use crate::render::{Column, Document, Table, Tone};

const TYPES_IN_SUMMARY: usize = 3;
const TYPES_PER_CONTEXT: usize = 3;
const CONTEXTS_WITH_TYPES: usize = 5;

pub(super) fn document(
    source: &Source,
    baseline: Option<&Path>,
    census: &Census,
    growth: Option<&Growth>,
    top: usize,
) -> anyhow::Result<Document> {
    let mut document = Document::new(format!("The heap of {}", census.program));
    document.input(source);
    if let Some(baseline) = baseline {
        document.input(baseline.display());
    }
    let scope = census.context.as_ref().map_or("heap".to_owned(), |name| format!("in {name}"));
    let (total, chunks) = (rounded_bytes(census.total_bytes), rounded_bytes(census.chunk_bytes));
    document.title(format!("{}: {total} {scope}, {chunks} of it live", census.program));
    document.summary(summary(census));
    if let Some(growth) = growth {
        growth::write(&mut document, growth, top);
    }
    for row in &census.types {
        detail::write(&mut document, census, row, top);
    }
    if !census.types.is_empty() {
        document.heading("By type");
        document.table(type_table(census, top));
        document.line(
            "Figures are bytes. <= marks an upper bound, >= a lower one, and ? what is not known.",
        );
    }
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
    }
    Ok(document)
}

fn summary(census: &Census) -> Vec<String> {
    let mut lines: Vec<_> = census.gaps.iter().map(|gap| format!("Incomplete: {gap}")).collect();
    lines.push(format!(
        "{}, {} typed. Besides them, {} free and {} of overhead.",
        counted(census.chunk_count, "live chunk"),
        percent(census.typed_bytes, census.chunk_bytes),
        rounded_bytes(census.free_bytes),
        rounded_bytes(census.overhead_bytes),
    ));
    for heap in &census.heaps {
        if let Some(count) = heap.context_count {
            let (total, used) = (grouped(heap.total_bytes), grouped(heap.used_bytes));
            let contexts = counted(count, "context");
            lines.push(format!("{} has {total} bytes in {contexts}, {used} used.", heap.allocator));
        }
    }
    for row in census.types.iter().take(TYPES_IN_SUMMARY).filter(|row| row.chunk_bytes > 0) {
        let holder = holders::of_type(census, &row.name).into_iter().next();
        let under = holder.map_or(String::new(), |holder| {
            let share = match holder.chunk_bytes {
                bytes if bytes >= row.chunk_bytes => "",
                bytes if bytes * 2 > row.chunk_bytes => "mostly ",
                _ => "partly ",
            };
            format!(", {share}under {}", holder.path)
        });
        lines.push(format!(
            "{} ({}) is {}{} x {}{under}.",
            rounded_bytes(row.chunk_bytes),
            percent(row.chunk_bytes, census.chunk_bytes),
            if row.count_exact { "" } else { "at most " },
            grouped(row.count),
            row.name,
        ));
    }
    if let Some(seconds) = census.pause_seconds {
        lines.push(format!("The process was paused for {} ms.", decimal(seconds * 1000.0)));
    }
    lines
}

pub(super) fn count_cell(count: u64, is_exact: bool) -> String {
    format!("{}{}", if is_exact { "" } else { "<=" }, grouped(count))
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

/// The row that keeps a shortened table's total whole. Its bytes go in `column`.
pub(super) fn add_remainder(table: &mut Table, column: usize, bytes: impl Iterator<Item = u64>) {
    let (count, bytes) = bytes.fold((0_u64, 0), |(count, sum), bytes| (count + 1, sum + bytes));
    if count > 0 {
        let mut cells = vec![String::new(); column + 1];
        (cells[0], cells[column]) = (format!("({} more)", grouped(count)), grouped(bytes));
        table.toned_row(Tone::Quiet, cells);
    }
}

fn type_table(census: &Census, top: usize) -> Table {
    let numbers = ["Size", "Count", "Bytes", "Share", "Rounding", "Padding", "Spare"];
    let mut table = Table::of_numbers("Type", &numbers, Some(Column::text("Evidence")));
    for row in census.types.iter().take(top) {
        let mut cells = vec![
            row.name.clone(),
            grouped(row.size),
            count_cell(row.count, row.count_exact),
            grouped(row.chunk_bytes),
            percent(row.chunk_bytes, census.chunk_bytes),
        ];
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
    add_remainder(&mut table, 3, census.types.iter().skip(top).map(|row| row.chunk_bytes));
    let (bytes, blank) = (census.untyped_bytes, String::new);
    let share = percent(bytes, census.chunk_bytes);
    table.toned_row(Tone::Quiet, vec!["(untyped)".into(), blank(), blank(), grouped(bytes), share]);
    table
}

fn commonest_first<'a>(counts: impl Iterator<Item = (&'a str, u64)>) -> Vec<&'a str> {
    let mut counts: Vec<_> = counts.collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts.into_iter().map(|(name, _)| name).collect()
}

fn context_table(census: &Census, top: usize) -> Table {
    let numbers = ["Count", "Total", "Live", "Rounding", "Padding", "Spare"];
    let mut table = Table::of_numbers("Context, and its largest types", &numbers, None);
    for (rank, context) in census.contexts.iter().take(top).enumerate() {
        let figures = [context.context_count, context.total_bytes, context.chunk_bytes];
        table.row(std::iter::once(context.name.clone()).chain(figures.map(grouped)).collect());
        let shown = if rank < CONTEXTS_WITH_TYPES { TYPES_PER_CONTEXT } else { 0 };
        for row in context.types.iter().take(shown) {
            let count = count_cell(row.count, row.count_exact);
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
    add_remainder(&mut table, 2, census.contexts.iter().skip(top).map(|row| row.total_bytes));
    table
}

fn untyped_table(rows: &[UntypedChunks], top: usize) -> Table {
    let pointers = Some(Column::code("Pointed to by"));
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
    add_remainder(&mut table, 3, rows.iter().skip(top).map(|row| row.chunk_bytes));
    table
}
