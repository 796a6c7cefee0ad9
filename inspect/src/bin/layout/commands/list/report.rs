//! The table of types.

use rayon::prelude::*;
use slabfit_binary::Appraisal;
use slabfit_layout::{Allocator, Bits};

use super::Args;
use crate::render::text::{bytes_and_bits, counted, decimal, grouped};
use crate::render::{Column, Document, Table, Tone};

type Test = fn(&Appraisal<'_>) -> bool;

const IS_HELD_BACK: Test = |each| each.greatest_saving() > each.reorder_saving();
const IS_BOXABLE: Test = |each| each.boxing.is_some();

/// Each explains a mark, and is printed if a type on show has it.
const LEGEND: [(Test, &str); 5] = [
    (|each| each.coverage.total_padding().spare_bits() > 0, "4:3 means 4 bytes and 3 bits."),
    (
        |each| {
            each.best_size.is_some_and(|best| best.doubt().is_some())
                || each.boxing.is_some_and(|boxing| boxing.is_estimate)
        },
        "~ marks an estimate; `layout inspect` says why.",
    ),
    (
        IS_HELD_BACK,
        "Best and Saves keep members that look placed on purpose where they are, and [brackets] \
         say why. At most: the saving with --ignore-intent.",
    ),
    (|each| each.definition.is_uapi(), "[uapi]: user space relies on this layout."),
    (IS_BOXABLE, "Boxing saves: what the enum loses if its largest variant is boxed."),
];

pub(super) fn write(
    args: &Args,
    types: &[Appraisal<'_>],
    allocators: &[Allocator],
    document: &mut Document,
) {
    let shown = args.shown(types);
    let mut table = table(shown, allocators, args.files);
    add_remainder(&mut table, types.len() - shown.len());
    document.table(table);

    let count = |test: Test| grouped(types.iter().filter(|each| test(each)).count() as u64);
    let mut totals = format!(
        "{}: {} with padding, {} smaller in another order",
        counted(types.len() as u64, "type"),
        count(|each| each.coverage.total_padding() > Bits::ZERO),
        count(|each| each.reorder_saving() > 0),
    );
    if types.iter().any(IS_BOXABLE) {
        totals += &format!(", {} smaller with a variant boxed", count(IS_BOXABLE));
    }
    let mut lines = vec![totals + "."];
    let needed = LEGEND.iter().filter(|(test, _)| shown.iter().any(test));
    lines.extend(needed.map(|(_, line)| (*line).to_owned()));
    if !allocators.is_empty() && shown.iter().any(Appraisal::has_unknown_tail) {
        lines.push(
            "[flexible]: it ends in a flexible array, so no saving under an allocator is known. \
             --tail BYTES gives a length."
                .to_owned(),
        );
    }
    document.summary(lines);
}

/// Says how many rows are left out, in the last column.
pub(super) fn add_remainder(table: &mut Table, hidden: usize) {
    if hidden > 0 {
        let mut cells = vec![String::new(); table.column_count() - 1];
        cells.push(format!("({} more)", grouped(hidden as u64)));
        table.toned_row(Tone::Quiet, cells);
    }
}

fn table(types: &[Appraisal<'_>], allocators: &[Allocator], shows_files: bool) -> Table {
    let [any_held_back, any_boxable] =
        [IS_HELD_BACK, IS_BOXABLE].map(|test| types.iter().any(test));
    let mut columns =
        Vec::from(["Size", "Members", "Holes", "Padding", "Best", "Saves"].map(Column::number));
    columns.extend(any_held_back.then(|| Column::number("At most")));
    columns.extend(any_boxable.then(|| Column::number("Boxing saves")));
    columns.extend(allocators.iter().map(|allocator| Column::number(format!("Under {allocator}"))));
    // Last, because a template's name can be longer than a line.
    columns.push(Column::code("Type"));
    columns.extend(shows_files.then(|| Column::code("File")));
    let mut table = Table::new(columns).sortable();
    let column_count = table.column_count();
    let row = |each: &Appraisal<'_>| {
        let (record, coverage) = (each.definition.record(), &each.coverage);
        let advised = each.advised_size();
        let advice =
            |number| advised.map_or("-".to_owned(), |it| marked(number, it.doubt().is_some()));
        let mut cells = Vec::with_capacity(column_count);
        let counts = [record.size(), record.members().len() as u64, coverage.holes().len() as u64];
        cells.extend(counts.map(grouped));
        cells.push(bytes_and_bits(coverage.total_padding()));
        cells.extend([record.size() - each.reorder_saving(), each.reorder_saving()].map(advice));
        cells.extend(any_held_back.then(|| advice(each.greatest_saving())));
        cells.extend(any_boxable.then(|| match each.boxing {
            Some(boxing) => marked(each.boxing_saving(), boxing.is_estimate),
            None => "-".to_owned(),
        }));
        cells.extend(allocators.iter().map(|&allocator| {
            match advised.and_then(|size| each.saving_under(allocator, size)) {
                Some(saving) => decimal(saving),
                None => if each.has_unknown_tail() { "?" } else { "-" }.to_owned(),
            }
        }));
        cells.push(name(each, !shows_files, !allocators.is_empty()));
        cells.extend(record.origin().filter(|_| shows_files).map(ToString::to_string));
        cells
    };
    for cells in types.par_iter().map(row).collect::<Vec<_>>() {
        table.row(cells);
    }
    table
}

fn marked(number: u64, is_estimate: bool) -> String {
    if is_estimate { format!("~{}", grouped(number)) } else { grouped(number) }
}

/// With its marks, and with what tells it from its namesakes.
pub(super) fn name(each: &Appraisal<'_>, adds_origin: bool, marks_tail: bool) -> String {
    let (definition, record) = (each.definition, each.definition.record());
    let mut name = definition.name().to_owned();
    if each.has_namesake {
        let origin = record.origin().map(ToString::to_string);
        let is_told = |unit: &&str| origin.as_ref().is_some_and(|origin| origin.contains(unit));
        let unit = definition.unit().filter(|unit| !is_told(unit));
        let origin = origin.as_deref().filter(|_| adds_origin);
        let places: Vec<&str> = origin.into_iter().chain(unit).collect();
        if !places.is_empty() {
            name += &format!(" ({})", places.join(", in "));
        }
    }
    let holds = if IS_HELD_BACK(each) { record.holds(&[]) } else { Vec::new() };
    let mut marks: Vec<&str> = holds.iter().map(|hold| hold.reason().name()).collect();
    marks.sort_unstable();
    marks.dedup();
    marks.extend(definition.is_uapi().then_some("uapi"));
    marks.extend((marks_tail && each.has_unknown_tail()).then_some("flexible"));
    if !marks.is_empty() {
        name += &format!(" [{}]", marks.join(", ").replace('_', " "));
    }
    name
}
