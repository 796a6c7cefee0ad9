//! Many dumps at a glance: a row for each backend, or for each dump of the only one.

use std::cmp::Reverse;

use slabfit_inspect::contexts::{self, Backend, Dump, Extent, Usage};

use super::{remainder_label, usage_cells, usage_columns};
use crate::commands::contexts::Findings;
use crate::render::text::{counted, grouped};
use crate::render::{Column, Document, Table, Tone};

pub(super) fn write(document: &mut Document, findings: &Findings) {
    let dumps = counted(findings.dumps.len() as u64, "dump");
    if findings.subject.is_some() {
        document.title(dumps);
        document.table(series_table(findings.dumps));
        document.line("--dump picks one by its number.");
    } else {
        document.title(format!("{dumps}: the latest of each backend"));
        document.table(backend_table(findings.dumps, findings.top.unwrap_or(usize::MAX)));
        document.line("--pid picks a backend, and --dump a dump by its number.");
    }
}

fn table(first: Vec<Column>) -> Table {
    let taken = [Column::text("Taken"), Column::number("Contexts")];
    let columns = first.into_iter().chain(taken).chain(usage_columns());
    Table::new(columns.chain([Column::code("Largest consumer")]).collect())
}

fn add_row(table: &mut Table, mut cells: Vec<String>, dump: &Dump) {
    cells.push(dump.origin().time.clone().unwrap_or_else(|| dump.origin().source.clone()));
    if dump.is_cut_short() {
        cells.extend(["-", "-", "-", "-", "-", "(incomplete)"].map(str::to_owned));
        return table.toned_row(Tone::Warning, cells);
    }
    cells.push(grouped(dump.listed_count() + dump.hidden_count()));
    cells.extend(usage_cells(dump.usage()));
    let largest = dump.groups().first().map_or("", |group| group.name);
    let note = if dump.extent() == &Extent::Whole { "" } else { " (incomplete view)" };
    cells.push(format!("{largest}{note}"));
    table.row(cells);
}

fn series_table(dumps: &[Dump]) -> Table {
    let mut table = table(vec![Column::number("Dump")]);
    for (dump, number) in dumps.iter().zip(1_u64..) {
        add_row(&mut table, vec![number.to_string()], dump);
    }
    table
}

fn backend_table(dumps: &[Dump], top: usize) -> Table {
    let mut backends = contexts::backends(dumps);
    backends
        .sort_by_key(|backend| (backend.latest.is_cut_short(), Reverse(backend.latest.usage())));
    let mut table = table(["PID", "Dumps", "Latest"].map(Column::number).into());
    let (shown, rest) = backends.split_at(top.min(backends.len()));
    for &Backend { dump_count, latest, index, .. } in shown {
        let pid = latest.origin().pid.map_or("-".to_owned(), |pid| pid.to_string());
        add_row(&mut table, vec![pid, grouped(dump_count), (index + 1).to_string()], latest);
    }
    if !rest.is_empty() {
        table.toned_row(Tone::Quiet, sum_row(remainder_label(rest.len(), "backend"), rest));
    }
    let has_cut = backends.iter().any(|backend| backend.latest.is_cut_short());
    table.row(sum_row(
        if has_cut { "(all but the incomplete)" } else { "(all)" }.to_owned(),
        &backends,
    ));
    table
}

fn sum_row(label: String, backends: &[Backend]) -> Vec<String> {
    let sound =
        || backends.iter().map(|backend| backend.latest).filter(|dump| !dump.is_cut_short());
    let dump_count: u64 = backends.iter().map(|backend| backend.dump_count).sum();
    let contexts: u64 = sound().map(|dump| dump.listed_count() + dump.hidden_count()).sum();
    let mut cells =
        vec![String::new(), grouped(dump_count), String::new(), label, grouped(contexts)];
    let usage = sound().try_fold(Usage::default(), |sum, dump| sum.checked_add(dump.usage()));
    cells.extend(usage.into_iter().flat_map(usage_cells));
    cells
}
