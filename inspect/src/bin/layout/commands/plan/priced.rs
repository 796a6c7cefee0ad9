//! A plan's outcome with all that its report and its JSON share: names, prices and caveats.

use anyhow::ensure;
use slabfit_layout::edit::{Order, Outcome, Price, Stage};
use slabfit_layout::{Allocator, FitError};

use crate::config::plan::Step;

/// A price, or the size that the allocator refuses.
pub(super) type Quote = Result<Price, FitError>;

/// How many objects there are.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    /// In each process.
    pub(super) count: Option<u64>,
    pub(super) processes: u64,
}

pub(super) struct Priced<'a> {
    pub(super) outcome: &'a Outcome,
    /// One for each stage.
    pub(super) names: Vec<&'a str>,
    pub(super) scale: Scale,
    pub(super) prices: Vec<Prices>,
    pub(super) caveats: Vec<String>,
    /// How the allocators' models do not fit the input.
    pub(super) warnings: Vec<String>,
}

/// The plan under one allocator.
pub(super) struct Prices {
    pub(super) allocator: Allocator,
    /// The type as it is today, and then each stage.
    pub(super) quotes: Vec<Quote>,
}

impl<'a> Priced<'a> {
    pub(super) fn new(
        outcome: &'a Outcome,
        steps: &'a [Step],
        allocators: &[Allocator],
        scale: Scale,
    ) -> anyhow::Result<Self> {
        let mut prices = Vec::new();
        for &allocator in allocators {
            let mut quotes = vec![outcome.current_price(allocator)];
            quotes.extend(outcome.stages().iter().map(|stage| stage.price(allocator)));
            ensure!(
                scale.count.is_none()
                    || quotes.iter().flatten().all(|price| scale.total(price).is_some()),
                "the total overflows 64 bits. Use a smaller count"
            );
            prices.push(Prices { allocator, quotes });
        }
        let first = if outcome.order() == Order::Declared { "Unchanged" } else { "Reorder only" };
        let names = [first].into_iter().chain(steps.iter().map(|step| &*step.name)).collect();
        Ok(Self { outcome, names, scale, prices, caveats: Vec::new(), warnings: Vec::new() })
    }

    pub(super) fn stages(&self) -> &'a [Stage] {
        self.outcome.stages()
    }
}

impl Prices {
    /// The quote that a stage's own saving is measured from, and the stage's own.
    pub(super) fn around(&self, stage: usize) -> (&Quote, &Quote) {
        (&self.quotes[stage], &self.quotes[stage + 1])
    }
}

impl Scale {
    pub(super) fn total(self, price: &Price) -> Option<u64> {
        price.total(self.count?, self.processes)
    }

    pub(super) fn saving(self, before: &Price, after: &Price) -> Option<i64> {
        Some(self.total(before)? as i64 - self.total(after)? as i64)
    }
}

/// Both prices, if the difference between them is a saving that is known.
pub(super) fn comparable<'a>(
    before: &'a Quote,
    after: &'a Quote,
) -> Option<(&'a Price, &'a Price)> {
    let known = |quote: &'a Quote| quote.as_ref().ok().filter(|price| !price.has_unknown_tail());
    known(before).zip(known(after))
}
