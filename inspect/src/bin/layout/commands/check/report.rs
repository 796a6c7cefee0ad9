//! The result of a check, for people and as JSON.

use serde::Serialize;
use slabfit_layout::Origin;

use super::judge::{Finding, Outcome};
use super::wording;
use crate::render::Document;
use crate::render::text::counted;

pub(super) fn document(outcome: &Outcome) -> Document {
    let mut document = Document::new("Layout budgets");
    document.lines(outcome.findings.iter().map(line).collect());
    let (checks, types) =
        (counted(outcome.checks, "check"), counted(outcome.types.len() as u64, "type"));
    document.line(match outcome.findings.len() {
        0 => format!("Within budget: {checks} on {types}."),
        1 => format!("1 breach in {checks} on {types}."),
        many => format!("{many} breaches in {checks} on {types}."),
    });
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
}

#[derive(Serialize)]
struct JsonBreach<'a> {
    r#type: &'a str,
    rule: &'static str,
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
            let origin = finding.breach.origin();
            JsonBreach {
                r#type: finding.breach.type_name(),
                rule: finding.rule,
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
            type_count: outcome.types.len(),
            breaches: breaches.collect(),
        }
    }
}
