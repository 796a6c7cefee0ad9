//! Applies a plan's steps in order, and measures the struct after each.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use slabfit_layout::{Allocator, BestSize, Language, ModelError, Record, RecordKind};

pub(crate) use super::cost::Scale;
use super::cost::{Price, Quote};
use super::draft::Draft;
use super::explain::{self, Findings};
use super::file::Step;
use super::types::Types;

pub(crate) struct Outcome {
    pub(crate) name: String,
    pub(crate) scale: Scale,
    pub(crate) allocators: Vec<Allocator>,
    /// What the type costs today, in its declared order, under each allocator.
    pub(crate) current: Vec<Quote>,
    /// The unedited type in its best order, then the type after each step.
    pub(crate) stages: Vec<Stage>,
    /// What the figures assume or leave out.
    pub(crate) caveats: Vec<String>,
}

pub(crate) struct Stage {
    pub(crate) name: String,
    pub(crate) declared: Record,
    /// The size in the best order, which is what gets priced.
    pub(crate) best_size: u64,
    pub(crate) is_proved_minimal: bool,
    pub(crate) sides: Vec<Side>,
    /// One for each allocator.
    pub(crate) quotes: Vec<Quote>,
    pub(crate) findings: Findings,
}

pub(crate) struct Side {
    pub(crate) name: String,
    pub(crate) declared: Record,
    pub(crate) best_size: u64,
    /// How many there are for each object of the planned type.
    pub(crate) share: f64,
}

/// What stays the same through a plan.
pub(crate) struct Subject<'a> {
    pub(crate) name: &'a str,
    pub(crate) record: &'a Arc<Record>,
    pub(crate) allocators: &'a [Allocator],
    pub(crate) scale: Scale,
}

impl Subject<'_> {
    pub(crate) fn run(&self, steps: &[Step], types: &Types) -> anyhow::Result<Outcome> {
        let Self { name, record, .. } = *self;
        ensure!(
            record.kind() != RecordKind::Enum,
            "{name} is a Rust enum, whose layout depends on niches that a plan cannot predict. \
             Plan the struct in its largest variant"
        );
        let mut draft = Draft::new(name, record).with_context(|| format!("cannot plan {name}"))?;
        let mut stages = vec![self.stage("Reorder only", Record::clone(record), Vec::new())?];
        for (number, step) in (1..).zip(steps) {
            let before = draft.clone();
            let cautions = draft.apply(step, number, types)?;
            let unplaceable = |error| step.place.error(format!("cannot lay out {name}: {error}"));
            let declared = draft.parts[0].body.lay_out().map_err(unplaceable)?;
            let mut stage =
                self.stage(&step.name, declared, sides(&draft).map_err(unplaceable)?)?;
            if self.is_ordered_by_compiler() {
                stage.declared = in_best_order(&stage.declared);
            }
            stage.findings = explain::findings(&before, &draft, cautions).map_err(unplaceable)?;
            stages.push(stage);
        }
        Ok(Outcome {
            name: name.to_owned(),
            scale: self.scale,
            allocators: self.allocators.to_vec(),
            current: self.quotes(record.size(), &[])?,
            caveats: self.caveats(&draft, &stages),
            stages,
        })
    }

    fn is_ordered_by_compiler(&self) -> bool {
        self.record.language() == Language::Rust && self.record.best_size().is_none()
    }

    fn stage(&self, name: &str, declared: Record, sides: Vec<Side>) -> anyhow::Result<Stage> {
        let best_size = best_size(&declared);
        Ok(Stage {
            name: name.to_owned(),
            is_proved_minimal: declared.best_size().is_none_or(BestSize::is_proved_minimal),
            quotes: self.quotes(best_size, &sides)?,
            declared,
            best_size,
            sides,
            findings: Findings::default(),
        })
    }

    fn quotes(&self, size: u64, sides: &[Side]) -> anyhow::Result<Vec<Quote>> {
        self.allocators.iter().map(|&each| Price::quote(each, size, sides, self.scale)).collect()
    }

    fn caveats(&self, draft: &Draft, stages: &[Stage]) -> Vec<String> {
        let mut caveats = Vec::new();
        let doubt = stages.iter().find_map(|stage| stage.declared.best_size()?.doubt());
        if let Some(doubt) = doubt {
            caveats.push(format!("These sizes are estimates: {doubt}."));
        } else if stages.iter().any(|stage| !stage.is_proved_minimal) {
            caveats
                .push("A best size is the smallest found, and is not proved minimal.".to_owned());
        }
        if self.is_ordered_by_compiler() {
            caveats
                .push("These sizes assume that rustc picks the order, with no repr(C).".to_owned());
        }
        if draft.parts[0].body.nodes.last().is_some_and(|last| last.is_open_ended()) {
            caveats.push("These sizes leave out the elements of the flexible array.".to_owned());
        }
        let align = stages.iter().filter_map(|stage| stage.declared.align()).max();
        for allocator in self.allocators {
            if let (Some(given), Some(needed)) = (allocator.guaranteed_align(), align)
                && given < needed
            {
                caveats.push(format!(
                    "{allocator} aligns to {given} bytes and the type needs {needed}, so an \
                     aligned allocation costs more than is shown."
                ));
            }
        }
        caveats
    }
}

pub(super) fn best_size(record: &Record) -> u64 {
    record.best_size().map_or(record.size(), BestSize::size)
}

/// Finding the order that moves fewest members takes far longer than finding its size.
pub(crate) fn in_best_order(record: &Record) -> Record {
    record.best_order().map_or_else(|| record.clone(), |order| order.record().clone())
}

fn sides(draft: &Draft) -> Result<Vec<Side>, ModelError> {
    let side = |(part, share): (usize, f64)| {
        let part = &draft.parts[part];
        let declared = part.body.lay_out()?;
        Ok(Side { name: part.name.clone(), best_size: best_size(&declared), declared, share })
    };
    draft.live_parts().into_iter().skip(1).map(side).collect()
}

impl Outcome {
    /// The quote that a stage's own saving is measured from.
    pub(crate) fn quote_before(&self, stage: usize, allocator: usize) -> &Quote {
        let previous = stage.checked_sub(1).map(|previous| &self.stages[previous].quotes);
        &previous.unwrap_or(&self.current)[allocator]
    }

    pub(crate) fn last(&self) -> &Stage {
        self.stages.last().expect("the unedited type is a stage")
    }
}
