//! Charges, and what an allocator does before it reports a limit.

use std::sync::Barrier;
use std::thread;

use slabfit_alloc::allocator_api2::vec::Vec as VecIn;
use slabfit_alloc::{
    AllocError, Bump, Context, ContextKind, CountingAllocator, Pow2, Slab, SyncSlab,
};

use crate::support::reconciled;

type Descriptor = [u64; 34];
const BLOCK: usize = 16_448;
const PER_BLOCK: usize = 60;

#[test]
fn a_charge_counts_against_every_limit_above_it() {
    let root = Context::new("root");
    let cache = root.child("cache");
    root.set_limit(Some(BLOCK + 100));
    let mut charge = cache.try_charge(101).unwrap();
    let slab = Slab::<Descriptor>::new_in(&root, "slab");
    assert!(slab.try_alloc([0; 34]).is_err());
    charge.try_resize(100).unwrap();
    let _entry = slab.alloc([0; 34]);

    let Err(AllocError::LimitReached { context, bytes, .. }) = charge.try_resize(107) else {
        panic!("it fitted");
    };
    assert_eq!((&*context, bytes, charge.bytes()), ("root", 7, 100));
    let usage = reconciled(&cache);
    assert_eq!([usage.total_bytes(), usage.requested_bytes(), usage.blocks()], [100, 100, 0]);
    assert_eq!(reconciled(&root).total_bytes(), BLOCK + 100);

    root.set_limit(Some(0));
    assert!(cache.try_charge(0).is_ok() && charge.try_resize(60).is_ok());
    drop(cache);
    assert_eq!(root.snapshot().rows().len(), 3, "a charge keeps its context");
    thread::spawn(move || drop(charge)).join().unwrap();
    assert_eq!((reconciled(&root).total_bytes(), root.snapshot().rows().len()), (BLOCK, 2));

    root.set_limit(None);
    assert_eq!(root.try_charge(usize::MAX).err(), Some(AllocError::TooLarge));
}

#[test]
fn threads_fill_a_limit_through_a_counting_allocator_and_never_pass_it() {
    let root = Context::new("root");
    root.set_limit(Some(100_000));
    let counting = CountingAllocator::new_in(&root, "bodies");
    let fill = || {
        let mut held = Vec::new();
        loop {
            let mut body = VecIn::<u8, _>::new_in(counting.clone());
            match body.try_reserve_exact(100) {
                Ok(()) => held.push(body),
                Err(_) => return held,
            }
        }
    };
    let held = thread::scope(|scope| [(); 4].map(|()| scope.spawn(fill)).map(|t| t.join()));
    assert_eq!((reconciled(&root).live_objects(), root.total_bytes()), (1000, 100_000));
    assert_eq!(root.snapshot().rows()[1].kind(), ContextKind::Counting);
    drop(held);

    let mut map = hashbrown::HashMap::new_in(counting);
    while map.try_reserve(1).is_ok() {
        map.insert(map.len(), [0u8; 24]);
    }
    assert_eq!(reconciled(&root).total_bytes(), map.allocation_size());
}

/// Has a slab keep `blocks` blocks with nothing in them.
macro_rules! hoard {
    ($slab:expr, $blocks:expr) => {{
        for _ in 0..3 {
            drop((0..$blocks * PER_BLOCK).map(|_| $slab.alloc([0; 34])).collect::<Vec<_>>());
        }
        assert!($slab.is_empty() && $slab.context().usage().blocks() > 1);
    }};
}

#[test]
fn every_kind_of_request_takes_back_what_siblings_keep() {
    const LIMIT: usize = 30 * BLOCK;
    let requests: [fn(&Context) -> bool; 8] = [
        |parent| parent.try_charge(LIMIT).is_ok(),
        |parent| Slab::<Descriptor>::new_in(parent, "a").try_reserve(30 * PER_BLOCK).is_ok(),
        |parent| {
            let slab = Slab::<Descriptor>::new_in(parent, "a");
            Vec::from_iter(std::iter::from_fn(|| slab.try_alloc_uninit().ok())).len() == 30 * 60
        },
        |parent| {
            let slab = SyncSlab::<Descriptor>::new_in(parent, "a");
            Vec::from_iter(std::iter::from_fn(|| slab.try_alloc_uninit().ok())).len() == 30 * 60
        },
        |parent| VecIn::<u8, _>::new_in(Pow2::new_in(parent, "a")).try_reserve(LIMIT).is_ok(),
        |parent| {
            let pow2 = Pow2::new_in(parent, "a");
            Vec::from_iter(std::iter::from_fn(|| pow2.try_alloc_rc([0u8; 240]).ok())).len() > 1900
        },
        |parent| {
            let most = vec![0u8; LIMIT / 4096 * 4096 - 64];
            Bump::new_in(parent, "a").try_alloc_slice_copy(&most).is_ok()
        },
        |parent| {
            VecIn::<u8, _>::new_in(CountingAllocator::new_in(parent, "a"))
                .try_reserve(LIMIT)
                .is_ok()
        },
    ];
    for (index, request) in requests.into_iter().enumerate() {
        let root = Context::new("root");
        let local = Slab::<Descriptor>::new_in(&root.child("deep").child("deeper"), "local");
        let shared = SyncSlab::<Descriptor>::new_in(&root, "shared");
        let pow2 = Pow2::new_in(&root, "pow2");
        hoard!(local, 12);
        hoard!(shared, 12);
        drop(pow2.alloc_rc(0));
        root.set_limit(Some(LIMIT));
        assert!(request(&root.child("asking")), "request {index}: {}", root.snapshot());
        reconciled(&root);
        assert_eq!((local.alloc([1; 34])[0], shared.alloc([2; 34])[0]), (1, 2));
        assert_eq!(*pow2.alloc_rc(3), 3);
    }
}

#[test]
fn objects_reservations_and_slabs_outside_the_limit_are_left_alone() {
    let root = Context::new("root");
    let limited = root.child("limited");
    let outside = Slab::<Descriptor>::new_in(&root, "outside");
    hoard!(outside, 5);
    let kept_outside = outside.context().usage();
    let [reserved, used] = ["reserved", "used"].map(|name| Slab::new_in(&limited, name));
    reserved.reserve(3 * PER_BLOCK);
    let object = used.alloc([7u64; 34]);
    let pow2_object = Pow2::new_in(&limited, "pow2").alloc_rc(8);
    limited.set_limit(Some(limited.total_bytes()));

    assert!(limited.try_charge(1).is_err());
    assert_eq!((reserved.context().usage().blocks(), *object, *pow2_object), (3, [7; 34], 8));
    assert_eq!(outside.context().usage(), kept_outside);
}

#[test]
fn a_slab_on_another_thread_gives_up_its_empty_blocks() {
    let root = Context::new("root");
    root.set_limit(Some(40 * BLOCK));
    let turn = Barrier::new(2);
    thread::scope(|scope| {
        scope.spawn(|| {
            let slab = Slab::<Descriptor>::new_in(&root, "idle");
            hoard!(slab, 40);
            turn.wait();
            turn.wait();
            assert_eq!(slab.alloc([1; 34])[0], 1);
        });
        turn.wait();
        // Only its own thread can release the two blocks whose slots it has stashed.
        let fitted = root.try_charge(38 * BLOCK).is_ok();
        turn.wait();
        assert!(fitted);
    });
}

#[test]
fn in_a_shared_slab_one_eviction_makes_room_for_one_insert() {
    let slab = SyncSlab::<Descriptor>::new();
    slab.context().set_limit(Some(50 * BLOCK));
    let (hot, cold) = (slab.clone(), slab);
    let mut old: Vec<_> = std::iter::from_fn(|| cold.try_alloc([0; 34]).ok()).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut old);
    let mut new = Vec::new();
    while !old.is_empty() {
        assert!(hot.try_alloc([1; 34]).is_err());
        old.pop();
        assert_eq!(hot.live_bytes(), (50 * PER_BLOCK - 1) * 272);
        new.push(hot.try_alloc([1; 34]).unwrap());
    }
}

#[test]
fn a_pow2_with_nothing_live_is_not_refused_by_its_own_blocks() {
    let pow2 = Pow2::new();
    pow2.context().set_limit(Some(100_000));
    let fill = || drop(Vec::from_iter(std::iter::from_fn(|| pow2.try_alloc_rc([0u8; 16]).ok())));
    fill();
    assert!(pow2.try_alloc_rc([0u8; 1000]).is_ok());
    fill();
    assert!(pow2.try_alloc_rc([0u8; 50_000]).is_ok());
    assert_eq!(reconciled(pow2.context()).live_objects(), 0);
}

#[test]
fn a_charge_that_is_refused_above_takes_no_room_below() {
    let root = Context::new("root");
    let child = root.child("child");
    root.set_limit(Some(1000));
    child.set_limit(Some(2000));
    thread::scope(|scope| {
        scope.spawn(|| assert!((0..100_000).all(|_| child.try_charge(1995).is_err())));
        assert!((0..100_000).all(|_| child.try_charge(10).is_ok() && child.total_bytes() == 0));
    });
}
