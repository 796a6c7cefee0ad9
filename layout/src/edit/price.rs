//! What one object costs under one allocator, with its share of the side structs.

use super::outcome::Side;
use crate::fit::{Allocator, Fit, FitError};

/// The long-run cost of one object. That in a fresh context would jump with the context's doubling
/// blocks, and credit a step with luck.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    fit: Fit,
    sides_per_object: f64,
    has_unknown_tail: bool,
}

impl Price {
    pub(super) fn new(
        allocator: Allocator,
        size: u64,
        tail: Option<u64>,
        sides: &[Side],
    ) -> Result<Self, FitError> {
        let fit = allocator.fit(size.saturating_add(tail.unwrap_or(0)))?;
        let mut sides_per_object = 0.0;
        for side in sides {
            sides_per_object += allocator.fit(side.size)?.cost().per_object() * side.share;
        }
        Ok(Self { fit, sides_per_object, has_unknown_tail: tail.is_none() })
    }

    /// Whether the type ends in a flexible array whose [length](super::Plan::tail) was not given.
    /// The price is then that with an empty one, and no saving follows from it.
    pub fn has_unknown_tail(&self) -> bool {
        self.has_unknown_tail
    }

    /// How the planned type fits, with its tail and without the side structs.
    pub fn fit(&self) -> &Fit {
        &self.fit
    }

    /// The bytes per object that go to side structs.
    pub fn sides_per_object(&self) -> f64 {
        self.sides_per_object
    }

    /// Bytes per object, with the side structs.
    pub fn per_object(&self) -> f64 {
        self.fit.cost().per_object() + self.sides_per_object
    }

    /// Bytes per object, negative if this costs more than `before`.
    pub fn saving(&self, before: &Self) -> f64 {
        let saving = before.per_object() - self.per_object();
        // Shares that add up alike can differ in the last bit.
        if saving.abs() < 1e-9 { 0.0 } else { saving }
    }

    /// The bytes for `count` objects in each of `processes`, unless that is beyond `i64::MAX`.
    pub fn total(&self, count: u64, processes: u64) -> Option<u64> {
        let total = self.per_object() * count as f64 * processes as f64;
        (total < i64::MAX as f64).then(|| total.round() as u64)
    }
}
