//! Gets a slab's blocks from the pool, charges for them, and keeps the empty ones for a while.
//!
//! Any thread may use a supply, even that of a slab for one thread. That is how an allocator at a
//! limit takes back the empty blocks of its siblings.
//!
//! A slab that goes idle is never called, so nothing decays. It therefore keeps only [`FIRM_BYTES`]
//! outright, and *offers* any more to the system, which takes those pages when it needs them.

use std::ptr::NonNull;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::beacon::read_by_census;
use crate::block::{self, Block, Geometry, Retention, pool};
use crate::clock::{self, Millis};
use crate::sync::{Mutex, MutexGuard};
use crate::{AllocError, Context};

/// Empty blocks that an open slab may always keep. [`Retention`] says how many more.
const MINIMUM_EMPTY: usize = 1;
/// Reservations from this size up are put to the system whole before any block is taken.
const PROBED_BYTES: usize = 64 << 20;
/// With the headers of [`MAX_EMPTY`] blocks and what the pool keeps, this is under 32 MiB.
const FIRM_BYTES: usize = 30 << 20;
/// The header of an offered block stays resident.
const MAX_EMPTY: usize = 1 << 14;
/// Blocks are offered this many bytes at a time, so that one call covers several.
const OFFERED_BYTES: usize = 1 << 20;
/// The blocks in use may have this many bytes of freed slots that their owner has yet to hand back.
pub(super) const PARKED_BYTES: usize = 4 << 20;

#[repr(C)]
pub(crate) struct Supply {
    pub(super) geometry: Geometry,
    pub(super) context: Context,
    /// What the blocks' headers point to.
    owner: NonNull<()>,
    /// All the slab's blocks, and the empty ones. Both change only under the lock.
    blocks: AtomicUsize,
    empty_blocks: AtomicUsize,
    state: Mutex<State>,
}

read_by_census!(Supply: geometry at 0, owner at 48, blocks at 56, empty_blocks at 64);

struct State {
    /// The most recently emptied block, which links to the others.
    empty: Option<Block>,
    /// The empty blocks that have been offered, which are used last and released first.
    offered: Option<Block>,
    offered_blocks: usize,
    /// The most empty blocks that any allowance covers.
    max_empty: usize,
    /// Blocks that `reserve` promised to keep.
    reserved_blocks: usize,
    retention: Retention,
    is_closed: bool,
}

// SAFETY: an empty block belongs to no thread, and is reached only under the lock. `owner` is copied
// and never followed.
unsafe impl Send for Supply {}
// SAFETY: as above.
unsafe impl Sync for Supply {}

impl Supply {
    pub(super) fn new(geometry: Geometry, owner: NonNull<()>, context: Context) -> Self {
        let can_offer = block::can_offer(geometry.block_size.bytes());
        let outright = (FIRM_BYTES - PARKED_BYTES) / geometry.block_cost();
        let state = State {
            empty: None,
            offered: None,
            offered_blocks: 0,
            max_empty: if can_offer { MAX_EMPTY } else { outright.max(MINIMUM_EMPTY) },
            reserved_blocks: 0,
            retention: Retention::NEW,
            is_closed: false,
        };
        Self {
            geometry,
            context,
            owner,
            blocks: AtomicUsize::new(0),
            empty_blocks: AtomicUsize::new(0),
            state: Mutex::new(state),
        }
    }

    #[inline]
    pub(super) fn blocks(&self) -> usize {
        self.blocks.load(Relaxed)
    }

    #[inline]
    pub(super) fn empty_blocks(&self) -> usize {
        self.empty_blocks.load(Relaxed)
    }

    /// The bytes that time alone could release.
    #[inline]
    pub(super) fn decaying_bytes(&self) -> usize {
        self.empty_blocks().saturating_sub(MINIMUM_EMPTY) * self.geometry.block_cost()
    }

    /// Hands out an empty block, which is on no list and has all its slots marked free.
    pub(super) fn take(&self) -> Result<Block, AllocError> {
        let mut state = self.lock();
        loop {
            match self.pop(&mut state) {
                Some(block) => return Ok(block),
                None => self.grow(&mut state, 1)?,
            }
        }
    }

    /// Takes back a block that has become empty.
    ///
    /// # Safety
    /// The block must be from [`Self::take`], be as that returned it, and not be used again.
    pub(super) unsafe fn put(&self, block: Block) {
        let mut state = self.lock();
        self.push(&mut state, block);
        if self.has_surplus(&state) {
            state.retention.note_shed(1, clock::now());
            self.shed(&mut state);
        }
        if self.keeps_too_much(&state) {
            self.offer(&mut state);
        }
    }

    /// Makes sure of `blocks` in all. With `keep`, they stay until [`Self::release_all`]. On
    /// failure nothing changes.
    pub(super) fn reserve(&self, blocks: usize, keep: bool) -> Result<(), AllocError> {
        let mut state = self.lock();
        self.grow(&mut state, blocks.saturating_sub(self.blocks()))?;
        if keep {
            state.reserved_blocks = state.reserved_blocks.max(blocks);
        }
        Ok(())
    }

    /// Lets the allowance of empty blocks decay, and releases what it no longer covers.
    pub(super) fn decay(&self, now: Millis) {
        let mut state = self.lock();
        let earned = state.retention.earned();
        state.retention.decay(self.empty_blocks(), Some(now));
        // Any other surplus is for a batch that is being allocated.
        if state.retention.earned() < earned {
            self.shed(&mut state);
        }
    }

    /// Releases the empty blocks that are neither reserved nor within the allowance.
    pub(super) fn release_surplus(&self) {
        self.shed(&mut self.lock());
    }

    /// Releases the empty blocks that are not reserved.
    pub(super) fn release_unreserved(&self) {
        if self.empty_blocks() > 0 {
            self.release_down_to_reservation(&mut self.lock());
        }
    }

    /// Ends any reservation and releases every empty block.
    pub(super) fn release_all(&self) {
        let mut state = self.lock();
        state.reserved_blocks = 0;
        self.release_down_to_reservation(&mut state);
    }

    /// From now on a block goes as soon as it is empty.
    pub(super) fn close(&self) {
        let mut state = self.lock();
        (state.is_closed, state.reserved_blocks) = (true, 0);
        self.release_down_to_reservation(&mut state);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn push(&self, state: &mut State, block: Block) {
        block.next.set(state.empty.replace(block));
        self.set_empty_blocks(state, self.empty_blocks() + 1);
    }

    #[inline]
    fn pop(&self, state: &mut State) -> Option<Block> {
        let Some(block) = state.empty else { return self.pop_offered(state) };
        state.empty = block.next.get();
        self.set_empty_blocks(state, self.empty_blocks() - 1);
        Some(block)
    }

    fn pop_offered(&self, state: &mut State) -> Option<Block> {
        let block = state.offered?;
        (state.offered, state.offered_blocks) = (block.next.get(), state.offered_blocks - 1);
        self.set_empty_blocks(state, self.empty_blocks() - 1);
        Some(block)
    }

    /// Whether the system could take back too little, if the slab were empty now and stayed idle.
    #[inline]
    fn keeps_too_much(&self, state: &State) -> bool {
        let (cost, in_use) = (self.geometry.block_cost(), self.blocks() - self.empty_blocks());
        let firm =
            (self.empty_blocks() - state.offered_blocks).saturating_sub(state.reserved_blocks);
        firm * cost + (in_use * cost).min(PARKED_BYTES) > FIRM_BYTES
    }

    /// Offers the blocks that were emptied last, each run of adjacent ones in one call.
    #[cold]
    fn offer(&self, state: &mut State) {
        let size = self.geometry.block_size;
        if !block::can_offer(size.bytes()) {
            return;
        }
        // SAFETY: a run is whole pages of empty blocks, whose state is all in their headers.
        let offer = |(start, bytes)| unsafe { block::offer(start, bytes) };
        let mut run: Option<(NonNull<u8>, usize)> = None;
        for _ in 0..OFFERED_BYTES.div_ceil(size.bytes()) {
            let Some(block) = state.empty else { break };
            state.empty = block.next.replace(state.offered.replace(block));
            state.offered_blocks += 1;
            let (start, bytes) = (block.start(size), size.bytes());
            run = Some(match run {
                Some((next, more)) if start.addr().get() + bytes == next.addr().get() => {
                    (start, bytes + more)
                }
                Some((last, more)) if last.addr().get() + more == start.addr().get() => {
                    (last, more + bytes)
                }
                finished => {
                    finished.map(offer);
                    (start, bytes)
                }
            });
        }
        run.map(offer);
    }

    #[inline]
    fn set_empty_blocks(&self, state: &mut State, count: usize) {
        self.empty_blocks.store(count, Relaxed);
        state.retention.note_held(count);
    }

    /// Adds `count` empty blocks, or none.
    fn grow(&self, state: &mut State, count: usize) -> Result<(), AllocError> {
        let Geometry { block_size, slots, .. } = self.geometry;
        let cost = self.geometry.block_cost();
        let bytes = count.checked_mul(cost).filter(|_| slots > 0).ok_or(AllocError::TooLarge)?;
        // Region by region, an overcommitting system would say yes until headers filled memory.
        let is_plausible = || (bytes < PROBED_BYTES || block::could_map(bytes)).then_some(());
        self.context.charge_for(bytes, is_plausible)?;
        for grown in 0..count {
            let start = pool::acquire(block_size).inspect_err(|_| {
                self.context.refund((count - grown) * cost);
                (0..grown).for_each(|_| self.release_one(state));
            })?;
            // SAFETY: the block is fresh from the pool, and `release_one` forgets it on the way back.
            let block = unsafe { Block::adopt(start, block_size, self.owner) };
            for (word, free) in block.words(self.geometry).iter().enumerate() {
                free.set(self.geometry.all_free(word));
            }
            self.blocks.store(self.blocks() + 1, Relaxed);
            self.push(state, block);
            state.retention.note_miss(clock::now());
        }
        Ok(())
    }

    #[inline]
    fn has_surplus(&self, state: &State) -> bool {
        let allowed = if state.is_closed { 0 } else { MINIMUM_EMPTY + state.retention.earned() };
        self.empty_blocks() > allowed.min(state.max_empty) && self.blocks() > state.reserved_blocks
    }

    fn shed(&self, state: &mut State) {
        while self.has_surplus(state) {
            self.release_one(state);
        }
    }

    fn release_down_to_reservation(&self, state: &mut State) {
        while self.empty_blocks() > 0 && self.blocks() > state.reserved_blocks {
            self.release_one(state);
        }
        state.retention = Retention::NEW;
    }

    fn release_one(&self, state: &mut State) {
        let Some(block) = self.pop_offered(state).or_else(|| self.pop(state)) else { return };
        let size = self.geometry.block_size;
        block.disown();
        // SAFETY: the block has no objects, and has just left the only list that it was on.
        unsafe { pool::release(block.start(size), size) };
        self.blocks.store(self.blocks() - 1, Relaxed);
        self.context.refund(self.geometry.block_cost());
    }
}
