//! `Pow2`, `Bump` and `CountingAllocator`, through the `Allocator` trait and their own methods.

mod support;

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;
use std::rc::Rc;

use slabfit_alloc::allocator_api2::alloc::Allocator;
use slabfit_alloc::allocator_api2::{boxed::Box, vec::Vec};
use slabfit_alloc::{AllocError, Bump, Context, CountingAllocator, Pow2};
use support::{Tracked, reconciled};

/// Allocates, resizes and frees at random under a changing limit, and checks every byte.
fn exercise(allocator: impl Allocator, context: &Context, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut held: std::vec::Vec<(NonNull<u8>, Layout, u8)> = std::vec::Vec::new();
    // SAFETY: only called on live allocations, for as many bytes as were filled.
    let holds = |start: NonNull<u8>, len: usize, tag: u8| unsafe {
        std::slice::from_raw_parts(start.as_ptr(), len) == vec![tag; len]
    };
    let mut refusals = 0;
    for _ in 0..2000 {
        let scale = random.u32(..16);
        let align = 1 << if random.u8(..) < 32 { random.u32(..13) } else { random.u32(..4) };
        let new = Layout::from_size_align(random.usize(..=1 << scale), align).unwrap();
        let before = context.usage();
        let old = (!held.is_empty() && random.bool())
            .then(|| held.swap_remove(random.usize(..held.len())));
        // SAFETY: `old` is live with its layout, and is put back only if the call fails.
        let result = unsafe {
            match old {
                None => allocator.allocate(new),
                Some((start, layout, tag)) if random.bool() => {
                    assert!(holds(start, layout.size(), tag));
                    allocator.deallocate(start, layout);
                    continue;
                }
                Some((start, old, _)) if old.size() <= new.size() => {
                    allocator.grow(start, old, new)
                }
                Some((start, old, _)) => allocator.shrink(start, old, new),
            }
        };
        if let Ok(memory) = result {
            let (start, tag) = (memory.cast::<u8>(), random.u8(..));
            assert_eq!((start.addr().get() % align, memory.len()), (0, new.size()));
            assert!(old.is_none_or(|(_, old, tag)| holds(start, old.size().min(new.size()), tag)));
            // SAFETY: the allocation has this many bytes.
            unsafe { start.write_bytes(tag, new.size()) };
            held.push((start, new, tag));
        } else {
            assert!(context.limit().is_some() && context.usage() == before);
            let is_shrink = |old: Layout| new.size() <= old.size() && new.align() == old.align();
            assert!(!old.is_some_and(|(_, old, _)| is_shrink(old)), "{old:?} to {new:?}");
            refusals += 1;
            held.extend(old);
        }
        let usage = reconciled(context);
        assert_eq!(usage.requested_bytes(), held.iter().map(|entry| entry.1.size()).sum::<usize>());
        assert_eq!(usage.live_objects(), held.iter().filter(|entry| entry.1.size() > 0).count());
        if usage.total_bytes() > before.total_bytes() {
            assert!(context.limit().is_none_or(|limit| usage.total_bytes() <= limit));
        }
        if random.u8(..) < 4 {
            context.set_limit(random.bool().then(|| usage.total_bytes() + random.usize(..50_000)));
        }
    }
    assert!(refusals > 0);
    context.set_limit(None);
    for (start, layout, tag) in held {
        assert!(holds(start, layout.size(), tag));
        // SAFETY: it is live with this layout.
        unsafe { allocator.deallocate(start, layout) };
    }
    assert_eq!(context.usage().live_objects(), 0);
}

#[test]
fn the_allocators_match_the_model() {
    for seed in 0..3 {
        let root = Context::new("root");
        exercise(Pow2::new_in(&root, "pow2"), &root, seed);
        assert_eq!(reconciled(&root).total_bytes(), 0);

        exercise(CountingAllocator::new_in(&root, "counting"), &root, seed);
        assert_eq!(reconciled(&root).total_bytes(), 0);

        let mut bump = Bump::new_in(&root, "bump");
        exercise(&bump, &root, seed);
        bump.reset();
        assert_eq!(reconciled(&root).blocks(), 1);
        assert!(root.usage().used_bytes() <= 64, "only the block's header");
        drop(bump);
        assert_eq!(reconciled(&root).total_bytes(), 0);
    }
}

#[test]
fn pow2_rounds_up_doubles_its_blocks_and_frees_large_requests() {
    let pow2 = Pow2::new();
    let usage = || pow2.context().usage();
    let bytes = |len: usize| Vec::<u8, _>::with_capacity_in(len, &pow2);
    let _first = bytes(16);
    for (len, chunk) in [(1, 8), (9, 16), (256, 256), (257, 512), (272, 512)] {
        let before = usage().used_bytes();
        let _held = bytes(len);
        assert_eq!(usage().used_bytes() - before, chunk);
    }

    let held: std::vec::Vec<_> = (0..100).map(|_| bytes(512)).collect();
    assert_eq!((usage().blocks(), usage().total_bytes()), (3, (8 + 16 + 32) << 10));
    drop(held);
    let small = usage();
    let large = bytes(8193);
    assert_eq!((usage().blocks(), usage().total_bytes()), (4, small.total_bytes() + 8193));
    drop(large);
    assert_eq!(usage(), small);
}

#[test]
fn a_counted_value_keeps_its_pow2_alive() {
    let (root, drops) = (Context::new("root"), Rc::new(Cell::new(0)));
    let first = Pow2::new_in(&root, "pow2").alloc_rc(Tracked::<100>::new(1, &drops));
    let second = first.clone();
    drop(first);
    second.check();
    assert_eq!((drops.get(), root.usage().live_objects()), (0, 1));
    drop(second);
    assert_eq!((drops.get(), reconciled(&root).total_bytes()), (1, 0));
}

#[test]
fn what_is_never_freed_outlives_its_pow2_and_is_reported() {
    let root = Context::new("root");
    let leaked = Box::into_raw(Box::new_in(7u64, Pow2::new_in(&root, "pow2")));
    assert_eq!(reconciled(&root).live_objects(), 1);
    // SAFETY: nothing has freed it.
    assert_eq!(unsafe { *leaked }, 7);
}

#[test]
fn empty_values_cost_nothing() {
    let (pow2, bump) = (Pow2::new(), Bump::new());
    drop((Box::new_in((), &pow2), Box::new_in((), &bump)));
    assert!(bump.alloc_slice_copy::<u64>(&[]).is_empty());
    assert_eq!([pow2.context().usage(), bump.context().usage()], [Default::default(); 2]);
}

#[test]
fn bump_uses_up_its_limit_and_is_usable_after_it() {
    let mut bump = Bump::new();
    bump.context().set_limit(Some(100_000));
    let kept = bump.alloc_slice_copy(b"kept");
    let count = std::iter::from_fn(|| bump.try_alloc([0u8; 100]).ok()).count();
    assert!((950..1000).contains(&count), "{count}");
    assert!(matches!(bump.try_alloc([0u8; 100]), Err(AllocError::LimitReached { .. })));
    assert_eq!(kept, b"kept");
    bump.reset();
    assert_eq!(*bump.alloc(7), 7);
    assert_eq!(reconciled(bump.context()).live_objects(), 1);
}

#[test]
fn requests_beyond_the_address_space_are_refused() {
    let (pow2, bump) = (Pow2::new(), Bump::new());
    for (size, align) in [(isize::MAX as usize, 1), (1 << 62, 8), (1 << 62, 4096)] {
        let layout = Layout::from_size_align(size, align).unwrap();
        assert!(std::hint::black_box(pow2.allocate(layout)).is_err());
        assert!(std::hint::black_box((&bump).allocate(layout)).is_err());
    }
    assert_eq!([reconciled(pow2.context()), reconciled(bump.context())], [Default::default(); 2]);
}

/// What a block of a `Bump` needs beside its contents.
const BUMP_FOOTER: usize = 48;

/// The smallest block for `size` bytes: 16 less than a power of two up to a page, or whole pages.
fn smallest_bump_block(size: usize) -> usize {
    let round_sizes = [512, 1024, 2048].into_iter().chain((4096..).step_by(4096));
    round_sizes.map(|round| round - 16).find(|block| block - BUMP_FOOTER >= size).unwrap()
}

#[test]
fn bump_grants_every_size_when_it_has_no_limit() {
    for size in (1..9000).chain((14..21).flat_map(|bits| (1 << bits) - 80..(1 << bits) + 20)) {
        let bump = Bump::new();
        for align in [1, 64] {
            let layout = Layout::from_size_align(size, align).unwrap();
            assert!((&bump).allocate(layout).is_ok(), "{layout:?}");
        }
        reconciled(bump.context());
    }
}

#[test]
fn bump_refuses_only_for_its_limit_and_only_when_there_is_no_room() {
    let zeros = [0u8; 20_000];
    for limit in (0..600).step_by(7).chain((600..50_000).step_by(1013)) {
        for size in [8, 100, 488, 1000, 4040, 4096, 8150, 20_000] {
            let bump = Bump::new();
            bump.context().set_limit(Some(limit));
            let error = std::iter::repeat_with(|| bump.try_alloc_slice_copy(&zeros[..size]))
                .find_map(Result::err);
            assert!(matches!(error, Some(AllocError::LimitReached { .. })), "{size} in {limit}");
            let total = reconciled(bump.context()).total_bytes();
            assert!(
                total <= limit && limit - total < smallest_bump_block(size),
                "{size} in {limit}"
            );
        }
    }
}

#[test]
fn the_block_that_a_bump_keeps_does_not_stand_in_its_way() {
    let mut bump = Bump::new();
    bump.context().set_limit(Some(12_272));
    for size in [3000, 7000, 12_272 - BUMP_FOOTER, 10] {
        assert!(bump.try_alloc_slice_copy(&vec![0u8; size]).is_ok(), "{size}");
        bump.reset();
        assert_eq!(reconciled(bump.context()).blocks(), 1);
    }
}

#[test]
fn shrinking_never_fails_over_a_limit() {
    fn check(allocator: impl Allocator + Copy, context: &Context, from: usize, to: usize) {
        let mut bytes = Vec::with_capacity_in(from, allocator);
        bytes.extend((0..to).map(|index| index as u8));
        context.set_limit(Some(0));
        // Uses up the free space, so that a copy would need a new block.
        let mut rest = std::vec::Vec::new();
        for size in [4096, 512, 64, 8] {
            let layout = Layout::from_size_align(size, 1).unwrap();
            rest.extend(std::iter::from_fn(|| Some((allocator.allocate(layout).ok()?, layout))));
        }
        let before = context.total_bytes();
        bytes.shrink_to_fit();
        assert!(bytes.iter().copied().eq((0..to).map(|index| index as u8)));
        assert!(reconciled(context).total_bytes() <= before, "{from} to {to}");

        // What was cut off can be used without harm to what was kept.
        let reused: std::vec::Vec<_> =
            std::iter::from_fn(|| Box::try_new_in(u64::MAX, allocator).ok()).collect();
        assert!(bytes.iter().copied().eq((0..to).map(|index| index as u8)));
        drop((bytes, reused));
        for (memory, layout) in rest {
            // SAFETY: it was allocated with this layout.
            unsafe { allocator.deallocate(memory.cast(), layout) };
        }
        assert_eq!(reconciled(context).live_objects(), 0);
    }
    let sizes = [0, 1, 8, 9, 100, 128, 4097, 8192, 8193, 9000, 30_000];
    for (index, &from) in sizes.iter().enumerate() {
        for &to in &sizes[..index] {
            let root = Context::new("root");
            let (pow2, bump) = (Pow2::new_in(&root, "pow2"), Bump::new_in(&root, "bump"));
            let counting = CountingAllocator::new_in(&root, "counting");
            check(&pow2, pow2.context(), from, to);
            check(&bump, bump.context(), from, to);
            check(&counting, counting.context(), from, to);
            drop((pow2, bump, counting));
            assert_eq!(reconciled(&root).total_bytes(), 0);
        }
    }
}

#[test]
fn bump_resizes_its_last_allocation_without_waste() {
    let bump = Bump::new();
    let mut first = Vec::<u8, _>::with_capacity_in(150, &bump);
    let mut last = Vec::<u8, _>::with_capacity_in(100, &bump);
    last.extend(0..10);
    let address = first.as_ptr();
    first.shrink_to(50);
    last.reserve_exact(250);
    last.shrink_to(10);
    assert!(first.as_ptr() == address && last.iter().copied().eq(0..10));
    assert_eq!(reconciled(bump.context()).used_bytes(), BUMP_FOOTER + 150 + 10);
}

/// A pointer made from `&mut u8` has the right to one byte, and an allocator's bookkeeping needs
/// more. Every run checks that the memory is reused whole; Miri also checks the rights.
#[test]
fn memory_can_be_freed_through_a_pointer_to_less_than_its_chunk() {
    fn check(allocator: impl Allocator, reused_as: usize) {
        let byte = allocator.allocate(Layout::new::<u8>()).unwrap().cast::<u8>();
        // SAFETY: the byte is ours until it is freed, with its own layout.
        unsafe {
            byte.write(1);
            allocator.deallocate(NonNull::from(&mut *byte.as_ptr()), Layout::new::<u8>());
        }
        let word = Box::new_in([7u8; 8], allocator);
        assert_eq!((&raw const word[reused_as], *word), (byte.as_ptr().cast_const(), [7; 8]));
    }
    check(Pow2::new(), 0);
    check(slabfit_alloc::Slab::<u64>::new(), 0);
    // A `Bump` hands out memory downwards.
    check(&Bump::new(), 7);
}
