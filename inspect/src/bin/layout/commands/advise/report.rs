//! The ranking, and then each type's steps with their evidence and risk.

use slabfit_heap::advice::Advice;

use super::{Findings, wording};
use crate::render::text::{counted, grouped, percent, rounded_bytes};
use crate::render::{Column, Document, Step, Table, Tone};

pub(super) fn document(findings: &Findings, top: usize) -> Document {
    let census = &findings.censuses[0];
    let mut document = Document::new(format!("Advice for {}", census.program));
    findings.sources.iter().for_each(|source| document.input(source));
    let total = findings.censuses[findings.largest].total_bytes;
    document.title(format!("{}: what would save most of {}", census.program, rounded_bytes(total)));
    let mut lines: Vec<_> =
        findings.warnings().iter().map(|it| format!("Incomplete: {it}")).collect();
    let Some(best) = findings.advice.first() else {
        let worth = if findings.left_out == 0 { "anything" } else { "enough" };
        lines.push(format!("No change was found that would save {worth}."));
        lines.extend(limits(findings));
        document.summary(lines);
        return document;
    };
    lines.push(headline(best));
    lines.push(match findings.sources.len() {
        1 => "One snapshot suggests, and never proves. Give more cores to test it.".to_owned(),
        count => format!("All {count} snapshots allow these changes, which still proves nothing."),
    });
    lines.push("Savings can overlap, so they are not added up.".to_owned());
    lines.extend(limits(findings));
    document.summary(lines);

    let (shown, rest) = findings.advice.split_at(top.min(findings.advice.len()));
    let mut table = Table::of_numbers(
        "Type or context",
        &["Count", "Bytes now", "Saves", "Share"],
        Some(Column::text("Steps")),
    );
    for advice in shown {
        let kinds: Vec<_> = advice.steps.iter().map(|step| step.change.kind()).collect();
        // The bytes are those of the objects that were found, and the saving may count on more.
        let at_least = if advice.saved_max() > Some(advice.current_bytes) { ">=" } else { "" };
        table.row(vec![
            advice.subject.clone(),
            range(advice.count_min, advice.count, advice.count_max),
            format!("{at_least}{}", grouped(advice.current_bytes)),
            range(advice.saved_min(), advice.saved_bytes(), advice.saved_max()),
            percent(advice.saved_bytes(), advice.current_bytes),
            kinds.join(", "),
        ]);
    }
    if !rest.is_empty() {
        table.toned_row(Tone::Quiet, vec![format!("({} more)", grouped(rest.len() as u64))]);
    }
    document.table_with_steps(table, shown.iter().map(detail).collect());
    document
}

/// What was left out, and what was not looked at.
fn limits(findings: &Findings) -> Vec<String> {
    let (unjudged, mut lines) = (&findings.unjudged, Vec::new());
    let of_heap = [(unjudged.untyped_bytes, "untyped"), (unjudged.other_bytes, "in small types")];
    let of_types = [
        (unjudged.frozen_bytes, "in frozen types, whose layout is stored or shared"),
        (unjudged.unreadable_bytes, "in types whose declaration could not be read"),
    ];
    let parts = of_heap
        .iter()
        .filter(|_| !findings.is_for_one_type)
        .chain(&of_types)
        .filter(|(bytes, _)| *bytes > 0);
    let total: u64 = parts.clone().map(|(bytes, _)| bytes).sum();
    if total > 0 {
        let parts: Vec<_> =
            parts.map(|(bytes, why)| format!("{} {why}", rounded_bytes(*bytes))).collect();
        let share = percent(total, findings.censuses[findings.largest].chunk_bytes);
        lines.push(format!("Not judged: {share} of the live bytes. That is {}.", parts.join("; ")));
    }
    if findings.left_out > 0 {
        let (count, least) =
            (counted(findings.left_out as u64, "change"), rounded_bytes(findings.min_saving));
        lines.push(format!("Left out: {count} that would save under {least} (--min-saving)."));
    }
    lines
}

/// A figure that may be less than was found, or more.
fn range(least: u64, found: u64, most: Option<u64>) -> String {
    match most {
        Some(most) if least == most => grouped(found),
        Some(most) if least == 0 => format!("<={}", grouped(most)),
        Some(most) => format!("{}..{}", grouped(least), grouped(most)),
        None if least == found => format!(">={}", grouped(least)),
        None => format!("~{}", grouped(found)),
    }
}

/// Goes before the saving on the objects that were found.
fn hedge(advice: &Advice) -> &'static str {
    match (
        advice.saved_min() < advice.saved_bytes(),
        advice.saved_max() == Some(advice.saved_bytes()),
    ) {
        (false, true) => "",
        (true, true) => "up to ",
        (false, false) => "at least ",
        (true, false) => "about ",
    }
}

fn headline(advice: &Advice) -> String {
    let what = match &advice.steps[..] {
        [only] => format!("{} saves", wording::gist(&only.change)),
        steps => format!("{} steps save", steps.len()),
    };
    let up_to = hedge(advice);
    format!("{}: {what} {up_to}{}.", advice.subject, rounded_bytes(advice.saved_bytes()))
}

fn detail(advice: &Advice) -> (String, Vec<Step>) {
    let up_to = hedge(advice);
    let under = advice.allocator.map_or(String::new(), |allocator| format!(" under {allocator}"));
    let saved = rounded_bytes(advice.saved_bytes());
    let mut steps = Vec::new();
    for (step, number) in advice.steps.iter().zip(1..) {
        let size =
            step.size.map_or(String::new(), |size| format!(", to {}", counted(size, "byte")));
        let saving = match step.saved_bytes {
            0 => "saves nothing until a later step".to_owned(),
            bytes if step.change.is_bound() => format!("saves up to {}", counted(bytes, "byte")),
            bytes => format!("saves {}", counted(bytes, "byte")),
        };
        steps.push(Step {
            action: format!("{number}. {}{size}: {saving}.", wording::action(&step.change)),
            evidence: wording::evidence(&step.change),
            risk: wording::risk(&step.change).to_owned(),
        });
    }
    (format!("{}: saves {up_to}{saved}{under}", advice.subject), steps)
}
