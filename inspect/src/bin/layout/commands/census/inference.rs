//! What the census worked out for itself, and what the user's hints added.

use slabfit_heap::Census;

use crate::render::text::grouped;
use crate::render::{Column, Document, Table, Tone};

pub(super) fn write(document: &mut Document, census: &Census, top: usize) {
    let shown = census.types.iter().take(top);
    let inferred: Vec<_> =
        shown.filter_map(|row| Some((&row.name, row.inferred.as_ref()?))).collect();
    if !inferred.is_empty() {
        document.heading("Inferred from contents");
        let columns = [
            Column::name("Type"),
            Column::number("Objects"),
            Column::number("Fit"),
            Column::name("Runner-up"),
            Column::number("Margin"),
        ];
        let mut table = Table::new(columns.into());
        for (name, it) in inferred {
            let runner_up = it.runner_up.clone().unwrap_or_else(|| "(none)".to_owned());
            let margin = it.margin.map(|margin| format!("{margin:.1}")).unwrap_or_default();
            table.row(vec![
                name.clone(),
                grouped(it.objects),
                format!("{:.1}", it.fit),
                runner_up,
                margin,
            ]);
        }
        document.table(table);
    }
    if !census.hints.is_empty() {
        document.heading("Hints");
        let columns = [
            Column::name("Hint"),
            Column::name("On"),
            Column::number("Won"),
            Column::number("Displaced"),
        ];
        let mut table = Table::new(columns.into());
        for hint in &census.hints {
            let cells = vec![
                format!("{}:{}", hint.file, hint.line),
                hint.at.clone(),
                grouped(hint.won),
                grouped(hint.displaced),
            ];
            if hint.won == 0 { table.toned_row(Tone::Warning, cells) } else { table.row(cells) }
        }
        document.table(table);
    }
}

pub(super) fn idle_hints(census: &Census) -> impl Iterator<Item = String> {
    let idle = census.hints.iter().filter(|hint| hint.won == 0);
    idle.map(|hint| format!("{}:{}: the hint on `{}` did nothing", hint.file, hint.line, hint.at))
}
