//! Bump: chunks without headers, which are never freed one by one.

use super::{Fault, Reader};
use crate::walk::{Chunk, Owner};

impl Reader<'_> {
    pub(super) fn walk_bump(&mut self, context: &mut Owner, index: u32) -> Result<(), Fault> {
        let unknown = Fault("a Bump context has no debug info", context.address);
        let layout = self.layouts.bump.as_ref().ok_or(unknown)?;
        // Unlike the other kinds, it does not count its own struct.
        for block in self.linked(context.address + layout.blocks.offset, layout.block_node.offset) {
            let used = self.add_block(context, layout.size, &layout.block, block)?;
            if !used.is_empty() {
                self.chunks.push(Chunk::new(used.start, used.end - used.start, 0, index));
            }
        }
        Ok(())
    }
}
