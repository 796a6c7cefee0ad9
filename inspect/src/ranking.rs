//! Every type of an input, weighed by what it wastes and put in order.

use std::cmp::Reverse;

use rayon::prelude::*;
use slabfit_layout::{Allocator, BestSize, Coverage};

use crate::catalog::{Catalog, Definition};

/// One type with the analyses that are quick enough to run on all of them.
#[derive(Clone, Debug)]
pub struct Appraisal<'a> {
    definition: &'a Definition,
    coverage: Coverage,
    best: Option<BestSize>,
    has_namesake: bool,
}

impl Catalog {
    /// Appraises the definitions that `picks` accepts, in parallel on the current rayon pool.
    ///
    /// ```no_run
    /// use slabfit_inspect::{Ranking, Reader};
    ///
    /// let catalog = Reader::new().read_all("vmlinux")?;
    /// let mut types = catalog.appraise(|_| true);
    /// Ranking::Reorder.sort(&mut types);
    /// for each in types.iter().take(20) {
    ///     println!("{:6} {}", each.reorder_saving(), each.definition().name());
    /// }
    /// # Ok::<(), slabfit_inspect::Error>(())
    /// ```
    pub fn appraise(&self, picks: impl Fn(&Definition) -> bool) -> Vec<Appraisal<'_>> {
        let mut picked: Vec<(&Definition, bool)> = Vec::new();
        for namesakes in self.definitions().chunk_by(|a, b| a.name() == b.name()) {
            let wanted = namesakes.iter().filter(|each| picks(each));
            picked.extend(wanted.map(|each| (each, namesakes.len() > 1)));
        }
        picked.into_par_iter().map(|(each, is_shared)| Appraisal::new(each, is_shared)).collect()
    }
}

impl<'a> Appraisal<'a> {
    fn new(definition: &'a Definition, has_namesake: bool) -> Self {
        let record = definition.record();
        Self { definition, coverage: record.coverage(), best: record.best_size(), has_namesake }
    }

    /// The type.
    pub fn definition(&self) -> &'a Definition {
        self.definition
    }

    /// Whether another definition in the catalog has its name.
    pub fn has_namesake(&self) -> bool {
        self.has_namesake
    }

    /// Its holes and padding.
    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// Its size in the best order, unless the compiler picks the order.
    pub fn best_size(&self) -> Option<BestSize> {
        self.best
    }

    /// The bytes by which reordering shrinks it.
    pub fn reorder_saving(&self) -> u64 {
        self.best.map_or(0, |best| self.size() - best.size())
    }

    /// The bytes per object that reordering saves, if the allocator can hold the type.
    pub fn saving_under(&self, allocator: Allocator) -> Option<f64> {
        allocator.saving(self.size(), self.best?.size())
    }

    fn size(&self) -> u64 {
        self.definition.record().size()
    }
}

/// What to rank types by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ranking {
    /// The largest first.
    Size,
    /// The most holes and tail padding first.
    Padding,
    /// The most bytes saved by reordering first.
    Reorder,
    /// The most bytes saved per object under this allocator first.
    Allocator(Allocator),
    /// Alphabetically.
    Name,
}

impl Ranking {
    /// Types that tie keep their order, which from [`Catalog::appraise`] is by name.
    pub fn sort(self, types: &mut [Appraisal<'_>]) {
        match self {
            Self::Size => types.sort_by_cached_key(|each| Reverse(each.size())),
            Self::Padding => types.sort_by_cached_key(|each| Reverse(each.coverage.padding())),
            Self::Reorder => types.sort_by_cached_key(|each| Reverse(each.reorder_saving())),
            Self::Allocator(allocator) => types.sort_by_cached_key(|each| {
                // The bits of a float that is not negative sort as it does.
                let saving = each.saving_under(allocator).unwrap_or(0.0).to_bits();
                Reverse((saving, each.reorder_saving()))
            }),
            Self::Name => types.sort_by_key(|each| each.definition.name()),
        }
    }
}
