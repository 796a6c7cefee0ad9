//! AllocSet, the usual kind of context: powers of two with a free list each, and a block of its
//! own for a large chunk. Generation cuts its blocks in the same way, and shares that code.

use std::ops::Range;

use super::layouts::{Block, Field, HeaderFormat};
use super::{BAD_BLOCK, BAD_CHUNK, BAD_FREE_LIST, Fault, Kind, MAX_ALIGN, Reader};
use crate::walk::faults::CycleGuard;
use crate::walk::rounding::Classes;
use crate::walk::{Chunk, Owner};

const SMALLEST_CLASS: u64 = 8;
/// The ids in a packed header.
const ALLOC_SET_ID: u64 = 3;
const GENERATION_ID: u64 = 4;
const VALUE_MASK: u64 = (1 << 30) - 1;

/// What a chunk's header says.
struct Header {
    capacity: u64,
    /// A header that does not say so may still be of a free chunk.
    is_marked_free: bool,
}

impl Reader<'_> {
    pub(super) fn walk_alloc_set(&mut self, set: &mut Owner, index: u32) -> Result<(), Fault> {
        let layout = &self.layouts.alloc_set;
        set.usage.total_bytes = layout.size;
        set.rounding.classes =
            Classes::PowersOfTwo { up_to: self.get(set.address, layout.chunk_limit)? };
        let mut free = Vec::new();
        let outcome = self.read_free_lists(set, &mut free);
        self.note(outcome);
        free.sort_unstable();
        free.dedup();

        let mut free_found = 0;
        let mut block = self.get(set.address, layout.blocks)?;
        while block != 0 {
            if self.get(block, layout.block_context)? != set.address {
                return Err(Fault(BAD_BLOCK, block));
            }
            let used = self.add_block(set, layout.size, &layout.block, block)?;
            let outcome = self.cut_chunks(set, Kind::AllocSet, used, index, |chunk, _| {
                let is_free = free.binary_search(&chunk.address()).is_ok();
                free_found += usize::from(is_free);
                is_free
            });
            set.usage.free_bytes += outcome.as_ref().unwrap_or(&0);
            self.note(outcome.map(drop));
            block = self.get(block, layout.block_next)?;
        }
        if free_found != free.len() {
            return Err(Fault(BAD_FREE_LIST, set.address));
        }
        Ok(())
    }

    /// Adds the payloads of the free chunks.
    fn read_free_lists(&self, set: &Owner, free: &mut Vec<u64>) -> Result<(), Fault> {
        let layout = &self.layouts.alloc_set;
        let link = match layout.header.format {
            HeaderFormat::Plain { context, .. } => context,
            HeaderFormat::Packed { .. } => Field { offset: layout.header.size, size: 8 },
        };
        for offset in (0..layout.free_lists.size).step_by(8) {
            let head = Field { offset: layout.free_lists.offset + offset, size: 8 };
            let mut chunk = self.get(set.address, head)?;
            let mut guard = CycleGuard::default();
            while chunk != 0 {
                let next = self.get(chunk, link).map_err(|_| Fault(BAD_FREE_LIST, set.address))?;
                if guard.has_looped(chunk) {
                    return Err(Fault(BAD_FREE_LIST, set.address));
                }
                free.push(chunk + layout.header.size);
                chunk = next;
            }
        }
        Ok(())
    }

    /// Counts a block towards its context, and returns the part that has been cut into chunks.
    pub(super) fn add_block(
        &mut self,
        context: &mut Owner,
        struct_size: u64,
        layout: &Block,
        block: u64,
    ) -> Result<Range<u64>, Fault> {
        let (free_start, end) = (self.get(block, layout.free_start)?, self.get(block, layout.end)?);
        let start = block + layout.header_size;
        if !(start..=end).contains(&free_start) {
            return Err(Fault(BAD_BLOCK, block));
        }
        self.claim(context, struct_size, block..end)?;
        if block == context.address + struct_size {
            context.first_block_bytes = end - context.address;
        }
        context.usage.blocks += 1;
        context.usage.total_bytes += end - block;
        context.usage.free_bytes += end - free_start;
        Ok(start..free_start)
    }

    /// Lists the chunks in `used`, except those that are free, whose bytes it returns. `is_free`
    /// is also told whether the header says so.
    pub(super) fn cut_chunks(
        &mut self,
        context: &Owner,
        kind: Kind,
        used: Range<u64>,
        index: u32,
        mut is_free: impl FnMut(&Chunk, bool) -> bool,
    ) -> Result<u64, Fault> {
        let layout = self.layouts.header(kind);
        let (mut address, mut free_bytes) = (used.start, 0);
        while address < used.end {
            let payload = address + layout.size;
            let room = used.end.checked_sub(payload).ok_or(Fault(BAD_CHUNK, address))?;
            let header = self
                .header(context, kind, address, room)
                .filter(|header| header.capacity <= room && header.capacity % MAX_ALIGN == 0)
                .ok_or(Fault(BAD_CHUNK, address))?;
            let chunk = Chunk::new(payload, header.capacity, layout.size, index);
            if is_free(&chunk, header.is_marked_free) {
                free_bytes += chunk.bytes();
            } else {
                self.chunks.push(chunk);
            }
            address = payload + header.capacity;
        }
        Ok(free_bytes)
    }

    /// `room` is what the block has in use after the header.
    fn header(&self, context: &Owner, kind: Kind, at: u64, room: u64) -> Option<Header> {
        let get = |field| self.get(at, field).ok();
        let is_alloc_set = kind == Kind::AllocSet;
        match self.layouts.header(kind).format {
            HeaderFormat::Plain { size, context: owner } => {
                let capacity = get(size)?;
                let is_class = capacity >= SMALLEST_CLASS && capacity.is_power_of_two();
                let is_marked_free = get(owner)? != context.address;
                (!is_alloc_set || is_class || capacity == room)
                    .then_some(Header { capacity, is_marked_free })
            }
            HeaderFormat::Packed { word, id_bits, requested } => {
                let word = get(word)?;
                let (id, rest) = (word & ((1 << id_bits) - 1), word >> id_bits);
                let (has_own_block, value) = (rest & 1 != 0, rest >> 1 & VALUE_MASK);
                let capacity = match (has_own_block, is_alloc_set) {
                    (true, _) => room,
                    (false, true) => SMALLEST_CLASS << value.min(32),
                    (false, false) => value,
                };
                let is_marked_free = requested.and_then(get) == Some(u64::MAX);
                (id == if is_alloc_set { ALLOC_SET_ID } else { GENERATION_ID })
                    .then_some(Header { capacity, is_marked_free })
            }
        }
    }
}
