//! Every type of an input, weighed by what it wastes.

use rayon::prelude::*;
use slabfit_layout::{Allocator, BestSize, Boxing, Coverage};

use crate::catalog::{Catalog, Definition};

/// What an [`Appraisal`] may assume.
#[derive(Clone, Copy, Debug, Default)]
pub struct Assumptions {
    /// The bytes allocated beyond the size of each type that ends in a flexible array.
    pub tail: Option<u64>,
    /// Advise the best order, and not the careful one.
    pub ignores_intent: bool,
}

/// One type with the analyses that are quick enough to run on all of them.
#[derive(Clone, Debug)]
pub struct Appraisal<'a> {
    /// The type.
    pub definition: &'a Definition,
    assumptions: Assumptions,
    /// Its holes and padding.
    pub coverage: Coverage,
    /// Its size in the best order, unless the compiler picks the order.
    pub best_size: Option<BestSize>,
    /// Its size in the careful order, unless the compiler picks the order.
    pub careful_size: Option<BestSize>,
    /// For a Rust enum, what boxing its largest variant would make of it.
    pub boxing: Option<Boxing<'a>>,
    /// Whether another definition in the catalog has its name.
    pub has_namesake: bool,
}

impl Catalog {
    /// Appraises the definitions that `picks` accepts, in parallel on the current rayon pool.
    ///
    /// ```no_run
    /// use slabfit_binary::{Assumptions, Reader};
    ///
    /// let catalog = Reader::new().read_all("vmlinux")?;
    /// let mut types = catalog.appraise(Assumptions::default(), |_| true);
    /// types.sort_by_key(|each| std::cmp::Reverse(each.reorder_saving()));
    /// for each in types.iter().take(20) {
    ///     println!("{:6} {}", each.reorder_saving(), each.definition.name());
    /// }
    /// # Ok::<(), slabfit_binary::Error>(())
    /// ```
    pub fn appraise(
        &self,
        assumptions: Assumptions,
        picks: impl Fn(&Definition) -> bool,
    ) -> Vec<Appraisal<'_>> {
        let mut picked: Vec<(&Definition, bool)> = Vec::new();
        for namesakes in self.definitions().chunk_by(|a, b| a.name() == b.name()) {
            let wanted = namesakes.iter().filter(|each| picks(each));
            picked.extend(wanted.map(|each| (each, namesakes.len() > 1)));
        }
        let appraise = |(each, has_namesake)| Appraisal::new(each, assumptions, has_namesake);
        picked.into_par_iter().map(appraise).collect()
    }
}

impl Definition {
    /// Whether it is declared under `uapi/`, where Linux keeps the layouts that user space relies on.
    pub fn is_uapi(&self) -> bool {
        self.record().origin().is_some_and(slabfit_layout::Origin::is_uapi)
    }
}

impl<'a> Appraisal<'a> {
    pub(crate) fn new(
        definition: &'a Definition,
        assumptions: Assumptions,
        has_namesake: bool,
    ) -> Self {
        let record = definition.record();
        let best = record.best_size();
        let can_shrink = best.is_some_and(|best| best.size() < record.size());
        Self {
            definition,
            assumptions,
            coverage: record.coverage(),
            best_size: best,
            careful_size: if can_shrink { record.careful_size(&[]) } else { best },
            boxing: Boxing::of_largest_variant(record),
            has_namesake,
        }
    }

    /// The careful size, or the best one where intent is ignored.
    pub fn advised_size(&self) -> Option<BestSize> {
        if self.assumptions.ignores_intent { self.best_size } else { self.careful_size }
    }

    /// The bytes by which the advised order shrinks it.
    pub fn reorder_saving(&self) -> u64 {
        self.advised_size().map_or(0, |advised| self.size() - advised.size())
    }

    /// The bytes by which the best order shrinks it.
    pub fn greatest_saving(&self) -> u64 {
        self.best_size.map_or(0, |best| self.size() - best.size())
    }

    /// The bytes by which [`boxing`](Self::boxing) shrinks it.
    pub fn boxing_saving(&self) -> u64 {
        self.boxing.map_or(0, |boxing| self.size() - boxing.size)
    }

    /// Whether it ends in a flexible array whose length was not assumed.
    pub fn has_unknown_tail(&self) -> bool {
        self.definition.record().has_flexible_tail() && self.assumptions.tail.is_none()
    }

    /// The bytes per object that shrinking to `smaller` saves. `None` if the allocator cannot hold
    /// the type, or if an [unknown tail](Self::has_unknown_tail) decides.
    pub fn saving_under(&self, allocator: Allocator, smaller: BestSize) -> Option<f64> {
        let is_changed = smaller.size() < self.size();
        let tail = match self.assumptions.tail {
            None if is_changed && self.has_unknown_tail() => return None,
            Some(tail) if self.definition.record().has_flexible_tail() => tail,
            _ => 0,
        };
        allocator.saving(self.size().checked_add(tail)?, smaller.size() + tail)
    }

    /// Its size as declared.
    pub fn size(&self) -> u64 {
        self.definition.record().size()
    }
}
