//! The memory outside all chunks in which a word may keep a chunk alive.

use std::ops::Range;

use super::Chunks;
use crate::memory::{ranges, words_in};
use crate::variables::threads;

/// The runtime's libraries have fewer thread-local bytes than this.
const RUNTIME_BLOCK_SIZE: u64 = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RootKind {
    /// The variables of the C or the C++ runtime, which hold none of the program's types.
    Runtime,
    /// The variables of the module with this number.
    Data(usize),
    /// The part of a stack that is in use, with the thread's own variables above it.
    Stack,
    /// Memory that the program has mapped for itself.
    Mapping,
}

pub(crate) struct RootArea<'a> {
    pub(crate) kind: RootKind,
    pub(crate) start: u64,
    pub(crate) bytes: &'a [u8],
}

/// Everything but the allocators' own memory, constants, and what lies below each stack pointer.
pub(crate) fn areas<'a>(chunks: &Chunks<'a>) -> Vec<RootArea<'a>> {
    let image = chunks.image;
    // Each stretch is of the kind of the first of these that covers it. `None` is no root.
    let mut kinds: Vec<(Range<u64>, Option<RootKind>)> = Vec::new();
    kinds.extend(chunks.heap.own_memory().iter().map(|range| (range.clone(), None)));
    let own_count = kinds.len();
    let mut unused = Vec::new();
    for stack in &chunks.stacks {
        kinds.push((stack.in_use_from..stack.range.end, Some(RootKind::Stack)));
        unused.push((stack.range.start..stack.in_use_from, None));
    }
    kinds.append(&mut unused);
    for (number, module) in image.modules().iter().enumerate() {
        let kind = if number > 0 && module.is_runtime() {
            RootKind::Runtime
        } else {
            RootKind::Data(number)
        };
        kinds.extend(module.data().map(|range| (range, Some(kind))));
        // The program can have mapped memory between a module's segments.
        let between = ranges::within(image.anonymous(), module.range.clone());
        kinds.extend(between.map(|range| (range, Some(RootKind::Mapping))));
        kinds.push((module.range.clone(), None));
    }
    let mut bounds: Vec<u64> =
        kinds.iter().flat_map(|(range, _)| [range.start, range.end]).collect();
    bounds.sort_unstable();
    let (own, others) = kinds.split_at(own_count);
    let kind_at = |address: u64| {
        let nearest = own.get(own.partition_point(|(range, _)| range.end <= address));
        let found = nearest.into_iter().chain(others).find(|(range, _)| range.contains(&address));
        found.map_or(Some(RootKind::Mapping), |(_, kind)| *kind)
    };
    let mut areas = Vec::new();
    for (mut start, mut rest) in image.segments() {
        while !rest.is_empty() {
            let next = bounds.get(bounds.partition_point(|&bound| bound <= start));
            let length = next.map_or(rest.len(), |next| rest.len().min((next - start) as usize));
            let aligned = rest[..length].get((start.next_multiple_of(8) - start) as usize..);
            let area = |(kind, bytes)| RootArea { kind, start: start.next_multiple_of(8), bytes };
            areas.extend(kind_at(start).zip(aligned).map(area));
            (start, rest) = (start + length as u64, &rest[length..]);
        }
    }
    areas
}

/// The registers of every thread.
pub(crate) fn registers(chunks: &Chunks<'_>) -> Vec<u64> {
    let threads = chunks.image.threads().iter();
    threads.flat_map(|thread| (0..).map_while(|number| thread.register(number))).collect()
}

/// The first thread-local words of every thread: the runtime's with the vector of blocks, or else the
/// executable's, among which are those of a runtime that is linked into it.
pub(crate) fn thread_words(chunks: &Chunks<'_>, of_runtime: bool) -> Vec<u64> {
    let (image, mut words) = (chunks.image, Vec::new());
    for block in threads::local_blocks(image) {
        let is_wanted = if of_runtime {
            block.module > 0 && image.modules()[block.module].is_runtime()
        } else {
            block.module == 0
        };
        let bytes = image.bytes(block.address, RUNTIME_BLOCK_SIZE).filter(|_| is_wanted);
        words.extend(words_in(bytes.unwrap_or_default()));
        words.extend(chunks.around(block.vector).map(|(chunk, _)| chunks.address(chunk)));
    }
    words
}
