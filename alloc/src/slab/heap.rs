//! The blocks of one slab, and the choice of where an object goes.
//!
//! A block is in one of three states:
//!
//! - *Full*, and on no list. The block being allocated from also looks full, because the heap's
//!   cursor takes all its free slots at once.
//! - *Partial*, and among the [`PartialBlocks`]. The cursor moves to the fullest, so that the
//!   emptiest can drain.
//! - *Empty*, and with the [`Supply`].
//!
//! Compaction fills one block at a time, the *target*, from any sparse block that is no fuller. It
//! takes nothing out of a dense block. A source that is fuller than the target becomes the target,
//! and the old one is set aside to be filled next. So after one pass over the objects, in any order,
//! each is in a dense block or in one of the last few targets.

use std::cell::Cell;
use std::ptr::NonNull;

use super::cursor::Cursor;
use super::pace::Pace;
use super::partial::PartialBlocks;
use super::supply::Supply;
use crate::beacon::read_by_census;
use crate::block::{BITMAP_WORDS, Block, Geometry, WORD_BITS};
use crate::gauge::Gauge;
use crate::{AllocError, Usage, poison};

/// A block is sparse if more than one slot in this many is free.
pub(super) const SPARSE: usize = 16;

/// For one thread at a time, except for the methods that say otherwise, which read only gauges and
/// constants. Nothing here runs a caller's code, so nothing is re-entered.
#[repr(C)]
pub(crate) struct Heap {
    pub(super) cursor: Cursor,
    /// Slots in the cursor or handed out.
    taken: Gauge,
    /// The words of the current block's bitmap that the cursor has yet to reach.
    claimed: [Cell<usize>; BITMAP_WORDS],
    claimed_start: Cell<NonNull<u8>>,
    /// The bitmap of an empty block. Words beyond its slots mean nothing.
    all_free: [usize; BITMAP_WORDS],
    /// The id of the current block, until its slots are handed back.
    claimed_id: Gauge,
    partial: PartialBlocks,
    /// A partial block, and its id for other threads.
    target: Cell<Option<Block>>,
    target_id: Gauge,
    pace: Pace,
    /// Many blocks have been emptied, and there has been no allocation since to show the pace.
    just_drained: Cell<bool>,
    closed: Cell<bool>,
    object_bytes: usize,
    pub(super) supply: Supply,
}

read_by_census!(Heap: cursor at 0, taken at 16, claimed at 24, claimed_start at 56);
read_by_census!(Heap: object_bytes at 224, supply at 232);

const NO_BLOCK: usize = 0;

// SAFETY: a heap owns its blocks, which belong to no thread, and it keeps no hold on their objects.
unsafe impl Send for Heap {}

impl Heap {
    pub(super) fn new(supply: Supply, object_bytes: usize) -> Self {
        Self {
            cursor: Cursor::new(),
            taken: Gauge::default(),
            claimed: Default::default(),
            claimed_start: Cell::new(NonNull::dangling()),
            all_free: std::array::from_fn(|word| supply.geometry.all_free(word)),
            claimed_id: Gauge::default(),
            partial: PartialBlocks::new(supply.geometry),
            target: Cell::new(None),
            target_id: Gauge::default(),
            pace: Pace::new(),
            just_drained: Cell::new(false),
            closed: Cell::new(false),
            object_bytes,
            supply,
        }
    }

    #[inline(always)]
    pub(super) fn geometry(&self) -> Geometry {
        self.supply.geometry
    }

    /// Takes a slot, loading the cursor if it is empty.
    pub(super) fn take(&self) -> Result<NonNull<u8>, AllocError> {
        // Allocations from the cursor do not look at the clock. While there are blocks to decay and
        // use may be light, the cursor gets one slot at a time, so that each comes back here.
        let is_light = self.decay() && self.pace.is_light();
        let only_one = self.just_drained.take() || is_light;
        loop {
            if let Some(slot) = self.cursor.take(self.geometry()) {
                if self.closed.get() {
                    // A handle is being cloned. Nobody would be left to empty the cursor.
                    self.return_cursor();
                }
                return Ok(slot);
            }
            if !self.advance_cursor(only_one) {
                match self.partial.pop_fullest(self.geometry()) {
                    Some(block) => self.claim(block),
                    None => self.claim(self.supply.take()?),
                }
            }
        }
    }

    /// Frees a slot, and returns whether that emptied its block.
    ///
    /// # Safety
    /// `slot` must have been taken from this heap, lie in `block` and be out of use.
    #[inline(always)]
    pub(super) unsafe fn put_one(&self, block: Block, slot: NonNull<u8>) -> bool {
        // SAFETY: the caller's promise.
        (unsafe { self.put_unfiled(block, slot) }) && self.refile(block)
    }

    /// Frees a slot, and returns whether its block must go to [`Self::refile`] before any other use
    /// of the heap.
    ///
    /// # Safety
    /// As for [`Self::put_one`].
    #[inline(always)]
    pub(super) unsafe fn put_unfiled(&self, block: Block, slot: NonNull<u8>) -> bool {
        let (word, bit) = self.geometry().bitmap_position(slot.addr().get());
        self.taken.sub(1);
        self.set_free(block, word, bit)
    }

    /// Frees slots, updating a block once for each run of them in one word of its bitmap.
    ///
    /// # Safety
    /// The slots must have been taken from this heap and be out of use.
    pub(super) unsafe fn put(&self, slots: &[NonNull<u8>]) {
        let geometry = self.geometry();
        self.taken.sub(slots.len());
        let mut rest = slots;
        while let Some(&first) = rest.first() {
            // SAFETY: the caller's promise.
            let block = unsafe { Block::containing(first, geometry.block_size) };
            let (word, bit) = geometry.bitmap_position(first.addr().get());
            let word_start = first.addr().get() - bit.trailing_zeros() as usize * geometry.stride;
            let word_bytes = (geometry.slots - word * WORD_BITS).min(WORD_BITS) * geometry.stride;
            let mut bits = 0;
            while let [slot, others @ ..] = rest {
                let offset = slot.addr().get().wrapping_sub(word_start);
                if offset >= word_bytes {
                    break;
                }
                bits |= 1 << geometry.slots_in(offset);
                rest = others;
            }
            self.mark_free(block, word, bits);
        }
    }

    /// Frees the slots of a cursor.
    ///
    /// # Safety
    /// The cursor must have been loaded from this heap.
    pub(super) unsafe fn put_cursor(&self, cursor: &Cursor) {
        let (start, bits) = cursor.unload();
        if bits != 0 {
            // SAFETY: the cursor's slots are taken, so the heap holds their block.
            let block = unsafe { Block::containing(start, self.geometry().block_size) };
            self.taken.sub(bits.count_ones() as usize);
            self.mark_free(block, self.geometry().bitmap_position(start.addr().get()).0, bits);
        }
    }

    /// Hands the slots in the cursor, and those claimed, back to their block.
    pub(super) fn return_cursor(&self) {
        while !self.cursor.is_empty() || self.advance_cursor(false) {
            // SAFETY: the cursor is this heap's own.
            unsafe { self.put_cursor(&self.cursor) };
        }
        self.claimed_id.set(NO_BLOCK);
    }

    /// Whether an object in `block` might be worth moving. Any thread with that object may ask.
    /// `geometry` is this heap's own, passed so that it can be a constant.
    #[inline(always)]
    pub(super) fn may_be_sparse(&self, block: Block, geometry: Geometry) -> bool {
        // The current block's free slots are in a cursor, where its bitmap does not show them.
        block.id() == self.claimed_id.peek() || self.should_drain(block, geometry)
    }

    /// Moves `len` bytes to a slot in a fuller block, if that helps their own to drain. The owner
    /// must first hand back the slots that it holds, or their blocks look fuller than they are.
    ///
    /// # Safety
    /// `slot` must have been taken from this heap and hold `len` bytes that nothing else refers to.
    /// If a slot is returned, the old one has been freed.
    pub(super) unsafe fn relocate(&self, slot: NonNull<u8>, len: usize) -> Option<NonNull<u8>> {
        self.return_cursor();
        // SAFETY: the caller's promise.
        let source = unsafe { Block::containing(slot, self.geometry().block_size) };
        if !self.should_drain(source, self.geometry()) {
            return None;
        }
        let target = self.target_for(source);
        if target == source {
            self.set_target(source);
            return None;
        }
        let moved = self.take_from_target(target)?;
        poison::allocated(moved, len);
        // SAFETY: the two are different slots of at least `len` bytes, and the old one is given up.
        unsafe {
            moved.copy_from_nonoverlapping(slot, len);
            poison::freed(slot, len);
            self.put_one(source, slot);
        }
        Some(moved)
    }

    /// Makes sure of `additional` free slots, counting `parked` ones that the owner holds. See
    /// [`Supply::reserve`].
    pub(super) fn reserve(
        &self,
        additional: usize,
        parked: usize,
        keep: bool,
    ) -> Result<(), AllocError> {
        if additional == 0 {
            return Ok(());
        }
        let per_block = self.geometry().slots;
        let slots = self.live(parked).checked_add(additional).filter(|_| per_block > 0);
        self.supply.reserve(slots.ok_or(AllocError::TooLarge)?.div_ceil(per_block), keep)
    }

    /// Marks the slab as dropped: from now on a block goes as soon as it is empty.
    pub(super) fn close(&self) {
        self.return_cursor();
        self.closed.set(true);
        self.supply.close();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.get()
    }

    /// Whether the slab and all its objects are gone. Once true, no slab or handle can reach the heap.
    pub(super) fn is_finished(&self) -> bool {
        self.closed.get() && self.supply.blocks() == 0
    }

    /// The number of objects, given that the owner holds `parked` taken slots without one. Any
    /// thread may ask.
    #[inline]
    pub(super) fn live(&self, parked: usize) -> usize {
        self.taken.peek().saturating_sub(self.cursor.len() + parked)
    }

    /// Whether the blocks in use have a whole block's worth of slots to spare. Any thread may ask.
    pub(super) fn has_block_to_spare(&self, parked: usize) -> bool {
        let blocks_in_use = self.supply.blocks().saturating_sub(self.supply.empty_blocks());
        blocks_in_use > 0 && (blocks_in_use - 1) * self.geometry().slots >= self.live(parked)
    }

    /// Any thread may ask.
    pub(super) fn usage(&self, parked: usize) -> Usage {
        let Geometry { slots, stride, .. } = self.geometry();
        // The clamps matter only when another thread is changing the gauges.
        let blocks = self.supply.blocks();
        let empty_blocks = self.supply.empty_blocks().min(blocks);
        let slots_in_use = (blocks - empty_blocks) * slots;
        let live_objects = self.live(parked).min(slots_in_use);
        Usage {
            total_bytes: blocks * self.geometry().block_cost(),
            blocks,
            empty_blocks,
            free_bytes: empty_blocks * self.geometry().block_cost()
                + (slots_in_use - live_objects) * stride,
            free_chunks: blocks * slots - live_objects,
            live_objects,
            requested_bytes: live_objects * self.object_bytes,
        }
    }

    /// Sets bits of one word in a block's bitmap, and returns whether that emptied the block.
    #[inline(always)]
    fn mark_free(&self, block: Block, word: usize, bits: usize) -> bool {
        self.set_free(block, word, bits) && self.refile(block)
    }

    /// Sets the bits, and returns whether the block was full or may now be empty.
    #[inline(always)]
    fn set_free(&self, block: Block, word: usize, bits: usize) -> bool {
        block.set_free(word, bits) == self.all_free[word] || block.is_full()
    }

    /// Moves a block that may have stopped being full. Returns whether it has become empty.
    #[inline(never)]
    pub(super) fn refile(&self, block: Block) -> bool {
        let mut words = block.words(self.geometry()).iter().enumerate();
        if words.any(|(word, free)| free.get() != self.all_free[word]) {
            if block.list().is_none() {
                self.partial.insert(block);
            }
            return false;
        }
        self.partial.remove(block);
        self.stop_targeting(block);
        // SAFETY: the block has all its slots free, and the heap has just forgotten it.
        unsafe { self.supply.put(block) };
        self.decay();
        self.just_drained.set(Pace::has_much_at_stake(&self.supply));
        true
    }

    /// Looks at the clock if there is anything to decay, and returns whether it did.
    #[inline]
    fn decay(&self) -> bool {
        let can_decay = self.supply.decaying_bytes() > 0;
        if can_decay {
            self.pace.look(&self.supply);
        }
        can_decay
    }

    /// Loads the cursor with the next claimed word, or its lowest slot, if there is one.
    #[inline]
    fn advance_cursor(&self, only_one: bool) -> bool {
        let Some(word) = self.claimed.iter().position(|bits| bits.get() != 0) else { return false };
        let all = self.claimed[word].get();
        let bits = if only_one { 1 << all.trailing_zeros() } else { all };
        self.claimed[word].set(all & !bits);
        let offset = word * WORD_BITS * self.geometry().stride;
        // SAFETY: the word has a bit set, so its first slot is inside the claimed block.
        self.cursor.load((unsafe { self.claimed_start.get().add(offset) }, bits));
        self.taken.add(bits.count_ones() as usize);
        true
    }

    /// Moves all the free slots of an unlisted block to `claimed`.
    #[inline]
    fn claim(&self, block: Block) {
        for (claimed, free) in self.claimed.iter().zip(block.words(self.geometry())) {
            claimed.set(free.get());
            free.set(0);
        }
        self.claimed_start.set(block.start(self.geometry().block_size));
        self.claimed_id.set(block.id());
        self.stop_targeting(block);
    }

    #[inline(always)]
    fn should_drain(&self, block: Block, geometry: Geometry) -> bool {
        !block.looks_full()
            && block.id() != self.target_id.peek()
            && block.free_slots(geometry) > geometry.slots / SPARSE
    }

    /// The block to move objects of `source` to, which is `source` if none is better.
    fn target_for(&self, source: Block) -> Block {
        if !self.has_block_to_spare(0) {
            return source;
        }
        let geometry = self.geometry();
        let is_as_full = |block: &Block| block.free_slots(geometry) <= source.free_slots(geometry);
        let fullest = || {
            let block = self.partial.pop_fullest(geometry)?;
            self.partial.insert(block);
            Some(block)
        };
        let set_aside = || self.partial.last_set_aside().filter(|&block| block != source);
        self.target.get().or_else(set_aside).or_else(fullest).filter(is_as_full).unwrap_or(source)
    }

    /// Makes a partial block the target, and takes its lowest free slot.
    fn take_from_target(&self, block: Block) -> Option<NonNull<u8>> {
        let geometry = self.geometry();
        let words = block.words(geometry);
        let word = words.iter().position(|free| free.get() != 0)?;
        let bits = words[word].get();
        words[word].set(bits & (bits - 1));
        self.taken.add(1);
        self.set_target(block);
        if words.iter().all(|free| free.get() == 0) {
            self.partial.remove(block);
            self.stop_targeting(block);
        }
        let index = word * WORD_BITS + bits.trailing_zeros() as usize;
        // SAFETY: each bit stands for a slot of the block.
        Some(unsafe { block.start(geometry.block_size).add(index * geometry.stride) })
    }

    fn set_target(&self, block: Block) {
        if let Some(old) = self.target.replace(Some(block)).filter(|&old| old != block) {
            self.partial.set_aside(old);
        }
        self.target_id.set(block.id());
    }

    /// For a block that is no longer partial.
    #[inline]
    fn stop_targeting(&self, block: Block) {
        if self.target.get() == Some(block) {
            self.target.set(None);
            self.target_id.set(NO_BLOCK);
        }
    }
}
