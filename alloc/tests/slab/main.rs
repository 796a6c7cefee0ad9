//! Awkward types, awkward destructors, and the slab's policies.

mod compaction;
mod handles;
#[path = "../support/mod.rs"]
mod support;

use std::alloc::Layout;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use slabfit_alloc::{
    AllocError, ArcSlab, ByteSlab, Context, Pow2Rc, RcSlab, Slab, SlabArc, SlabBox, SlabRc,
    SlabWeak, SyncSlab, SyncSlabBox, SyncSlabWeak,
};
use support::reconciled;

type Descriptor = [u64; 34];
const PER_BLOCK: usize = 60;

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn handles_are_one_word_with_a_niche() {
    let sizes = [
        size_of::<Option<SlabBox<Descriptor>>>(),
        size_of::<Option<SyncSlabBox<Descriptor>>>(),
        size_of::<Option<SlabRc<Descriptor>>>(),
        size_of::<Option<SlabArc<Descriptor>>>(),
        size_of::<Option<Pow2Rc<Descriptor>>>(),
        size_of::<SlabWeak<Descriptor>>(),
        size_of::<SyncSlabWeak<Descriptor>>(),
    ];
    assert_eq!(sizes, [size_of::<usize>(); 7]);
}

#[test]
fn a_box_behaves_as_its_value() {
    let slab = Slab::new();
    let (a, b) = (slab.alloc("a".to_owned()), slab.alloc("b".to_owned()));
    assert!(a < b && a == a.clone());
    assert_eq!(format!("{a:>2} {b:?} {a:p}"), format!(" a \"b\" {:p}", &raw const *a));
    let key = String::from("a");
    assert!(HashSet::from([a]).contains(&key));
    assert_eq!(Slab::new().alloc(1..4).sum::<i32>(), 6);

    let raw = SlabBox::into_raw(b);
    drop(slab);
    // SAFETY: the pointer is from `into_raw`, on this thread.
    assert_eq!(SlabBox::into_inner(unsafe { SlabBox::from_raw(raw) }), "b");
}

#[test]
fn a_counted_value_can_change_only_with_one_handle() {
    let mut first = RcSlab::new().alloc(1);
    let second = first.clone();
    assert!(SlabRc::ptr_eq(&first, &second) && SlabRc::strong_count(&first) == 2);
    assert_eq!(SlabRc::get_mut(&mut first), None);
    assert_eq!(SlabRc::into_inner(second), None);
    *SlabRc::get_mut(&mut first).unwrap() = 2;
    assert_eq!(SlabRc::into_inner(first), Some(2));
}

#[test]
fn zero_sized_values_are_counted_and_dropped() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    let slab = Slab::new();
    let held = slab.alloc_batch(1000, |_| OnDrop(|| _ = DROPS.fetch_add(1, Relaxed)));
    assert_eq!(size_of_val(&*held[0]), 0);
    assert_eq!((slab.len(), reconciled(slab.context()).requested_bytes()), (1000, 0));
    drop(held);
    assert_eq!((slab.len(), DROPS.load(Relaxed)), (0, 1000));
}

#[test]
fn over_aligned_values_are_aligned() {
    #[repr(align(65536))]
    struct Wide<T>(T);
    fn check<T>() {
        let slab = Slab::<Wide<T>>::new();
        let held: Vec<_> = (0..5).map(|_| slab.alloc_uninit()).collect();
        assert!(held.iter().all(|slot| slot.as_ptr().is_aligned()));
    }
    check::<()>();
    check::<u8>();
    check::<[u8; 70_000]>();
}

#[test]
fn a_value_larger_than_the_stack_is_built_in_place() {
    const LEN: usize = (33 << 20) + 1;
    let slab = Slab::<[u8; LEN]>::new();
    let held = [1, 2].map(|fill: u8| {
        let mut slot = slab.alloc_uninit();
        // SAFETY: the write fills the slot.
        unsafe {
            slot.as_mut_ptr().write_bytes(fill, 1);
            slot.assume_init()
        }
    });
    assert_eq!([held[0][0], held[0][LEN - 1], held[1][0], held[1][LEN - 1]], [1, 1, 2, 2]);
    assert!(reconciled(slab.context()).total_bytes() < 2 * (LEN + 8192));
}

#[test]
fn an_unfilled_slot_drops_nothing() {
    let slab = Slab::<String>::new();
    let slot: SlabBox<MaybeUninit<String>> = slab.alloc_uninit();
    drop(slab.alloc_uninit());
    assert_eq!((SlabBox::write(slot, "x".into()).as_str(), slab.len()), ("x", 1));
}

#[test]
fn impossible_requests_are_errors() {
    let layout = |size, align| Layout::from_size_align(size, align).unwrap();
    assert_eq!(ByteSlab::new(layout((1 << 30) + 1, 1)).err(), Some(AllocError::TooLarge));
    assert_eq!(ByteSlab::new(layout(0, 1 << 31)).err(), Some(AllocError::TooLarge));
    let huge = Slab::<[u8; (1 << 30) + 1]>::new();
    assert_eq!(huge.try_alloc_uninit().err(), Some(AllocError::TooLarge));
    assert_eq!(huge.try_reserve(1), Err(AllocError::TooLarge));

    let slab = Slab::<Descriptor>::new();
    let kept = slab.alloc([7; 34]);
    let before = slab.context().usage();
    assert_eq!(slab.try_reserve(usize::MAX), Err(AllocError::TooLarge));
    assert_eq!(slab.try_reserve(usize::MAX / 2), Err(AllocError::TooLarge));
    assert!(matches!(slab.try_reserve(1 << 52), Err(AllocError::OutOfMemory { .. })));
    assert!(slab.try_alloc_batch(usize::MAX, |_| unreachable!()).is_err());
    assert_eq!((reconciled(slab.context()), *kept), (before, [7; 34]));
}

#[test]
#[should_panic(expected = "memory context \"plans\" past its limit of 0 bytes")]
fn alloc_panics_with_the_error() {
    let slab = Slab::new_in(&Context::new("root"), "plans");
    slab.context().set_limit(Some(0));
    slab.alloc(0);
}

#[test]
fn byte_slabs_keep_arrays_apart_and_zeroed() {
    for (size, align) in
        [(0, 1), (1, 1), (9, 1), (12, 4), (100, 64), (272, 8), (5000, 4096), (600_000, 8)]
    {
        let slab = ByteSlab::new(Layout::from_size_align(size, align).unwrap()).unwrap();
        for _ in 0..2 {
            let count = (1_000_000 / size.max(1)).clamp(3, 600);
            let mut held: Vec<_> = (0..count).map(|_| slab.alloc_zeroed()).collect();
            for (index, bytes) in held.iter_mut().enumerate() {
                assert!(**bytes == vec![0; size] && bytes.as_ptr().addr() % align == 0);
                bytes.fill(index as u8);
            }
            assert!(
                held.iter().enumerate().all(|(index, bytes)| **bytes == vec![index as u8; size])
            );
            assert_eq!(reconciled(slab.context()).requested_bytes(), count * size);
        }
        assert!(slab.is_empty());
    }
}

#[test]
fn a_panicking_destructor_still_frees_its_slot() {
    let bomb = || OnDrop(|| resume_unwind(Box::new(())));
    let root = Context::new("root");
    let handles: [Box<dyn std::any::Any>; 4] = [
        Box::new(Slab::new_in(&root, "boxed").alloc(bomb())),
        Box::new(SyncSlab::new_in(&root, "sync").alloc(bomb())),
        Box::new(RcSlab::new_in(&root, "rc").alloc(bomb())),
        Box::new(ArcSlab::new_in(&root, "arc").alloc(bomb())),
    ];
    for handle in handles {
        assert!(catch_unwind(AssertUnwindSafe(|| drop(handle))).is_err());
    }
    assert_eq!(reconciled(&root).total_bytes(), 0);
}

#[test]
fn a_destructor_can_use_and_drop_the_slab() {
    struct Node {
        slab: Option<Slab<Node>>,
        name: u32,
    }
    impl Drop for Node {
        fn drop(&mut self) {
            if let Some(slab) = self.slab.take() {
                let others = slab.alloc_batch(1000, |_| Node { slab: None, name: 0 });
                slab.trim();
                drop(slab);
                drop(others);
                assert_eq!(self.name, 7);
            }
        }
    }
    let root = Context::new("root");
    let slab = Slab::new_in(&root, "nodes");
    let mut node = slab.alloc(Node { slab: None, name: 7 });
    node.slab = Some(slab);
    drop(node);
    assert_eq!(reconciled(&root).total_bytes(), 0);
}

#[test]
fn a_forgotten_handle_keeps_only_its_block() {
    let root = Context::new("root");
    let slab = Slab::<Descriptor>::new_in(&root, "leaky");
    let mut held = slab.alloc_batch(1000, |_| [1; 34]);
    let leaked = SlabBox::into_raw(held.pop().unwrap());
    drop((held, slab));
    assert_eq!((root.usage().blocks(), root.usage().live_objects()), (1, 1));
    let _reuse = Slab::<Descriptor>::new().alloc_batch(1000, |_| [2; 34]);
    // SAFETY: the pointer is from `into_raw`, on this thread.
    assert_eq!(*unsafe { SlabBox::from_raw(leaked) }, [1; 34]);
}

#[test]
fn handles_can_be_dropped_as_a_thread_exits() {
    thread_local!(static HELD: RefCell<Vec<(SlabBox<u8>, SyncSlabBox<u8>)>> = RefCell::default());
    let root = Context::new("root");
    let (parent, shared) = (root.clone(), SyncSlab::new_in(&root, "shared"));
    let fill = move || {
        let local = Slab::new_in(&parent, "local");
        HELD.set((0..1000).map(|_| (local.alloc(1), shared.alloc(2))).collect());
    };
    std::thread::spawn(fill).join().unwrap();
    assert_eq!(reconciled(&root).total_bytes(), 0);
}

#[test]
fn the_fullest_block_is_filled_first() {
    let slab = Slab::<Descriptor>::new();
    let mut blocks: Vec<_> = (0..3).map(|_| slab.alloc_batch(PER_BLOCK, |_| [0; 34])).collect();
    let fullest: BTreeSet<_> = blocks[1].iter().map(|item| item.as_ptr()).collect();
    for (block, kept) in blocks.iter_mut().zip([5, 40, 20]) {
        block.truncate(kept);
    }
    slab.trim();
    let refill = slab.alloc_batch(PER_BLOCK - 40, |_| [0; 34]);
    assert!(refill.iter().all(|item| fullest.contains(&item.as_ptr())));
}

#[test]
fn turnover_compacts_a_shrunken_cache() {
    fn check<H>(alloc: impl Fn() -> H, context: &Context) {
        let mut random = fastrand::Rng::with_seed(1);
        let mut held: Vec<_> = (0..30_000).map(|_| Some(alloc())).collect();
        random.shuffle(&mut held);
        held.truncate(3000);
        for _ in 0..30_000 {
            let entry = &mut held[random.usize(..3000)];
            *entry = None;
            *entry = Some(alloc());
        }
        let usage = reconciled(context);
        assert!(usage.total_bytes() * 100 <= usage.requested_bytes() * 115, "{usage:?}");
    }
    let (local, shared) = (Slab::<Descriptor>::new(), SyncSlab::<Descriptor>::new());
    check(|| local.alloc([0; 34]), local.context());
    check(|| shared.alloc([0; 34]), shared.context());
}

#[test]
fn the_stash_does_not_keep_a_slab_from_shrinking() {
    for blocks_kept in [0, 10, 40] {
        let slab = Slab::<Descriptor>::new();
        let mut held: Vec<_> = (0..128 * PER_BLOCK).map(|_| Some(slab.alloc([0; 34]))).collect();
        held.iter_mut().step_by(PER_BLOCK).for_each(|first_in_block| *first_in_block = None);
        held.truncate(blocks_kept * PER_BLOCK);
        // One block is kept empty.
        assert!(slab.context().usage().blocks() <= blocks_kept + 1);
    }
}

#[test]
fn a_reservation_lasts_until_trim() {
    let slab = Slab::<Descriptor>::new();
    slab.reserve(100 * PER_BLOCK);
    slab.context().set_limit(Some(0));
    for _ in 0..2 {
        drop(slab.alloc_batch(100 * PER_BLOCK, |_| [0; 34]));
        assert_eq!(slab.context().usage().blocks(), 100);
    }
    slab.trim();
    assert_eq!(reconciled(slab.context()).total_bytes(), 0);
}

#[test]
fn blocks_go_after_one_burst_stay_for_many_and_go_again_when_unused() {
    let slab = Slab::<Descriptor>::new();
    let blocks = || slab.context().usage().blocks();
    let burst = || drop((0..16 * PER_BLOCK).map(|_| slab.alloc([0; 34])).collect::<Vec<_>>());
    burst();
    assert_eq!(blocks(), 1, "the stash overflowed, and one block is kept empty");

    // The deadline only stops a failure from hanging.
    let deadline = Instant::now() + Duration::from_secs(120);
    while blocks() < 16 {
        assert!(Instant::now() < deadline, "retention never grew");
        burst();
    }
    while blocks() > 12 {
        assert!(Instant::now() < deadline, "retention never decayed");
        (0..70_000).for_each(|_| drop(slab.alloc([0; 34])));
        std::thread::sleep(Duration::from_millis(200));
    }
}

#[test]
fn light_use_is_enough_for_kept_blocks_to_go() {
    fn check<H>(alloc: impl Fn() -> H, context: &Context, only_inserts: bool) {
        const BURST_BYTES: usize = 24 << 20;
        // The deadline only stops a failure from hanging.
        let deadline = Instant::now() + Duration::from_secs(120);
        while context.total_bytes() < BURST_BYTES / 2 {
            assert!(Instant::now() < deadline, "retention never grew");
            drop((0..BURST_BYTES / 1024).map(|_| alloc()).collect::<Vec<_>>());
        }
        // Uses up the freed slots that wait for reuse, so that inserts come from the blocks.
        let mut held: Vec<_> = (0..if only_inserts { 300 } else { 0 }).map(|_| alloc()).collect();
        // What is counted is operations. A slow machine only needs fewer.
        for _ in 0..40 {
            held.extend(Some(alloc()).filter(|_| only_inserts));
            if context.total_bytes() < BURST_BYTES / 4 {
                return;
            }
            std::thread::sleep(Duration::from_millis(250));
        }
        panic!("{} bytes stayed", context.total_bytes());
    }
    std::thread::scope(|scope| {
        for only_inserts in [false, true] {
            scope.spawn(move || {
                let shared = SyncSlab::<[u8; 1024]>::new();
                check(|| shared.alloc_uninit(), shared.context(), only_inserts);
            });
            scope.spawn(move || {
                let local = Slab::<[u8; 1024]>::new();
                check(|| local.alloc_uninit(), local.context(), only_inserts);
            });
        }
    });
}

#[test]
fn a_panic_in_a_batch_strands_no_blocks() {
    let init = |index| if index < 10 { [0; 34] } else { resume_unwind(Box::new(())) };
    let (local, shared) = (Slab::<Descriptor>::new(), SyncSlab::<Descriptor>::new());
    assert!(catch_unwind(|| local.alloc_batch(100_000, init)).is_err());
    assert!(catch_unwind(|| shared.alloc_batch(100_000, init)).is_err());
    for context in [local.context(), shared.context()] {
        assert_eq!((reconciled(context).blocks(), context.usage().live_objects()), (2, 0));
    }
}
