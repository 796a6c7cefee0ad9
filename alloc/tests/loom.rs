//! Every interleaving of small uses of the thread-safe slabs. `.ci/alloc` runs these, with
//! `RUSTFLAGS="--cfg slabfit_loom"`.

#![cfg(slabfit_loom)]

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::thread;
use slabfit_alloc::{ArcSlab, Context, Slab, SlabArc, SlabBox, SyncSlab, SyncSlabBox};

/// Two to a block, so that blocks fill and empty within a few steps.
type Half = [u64; 1024];

fn model(case: impl Fn(&Context) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(move || {
        let root = Context::new("root");
        case(&root);
        assert_eq!(root.snapshot().rows().len(), 1, "the slab's owner was never freed");
        assert!(format!("{root:?}").contains("total_bytes: 0,"), "a block was never returned");
    });
}

/// Loom's own stacks are too small for these objects.
fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 16).spawn(work).unwrap()
}

#[test]
fn threads_never_get_the_same_slot() {
    model(|root| {
        let slab = Arc::new(SyncSlab::<Half>::new_in(root, "slab"));
        let work = |slab: Arc<SyncSlab<Half>>| {
            drop(slab.alloc_uninit());
            [slab.alloc_uninit(), slab.alloc_uninit()]
        };
        let shared = slab.clone();
        let other = spawn(move || work(shared));
        let held = [work(slab.clone()), other.join().unwrap()];
        let mut addresses: Vec<_> = held.iter().flatten().map(|slot| slot.as_ptr()).collect();
        addresses.sort();
        addresses.dedup();
        assert_eq!((addresses.len(), slab.len()), (4, 4));
    });
}

#[test]
fn the_last_of_the_slab_and_its_handles_frees_it() {
    model(|root| {
        let slab = SyncSlab::<Half>::new_in(root, "slab");
        let (one, two) = (slab.alloc_uninit(), [slab.alloc_uninit(), slab.alloc_uninit()]);
        let others = [spawn(move || drop(one)), spawn(move || drop(two))];
        drop(slab);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}

#[test]
fn a_handle_is_cloned_while_the_slab_is_dropped() {
    model(|root| {
        let slab = SyncSlab::new_in(root, "slab");
        let item = slab.alloc(7);
        let other = spawn(move || assert_eq!(*item.clone(), 7));
        drop(slab);
        other.join().unwrap();
    });
}

#[test]
fn trim_and_usage_race_with_frees() {
    model(|root| {
        let slab = SyncSlab::<Half>::new_in(root, "slab");
        let held = [slab.alloc_uninit(), slab.alloc_uninit(), slab.alloc_uninit()];
        let other = spawn(move || drop(held));
        slab.trim();
        assert!(slab.len() <= 3);
        other.join().unwrap();
        slab.trim();
        assert_eq!(root.usage().total_bytes(), 0);
    });
}

#[test]
fn a_slot_freed_elsewhere_is_found_at_the_limit() {
    model(|root| {
        let slab = Arc::new(SyncSlab::<Half>::new_in(root, "slab"));
        let (_kept, given) = (slab.alloc_uninit(), slab.alloc_uninit());
        root.set_limit(Some(0));
        let shared = slab.clone();
        let other = spawn(move || {
            drop(given);
            drop(shared.try_alloc_uninit());
        });
        drop(slab.try_alloc_uninit());
        other.join().unwrap();
        assert!(slab.try_alloc_uninit().is_ok());
        root.set_limit(None);
    });
}

#[test]
fn every_use_of_a_counted_value_comes_before_its_drop() {
    model(|root| {
        let mut first = ArcSlab::new_in(root, "slab").alloc(Watched(UnsafeCell::new(())));
        let second = first.clone();
        let other = spawn(move || second.clone().0.with(|_| ()));
        if let Some(only) = SlabArc::get_mut(&mut first) {
            only.0.with_mut(|_| ());
        }
        drop(first);
        other.join().unwrap();
    });
}

/// Loom fails the test if a use of the value races with a change to it, or with its drop.
struct Watched(UnsafeCell<()>);

// SAFETY: as the comment on the type says.
unsafe impl Sync for Watched {}

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.with_mut(|_| ());
    }
}

#[test]
fn an_upgrade_races_with_the_last_strong_handle() {
    for ending in 0..3 {
        model(move |root| {
            let strong = ArcSlab::new_in(root, "slab").alloc(Watched(UnsafeCell::new(())));
            let weak = SlabArc::downgrade(&strong);
            let other = spawn(move || weak.upgrade().map(|value| value.0.with(|_| ())));
            match ending {
                0 => drop(strong),
                1 => drop(SlabArc::into_inner(strong)),
                _ => drop(SlabArc::try_unwrap(strong)),
            }
            other.join().unwrap();
        });
    }
}

#[test]
fn a_handle_that_changes_kind_is_never_missed() {
    model(|root| {
        let mut first = ArcSlab::new_in(root, "slab").alloc(Watched(UnsafeCell::new(())));
        let second = first.clone();
        let other = spawn(move || {
            let weak = SlabArc::downgrade(&second);
            drop(second);
            let strong = weak.upgrade().unwrap();
            drop(weak);
            strong.0.with(|_| ());
        });
        if let Some(only) = SlabArc::get_mut(&mut first) {
            only.0.with_mut(|_| ());
        }
        other.join().unwrap();
    });
}

#[test]
fn compaction_races_with_a_free_and_with_the_slab_s_drop() {
    model(|root| {
        let slab = SyncSlab::<Half>::new_in(root, "slab");
        let [mut first, a, mut second, b] = [(); 4].map(|()| slab.alloc_uninit());
        drop((a, b));
        let other = spawn(move || SyncSlabBox::compact(&mut second));
        drop(slab);
        SyncSlabBox::compact(&mut first);
        other.join().unwrap();
    });
}

#[test]
fn two_compactions_never_choose_the_same_slot() {
    model(|root| {
        let slab = SyncSlab::<Half>::new_in(root, "slab");
        let [_kept, a, mut first, b, mut second, c] = [(); 6].map(|()| slab.alloc_uninit());
        drop((a, b, c));
        slab.trim();
        let other = spawn(move || (SyncSlabBox::compact(&mut second), second));
        let moved = SyncSlabBox::compact(&mut first);
        let (other_moved, second) = other.join().unwrap();
        assert!(moved != other_moved && first.as_ptr() != second.as_ptr());
        slab.trim();
        assert_eq!((slab.len(), root.usage().blocks()), (3, 2));
    });
}

#[test]
fn siblings_at_a_limit_take_from_each_other() {
    model(|root| {
        let [first, second] = ["a", "b"].map(|name| SyncSlab::<Half>::new_in(root, name));
        drop(first.alloc_uninit());
        root.set_limit(Some(root.total_bytes()));
        let other = spawn(move || (second.try_alloc_uninit().ok(), second));
        let mine = first.try_alloc_uninit().ok();
        let (theirs, _second) = other.join().unwrap();
        assert!(mine.is_none() || theirs.is_none());
    });
}

#[test]
fn another_thread_takes_a_local_slab_s_empty_block() {
    model(|root| {
        let slab = Slab::<Half>::new_in(root, "slab");
        // A pass of compaction empties the stash, and so leaves an empty block.
        let [mut kept, rest @ ..] = [(); 4].map(|()| slab.alloc_uninit());
        drop(rest);
        SlabBox::compact(&mut kept);
        assert_eq!(root.usage().empty_blocks(), 1);
        root.set_limit(Some(root.total_bytes()));
        let parent = root.clone();
        let other = spawn(move || drop(parent.try_charge(1)));
        let held = [(); 3].map(|()| slab.try_alloc_uninit());
        drop((slab, held, kept));
        other.join().unwrap();
    });
}
