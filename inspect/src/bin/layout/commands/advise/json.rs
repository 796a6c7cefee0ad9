//! The advice as JSON.

use serde::Serialize;
use serde_json::{Value, json};
use slabfit_heap::advice::{Advice, Change, Step, Unjudged};

use super::{Findings, wording};

#[derive(Serialize)]
pub(super) struct Document<'a> {
    incomplete: bool,
    warnings: Vec<String>,
    snapshots: usize,
    min_saving_bytes: u64,
    left_out: usize,
    unjudged_bytes: u64,
    unjudged: Unjudged,
    advice: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(rename = "type")]
    subject: &'a str,
    count: u64,
    count_min: u64,
    count_max: Option<u64>,
    allocator: Option<String>,
    current_bytes: u64,
    saved_bytes: u64,
    saving_is_bound: bool,
    saved_min: u64,
    saved_max: Option<u64>,
    steps: Vec<StepEntry<'a>>,
}

#[derive(Serialize)]
struct StepEntry<'a> {
    kind: &'static str,
    members: Vec<&'a str>,
    saved_bytes: u64,
    size: Option<u64>,
    #[serde(flatten)]
    facts: Value,
    evidence: String,
    risk: &'static str,
}

pub(super) fn of(findings: &Findings) -> Document<'_> {
    let warnings = findings.warnings();
    let advice = findings.advice.iter().map(entry).collect();
    Document {
        incomplete: !warnings.is_empty(),
        warnings,
        snapshots: findings.sources.len(),
        min_saving_bytes: findings.min_saving,
        left_out: findings.left_out,
        unjudged_bytes: findings.unjudged.total(),
        unjudged: findings.unjudged,
        advice,
    }
}

fn entry(advice: &Advice) -> Entry<'_> {
    Entry {
        subject: &advice.subject,
        count: advice.count,
        count_min: advice.count_min,
        count_max: advice.count_max,
        allocator: advice.allocator.map(|allocator| allocator.to_string()),
        current_bytes: advice.current_bytes,
        saved_bytes: advice.saved_bytes(),
        saving_is_bound: advice.saved_min() < advice.saved_bytes(),
        saved_min: advice.saved_min(),
        saved_max: advice.saved_max(),
        steps: advice.steps.iter().map(step_entry).collect(),
    }
}

fn step_entry(step: &Step) -> StepEntry<'_> {
    let facts = match &step.change {
        Change::Reorder { .. } => json!({}),
        Change::Union { arms, tellers, .. } => json!({
            "arms": Value::from_iter(arms.iter().map(|arm| arm.members.clone())),
            "discriminators": Value::from_iter(tellers.iter().map(|teller| teller.path.clone())),
        }),
        Change::Narrow(all) => {
            json!({ "bits": Value::from_iter(all.iter().map(|it| (it.member.clone(), it.to_bits))) })
        }
        Change::Outline { set, observed, .. } => json!({ "set": set, "observed": observed }),
        Change::Share(copies) => {
            json!({ "compared": copies.compared, "distinct": copies.distinct })
        }
        Change::Intern(copies, holder) => {
            json!({ "compared": copies.compared, "distinct": copies.distinct, "holder": holder })
        }
        Change::Slab { to, .. } => json!({ "allocator": to.to_string() }),
        Change::Lazy { blank, observed } => json!({ "blank": blank, "observed": observed }),
        Change::Spare { holder, .. } => json!({ "holder": holder }),
        Change::Context(group) | Change::Free(group) => json!({ "context": group.name }),
    };
    StepEntry {
        kind: step.change.kind(),
        members: step.change.members(),
        saved_bytes: step.saved_bytes,
        size: step.size,
        facts,
        evidence: wording::evidence(&step.change).join(" "),
        risk: wording::risk(&step.change),
    }
}
