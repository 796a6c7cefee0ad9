//! A plan's outcome for people: a table for each allocator, then what each step did.

use foldhash::HashMap;
use slabfit_layout::edit::{Price, Side, Stage, TagCost, UnionChange};

use super::priced::{OVERLAP_WARNING, Priced, Prices, Quote, Scale, cautions};
use super::verdict::verdict;
use crate::render::text::{counted, decimal, grouped, listed, rounded_bytes, signed};
use crate::render::{Column, Document, Table, Tone};

pub(super) fn document(priced: &Priced) -> Document {
    let (name, stages) = (priced.outcome.name(), priced.stages());
    let mut document = Document::new(format!("Plan for {name}"));
    document.title(format!(
        "{name}: {} bytes now, {} after {} in the best order",
        grouped(stages[0].declared().size()),
        grouped(priced.outcome.last().priced_size()),
        counted(stages.len() as u64 - 1, "step"),
    ));
    document.lines([scale(priced.scale)].into_iter().chain(priced.caveats.clone()).collect());
    document.figure(super::picture::figure(priced));
    for prices in &priced.prices {
        document.heading(format!("Under {}", prices.allocator));
        document.table(cost_table(priced, prices));
        document.lines(bottom_line(priced.scale, &prices.quotes[0], &prices.quotes[stages.len()]));
    }
    for (number, pair) in (1..).zip(stages.windows(2)) {
        let heading = format!("Step {number}: {}", priced.names[number]);
        write_step(&mut document, heading, &pair[0], &pair[1]);
    }
    document
}

fn scale(scale: Scale) -> String {
    let objects = scale.count.map(|count| counted(count, "object"));
    let totals = match (objects, scale.processes) {
        (None, _) => "Give --count for totals".to_owned(),
        (Some(objects), 1) => format!("Totals are for {objects}"),
        (Some(objects), many) => {
            format!("Totals are for {objects} in each of {} processes", grouped(many))
        }
    };
    format!("Figures are bytes, and each step is priced in its best order. {totals}.")
}

fn cost_table(priced: &Priced, prices: &Prices) -> Table {
    let (scale, stages) = (priced.scale, priced.stages());
    let has_totals = scale.count.is_some();
    let mut columns = vec![Column::text("Step")];
    columns.extend(["Declared", "Best", "Chunk", "Per object"].map(Column::number));
    columns.extend(has_totals.then(|| Column::number("Total")));
    columns.extend([Column::number("Saves"), Column::text("Note")]);
    let mut table = Table::new(columns);

    let figures = |quote: &Quote| {
        let price = quote.as_ref().ok();
        let mut cells = vec![
            price.map(|price| grouped(price.fit().chunk_bytes())),
            price.map(|price| decimal(price.per_object())),
        ];
        cells.extend(has_totals.then(|| scale.total(price?).map(grouped)));
        cells.into_iter().map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    };
    let now = ["Now".to_owned(), grouped(stages[0].declared().size()), String::new()];
    table.row(now.into_iter().chain(figures(&prices.quotes[0])).collect());
    for (number, stage) in stages.iter().enumerate() {
        let (tone, saves) = match prices.around(number) {
            (Ok(before), Ok(after)) => saves(scale, before, after),
            _ => (Tone::Quiet, "-".to_owned()),
        };
        let mut cells = vec![
            format!("{number} {}", priced.names[number]),
            grouped(stage.declared().size()),
            grouped(stage.priced_size()),
        ];
        cells.extend(figures(prices.around(number).1));
        cells.extend([saves, verdict(stages, number, prices)]);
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

fn bottom_line(scale: Scale, now: &Quote, last: &Quote) -> Vec<String> {
    let (Ok(now), Ok(last)) = (now, last) else {
        return Vec::new();
    };
    let saving = last.saving(now);
    if saving == 0.0 {
        let hint =
            last.fit().shrink_to().map(|size| format!(" A size of {} would save.", grouped(size)));
        return vec![format!("The plan saves nothing.{}", hint.unwrap_or_default())];
    }
    let total = scale
        .saving(now, last)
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
    lines.extend(stage.unions().iter().map(arm_sizes));
    lines.extend(cautions(stage));
    if lines.is_empty() {
        return;
    }
    document.heading(heading);
    document.lines(lines);
    for union in stage.unions().iter().filter(|union| !union.new_overlaps().is_empty()) {
        document.table(overlap_table(union.new_overlaps()));
        let warning = OVERLAP_WARNING.to_owned();
        let order = "These pairs are in the declared order. Another order pairs others.".to_owned();
        document.lines([warning, order].into_iter().chain(union.tag().map(tag_advice)).collect());
    }
}

fn arm_sizes(union: &UnionChange) -> String {
    let arms = union.arms().iter().map(|(name, size)| format!("{name} {}", grouped(*size)));
    format!("Arms, in bytes: {}.", listed(&arms.collect::<Vec<_>>()))
}

fn overlap_table(pairs: &[(String, String)]) -> Table {
    let mut rows: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut row_of = HashMap::default();
    for (member, other) in pairs {
        let row = *row_of.entry(member).or_insert(rows.len());
        if row == rows.len() {
            rows.push((member, Vec::new()));
        }
        rows[row].1.push(other);
    }
    let mut table = Table::new(vec![Column::code("Member"), Column::code("Now shares bytes with")]);
    rows.into_iter()
        .for_each(|(member, others)| table.row(vec![member.to_owned(), others.join(", ")]));
    table
}

fn tag_advice(tag: TagCost) -> String {
    match tag {
        TagCost::FreeByte => "A one-byte tag would fit in a hole for free.".to_owned(),
        TagCost::FreeBits(width) => {
            format!("A {width}-bit tag would fit in a hole for free; a whole byte would not.")
        }
        TagCost::Bytes(bytes) => {
            format!("No hole has room for a tag: one would add {}.", counted(bytes, "byte"))
        }
    }
}
