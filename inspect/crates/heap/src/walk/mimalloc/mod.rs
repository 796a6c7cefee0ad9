//! mimalloc 2 and 3.
//!
//! Both keep slots of one size in a page, whose record has three lists of the free ones. They differ
//! in how the pages are found. The records have been reordered often and carry no version, so each
//! known layout is tried, and one counts only if the lists and the counts of its pages agree.

mod page_table;
mod segments;

use super::foreign::Signature;
use super::malloc::{Malloc, Slots, checks_out};
use super::rounding::{Classes, Rounding};
use super::{Chunk, Structs, Walked, Walker};
use crate::Gap;
use crate::memory::Image;

const SIGNATURE: Signature = Signature {
    name: "mimalloc",
    libraries: &["libmimalloc"],
    symbols: &["mi_malloc", "mi_malloc_aligned"],
    marker: Some("mimalloc: "),
};

/// Pages are made of slices.
const SLICE_SIZE: u64 = 64 << 10;

pub(super) struct Mimalloc;

/// Offsets in a page's record.
struct Layout {
    /// The slots that have been made ready, and those handed out. Both counts have 16 bits.
    capacity: u64,
    used: u64,
    /// The lists of free slots: the owner's two, and that of other threads, with flags in its link.
    lists: [u64; 3],
    /// With its width.
    slot_size: (u64, u64),
}

impl Walker for Mimalloc {
    fn signature(&self) -> Option<&Signature> {
        Some(&SIGNATURE)
    }

    fn walk(&self, image: &Image, _: &dyn Structs) -> Result<Option<Walked>, Gap> {
        let walk =
            |module| page_table::walk(image, module).or_else(|| segments::walk(image, module));
        let Some(malloc) = SIGNATURE.homes(image).find_map(walk) else { return Ok(None) };
        let doublings = (7..40).flat_map(|power| (5..=8).map(move |part| part << (power - 2)));
        let classes = [8].into_iter().chain((16..=128).step_by(16)).chain(doublings);
        let rounding = Rounding {
            classes: Classes::Listed(classes.collect()),
            // An object with a page to itself is rounded to a class or so, and then to slices.
            mapped_slack: SLICE_SIZE,
            mapped_eighths: 2,
            ..Rounding::to_multiple_of(8)
        };
        Ok(Some(malloc.into_walked("mimalloc", "mimalloc", rounding)))
    }
}

impl Layout {
    fn slot_size(&self, image: &Image, record: u64) -> Option<u64> {
        image.unsigned(record.checked_add(self.slot_size.0)?, self.slot_size.1)
    }

    /// `pages` has each one's record and first slot. `None` if they are not laid out so.
    fn walk(&self, image: &Image, pages: &[(u64, u64)]) -> Option<Malloc> {
        let (mut malloc, mut sound) = (Malloc::default(), 0);
        for &(record, start) in pages {
            match self.add_page(image, record, start, &mut malloc) {
                Some(()) => sound += 1,
                None => malloc.faults.note("a page's record is invalid", record),
            }
        }
        checks_out(sound, pages.len()).then_some(malloc)
    }

    fn add_page(&self, image: &Image, record: u64, start: u64, malloc: &mut Malloc) -> Option<()> {
        let count = |offset: u64| image.unsigned(record + offset, 2);
        let (size, capacity) = (self.slot_size(image, record)?, count(self.capacity)?);
        let reserved = count(self.capacity + 2).filter(|&all| all >= capacity.max(1))?;
        let mut slots = Slots::new(image, start, size, capacity)?;
        let mut free =
            |list: usize| slots.free_by_list(image, image.word(record + self.lists[list])? & !3);
        // What other threads have freed still counts as used.
        (free(0)? + free(1)? + count(self.used)? == capacity).then_some(())?;
        free(2)?;
        malloc.total_bytes += slots.bytes();
        malloc.blocks.push(start..start + size.checked_mul(reserved).filter(|&it| it < 1 << 48)?);
        if reserved == 1 && slots.live().count() == 1 {
            malloc.chunks.push(Chunk::new(start, size, 0, 0).mapped());
        } else {
            malloc.add_slots(&slots);
        }
        Some(())
    }
}
