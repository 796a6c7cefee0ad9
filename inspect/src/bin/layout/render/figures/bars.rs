//! Before and after, as bars: what stayed, and what was saved or added.

use askama::Template;

use crate::render::Figure;
use crate::render::text::{decimal, printable};

/// Bars that belong together, such as one allocator's.
pub(crate) struct Panel {
    pub(crate) title: String,
    pub(crate) bars: Vec<Bar>,
}

/// In bytes.
pub(crate) struct Bar {
    pub(crate) label: String,
    pub(crate) before: f64,
    pub(crate) after: f64,
}

impl Bar {
    fn kept(&self) -> f64 {
        self.before.min(self.after)
    }

    fn moved(&self) -> f64 {
        (self.after - self.before).abs()
    }

    /// Shares that add up alike can differ in the last bit.
    fn has_moved(&self) -> bool {
        self.moved() > 1e-9
    }

    fn outcome(&self) -> String {
        let verb = if self.after < self.before { "saves" } else { "adds" };
        if !self.has_moved() {
            return decimal(self.after);
        }
        format!("{}, {verb} {}", decimal(self.after), decimal(self.moved()))
    }
}

#[derive(Template)]
#[template(path = "bars.html")]
struct Markup<'a> {
    panels: &'a [Panel],
    /// Per cent of the width for each byte. All panels share it, so that they can be compared.
    scale: f64,
}

pub(crate) fn figure(panels: &[Panel]) -> Figure {
    let bars = panels.iter().flat_map(|panel| &panel.bars);
    let longest = bars.map(|bar| bar.before.max(bar.after)).fold(1.0, f64::max);
    let is_empty = panels.iter().all(|panel| panel.bars.is_empty());
    let markup = Markup { panels, scale: 100.0 / longest };
    Figure { html: if is_empty { String::new() } else { markup.to_string() }, text: None }
}
