//! Nests the allocators' chunks into one heap.
//!
//! One allocator's blocks can be another's chunks, as a memory context's are malloc's. Such a chunk
//! gives way to the chunks inside it, so that no byte is counted twice.

use std::ops::Range;

use super::faults::Faults;
use super::{Chunk, Footprint, Heap, Owner, Walked};
use crate::Gap;
use crate::memory::ranges::joined;

/// Each allocator comes before those that it may take its blocks from.
pub(super) fn merge(mut all: Vec<Walked>, mut gaps: Vec<Gap>) -> Heap {
    for index in 0..all.len() {
        let (inner, outers) = all[index..].split_first_mut().expect("the index is in range");
        inner.blocks.sort_unstable_by_key(|block| block.start);
        for outer in outers.iter_mut().filter(|_| !inner.blocks.is_empty()) {
            leave_out(outer, &inner.blocks, &mut inner.faults);
        }
    }

    let (mut chunks, mut owners) = (Vec::new(), Vec::new());
    for (allocator, walked) in all.iter_mut().enumerate().rev() {
        let first = owners.len() as u32;
        let renumber = |owner: Owner| Owner {
            allocator,
            parent: owner.parent.map(|parent| first + parent),
            ..owner
        };
        owners.extend(walked.owners.drain(..).map(renumber));
        if first == 0 {
            chunks = std::mem::take(&mut walked.chunks);
        } else {
            let own = std::mem::take(&mut walked.chunks).into_iter();
            chunks.extend(own.map(|chunk| chunk.with_owner(first + chunk.owner())));
        }
    }
    // A stable sort merges runs that are already in order, but first allocates room for half.
    if !chunks.is_sorted_by_key(Chunk::address) {
        chunks.sort_by_key(Chunk::address);
    }
    count_chunks(&mut chunks, &mut owners, &mut all);

    let (mut allocators, mut own_memory) = (Vec::new(), Vec::new());
    let mut footprint = Footprint::default();
    for mut walked in all {
        footprint.append(&mut walked.footprint);
        gaps.extend(walked.faults.into_gaps(&walked.allocator.name));
        own_memory.append(&mut walked.blocks);
        allocators.push(walked.allocator);
    }
    footprint.sort();
    own_memory.extend_from_slice(&footprint.records);
    Heap { chunks, owners, allocators, gaps, footprint, own_memory: joined(own_memory) }
}

/// Takes out the chunks that hold `blocks`. Their headers and rounding stay, as overhead.
fn leave_out(outer: &mut Walked, blocks: &[Range<u64>], faults: &mut Faults) {
    if !outer.chunks.is_sorted_by_key(Chunk::address) {
        outer.chunks.sort_by_key(Chunk::address);
    }
    let mut blocks = blocks.iter().peekable();
    outer.chunks.retain(|chunk| {
        let end = chunk.address() + chunk.capacity();
        while blocks.next_if(|block| block.start < chunk.address()).is_some() {}
        let mut is_kept = true;
        while let Some(block) = blocks.next_if(|block| block.start < end) {
            if block.end > end {
                faults.note("a block is larger than the memory that it was given", block.start);
            }
            let usage = &mut outer.owners[chunk.owner() as usize].usage;
            usage.total_bytes = usage.total_bytes.saturating_sub(block.end - block.start);
            is_kept = false;
        }
        is_kept
    });
}

/// Also establishes what a damaged heap could break: no overlaps, and parts within their total.
fn count_chunks(chunks: &mut Vec<Chunk>, owners: &mut [Owner], all: &mut [Walked]) {
    let mut end = 0;
    chunks.retain(|chunk| {
        let owner = &mut owners[chunk.owner() as usize];
        if chunk.address() < end {
            all[owner.allocator].faults.note("two chunks overlap", chunk.address());
            return false;
        }
        end = chunk.address() + chunk.capacity().max(1);
        owner.usage.chunk_count += 1;
        owner.usage.chunk_bytes += chunk.bytes();
        true
    });
    for Owner { usage, .. } in owners {
        usage.total_bytes = usage.total_bytes.max(usage.chunk_bytes + usage.free_bytes);
    }
}
