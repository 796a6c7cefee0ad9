//! Reference counting, for the handles of `RcSlab`, `ArcSlab` and `Pow2`.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicUsize, fence};

/// Only forgotten handles can count this high. Going on could wrap and free a value in use.
const MAX_COUNT: usize = isize::MAX as usize;

pub(crate) trait Count {
    fn one() -> Self;
    /// If this returns 1, all that other handles did has happened before.
    fn get(&self) -> usize;
    /// Returns the count before.
    fn increment(&self) -> usize;
    /// Returns whether this was the last handle.
    fn decrement(&self) -> bool;
}

impl Count for Cell<usize> {
    #[inline]
    fn one() -> Self {
        Cell::new(1)
    }

    #[inline]
    fn get(&self) -> usize {
        Cell::get(self)
    }

    #[inline]
    fn increment(&self) -> usize {
        self.replace(self.get() + 1)
    }

    #[inline]
    fn decrement(&self) -> bool {
        self.replace(self.get() - 1) == 1
    }
}

impl Count for AtomicUsize {
    #[inline]
    fn one() -> Self {
        AtomicUsize::new(1)
    }

    #[inline]
    fn get(&self) -> usize {
        self.load(Acquire)
    }

    #[inline]
    fn increment(&self) -> usize {
        self.fetch_add(1, Relaxed)
    }

    #[inline]
    fn decrement(&self) -> bool {
        let last = self.fetch_sub(1, Release) == 1;
        if last {
            fence(Acquire);
        }
        last
    }
}

/// What a counted value stores in order to find its allocator again.
pub(crate) trait Home: Sized {
    type Count: Count;

    /// # Safety
    /// `memory` must have been allocated here for a `V`, and be out of use.
    unsafe fn free<V>(&self, memory: NonNull<V>);
}

/// What a counted handle points to. The count shares a cache line with the value's first fields.
#[repr(C)]
pub(crate) struct Counted<T, H: Home> {
    count: H::Count,
    home: H,
    value: T,
}

/// One of the references to a [`Counted`].
pub(crate) struct Share<T, H: Home> {
    counted: NonNull<Counted<T, H>>,
    owns: PhantomData<T>,
}

impl<T, H: Home> Share<T, H> {
    /// Builds the first reference. The memory is freed if `init` panics.
    ///
    /// # Safety
    /// `counted` must be uninitialised memory that `home` can free.
    #[inline(always)]
    pub(crate) unsafe fn new(
        counted: NonNull<Counted<T, H>>,
        home: H,
        init: impl FnOnce() -> T,
    ) -> Self {
        let fields = counted.as_ptr();
        // SAFETY: the memory is ours to write, and `vacancy` needs only `home` to be in place.
        unsafe {
            (&raw mut (*fields).count).write(H::Count::one());
            (&raw mut (*fields).home).write(home);
            let vacancy = FreeOnDrop(counted);
            (&raw mut (*fields).value).write(init());
            std::mem::forget(vacancy);
        }
        Self { counted, owns: PhantomData }
    }

    #[inline]
    pub(crate) fn count(&self) -> &H::Count {
        // SAFETY: this reference keeps the memory alive.
        unsafe { &(*self.counted.as_ptr()).count }
    }

    #[inline]
    pub(crate) fn value(&self) -> &T {
        // SAFETY: this reference keeps the value alive, and `value_mut` needs to be the only one.
        unsafe { &(*self.counted.as_ptr()).value }
    }

    #[inline]
    pub(crate) fn value_mut(&mut self) -> Option<&mut T> {
        // SAFETY: there is no other reference, and none can be made while this one is borrowed.
        (self.count().get() == 1).then(|| unsafe { &mut (*self.counted.as_ptr()).value })
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.counted == other.counted
    }

    pub(crate) fn into_inner(self) -> Option<T> {
        let this = ManuallyDrop::new(self);
        this.count().decrement().then(|| {
            let _memory = FreeOnDrop(this.counted);
            // SAFETY: this was the last reference, and the value is not dropped in place.
            unsafe { (&raw const (*this.counted.as_ptr()).value).read() }
        })
    }
}

impl<T, H: Home> Clone for Share<T, H> {
    #[inline]
    fn clone(&self) -> Self {
        if self.count().increment() > MAX_COUNT {
            std::process::abort();
        }
        Self { counted: self.counted, owns: PhantomData }
    }
}

impl<T, H: Home> Drop for Share<T, H> {
    #[inline]
    fn drop(&mut self) {
        /// Out of line, so that dropping a pin is a decrement and a branch.
        #[inline(never)]
        fn drop_last<T, H: Home>(memory: FreeOnDrop<T, H>) {
            // SAFETY: the last reference is gone.
            unsafe { (&raw mut (*memory.0.as_ptr()).value).drop_in_place() }
        }
        if self.count().decrement() {
            drop_last(FreeOnDrop(self.counted));
        }
    }
}

/// Frees a [`Counted`] that has no value and no references, even during a panic.
struct FreeOnDrop<T, H: Home>(NonNull<Counted<T, H>>);

impl<T, H: Home> Drop for FreeOnDrop<T, H> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: nothing else uses the memory, and `home` is moved out before it is freed.
        unsafe { (&raw const (*self.0.as_ptr()).home).read().free(self.0) }
    }
}

/// Defines a public handle around a [`Share`].
macro_rules! counted_handle {
    ($(#[$doc:meta])* $Handle:ident, $Home:ty) => {
        $(#[$doc])*
        pub struct $Handle<T>($crate::counted::Share<T, $Home>);

        impl<T> $Handle<T> {
            /// The number of handles to this value.
            pub fn strong_count(this: &Self) -> usize {
                $crate::counted::Count::get(this.0.count())
            }

            /// Whether two handles are to the same value, and not just to equal ones.
            pub fn ptr_eq(this: &Self, other: &Self) -> bool {
                this.0.is(&other.0)
            }

            /// The value to change, if this is its only handle.
            pub fn get_mut(this: &mut Self) -> Option<&mut T> {
                this.0.value_mut()
            }

            /// Gives up the handle, and returns the value if it was the last.
            pub fn into_inner(this: Self) -> Option<T> {
                this.0.into_inner()
            }
        }

        impl<T> Clone for $Handle<T> {
            #[inline]
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        impl<T> std::ops::Deref for $Handle<T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                self.0.value()
            }
        }

        impl<T: std::panic::RefUnwindSafe> std::panic::UnwindSafe for $Handle<T> {}
        impl<T: std::panic::RefUnwindSafe> std::panic::RefUnwindSafe for $Handle<T> {}

        $crate::handle::forward_to_value!($Handle);
    };
}

pub(crate) use counted_handle;
