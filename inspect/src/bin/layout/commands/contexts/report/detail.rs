//! One dump in full.

use std::cmp::Reverse;

use slabfit_inspect::contexts::{Branch, Context, Dump, Extent, Group, Limits, Usage};

use super::{remainder_label, usage_cells, usage_columns};
use crate::render::text::{counted, grouped, percent, rounded_bytes};
use crate::render::{Column, Document, Table, Tone};

const MAX_IDENT_CHARS: usize = 48;

pub(super) fn write_totals(document: &mut Document, dump: &Dump) {
    let when = dump.origin().time.as_ref().map_or(String::new(), |time| format!(", {time}"));
    document.title(format!("{}{when}", dump.label()));
    let (Usage { total, used, .. }, hidden) = (dump.usage(), dump.hidden_count());
    let mut lines = dump.caveats();
    lines.push(format!(
        "{}{} bytes ({}) in {}: {} used ({}), {} unused.",
        if dump.extent() == &Extent::Whole { "" } else { "At least " },
        grouped(total),
        rounded_bytes(total),
        counted(dump.listed_count() + hidden, "context"),
        grouped(used),
        percent(used, total),
        grouped(dump.usage().unused()),
    ));
    if hidden > 0 {
        lines.push(format!(
            "The server listed {} and hid {}, because it prints at most 100 children of a context. \
             Their bytes are included.",
            grouped(dump.listed_count()),
            grouped(hidden),
        ));
    }
    document.lines(lines);
}

pub(super) fn write_tables(document: &mut Document, dump: &Dump, top: usize, depth: usize) {
    let mut groups = dump.groups();
    if groups.is_empty() {
        return;
    }
    document.heading("Largest consumers, by name");
    document.table(group_table(dump, &groups, top, ("Share", |usage| usage.total)));

    groups.sort_by_key(|group| Reverse(group.usage.unused()));
    document.heading("Most unused space, by name");
    document.table(group_table(dump, &groups, top.div_ceil(2), ("Share of unused", Usage::unused)));

    if let Some(table) = ident_table(dump, top.div_ceil(2)) {
        document.heading("Largest contexts with an ident");
        document.table(table);
    }
    if let Some(root) = dump.outline(Limits::new(top, depth).merging_siblings()) {
        let figures = ["Count", "Own total", "Own used", "Subtree total", "Subtree used"];
        let columns = [Column::code("Context")].into_iter().chain(figures.map(Column::number));
        let mut table = Table::new(columns.collect());
        add_branch(&mut table, &root, 0);
        document.heading("Tree, with like siblings on one row");
        document.table(table);
    }
}

fn group_table(
    dump: &Dump,
    groups: &[Group],
    top: usize,
    (share_heading, measure): (&str, fn(Usage) -> u64),
) -> Table {
    let columns =
        [Column::code("Name"), Column::number("Count")].into_iter().chain(usage_columns());
    let mut table = Table::new(columns.chain([Column::number(share_heading)]).collect());
    let mut add = |tone, group: Group| {
        let cells = [group.name.to_owned(), grouped(group.count)].into_iter();
        let share = percent(measure(group.usage), measure(dump.usage()));
        table.toned_row(tone, cells.chain(usage_cells(group.usage)).chain([share]).collect());
    };
    let (shown, rest) = groups.split_at(top.min(groups.len()));
    shown.iter().for_each(|&group| add(Tone::Plain, group));
    if !rest.is_empty() {
        add(Tone::Quiet, Group::merged(&remainder_label(rest.len(), "name"), rest));
    }
    add(
        Tone::Plain,
        Group::merged(if dump.extent() == &Extent::Whole { "(all)" } else { "(all read)" }, groups),
    );
    table
}

/// Grouping loses the ident, which tells which statement, function or index it is.
fn ident_table(dump: &Dump, top: usize) -> Option<Table> {
    let shown = dump.largest_with_ident(top);
    if shown.is_empty() {
        return None;
    }
    let mut table = Table::new(vec![
        Column::code("Name"),
        Column::number("Total"),
        Column::number("Used"),
        Column::code("Ident"),
    ]);
    let mut rest = dump.usage();
    for Context { name, ident, usage, .. } in shown {
        let ident = clipped(ident.as_deref().unwrap_or(""));
        table.row(vec![name.to_string(), grouped(usage.total), grouped(usage.used), ident]);
        rest.total -= usage.total;
        rest.used -= usage.used;
    }
    let label = "(all other contexts)".to_owned();
    table.toned_row(Tone::Quiet, vec![label, grouped(rest.total), grouped(rest.used)]);
    Some(table)
}

fn clipped(ident: &str) -> String {
    let one_line = ident.split_whitespace().collect::<Vec<_>>().join(" ");
    match one_line.char_indices().nth(MAX_IDENT_CHARS) {
        Some((end, _)) => format!("{}...", &one_line[..end]),
        None => one_line,
    }
}

fn add_branch(table: &mut Table, branch: &Branch, depth: usize) {
    let name = branch
        .name
        .map_or_else(|| remainder_label(branch.count as usize, "context"), str::to_owned);
    let figures = [
        branch.count,
        branch.own.total,
        branch.own.used,
        branch.subtree.total,
        branch.subtree.used,
    ];
    let tone = if branch.name.is_none() || branch.hidden { Tone::Quiet } else { Tone::Plain };
    let label = format!("{}{name}", "  ".repeat(depth));
    table.toned_row(tone, [label].into_iter().chain(figures.map(grouped)).collect());
    for child in &branch.children {
        add_branch(table, child, depth + 1);
    }
}
