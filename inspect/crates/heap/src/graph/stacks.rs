//! Where each thread's stack is, and how much of it is in use.
//!
//! A stack's mapping can hold other things too: the kernel joins neighbours, and a coroutine's stack
//! can be anywhere. A pointer that is overlooked makes a false leak, so memory counts as out of use
//! only where the stack's own bounds are known.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::memory::{Image, Machine, PAGE_SIZE, Thread, ranges};

/// A function that calls no other may keep data this far below the stack pointer.
const RED_ZONE: u64 = 128;
/// A thread's record lies this near to its thread pointer, and to the top of its stack.
const RECORD_SIZE: u64 = 4096;
const MAX_GUARD_SIZE: u64 = 1 << 20;
const MIN_STACK_SIZE: u64 = 2048;

pub(crate) struct Stack {
    pub(crate) range: Range<u64>,
    /// Below this address it has only what calls that have returned left behind.
    pub(crate) in_use_from: u64,
}

/// Those that threads are running on, and then glibc's [`vacant`] ones.
pub(super) fn all(image: &Image) -> Vec<Stack> {
    let mut stacks: Vec<_> = image.threads().iter().filter_map(|it| of_thread(image, it)).collect();
    let running_count = stacks.len();
    let running = ranges::joined(stacks.iter().map(|stack| stack.range.clone()).collect());
    // Since glibc 2.42 a guard need not be a mapping, so a stack can end where the next one starts.
    let mut ends: BTreeSet<u64> = image.anonymous().iter().map(|mapping| mapping.end).collect();
    ends.extend(running.iter().map(|range| range.start));
    while let Some(end) = ends.pop_last() {
        let is_apart = |it: &Stack| ranges::within(&running, it.range.clone()).next().is_none();
        if let Some(stack) = vacant(image, end).filter(is_apart) {
            ends.insert(stack.range.start);
            stacks.push(stack);
        }
    }

    let all = ranges::joined(stacks.iter().map(|stack| stack.range.clone()).collect());
    let data = image.modules()[0].data().flat_map(|data| ranges::within(image.filled(), data));
    let variables: Vec<(u64, u64)> = data
        .flat_map(|range| image.words(&range))
        .filter(|&(_, word)| word != 0 && ranges::around(&all, word).is_some())
        .collect();
    for (index, stack) in stacks.iter_mut().enumerate() {
        let is_all_in_use = if index < running_count {
            let frames = image.words(&(stack.in_use_from..stack.range.end));
            frames
                .chain(variables.iter().copied())
                .any(|it| describes_nested_stack(image, stack, it))
        } else {
            // After a fork, a variable can still lead to an object on another thread's stack.
            variables.iter().any(|(_, word)| (stack.range.start..stack.in_use_from).contains(word))
        };
        if is_all_in_use {
            stack.in_use_from = stack.range.start;
        }
    }
    stacks
}

fn of_thread(image: &Image, thread: &Thread) -> Option<Stack> {
    let pointer = thread.register(match image.machine() {
        Machine::X86_64 => 7,
        Machine::Aarch64 => 31,
    })?;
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
/// still in use. A `stack_t` then describes that array.
fn describes_nested_stack(image: &Image, stack: &Stack, (address, start): (u64, u64)) -> bool {
    const ON_STACK_AND_AUTODISARM: u64 = 1 | 1 << 31;
    let pointer = stack.in_use_from.saturating_add(RED_ZONE);
    let is_its_size = |size: u64| {
        size >= MIN_STACK_SIZE && (pointer..stack.range.end).contains(&start.saturating_add(size))
    };
    (stack.range.start..=pointer).contains(&start)
        && image.unsigned(address + 8, 4).is_some_and(|flags| flags & !ON_STACK_AND_AUTODISARM == 0)
        && image.word(address + 16).is_some_and(is_its_size)
}

/// The stack of glibc's that ends here, given that no thread is running on it. If its thread has
/// ended, the record and the thread-local variables stay in use, since glibc frees from them later.
fn vacant(image: &Image, end: u64) -> Option<Stack> {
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
