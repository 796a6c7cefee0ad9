//! Which allocators a report covers.

use slabfit_inspect::Catalog;
use slabfit_layout::{Allocator, Fit, FitError, Language};

use crate::numbers;

#[derive(clap::Args, Default)]
pub(crate) struct AllocatorArgs {
    /// Allocator to fit (repeatable): pg14-aset to pg18-aset, likewise -slab, -generation (15 on)
    /// and -bump (17 on); glibc, jemalloc, mimalloc, kmalloc, slabfit [default: a few that suit the
    /// input]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    allocator: Vec<Allocator>,
    /// Block sizes of a PostgreSQL context; Slab uses INIT alone [default: 8k:8M]
    #[arg(long, value_name = "INIT[:MAX]", value_parser = block_sizes)]
    block_size: Option<(u64, Option<u64>)>,
}

fn block_sizes(text: &str) -> Result<(u64, Option<u64>), String> {
    let (initial, max) =
        text.split_once(':').map_or((text, None), |(initial, max)| (initial, Some(max)));
    Ok((numbers::bytes(initial)?, max.map(numbers::bytes).transpose()?))
}

impl AllocatorArgs {
    /// Whether the user named the allocators.
    pub(crate) fn is_explicit(&self) -> bool {
        !self.allocator.is_empty()
    }

    /// These arguments, with `from_file` standing in if no flag names an allocator.
    pub(crate) fn or_named(&self, from_file: &[Allocator]) -> Self {
        let allocator = if self.is_explicit() { &self.allocator } else { from_file };
        Self { allocator: allocator.to_vec(), ..*self }
    }

    /// The allocators that were named, or else a few that suit the input.
    pub(crate) fn chosen(&self, catalog: Option<&Catalog>) -> anyhow::Result<Vec<Allocator>> {
        let mut allocators = Vec::new();
        for allocator in
            if self.is_explicit() { self.allocator.clone() } else { suited_to(catalog) }
        {
            let sized = match self.block_size {
                Some((initial, max)) if allocator.has_block_sizes() => {
                    allocator.with_block_sizes(initial, max)?
                }
                _ => allocator,
            };
            if !allocators.contains(&sized) {
                allocators.push(sized);
            }
        }
        anyhow::ensure!(
            self.block_size.is_none() || allocators.iter().any(|each| each.has_block_sizes()),
            "--block-size applies to PostgreSQL's contexts; add one, as in --allocator pg18-slab"
        );
        Ok(allocators)
    }

    /// How `size` fits. A refusal is an error only if the user asked for that allocator.
    pub(crate) fn fit(
        &self,
        allocator: Allocator,
        size: u64,
    ) -> Result<Result<Fit, FitError>, FitError> {
        match allocator.fit(size) {
            Err(refusal) if self.is_explicit() => Err(refusal),
            outcome => Ok(outcome),
        }
    }
}

fn suited_to(catalog: Option<&Catalog>) -> Vec<Allocator> {
    let named =
        |names: &[&str]| names.iter().filter_map(|name| Allocator::named(name)).collect::<Vec<_>>();
    let Some(catalog) = catalog else {
        return named(&["pg18-aset", "pg18-slab", "glibc", "jemalloc", "kmalloc", "slabfit"]);
    };
    if let Some(version) = catalog.postgres_version() {
        let nearest = version.clamp(14, 18);
        if nearest != version {
            crate::render::warning(&format!(
                "PostgreSQL {version}'s allocators have no model; these figures are for version {nearest}"
            ));
        }
        return named(&[&format!("pg{nearest}-aset"), &format!("pg{nearest}-slab")]);
    }
    let is_rust =
        catalog.definitions().iter().any(|each| each.record().language() == Language::Rust);
    match (catalog.is_kernel(), is_rust) {
        (true, _) => named(&["kmalloc"]),
        (_, true) => named(&["glibc", "jemalloc", "slabfit"]),
        _ => named(&["glibc", "jemalloc"]),
    }
}
