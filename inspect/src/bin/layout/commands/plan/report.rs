//! A plan's outcome for people: a table for each allocator, then what each step did.

use std::path::Path;

use foldhash::HashMap;
use slabfit_layout::RecordKind;
use slabfit_layout::edit::{Order, Outcome, Price, Side, Stage, TagCost, UnionChange};

use super::caveats::{OVERLAP_WARNING, cautions};
use super::priced::{Priced, Prices, Scale, comparable};
use super::verdict::verdict;
use crate::config::toml_file::Place;
use crate::render::text::{counted, decimal, grouped, listed, rounded_bytes, signed};
use crate::render::{Column, Document, Table, Tone};

pub(super) fn document(priced: &Priced, input: &Path, plan: Option<&Place>) -> Document {
    let (name, stages) = (priced.outcome.name(), priced.stages());
    let order = match priced.outcome.order() {
        _ if priced.outcome.is_ordered_by_compiler() => "in the compiler's order",
        Order::Declared => "as declared",
        _ => "in the best order",
    };
    let mut document = Document::new(format!("Plan for {name}"));
    document.input(input.display());
    if let Some(plan) = plan {
        document.input(plan);
    }
    let after = match stages.len() as u64 - 1 {
        0 => String::new(),
        steps => format!(" after {}", counted(steps, "step")),
    };
    document.title(format!(
        "{name}: {} bytes now, {}{after} {order}",
        grouped(stages[0].declared().size()),
        grouped(priced.outcome.last().priced_size()),
    ));
    let mut summary: Vec<String> =
        priced.prices.iter().filter_map(|prices| bottom_line(priced.scale, prices)).collect();
    summary.extend(priced.caveats.iter().chain(&priced.warnings).cloned());
    document.summary(summary);
    document.figure(super::picture::figure(priced));
    document.table(size_table(priced));
    document.lines(vec![
        format!("Figures are bytes, and each step is priced {order}."),
        scale(priced.scale),
    ]);
    for prices in &priced.prices {
        document.heading(format!("Under {}", prices.allocator));
        document.table(cost_table(priced, prices));
        document.lines(totals(priced.scale, prices).into_iter().collect());
    }
    for (number, pair) in (1..).zip(stages.windows(2)) {
        let heading = format!("Step {number}: {}", priced.names[number]);
        write_step(&mut document, heading, &pair[0], &pair[1]);
    }
    write_overlaps(&mut document, priced.outcome);
    document
}

fn scale(scale: Scale) -> String {
    let Some(objects) = scale.count.map(|count| counted(count, "object")) else {
        return "Savings are per object. Give --count for long-run totals.".to_owned();
    };
    match scale.processes {
        1 => format!("Savings are long-run totals, for {objects}."),
        many => {
            format!(
                "Savings are long-run totals, for {objects} in each of {} processes.",
                grouped(many)
            )
        }
    }
}

/// The steps' names and sizes stand once, which keeps every table narrow enough for an email.
fn size_table(priced: &Priced) -> Table {
    let outcome = priced.outcome;
    let is_reordered = outcome.order() != Order::Declared && !outcome.is_ordered_by_compiler();
    let mut columns = vec![Column::number("Step"), Column::text("Edit")];
    let sizes: &[&str] = if is_reordered { &["Declared", "Best"] } else { &["Size"] };
    columns.extend(sizes.iter().copied().map(Column::number));
    let mut table = Table::new(columns);
    for (number, (stage, name)) in priced.stages().iter().zip(&priced.names).enumerate() {
        let mut cells =
            vec![number.to_string(), (*name).to_owned(), grouped(stage.declared().size())];
        cells.extend(is_reordered.then(|| grouped(stage.priced_size())));
        table.row(cells);
    }
    table
}

fn cost_table(priced: &Priced, prices: &Prices) -> Table {
    let mut columns = Vec::from(["Step", "Chunk", "Takes", "Saves"].map(Column::number));
    columns.push(Column::text("Note"));
    let mut table = Table::new(columns);
    for (row, quote) in prices.quotes.iter().enumerate() {
        let stage = row.checked_sub(1);
        let mut cells = vec![stage.map_or("Now".to_owned(), |number| number.to_string())];
        cells.extend(match quote {
            Ok(price) => [grouped(price.fit().chunk_bytes()), decimal(price.per_object())],
            Err(_) => ["-", "-"].map(str::to_owned),
        });
        let Some(number) = stage else {
            table.row(cells);
            continue;
        };
        let (tone, saves) = match comparable(&prices.quotes[number], quote) {
            Some((before, after)) => saves(priced.scale, before, after),
            None => (Tone::Quiet, "-".to_owned()),
        };
        cells.extend([saves, verdict(priced.stages(), number, prices)]);
        table.toned_row(tone, cells);
    }
    table
}

/// In total if there is a count, and otherwise per object.
fn saves(scale: Scale, before: &Price, after: &Price) -> (Tone, String) {
    let saving = after.saving(before);
    let tone = match saving {
        0.0 => Tone::Quiet,
        ..0.0 => Tone::Warning,
        _ => Tone::Good,
    };
    let total = scale.saving(before, after).map(|total| signed(total.into()).replace('+', ""));
    (
        tone,
        total.unwrap_or_else(|| {
            format!("{}{}", if saving < 0.0 { "-" } else { "" }, decimal(saving.abs()))
        }),
    )
}

fn bottom_line(scale: Scale, prices: &Prices) -> Option<String> {
    let (now, last) = comparable(prices.quotes.first()?, prices.quotes.last()?)?;
    let (allocator, saving) = (prices.allocator, last.saving(now));
    if saving == 0.0 {
        let smaller = last.fit().shrink_to();
        let hint = smaller.map(|size| format!(" A size of {} would save.", grouped(size)));
        return Some(format!("{allocator}: the plan saves nothing.{}", hint.unwrap_or_default()));
    }
    let total = scale.saving(now, last).map(|total| rounded_bytes(total.unsigned_abs()));
    let share = Some(saving.abs() * 100.0 / now.per_object()).filter(|share| share.is_finite());
    Some(format!(
        "{allocator}: the plan {} {} bytes per object{}{}.",
        if saving > 0.0 { "saves" } else { "adds" },
        decimal(saving.abs()),
        share.map(|share| format!(" ({share:.1}%)")).unwrap_or_default(),
        total.map(|total| format!(", {total} in the long run")).unwrap_or_default(),
    ))
}

fn totals(scale: Scale, prices: &Prices) -> Option<String> {
    let (now, last) = comparable(prices.quotes.first()?, prices.quotes.last()?)?;
    let [now, last] = [scale.total(now)?, scale.total(last)?].map(grouped);
    Some(format!("The long-run total goes from {now} bytes to {last}."))
}

fn write_step(document: &mut Document, heading: String, before: &Stage, stage: &Stage) {
    let mut lines = Vec::new();
    for side in stage.sides() {
        let is_same = |earlier: &Side| {
            (earlier.name(), earlier.size(), earlier.share())
                == (side.name(), side.size(), side.share())
        };
        if !before.sides().iter().any(is_same) {
            let percent = (side.share() * 1e8).round() / 1e6;
            let (name, size) = (side.name(), counted(side.size(), "byte"));
            lines.push(format!(
                "The side struct {name} is {size}, charged to {percent}% of objects."
            ));
        }
    }
    let is_always_there = |side: &Side| side.share() == 1.0;
    if stage.declared().kind() == RecordKind::Enum
        && !lines.is_empty()
        && stage.sides().iter().any(is_always_there)
    {
        lines.push(
            "Give the fraction of values that are this variant, as in --populated 0.01.".to_owned(),
        );
    }
    for union in stage.unions() {
        lines.push(arm_sizes(union, stage.declared().kind()));
        lines.extend(union.tag().and_then(tag_advice));
    }
    lines.extend(cautions(stage));
    if lines.is_empty() {
        return;
    }
    document.heading(heading);
    document.lines(lines);
}

fn arm_sizes(union: &UnionChange, kind: RecordKind) -> String {
    let arms = union.arms().iter().map(|(name, size)| format!("{name} {}", grouped(*size)));
    let what = if kind == RecordKind::Enum { "Variants without the tag" } else { "Arms" };
    format!("{what}, in bytes: {}.", listed(&arms.collect::<Vec<_>>()))
}

/// Both orders are shown, because whoever makes the edits may well leave the order alone.
fn write_overlaps(document: &mut Document, outcome: &Outcome) {
    let mut orders = vec![outcome.overlaps(outcome.order())];
    let declared = outcome.overlaps(Order::Declared);
    let mut headings: &[&str] = &["Member", "Shares bytes with"];
    if declared != orders[0] {
        orders.push(declared);
        headings = &["Member", "In the best order", "As declared"];
    }
    let mut rows: Vec<Vec<String>> = Vec::new();
    let mut row_of = HashMap::default();
    for (column, pairs) in (1..).zip(&orders) {
        for (member, other) in pairs {
            let row = *row_of.entry(member).or_insert(rows.len());
            if row == rows.len() {
                rows.push(vec![String::new(); headings.len()]);
                rows[row][0].clone_from(member);
            }
            let cell = &mut rows[row][column];
            cell.extend([if cell.is_empty() { "" } else { ", " }, other]);
        }
    }
    if rows.is_empty() {
        return;
    }
    let mut table = Table::new(headings.iter().copied().map(Column::code).collect());
    rows.into_iter().for_each(|row| table.row(row));
    document.heading("Members that share bytes in the end");
    document.table(table);
    document.line(OVERLAP_WARNING);
}

fn tag_advice(tag: TagCost) -> Option<String> {
    Some(match tag {
        TagCost::FreeByte => "A one-byte tag would fit in a hole for free.".to_owned(),
        TagCost::FreeBits(width) => {
            format!("A {width}-bit tag would fit in a hole for free; a whole byte would not.")
        }
        TagCost::Bytes(bytes) => {
            format!("No hole has room for a tag: one would add {}.", counted(bytes, "byte"))
        }
        _ => return None,
    })
}
