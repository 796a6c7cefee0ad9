//! Which allocator models suit an input, and where they do not.

use slabfit_layout::{Allocator, Language};

use crate::catalog::{Catalog, Platform};

impl Catalog {
    /// The allocators that a program like this one is likely to use, the likeliest first.
    pub fn suited_allocators(&self) -> Vec<Allocator> {
        let named = |names: &[&str]| names.iter().copied().filter_map(Allocator::named).collect();
        let has = |language| self.definitions().iter().any(|it| it.record().language() == language);
        if let Some(version) = self.postgres_version {
            let (oldest, newest) = Allocator::POSTGRES_VERSIONS.into_inner();
            let nearest = version.clamp(oldest, newest);
            named(&[&format!("pg{nearest}-aset"), &format!("pg{nearest}-slab")])
        } else if self.is_kernel {
            named(&["kmalloc", "kmem_cache"])
        } else if has(Language::Go) {
            named(&["go"])
        } else if has(Language::Rust) {
            named(&["glibc", "jemalloc", "slabfit"])
        } else {
            named(&["glibc", "jemalloc"])
        }
    }

    /// Why the figures of these allocators may not hold for this input, a sentence or two for each.
    pub fn mismatches(&self, allocators: &[Allocator]) -> Vec<String> {
        let mut mismatches = Vec::new();
        if allocators.is_empty() {
            return mismatches;
        }
        let mut sizes = self.definitions().iter().map(|it| it.record().target().pointer_size());
        if let Some(bytes) = sizes.find(|&size| size != 8) {
            mismatches.push(format!(
                "The allocator models are of 64-bit builds, and this input is {}-bit, so their \
                 figures may not hold.",
                bytes * 8
            ));
        }
        if self.platform != Platform::Other {
            mismatches.push(format!(
                "The allocator models are of Linux, and this input is for {}, so their figures \
                 may not hold.",
                if self.platform == Platform::MacOs { "macOS" } else { "Windows" }
            ));
        }
        if !allocators.iter().any(|allocator| allocator.has_block_sizes()) {
            return mismatches;
        }
        if let Some(version) =
            self.postgres_version.filter(|it| !Allocator::POSTGRES_VERSIONS.contains(it))
        {
            mismatches.push(format!(
                "PostgreSQL {version}'s allocators have no model. These figures are for another \
                 version, and may not hold."
            ));
        }
        if self.has_assertions {
            let warning = "This PostgreSQL is built with assertions, which make its chunks larger. \
                           These figures are for a build without.";
            mismatches.push(warning.to_owned());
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
