//! `Pow2` and `Bump`. Their objects have no headers, so each stretch in use is listed as one chunk.

use std::ops::Range;

use crate::memory::Image;
use crate::walk::faults::CycleGuard;
use crate::walk::{Chunk, Walked};

/// A large object has a chunk of malloc's to itself, which nothing records, and stays malloc's.
pub(super) fn add_pow2(image: &Image, gauges: u64, owner: u32, walked: &mut Walked) -> Option<()> {
    const CLASSES: u64 = 11;
    const BLOCK_HEADER: u64 = 16;
    /// Offsets in the gauges, and in the record of the chunks, which starts with the free lists.
    const CHUNKS: u64 = 8;
    const UNCARVED_BYTES: u64 = 200;
    const UNCARVED: u64 = 96;
    const NEWEST_BLOCK: u64 = 104;
    let chunks = image.word(gauges + CHUNKS)?;
    if chunks == 0 {
        return Some(());
    }
    let mut free: Vec<Range<u64>> = Vec::new();
    for class in 0..CLASSES {
        let list = linked(image, image.word(chunks.checked_add(8 * class)?)?)?;
        free.extend(list.into_iter().map(|chunk| chunk..chunk + (8 << class)));
    }
    let uncarved = image.word(chunks + UNCARVED)?;
    free.push(uncarved..uncarved.checked_add(image.word(gauges + UNCARVED_BYTES)?)?);
    free.retain(|range| !range.is_empty());
    free.sort_unstable_by_key(|range| range.start);

    for block in linked(image, image.word(chunks + NEWEST_BLOCK)?)? {
        let block = block..block + image.word(block + 8).filter(|&bytes| bytes <= 8 << 20)?;
        let first = free.partition_point(|range| range.start < block.start);
        let (mut position, mut free_bytes) = (block.start + BLOCK_HEADER, 0);
        let inside = free[first..].iter().take_while(|range| range.end <= block.end);
        for gap in inside.chain([&(block.end..block.end)]) {
            let used = gap.start.checked_sub(position)?;
            walked.chunks.extend((used > 0).then(|| Chunk::new(position, used, 0, owner)));
            (position, free_bytes) = (gap.end, free_bytes + gap.end - gap.start);
        }
        add_block(block, free_bytes, owner, walked);
    }
    Some(())
}

/// Each block is an arena of bumpalo's, which is filled downwards from a footer.
pub(super) fn add_bump(image: &Image, gauges: u64, owner: u32, walked: &mut Walked) -> Option<()> {
    const ARENA_SIZE: u64 = 24;
    const FOOTER_SIZE: u64 = 48;
    /// Offsets in the gauges, and in a footer, which starts with the block's address and layout.
    const BLOCKS: u64 = 24;
    const NEWEST_FOOTER: u64 = 40;
    const OLDER_ARENAS: u64 = 48;
    const POSITION: u64 = 32;
    let Some(older_count) = image.word(gauges + BLOCKS)?.checked_sub(1) else { return Some(()) };
    let block_of = |footer: u64| {
        let block = image.word(footer)?..footer + FOOTER_SIZE;
        let size = Some(block.end.checked_sub(block.start)?);
        // Neither a layout nor an arena has its fields in a fixed order.
        [8, 16].iter().any(|at| image.word(footer + at) == size).then_some((block, footer))
    };
    let older = image.word(gauges + OLDER_ARENAS)?;
    let mut blocks = vec![block_of(image.word(gauges + NEWEST_FOOTER)?)?];
    for index in 0..older_count {
        let arena = older.checked_add(index * ARENA_SIZE)?;
        let mut words = image.words(&(arena..arena.checked_add(ARENA_SIZE)?));
        blocks.push(words.find_map(|(_, word)| block_of(word))?);
    }
    for (index, (block, footer)) in blocks.into_iter().enumerate() {
        let position =
            image.word(footer + POSITION).filter(|it| (block.start..=footer).contains(it))?;
        walked
            .chunks
            .extend((position < footer).then(|| Chunk::new(position, footer - position, 0, owner)));
        // What is left of an older block is lost until a reset.
        let free_bytes = if index == 0 { position - block.start } else { 0 };
        add_block(block, free_bytes, owner, walked);
    }
    Some(())
}

fn add_block(block: Range<u64>, free_bytes: u64, owner: u32, walked: &mut Walked) {
    let usage = &mut walked.owners[owner as usize].usage;
    usage.blocks += 1;
    usage.total_bytes += block.end - block.start;
    usage.free_bytes += free_bytes;
    walked.footprint.units.push(block.clone());
    walked.blocks.push(block);
}

/// The nodes of a list that links their first words. `None` if it is broken.
fn linked(image: &Image, mut link: u64) -> Option<Vec<u64>> {
    let (mut nodes, mut guard) = (Vec::new(), CycleGuard::default());
    while link != 0 {
        nodes.push(link);
        link = image.word(link).filter(|_| !guard.has_looped(link))?;
    }
    Some(nodes)
}
