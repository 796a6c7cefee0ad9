//! The result of a check, for people and as JSON.

use serde::Serialize;
use slabfit_layout::Origin;

use super::judge::{Finding, Outcome};
use super::wording;
use crate::render::Document;
use crate::render::text::{counted, grouped};

pub(super) fn document(outcome: &Outcome, inputs: &[String], has_warnings: bool) -> Document {
    let mut document = Document::new("Layout budgets");
    inputs.iter().for_each(|input| document.input(input));
    document.lines(outcome.findings.iter().map(line).collect());
    let (checks, types) =
        (counted(outcome.checks, "check"), counted(outcome.type_count as u64, "type"));
    let mut totals = vec![match outcome.findings.len() as u64 {
        0 => format!("Within budget: {checks} on {types}."),
        1 => format!("1 breach in {checks} on {types}."),
        many => format!("{} breaches in {checks} on {types}.", grouped(many)),
    }];
    if !outcome.vanished.is_empty() {
        totals.push(format!("Gone since the baseline: {}.", wording::few_names(&outcome.vanished)));
    }
    document.summary(totals);
    if has_warnings {
        document.lines(outcome.warnings.clone());
    }
    document
}

/// Starts as a compiler's message does, so that an editor can jump to it.
fn line(finding: &Finding) -> String {
    let origin = finding.breach.origin().map(|origin| format!("{origin}: "));
    format!(
        "{}{} [{}, {}]",
        origin.unwrap_or_default(),
        wording::breach(&finding.breach),
        finding.rule,
        finding.place
    )
}

#[derive(Serialize)]
pub(super) struct Json<'a> {
    passed: bool,
    check_count: u64,
    type_count: usize,
    breaches: Vec<JsonBreach<'a>>,
    vanished: Vec<&'a str>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct JsonBreach<'a> {
    r#type: &'a str,
    rule: &'static str,
    change: Option<&'static str>,
    member: Option<&'a str>,
    message: String,
    actual: Option<u64>,
    limit: Option<u64>,
    file: Option<&'a str>,
    line: Option<u32>,
    budget_file: &'a str,
    budget_line: Option<u32>,
}

impl<'a> Json<'a> {
    pub(super) fn new(outcome: &'a Outcome) -> Self {
        let breaches = outcome.findings.iter().map(|finding| {
            let (actual, limit) = wording::actual_and_limit(finding.breach.violation());
            let (change, member) = wording::abi_change_and_member(finding.breach.violation());
            let origin = finding.breach.origin();
            JsonBreach {
                r#type: finding.breach.type_name(),
                rule: finding.rule,
                change,
                member,
                message: wording::breach(&finding.breach),
                actual,
                limit,
                file: origin.map(Origin::file),
                line: origin.and_then(Origin::line),
                budget_file: &finding.place.source,
                budget_line: finding.place.line,
            }
        });
        Self {
            passed: outcome.findings.is_empty(),
            check_count: outcome.checks,
            type_count: outcome.type_count,
            breaches: breaches.collect(),
            vanished: outcome.vanished.iter().map(|old| old.name()).collect(),
            warnings: &outcome.warnings,
        }
    }
}
