//! Reference counting, for the handles of `RcSlab`, `ArcSlab` and `Pow2`.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

use crate::counts::{Counts, STRONG, Tally, WEAK};

/// What a counted value stores in order to find its allocator again.
pub(crate) trait Home: Sized {
    type Counts: Counts;

    /// # Safety
    /// `memory` must have been allocated here with this layout, and be out of use.
    unsafe fn free(&self, memory: NonNull<u8>, layout: Layout);
}

/// What a counted handle points to. The counts share a cache line with the value's first fields.
#[repr(C)]
pub(crate) struct Counted<T: ?Sized, H: Home> {
    counts: H::Counts,
    home: H,
    /// Dropped with the last strong reference.
    value: ManuallyDrop<T>,
}

/// A strong reference to a [`Counted`].
pub(crate) struct Share<T: ?Sized, H: Home> {
    counted: NonNull<Counted<T, H>>,
    owns: PhantomData<T>,
}

/// A weak reference to a [`Counted`], which keeps its memory and not its value.
pub(crate) struct WeakShare<T: ?Sized, H: Home>(NonNull<Counted<T, H>>);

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
            (&raw mut (*fields).counts).write(H::Counts::unique());
            (&raw mut (*fields).home).write(home);
            let vacancy = FreeOnDrop(counted.cast::<Counted<MaybeUninit<T>, H>>());
            (&raw mut (*fields).value).cast::<T>().write(init());
            std::mem::forget(vacancy);
        }
        Self { counted, owns: PhantomData }
    }

    pub(crate) fn memory(&self) -> NonNull<Counted<T, H>> {
        self.counted
    }

    /// # Safety
    /// The pointer may be changed only by moving the whole of a unique [`Counted`].
    #[inline]
    pub(crate) unsafe fn memory_mut(&mut self) -> &mut NonNull<Counted<T, H>> {
        &mut self.counted
    }

    pub(crate) fn into_inner(self) -> Option<T> {
        let this = ManuallyDrop::new(self);
        if this.word().sub(STRONG).strong() > 1 {
            return None;
        }
        H::Counts::acquire();
        // SAFETY: this was the last strong reference.
        Some(unsafe { Self::take_value(this.counted) })
    }

    pub(crate) fn try_unwrap(self) -> Result<T, Self> {
        let this = ManuallyDrop::new(self);
        // SAFETY: the reference is dropped only if it keeps its value.
        unsafe { this.take_if_last() }.ok_or_else(|| ManuallyDrop::into_inner(this))
    }

    /// Moves the value out, if this is its only strong reference.
    ///
    /// # Safety
    /// If a value is returned, this reference must be forgotten, not used or dropped.
    pub(crate) unsafe fn take_if_last(&self) -> Option<T> {
        self.word().update_strong(|strong| (strong == 1).then_some(0))?;
        // SAFETY: this was the last strong reference.
        Some(unsafe { Self::take_value(self.counted) })
    }

    /// # Safety
    /// The caller must have just brought the strong count to zero.
    unsafe fn take_value(counted: NonNull<Counted<T, H>>) -> T {
        let _held_by_the_strong = WeakShare(counted);
        // SAFETY: the value is valid, and nothing else will use or drop it.
        unsafe { (&raw const (*counted.as_ptr()).value).cast::<T>().read() }
    }
}

impl<T: ?Sized, H: Home> Share<T, H> {
    /// # Safety
    /// `value` must come from [`Self::as_ptr`], perhaps coerced, on a reference that was forgotten.
    pub(crate) unsafe fn from_raw(value: *const T) -> Self {
        // SAFETY: the forgotten reference keeps the value alive, at this offset in its `Counted`.
        unsafe {
            let offset = std::mem::offset_of!(Counted<(), H>, value);
            let counted = value.byte_sub(offset.next_multiple_of(align_of_val(&*value)));
            Self { counted: NonNull::new_unchecked(counted as *mut _), owns: PhantomData }
        }
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> *const T {
        // SAFETY: this reference keeps the memory alive. No reference is made, so the pointer keeps
        // its right to the counts and to the block's header.
        unsafe { &raw const (*self.counted.as_ptr()).value as *const T }
    }

    #[inline]
    fn word(&self) -> &H::Counts {
        // SAFETY: this reference keeps the memory alive.
        unsafe { &(*self.counted.as_ptr()).counts }
    }

    #[inline]
    pub(crate) fn counts(&self) -> Tally {
        self.word().get()
    }

    /// If so, it stays so for as long as the caller has the only access to this reference.
    #[inline]
    pub(crate) fn is_unique(&self) -> bool {
        self.counts() == Tally::UNIQUE
    }

    #[inline]
    pub(crate) fn value(&self) -> &T {
        // SAFETY: this reference keeps the value alive, and `value_mut` needs to be the only one.
        unsafe { &*self.as_ptr() }
    }

    #[inline]
    pub(crate) fn value_mut(&mut self) -> Option<&mut T> {
        // SAFETY: there is no other reference, and none can be made while this one is borrowed.
        self.is_unique().then(|| unsafe { &mut *self.as_ptr().cast_mut() })
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.counted.addr() == other.counted.addr()
    }

    pub(crate) fn downgrade(&self) -> WeakShare<T, H> {
        self.word().add(WEAK).abort_on_overflow();
        WeakShare(self.counted)
    }
}

impl<T: ?Sized, H: Home> Clone for Share<T, H> {
    #[inline]
    fn clone(&self) -> Self {
        self.word().add(STRONG).abort_on_overflow();
        Self { counted: self.counted, owns: PhantomData }
    }
}

impl<T: ?Sized, H: Home> Drop for Share<T, H> {
    #[inline]
    fn drop(&mut self) {
        /// Out of line, so that dropping a pin is a decrement and a branch.
        #[inline(never)]
        fn drop_last<T: ?Sized, H: Home>(held_by_the_strong: WeakShare<T, H>) {
            H::Counts::acquire();
            // SAFETY: the last strong reference is gone.
            unsafe { ManuallyDrop::drop(&mut (*held_by_the_strong.0.as_ptr()).value) }
        }
        if self.word().sub(STRONG).strong() == 1 {
            drop_last(WeakShare(self.counted));
        }
    }
}

impl<T: ?Sized, H: Home> WeakShare<T, H> {
    #[inline]
    fn word(&self) -> &H::Counts {
        // SAFETY: this reference keeps the memory alive.
        unsafe { &(*self.0.as_ptr()).counts }
    }

    pub(crate) fn counts(&self) -> Tally {
        self.word().get()
    }

    pub(crate) fn address(&self) -> usize {
        self.0.addr().get()
    }

    pub(crate) fn upgrade(&self) -> Option<Share<T, H>> {
        self.word().update_strong(|strong| (strong > 0).then_some(strong + 1))?.abort_on_overflow();
        Some(Share { counted: self.0, owns: PhantomData })
    }
}

impl<T: ?Sized, H: Home> Clone for WeakShare<T, H> {
    fn clone(&self) -> Self {
        self.word().add(WEAK).abort_on_overflow();
        Self(self.0)
    }
}

impl<T: ?Sized, H: Home> Drop for WeakShare<T, H> {
    #[inline]
    fn drop(&mut self) {
        // The only reference of any kind cannot be copied meanwhile, so it need not count itself out.
        if !self.counts().is_last_weak() {
            if !self.word().sub(WEAK).is_last_weak() {
                return;
            }
            H::Counts::acquire();
        }
        drop(FreeOnDrop(self.0));
    }
}

/// Frees a [`Counted`] that has no value and no references, even during a panic.
struct FreeOnDrop<T: ?Sized, H: Home>(NonNull<Counted<T, H>>);

impl<T: ?Sized, H: Home> Drop for FreeOnDrop<T, H> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: nothing else uses the memory, a `ManuallyDrop` stays valid once dropped, and `home`
        // is moved out before it is freed.
        unsafe {
            let layout = Layout::for_value(self.0.as_ref());
            (&raw const (*self.0.as_ptr()).home).read().free(self.0.cast(), layout);
        }
    }
}

/// Defines a public handle around a [`Share`].
macro_rules! counted_handle {
    ($(#[$doc:meta])* $Handle:ident, $Home:ty) => {
        $(#[$doc])*
        pub struct $Handle<T: ?Sized>(pub(crate) $crate::counted::Share<T, $Home>);

        impl<T: ?Sized> $Handle<T> {
            /// The number of strong handles to this value.
            pub fn strong_count(this: &Self) -> usize {
                this.0.counts().strong()
            }

            /// Whether two handles are to the same value, and not just to equal ones.
            pub fn ptr_eq(this: &Self, other: &Self) -> bool {
                this.0.is(&other.0)
            }

            /// The value to change, if this is its only handle, strong or weak.
            pub fn get_mut(this: &mut Self) -> Option<&mut T> {
                this.0.value_mut()
            }
        }

        impl<T> $Handle<T> {
            /// Gives up the handle, and returns the value if it was the last strong one.
            pub fn into_inner(this: Self) -> Option<T> {
                this.0.into_inner()
            }
        }

        impl<T: ?Sized> Clone for $Handle<T> {
            #[inline]
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        impl<T: ?Sized> std::ops::Deref for $Handle<T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                self.0.value()
            }
        }

        impl<T: std::panic::RefUnwindSafe + ?Sized> std::panic::UnwindSafe for $Handle<T> {}
        impl<T: std::panic::RefUnwindSafe + ?Sized> std::panic::RefUnwindSafe for $Handle<T> {}

        $crate::handle::forward_to_value!($Handle);
    };
}

pub(crate) use counted_handle;
