//! The roots of the leaks first, as that is where a fix goes, and then what they hold.

use std::cmp::Reverse;

use slabfit_heap::{LeakGroup, Leaks, Source};

use crate::render::names::short_name;
use crate::render::text::{counted, decimal, grouped, percent, rounded_bytes};
use crate::render::{Column, Document, Table};

pub(super) fn document(source: &Source, leaks: &Leaks, top: usize) -> Document {
    let mut document = Document::new(format!("Leaks in {}", leaks.program));
    document.input(source);
    let scope = leaks.context.as_ref().map_or(String::new(), |name| format!(" in {name}"));
    let verdict = match leaks.unreachable_chunks.zip(leaks.unreachable_bytes) {
        None => "leaks cannot be told from live chunks".to_owned(),
        Some((0, _)) if leaks.incomplete => {
            format!("no leak{scope} in the part that could be read")
        }
        Some((0, _)) => format!("no leak{scope}"),
        Some((count, bytes)) => {
            format!(
                "nothing points to {}{scope}, in {}",
                rounded_bytes(bytes),
                counted(count, "chunk")
            )
        }
    };
    document.title(format!("{}: {verdict}", leaks.program));

    let mut roots: Vec<_> = leaks.groups.iter().filter(|group| group.root_count > 0).collect();
    roots.sort_by_key(|group| Reverse(with_all_held(group)));
    let mut held: Vec<_> = leaks.groups.iter().filter(|it| it.root_count < it.count).collect();
    held.sort_by_key(|group| Reverse(bytes_below_roots(group)));
    document.summary(summary(leaks, roots.first().copied()));
    if !roots.is_empty() {
        document.heading("Roots of the leaks");
        document.table(root_table(&roots, top));
    }
    if !held.is_empty() {
        document.heading("Held only by those");
        document.table(held_table(leaks, &held, top));
    }
    document
}

fn summary(leaks: &Leaks, largest: Option<&LeakGroup>) -> Vec<String> {
    let kind = if leaks.incomplete { "Incomplete" } else { "Note" };
    let mut lines: Vec<_> = leaks.gaps.iter().map(|gap| format!("{kind}: {gap}")).collect();
    let (count, bytes) =
        (counted(leaks.chunk_count, "live chunk"), rounded_bytes(leaks.chunk_bytes));
    lines.push(match leaks.unreachable_bytes {
        None => "A pointer may have been missed, so no chunk is listed.".to_owned(),
        Some(0) => format!("{count}, in {bytes}, were searched."),
        Some(lost) => {
            format!("That is {} of {bytes} in {count}.", percent(lost, leaks.chunk_bytes))
        }
    });
    if let Some(group) = largest {
        let held = match group.held_bytes {
            0 => String::new(),
            bytes => format!(", holding {} more", rounded_bytes(bytes)),
        };
        lines.push(format!(
            "The largest leak is {} x {} in {}: {}{held}.",
            grouped(group.root_count),
            short_name(&name_with_size(group)),
            group.context,
            rounded_bytes(group.root_count * group.chunk_size),
        ));
    }
    if largest.is_some() && leaks.unsearched_shared_bytes > 0 {
        let bytes = rounded_bytes(leaks.unsearched_shared_bytes);
        lines.push(format!(
            "The core leaves out {bytes} of shared memory, so no pointer there counts."
        ));
    }
    if let Some(seconds) = leaks.pause_seconds {
        lines.push(format!("The process was paused for {} ms.", decimal(seconds * 1000.0)));
    }
    lines
}

fn name(group: &LeakGroup) -> String {
    group.type_name.clone().unwrap_or_else(|| "(untyped)".to_owned())
}

fn name_with_size(group: &LeakGroup) -> String {
    group
        .type_name
        .clone()
        .unwrap_or_else(|| format!("(untyped, {} bytes)", grouped(group.chunk_size)))
}

fn with_all_held(group: &LeakGroup) -> u64 {
    group.root_count * group.chunk_size + group.held_bytes
}

fn bytes_below_roots(group: &LeakGroup) -> u64 {
    group.chunk_bytes - group.root_count * group.chunk_size
}

fn table(more: [Column; 2]) -> Table {
    let numbers = ["Chunk size", "Chunks"].map(Column::number);
    Table::new(
        [Column::name("Type"), Column::code("Context")]
            .into_iter()
            .chain(numbers)
            .chain(more)
            .collect(),
    )
}

fn cells(group: &LeakGroup, figures: [u64; 2], last: String) -> Vec<String> {
    let figures = [group.chunk_size].into_iter().chain(figures).map(grouped);
    [name(group), group.context.clone()].into_iter().chain(figures).chain([last]).collect()
}

fn root_table(groups: &[&LeakGroup], top: usize) -> Table {
    let mut table = table([Column::number("With all they hold"), Column::code("One is at")]);
    for group in groups.iter().take(top) {
        let example =
            group.examples.first().map_or(String::new(), |address| format!("{address:#x}"));
        table.row(cells(group, [group.root_count, with_all_held(group)], example));
    }
    table.add_remainder(4, groups.iter().skip(top).map(|group| with_all_held(group)));
    table
}

fn held_table(leaks: &Leaks, groups: &[&LeakGroup], top: usize) -> Table {
    let mut table = table([Column::number("Bytes"), Column::name("Mostly under")]);
    for group in groups.iter().take(top) {
        let root =
            group.held_by.map_or(String::new(), |index| name_with_size(&leaks.groups[index]));
        table.row(cells(group, [group.count - group.root_count, bytes_below_roots(group)], root));
    }
    table.add_remainder(4, groups.iter().skip(top).map(|group| bytes_below_roots(group)));
    table
}
