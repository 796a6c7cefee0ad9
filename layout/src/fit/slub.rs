//! A Linux `kmem_cache` under SLUB, with 4 KiB pages and no debugging.
//!
//! Objects lie side by side with no header, in slabs of 2^order pages. The order is the lowest that
//! holds enough objects and leaves little over, where "enough" grows with the number of CPUs, so
//! that they contend less for slabs. This is the rule since Linux 6.7. Earlier kernels differ only
//! for objects of 10,928 to 12,280 bytes, which got a slab of half the size.

use super::Chunk;

const PAGE: u64 = 4096;
const WORD: u64 = 8;
/// A slab is larger than this only if one object is.
const LARGEST_USUAL_SLAB: u64 = 8 * PAGE;
const LARGEST_SLAB: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cache {
    pub(super) align: u64,
    pub(super) cpus: u32,
}

impl Cache {
    pub(super) const DEFAULT: Self = Self { align: WORD, cpus: 8 };

    /// As in `kmem_cache_create`, an alignment below a word's means a word's.
    pub(super) fn new(align: u64, cpus: u32) -> Result<Self, &'static str> {
        if (align != 0 && !align.is_power_of_two()) || align > LARGEST_SLAB {
            return Err("the alignment must be a power of two, up to 4 MiB");
        }
        if cpus == 0 {
            return Err("a machine has at least one CPU");
        }
        Ok(Self { align: align.max(WORD), cpus })
    }

    pub(super) const fn chunk(self, size: u64) -> Result<Chunk, &'static str> {
        if size > LARGEST_SLAB {
            return Err("its limit is 4 MiB; larger objects need vmalloc");
        }
        let slot = if size == 0 { self.align } else { size.next_multiple_of(self.align) };
        let slab = self.slab_bytes(slot);
        Ok(Chunk::in_slab(slot, 0, slab, slab / slot))
    }

    const fn slab_bytes(self, slot: u64) -> u64 {
        if slot > LARGEST_USUAL_SLAB {
            return slot.next_power_of_two();
        }
        let wanted = 4 * (self.cpus.ilog2() as u64 + 2);
        let most = LARGEST_USUAL_SLAB / slot;
        let needed = slot * if wanted < most { wanted } else { most };
        let smallest = if needed < PAGE { PAGE } else { needed.next_power_of_two() };
        // A sixteenth of the slab may be left over; failing that an eighth, and so on.
        let mut share = 16;
        loop {
            let mut slab = smallest;
            while slab <= LARGEST_USUAL_SLAB {
                if slab % slot <= slab / share {
                    return slab;
                }
                slab *= 2;
            }
            share /= 2;
        }
    }
}
