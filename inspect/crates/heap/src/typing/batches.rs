//! Spreads the work of tracing over every core.
//!
//! Reading memory and judging it are most of that work, and any thread can do them. Only one thread
//! writes claims, in a fixed order and after batches of a fixed size, so the result never depends on
//! the number of threads.

use std::ops::Range;

use rayon::prelude::*;

use super::plausibility::Judge;
use super::tracer::Tracer;
use crate::memory::touch;

/// What one thread takes at a time. Less than this is not worth waking another for.
pub(super) const BLOCK_SIZE: usize = 256;
/// What is read of a batch stays in the caches until it is written.
pub(super) const BATCH_SIZE: usize = 16 * BLOCK_SIZE;
/// So many reads from memory can wait together.
pub(super) const IN_FLIGHT: usize = 32;

fn parts(whole: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(size).map(move |start| start..whole.end.min(start + size))
}

/// Reads `count` items in blocks, and writes each block in turn while other threads read on.
pub(super) fn read_then_write<T: Send>(
    count: usize,
    read: &(dyn Fn(Range<usize>) -> T + Sync),
    write: &mut dyn FnMut(Range<usize>, T),
) {
    if count <= BLOCK_SIZE {
        return write(0..count, read(0..count));
    }
    let mut ready: Vec<(Range<usize>, T)> = Vec::new();
    for batch in parts(0..count, BATCH_SIZE) {
        let (blocks, mut next): (Vec<_>, _) = (parts(batch, BLOCK_SIZE).collect(), Vec::new());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                next = blocks.into_par_iter().map(|it| (it.clone(), read(it))).collect()
            });
            ready.drain(..).for_each(|(block, found)| write(block, found));
        });
        ready = next;
    }
    ready.into_iter().for_each(|(block, found)| write(block, found));
}

/// The verdicts on one batch of objects, by the claims that stand before it.
pub(super) fn judge_all<V: Send>(
    tracer: &Tracer<'_>,
    addresses: &[u64],
    verdict: &(dyn Fn(Judge<'_, '_>, usize) -> V + Sync),
) -> Vec<V> {
    let judge = Judge::of(tracer);
    let one = |index: usize| {
        if index.is_multiple_of(IN_FLIGHT) {
            for &address in addresses[index..].iter().take(IN_FLIGHT) {
                touch(judge.chunks.object_at(address).bytes.get(..1).unwrap_or_default());
            }
        }
        verdict(judge, index)
    };
    match addresses.len() {
        count @ ..=BLOCK_SIZE => (0..count).map(one).collect(),
        count => (0..count).into_par_iter().with_min_len(BLOCK_SIZE / 2).map(one).collect(),
    }
}
