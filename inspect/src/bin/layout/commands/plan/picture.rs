//! What each step of a plan saves, in size and under each allocator.

use crate::commands::plan::run::Outcome;
use crate::render::Figure;
use crate::render::figures::bars::{self, Bar, Panel};

pub(crate) fn figure(outcome: &Outcome) -> Figure {
    let now = Some(outcome.stages[0].declared.size() as f64);
    let sizes = outcome.stages.iter().map(|stage| Some(stage.best_size as f64));
    let mut panels =
        vec![panel(outcome, "Size, each step in its best order".to_owned(), now, sizes)];
    for (index, allocator) in outcome.allocators.iter().enumerate() {
        let later = outcome.stages.iter().map(|stage| &stage.quotes[index]);
        let quotes = [&outcome.current[index]].into_iter().chain(later);
        let mut costs = quotes.map(|quote| quote.as_ref().ok().map(|price| price.per_object()));
        let title = format!("Bytes per object under {allocator}");
        panels.push(panel(outcome, title, costs.next().flatten(), costs));
    }
    bars::figure(&panels)
}

/// A value is `None` where the allocator refuses the size, and that step gets no bar.
fn panel(
    outcome: &Outcome,
    title: String,
    now: Option<f64>,
    steps: impl Iterator<Item = Option<f64>>,
) -> Panel {
    let names =
        outcome.stages.iter().enumerate().map(|(number, stage)| format!("{number} {}", stage.name));
    let mut previous = None;
    let mut bars = Vec::new();
    for (label, value) in [("Now".to_owned(), now)].into_iter().chain(names.zip(steps)) {
        bars.extend(value.map(|after| Bar { label, before: previous.unwrap_or(after), after }));
        previous = value;
    }
    Panel { title, bars }
}
