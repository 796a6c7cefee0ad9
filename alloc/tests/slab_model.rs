//! Seeded random use of the slabs, against a list of what should be live.

mod support;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use slabfit_alloc::{
    AllocError, ArcSlab, Context, RcSlab, Slab, SlabArc, SlabBox, SlabRc, SyncSlab, SyncSlabBox,
};
use support::{Tracked, reconciled};

const SEEDS: u64 = 4;
/// Poisoning is for valgrind, which is fifty times slower.
const STEPS: usize = if cfg!(feature = "poison") { 500 } else { 1500 };

fn assert_disjoint<T>(objects: impl Iterator<Item = *const T>) -> usize {
    let addresses: BTreeSet<usize> = objects.map(|object| object.addr()).collect();
    assert!(addresses.iter().all(|address| address % align_of::<T>() == 0));
    assert!(addresses.iter().zip(addresses.iter().skip(1)).all(|(a, b)| b - a >= size_of::<T>()));
    addresses.len()
}

/// `$duplicate` makes a second handle, and says whether it has an object of its own.
macro_rules! model {
    ($name:ident, $Slab:ident, $Handle:ident, $duplicate:expr) => {
        mod $name {
            use super::*;

            fn run<const N: usize>(seed: u64, burst: usize) {
                let mut random = fastrand::Rng::with_seed(seed);
                let root = Context::new("root");
                let slab = $Slab::<Tracked<N>>::new_in(&root, "slab");
                let (drops, made) = (Rc::new(Cell::new(0)), Cell::new(0));
                let make = |tag: u8| {
                    made.set(made.get() + 1);
                    Tracked::<N>::new(tag, &drops)
                };
                let mut held: Vec<($Handle<Tracked<N>>, u8, *const Tracked<N>)> = Vec::new();
                let entry = |handle: $Handle<Tracked<N>>, tag: u8| {
                    let address = &raw const *handle;
                    (handle, tag, address)
                };
                let duplicate = |held: &mut Vec<($Handle<Tracked<N>>, u8, _)>, index: usize| {
                    if let Some((copy, is_new)) = $duplicate(&held[index].0) {
                        made.set(made.get() + usize::from(is_new));
                        held.push(entry(copy, held[index].1));
                    }
                };

                for step in 0..STEPS {
                    let tag = random.u8(..);
                    let before = root.usage();
                    // Phases of growth and of shrinking, so that blocks fill and drain.
                    let frees = if step / 250 % 2 == 0 { 4 } else { 14 };
                    match random.usize(..14 + frees) {
                        0..=3 => match slab.try_alloc(make(tag)) {
                            Ok(handle) => held.push(entry(handle, tag)),
                            Err(error) => {
                                assert!(matches!(error, AllocError::LimitReached { .. }));
                                assert_eq!(root.usage(), before);
                                assert_eq!(before.free_chunks(), 0);
                            }
                        },
                        4 | 5 => {
                            let count = random.usize(..burst);
                            match slab.try_alloc_batch(count, |_| make(tag)) {
                                Ok(batch) => held.extend(batch.into_iter().map(|h| entry(h, tag))),
                                Err(_) => {
                                    assert_eq!(root.usage(), before);
                                    assert!(before.free_chunks() < count);
                                }
                            }
                        }
                        6 => {
                            // The initialiser allocates and frees, and then may panic.
                            let panics = random.bool();
                            let init = || {
                                drop(slab.try_alloc(make(!tag)));
                                if panics { resume_unwind(Box::new(())) } else { make(tag) }
                            };
                            let result =
                                catch_unwind(AssertUnwindSafe(|| slab.try_alloc_with(init)));
                            held.extend(result.ok().and_then(Result::ok).map(|h| entry(h, tag)));
                        }
                        7 if !held.is_empty() => {
                            let index = random.usize(..held.len());
                            duplicate(&mut held, index);
                        }
                        8 if !held.is_empty() => {
                            let (handle, ..) = held.swap_remove(random.usize(..held.len()));
                            drop($Handle::into_inner(handle));
                        }
                        9 => {
                            let count = random.usize(..2 * burst);
                            match slab.try_reserve(count) {
                                Ok(()) => assert!(root.usage().free_chunks() >= count),
                                Err(_) => assert_eq!(root.usage(), before),
                            }
                        }
                        10 if random.bool() => {
                            slab.trim();
                            assert_eq!(root.usage().empty_blocks(), 0);
                            assert!(root.usage().blocks() <= slab.len());
                        }
                        11 => root.set_limit(
                            (tag < 64).then(|| random.usize(..=2 * before.total_bytes())),
                        ),
                        12 => {
                            let share = random.u8(..);
                            for (handle, _, address) in &mut held {
                                if random.u8(..) < share && $Handle::compact(handle) {
                                    assert_ne!(*address, &raw const **handle);
                                    *address = &raw const **handle;
                                }
                            }
                            assert!(root.usage().total_bytes() <= before.total_bytes());
                        }
                        13 => {
                            // At a limit this takes back the slab's empty blocks.
                            let (bytes, live) = (random.usize(..50_000), before.live_objects());
                            let charge = root.try_charge(bytes + 1);
                            let fits = root.limit().is_none_or(|limit| root.total_bytes() <= limit);
                            assert!(fits || charge.is_err());
                            assert_eq!(reconciled(&root).live_objects(), live);
                        }
                        _ => {
                            for _ in 0..random.usize(..burst / 2).min(held.len()) {
                                let (handle, tag, address) =
                                    held.swap_remove(random.usize(..held.len()));
                                assert_eq!((handle.seed, &raw const *handle), (tag, address));
                            }
                        }
                    }
                    let usage = reconciled(&root);
                    assert_eq!(usage.live_objects(), made.get() - drops.get());
                    assert_eq!(usage.requested_bytes(), slab.len() * size_of::<Tracked<N>>());
                    assert_eq!(usage.requested_bytes(), slab.live_bytes());
                    if usage.total_bytes() > before.total_bytes() {
                        assert!(root.limit().is_none_or(|limit| usage.total_bytes() <= limit));
                    }
                    if step % 100 == 0 {
                        assert_eq!(assert_disjoint(held.iter().map(|entry| entry.2)), slab.len());
                    }
                }

                // The handles outlive the slab, and can still be duplicated.
                root.set_limit(None);
                held.extend((0..burst).map(|_| entry(slab.alloc(make(0)), 0)));
                drop(slab);
                while !held.is_empty() {
                    let index = random.usize(..held.len());
                    if random.u8(..) < 64 {
                        duplicate(&mut held, index);
                    }
                    let other = random.usize(..held.len());
                    $Handle::compact(&mut held[other].0);
                    held.swap_remove(index).0.check();
                    assert_eq!(root.usage().live_objects(), made.get() - drops.get());
                }
                assert_eq!(made.get(), drops.get());
                assert_eq!(reconciled(&root).total_bytes(), 0);
                assert_eq!(root.snapshot().rows().len(), 1);
            }

            #[test]
            fn blocks_of_one_bitmap_word() {
                (0..SEEDS).for_each(|seed| run::<263>(seed, 40));
            }

            #[test]
            fn blocks_of_several_bitmap_words() {
                (0..SEEDS / 2).for_each(|seed| run::<15>(seed, 100));
                (0..SEEDS / 2).for_each(|seed| run::<295>(seed, 50));
            }

            #[test]
            fn large_objects() {
                run::<8183>(0, 6);
            }
        }
    };
}

model!(boxed, Slab, SlabBox, |handle| SlabBox::try_clone(handle).ok().map(|copy| (copy, true)));
model!(sync, SyncSlab, SyncSlabBox, |handle| {
    SyncSlabBox::try_clone(handle).ok().map(|copy| (copy, true))
});
model!(rc, RcSlab, SlabRc, |handle| Some((SlabRc::clone(handle), false)));
model!(arc, ArcSlab, SlabArc, |handle| Some((SlabArc::clone(handle), false)));
