//! What grew and shrank between two dumps, and what keeps growing over more.

use slabfit_contexts::{Change, Comparison, Extent, Growth, Trend, Usage};

use super::{bytes_cell, remainder_label};
use crate::render::text::{counted, grouped, signed};
use crate::render::{Column, Document, Table, Tone};

pub(super) fn write_comparison(document: &mut Document, comparison: &Comparison, top: usize) {
    let Comparison { before, after, changes, .. } = comparison;
    document.title(format!("Change from {} to {}", before.label(), after.label()));
    let overall = comparison.overall();
    let (old, new) = (before.usage, after.usage);
    let sentences =
        [sentence("Total", old.total(), new.total()), sentence("Used", old.used(), new.used())];
    let mut lines: Vec<String> = sentences.into_iter().flatten().collect();
    if let Some(own) =
        comparison.measuring_query.and_then(|query| query.total()).filter(|&own| own != 0)
    {
        lines.push(format!(
            "Of the change in the total, {} is the measuring query's own.",
            signed(own)
        ));
    }
    if before.extent != Extent::Whole || after.extent != Extent::Whole {
        lines.push(
            "The rows are an incomplete view, so a name may be missing rather than gone."
                .to_owned(),
        );
    }
    if before.hidden_count() + after.hidden_count() > 0 {
        lines.push("The server hid some children, so bytes may have moved between a name and the hidden ones.".to_owned());
    }
    document.summary(lines);
    if changes.is_empty() {
        return document.line("No context changed.");
    }

    let (grew, shrank): (Vec<Change>, Vec<Change>) =
        changes.iter().partition(|change| change.is_growth());
    let labels = [(&grew, "grew"), (&shrank, "shrank")].map(|(changes, verb)| {
        format!("({} more that {verb})", grouped(changes.len().saturating_sub(top) as u64))
    });
    let mut rows = Vec::new();
    for ((changes, tone), label) in
        [(&grew, Tone::Warning), (&shrank, Tone::Good)].into_iter().zip(&labels)
    {
        let (shown, rest) = changes.split_at(top.min(changes.len()));
        rows.extend(shown.iter().map(|&change| (tone, change)));
        if !rest.is_empty() {
            rows.push((Tone::Quiet, Change::merged(label, rest)));
        }
    }
    let unchanged = Some(comparison.unchanged()).filter(|unchanged| unchanged.after.count > 0);
    rows.extend(
        unchanged.into_iter().chain(comparison.measuring_query).map(|change| (Tone::Quiet, change)),
    );
    rows.push((Tone::Plain, overall));

    // Side by side, the two sizes would not fit in an email.
    if overall.total().is_some() {
        document.table(change_table(&rows, "Total", Usage::total, overall.used().is_none()));
    }
    if overall.used().is_some() {
        document.table(change_table(&rows, "Used", Usage::used, true));
    }
}

fn change_table(
    rows: &[(Tone, Change)],
    heading: &str,
    size: fn(Usage) -> Option<u64>,
    with_counts: bool,
) -> Table {
    let counts = with_counts.then(|| Column::number("Contexts"));
    let mut table = Table::of_numbers("Name", &[heading, "Change", "%"], counts);
    for (tone, change) in rows {
        let [old, new] = [change.before, change.after].map(|group| size(group.usage).unwrap_or(0));
        let difference = signed(i128::from(new) - i128::from(old));
        let mut cells = vec![change.name.to_owned(), grouped(new), difference, relative(old, new)];
        cells.extend(with_counts.then(|| signed(change.count())));
        table.toned_row(*tone, cells);
    }
    table
}

fn sentence(what: &str, old: Option<u64>, new: Option<u64>) -> Option<String> {
    let (old, new) = old.zip(new)?;
    let (change, share) = (signed(i128::from(new) - i128::from(old)), relative(old, new));
    Some(format!("{what}: {} to {} bytes, {change} ({share}).", grouped(old), grouped(new)))
}

fn relative(old: u64, new: u64) -> String {
    match (old, new) {
        _ if old == new => "0%".to_owned(),
        (0, _) => "new".to_owned(),
        _ => format!("{:+.1}%", (new as f64 - old as f64) * 100.0 / old as f64),
    }
}

fn signed_cell(change: Option<i128>) -> String {
    change.map_or("-".to_owned(), signed)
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

    let figures = ["PID", "Contexts", "Last used", "Per dump", "Total change"];
    let mut table = Table::of_numbers("Name", &figures, None);
    let (shown, rest) = growing.split_at(top.min(growing.len()));
    for (trend, Growth { change, .. }) in shown {
        let cells = vec![
            change.name.to_owned(),
            trend.pid.map_or("-".to_owned(), |pid| pid.to_string()),
            format!("{} to {}", grouped(change.before.count), grouped(change.after.count)),
            bytes_cell(change.after.usage.used()),
            signed_cell(change.used().map(|used| used / (trend.dump_count as i128 - 1))),
            signed_cell(change.total()),
        ];
        table.toned_row(Tone::Warning, cells);
    }
    if !rest.is_empty() {
        let mut cells = vec![String::new(); figures.len() + 1];
        cells[0] = remainder_label(rest.len(), "name");
        cells[figures.len()] =
            signed_cell(rest.iter().map(|(_, growth)| growth.change.total()).sum());
        table.toned_row(Tone::Quiet, cells);
    }
    document.table(table);
}
