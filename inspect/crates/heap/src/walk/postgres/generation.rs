//! Generation: chunks of any size, whose space is reused only when their whole block is free.

use super::{BAD_BLOCK, Fault, Kind, Reader};
use crate::walk::{Chunk, Owner};

impl Reader<'_> {
    pub(super) fn walk_generation(&mut self, context: &mut Owner, index: u32) -> Result<(), Fault> {
        let layout = &self.layouts.generation;
        context.usage.total_bytes = layout.size;
        for block in self.linked(context.address + layout.blocks.offset, layout.block_node.offset) {
            let outcome = self.walk_generation_block(context, index, block);
            self.note(outcome);
        }
        Ok(())
    }

    /// The server counts freed chunks as used, so those that are known become overhead.
    fn walk_generation_block(
        &mut self,
        context: &mut Owner,
        index: u32,
        block: u64,
    ) -> Result<(), Fault> {
        let layout = &self.layouts.generation;
        let used = self.add_block(context, layout.size, &layout.block, block)?;
        let count = self.get(block, layout.block_chunk_count)?;
        let freed = self.get(block, layout.block_free_count)?;
        let first = self.chunks.len();
        let mut found = 0;
        self.cut_chunks(context, Kind::Generation, used, index, |_, is_marked_free| {
            found += 1;
            is_marked_free || freed == count
        })?;
        let listed = &mut self.chunks[first..];
        if listed.len() as u64 + freed > count {
            listed.iter_mut().for_each(Chunk::mark_may_be_free);
        }
        if found != count {
            return Err(Fault(BAD_BLOCK, block));
        }
        Ok(())
    }
}
