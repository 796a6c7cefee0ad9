//! The thread-safe slabs on real threads. `loom.rs` explores the interleavings of small cases.

mod support;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Barrier, Mutex};
use std::thread;

use slabfit_alloc::{ArcSlab, Context, Slab, SlabArc, SyncSlab, SyncSlabBox};
use support::reconciled;

const THREADS: u64 = 4;

#[test]
fn threads_swap_and_compact_objects_while_the_slab_is_trimmed_and_dropped() {
    let root = Context::new("root");
    let slab = SyncSlab::<[u64; 34]>::new_in(&root, "shared");
    let table: Vec<Mutex<Option<SyncSlabBox<[u64; 34]>>>> =
        (0..2000).map(|_| Mutex::default()).collect();
    let check = |item: &[u64; 34]| assert!(*item == [item[0]; 34]);
    thread::scope(|scope| {
        for seed in 0..THREADS {
            let (slab, table) = (&slab, &table);
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                for step in 0..20_000 {
                    let grows = step / 2500 % 2 == 0;
                    let new =
                        (grows || random.u8(..) < 16).then(|| slab.alloc([random.u64(..); 34]));
                    let old =
                        std::mem::replace(&mut *table[random.usize(..2000)].lock().unwrap(), new);
                    old.inspect(|item| check(item));
                    if let Some(item) = &mut *table[random.usize(..2000)].lock().unwrap() {
                        SyncSlabBox::compact(item);
                    }
                    if step % 1000 == 0 {
                        slab.trim();
                    }
                }
            });
        }
    });
    let mut held: Vec<_> =
        table.into_iter().filter_map(|entry| entry.into_inner().unwrap()).collect();
    assert_eq!(reconciled(&root).live_objects(), held.len());

    held.extend(slab.alloc_batch(2000, |_| [0; 34]));
    let start = Barrier::new(THREADS as usize + 1);
    thread::scope(|scope| {
        for _ in 0..THREADS {
            let (share, start) = (held.split_off(held.len() - 500), &start);
            scope.spawn(move || {
                start.wait();
                share.into_iter().for_each(|item| check(&item.clone()));
            });
        }
        start.wait();
        drop((slab, held));
    });
    assert_eq!(reconciled(&root).total_bytes(), 0);
}

#[test]
fn a_cache_sits_behind_a_mutex() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    struct Entry(u8);
    impl Drop for Entry {
        fn drop(&mut self) {
            DROPS.fetch_add(1, Relaxed);
        }
    }
    #[derive(Default)]
    struct Cache {
        slab: ArcSlab<Entry>,
        entries: HashMap<u8, SlabArc<Entry>>,
        loads: usize,
    }
    let cache = Mutex::new(Cache::default());
    let work = |seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..5000 {
            let key = random.u8(..);
            let pin = {
                let Cache { slab, entries, loads } = &mut *cache.lock().unwrap();
                entries.remove(&random.u8(..));
                *loads += usize::from(!entries.contains_key(&key));
                entries.entry(key).or_insert_with(|| slab.alloc(Entry(key))).clone()
            };
            assert_eq!(pin.0, key);
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|seed| _ = scope.spawn(move || work(seed))));
    let cache = cache.into_inner().unwrap();
    assert_eq!(cache.slab.len(), cache.entries.len());
    assert_eq!(DROPS.load(Relaxed), cache.loads - cache.entries.len());
}

#[test]
fn threads_share_a_limit_that_another_watches() {
    const LIMIT: usize = 200_000;
    let root = Context::new("root");
    root.set_limit(Some(LIMIT));
    let done = AtomicBool::new(false);
    let work = || {
        for _ in 0..20 {
            let slab = Slab::new_in(&root, "own");
            let held: Vec<_> = std::iter::from_fn(|| slab.try_alloc([0u64; 34]).ok()).collect();
            assert!(held.len() * 272 <= LIMIT);
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                assert!(
                    root.snapshot().rows().iter().all(|row| row.usage().total_bytes() <= LIMIT)
                );
                thread::yield_now();
            }
        });
        let workers: Vec<_> = (0..THREADS).map(|_| scope.spawn(work)).collect();
        let results: Vec<_> = workers.into_iter().map(|worker| worker.join()).collect();
        done.store(true, Relaxed);
        assert!(results.iter().all(Result::is_ok));
    });
    assert_eq!(reconciled(&root).total_bytes(), 0);
}

#[test]
fn threads_take_back_each_other_s_blocks_without_deadlock() {
    const LIMIT: usize = 300_000;
    let root = Context::new("root");
    root.set_limit(Some(LIMIT));
    let work = |seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        let (local, shared) = (Slab::new_in(&root, "local"), SyncSlab::new_in(&root, "shared"));
        for _ in 0..150 {
            let tag = [random.u64(..); 34];
            let own = std::iter::from_fn(|| local.try_alloc(tag).ok());
            let own: Vec<_> = own.take(random.usize(..400)).collect();
            let other = std::iter::from_fn(|| shared.try_alloc(tag).ok());
            let other: Vec<_> = other.take(random.usize(..400)).collect();
            drop(root.try_charge(random.usize(..LIMIT)));
            assert!(root.total_bytes() <= LIMIT);
            assert!(own.iter().all(|item| **item == tag) && other.iter().all(|item| **item == tag));
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|seed| _ = scope.spawn(move || work(seed))));
    assert_eq!(reconciled(&root).total_bytes(), 0);
}
