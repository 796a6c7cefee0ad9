//! The result of a check, for people and as JSON.

use serde::Serialize;
use slabfit_layout::Origin;

use super::judge::{Breach, Verdict};
use crate::render::Document;
use crate::render::text::counted;

pub(crate) fn document(verdict: &Verdict) -> Document {
    let mut document = Document::new("Layout budgets");
    document.lines(verdict.breaches.iter().map(line).collect());
    let (checks, types) =
        (counted(verdict.checks, "check"), counted(verdict.types.len() as u64, "type"));
    document.line(match verdict.breaches.len() {
        0 => format!("Within budget: {checks} on {types}."),
        1 => format!("1 breach in {checks} on {types}."),
        many => format!("{many} breaches in {checks} on {types}."),
    });
    document
}

/// Starts as a compiler's message does, so that an editor can jump to it.
fn line(breach: &Breach) -> String {
    let origin = breach.definition.record().origin().map(|origin| format!("{origin}: "));
    format!(
        "{}{} [{}, {}]",
        origin.unwrap_or_default(),
        sentence(breach),
        breach.rule,
        breach.place
    )
}

pub(super) fn sentence(breach: &Breach) -> String {
    format!("{} {}", breach.definition.name(), breach.message)
}

#[derive(Serialize)]
pub(crate) struct Json<'a> {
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
    pub(crate) fn new(verdict: &'a Verdict) -> Self {
        let breaches = verdict.breaches.iter().map(|breach| {
            let origin = breach.definition.record().origin();
            JsonBreach {
                r#type: breach.definition.name(),
                rule: breach.rule,
                message: sentence(breach),
                actual: breach.actual,
                limit: breach.limit,
                file: origin.map(Origin::file),
                line: origin.and_then(Origin::line),
                budget_file: &breach.place.source,
                budget_line: breach.place.line,
            }
        });
        Self {
            passed: verdict.breaches.is_empty(),
            check_count: verdict.checks,
            type_count: verdict.types.len(),
            breaches: breaches.collect(),
        }
    }
}
