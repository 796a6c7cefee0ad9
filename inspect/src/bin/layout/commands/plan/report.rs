//! A plan's outcome for people: a table for each allocator, then what each step did.

use super::cost::{Price, Quote};
use super::explain::{Tag, UnionFinding};
use super::run::{Outcome, Stage};
use super::verdict::verdict;
use crate::render::text::{counted, decimal, grouped, listed, rounded_bytes, signed};
use crate::render::{Column, Document, Table, Tone};

pub(crate) fn document(outcome: &Outcome) -> Document {
    let mut document = Document::new(format!("Plan for {}", outcome.name));
    document.title(format!(
        "{}: {} bytes now, {} after {} in the best order",
        outcome.name,
        grouped(outcome.stages[0].declared.size()),
        grouped(outcome.last().best_size),
        counted(outcome.stages.len() as u64 - 1, "step"),
    ));
    document.lines([scale(outcome)].into_iter().chain(outcome.caveats.clone()).collect());
    document.figure(super::picture::figure(outcome));
    for (index, allocator) in outcome.allocators.iter().enumerate() {
        document.heading(format!("Under {allocator}"));
        document.table(cost_table(outcome, index));
        document.lines(bottom_line(&outcome.current[index], &outcome.last().quotes[index]));
    }
    for (number, pair) in (1..).zip(outcome.stages.windows(2)) {
        write_step(&mut document, number, &pair[0], &pair[1]);
    }
    document
}

fn scale(outcome: &Outcome) -> String {
    let objects = outcome.scale.count.map(|count| counted(count, "object"));
    let totals = match (objects, outcome.scale.processes) {
        (None, _) => "Give --count for totals".to_owned(),
        (Some(objects), 1) => format!("Totals are for {objects}"),
        (Some(objects), many) => {
            format!("Totals are for {objects} in each of {} processes", grouped(many))
        }
    };
    format!("Figures are bytes, and each step is priced in its best order. {totals}.")
}

fn cost_table(outcome: &Outcome, allocator: usize) -> Table {
    let has_totals = outcome.scale.count.is_some();
    let mut columns = vec![Column::text("Step")];
    columns.extend(["Declared", "Best", "Chunk", "Per object"].map(Column::number));
    columns.extend(has_totals.then(|| Column::number("Total")));
    columns.extend([Column::number("Saves"), Column::text("Note")]);
    let mut table = Table::new(columns);

    let figures = |quote: &Quote| {
        let price = quote.as_ref().ok();
        let mut cells = vec![
            price.map(|price| grouped(price.fit.chunk_bytes())),
            price.map(|price| decimal(price.per_object())),
        ];
        cells.extend(has_totals.then(|| price?.total.map(grouped)));
        cells.into_iter().map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    };
    let now = ["Now".to_owned(), grouped(outcome.stages[0].declared.size()), String::new()];
    table.row(now.into_iter().chain(figures(&outcome.current[allocator])).collect());
    for (number, stage) in outcome.stages.iter().enumerate() {
        let quote = &stage.quotes[allocator];
        let prices = outcome.quote_before(number, allocator).as_ref().ok().zip(quote.as_ref().ok());
        let (tone, saves) =
            prices.map_or((Tone::Quiet, "-".to_owned()), |(before, after)| saves(before, after));
        let mut cells = vec![
            format!("{number} {}", stage.name),
            grouped(stage.declared.size()),
            grouped(stage.best_size),
        ];
        cells.extend(figures(quote).chain([saves, verdict(outcome, number, allocator)]));
        table.toned_row(tone, cells);
    }
    table
}

/// In total if there is a count, and otherwise per object.
fn saves(before: &Price, after: &Price) -> (Tone, String) {
    let saving = after.saving(before);
    let tone = match saving {
        0.0 => Tone::Quiet,
        ..0.0 => Tone::Warning,
        _ => Tone::Good,
    };
    let total = after.total_saving(before).map(|total| signed(total.into()).replace('+', ""));
    (
        tone,
        total.unwrap_or_else(|| {
            format!("{}{}", if saving < 0.0 { "-" } else { "" }, decimal(saving.abs()))
        }),
    )
}

fn bottom_line(now: &Quote, last: &Quote) -> Vec<String> {
    let (Ok(now), Ok(last)) = (now, last) else {
        return Vec::new();
    };
    let saving = last.saving(now);
    if saving == 0.0 {
        let hint =
            last.fit.shrink_to().map(|size| format!(" A size of {} would save.", grouped(size)));
        return vec![format!("The plan saves nothing.{}", hint.unwrap_or_default())];
    }
    let total = last
        .total_saving(now)
        .map(|total| format!(", {} in all", rounded_bytes(total.unsigned_abs())));
    let share = Some(saving.abs() * 100.0 / now.per_object()).filter(|share| share.is_finite());
    vec![format!(
        "The plan {} {} bytes per object{}{}.",
        if saving > 0.0 { "saves" } else { "adds" },
        decimal(saving.abs()),
        share.map(|share| format!(" ({share:.1}%)")).unwrap_or_default(),
        total.unwrap_or_default(),
    )]
}

fn write_step(document: &mut Document, number: usize, before: &Stage, stage: &Stage) {
    let mut lines = Vec::new();
    for side in &stage.sides {
        let facts = |side: &super::run::Side| (side.name.clone(), side.best_size, side.share);
        if !before.sides.iter().any(|earlier| facts(earlier) == facts(side)) {
            let percent = (side.share * 1e8).round() / 1e6;
            let size = counted(side.best_size, "byte");
            lines.push(format!(
                "The side struct {} is {size}, charged to {percent}% of objects.",
                side.name
            ));
        }
    }
    lines.extend(stage.findings.unions.iter().map(arm_sizes));
    lines.extend(stage.findings.cautions.iter().cloned());
    if lines.is_empty() {
        return;
    }
    document.heading(format!("Step {number}: {}", stage.name));
    document.lines(lines);
    for union in stage.findings.unions.iter().filter(|union| !union.overlaps.is_empty()) {
        document.table(overlap_table(&union.overlaps));
        let warning = UnionFinding::WARNING.to_owned();
        let order = "These pairs are in the declared order. Another order pairs others.".to_owned();
        document.lines([warning, order].into_iter().chain(union.tag.map(tag_advice)).collect());
    }
}

fn arm_sizes(union: &UnionFinding) -> String {
    let arms = union.arms.iter().map(|(name, size)| format!("{name} {}", grouped(*size)));
    format!("Arms, in bytes: {}.", listed(&arms.collect::<Vec<_>>()))
}

fn overlap_table(pairs: &[(String, String)]) -> Table {
    let mut rows: Vec<(&str, Vec<&str>)> = Vec::new();
    for (member, other) in pairs {
        match rows.iter_mut().rfind(|(name, _)| name == member) {
            Some((_, others)) => others.push(other),
            None => rows.push((member, vec![other])),
        }
    }
    let mut table = Table::new(vec![Column::code("Member"), Column::code("Now shares bytes with")]);
    rows.into_iter()
        .for_each(|(member, others)| table.row(vec![member.to_owned(), others.join(", ")]));
    table
}

fn tag_advice(tag: Tag) -> String {
    match tag {
        Tag::FreeByte => "A one-byte tag would fit in a hole for free.".to_owned(),
        Tag::FreeBits(width) => {
            format!("A {width}-bit tag would fit in a hole for free; a whole byte would not.")
        }
        Tag::Costs(bytes) => {
            format!("No hole has room for a tag: one would add {}.", counted(bytes, "byte"))
        }
    }
}
