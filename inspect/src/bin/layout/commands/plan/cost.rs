//! What one object costs under one allocator, with its share of the side structs.

use anyhow::ensure;
use slabfit_layout::{Allocator, Fit, FitError};

use super::run::Side;

/// How many objects there are.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    /// In each process.
    pub(crate) count: Option<u64>,
    pub(crate) processes: u64,
}

pub(crate) struct Price {
    /// Of the planned type alone.
    pub(crate) fit: Fit,
    pub(crate) sides_per_object: f64,
    pub(crate) total: Option<u64>,
}

/// A price, or the size that the allocator refuses.
pub(crate) type Quote = Result<Price, FitError>;

impl Price {
    /// A total is the long-run cost of an object times their number. That of a fresh context would
    /// jump with its doubling blocks, and credit a step with luck.
    pub(super) fn quote(
        allocator: Allocator,
        size: u64,
        sides: &[Side],
        scale: Scale,
    ) -> anyhow::Result<Quote> {
        let charge =
            |side: &Side| Ok(allocator.fit(side.best_size)?.cost().per_object() * side.share);
        let charges: Result<Vec<f64>, FitError> = sides.iter().map(charge).collect();
        let (fit, charges) = match (allocator.fit(size), charges) {
            (Ok(fit), Ok(charges)) => (fit, charges),
            (Err(refusal), _) | (_, Err(refusal)) => return Ok(Err(refusal)),
        };
        let sides_per_object = charges.iter().fold(0.0, |sum, charge| sum + charge);
        let mut price = Self { fit, sides_per_object, total: None };
        if let Some(count) = scale.count {
            let total = price.per_object() * count as f64 * scale.processes as f64;
            ensure!(total < i64::MAX as f64, "the total overflows 64 bits. Use a smaller count");
            price.total = Some(total.round() as u64);
        }
        Ok(Ok(price))
    }

    pub(crate) fn per_object(&self) -> f64 {
        self.fit.cost().per_object() + self.sides_per_object
    }

    /// Bytes per object, negative if this costs more than `before`.
    pub(crate) fn saving(&self, before: &Self) -> f64 {
        let saving = before.per_object() - self.per_object();
        // Shares that add up alike can differ in the last bit.
        if saving.abs() < 1e-9 { 0.0 } else { saving }
    }

    pub(crate) fn total_saving(&self, before: &Self) -> Option<i64> {
        Some(before.total? as i64 - self.total? as i64)
    }
}
