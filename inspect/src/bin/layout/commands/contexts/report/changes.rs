//! What grew and shrank between two dumps, and what keeps growing over more.

use slabfit_inspect::contexts::{Change, Comparison, Extent, Growth, Trend};

use super::remainder_label;
use crate::render::text::{counted, grouped, signed};
use crate::render::{Column, Document, Table, Tone};

pub(super) fn write_comparison(document: &mut Document, comparison: &Comparison, top: usize) {
    let Comparison { before, after, changes, .. } = comparison;
    document.title(format!("Change from {} to {}", before.label(), after.label()));
    let overall = comparison.overall();
    let (old, new) = (before.usage(), after.usage());
    let mut lines =
        vec![sentence("Total", old.total, new.total), sentence("Used", old.used, new.used)];
    if before.extent() != &Extent::Whole || after.extent() != &Extent::Whole {
        lines.push(
            "The rows are an incomplete view, so a name may be missing rather than gone."
                .to_owned(),
        );
    }
    if before.hidden_count() + after.hidden_count() > 0 {
        lines.push("The server hid some children, so bytes may have moved between a name and the hidden ones.".to_owned());
    }
    document.lines(lines);
    if changes.is_empty() {
        return document.line("No context changed.");
    }

    let figures = ["Count", "Change", "Total", "Change", "%", "Used", "Change", "%"];
    let mut table =
        Table::new([Column::code("Name")].into_iter().chain(figures.map(Column::number)).collect());
    let (grew, shrank): (Vec<Change>, Vec<Change>) = changes
        .iter()
        .partition(|change| (change.total(), change.used(), change.count()) > (0, 0, 0));
    for (changes, tone, verb) in [(grew, Tone::Warning, "grew"), (shrank, Tone::Good, "shrank")] {
        let (shown, rest) = changes.split_at(top.min(changes.len()));
        shown.iter().for_each(|change| table.toned_row(tone, change_cells(change)));
        if !rest.is_empty() {
            let label = format!("({} more that {verb})", grouped(rest.len() as u64));
            table.toned_row(Tone::Quiet, change_cells(&Change::merged(&label, rest)));
        }
    }
    let unchanged = comparison.unchanged();
    if unchanged.after.count > 0 {
        table.toned_row(Tone::Quiet, change_cells(&unchanged));
    }
    table.row(change_cells(&overall));
    document.table(table);
}

fn sentence(what: &str, old: u64, new: u64) -> String {
    let (change, share) = (signed(i128::from(new) - i128::from(old)), relative(old, new));
    format!("{what}: {} to {} bytes, {change} ({share}).", grouped(old), grouped(new))
}

fn relative(old: u64, new: u64) -> String {
    match (old, new) {
        _ if old == new => "0%".to_owned(),
        (0, _) => "new".to_owned(),
        _ => format!("{:+.1}%", (new as f64 - old as f64) * 100.0 / old as f64),
    }
}

fn change_cells(change: &Change) -> Vec<String> {
    let (old, new) = (change.before.usage, change.after.usage);
    vec![
        change.name.to_owned(),
        grouped(change.after.count),
        signed(change.count()),
        grouped(new.total),
        signed(change.total()),
        relative(old.total, new.total),
        grouped(new.used),
        signed(change.used()),
        relative(old.used, new.used),
    ]
}

pub(super) fn write_trends(document: &mut Document, trends: &[Trend], top: usize) {
    if trends.is_empty() {
        return;
    }
    document.title("Contexts that keep growing");
    let mut growing: Vec<(&Trend, &Growth)> = trends
        .iter()
        .flat_map(|trend| trend.growing.iter().map(move |growth| (trend, growth)))
        .collect();
    growing.sort_by_key(|(_, growth)| std::cmp::Reverse(growth.bytes()));
    let mut lines = vec![if growing.is_empty() {
        format!("None, in {} with three or more dumps.", counted(trends.len() as u64, "backend"))
    } else {
        "These grew from most dumps to the next and are still growing, as a leak does.".to_owned()
    }];
    if trends.iter().any(|trend| trend.pid.is_none()) {
        lines.push(
            "Dumps with no PID are taken to be of one backend, in the order given.".to_owned(),
        );
    }
    document.lines(lines);
    if growing.is_empty() {
        return;
    }

    let figures =
        ["PID", "Dumps", "Count", "First used", "Last used", "Used per dump", "Total change"];
    let mut table =
        Table::new([Column::code("Name")].into_iter().chain(figures.map(Column::number)).collect());
    let (shown, rest) = growing.split_at(top.min(growing.len()));
    for (trend, Growth { change, .. }) in shown {
        let cells = vec![
            change.name.to_owned(),
            trend.pid.map_or("-".to_owned(), |pid| pid.to_string()),
            grouped(trend.dump_count as u64),
            format!("{} to {}", grouped(change.before.count), grouped(change.after.count)),
            grouped(change.before.usage.used),
            grouped(change.after.usage.used),
            signed(change.used() / (trend.dump_count as i128 - 1)),
            signed(change.total()),
        ];
        table.toned_row(Tone::Warning, cells);
    }
    if !rest.is_empty() {
        let mut cells = vec![String::new(); figures.len() + 1];
        cells[0] = remainder_label(rest.len(), "name");
        cells[figures.len()] = signed(rest.iter().map(|(_, growth)| growth.change.total()).sum());
        table.toned_row(Tone::Quiet, cells);
    }
    document.table(table);
}
