//! What a cache would take if its objects were smaller.

use std::cmp::Reverse;

use slabfit_layout::{Allocator, Record};

use super::Cache;

const WORD: u64 = 8;
const CACHE_LINE: u64 = 64;

fn model(align: u64, cpus: u32) -> Option<Allocator> {
    Allocator::named("kmem_cache")?.with_cache_settings(align, cpus).ok()
}

fn is_reproduced(cache: &Cache, cpus: u32) -> bool {
    let fit = model(WORD, cpus).and_then(|model| model.fit(cache.slot_bytes).ok());
    fit.and_then(|fit| fit.block_bytes()) == Some(cache.slab_bytes)
}

/// A saved file does not say how many CPUs the machine had, but the sizes of its slabs do.
pub(super) fn likeliest_cpus(caches: &[Cache]) -> u32 {
    let reproduced = |cpus| caches.iter().filter(|cache| is_reproduced(cache, cpus)).count();
    (0..=13).map(|power| 1 << power).min_by_key(|&cpus| Reverse(reproduced(cpus))).unwrap_or(1)
}

/// One way in which a type can have come to fill a cache's slots.
#[derive(Clone, Copy)]
pub(super) struct Filling {
    align: u64,
    /// The type with its free pointer or its tail, before alignment.
    bytes: u64,
}

fn alignments(cache: &Cache, record: &Record) -> impl Iterator<Item = u64> {
    let (least, most) = match cache.align {
        Some(align) => (align.max(WORD), align),
        None => (record.align().unwrap_or(WORD).max(WORD), CACHE_LINE),
    };
    let doubling = std::iter::successors(Some(least), |align| align.checked_mul(2));
    doubling.take_while(move |&align| align <= most.max(least))
}

/// Those that give exactly the cache's slot, the least aligned first. A cache with a constructor,
/// or one that is safe under RCU, may keep its free pointer after the object.
pub(super) fn fillings(cache: &Cache, record: &Record) -> Vec<Filling> {
    let both = |align| {
        [0, WORD].map(|extra| Filling { align, bytes: record.size().saturating_add(extra) })
    };
    let is_exact =
        |it: &Filling| it.bytes.checked_next_multiple_of(it.align) == Some(cache.slot_bytes);
    alignments(cache, record).flat_map(both).filter(is_exact).collect()
}

/// For a slot that holds more than the type, such as a tail or a debugger's red zones.
pub(super) fn whole_slot(cache: &Cache, record: &Record) -> Vec<Filling> {
    let possible =
        alignments(cache, record).filter(|&align| cache.slot_bytes.is_multiple_of(align));
    possible.map(|align| Filling { align, bytes: cache.slot_bytes }).collect()
}

impl Filling {
    /// The bytes that the live objects would give back in the long run, if each were `cut` smaller.
    pub(super) fn saving(self, cache: &Cache, cpus: u32, cut: u64) -> Option<u64> {
        let fit = model(self.align, cpus)?.fit(self.bytes.checked_sub(cut)?).ok()?;
        let then = if is_reproduced(cache, cpus) {
            fit.cost().per_object()
        } else {
            // This kernel picks its slabs by other rules, so assume that it keeps their size.
            cache.slab_bytes as f64 / (cache.slab_bytes / fit.chunk_bytes()).max(1) as f64
        };
        let now = cache.slab_bytes as f64 / cache.per_slab as f64;
        Some(((now - then).max(0.0) * cache.active_objects as f64).round() as u64)
    }

    /// The fewest bytes to cut from each object for any saving.
    pub(super) fn least_cut(self, cpus: u32) -> Option<u64> {
        Some(self.bytes - model(self.align, cpus)?.fit(self.bytes).ok()?.shrink_to()?)
    }
}
