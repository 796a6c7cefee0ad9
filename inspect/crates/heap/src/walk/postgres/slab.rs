//! Slab: chunks of one size, with a free list in each block.

use super::layouts::{Field, SlabLists};
use super::{BAD_BLOCK, BAD_FREE_LIST, Fault, Reader};
use crate::walk::{Chunk, Owner};

/// The size of a `dlist_head`.
const LIST_SIZE: u64 = 16;

/// What all the blocks of one slab have in common.
struct Shape {
    block_size: u64,
    stride: u64,
    count: u64,
}

impl Reader<'_> {
    pub(super) fn walk_slab(&mut self, slab: &mut Owner, index: u32) -> Result<(), Fault> {
        let layout = &self.layouts.slab;
        let shape = Shape {
            block_size: self.get(slab.address, layout.block_size)?,
            stride: self.get(slab.address, layout.stride)?,
            count: self.get(slab.address, layout.chunks_per_block)?,
        };
        let invalid = || Fault("a slab's sizes are invalid", slab.address);
        let room = shape.block_size.saturating_sub(layout.block_header_size);
        if shape.stride <= layout.header_size
            || shape.count != room / shape.stride
            || shape.block_size > u32::MAX.into()
        {
            return Err(invalid());
        }
        let (lists, struct_size) = match layout.lists {
            SlabLists::ByFreeCount { lists, struct_size, .. } => (
                Field { size: (shape.count + 1) * LIST_SIZE, ..lists },
                self.get(slab.address, struct_size)?,
            ),
            SlabLists::Banded { lists, has_flags, .. } => {
                (lists, layout.size + if has_flags { shape.count } else { 0 })
            }
        };
        if lists.offset + lists.size > struct_size {
            return Err(invalid());
        }
        self.image.bytes(slab.address, struct_size).ok_or_else(invalid)?;
        self.blocks.push(slab.address..slab.address + struct_size);
        slab.usage.total_bytes = struct_size;

        for offset in (0..lists.size).step_by(LIST_SIZE as usize) {
            for block in self.linked(slab.address + lists.offset + offset, layout.block_node.offset)
            {
                let outcome = self.walk_slab_block(slab, index, &shape, block);
                self.note(outcome);
            }
        }
        // The server counts the empty blocks that it keeps as used, and not as blocks.
        if let SlabLists::Banded { empty, .. } = layout.lists {
            for block in self.linked(slab.address + empty.offset, layout.block_node.offset) {
                self.claim(slab, 0, block..block + shape.block_size)?;
                slab.usage.total_bytes += shape.block_size;
            }
        }
        Ok(())
    }

    fn walk_slab_block(
        &mut self,
        slab: &mut Owner,
        index: u32,
        shape: &Shape,
        block: u64,
    ) -> Result<(), Fault> {
        let layout = &self.layouts.slab;
        self.claim(slab, 0, block..block + shape.block_size)?;
        slab.usage.blocks += 1;
        slab.usage.total_bytes += shape.block_size;

        let first = block + layout.block_header_size;
        let is_free = self.free_slots(shape, block).ok_or(Fault(BAD_FREE_LIST, block))?;
        let mut free_count = 0;
        for (slot, is_free) in (0..).zip(is_free) {
            if is_free {
                free_count += 1;
            } else {
                let payload = first + slot * shape.stride + layout.header_size;
                let capacity = shape.stride - layout.header_size;
                self.chunks.push(Chunk::new(payload, capacity, layout.header_size, index));
            }
        }
        slab.usage.free_bytes += free_count * shape.stride;
        if free_count != self.get(block, layout.block_free_count)? {
            return Err(Fault(BAD_BLOCK, block));
        }
        Ok(())
    }

    /// Whether each slot is free. `None` if the free list leaves the block or loops.
    fn free_slots(&self, shape: &Shape, block: u64) -> Option<Vec<bool>> {
        let layout = &self.layouts.slab;
        let first = block + layout.block_header_size;
        let mut is_free = vec![false; shape.count as usize];
        let payload_of = |slot: u64| first + slot * shape.stride + layout.header_size;
        let mark = |is_free: &mut [bool], slot: u64| {
            (!std::mem::replace(is_free.get_mut(slot as usize)?, true)).then_some(())
        };
        match layout.lists {
            SlabLists::ByFreeCount { first_free, .. } => {
                let mut slot = self.get(block, first_free).ok()?;
                while slot != shape.count {
                    mark(&mut is_free, slot)?;
                    slot = self.image.unsigned(payload_of(slot), 4)?;
                }
            }
            SlabLists::Banded { first_free, unused, .. } => {
                let slot_of = |chunk: u64| {
                    let offset = chunk.checked_sub(first)?;
                    (offset % shape.stride == 0).then_some(offset / shape.stride)
                };
                is_free.get_mut(slot_of(self.get(block, unused).ok()?)? as usize..)?.fill(true);
                let mut chunk = self.get(block, first_free).ok()?;
                while chunk != 0 {
                    let slot = slot_of(chunk)?;
                    mark(&mut is_free, slot)?;
                    chunk = self.image.word(payload_of(slot))?;
                }
            }
        }
        Some(is_free)
    }
}
