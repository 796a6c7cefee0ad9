//! The process's supply of blocks, one pool per block size.
//!
//! A few blocks stay resident here, so that a short-lived slab needs no system call and no page
//! fault. The rest go back to the system in batches, adjacent blocks in one call.

use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::region::Region;
use super::{BlockSize, Retention};
use crate::AllocError;

/// Always kept resident.
const MINIMUM_BYTES: usize = 256 << 10;
/// How far the pool may run over before it gives a batch back.
const BATCH_BYTES: usize = 512 << 10;
/// The most that slabs which come and go can earn. A slab that stays keeps its own empty blocks.
const CEILING_BYTES: usize = 8 << 20;

static POOLS: [Mutex<Pool>; BlockSize::COUNT] = [const { Mutex::new(Pool::NEW) }; BlockSize::COUNT];

struct Pool {
    /// In address order.
    regions: Vec<Region>,
    /// No region before this one has a vacant block.
    first_open: usize,
    /// Blocks that no slab holds and that are still resident, the most recently used last.
    warm: Vec<NonNull<u8>>,
    retention: Retention,
}

// SAFETY: the pointers are to memory that the pool owns, and that belongs to no thread.
unsafe impl Send for Pool {}

/// Takes a block. The caller also gets its entry in the header table, uninitialised.
pub(crate) fn acquire(size: BlockSize) -> Result<NonNull<u8>, AllocError> {
    let mut pool = lock(size);
    if let Some(block) = pool.warm.pop() {
        let held = pool.warm.len();
        pool.retention.note_held(held);
        return Ok(block);
    }
    if pool.retention.earned() + pool.retention.shed() <= CEILING_BYTES >> size.shift() {
        pool.retention.note_miss();
    } else {
        pool.retention = Retention::NEW;
    }
    pool.occupy(size)
}

/// Returns a block.
///
/// # Safety
/// `block` must come from `acquire(size)`, and neither it nor its header may be used again.
pub(crate) unsafe fn release(block: NonNull<u8>, size: BlockSize) {
    let mut pool = lock(size);
    if pool.warm.try_reserve(1).is_err() {
        // SAFETY: the caller's promise.
        return unsafe { pool.vacate(block, 1) };
    }
    pool.warm.push(block);
    let held = pool.warm.len();
    pool.retention.note_held(held);
    pool.retention.decay(held);
    if pool.retention.shed() > CEILING_BYTES >> size.shift() {
        // Something large is shrinking, and the memory should be seen to go.
        pool.retention.forfeit();
    }
    let keep = (MINIMUM_BYTES >> size.shift()) + pool.retention.earned();
    if held > keep + (BATCH_BYTES >> size.shift()) {
        pool.retention.note_shed(held - keep);
        pool.shrink_to(keep, size);
    }
}

/// Gives every block of this size that no slab holds back to the system.
pub(crate) fn trim(size: BlockSize) {
    let mut pool = lock(size);
    pool.retention = Retention::NEW;
    pool.shrink_to(0, size);
}

fn lock(size: BlockSize) -> MutexGuard<'static, Pool> {
    POOLS[size.shift()].lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    const NEW: Self =
        Self { regions: Vec::new(), first_open: 0, warm: Vec::new(), retention: Retention::NEW };

    fn occupy(&mut self, size: BlockSize) -> Result<NonNull<u8>, AllocError> {
        loop {
            while let Some(region) = self.regions.get_mut(self.first_open) {
                match region.occupy() {
                    Some(block) => return Ok(block),
                    None => self.first_open += 1,
                }
            }
            let refused = AllocError::OutOfMemory { bytes: size_of::<Region>() };
            self.regions.try_reserve(1).map_err(|_| refused)?;
            let region = Region::map(size)?;
            self.first_open = self.position(region.addresses().start);
            self.regions.insert(self.first_open, region);
        }
    }

    /// The index of the region that has `address`, or of where it would go.
    fn position(&self, address: usize) -> usize {
        self.regions.partition_point(|region| region.addresses().end <= address)
    }

    fn shrink_to(&mut self, keep: usize, size: BlockSize) {
        let mut warm = std::mem::take(&mut self.warm);
        let surplus = warm.len() - keep;
        warm[..surplus].sort_unstable();
        // A run never spans two regions, because each begins with its table.
        for run in warm[..surplus].chunk_by(|a, b| a.addr().get() + size.bytes() == b.addr().get())
        {
            // SAFETY: warm blocks are out of use, and these leave the list below.
            unsafe { self.vacate(run[0], run.len()) };
        }
        warm.drain(..surplus);
        self.warm = warm;
    }

    /// # Safety
    /// As for [`Region::vacate`].
    unsafe fn vacate(&mut self, first: NonNull<u8>, count: usize) {
        let index = self.position(first.addr().get());
        // SAFETY: the caller's promise.
        unsafe { self.regions[index].vacate(first, count) };
        if self.regions[index].is_unused() {
            self.regions.remove(index);
        }
        self.first_open = self.first_open.min(index);
    }
}
