//! Many dumps at a glance: a row for each backend, or for each dump of the only one.

use std::cmp::Reverse;

use slabfit_contexts::{Backend, Dump, Extent, Usage};

use super::{remainder_label, usage_cells};
use crate::commands::contexts::Findings;
use crate::render::text::{counted, grouped, rounded_bytes};
use crate::render::{Column, Document, Table, Tone};

pub(super) fn write(document: &mut Document, findings: &Findings) {
    let dumps = counted(findings.dumps.len() as u64, "dump");
    if findings.subject.is_some() {
        document.title(dumps);
        document.table(series_table(findings.dumps));
        document.line("--dump picks one by its number.");
        return;
    }
    let backends = ranked_backends(findings.dumps);
    document.title(format!("{dumps}: the latest of each backend"));
    let count = sound(&backends).count() as u64;
    if let Some(total) = sum(&backends).and_then(Usage::total).filter(|_| count > 0) {
        let which = if count == backends.len() as u64 { "" } else { " with a whole dump" };
        let (bytes, backends) = (rounded_bytes(total), counted(count, "backend"));
        document.summary(vec![format!("{} bytes ({bytes}) in {backends}{which}.", grouped(total))]);
    }
    document.table(backend_table(&backends, findings.top.unwrap_or(usize::MAX)));
    document.line("--pid picks a backend, and --dump a dump by its number.");
}

/// The largest first.
pub(super) fn ranked_backends(dumps: &[Dump]) -> Vec<Backend<'_>> {
    let mut backends = slabfit_contexts::backends(dumps);
    backends.sort_by_key(|backend| (backend.latest.is_cut_short(), Reverse(backend.latest.usage)));
    backends
}

fn table(first: Vec<Column>, last: Option<Column>) -> Table {
    let figures = ["Contexts", "Total", "Used"].map(Column::number);
    Table::new(first.into_iter().chain(figures).chain(last).collect())
}

fn add_row(table: &mut Table, mut cells: Vec<String>, dump: &Dump, remark: Option<&str>) {
    if dump.is_cut_short() {
        cells.extend(["-", "-", "-", "(incomplete)"].map(str::to_owned));
        return table.toned_row(Tone::Warning, cells);
    }
    cells.push(grouped(dump.listed_count() + dump.hidden_count()));
    cells.extend(usage_cells(dump.usage));
    let note = (dump.extent != Extent::Whole).then_some("(incomplete view)");
    let remarks: Vec<&str> = remark.into_iter().chain(note).collect();
    cells.extend((!remarks.is_empty()).then(|| remarks.join(" ")));
    table.row(cells);
}

fn series_table(dumps: &[Dump]) -> Table {
    let has_gaps = dumps.iter().any(|dump| dump.extent != Extent::Whole);
    let first = vec![Column::number("Dump"), Column::text("Taken")];
    let mut table = table(first, has_gaps.then(|| Column::text("Note")));
    for (dump, number) in dumps.iter().zip(1_u64..) {
        let taken = dump.origin.time.as_ref().unwrap_or(&dump.origin.source);
        add_row(&mut table, vec![number.to_string(), taken.clone()], dump, None);
    }
    table
}

fn backend_table(backends: &[Backend], top: usize) -> Table {
    let first = ["PID", "Dumps", "Latest"].map(Column::number).into();
    let mut table = table(first, Some(Column::code("Largest consumer")));
    let (shown, rest) = backends.split_at(top.min(backends.len()));
    for &Backend { dump_count, latest, index, .. } in shown {
        let pid = latest.origin.pid.map_or("-".to_owned(), |pid| pid.to_string());
        let largest = latest.lasting_groups().first().map(|group| group.name);
        add_row(
            &mut table,
            vec![pid, grouped(dump_count), (index + 1).to_string()],
            latest,
            largest,
        );
    }
    if !rest.is_empty() {
        table.toned_row(Tone::Quiet, sum_row(remainder_label(rest.len(), "backend"), rest));
    }
    let has_cut = backends.iter().any(|backend| backend.latest.is_cut_short());
    table.row(sum_row(
        if has_cut { "(all but the incomplete)" } else { "(all)" }.to_owned(),
        backends,
    ));
    table
}

fn sound<'a>(backends: &[Backend<'a>]) -> impl Iterator<Item = &'a Dump> {
    backends.iter().map(|backend| backend.latest).filter(|dump| !dump.is_cut_short())
}

fn sum(backends: &[Backend]) -> Option<Usage> {
    sound(backends).try_fold(Usage::default(), |sum, dump| sum.checked_add(dump.usage))
}

fn sum_row(label: String, backends: &[Backend]) -> Vec<String> {
    let dump_count: u64 = backends.iter().map(|backend| backend.dump_count).sum();
    let contexts: u64 = sound(backends).map(|dump| dump.listed_count() + dump.hidden_count()).sum();
    let [total, used] = sum(backends).map(usage_cells).unwrap_or_default();
    vec![String::new(), grouped(dump_count), String::new(), grouped(contexts), total, used, label]
}
