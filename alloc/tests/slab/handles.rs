//! What lets a slab go under code that was written for `Box`, `Rc` and `Arc`.

use std::alloc::Layout;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::ptr::NonNull;
use std::rc::Rc;
use std::task::{self, Poll, Waker};

use slabfit_alloc::allocator_api2::alloc::Allocator;
use slabfit_alloc::allocator_api2::{boxed::Box as BoxIn, vec::Vec as VecIn};
use slabfit_alloc::{
    AllocError, ArcSlab, ByteSlab, Context, RcSlab, Slab, SlabArc, SlabBox, SlabRc, SlabWeak,
    SyncSlab, SyncSlabBox, SyncSlabWeak, unsize,
};

use crate::Descriptor;
use crate::support::{Tracked, reconciled};

#[test]
fn clones_share_one_slab_until_the_last_is_dropped() {
    let root = Context::new("root");
    let first = Slab::<Descriptor>::new_in(&root, "shared");
    let caches: Vec<_> = (0..20).map(|_| first.clone()).map(|s| (s.alloc([0; 34]), s)).collect();
    assert_eq!((first.len(), first.live_bytes(), root.usage().blocks()), (20, 20 * 272, 1));
    let last = caches[0].1.clone();
    drop((first, caches));
    assert_eq!((last.live_bytes(), root.usage().blocks()), (0, 1), "the slab is still open");
    drop(last);
    assert_eq!((reconciled(&root).blocks(), root.snapshot().rows().len()), (0, 1));
}

#[test]
fn a_refused_value_comes_back() {
    let slab = ArcSlab::new();
    slab.context().set_limit(Some(0));
    let Err((value, AllocError::LimitReached { .. })) = slab.try_alloc_or_return("a".to_owned())
    else {
        panic!("it fitted");
    };
    slab.context().set_limit(None);
    assert_eq!(*slab.try_alloc_or_return(value).unwrap(), "a");
}

/// Runs one random script on our handles and on the standard ones, which must agree at every step.
macro_rules! against_std {
    ($name:ident, $Slab:ident, $Ours:ident, $OurWeak:ident, $Std:ty, $StdWeak:ty) => {
        #[test]
        fn $name() {
            let mut random = fastrand::Rng::with_seed(1);
            let root = Context::new("root");
            let slab = $Slab::new_in(&root, "slab");
            let drops = Rc::new(Cell::new(0));
            let mut strong: Vec<($Ours<(u8, Tracked<40>)>, $Std)> = Vec::new();
            let mut weak: Vec<($OurWeak<(u8, Tracked<40>)>, $StdWeak)> = Vec::new();
            for _ in 0..5000 {
                let tag = random.u8(..);
                if strong.len() < 3 {
                    strong.push((slab.alloc((tag, Tracked::new(tag, &drops))), <$Std>::new(tag)));
                    weak.push(Default::default());
                }
                let (mut ours, mut std) = strong.swap_remove(random.usize(..strong.len()));
                assert_eq!(ours.0, *std);
                assert_eq!($Ours::strong_count(&ours), <$Std>::strong_count(&std));
                assert_eq!($Ours::weak_count(&ours), <$Std>::weak_count(&std));
                assert_eq!(
                    $Ours::get_mut(&mut ours).is_some(),
                    <$Std>::get_mut(&mut std).is_some()
                );
                match random.u8(..11) {
                    0 | 1 => strong.push((ours.clone(), std.clone())),
                    2 => weak.push(($Ours::downgrade(&ours), <$Std>::downgrade(&std))),
                    3 => ($Ours::make_mut(&mut ours).0, *<$Std>::make_mut(&mut std)) = (tag, tag),
                    4 => match ($Ours::try_unwrap(ours), <$Std>::try_unwrap(std)) {
                        (Err(a), Err(b)) => (ours, std) = (a, b),
                        (a, b) => {
                            assert_eq!(a.ok().map(|value| value.0), b.ok());
                            continue;
                        }
                    },
                    5 => {
                        assert_eq!($Ours::into_inner(ours).map(|v| v.0), <$Std>::into_inner(std));
                        continue;
                    }
                    6 => {
                        assert_eq!($Ours::unwrap_or_clone(ours).0, <$Std>::unwrap_or_clone(std));
                        continue;
                    }
                    7 => {
                        let pointer = $Ours::into_raw(ours);
                        // SAFETY: the pointer is from `into_raw`, and the counts balance.
                        unsafe {
                            $Ours::increment_strong_count(pointer);
                            ours = $Ours::from_raw(pointer);
                            $Ours::decrement_strong_count(pointer);
                        }
                        assert_eq!(($Ours::as_ptr(&ours), &raw const *ours), (pointer, pointer));
                    }
                    8 | 9 if !weak.is_empty() => {
                        let (a, b) = weak.swap_remove(random.usize(..weak.len()));
                        assert_eq!(a.strong_count(), b.strong_count());
                        assert_eq!(a.weak_count(), b.weak_count());
                        assert_eq!(a.upgrade().is_some(), b.upgrade().is_some());
                        strong.extend(a.upgrade().zip(b.upgrade()));
                        if tag < 64 {
                            assert!(a.ptr_eq(&a.clone()));
                            weak.extend([(a.clone(), b.clone()), (a, b)]);
                        }
                    }
                    _ => continue,
                }
                strong.push((ours, std));
            }
            drop((slab, strong));
            assert_eq!(Rc::strong_count(&drops), 1, "a value outlived its strong handles");
            assert!(weak.iter().all(|(ours, _)| ours.upgrade().is_none()));
            drop(weak);
            assert_eq!(reconciled(&root).total_bytes(), 0);
        }
    };
}

against_std!(rc_matches_std, RcSlab, SlabRc, SlabWeak, Rc<u8>, std::rc::Weak<u8>);
against_std!(
    arc_matches_std,
    ArcSlab,
    SlabArc,
    SyncSlabWeak,
    std::sync::Arc<u8>,
    std::sync::Weak<u8>
);

#[test]
fn a_value_can_hold_a_weak_handle_to_itself() {
    struct Node(RefCell<SlabWeak<Node>>);
    impl Drop for Node {
        fn drop(&mut self) {
            assert!(self.0.take().upgrade().is_none());
        }
    }
    let slab = RcSlab::new();
    let node = slab.alloc(Node(RefCell::default()));
    node.0.replace(SlabRc::downgrade(&node));
    drop(node);
    assert!(slab.is_empty());
}

#[test]
fn a_failed_make_mut_changes_nothing() {
    struct Bomb;
    impl Clone for Bomb {
        fn clone(&self) -> Self {
            resume_unwind(Box::new(()))
        }
    }
    let slab = RcSlab::new();
    let mut first = slab.alloc(Bomb);
    let second = first.clone();
    assert!(catch_unwind(AssertUnwindSafe(|| _ = SlabRc::make_mut(&mut first))).is_err());
    assert_eq!(slab.len(), 1);

    slab.context().set_limit(Some(0));
    let _rest: Vec<_> = std::iter::from_fn(|| slab.try_alloc(Bomb).ok()).collect();
    assert!(SlabRc::try_make_mut(&mut first).is_err() && SlabRc::ptr_eq(&first, &second));
}

#[test]
fn dyn_handles_go_back_to_their_own_slabs() {
    #[repr(align(256))]
    struct Wide(#[expect(dead_code, reason = "only dropped")] Tracked<3>);
    type Handles = (SlabBox<dyn Any>, SyncSlabBox<dyn Any>, SlabRc<dyn Any>, SlabArc<dyn Any>);
    fn check<T: Any>(make: impl Fn() -> T) {
        let root = Context::new("root");
        let (a, b) = (Slab::new_in(&root, "a"), SyncSlab::new_in(&root, "b"));
        let (c, d) = (RcSlab::new_in(&root, "c"), ArcSlab::new_in(&root, "d"));
        let handles = |_| {
            (
                unsize!(a.alloc(make()) => dyn Any),
                unsize!(b.alloc(make()) => dyn Any),
                unsize!(c.alloc(make()) => dyn Any),
                unsize!(d.alloc(make()) => dyn Any),
            )
        };
        let held: Vec<Handles> = (0..70).map(handles).collect();
        let is_t = |value: &dyn Any| value.is::<T>();
        assert!(held.iter().all(|(a, b, c, d)| [&**a, &**b, &**c, &**d].into_iter().all(is_t)));
        let weak = (SlabRc::downgrade(&held[9].2), SlabArc::downgrade(&held[9].3));
        drop(held);
        assert_eq!([a.len(), b.len(), c.len(), d.len()], [0, 0, 1, 1]);
        drop((a, b, c, d, weak));
        assert_eq!(reconciled(&root).total_bytes(), 0);
    }
    let drops = Rc::new(Cell::new(0));
    check(|| ());
    check(|| 1u8);
    check(|| Wide(Tracked::new(1, &drops)));
    check(|| Tracked::<303>::new(2, &drops));
    check(|| Tracked::<20_000>::new(3, &drops));
    assert_eq!(drops.get(), 3 * 4 * 70);
}

#[test]
fn unsized_handles_behave_as_their_values() {
    let mut slice = unsize!(Slab::new().alloc([3, 1, 2]) => [i32]);
    slice.sort_unstable();
    assert_eq!(*slice, [1, 2, 3]);

    let borrowed = String::from("a");
    assert_eq!(format!("{:?}", unsize!(RcSlab::new().alloc(&borrowed) => dyn Debug)), "\"a\"");
    assert_eq!(unsize!(Slab::new().alloc(1..4) => dyn Iterator<Item = i32>).sum::<i32>(), 6);

    let future = unsize!(SyncSlab::new().alloc(async { 7 }) => dyn Future<Output = u8> + Send);
    let mut pinned: Pin<SyncSlabBox<_>> = SyncSlabBox::into_pin(future);
    assert_eq!(pinned.as_mut().poll(&mut task::Context::from_waker(Waker::noop())), Poll::Ready(7));
}

#[test]
fn a_slab_allocates_the_nodes_of_a_list() {
    struct Node<A: Allocator>(u64, Option<BoxIn<Node<A>, A>>);
    fn check<A: Allocator + Clone>(slab: A, context: &Context) {
        let mut head = None;
        for id in 0..1000 {
            head = Some(BoxIn::new_in(Node(id, head), slab.clone()));
        }
        drop(slab);
        assert_eq!(reconciled(context).live_objects(), 1000);
        for id in (0..1000).rev() {
            let Node(found, next) = BoxIn::into_inner(head.unwrap());
            assert_eq!(found, id);
            head = next;
        }
        drop(head);
        assert_eq!(reconciled(context).total_bytes(), 0);
    }
    let root = Context::new("root");
    check(Slab::<[u64; 4]>::new_in(&root, "local"), &root);
    check(SyncSlab::<[u64; 4]>::new_in(&root, "shared"), &root);
    check(ByteSlab::new_in(&root, "bytes", Layout::new::<Node<ByteSlab>>()).unwrap(), &root);
}

#[test]
fn a_slab_allocator_takes_what_fits_a_slot_and_refuses_the_rest() {
    let slab = Slab::<[u64; 6]>::new();
    for size in 0..=50 {
        for align in [1, 8, 16, 32, 4096] {
            let layout = Layout::from_size_align(size, align).unwrap();
            let held = [(); 3].map(|()| slab.allocate(layout).map(NonNull::cast::<u8>));
            assert_eq!(held[0].is_ok(), size == 0 || (size <= 48 && align <= 16), "{layout:?}");
            for memory in held.into_iter().flatten() {
                assert_eq!(memory.addr().get() % align, 0);
                // SAFETY: it was allocated with this layout.
                unsafe { slab.deallocate(memory, layout) };
            }
        }
    }
    assert!(slab.is_empty());

    let mut bytes = VecIn::new_in(&slab);
    bytes.extend(0..32u8);
    assert!(bytes.try_reserve_exact(16).is_ok() && bytes.try_reserve_exact(17).is_err());
    bytes.truncate(3);
    bytes.shrink_to_fit();
    assert_eq!((&*bytes, slab.len()), (&[0, 1, 2][..], 1));
    bytes.clear();
    bytes.shrink_to_fit();
    assert!(slab.is_empty());
}

#[test]
fn make_mut_moves_a_value_that_has_only_weak_handles() {
    let drops = Rc::new(Cell::new(0));
    let slab = ArcSlab::new();
    let mut strong = slab.alloc(Tracked::<40>::new(1, &drops));
    let weak = SlabArc::downgrade(&strong);
    SlabArc::make_mut(&mut strong).check();
    assert!(weak.upgrade().is_none() && drops.get() == 0);
    drop((strong, weak));
    assert_eq!((drops.get(), slab.len()), (1, 0));
}
