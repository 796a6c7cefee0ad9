//! What `--duplicates` adds. It has sizes and holders, and never content.

use slabfit_heap::{Census, Duplicates};

use crate::render::text::{grouped, percent, rounded_bytes};
use crate::render::{Column, Document, Table};

pub(super) fn write(document: &mut Document, census: &Census, duplicates: &Duplicates, top: usize) {
    document.heading("Duplicates");
    if duplicates.holders.is_empty() {
        return document.line("No string is repeated, and no two objects are identical.");
    }
    let Duplicates { string_bytes, object_bytes, .. } = *duplicates;
    document.summary(vec![format!(
        "Beyond their first copies, repeated strings take {} and identical objects {}: {} of the live bytes.",
        rounded_bytes(string_bytes),
        rounded_bytes(object_bytes),
        percent(string_bytes + object_bytes, census.chunk_bytes),
    )]);
    let mut table = Table::of_types("Type", &["Copies", "Bytes"], Some(Column::name("Held by")));
    let bytes = duplicates.holders.iter().map(|it| it.string_bytes + it.object_bytes);
    for (holder, bytes) in duplicates.holders.iter().zip(bytes.clone()).take(top) {
        let name = if holder.object_bytes == 0 { "(strings)" } else { &holder.type_name };
        table.row(vec![
            name.to_owned(),
            grouped(holder.copies),
            grouped(bytes),
            holder.path.clone(),
        ]);
    }
    table.add_remainder(2, bytes.skip(top));
    document.table(table);
}
