//! Bucket fit: the table, and sentences on what a change of size saves.

use std::cmp::Ordering;

use slabfit_layout::{Fit, FitError, Record};

use crate::allocators;
use crate::render::text::{counted, decimal, grouped, rounded_bytes, with_article};
use crate::render::{Column, Document, Table};

/// Sizes change in steps of a word, as members come and go.
const WORD: u64 = 8;

/// Writes one row per fit. A refusal becomes a sentence.
pub(crate) fn write(
    fits: &[Result<Fit, FitError>],
    count: Option<u64>,
    document: &mut Document,
) -> Result<(), FitError> {
    let mut columns = vec![Column::text("Allocator")];
    columns.extend(["Size", "Chunk", "Takes", "Waste", "Shrink to", "Grow to"].map(Column::number));
    if let Some(count) = count {
        columns.extend([
            Column::number("Blocks"),
            Column::number(format!("Reserved for {}", grouped(count))),
        ]);
    }
    let mut table = Table::new(columns);
    let or_dash = |number: Option<u64>| number.map_or("-".to_owned(), grouped);
    for fit in fits.iter().flatten() {
        let takes = fit.cost().per_object();
        let mut cells =
            vec![fit.allocator().to_string(), grouped(fit.size()), grouped(fit.chunk_bytes())];
        cells.extend([
            decimal(takes),
            decimal(takes - fit.size() as f64),
            or_dash(fit.shrink_to()),
            grouped(fit.grow_to()),
        ]);
        if let Some(usage) = count.map(|count| fit.usage(count)).transpose()? {
            cells.extend([or_dash(usage.blocks), grouped(usage.total_bytes)]);
        }
        table.row(cells);
    }
    let mut notes: Vec<String> =
        fits.iter().filter_map(|fit| Some(format!("{}.", fit.as_ref().err()?))).collect();
    if fits.iter().any(Result::is_ok) {
        document.table(table);
        let legend = "Takes: the chunk with its header and its share of a slab block. Shrink to: the \
                      largest size that takes less. Grow to: the largest that takes no more.";
        let reserved =
            count.map_or("", |_| " Reserved: by a fresh context or heap, in whole blocks.");
        notes.insert(0, [legend, reserved].concat());
    }
    let mut caches = fits.iter().flatten().filter_map(|fit| fit.allocator().cache_settings());
    notes.extend(caches.next().map(|(align, cpus)| {
        format!(
            "kmem_cache is for objects aligned to {align} (--align) and {} (--cpus). A constructor \
             or SLAB_TYPESAFE_BY_RCU can add 8 bytes to each.",
            counted(cpus.into(), "CPU")
        )
    }));
    document.lines(notes);
    Ok(())
}

/// Where the models' assumptions do not hold for this record.
pub(crate) fn caveats(record: &Record, fits: &[Result<Fit, FitError>]) -> Vec<String> {
    let mut notes = Vec::new();
    for allocator in fits.iter().flatten().map(Fit::allocator) {
        if let Some((given, needed)) = allocator
            .guaranteed_align()
            .zip(record.align())
            .filter(|(given, needed)| given < needed)
        {
            notes.push(format!("{allocator} aligns to {given}, and this type needs {needed}; an aligned allocation takes more."));
        }
    }
    notes.extend(go_caveat(fits));
    notes.dedup();
    notes
}

/// See [`allocators::go_caveat`].
pub(crate) fn go_caveat(fits: &[Result<Fit, FitError>]) -> Option<String> {
    fits.iter().flatten().find_map(|fit| allocators::go_caveat(&[fit.allocator()], [fit.size()]))
}

/// What one object takes, and how far it must shrink before that changes.
pub(crate) fn cost(fit: &Fit) -> String {
    let next = match fit.shrink_to() {
        Some(size) => format!("the next saving is at {}", counted(size, "byte")),
        None => "no size takes less".to_owned(),
    };
    match blocks(fit) {
        Some(blocks) => {
            format!("takes {} bytes, at {blocks}; {next}", decimal(fit.cost().per_object()))
        }
        None => format!("takes {} bytes; {next}", decimal(fit.cost().per_object())),
    }
}

/// What going from one size to another saves, as a phrase that starts with a verb.
pub(crate) fn saving(from: &Fit, to: &Fit, count: Option<u64>) -> Result<String, FitError> {
    let (before, after) = (from.cost().per_object(), to.cost().per_object());
    if to.cost() == from.cost() {
        let shared = match blocks(from) {
            Some(blocks) => format!("fit {blocks}"),
            None => format!("take {}-byte chunk", with_article(from.chunk_bytes())),
        };
        let next = from
            .shrink_to()
            .map(|size| format!(". The next saving is at {}", counted(size, "byte")));
        let (from, to) = (grouped(from.size()), grouped(to.size()));
        return Ok(format!(
            "saves nothing: {from} and {to} bytes both {shared}{}",
            next.unwrap_or_default()
        ));
    }
    let verb = if after < before { "saves" } else { "costs" };
    let change = decimal((before - after).abs());
    let mut phrase =
        format!("{verb} {change} bytes per object ({} to {})", decimal(before), decimal(after));
    if let Some(count) = count {
        let long_run = rounded_bytes(((before - after).abs() * count as f64).round() as u64);
        phrase += &format!(", or {long_run} in the long run on {}", counted(count, "object"));
        let (before, after) = (from.usage(count)?, to.usage(count)?);
        if before.blocks.is_some() {
            let (before, after) = (before.total_bytes, after.total_bytes);
            let change = rounded_bytes(before.abs_diff(after));
            phrase += &match after.cmp(&before) {
                Ordering::Less => format!("; a fresh context reserves {change} less"),
                Ordering::Equal => "; a fresh context reserves the same".to_owned(),
                Ordering::Greater => format!("; a fresh context reserves {change} more"),
            };
        }
    }
    Ok(phrase)
}

/// What the nearest smaller sizes would save.
pub(crate) fn next_steps(fit: &Fit, count: Option<u64>) -> Result<Vec<String>, FitError> {
    let Some(cheaper) = fit.shrink_to() else {
        return Ok(vec![format!("no size below {} takes less", grouped(fit.size()))]);
    };
    let word_less = (fit.size() - 1) / WORD * WORD;
    let mut steps = Vec::new();
    if word_less > cheaper {
        let (lowest, highest) = (grouped(cheaper + 1), grouped(fit.grow_to()));
        steps.push(format!("shrinking to {} saves nothing, since all sizes from {lowest} to {highest} take the same", grouped(word_less)));
    }
    steps.push(format!(
        "shrinking to {} {}",
        grouped(cheaper),
        saving(fit, &fit.allocator().fit(cheaper)?, count)?
    ));
    Ok(steps)
}

fn blocks(fit: &Fit) -> Option<String> {
    Some(format!(
        "{} per {}-byte block",
        grouped(fit.chunks_per_block()?),
        grouped(fit.block_bytes()?)
    ))
}
