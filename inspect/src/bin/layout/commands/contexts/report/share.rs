//! One type's share of a context.

use slabfit_contexts::Share;

use crate::render::text::{counted, grouped, percent};
use crate::render::{Column, Document, Table, Tone};

pub(super) fn write(document: &mut Document, share: &Share, warnings: &[String]) {
    let Share { type_name, count, context, dump, now, alternatives, .. } = share;
    document.title(format!("{type_name} in {}", context.name));
    let [used_there, used_in_all] =
        [context.usage, dump.usage].map(|usage| usage.used().unwrap_or(0));
    let mut lines = vec![
        format!(
            "{} of {} bytes, in chunks of {} under {}: {} bytes.",
            counted(*count, "object"),
            grouped(now.fit.size()),
            grouped(now.fit.chunk_bytes()),
            now.fit.allocator(),
            grouped(now.bytes),
        ),
        format!(
            "That is {} of the {} bytes used in {}, and {} of those used in all.",
            percent(now.bytes, used_there),
            grouped(used_there),
            context.name,
            percent(now.bytes, used_in_all),
        ),
    ];
    if !share.fits_in_context() {
        lines.push(format!(
            "That many objects need more than {} uses, so --count, --context or --allocator is wrong.",
            context.name
        ));
    }
    lines.extend_from_slice(warnings);
    document.summary(lines);

    let figures = ["Size", "Chunk", "Saves", "Share"].map(Column::number);
    let mut table = Table::new(
        [Column::text("Change"), Column::text("Allocator")].into_iter().chain(figures).collect(),
    );
    for placement in [now].into_iter().chain(alternatives) {
        let fit = placement.fit;
        let mut cells = vec![placement.change.clone(), fit.allocator().to_string()];
        cells.extend([fit.size(), fit.chunk_bytes()].map(grouped));
        let difference = now.bytes.abs_diff(placement.bytes);
        let (tone, sign) = match share.saving(placement) {
            1.. => (Tone::Good, ""),
            0 => (Tone::Plain, ""),
            _ => (Tone::Warning, "-"),
        };
        cells.push(format!("{sign}{}", grouped(difference)));
        cells.push(format!("{sign}{}", percent(difference, used_there)));
        table.toned_row(tone, cells);
    }
    document.table(table);
}
