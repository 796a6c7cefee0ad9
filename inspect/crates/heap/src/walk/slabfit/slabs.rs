//! The slabs.
//!
//! A full block is on no list, so blocks are found from their regions, which are aligned and start
//! with a label and a table of headers. A header names its slab and has a bitmap of free slots. Other
//! free slots wait in front of the heap: in its cursor, and in a stash or in shards.

use std::ops::Range;

use foldhash::HashMap;
use slabfit_layout::Allocator;

use crate::memory::{Image, words_in};
use crate::walk::malloc::Slots;
use crate::walk::{Chunk, Usage, Walked};

const REGION_ALIGNMENT: u64 = 32 << 20;
const REGION_MARK: u64 = u64::from_le_bytes(*b"slabfitR");
const MIN_BLOCK_SIZE: u64 = 2 << 10;
const MAX_BLOCK_SIZE: u64 = 1 << 30;
const HEADER_SIZE: u64 = 64;
/// A header has a larger number for its list once its slab has given the block back.
const MAX_LIST: u64 = 9;
/// Where the heap is in a slab for one thread, and in one for many.
const LOCAL_HEAP: u64 = 24;
const SHARED_HEAP: u64 = 128;
/// Offsets in the heap.
const TAKEN: u64 = 16;
const CLAIMED: u64 = 24;
const CLAIMED_START: u64 = 56;
const OBJECT_BYTES: u64 = 224;
const SUPPLY: u64 = 232;
/// Offsets in its supply.
const OWNER: u64 = 48;
const BLOCKS: u64 = 56;
const EMPTY_BLOCKS: u64 = 64;
/// A shard has a cursor and two stacks.
const SHARD_SIZE: u64 = 640;
const SHARD_CURSOR: u64 = 8;
const SHARD_STACKS: [u64; 2] = [32, 296];

pub(super) struct Slab {
    address: u64,
    owner: u32,
    stride: u64,
    slots: u64,
    object_bytes: u64,
    blocks: u64,
    empty_blocks: u64,
    /// Slots that are free, though no bitmap says so. Sorted.
    parked: Vec<u64>,
    /// The objects that it counts, and those that have been found.
    live: u64,
    found: u64,
}

impl Slab {
    pub(super) fn read(image: &Image, address: u64, owner: u32) -> Option<Self> {
        let is_heap = |heap: &u64| image.word(heap + SUPPLY + OWNER) == Some(address);
        let heap = [LOCAL_HEAP, SHARED_HEAP].into_iter().map(|at| address + at).find(is_heap)?;
        let count = |offset: u64| image.word(heap + offset).filter(|&it| it < 1 << 32);
        let mut slab = Self {
            address,
            owner,
            stride: count(SUPPLY + 8).filter(|&stride| stride >= 8)?,
            slots: count(SUPPLY + 16).filter(|&slots| slots <= 256)?,
            object_bytes: count(OBJECT_BYTES)?,
            blocks: count(SUPPLY + BLOCKS)?,
            empty_blocks: count(SUPPLY + EMPTY_BLOCKS)?,
            parked: Vec::new(),
            live: 0,
            found: 0,
        };
        // A slab that has been dropped has no blocks, and its shards are gone.
        if slab.blocks == 0 {
            return Some(slab);
        }
        slab.blocks.checked_mul(slab.stride * slab.slots).filter(|&bytes| bytes < 1 << 48)?;
        slab.park_cursor(image, heap)?;
        if heap == address + LOCAL_HEAP {
            let stash = std::iter::successors(image.word(address + 8), |&slot| image.word(slot));
            slab.parked.extend(stash.take(image.unsigned(address, 2)? as usize));
        } else {
            let (first, count) = (image.word(address)?, image.word(address + 8)?.min(64));
            for shard in (0..count).map(|index| first.min(1 << 56) + index * SHARD_SIZE) {
                slab.park_cursor(image, shard + SHARD_CURSOR)?;
                for stack in SHARD_STACKS.map(|at| shard + at) {
                    let end = stack + 8 + 8 * image.word(stack)?.min(32);
                    slab.parked.extend(image.words(&(stack + 8..end)).map(|(_, slot)| slot));
                }
            }
        }
        slab.live = image.word(heap + TAKEN)?.checked_sub(slab.parked.len() as u64)?;
        // The words that the cursor has yet to reach do not count as taken.
        for word in 0..4 {
            let start = image.word(heap + CLAIMED_START)?.wrapping_add(word * 64 * slab.stride);
            slab.park(start, image.word(heap + CLAIMED + 8 * word)?);
        }
        slab.parked.sort_unstable();
        Some(slab)
    }

    fn park_cursor(&mut self, image: &Image, cursor: u64) -> Option<()> {
        self.park(image.word(cursor + 8)?, image.word(cursor)?);
        Some(())
    }

    fn park(&mut self, start: u64, bits: u64) {
        let set = (0..64).filter(|index| bits >> index & 1 != 0);
        self.parked.extend(set.map(|index| start.wrapping_add(index * self.stride)));
    }

    /// As the slab's own report has it.
    fn usage(&self) -> Option<Usage> {
        let block_cost = Allocator::named("slabfit")?.fit(self.stride).ok()?.block_bytes()?;
        let free_slots =
            (self.blocks.checked_sub(self.empty_blocks)? * self.slots).checked_sub(self.found)?;
        Some(Usage {
            total_bytes: self.blocks * block_cost,
            free_bytes: self.empty_blocks * block_cost + free_slots.checked_mul(self.stride)?,
            blocks: self.blocks,
            ..Usage::default()
        })
    }
}

struct Region {
    range: Range<u64>,
    block_size: u64,
}

impl Region {
    fn read(image: &Image, start: u64) -> Option<Self> {
        let label: Vec<u64> = words_in(image.bytes(start, 32)?).collect();
        let &[REGION_MARK, this, size, block_size] = &label[..] else { return None };
        let is_sound = this == start
            && block_size.is_power_of_two()
            && (MIN_BLOCK_SIZE..=MAX_BLOCK_SIZE).contains(&block_size)
            && size <= REGION_ALIGNMENT.max(2 * block_size);
        is_sound.then_some(Self { range: start..start + size, block_size })
    }

    /// Each block that a slab holds: the address of that slab, of the header, and of the block.
    fn lent_blocks(&self, image: &Image) -> impl Iterator<Item = (u64, u64, u64)> {
        let Range { start, end } = self.range;
        (1..(end - start) / self.block_size).filter_map(move |index| {
            let header = start + index * HEADER_SIZE;
            image.word(header + 8).filter(|&list| list <= MAX_LIST)?;
            Some((image.word(header)?, header, start + index * self.block_size))
        })
    }
}

pub(super) fn add_all(image: &Image, mut slabs: Vec<Slab>, walked: &mut Walked) {
    slabs.retain(|slab| slab.blocks > 0);
    let numbers: HashMap<u64, usize> = slabs.iter().map(|slab| slab.address).zip(0..).collect();
    for region in image.aligned(REGION_ALIGNMENT).filter_map(|start| Region::read(image, start)) {
        for (owner, header, block) in region.lent_blocks(image) {
            let Some(&number) = numbers.get(&owner) else { continue };
            let slab = &mut slabs[number];
            let Some(mut slots) = Slots::new(image, block, slab.stride, slab.slots) else {
                continue;
            };
            slots.free_by_bitmap(image, header + 16);
            for slot in slots.live().filter(|slot| slab.parked.binary_search(slot).is_err()) {
                walked.chunks.push(Chunk::new(slot, slab.stride, 0, slab.owner));
                slab.found += 1;
            }
        }
        walked.blocks.push(region.range);
    }
    for slab in slabs {
        let owner = &mut walked.owners[slab.owner as usize];
        owner.rounding.slack = slab.stride.saturating_sub(slab.object_bytes);
        owner.usage = slab.usage().unwrap_or_default();
        if slab.found != slab.live || owner.usage.blocks == 0 {
            walked.faults.note("a slab's objects do not add up to its own count", slab.address);
        }
    }
}
