//! Which allocator models suit an input, and where they do not.

use std::fmt;
use std::ops::RangeInclusive;

use slabfit_layout::{Allocator, Language};

use crate::catalog::{Catalog, Platform};

const MODELLED_POSTGRES: RangeInclusive<u32> = 14..=18;

/// A way in which an input is not the kind of build that the allocator models describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mismatch {
    /// Its pointers have this many bytes, and not 8.
    PointerSize(u64),
    /// It is from this major version of PostgreSQL, which has no model.
    PostgresVersion(u32),
    /// It is from a PostgreSQL built with assertions, whose chunks have larger headers.
    Assertions,
    /// It is for macOS.
    MacOs,
    /// It is for Windows.
    Windows,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PointerSize(bytes) => write!(
                formatter,
                "The allocator models are of 64-bit builds, and this input is {}-bit, so their \
                 figures may not hold.",
                bytes * 8
            ),
            Self::PostgresVersion(version) => write!(
                formatter,
                "PostgreSQL {version}'s allocators have no model. These figures are for another \
                 version, and may not hold."
            ),
            Self::Assertions => formatter.write_str(
                "This PostgreSQL is built with assertions, which make its chunks larger. These \
                 figures are for a build without.",
            ),
            Self::MacOs | Self::Windows => write!(
                formatter,
                "The allocator models are of Linux, and this input is for {}, so their figures \
                 may not hold.",
                if *self == Self::MacOs { "macOS" } else { "Windows" }
            ),
        }
    }
}

impl Catalog {
    /// The allocators that a program like this one is likely to use, the likeliest first.
    pub fn suited_allocators(&self) -> Vec<Allocator> {
        let named = |names: &[&str]| names.iter().copied().filter_map(Allocator::named).collect();
        let has = |language| self.definitions().iter().any(|it| it.record().language() == language);
        if let Some(version) = self.postgres_version() {
            let nearest = version.clamp(*MODELLED_POSTGRES.start(), *MODELLED_POSTGRES.end());
            named(&[&format!("pg{nearest}-aset"), &format!("pg{nearest}-slab")])
        } else if self.is_kernel() {
            named(&["kmalloc", "kmem_cache"])
        } else if has(Language::Go) {
            named(&["go"])
        } else if has(Language::Rust) {
            named(&["glibc", "jemalloc", "slabfit"])
        } else {
            named(&["glibc", "jemalloc"])
        }
    }

    /// Why the figures of these allocators may not hold for this input.
    pub fn mismatches(&self, allocators: &[Allocator]) -> Vec<Mismatch> {
        let mut mismatches = Vec::new();
        if allocators.is_empty() {
            return mismatches;
        }
        let mut sizes = self.definitions().iter().map(|it| it.record().target().pointer_size());
        mismatches.extend(sizes.find(|&size| size != 8).map(Mismatch::PointerSize));
        mismatches.extend(match self.platform {
            Platform::MacOs => Some(Mismatch::MacOs),
            Platform::Windows => Some(Mismatch::Windows),
            Platform::Other => None,
        });
        if allocators.iter().any(|allocator| allocator.has_block_sizes()) {
            let version = self.postgres_version().filter(|it| !MODELLED_POSTGRES.contains(it));
            mismatches.extend(version.map(Mismatch::PostgresVersion));
            mismatches.extend(self.has_assertions.then_some(Mismatch::Assertions));
        }
        mismatches
    }
}

/// The CPUs that this machine's kernel sizes its slabs for, which is not the number that this
/// process may use. `None` unless it runs Linux.
pub fn present_cpus() -> Option<u32> {
    let count = |set: &str| {
        let list = std::fs::read_to_string(format!("/sys/devices/system/cpu/{set}")).ok()?;
        list.trim().split(',').map(range_length).sum::<Option<u32>>()
    };
    // The kernel distrusts a count of one, since some machines add their CPUs after booting.
    count("present").filter(|&present| present > 1).or_else(|| count("possible"))
}

/// Of `4-7`, or of `4`.
fn range_length(range: &str) -> Option<u32> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    Some(last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)? + 1)
}
