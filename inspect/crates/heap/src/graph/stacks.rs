//! Where each thread's stack is, and how much of it is in use.
//!
//! A stack's mapping can hold other things too: the kernel joins neighbours, and a coroutine's stack
//! can be anywhere. A pointer that is overlooked makes a false leak, so memory counts as out of use
//! only where the stack's own bounds are known.

use std::collections::BTreeSet;
use std::ops::Range;

use rayon::prelude::*;

use crate::memory::{Image, Module, PAGE_SIZE, RED_ZONE, Thread, ranges};
use crate::walk::{Chunk, Heap, chunk};

/// A thread's record lies this near to its thread pointer, and to the top of its stack.
const RECORD_SIZE: u64 = 4096;
const MAX_GUARD_SIZE: u64 = 1 << 20;
const MIN_STACK_SIZE: u64 = 2048;
/// How far below the stack pointer the record of a nested stack is looked for.
const MAX_NESTED_SIZE: u64 = 256 << 10;
/// No `ucontext_t` is smaller.
const UCONTEXT_SIZE: u64 = 936;

pub(crate) struct Stack {
    pub(crate) range: Range<u64>,
    /// Below this address it has only what calls that have returned left behind.
    pub(crate) in_use_from: u64,
}

/// The stacks that threads are running on, and then the vacant ones, which no thread is running on.
pub(super) fn all(image: &Image, heap: &Heap) -> Vec<Stack> {
    let mut running: Vec<_> =
        image.threads().iter().filter_map(|it| of_thread(image, it)).collect();
    let mut vacant = all_vacant(image, &running);
    let is_own = |&(number, module): &(usize, &Module)| number == 0 || !module.is_runtime();
    let own = image.modules().iter().enumerate().filter(is_own);
    let variables: Vec<Range<u64>> = own.flat_map(|(_, module)| module.data()).collect();

    let nested = nested_stacks(image, heap, &variables, &running);
    for stack in &mut running {
        let pointer = stack.in_use_from.saturating_add(RED_ZONE);
        let is_inside = |it: &Range<u64>| stack.range.start <= it.start && it.end < stack.range.end;
        if nested.iter().any(|it| is_inside(it) && (it.start..=it.end).contains(&pointer)) {
            stack.in_use_from = stack.range.start;
        }
    }
    let targets = pointers_to_frames(image, heap, &variables, &vacant);
    for stack in &mut vacant {
        let next = targets.get(targets.partition_point(|&it| it < stack.range.start));
        if next.is_some_and(|&it| it < stack.in_use_from) {
            stack.in_use_from = stack.range.start;
        }
    }
    running.append(&mut vacant);
    running
}

fn all_vacant(image: &Image, running: &[Stack]) -> Vec<Stack> {
    let running = ranges::joined(running.iter().map(|stack| stack.range.clone()).collect());
    // Since glibc 2.42 a guard need not be a mapping, so a stack can end where the next one starts.
    let mut ends: BTreeSet<u64> = image.anonymous().iter().map(|mapping| mapping.end).collect();
    ends.extend(running.iter().map(|range| range.start));
    let mut vacant = Vec::new();
    while let Some(end) = ends.pop_last() {
        let is_apart = |it: &Stack| ranges::within(&running, it.range.clone()).next().is_none();
        if let Some(stack) = vacant_ending_at(image, end).filter(is_apart) {
            ends.insert(stack.range.start);
            vacant.push(stack);
        }
    }
    vacant
}

fn of_thread(image: &Image, thread: &Thread) -> Option<Stack> {
    let pointer = thread.stack_pointer(image.machine())?;
    let mapping = ranges::around(image.anonymous(), pointer)?;
    let top = (pointer.saturating_sub(RED_ZONE) & !7).max(mapping.start);
    let own = thread.thread_pointer;
    let range = if image.first_stack().is_some_and(|address| mapping.contains(&address)) {
        mapping.clone()
    } else {
        let is_its_stack = |it: &Range<u64>| {
            it.contains(&pointer) && it.contains(&own) && it.end - own <= MAX_GUARD_SIZE
        };
        // Other neighbouring words can fit too, and the least that they claim is safe.
        let fitting = recorded(image, own, mapping).map(|(range, _)| range).filter(is_its_stack);
        fitting.max_by_key(|it| it.start).unwrap_or(top..mapping.end)
    };
    Some(Stack { in_use_from: top.max(range.start), range })
}

/// glibc and musl keep the start and the size of a thread's stack side by side in its record. These
/// are the pairs of words that could be that, each with the word that follows. A guard that is a
/// mapping of its own is left out.
fn recorded(
    image: &Image,
    thread_pointer: u64,
    mapping: &Range<u64>,
) -> impl Iterator<Item = (Range<u64>, u64)> {
    let near =
        thread_pointer.saturating_sub(RECORD_SIZE)..thread_pointer.saturating_add(RECORD_SIZE);
    let starts = mapping.start.saturating_sub(MAX_GUARD_SIZE).max(1)..mapping.end;
    let pairs = image.words(&near).filter(move |(_, start)| starts.contains(start));
    pairs.filter_map(|(address, start)| {
        let end = start.checked_add(image.word(address + 8)?).filter(|&end| end <= mapping.end)?;
        Some((start.max(mapping.start)..end, image.word(address + 16)?))
    })
}

/// A coroutine or a signal handler can run on an array in an outer frame, above frames that are
/// still in use. These are the parts of the stacks that some `stack_t` describes.
fn nested_stacks(
    image: &Image,
    heap: &Heap,
    variables: &[Range<u64>],
    running: &[Stack],
) -> Vec<Range<u64>> {
    const ON_STACK_AND_AUTODISARM: u32 = 1 | 1 << 31;
    let frames = running.iter().map(|Stack { range, in_use_from }| {
        in_use_from.saturating_sub(MAX_NESTED_SIZE).max(range.start)..range.end
    });
    let large = heap.chunks.par_iter().filter(|chunk| chunk.capacity() >= UCONTEXT_SIZE);
    let mut places: Vec<_> = large.map(Chunk::range).collect();
    places.extend(frames.chain(variables.iter().cloned()));
    let stacks = ranges::joined(running.iter().map(|stack| stack.range.clone()).collect());
    image.pick_words(&ranges::joined(places), |_, [start, flags, size]| {
        let is_record = (MIN_STACK_SIZE..1 << 32).contains(&size)
            && flags as u32 & !ON_STACK_AND_AUTODISARM == 0
            && ranges::around(&stacks, start).is_some();
        is_record.then(|| start..start + size)
    })
}

/// After a fork, the program can still lead to an object in the frames of another thread. Sorted.
fn pointers_to_frames(
    image: &Image,
    heap: &Heap,
    variables: &[Range<u64>],
    vacant: &[Stack],
) -> Vec<u64> {
    let frames = ranges::joined(vacant.iter().map(|it| it.range.start..it.in_use_from).collect());
    let (Some(lowest), Some(highest)) = (frames.first(), frames.last()) else { return Vec::new() };
    let target = |word: u64| {
        let is_near = (lowest.start..highest.end).contains(&word);
        (is_near && ranges::around(&frames, word).is_some()).then_some(word)
    };
    let mut targets = image.pick_words(variables, |_, [word, ..]| target(word));
    targets.extend(image.pick_words(heap.own_memory(), |address, [word, ..]| {
        target(word).filter(|_| chunk::around(&heap.chunks, address).is_some())
    }));
    targets.sort_unstable();
    targets
}

/// The stack of glibc's that ends here, given that no thread is running on it. If its thread has
/// ended, the record and the thread-local variables stay in use, since glibc frees from them later.
fn vacant_ending_at(image: &Image, end: u64) -> Option<Stack> {
    let mapping = ranges::around(image.anonymous(), end.checked_sub(1)?)?;
    let points_to_itself = |&(address, word): &(u64, u64)| {
        word == address && image.word(address + 16) == Some(address)
    };
    let (record, _) = image.words(&(end.checked_sub(PAGE_SIZE)?..end)).find(points_to_itself)?;
    // Only a stack that glibc has mapped has a guard size. The program may reuse one of its own.
    let is_its_stack = |(range, guard): &(Range<u64>, u64)| {
        let has_guard = (1..=MAX_GUARD_SIZE).contains(guard) && guard.is_multiple_of(PAGE_SIZE);
        has_guard && range.end == end && range.contains(&record)
    };
    let fitting = recorded(image, record, mapping).filter(is_its_stack).map(|(range, _)| range);
    let range = fitting.max_by_key(|it| it.start)?;
    // A thread that is in a coroutine or on a signal stack will come back to its frames.
    if image.threads().iter().any(|thread| thread.thread_pointer == record) {
        return Some(Stack { in_use_from: range.start, range });
    }
    let locals = image.modules().iter().filter_map(|module| module.thread_locals());
    let size =
        locals.fold(0_u64, |sum, it| sum.saturating_add(it.p_memsz).saturating_add(it.p_align));
    let in_use_from = (record.saturating_sub(size) & !7).max(range.start);
    Some(Stack { range, in_use_from })
}
