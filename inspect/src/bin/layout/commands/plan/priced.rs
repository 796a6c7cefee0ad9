//! A plan's outcome with all that its report and its JSON share: names, prices and caveats.

use anyhow::ensure;
use slabfit_layout::edit::{Caution, Caveat, Outcome, Price, Stage};
use slabfit_layout::{Allocator, FitError};

use crate::config::plan::Step;

pub(super) const OVERLAP_WARNING: &str = "It is unsafe to test one of these members to learn the \
    variant: another arm may have written its bytes.";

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
        let names = ["Reorder only"].into_iter().chain(steps.iter().map(|step| &*step.name));
        let caveats = outcome.caveats(allocators).into_iter().filter_map(caveat).collect();
        Ok(Self { outcome, names: names.collect(), scale, prices, caveats })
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

fn caveat(caveat: Caveat) -> Option<String> {
    Some(match caveat {
        Caveat::Estimate(doubt) => format!("These sizes are estimates: {doubt}."),
        Caveat::NotProvedMinimal => {
            "A best size is the smallest found, and is not proved minimal.".to_owned()
        }
        Caveat::OrderedByCompiler => {
            "These sizes assume that rustc picks the order, with no repr(C).".to_owned()
        }
        Caveat::FlexibleTail => {
            "These sizes leave out the elements of the flexible array.".to_owned()
        }
        Caveat::Underaligned { allocator, given, needed } => format!(
            "{allocator} aligns to {given} bytes and the type needs {needed}, so an aligned \
             allocation costs more than is shown."
        ),
        _ => return None,
    })
}

pub(super) fn cautions(stage: &Stage) -> impl Iterator<Item = String> {
    stage.cautions().iter().filter_map(|caution| match caution {
        Caution::SignedBit(member) => {
            Some(format!("{member} is signed, so one bit holds 0 or -1. Retype it as unsigned."))
        }
        _ => None,
    })
}
