//! glibc's malloc.
//!
//! Its chunks lie end to end. Each begins with two words: the size of the chunk before it, if that
//! is free, and its own size, whose lowest bit says that the chunk before it is in use. Chunks in a
//! fastbin or a tcache keep that bit set, so those lists are read too. Large chunks are mapped one
//! by one and are on no list, so they are searched for.

mod arena;
mod caches;
mod mapped;
mod run;

use rayon::prelude::*;

use super::faults::Faults;
use super::malloc::Malloc;
use super::rounding::Rounding;
use super::{Structs, Walked, Walker};
use crate::Gap;
use crate::memory::Image;
use arena::Arena;

/// From a chunk's start to its payload.
const PAYLOAD_OFFSET: u64 = 16;
const ALIGNMENT: u64 = 16;
const MIN_CHUNK_SIZE: u64 = 32;
/// What a chunk in an arena costs beyond its payload, which takes the next chunk's first word.
const HEADER_SIZE: u64 = 8;
const PREVIOUS_IN_USE: u64 = 1;
const IS_MAPPED: u64 = 2;
const FLAGS: u64 = 7;

pub(super) struct Glibc;

impl Walker for Glibc {
    fn walk(&self, image: &Image, structs: &dyn Structs) -> Result<Option<Walked>, Gap> {
        let mut faults = Faults::default();
        let copies = arena::find_all(image, Some(structs), &mut faults);
        if copies.is_empty() {
            return Ok(None);
        }
        let arenas: Vec<&Arena> = copies.iter().flat_map(|copy| &copy.all).collect();
        let walk_arenas =
            || -> Vec<Malloc> { arenas.par_iter().map(|it| run::walk_arena(image, it)).collect() };
        let (parts, mut cached) =
            rayon::join(walk_arenas, || caches::in_fastbins(image, &arenas, &mut faults));

        let mut malloc = Malloc { faults, ..Malloc::default() };
        parts.into_iter().for_each(|part| malloc.absorb(part));
        for main in arenas.iter().filter(|arena| arena.is_main) {
            if !main.is_contiguous && main.system_bytes > 0 {
                run::walk_scattered(image, main, &mut malloc);
            }
            malloc.footprint.records.push(main.address..main.address + main.size);
        }
        mapped::add_chunks(image, &copies, &mut malloc);
        malloc.sort();
        cached.extend(caches::in_tcaches(image, &copies, &mut malloc));
        malloc.remove_cached(cached);

        let rounding = Rounding {
            smallest: MIN_CHUNK_SIZE - HEADER_SIZE,
            // A free chunk is handed out whole if what would be left is too small to be a chunk.
            slack: MIN_CHUNK_SIZE - 1,
            // A mapped chunk has a word to spare.
            mapped_slack: image.page_size() + 7,
            usual_slack: Some(ALIGNMENT - 1),
            ..Rounding::to_multiple_of(ALIGNMENT)
        };
        Ok(Some(malloc.into_walked("glibc", "glibc", rounding)))
    }
}

/// The address of each arena's lock.
pub(crate) fn locks(image: &Image) -> Vec<u64> {
    let copies = arena::find_all(image, None, &mut Faults::default());
    copies.into_iter().flat_map(|copy| copy.all).map(|arena| arena.address).collect()
}
