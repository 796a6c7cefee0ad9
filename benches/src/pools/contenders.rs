//! Each allocator behind [`Pool`], in its fastest ordinary use.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

use slabfit_alloc::allocator_api2::boxed::Box as BoxIn;
use slabfit_alloc::{Slab, SlabBox, SyncSlab, SyncSlabBox};

use super::Pool;

/// Implements [`Pool`] for an allocator whose handles are smart pointers.
macro_rules! boxing_pool {
    ($Pool:ty, $Handle:ty, |$pool:pat_param, $value:ident| $alloc:expr $(, $method:item)*) => {
        impl<T: 'static> Pool<T> for $Pool {
            type Handle = $Handle;

            #[inline(always)]
            fn alloc(&mut self, $value: T) -> $Handle {
                let $pool = self;
                $alloc
            }

            #[inline(always)]
            fn get<'a>(&'a self, handle: &'a $Handle) -> &'a T {
                handle
            }

            $($method)*
        }
    };
}

macro_rules! compacting_pool {
    ($Slab:ident, $Handle:ident) => {
        boxing_pool!(
            $Slab<T>,
            $Handle<T>,
            |slab, value| $Slab::alloc(slab, value),
            fn compact(handle: &mut $Handle<T>) {
                $Handle::compact(handle);
            },
            fn trim(&mut self) {
                $Slab::trim(self);
            }
        );
    };
}

compacting_pool!(Slab, SlabBox);
compacting_pool!(SyncSlab, SyncSlabBox);

#[derive(Default)]
pub(super) struct Glibc;

boxing_pool!(Glibc, Box<T>, |_, value| Box::new(value));

/// Boxes borrow the allocator, which spares them its reference count.
pub(super) struct Pow2(&'static slabfit_alloc::Pow2);

impl Default for Pow2 {
    fn default() -> Self {
        Self(Box::leak(Box::default()))
    }
}

boxing_pool!(Pow2, BoxIn<T, &'static slabfit_alloc::Pow2>, |pool, value| BoxIn::new_in(value, pool.0));

impl<T: 'static> Pool<T> for slab::Slab<T> {
    type Handle = usize;

    #[inline(always)]
    fn alloc(&mut self, value: T) -> usize {
        self.insert(value)
    }

    #[inline(always)]
    fn get<'a>(&'a self, key: &'a usize) -> &'a T {
        &self[*key]
    }

    #[inline(always)]
    fn free(&mut self, key: usize) {
        self.remove(key);
    }
}

#[derive(Default)]
pub(super) struct Bumpalo(bumpalo::Bump);

impl<T: 'static> Pool<T> for Bumpalo {
    type Handle = NonNull<T>;

    #[inline(always)]
    fn alloc(&mut self, value: T) -> NonNull<T> {
        self.0.alloc(value).into()
    }

    #[inline(always)]
    fn get<'a>(&'a self, handle: &'a NonNull<T>) -> &'a T {
        // SAFETY: the workloads reset only when they hold no handle.
        unsafe { handle.as_ref() }
    }

    #[inline(always)]
    fn reset(&mut self) {
        self.0.reset();
    }
}

pub(super) union Slot<T> {
    value: ManuallyDrop<T>,
    next: Option<NonNull<Slot<T>>>,
}

/// The least that a pool can do.
pub(super) struct FreeList<T> {
    head: Option<NonNull<Slot<T>>>,
    blocks: Vec<Vec<MaybeUninit<Slot<T>>>>,
}

impl<T> Default for FreeList<T> {
    fn default() -> Self {
        Self { head: None, blocks: Vec::new() }
    }
}

impl<T> FreeList<T> {
    const BLOCK_SLOTS: usize = 4096;

    #[inline(always)]
    fn push(&mut self, slot: NonNull<Slot<T>>) {
        // SAFETY: callers pass an unused slot of one of `blocks`.
        unsafe { (*slot.as_ptr()).next = self.head.replace(slot) };
    }

    #[cold]
    fn grow(&mut self) -> NonNull<Slot<T>> {
        let mut block = Vec::with_capacity(Self::BLOCK_SLOTS);
        let mut slots =
            block.spare_capacity_mut().iter_mut().map(|slot| NonNull::from(slot).cast());
        let first = slots.next().expect("a block has slots");
        slots.rev().for_each(|slot| self.push(slot));
        self.blocks.push(block);
        first
    }
}

impl<T: 'static> Pool<T> for FreeList<T> {
    type Handle = NonNull<Slot<T>>;

    #[inline(always)]
    fn alloc(&mut self, value: T) -> Self::Handle {
        // SAFETY: a slot on the list holds a link, and one that is taken off it is ours to fill.
        unsafe {
            let slot = match self.head {
                Some(slot) => {
                    self.head = slot.as_ref().next;
                    slot
                }
                None => self.grow(),
            };
            slot.cast::<T>().write(value);
            slot
        }
    }

    #[inline(always)]
    fn get<'a>(&'a self, slot: &'a Self::Handle) -> &'a T {
        // SAFETY: the workloads use a handle only until they free it.
        unsafe { &slot.as_ref().value }
    }

    #[inline(always)]
    fn free(&mut self, slot: Self::Handle) {
        self.push(slot);
    }
}

#[cfg(feature = "rivals")]
pub(super) mod rivals {
    use std::alloc::{GlobalAlloc, Layout};
    use std::ptr::NonNull;

    use slabfit_alloc::allocator_api2::alloc::{AllocError, Allocator};

    use super::{BoxIn, Pool};

    /// Makes the calls that `Box` would if `A` were the global allocator.
    pub(crate) struct Malloc<A>(A);

    // SAFETY: both mallocs are process-wide, and the benchmark's objects are never empty.
    unsafe impl<A: GlobalAlloc> Allocator for Malloc<A> {
        #[inline(always)]
        fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
            // SAFETY: the layout is not empty.
            let start = NonNull::new(unsafe { self.0.alloc(layout) }).ok_or(AllocError)?;
            Ok(NonNull::slice_from_raw_parts(start, layout.size()))
        }

        #[inline(always)]
        unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
            // SAFETY: the caller's promise.
            unsafe { self.0.dealloc(start.as_ptr(), layout) }
        }
    }

    #[derive(Default)]
    pub(crate) struct Mimalloc;

    boxing_pool!(Mimalloc, BoxIn<T, Malloc<mimalloc::MiMalloc>>, |_, value| {
        BoxIn::new_in(value, Malloc(mimalloc::MiMalloc))
    });

    #[derive(Default)]
    pub(crate) struct Jemalloc;

    boxing_pool!(Jemalloc, BoxIn<T, Malloc<tikv_jemallocator::Jemalloc>>, |_, value| {
        BoxIn::new_in(value, Malloc(tikv_jemallocator::Jemalloc))
    });

    pub(crate) struct Plurality<T>(plurality::Pool<T>);

    impl<T> Default for Plurality<T> {
        fn default() -> Self {
            Self(plurality::Pool::new())
        }
    }

    boxing_pool!(Plurality<T>, plurality::Box<T>, |pool, value| pool.0.alloc_box(value));
}
