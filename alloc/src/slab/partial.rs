//! The partly used blocks, on lists by their number of free slots.
//!
//! A free does not move a block between lists. A block may therefore be emptier than its list says,
//! and the search for the fullest refiles those that it meets.

use std::cell::Cell;

use crate::block::{Block, Geometry};

/// The list of blocks that compaction began to fill and then set aside.
const SET_ASIDE: usize = 0;
/// The other lists follow it, fullest first.
const FULLEST: usize = 1;
const GRADES: usize = 8;

pub(super) struct PartialBlocks {
    lists: [Cell<Option<Block>>; FULLEST + GRADES],
    /// A bit for each list that has blocks.
    filled_lists: Cell<u16>,
    /// The grade of a block is its free slots, less one, shifted down by this.
    grade_shift: u8,
}

impl PartialBlocks {
    pub(super) fn new(geometry: Geometry) -> Self {
        Self {
            lists: Default::default(),
            filled_lists: Cell::new(0),
            grade_shift: geometry.slots.div_ceil(GRADES).next_power_of_two().ilog2() as u8,
        }
    }

    /// Adds a block that is on no list, where the next search will meet it.
    #[inline]
    pub(super) fn insert(&self, block: Block) {
        self.link(block, FULLEST);
    }

    /// Remembers a block for [`Self::last_set_aside`], until a search refiles it.
    pub(super) fn set_aside(&self, block: Block) {
        self.remove(block);
        self.link(block, SET_ASIDE);
    }

    pub(super) fn last_set_aside(&self) -> Option<Block> {
        self.lists[SET_ASIDE].get()
    }

    /// Takes out a block from the first list that truly has one.
    #[inline]
    pub(super) fn pop_fullest(&self, geometry: Geometry) -> Option<Block> {
        loop {
            let list = self.filled_lists.get().trailing_zeros() as usize;
            let block = self.lists.get(list)?.get()?;
            self.remove(block);
            match FULLEST + ((block.free_slots(geometry) - 1) >> self.grade_shift) {
                due if due <= list => return Some(block),
                due => self.link(block, due),
            }
        }
    }

    /// Takes a block off its list, if it is on one.
    #[inline]
    pub(super) fn remove(&self, block: Block) {
        let Some(list) = block.list() else { return };
        block.set_list(None);
        let (previous, next) = (block.previous.get(), block.next.get());
        match previous {
            Some(previous) => previous.next.set(next),
            None => self.lists[list].set(next),
        }
        match (previous, next) {
            (_, Some(next)) => next.previous.set(previous),
            (None, None) => self.filled_lists.set(self.filled_lists.get() & !(1 << list)),
            (Some(_), None) => {}
        }
    }

    #[inline]
    fn link(&self, block: Block, list: usize) {
        let next = self.lists[list].replace(Some(block));
        block.set_list(Some(list));
        block.previous.set(None);
        block.next.set(next);
        match next {
            Some(next) => next.previous.set(Some(block)),
            None => self.filled_lists.set(self.filled_lists.get() | 1 << list),
        }
    }
}
