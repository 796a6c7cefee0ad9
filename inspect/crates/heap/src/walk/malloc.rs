//! What the walkers of general-purpose allocators have in common.

use std::ops::Range;

use rayon::prelude::*;
use slabfit_layout::Allocator;

use super::faults::Faults;
use super::rounding::Rounding;
use super::{Chunk, Footprint, HeapAllocator, Owner, Walked};
use crate::memory::Image;

pub(super) const BROKEN_FREE_LIST: &str = "a free list is broken";

/// The chunks and the totals of an allocator with one owner.
#[derive(Default)]
pub(super) struct Malloc {
    pub(super) chunks: Vec<Chunk>,
    pub(super) total_bytes: u64,
    pub(super) free_bytes: u64,
    pub(super) blocks: Vec<Range<u64>>,
    pub(super) footprint: Footprint,
    pub(super) faults: Faults,
}

/// Slots of one size that lie end to end, without headers.
pub(super) struct Slots {
    start: u64,
    size: u64,
    is_free: Vec<bool>,
}

impl Malloc {
    pub(super) fn into_walked(self, name: &str, model: &str, rounding: Rounding) -> Walked {
        let mut owner = Owner::new("malloc", Allocator::named(model), rounding);
        (owner.usage.total_bytes, owner.usage.free_bytes) = (self.total_bytes, self.free_bytes);
        Walked {
            allocator: HeapAllocator { name: name.to_owned(), has_contexts: false },
            owners: vec![owner],
            chunks: self.chunks,
            blocks: self.blocks,
            footprint: self.footprint,
            faults: self.faults,
        }
    }

    pub(super) fn absorb(&mut self, mut other: Self) {
        if self.chunks.is_empty() {
            self.chunks = other.chunks;
        } else {
            self.chunks.append(&mut other.chunks);
        }
        self.total_bytes += other.total_bytes;
        self.free_bytes += other.free_bytes;
        self.faults.extend(other.faults);
        self.blocks.append(&mut other.blocks);
        self.footprint.append(&mut other.footprint);
    }

    pub(super) fn add_slots(&mut self, slots: &Slots) {
        self.chunks.extend(slots.live().map(|address| Chunk::new(address, slots.size, 0, 0)));
        self.free_bytes += slots.free_count() * slots.size;
        self.footprint.units.push(slots.start..slots.start + slots.bytes());
    }

    pub(super) fn sort(&mut self) {
        if !self.chunks.is_sorted_by_key(Chunk::address) {
            self.chunks.sort_by_key(Chunk::address);
        }
    }

    /// `cached` has the addresses of chunks that look used and are free. The chunks must be sorted.
    pub(super) fn remove_cached(&mut self, mut cached: Vec<u64>) {
        const NO_CHUNK: &str = "a free list leads to no chunk, or twice to one";
        cached.par_sort_unstable();
        let mut cached = cached.into_iter().peekable();
        self.chunks.retain(|chunk| {
            while let Some(stray) = cached.next_if(|&address| address < chunk.address()) {
                self.faults.note(NO_CHUNK, stray);
            }
            let is_free = cached.next_if_eq(&chunk.address()).is_some();
            if is_free {
                self.free_bytes += chunk.bytes();
            }
            !is_free
        });
        cached.for_each(|stray| self.faults.note(NO_CHUNK, stray));
    }
}

impl Slots {
    /// All in use. `None` if they are not in the image, or are more than any allocator counts.
    pub(super) fn new(image: &Image, start: u64, size: u64, count: u64) -> Option<Self> {
        let end = start.checked_add(size.checked_mul(count)?)?;
        (size > 0 && count <= 1 << 16 && image.spans(&(start..end))).then(|| Self {
            start,
            size,
            is_free: vec![false; count as usize],
        })
    }

    pub(super) fn bytes(&self) -> u64 {
        self.size * self.is_free.len() as u64
    }

    pub(super) fn live(&self) -> impl Iterator<Item = u64> {
        let live = (0..).zip(&self.is_free).filter(|(_, is_free)| !**is_free);
        live.map(|(index, _): (u64, _)| self.start + index * self.size)
    }

    pub(super) fn free_count(&self) -> u64 {
        self.is_free.iter().filter(|is_free| **is_free).count() as u64
    }

    /// Frees each slot whose bit is set in the bitmap at this address.
    pub(super) fn free_by_bitmap(&mut self, image: &Image, address: u64) -> Option<()> {
        let bitmap = image.bytes(address, self.is_free.len().div_ceil(8) as u64)?;
        for (index, is_free) in self.is_free.iter_mut().enumerate() {
            *is_free |= bitmap[index / 8] >> (index % 8) & 1 != 0;
        }
        Some(())
    }

    /// Frees the slots on a list that links their first words, and returns how many they are.
    /// `None` if it leads to no slot, or twice to one.
    pub(super) fn free_by_list(&mut self, image: &Image, mut link: u64) -> Option<u64> {
        let mut count = 0;
        while link != 0 {
            let offset = link.checked_sub(self.start).filter(|offset| offset % self.size == 0)?;
            let is_free = self.is_free.get_mut((offset / self.size) as usize)?;
            if std::mem::replace(is_free, true) {
                return None;
            }
            (link, count) = (image.word(link)?, count + 1);
        }
        Some(count)
    }
}

/// Whether so few records fail their checks that they are damaged, and not of an unknown version.
/// However small the heap, a few can have been caught in the middle of a change.
pub(super) fn checks_out(sound: usize, all: usize) -> bool {
    let unsound = all - sound;
    sound > unsound && unsound <= all / 10 + 2
}
