//! What several processes add: a row for each, and what they all have a copy of.

use std::cmp::Reverse;

use slabfit_heap::Census;

use crate::render::text::{grouped, percent, rounded_bytes};
use crate::render::{Column, Document, Table};

pub(super) fn lines(census: &Census) -> Vec<String> {
    let Some(common) = &census.common else { return Vec::new() };
    let (count, sum) =
        (census.processes.len() as u64, census.processes.iter().map(|it| it.resident_bytes).sum());
    let shared = if census.resident.estimated {
        "Pages that are alike and at one address are taken to be shared since a fork, and count once"
    } else {
        "Pages that they share since a fork count once"
    };
    vec![
        format!("{shared}; one by one, they add up to {}.", rounded_bytes(sum)),
        format!(
            "Each has an identical copy of {} of chunks, which is {} of their live bytes.",
            rounded_bytes(common.chunk_bytes),
            percent(common.chunk_bytes * count, census.chunk_bytes),
        ),
    ]
}

pub(super) fn write(document: &mut Document, census: &Census, top: usize) {
    let Some(common) = &census.common else { return };
    document.heading("By process");
    let mut processes: Vec<_> = census.processes.iter().collect();
    processes.sort_by_key(|process| Reverse(process.resident_bytes));
    let numbers = ["Resident", "Of it free", "Heap", "Live"];
    let mut table = Table::of_numbers("Process", &numbers, Some(Column::name("Largest type")));
    for it in processes {
        let figures = [
            it.resident_bytes,
            it.resident_free_bytes,
            it.totals.total_bytes,
            it.totals.chunk_bytes,
        ];
        let cells = [it.source.clone()].into_iter().chain(figures.map(grouped));
        table.row(cells.chain(it.largest_type.clone()).collect());
    }
    document.table(table.sortable());
    if common.types.is_empty() {
        return;
    }
    document.heading("Identical in every process");
    let mut table = Table::of_types("Type", &["Chunks in each", "Bytes in each", "In all"], None);
    for row in common.types.iter().take(top) {
        let figures = [row.count, row.chunk_bytes, row.chunk_bytes * census.processes.len() as u64];
        let name = row.type_name.clone().unwrap_or_else(|| "(untyped)".to_owned());
        table.row([name].into_iter().chain(figures.map(grouped)).collect());
    }
    table.add_remainder(2, common.types.iter().skip(top).map(|row| row.chunk_bytes));
    document.table(table);
    document.line(
        "What they inherited from a parent is among these, and may still be in shared pages.",
    );
}
