//! From the name of a cache to the names of the types that it may hold.

/// A cache and its type on each line.
const WELL_KNOWN: &str = include_str!("well_known.txt");

/// Caches that every kernel makes and may merge, so that their absence from a listing tells.
pub(super) const IN_EVERY_KERNEL: [&str; 9] = [
    "anon_vma_chain",
    "files_cache",
    "filp",
    "fs_cache",
    "mm_struct",
    "pid",
    "signal_cache",
    "task_struct",
    "vm_area_struct",
];

const CACHE_SUFFIXES: [&str; 6] = ["_cachep", "_cache", "_jar", "_pool", "_slab", "s"];
const TYPE_SUFFIXES: [&str; 5] = ["", "_struct", "_info", "_s", "_t"];

pub(super) fn well_known(cache: &str) -> impl Iterator<Item = &'static str> {
    WELL_KNOWN.lines().filter_map(move |line| line.strip_prefix(cache)?.strip_prefix(' '))
}

/// The likeliest first. A guess counts only if the type's size agrees.
pub(super) fn guesses(cache: &str) -> Vec<String> {
    let name = cache.replace('-', "_");
    let stems = CACHE_SUFFIXES.iter().filter_map(|suffix| name.strip_suffix(suffix));
    let stems = [name.as_str()].into_iter().chain(stems);
    stems.flat_map(|stem| TYPE_SUFFIXES.map(|suffix| [stem, suffix].concat())).collect()
}
