//! What a change of size, or of block size, saves.

use super::{Allocator, Fit};

impl Allocator {
    /// The bytes per object that going from one size to another saves, or 0 if it costs more.
    /// `None` if the allocator refuses either size.
    pub fn saving(self, from: u64, to: u64) -> Option<f64> {
        let takes = |size| Some(self.fit(size).ok()?.cost().per_object());
        Some((takes(from)? - takes(to)?).max(0.0))
    }
}

impl Fit {
    /// For PostgreSQL's Slab, the fit in the power-of-two block size that wastes least on `count`
    /// objects. With no count a larger block always wins, so it is the smallest that comes within
    /// 1% of the largest.
    pub fn in_best_block(&self, count: Option<u64>) -> Option<Self> {
        let choices = self.allocator.block_size_choices(self.size);
        if let Some(count) = count {
            let total =
                |choice: &Self| choice.usage(count).map_or(u64::MAX, |usage| usage.total_bytes);
            return choices.into_iter().min_by_key(total);
        }
        let least = choices.iter().map(Self::cost).min()?.per_object();
        choices.into_iter().find(|choice| choice.cost().per_object() <= least * 1.01)
    }
}
