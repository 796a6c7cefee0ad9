//! What lies at an address, and the paths to it or to a type.

use slabfit_heap::{Place, Region, RootPath, Source, Why};

use crate::render::text::{counted, grouped, listed, rounded_bytes};
use crate::render::{Column, Document, Table};

pub(super) fn document(source: &Source, subject: &str, why: &Why, top: usize) -> Document {
    let mut document = Document::new(format!("Why {} holds {subject}", why.program));
    document.input(source);
    let gaps = why.gaps.iter().map(|gap| format!("Incomplete: {gap}")).collect();
    match &why.place {
        Some(place) => of_address(&mut document, gaps, place, why, top),
        None => of_type(&mut document, gaps, why, top),
    }
    document
}

/// A pointer that was missed would make the verdict wrong.
fn verdict(why: &Why) -> &'static str {
    match why.gaps.iter().any(|gap| gap.hides_pointers()) {
        true => ", in the memory that could be read.",
        false => ": see `layout leaks`.",
    }
}

fn of_type(document: &mut Document, mut lines: Vec<String>, why: &Why, top: usize) {
    let bytes = why.paths.iter().map(|path| path.chunk_bytes).sum();
    let (names, paths) = (listed(&why.types), counted(why.paths.len() as u64, "path"));
    document.title(match (bytes, why.unreachable_chunks) {
        (0, 0) => format!("{names}: none was found on the heap"),
        (0, _) => format!("{names}: no path leads to any"),
        _ => format!("{names}: {} held, along {paths}", rounded_bytes(bytes)),
    });
    if why.unreachable_chunks > 0 {
        let (chunks, bytes) =
            (counted(why.unreachable_chunks, "chunk"), rounded_bytes(why.unreachable_bytes));
        lines.push(format!("No root leads to {chunks} of {bytes} in all{}", verdict(why)));
    }
    document.summary(lines);
    if why.paths.is_empty() {
        return;
    }
    let columns = [
        Column::number("Objects"),
        Column::number("Bytes"),
        Column::name("Shortest path to the nearest"),
    ];
    let mut table = Table::new(columns.into());
    for path in why.paths.iter().take(top) {
        table.row(vec![grouped(path.count), grouped(path.chunk_bytes), path.path.clone()]);
    }
    table.add_remainder(1, why.paths.iter().skip(top).map(|path| path.chunk_bytes));
    document.table(table);
}

fn of_address(
    document: &mut Document,
    mut lines: Vec<String>,
    place: &Place,
    why: &Why,
    top: usize,
) {
    document.title(format!("{:#x} is {}", place.address, in_words(place)));
    if let Some(chunk) = &place.chunk {
        lines.push(format!(
            "It is {} into a chunk of {} at {:#x}, in {}.",
            counted(place.address - chunk.address, "byte"),
            counted(chunk.chunk_bytes, "byte"),
            chunk.address,
            chunk.context
        ));
        lines.extend(why.paths.is_empty().then(|| format!("No root leads to it{}", verdict(why))));
    }
    document.summary(lines);
    for (number, path) in why.paths.iter().take(top).enumerate() {
        let alike = if path.count > 1 {
            format!(", and {} more like it", grouped(path.count - 1))
        } else {
            String::new()
        };
        document.heading(format!("Path {}{alike}", number + 1));
        document.table(step_table(path));
    }
    if let more @ 1.. = why.paths.len().saturating_sub(top) as u64 + why.omitted_paths {
        document.line(format!("Not shown: {}.", counted(more, "more path")));
    }
}

fn in_words(place: &Place) -> String {
    let name = place.name.as_deref().unwrap_or_default();
    match (place.region, &place.type_name, &place.member, place.offset) {
        (Region::Chunk, Some(ty), Some(member), Some(offset)) => {
            format!("in {ty}.{member}, at offset {offset}")
        }
        (Region::Chunk, Some(ty), None, Some(offset)) => format!("in {ty}, at offset {offset}"),
        (Region::Chunk, Some(ty), ..) => format!("in a chunk of {ty}, outside the object"),
        (Region::Chunk, ..) => "in an untyped chunk".to_owned(),
        (Region::Allocator, ..) => {
            "in no live chunk: it is free, or the allocator's own".to_owned()
        }
        (Region::Stack, ..) => "on a thread's stack, not on the heap".to_owned(),
        (Region::Module, ..) => format!("in {name}, not on the heap"),
        (Region::Shared, ..) => format!("in the shared memory {name}, not on the heap"),
        (Region::Mapping, ..) => "in a mapping of the program's own, not on the heap".to_owned(),
        (Region::Unknown, ..) => "in no memory that was read".to_owned(),
    }
}

fn step_table(path: &RootPath) -> Table {
    let mut table =
        Table::new(vec![Column::name("Pointer"), Column::name("Leads to"), Column::code("At")]);
    for step in &path.steps {
        let label = match step.repeats {
            1 => step.label.clone(),
            repeats => format!("{} (x {})", step.label, grouped(repeats)),
        };
        let ty = step.type_name.clone().unwrap_or_else(|| "(untyped)".to_owned());
        table.row(vec![label, ty, format!("{:#x}", step.address)]);
    }
    table
}
