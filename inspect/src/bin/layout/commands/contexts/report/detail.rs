//! One dump in full.

use std::cmp::Reverse;

use slabfit_contexts::{Branch, Context, Dump, Extent, Group, Limits, Usage};

use super::{bytes_cell, percent_cell, remainder_label, usage_cells};
use crate::render::text::{counted, grouped, percent, rounded_bytes};
use crate::render::{Column, Document, Table, Tone};

const MAX_IDENT_CHARS: usize = 48;

/// One of the sizes of a usage.
type Measure = fn(Usage) -> Option<u64>;

/// `is_answer` says that the report is about this dump alone.
pub(super) fn write_totals(document: &mut Document, dump: &Dump, is_answer: bool) {
    let when = dump.origin.time.as_ref().map_or(String::new(), |time| format!(", {time}"));
    document.title(format!("{}{when}", dump.label()));
    let (usage, hidden) = (dump.usage, dump.hidden_count());
    let bytes = size(usage).unwrap_or(0);
    let unit = if usage.total().is_some() { "bytes" } else { "used bytes" };
    let split = match (usage.used(), usage.unused()) {
        (Some(used), Some(unused)) => {
            format!(
                ": {} used ({}), {} unused",
                grouped(used),
                percent(used, bytes),
                grouped(unused)
            )
        }
        _ => String::new(),
    };
    let mut lines = dump.caveats();
    lines.push(format!(
        "{}{} {unit} ({}) in {}{split}.",
        if dump.extent == Extent::Whole { "" } else { "At least " },
        grouped(bytes),
        rounded_bytes(bytes),
        counted(dump.listed_count() + hidden, "context"),
    ));
    if let Some(query) = dump.measuring_query() {
        lines.push(format!(
            "The query that read the view took {} of these for itself, and frees them.",
            bytes_cell(size(query.usage))
        ));
    }
    if hidden > 0 {
        lines.push(format!(
            "The server listed {} and hid {}, because it prints at most 100 children of a context. \
             Their bytes are included.",
            grouped(dump.listed_count()),
            grouped(hidden),
        ));
    }
    if is_answer { document.summary(lines) } else { document.lines(lines) }
}

/// What contexts are ranked by.
fn size(usage: Usage) -> Option<u64> {
    usage.total().or(usage.used())
}

pub(super) fn write_consumers(document: &mut Document, dump: &Dump, top: usize) {
    if !dump.contexts.is_empty() {
        document.heading("Largest consumers, by name");
        document.table(group_table(dump, &dump.lasting_groups(), top, ("Used", Usage::used), size));
    }
}

pub(super) fn write_others(document: &mut Document, dump: &Dump, top: usize, depth: usize) {
    if dump.usage.unused().is_some() && !dump.contexts.is_empty() {
        let mut groups = dump.lasting_groups();
        groups.sort_by_key(|group| Reverse(group.usage.unused()));
        document.heading("Most unused space, by name");
        document.table(group_table(
            dump,
            &groups,
            top.div_ceil(2),
            ("Unused", Usage::unused),
            Usage::unused,
        ));
    }
    if let Some(table) = ident_table(dump, top.div_ceil(2)) {
        document.heading("Largest contexts with an ident");
        document.table(table);
    }
    if let Some(root) = dump.outline(Limits { top, depth, merge_siblings: true }) {
        let mut table = Table::of_numbers("Context", &["Count", "Own", "Total", "Used"], None);
        add_branch(&mut table, &root, 0);
        document.heading("Tree, with like siblings on one row; Own leaves out the children");
        document.table(table);
    }
}

/// `part` is shown beside the total, and the last column is each row's share of `shared`.
fn group_table(
    dump: &Dump,
    groups: &[Group],
    top: usize,
    (heading, part): (&str, Measure),
    shared: Measure,
) -> Table {
    let mut table =
        Table::of_numbers("Name", &["Count", "Total", heading, "Used %", "Share"], None);
    let mut add = |tone, Group { name, count, usage, .. }: Group| {
        let cells = vec![
            name.to_owned(),
            grouped(count),
            bytes_cell(usage.total()),
            bytes_cell(part(usage)),
            percent_cell(usage.used(), usage.total()),
            percent_cell(shared(usage), shared(dump.usage)),
        ];
        table.toned_row(tone, cells);
    };
    let (shown, rest) = groups.split_at(top.min(groups.len()));
    shown.iter().for_each(|&group| add(Tone::Plain, group));
    if !rest.is_empty() {
        add(Tone::Quiet, Group::merged(&remainder_label(rest.len(), "name"), rest));
    }
    let mut parts = vec![Group::merged("", groups)];
    if let Some(query) = dump.measuring_query() {
        add(Tone::Quiet, query);
        parts.push(query);
    }
    let all = if dump.extent == Extent::Whole { "(all)" } else { "(all read)" };
    add(Tone::Plain, Group::merged(all, &parts));
    table
}

/// Grouping loses the ident, which tells which statement, function or index it is.
fn ident_table(dump: &Dump, top: usize) -> Option<Table> {
    let shown = dump.largest_with_ident(top);
    if shown.is_empty() {
        return None;
    }
    let mut table = Table::of_numbers("Name", &["Total", "Used"], Some(Column::code("Ident")));
    let mut rest = dump.usage;
    for Context { name, ident, usage, .. } in shown {
        let [total, used] = usage_cells(*usage);
        table.row(vec![name.to_string(), total, used, clipped(ident.as_deref().unwrap_or(""))]);
        rest = rest.without(*usage);
    }
    let [total, used] = usage_cells(rest);
    table.toned_row(Tone::Quiet, vec!["(all others)".to_owned(), total, used]);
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
    let name = match branch.name {
        // The tree itself shows whose they are.
        Some(_) if branch.hidden => "(hidden children)".to_owned(),
        Some(name) => name.to_owned(),
        None => remainder_label(branch.count as usize, "context"),
    };
    let [total, used] = usage_cells(branch.subtree);
    let tone = if branch.name.is_none() || branch.hidden { Tone::Quiet } else { Tone::Plain };
    let label = format!("{}{name}", "  ".repeat(depth));
    table.toned_row(
        tone,
        vec![label, grouped(branch.count), bytes_cell(size(branch.own)), total, used],
    );
    for child in &branch.children {
        add_branch(table, child, depth + 1);
    }
}
