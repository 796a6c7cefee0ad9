//! Which allocators a report covers.

use slabfit_binary::{Catalog, present_cpus};
use slabfit_layout::{Allocator, Fit, FitError, Record};

use crate::{numbers, render};

#[derive(clap::Args, Default)]
pub(crate) struct AllocatorArgs {
    /// Allocator to fit (repeatable): pg14-aset to pg19-aset, likewise -slab, -generation (15 on)
    /// and -bump (17 on); glibc, jemalloc, jemalloc-5.3.1 (and later), mimalloc, tcmalloc, musl, go,
    /// kmalloc, kmem_cache, slabfit [default: a few that suit the input]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    allocator: Vec<Allocator>,
    /// Block sizes of a PostgreSQL context; Slab uses INIT alone [default: 8k:8M]
    #[arg(long, value_name = "INIT[:MAX]", value_parser = block_sizes)]
    block_size: Option<(u64, Option<u64>)>,
    /// Alignment of a kmem_cache's objects; SLAB_HWCACHE_ALIGN makes it 64 [default: 8]
    #[arg(long, value_name = "BYTES", value_parser = bytes_or_zero)]
    align: Option<u64>,
    /// CPUs in the machine, which decide the size of a kmem_cache's slabs [default: this machine's]
    #[arg(long, value_name = "N")]
    cpus: Option<u32>,
}

fn bytes_or_zero(text: &str) -> Result<u64, String> {
    if text == "0" { Ok(0) } else { numbers::bytes(text) }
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

    pub(crate) fn has_cache_settings(&self) -> bool {
        self.align.is_some() || self.cpus.is_some()
    }

    /// These arguments, with `from_file` standing in if no flag names an allocator.
    pub(crate) fn or_named(&self, from_file: &[Allocator]) -> Self {
        let allocator = if self.is_explicit() { &self.allocator } else { from_file };
        Self { allocator: allocator.to_vec(), ..*self }
    }

    /// The allocators that were named, or else a few that suit the input.
    pub(crate) fn chosen(&self, catalog: Option<&Catalog>) -> anyhow::Result<Vec<Allocator>> {
        let named = match catalog {
            _ if self.is_explicit() => self.allocator.clone(),
            Some(catalog) => catalog.suited_allocators(),
            None => ASSORTMENT.into_iter().filter_map(Allocator::named).collect(),
        };
        let mut allocators = Vec::new();
        for mut allocator in named {
            if let Some((initial, max)) = self.block_size.filter(|_| allocator.has_block_sizes()) {
                allocator = allocator.with_block_sizes(initial, max)?;
            }
            if let Some((align, cpus)) = allocator.cache_settings() {
                let cpus = self.cpus.or_else(present_cpus).unwrap_or(cpus);
                allocator = allocator.with_cache_settings(self.align.unwrap_or(align), cpus)?;
            }
            if !allocators.contains(&allocator) {
                allocators.push(allocator);
            }
        }
        anyhow::ensure!(
            !self.has_cache_settings()
                || allocators.iter().any(|each| each.cache_settings().is_some()),
            "--align and --cpus apply to a kernel's caches; add --allocator kmem_cache"
        );
        anyhow::ensure!(
            self.block_size.is_none() || allocators.iter().any(|each| each.has_block_sizes()),
            "--block-size applies to PostgreSQL's contexts; add one, as in --allocator pg18-slab"
        );
        Ok(allocators)
    }

    /// For where no other allocator makes sense. It comes with the CPUs, if they were given.
    pub(crate) fn kmem_cache_alone(&self) -> anyhow::Result<(Allocator, Option<u32>)> {
        match self.or_named(&["kmem_cache".parse()?]).chosen(None)?[..] {
            [only] if only.cache_settings().is_some() => Ok((only, self.cpus)),
            _ => anyhow::bail!("a kernel's caches are priced as kmem_cache; leave --allocator out"),
        }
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

/// With no input to go by.
const ASSORTMENT: [&str; 6] = ["pg18-aset", "pg18-slab", "glibc", "jemalloc", "kmalloc", "slabfit"];

#[derive(clap::Args, Default)]
pub(crate) struct TailArgs {
    /// For a type that ends in a flexible array, the bytes allocated beyond its size
    #[arg(long, value_name = "BYTES", value_parser = bytes_or_zero)]
    tail: Option<u64>,
}

/// Goes beside any price of a type for which [`TailArgs::of`] has no answer.
pub(crate) const UNKNOWN_TAIL: &str = "This type ends in a flexible array, so no saving under an \
    allocator is known, and these figures are for an empty tail. --tail BYTES gives its length.";

impl TailArgs {
    pub(crate) fn given(&self) -> Option<u64> {
        self.tail
    }

    /// What is allocated beyond the record's size, if that is known.
    pub(crate) fn of(&self, record: &Record) -> Option<u64> {
        if record.has_flexible_tail() { self.tail } else { Some(0) }
    }
}

/// Warns of each way in which the models do not fit the input, and returns the warnings, for the
/// report and its JSON.
pub(crate) fn warn(catalog: &Catalog, allocators: &[Allocator]) -> Vec<String> {
    let warnings = catalog.mismatches(allocators);
    warnings.iter().for_each(|warning| render::warning(warning));
    warnings
}

/// What the model of Go leaves out, if it prices a size to which that matters.
pub(crate) fn go_caveat(
    allocators: &[Allocator],
    sizes: impl IntoIterator<Item = u64>,
) -> Option<String> {
    let caveat = "Go packs objects under 16 bytes together if they hold no pointers. Since 1.22 it \
                  adds 8 bytes to those over 512 that hold some. The figures for go leave both out.";
    let applies = allocators.iter().any(|allocator| allocator.to_string() == "go")
        && sizes.into_iter().any(|size| !(16..=512).contains(&size));
    applies.then(|| caveat.to_owned())
}
