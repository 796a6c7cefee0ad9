//! The process's supply of blocks, one pool per block size.
//!
//! A few blocks stay resident here, so that a short-lived slab needs no system call and no page
//! fault. The rest go back to the system in batches, adjacent blocks in one call.
//!
//! The pool's own lists are on the system's allocator, because the global one may be built on a
//! slab and would come back for the lock.

use std::alloc::System;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use allocator_api2::vec::Vec;

use super::region::Region;
use super::{BlockSize, Retention};
use crate::{AllocError, clock};

/// Always kept resident.
const MINIMUM_BYTES: usize = 256 << 10;
/// How far the pool may run over before it gives a batch back.
const BATCH_BYTES: usize = 512 << 10;
/// The most that slabs which come and go can earn. A slab that stays keeps its own empty blocks.
const CEILING_BYTES: usize = 8 << 20;
/// Each later region is as large as all before it, up to [`BlockSize::region_bytes`].
const FIRST_REGION_BYTES: usize = 2 << 20;
/// What a pool settles for when address space is short.
const SMALLEST_REGION_BYTES: usize = 256 << 10;

static POOLS: [Mutex<Pool>; BlockSize::COUNT] = [const { Mutex::new(Pool::NEW) }; BlockSize::COUNT];

pub(super) struct Pool {
    /// In address order.
    regions: Vec<Region, System>,
    /// No region before this one has a vacant block.
    first_open: usize,
    /// Blocks that no slab holds and that are still resident, the most recently used last.
    warm: Vec<NonNull<u8>, System>,
    retention: Retention,
}

// SAFETY: the pointers are to memory that the pool owns, and that belongs to no thread.
unsafe impl Send for Pool {}

/// Takes a block. The caller also gets its entry in the header table, uninitialised.
pub(crate) fn acquire(size: BlockSize) -> Result<NonNull<u8>, AllocError> {
    let mut pool = lock(size);
    let block = match pool.warm.pop() {
        Some(block) => block,
        None => pool.acquire_cold(size)?,
    };
    let (held, region) = (pool.warm.len(), pool.position(block.addr().get()));
    pool.retention.note_held(held);
    pool.regions[region].lent += 1;
    Ok(block)
}

/// Returns a block.
///
/// # Safety
/// `block` must come from `acquire(size)`, and neither it nor its header may be used again.
pub(crate) unsafe fn release(block: NonNull<u8>, size: BlockSize) {
    let mut pool = lock(size);
    let region = pool.position(block.addr().get());
    pool.regions[region].lent -= 1;
    let is_region_idle = pool.regions[region].lent == 0;
    if pool.warm.try_reserve(1).is_err() {
        // SAFETY: the caller's promise.
        return unsafe { pool.vacate(block, 1) };
    }
    pool.warm.push(block);
    let (held, now) = (pool.warm.len(), clock::now());
    pool.retention.note_held(held);
    pool.retention.decay(held, now);
    if pool.is_shrinking_far(size) {
        pool.retention.forfeit();
    }
    let keep = (MINIMUM_BYTES >> size.shift()) + pool.retention.earned();
    let is_over = held > keep + (BATCH_BYTES >> size.shift());
    if is_over {
        pool.retention.note_shed(held - keep, now);
        pool.shrink_to(keep, size);
    }
    if is_over || is_region_idle {
        pool.unmap_idle_regions(size);
    }
}

/// Gives every block of this size that no slab holds back to the system.
pub(crate) fn trim(size: BlockSize) {
    let mut pool = lock(size);
    pool.retention = Retention::NEW;
    pool.shrink_to(0, size);
}

/// Gives back the blocks of every size, to make room after the system has refused memory.
pub(crate) fn trim_all() {
    BlockSize::all().for_each(trim);
}

fn lock(size: BlockSize) -> MutexGuard<'static, Pool> {
    #[cfg(all(unix, not(any(miri, target_os = "emscripten"))))]
    super::fork::install_handlers();
    POOLS[size.shift()].lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(all(unix, not(any(miri, target_os = "emscripten"))))]
pub(super) type AllPools = [MutexGuard<'static, Pool>; BlockSize::COUNT];

/// No other code holds two pools at once, so this cannot deadlock.
#[cfg(all(unix, not(any(miri, target_os = "emscripten"))))]
pub(super) fn lock_all() -> AllPools {
    POOLS.each_ref().map(|pool| pool.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Pool {
    const NEW: Self = Self {
        regions: Vec::new_in(System),
        first_open: 0,
        warm: Vec::new_in(System),
        retention: Retention::NEW,
    };

    /// Takes a block that is not resident.
    fn acquire_cold(&mut self, size: BlockSize) -> Result<NonNull<u8>, AllocError> {
        if self.retention.earned() + self.retention.shed() <= CEILING_BYTES >> size.shift() {
            self.retention.note_miss(clock::now());
        } else {
            self.retention = Retention::NEW;
        }
        loop {
            while let Some(region) = self.regions.get_mut(self.first_open) {
                match region.occupy() {
                    Some(block) => return Ok(block),
                    None => self.first_open += 1,
                }
            }
            let refused = AllocError::OutOfMemory { bytes: size_of::<Region>() };
            self.regions.try_reserve(1).map_err(|_| refused)?;
            let region = self.map_region(size)?;
            self.first_open = self.position(region.addresses().start);
            self.regions.insert(self.first_open, region);
        }
    }

    fn map_region(&self, size: BlockSize) -> Result<Region, AllocError> {
        let smallest = SMALLEST_REGION_BYTES.max(2 * size.bytes());
        let mapped: usize = self.regions.iter().map(Region::bytes).sum();
        let wanted = mapped.max(FIRST_REGION_BYTES).clamp(smallest, size.region_bytes());
        let mut bytes = wanted.next_power_of_two();
        loop {
            match Region::map(size, bytes) {
                Some(region) => return Ok(region),
                None if bytes == smallest => return Err(AllocError::OutOfMemory { bytes }),
                None => bytes /= 2,
            }
        }
    }

    /// The index of the region that has `address`, or of where it would go.
    fn position(&self, address: usize) -> usize {
        self.regions.partition_point(|region| region.addresses().end <= address)
    }

    /// Whether something large is shrinking, whose memory should be seen to go.
    fn is_shrinking_far(&self, size: BlockSize) -> bool {
        self.retention.shed() > CEILING_BYTES >> size.shift()
    }

    fn shrink_to(&mut self, keep: usize, size: BlockSize) {
        let mut warm = std::mem::replace(&mut self.warm, Vec::new_in(System));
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

    /// Unmaps regions that only warm blocks keep, largest first, until those that are left are in
    /// proportion to the blocks that the pool may keep.
    fn unmap_idle_regions(&mut self, size: BlockSize) {
        let allowed_bytes = FIRST_REGION_BYTES + 2 * (self.retention.earned() << size.shift());
        loop {
            let idle = self.regions.iter().enumerate().filter(|(_, region)| region.lent == 0);
            let idle_bytes: usize = idle.clone().map(|(_, region)| region.bytes()).sum();
            let Some((index, largest)) = idle.max_by_key(|(_, region)| region.bytes()) else {
                return;
            };
            // One of any size may stay, or a slab that comes and goes would map it every time.
            let is_only = largest.bytes() == idle_bytes && !self.is_shrinking_far(size);
            if idle_bytes <= allowed_bytes || is_only {
                return;
            }
            let (addresses, held) = (largest.addresses(), self.warm.len());
            self.warm.retain(|block| !addresses.contains(&block.addr().get()));
            self.retention.note_shed(held - self.warm.len(), clock::now());
            self.regions.remove(index);
            self.first_open = self.first_open.min(index);
        }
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
