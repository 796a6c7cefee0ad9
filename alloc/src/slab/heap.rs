//! The blocks of one slab, and the choice of where the next object goes.
//!
//! A block is in one of three states:
//!
//! - *Full*, and on no list. The block being allocated from also looks full, because the heap's
//!   cursor takes all its free slots at once.
//! - *Partial*, and on a list by its number of free slots. The cursor moves to the fullest block, so
//!   that the emptiest can drain. A free does not move a block between lists: the search refiles
//!   those that have become emptier than their list says.
//! - *Empty*, and kept for reuse for as long as [`Retention`] allows.
//!
//! So a free leaves its short path only when it is the first in its block, or the last in a word of
//! the block's bitmap.

use std::cell::Cell;
use std::ptr::NonNull;

use super::cursor::Cursor;
use super::prefetch;
use crate::block::{self, BITMAP_WORDS, Block, Geometry, Retention, WORD_BITS, pool};
use crate::gauge::Gauge;
use crate::{AllocError, Context, Usage};

const LISTS: usize = 8;
/// Empty blocks that are kept without being earned.
const MINIMUM_EMPTY: usize = 1;
/// Moves of the cursor between looks at the clock.
const CLAIMS_PER_DECAY: u8 = 64;
/// Reservations from this size up are put to the system whole before any block is taken.
const PROBED_BYTES: usize = 64 << 20;

/// For one thread at a time, except that any may call [`Heap::usage`], which reads only gauges and
/// constants. Nothing here runs a caller's code, so nothing is re-entered.
#[repr(C)]
pub(crate) struct Heap {
    pub(super) cursor: Cursor,
    /// Slots in the cursor or handed out.
    taken: Gauge,
    /// The words of the current block's bitmap that the cursor has yet to reach.
    claimed: [Cell<usize>; BITMAP_WORDS],
    claimed_start: Cell<NonNull<u8>>,
    claims: Cell<u8>,
    /// A bit for each of the `partial` lists that has blocks.
    filled_lists: Cell<u8>,
    /// The list for a block is its free slots, less one, shifted down by this.
    list_shift: u8,
    closed: Cell<bool>,
    partial: [Cell<Option<Block>>; LISTS],
    empty: Cell<Option<Block>>,
    empty_blocks: Gauge,
    blocks: Gauge,
    /// Blocks that `reserve` promised to keep.
    reserved_blocks: Cell<usize>,
    retention: Cell<Retention>,
    pub(super) geometry: Geometry,
    object_bytes: usize,
    /// What the headers point to.
    owner: NonNull<()>,
    context: Context,
}

// SAFETY: a heap owns its blocks, which belong to no thread, and it never touches their objects.
unsafe impl Send for Heap {}

impl Heap {
    pub(super) fn new(
        geometry: Geometry,
        object_bytes: usize,
        owner: NonNull<()>,
        context: Context,
    ) -> Self {
        Self {
            cursor: Cursor::new(),
            taken: Gauge::default(),
            claimed: Default::default(),
            claimed_start: Cell::new(NonNull::dangling()),
            claims: Cell::new(0),
            filled_lists: Cell::new(0),
            list_shift: geometry.slots.div_ceil(LISTS).next_power_of_two().ilog2() as u8,
            closed: Cell::new(false),
            partial: Default::default(),
            empty: Cell::new(None),
            empty_blocks: Gauge::default(),
            blocks: Gauge::default(),
            reserved_blocks: Cell::new(0),
            retention: Cell::new(Retention::NEW),
            geometry,
            object_bytes,
            owner,
            context,
        }
    }

    /// Takes a slot, loading the cursor if it is empty.
    #[cold]
    #[inline(never)]
    pub(super) fn take(&self) -> Result<NonNull<u8>, AllocError> {
        loop {
            if let Some(slot) = self.cursor.take(self.geometry) {
                if self.closed.get() {
                    // A handle is being cloned. Nobody would be left to empty the cursor.
                    self.return_cursor();
                }
                return Ok(slot);
            }
            if self.advance_cursor() {
                continue;
            }
            if let Some(block) = self.pop_fullest().or_else(|| self.pop_empty()) {
                self.claim(block);
            } else {
                self.grow()?;
                self.update_retention(Retention::note_miss);
            }
        }
    }

    /// The slots that are in a cursor, parked with the owner or in use.
    #[inline(always)]
    pub(super) fn taken(&self) -> usize {
        self.taken.get()
    }

    /// Frees a slot. Returns whether that completed a word of the block's bitmap, and the new count
    /// of taken slots. If it did, or if the block was full, the caller must [`refile`](Self::refile)
    /// it. `geometry` is this heap's own, passed so that it can be a constant.
    ///
    /// # Safety
    /// `slot` must have been taken from this heap, lie in `block` and be out of use.
    #[inline(always)]
    #[must_use]
    pub(super) unsafe fn mark_free(
        &self,
        block: Block,
        slot: NonNull<u8>,
        geometry: Geometry,
    ) -> (bool, usize) {
        let (word, bit) = geometry.bitmap_position(slot.addr().get());
        let taken = self.taken.get() - 1;
        let is_word_free = block.set_free(word, bit) == geometry.all_free(word);
        self.taken.set(taken);
        (is_word_free, taken)
    }

    /// Frees slots, updating a block once for each run of them in one word of its bitmap.
    ///
    /// # Safety
    /// The slots must have been taken from this heap and be out of use.
    #[inline]
    pub(super) unsafe fn put(&self, slots: impl IntoIterator<Item = NonNull<u8>>) {
        let geometry = self.geometry;
        let (mut run, mut bits, mut count) = (None, 0, 0);
        let finish = |run: Option<(Block, usize)>, bits: usize| {
            if let Some((block, word)) = run {
                block.set_free(word, bits);
                self.refile(block);
            }
        };
        for slot in slots {
            // SAFETY: the caller's promise.
            let block = unsafe { Block::containing(slot, geometry.block_size) };
            let (word, bit) = geometry.bitmap_position(slot.addr().get());
            if run != Some((block, word)) {
                finish(run.replace((block, word)), std::mem::take(&mut bits));
            }
            bits |= bit;
            count += 1;
        }
        finish(run, bits);
        self.taken.sub(count);
    }

    /// Frees the slots of a cursor.
    ///
    /// # Safety
    /// The cursor must have been loaded from this heap.
    pub(super) unsafe fn put_cursor(&self, cursor: &Cursor) {
        let (start, bits) = cursor.unload();
        if bits != 0 {
            // SAFETY: the cursor's slots are taken, so the heap holds their block.
            let block = unsafe { Block::containing(start, self.geometry.block_size) };
            block.set_free(self.geometry.bitmap_position(start.addr().get()).0, bits);
            self.taken.sub(bits.count_ones() as usize);
            self.refile(block);
        }
    }

    /// Moves a block that may have stopped being full, or become empty.
    pub(super) fn refile(&self, block: Block) {
        let mut words = block.words(self.geometry).iter().enumerate();
        if words.any(|(word, free)| free.get() != self.geometry.all_free(word)) {
            if block.list.get().is_none() {
                self.link(block, 0);
            }
            return;
        }
        self.unlink(block);
        self.push_empty(block);
        if self.has_surplus() {
            if !self.closed.get() {
                self.update_retention(|retention| retention.note_shed(1));
            }
            self.shed_surplus();
        }
    }

    /// Makes sure of `additional` free slots, counting `parked` ones that the owner holds. With
    /// `keep`, their blocks stay until [`Self::trim`]. On failure nothing changes.
    pub(super) fn reserve(
        &self,
        additional: usize,
        parked: usize,
        keep: bool,
    ) -> Result<(), AllocError> {
        if additional == 0 {
            return Ok(());
        }
        let slots = self.live(parked).checked_add(additional).filter(|_| self.geometry.slots > 0);
        let blocks = slots.ok_or(AllocError::TooLarge)?.div_ceil(self.geometry.slots);
        let missing = blocks.saturating_sub(self.blocks.get());
        let bytes = missing.checked_mul(self.geometry.block_cost()).ok_or(AllocError::TooLarge)?;
        if bytes >= PROBED_BYTES {
            // Region by region, an overcommitting system would say yes until headers filled memory.
            self.context.charge_for(bytes, || block::could_map(bytes).then_some(()))?;
            self.context.refund(bytes);
        }
        for grown in 0..missing {
            self.grow().inspect_err(|_| (0..grown).for_each(|_| self.release_empty()))?;
            self.update_retention(Retention::note_miss);
        }
        if keep {
            self.reserved_blocks.set(self.reserved_blocks.get().max(blocks));
        }
        Ok(())
    }

    /// Lets retention decay, and sheds what it no longer allows.
    #[cold]
    pub(super) fn decay(&self) {
        let earned = self.retention.get().earned();
        self.update_retention(|retention| retention.decay(self.empty_blocks.get()));
        // Any other surplus is for a batch that is being allocated.
        if self.retention.get().earned() < earned {
            self.shed_surplus();
        }
    }

    /// Gives every empty block back to the system.
    pub(super) fn trim(&self) {
        self.release_all_empty();
        pool::trim(self.geometry.block_size);
    }

    /// Marks the slab as dropped: from now on a block goes as soon as it is empty.
    pub(super) fn close(&self) {
        self.closed.set(true);
        self.release_all_empty();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.get()
    }

    /// Whether the slab and all its objects are gone. Once true, nothing else can reach the heap.
    pub(super) fn is_finished(&self) -> bool {
        self.closed.get() && self.blocks.get() == 0
    }

    /// The number of objects, given that the owner holds `parked` taken slots without one.
    pub(super) fn live(&self, parked: usize) -> usize {
        self.taken.peek().saturating_sub(self.cursor.len() + parked)
    }

    pub(super) fn usage(&self, parked: usize) -> Usage {
        let Geometry { slots, stride, .. } = self.geometry;
        // The clamps matter only when another thread is changing the gauges.
        let blocks = self.blocks.peek();
        let empty_blocks = self.empty_blocks.peek().min(blocks);
        let slots_in_use = (blocks - empty_blocks) * slots;
        let live_objects = self.live(parked).min(slots_in_use);
        Usage {
            total_bytes: blocks * self.geometry.block_cost(),
            blocks,
            empty_blocks,
            free_bytes: empty_blocks * self.geometry.block_cost()
                + (slots_in_use - live_objects) * stride,
            free_chunks: blocks * slots - live_objects,
            live_objects,
            requested_bytes: live_objects * self.object_bytes,
        }
    }

    /// Loads the cursor with the next claimed word, if there is one.
    #[inline]
    fn advance_cursor(&self) -> bool {
        let Some(word) = self.claimed.iter().position(|bits| bits.get() != 0) else { return false };
        let bits = self.claimed[word].take();
        let offset = word * WORD_BITS * self.geometry.stride;
        // SAFETY: the word has a bit set, so its first slot is inside the claimed block.
        self.cursor.load((unsafe { self.claimed_start.get().add(offset) }, bits));
        self.taken.add(bits.count_ones() as usize);
        true
    }

    /// Moves all the free slots of an unlisted block to `claimed`.
    #[inline]
    fn claim(&self, block: Block) {
        for (claimed, free) in self.claimed.iter().zip(block.words(self.geometry)) {
            claimed.set(free.get());
            free.set(0);
        }
        self.claimed_start.set(block.start(self.geometry.block_size));
        self.claims.set((self.claims.get() + 1) % CLAIMS_PER_DECAY);
        if self.claims.get() == 0 && self.empty_blocks.get() > MINIMUM_EMPTY {
            self.decay();
        }
        // The cursor's own prefetching runs off the end of this block, not into the next.
        if let (0, Some(next)) = (self.filled_lists.get(), self.empty.get()) {
            prefetch::block_start(next.start(self.geometry.block_size));
        }
    }

    /// Hands the slots in the cursor, and those claimed, back to their block.
    fn return_cursor(&self) {
        while !self.cursor.is_empty() || self.advance_cursor() {
            // SAFETY: the cursor is this heap's own.
            unsafe { self.put_cursor(&self.cursor) };
        }
    }

    #[inline]
    fn pop_fullest(&self) -> Option<Block> {
        loop {
            let list = self.filled_lists.get().trailing_zeros() as usize;
            let block = self.partial.get(list)?.get()?;
            self.unlink(block);
            match (block.free_slots(self.geometry) - 1) >> self.list_shift {
                due if due == list => return Some(block),
                due => self.link(block, due),
            }
        }
    }

    #[inline]
    fn link(&self, block: Block, list: usize) {
        let next = self.partial[list].replace(Some(block));
        block.list.set(Some(list as u8));
        block.previous.set(None);
        block.next.set(next);
        match next {
            Some(next) => next.previous.set(Some(block)),
            None => self.filled_lists.set(self.filled_lists.get() | 1 << list),
        }
    }

    #[inline]
    fn unlink(&self, block: Block) {
        let Some(list) = block.list.take() else { return };
        let (previous, next) = (block.previous.get(), block.next.get());
        match previous {
            Some(previous) => previous.next.set(next),
            None => self.partial[usize::from(list)].set(next),
        }
        match (previous, next) {
            (_, Some(next)) => next.previous.set(previous),
            (None, None) => self.filled_lists.set(self.filled_lists.get() & !(1 << list)),
            (Some(_), None) => {}
        }
    }

    #[inline]
    fn push_empty(&self, block: Block) {
        block.next.set(self.empty.replace(Some(block)));
        self.set_empty_blocks(self.empty_blocks.get() + 1);
    }

    #[inline]
    fn pop_empty(&self) -> Option<Block> {
        let block = self.empty.get()?;
        self.empty.set(block.next.get());
        self.set_empty_blocks(self.empty_blocks.get() - 1);
        Some(block)
    }

    #[inline]
    fn set_empty_blocks(&self, count: usize) {
        self.empty_blocks.set(count);
        self.update_retention(|retention| retention.note_held(count));
    }

    #[inline]
    fn update_retention(&self, update: impl FnOnce(&mut Retention)) {
        let mut retention = self.retention.get();
        update(&mut retention);
        self.retention.set(retention);
    }

    /// Adds an empty block.
    fn grow(&self) -> Result<(), AllocError> {
        let Geometry { block_size, slots, .. } = self.geometry;
        if slots == 0 {
            return Err(AllocError::TooLarge);
        }
        let cost = self.geometry.block_cost();
        self.context.charge(cost)?;
        let start = pool::acquire(block_size).inspect_err(|_| self.context.refund(cost))?;
        // SAFETY: the block is fresh from the pool, and `release_empty` forgets it on the way back.
        let block = unsafe { Block::adopt(start, block_size, self.owner) };
        for (word, free) in block.words(self.geometry).iter().enumerate() {
            free.set(self.geometry.all_free(word));
        }
        self.blocks.add(1);
        self.push_empty(block);
        Ok(())
    }

    #[inline]
    fn has_surplus(&self) -> bool {
        let allowed =
            if self.closed.get() { 0 } else { MINIMUM_EMPTY + self.retention.get().earned() };
        self.empty_blocks.get() > allowed && self.blocks.get() > self.reserved_blocks.get()
    }

    fn shed_surplus(&self) {
        while self.has_surplus() {
            self.release_empty();
        }
    }

    fn release_all_empty(&self) {
        self.reserved_blocks.set(0);
        self.return_cursor();
        (0..self.empty_blocks.get()).for_each(|_| self.release_empty());
        self.retention.set(Retention::NEW);
    }

    fn release_empty(&self) {
        let Some(block) = self.pop_empty() else { return };
        let size = self.geometry.block_size;
        // SAFETY: the block has no objects, and has just left the only list that it was on.
        unsafe { pool::release(block.start(size), size) };
        self.blocks.sub(1);
        self.context.refund(self.geometry.block_cost());
    }
}
