//! The handles that own their value alone.

use std::borrow::BorrowMut;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{self, Poll};

use super::local::Local;
use super::raw::Owned;
use super::shared::Shared;
use super::unsize::{Unsize, sealed::Sealed};
use crate::AllocError;
use crate::error::or_panic;
use crate::handle::forward_to_value;

macro_rules! box_handle {
    ($(#[$doc:meta])* $Handle:ident, $Owner:ty) => {
        $(#[$doc])*
        #[repr(transparent)]
        pub struct $Handle<T: ?Sized>(pub(super) Owned<T, $Owner>);

        impl<T> $Handle<T> {
            /// Moves the value out and frees its slot.
            pub fn into_inner(this: Self) -> T {
                this.0.into_inner()
            }

            /// Moves the value into a fuller block of its slab, if that helps its own block to
            /// drain, and returns whether it moved. This needs no memory and cannot fail.
            ///
            /// After a cache shrinks, call it once on each handle, in any order, and then
            /// [`trim`](crate::Slab::trim). Raw pointers to a value that moved are no longer valid.
            /// A pinned handle cannot be passed here, so its value never moves.
            #[inline]
            pub fn compact(this: &mut Self) -> bool {
                this.0.compact()
            }

            /// Clones the value into the same slab.
            ///
            /// # Errors
            /// If a new block is needed and cannot be had.
            pub fn try_clone(this: &Self) -> Result<Self, AllocError>
            where
                T: Clone,
            {
                Ok(Self(this.0.vacant_sibling()?.fill(|| T::clone(this))))
            }
        }

        impl<T: ?Sized> $Handle<T> {
            /// Pins the value where it is.
            pub fn into_pin(this: Self) -> Pin<Self> {
                // SAFETY: moving a value takes the handle unpinned, and a slot is reused only after
                // its value is dropped.
                unsafe { Pin::new_unchecked(this) }
            }

            /// Gives up the handle without freeing anything. The value stays valid until
            /// [`from_raw`](Self::from_raw) takes it back, even if the slab is dropped.
            #[must_use = "the value leaks unless the pointer goes to `from_raw`"]
            pub fn into_raw(this: Self) -> NonNull<T> {
                this.0.into_raw()
            }

            /// Takes back a pointer from [`into_raw`](Self::into_raw).
            ///
            /// # Safety
            /// `value` must be the pointer that this type's `into_raw` returned, not one made from
            /// a reference to the value, and it can be taken back only once. A [`SlabBox`] must be
            /// taken back on the thread that it came from.
            pub unsafe fn from_raw(value: NonNull<T>) -> Self {
                // SAFETY: the caller's promise.
                Self(unsafe { Owned::from_raw(value) })
            }
        }

        impl<T> $Handle<MaybeUninit<T>> {
            /// Fills the slot. This cannot fail, so it suits the last step of an update.
            #[inline]
            pub fn write(this: Self, value: T) -> $Handle<T> {
                $Handle(this.0.fill(|| value))
            }

            /// Declares the slot filled.
            ///
            /// # Safety
            /// It must hold a valid `T`.
            #[inline]
            pub unsafe fn assume_init(self) -> $Handle<T> {
                // SAFETY: the caller's promise, and the two types have one layout.
                $Handle(unsafe { Owned::from_raw(self.0.into_raw().cast()) })
            }
        }

        /// Clones into the same slab, and panics where [`try_clone`](Self::try_clone) would fail.
        impl<T: Clone> Clone for $Handle<T> {
            #[track_caller]
            fn clone(&self) -> Self {
                or_panic(Self::try_clone(self))
            }

            fn clone_from(&mut self, source: &Self) {
                T::clone_from(self, source);
            }
        }

        impl<T: ?Sized> Deref for $Handle<T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                // SAFETY: the handle owns a valid value.
                unsafe { self.0.as_ptr().as_ref() }
            }
        }

        impl<T: ?Sized> DerefMut for $Handle<T> {
            #[inline]
            fn deref_mut(&mut self) -> &mut T {
                // SAFETY: the handle is the only owner of a valid value.
                unsafe { self.0.as_ptr().as_mut() }
            }
        }

        impl<T: ?Sized> AsMut<T> for $Handle<T> {
            fn as_mut(&mut self) -> &mut T {
                self
            }
        }

        impl<T: ?Sized> BorrowMut<T> for $Handle<T> {
            fn borrow_mut(&mut self) -> &mut T {
                self
            }
        }

        impl<T: Iterator + ?Sized> Iterator for $Handle<T> {
            type Item = T::Item;

            fn next(&mut self) -> Option<T::Item> {
                T::next(self)
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                T::size_hint(self)
            }
        }

        impl<T: Future + Unpin + ?Sized> Future for $Handle<T> {
            type Output = T::Output;

            fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<T::Output> {
                T::poll(Pin::new(self.get_mut()), task)
            }
        }

        impl<T: UnwindSafe + ?Sized> UnwindSafe for $Handle<T> {}
        impl<T: RefUnwindSafe + ?Sized> RefUnwindSafe for $Handle<T> {}

        impl<T: ?Sized> Sealed for $Handle<T> {}

        impl<T: ?Sized> Unsize for $Handle<T> {
            type Value = T;
            type Of<U: ?Sized> = $Handle<U>;

            unsafe fn unsize<U: ?Sized>(
                self,
                _target: PhantomData<U>,
                coerce: fn(*const T) -> *const U,
            ) -> $Handle<U> {
                let value = coerce(Self::into_raw(self).as_ptr());
                // SAFETY: the caller's promise.
                unsafe { $Handle::from_raw(NonNull::new_unchecked(value.cast_mut())) }
            }
        }

        forward_to_value!($Handle);
    };
}

box_handle! {
    /// Owns a value in a [`Slab`](crate::Slab), as a `Box` owns one on the heap.
    ///
    /// For a sized value it is one word, as is an `Option` of it; [`unsize!`](crate::unsize) makes
    /// a `dyn Trait` handle of it. It has no lifetime and may outlive its slab. It
    /// stays on its thread; [`SyncSlabBox`] does not have to.
    SlabBox, Local
}

box_handle! {
    /// Owns a value in a [`SyncSlab`](crate::SyncSlab). Like a `Box`, it is `Send` or `Sync` if
    /// the value is, and any thread may drop it.
    SyncSlabBox, Shared
}

// SAFETY: the handle owns its value alone, and `Shared` takes slots back on any thread.
unsafe impl<T: Send + ?Sized> Send for SyncSlabBox<T> {}
// SAFETY: a shared handle gives out only `&T`, and clones through the thread-safe `Shared`.
unsafe impl<T: Sync + ?Sized> Sync for SyncSlabBox<T> {}
