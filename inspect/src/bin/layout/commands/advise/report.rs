//! The ranking, and then each type's steps with their evidence and risk.

use slabfit_heap::advice::{Advice, Change};

use super::{Findings, wording};
use crate::render::text::{counted, grouped, percent, rounded_bytes};
use crate::render::{Column, Document, Table, Tone};

pub(super) fn document(findings: &Findings, top: usize) -> Document {
    let census = &findings.censuses[0];
    let mut document = Document::new(format!("Advice for {}", census.program));
    findings.sources.iter().for_each(|source| document.input(source));
    let total = findings.censuses.iter().map(|it| it.total_bytes).max().unwrap_or(0);
    document.title(format!("{}: what would save most of {}", census.program, rounded_bytes(total)));
    let mut lines: Vec<_> =
        findings.warnings().iter().map(|it| format!("Incomplete: {it}")).collect();
    let Some(best) = findings.advice.first() else {
        lines.push("No change was found that would save anything.".to_owned());
        document.summary(lines);
        return document;
    };
    lines.push(headline(best));
    lines.push(match findings.sources.len() {
        1 => "One snapshot suggests, and never proves. Give more cores to test it.".to_owned(),
        count => format!("All {count} snapshots allow these changes, which still proves nothing."),
    });
    lines.push("Savings can overlap, so they are not added up.".to_owned());
    document.summary(lines);

    let (shown, rest) = findings.advice.split_at(top.min(findings.advice.len()));
    let mut table = Table::of_numbers(
        "Type or context",
        &["Count", "Bytes now", "Saves", "Share"],
        Some(Column::text("Steps")),
    );
    for advice in shown {
        let kinds: Vec<_> = advice.steps.iter().map(|step| step.change.kind()).collect();
        table.row(vec![
            advice.subject.clone(),
            grouped(advice.count),
            grouped(advice.current_bytes),
            format!(
                "{}{}",
                if is_bound(advice) { "<=" } else { "" },
                grouped(advice.saved_bytes())
            ),
            percent(advice.saved_bytes(), advice.current_bytes),
            kinds.join(", "),
        ]);
    }
    if !rest.is_empty() {
        table.toned_row(Tone::Quiet, vec![format!("({} more)", grouped(rest.len() as u64))]);
    }
    document.table(table);
    shown.iter().for_each(|advice| write_steps(&mut document, advice));
    document
}

pub(super) fn is_bound(advice: &Advice) -> bool {
    advice.steps.iter().any(|step| matches!(step.change, Change::Context(_)))
}

fn headline(advice: &Advice) -> String {
    let what = match &advice.steps[..] {
        [only] => format!("{} saves", wording::gist(&only.change)),
        steps => format!("{} steps save", steps.len()),
    };
    let up_to = if is_bound(advice) { "up to " } else { "" };
    format!("{}: {what} {up_to}{}.", advice.subject, rounded_bytes(advice.saved_bytes()))
}

fn write_steps(document: &mut Document, advice: &Advice) {
    let up_to = if is_bound(advice) { "up to " } else { "" };
    let under = advice.allocator.map_or(String::new(), |allocator| format!(" under {allocator}"));
    let saved = rounded_bytes(advice.saved_bytes());
    document.heading(format!("{}: saves {up_to}{saved}{under}", advice.subject));
    for (step, number) in advice.steps.iter().zip(1..) {
        let size =
            step.size.map_or(String::new(), |size| format!(", to {}", counted(size, "byte")));
        let saving = match step.saved_bytes {
            0 => "saves nothing until a later step".to_owned(),
            bytes => format!("saves {up_to}{}", counted(bytes, "byte")),
        };
        let mut lines =
            vec![format!("{number}. {}{size}: {saving}.", wording::action(&step.change))];
        lines.extend(wording::evidence(&step.change));
        lines.push(format!("Risk: {}", wording::risk(&step.change)));
        document.lines(lines);
    }
}
