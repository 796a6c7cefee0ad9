//! What each step of a plan saves, in size and under each allocator.

use super::priced::{Priced, Prices};
use crate::render::Figure;
use crate::render::figures::bars::{self, Bar, Panel};

pub(crate) fn figure(priced: &Priced) -> Figure {
    let now = Some(priced.stages()[0].declared().size() as f64);
    let sizes = priced.stages().iter().map(|stage| Some(stage.priced_size() as f64));
    let mut panels = vec![panel(priced, "Size".to_owned(), now, sizes)];
    for Prices { allocator, quotes } in &priced.prices {
        let mut costs =
            quotes.iter().map(|quote| quote.as_ref().ok().map(|price| price.per_object()));
        let is_tail_unknown = quotes.iter().flatten().any(|price| price.has_unknown_tail());
        let tail = if is_tail_unknown { ", with an empty tail" } else { "" };
        let title = format!("Bytes per object under {allocator}{tail}");
        panels.push(panel(priced, title, costs.next().flatten(), costs));
    }
    bars::figure(&panels)
}

/// A value is `None` where the allocator refuses the size, and that step gets no bar.
fn panel(
    priced: &Priced,
    title: String,
    now: Option<f64>,
    steps: impl Iterator<Item = Option<f64>>,
) -> Panel {
    let names = priced.names.iter().enumerate().map(|(number, name)| format!("{number} {name}"));
    let mut previous = None;
    let mut bars = Vec::new();
    for (label, value) in [("Now".to_owned(), now)].into_iter().chain(names.zip(steps)) {
        bars.extend(value.map(|after| Bar { label, before: previous.unwrap_or(after), after }));
        previous = value;
    }
    Panel { title, bars }
}
