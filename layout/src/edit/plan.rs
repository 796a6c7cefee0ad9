//! Applies a plan's steps in order, and measures the struct after each.

use std::sync::Arc;

use super::draft::Draft;
use super::error::{Fault, PlanError};
use super::findings::{self, Caution, Findings};
use super::outcome::{Outcome, Side, Stage};
use super::step::Edit;
use super::types::{KnownTypes, Types};
use crate::model::{ModelError, Record, RecordKind, Type};
use crate::reorder::BestSize;

/// A type, and the steps to try on it.
#[derive(Clone, Debug)]
pub struct Plan {
    name: String,
    record: Arc<Record>,
    steps: Vec<Vec<Edit>>,
    other_types: Arc<KnownTypes>,
}

impl Plan {
    /// A plan with no steps yet. Side structs and faults are named after `name`.
    pub fn new(name: impl Into<String>, record: &Arc<Record>) -> Self {
        let record = record.clone();
        Self { name: name.into(), record, steps: Vec::new(), other_types: Arc::default() }
    }

    /// Adds a step, whose edits apply in order.
    pub fn step(mut self, edits: Vec<Edit>) -> Self {
        self.steps.push(edits);
        self
    }

    /// Lets declarations name these types and all that they hold. Those that the planned type holds
    /// are always known, and hide others of the same name.
    pub fn types(mut self, types: impl IntoIterator<Item = Type>) -> Self {
        self.other_types = Arc::new(KnownTypes::collect(types));
        self
    }

    /// Applies the steps.
    pub fn run(&self) -> Result<Outcome, PlanError> {
        let owner = || self.name.clone();
        if self.record.kind() == RecordKind::Enum {
            return Err(Fault::Enum(owner()).into());
        }
        let mut draft = Draft::new(&self.name, &self.record)
            .map_err(|cause| Fault::Unplannable { owner: owner(), cause })?;
        let unedited = Stage {
            declared: draft.parts[0].body.marking(&self.record),
            best: self.record.best_size(),
            sides: Vec::new(),
            findings: Findings::default(),
        };
        let is_ordered_by_compiler = unedited.best.is_none();
        let types = Types::new(&self.record, &self.other_types);
        let mut stages = vec![unedited];
        for (step, edits) in self.steps.iter().enumerate() {
            let before = draft.clone();
            let cautions = draft.apply(edits, step, &types).map_err(|error| error.in_step(step))?;
            let mut stage = measure(&before, &draft, cautions).map_err(|cause| {
                PlanError::from(Fault::Unplaceable { owner: owner(), cause }).in_step(step)
            })?;
            if is_ordered_by_compiler {
                stage.declared = in_best_order(&stage.declared);
            }
            stages.push(stage);
        }
        Ok(Outcome { stages, draft, is_ordered_by_compiler })
    }
}

fn measure(before: &Draft, after: &Draft, cautions: Vec<Caution>) -> Result<Stage, ModelError> {
    let declared = after.parts[0].body.lay_out()?;
    let mut sides = Vec::new();
    for (part, share) in after.live_parts().into_iter().skip(1) {
        let part = &after.parts[part];
        let declared = part.body.lay_out()?;
        sides.push(Side { name: part.name.clone(), size: best_size(&declared), declared, share });
    }
    let findings = findings::between(before, after, cautions)?;
    Ok(Stage { best: declared.best_size(), declared, sides, findings })
}

pub(super) fn best_size(record: &Record) -> u64 {
    record.best_size().map_or(record.size(), BestSize::size)
}

/// Finding the order that moves fewest members takes far longer than finding its size.
pub(super) fn in_best_order(record: &Record) -> Record {
    record.best_order().map_or_else(|| record.clone(), |order| order.record().clone())
}
