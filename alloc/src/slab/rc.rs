//! The handles that share their value, and their weak forms.

use std::alloc::Layout;
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;

use super::local::Local;
use super::raw::{self, Owned, Owner};
use super::shared::Shared;
use super::unsize::{Unsize, sealed::Sealed};
use crate::AllocError;
use crate::block::BlockSize;
use crate::counted::{Counted, Home, Share, WeakShare, counted_handle};
use crate::counts::{Counts, Word};
use crate::error::or_panic;
use crate::sync::AtomicWord;

/// A slot finds its slab by its address, so this stores nothing.
pub(crate) struct SlabHome<O, C>(PhantomData<(O, C)>);
pub(super) type LocalHome = SlabHome<Local, Cell<Word>>;
pub(super) type SharedHome = SlabHome<Shared, AtomicWord>;

impl<O: Owner, C: Counts> Home for SlabHome<O, C> {
    type Counts = C;

    #[inline(always)]
    unsafe fn free(&self, memory: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { raw::deallocate::<O>(memory, BlockSize::for_layout(layout), layout.size()) }
    }
}

type VacantSlot<T, O, C> = Owned<MaybeUninit<Counted<T, SlabHome<O, C>>>, O>;

#[inline(always)]
pub(super) fn share<T, O: Owner, C: Counts>(
    slot: VacantSlot<T, O, C>,
    init: impl FnOnce() -> T,
) -> Share<T, SlabHome<O, C>> {
    // SAFETY: the slot is vacant, and from an owner of the type that this home frees to.
    unsafe { Share::new(slot.into_raw().cast(), SlabHome(PhantomData), init) }
}

/// Adds to a [`counted_handle`] what only those of slabs have, and defines its weak form.
macro_rules! slab_handle {
    ($(#[$doc:meta])* $Weak:ident, $Handle:ident, $Home:ty, $Owner:ty) => {
        impl<T> $Handle<T> {
            /// Like [`SlabBox::compact`](crate::SlabBox::compact), if this is the value's only
            /// handle, strong or weak. Otherwise it does nothing.
            #[inline]
            pub fn compact(this: &mut Self) -> bool {
                // SAFETY: the slot was taken for this type, and nothing else points to it. The
                // counts and the home move with the value.
                this.0.is_unique() && unsafe { raw::compact::<_, $Owner>(this.0.memory_mut()) }
            }

            /// Returns the value if this is its only strong handle.
            ///
            /// # Errors
            /// If there are others, with the handle handed back.
            pub fn try_unwrap(this: Self) -> Result<T, Self> {
                this.0.try_unwrap().map_err(Self)
            }

            /// Returns the value if this is its only strong handle, and a clone of it if not.
            pub fn unwrap_or_clone(this: Self) -> T
            where
                T: Clone,
            {
                Self::try_unwrap(this).unwrap_or_else(|shared| T::clone(&shared))
            }

            /// The value to change. If it has other strong handles, they keep it and this one gets
            /// a clone in the same slab. If it has only weak ones, it moves and they lose it.
            ///
            /// # Panics
            /// Where [`try_make_mut`](Self::try_make_mut) would fail.
            #[track_caller]
            pub fn make_mut(this: &mut Self) -> &mut T
            where
                T: Clone,
            {
                or_panic(Self::try_make_mut(this))
            }

            /// Like [`make_mut`](Self::make_mut).
            ///
            /// # Errors
            /// If that needs a new block that cannot be had. The handle is then unchanged.
            pub fn try_make_mut(this: &mut Self) -> Result<&mut T, AllocError>
            where
                T: Clone,
            {
                if !this.0.is_unique() {
                    // SAFETY: the handle keeps its slot taken, and that was for this type.
                    let slot = unsafe { raw::vacant_beside::<_, $Owner>(this.0.memory()) }?;
                    // SAFETY: a handle whose value is taken is forgotten, and nothing between panics.
                    match unsafe { this.0.take_if_last() } {
                        Some(value) => {
                            std::mem::forget(std::mem::replace(this, Self(share(slot, || value))));
                        }
                        None => *this = Self(share(slot, || T::clone(this))),
                    }
                }
                Ok(this.0.value_mut().expect("the handle is unique"))
            }
        }

        impl<T: ?Sized> $Handle<T> {
            /// Makes a handle that does not keep the value alive.
            pub fn downgrade(this: &Self) -> $Weak<T> {
                $Weak(Some(this.0.downgrade()))
            }

            /// The number of weak handles to this value.
            pub fn weak_count(this: &Self) -> usize {
                this.0.counts().weak()
            }

            /// The value's address, which holds until the value is dropped or compacted.
            pub fn as_ptr(this: &Self) -> *const T {
                this.0.as_ptr()
            }

            /// Gives up the handle and keeps its count, until [`from_raw`](Self::from_raw) takes it
            /// back. The value stays valid meanwhile, even if the slab is dropped.
            #[must_use = "the value leaks unless the pointer goes to `from_raw`"]
            pub fn into_raw(this: Self) -> *const T {
                ManuallyDrop::new(this).0.as_ptr()
            }

            /// Takes back a pointer from [`into_raw`](Self::into_raw).
            ///
            /// # Safety
            /// `value` must be a pointer that this type's `into_raw` returned, not one made from a
            /// reference to the value, and each count can be taken back only once. A [`SlabRc`]
            /// must be taken back on the thread that it came from.
            pub unsafe fn from_raw(value: *const T) -> Self {
                // SAFETY: the caller's promise.
                Self(unsafe { Share::from_raw(value) })
            }

            /// Adds a count to a pointer from [`into_raw`](Self::into_raw).
            ///
            /// # Safety
            /// As for [`from_raw`](Self::from_raw), except that no count is taken back.
            pub unsafe fn increment_strong_count(value: *const T) {
                // SAFETY: the caller's promise.
                let handle = ManuallyDrop::new(unsafe { Self::from_raw(value) });
                std::mem::forget(Self::clone(&handle));
            }

            /// Drops a count of a pointer from [`into_raw`](Self::into_raw).
            ///
            /// # Safety
            /// As for [`from_raw`](Self::from_raw).
            pub unsafe fn decrement_strong_count(value: *const T) {
                // SAFETY: the caller's promise.
                drop(unsafe { Self::from_raw(value) });
            }
        }

        impl<T: ?Sized> Sealed for $Handle<T> {}

        impl<T: ?Sized> Unsize for $Handle<T> {
            type Value = T;
            type Of<U: ?Sized> = $Handle<U>;

            unsafe fn unsize<U: ?Sized>(
                self,
                _target: PhantomData<U>,
                coerce: fn(*const T) -> *const U,
            ) -> $Handle<U> {
                // SAFETY: the caller's promise.
                unsafe { $Handle::from_raw(coerce(Self::into_raw(self))) }
            }
        }

        $(#[$doc])*
        ///
        /// The value is dropped with its last strong handle. Its slot stays taken, and counts as a
        /// live object, until the weak handles are gone too.
        pub struct $Weak<T: ?Sized>(Option<WeakShare<T, $Home>>);

        impl<T: ?Sized> $Weak<T> {
            /// A handle to nothing, which never upgrades.
            pub const fn new() -> Self {
                Self(None)
            }

            /// A strong handle, unless the value has been dropped.
            pub fn upgrade(&self) -> Option<$Handle<T>> {
                self.0.as_ref()?.upgrade().map($Handle)
            }

            /// The number of strong handles to the value.
            pub fn strong_count(&self) -> usize {
                self.0.as_ref().map_or(0, |weak| weak.counts().strong())
            }

            /// The number of weak handles to the value, or zero if it has been dropped.
            pub fn weak_count(&self) -> usize {
                self.0.as_ref().map_or(0, |weak| weak.counts().weak())
            }

            /// Whether two handles are to the same value, or both to nothing.
            pub fn ptr_eq(&self, other: &Self) -> bool {
                self.0.as_ref().map(WeakShare::address) == other.0.as_ref().map(WeakShare::address)
            }
        }

        impl<T: ?Sized> Clone for $Weak<T> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        impl<T: ?Sized> Default for $Weak<T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T: ?Sized> fmt::Debug for $Weak<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("(Weak)")
            }
        }

        impl<T: RefUnwindSafe + ?Sized> UnwindSafe for $Weak<T> {}
        impl<T: RefUnwindSafe + ?Sized> RefUnwindSafe for $Weak<T> {}
    };
}

counted_handle! {
    /// Shares a value in an [`RcSlab`](crate::RcSlab), as an `Rc` does on the heap. It is one word
    /// and may outlive its slab.
    SlabRc, LocalHome
}

counted_handle! {
    /// Shares a value in an [`ArcSlab`](crate::ArcSlab) between threads, as an `Arc` does on the
    /// heap. It is one word and may outlive its slab.
    SlabArc, SharedHome
}

slab_handle! {
    /// The weak form of a [`SlabRc`], as `std::rc::Weak` is of an `Rc`.
    SlabWeak, SlabRc, LocalHome, Local
}

slab_handle! {
    /// The weak form of a [`SlabArc`], as `std::sync::Weak` is of an `Arc`.
    SyncSlabWeak, SlabArc, SharedHome, Shared
}

// SAFETY: as for `Arc`: the counts are atomic, and any thread with a handle may read or drop the
// value.
unsafe impl<T: Send + Sync + ?Sized> Send for SlabArc<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync + ?Sized> Sync for SlabArc<T> {}
// SAFETY: a weak handle can do no more than the strong one that it upgrades to.
unsafe impl<T: Send + Sync + ?Sized> Send for SyncSlabWeak<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync + ?Sized> Sync for SyncSlabWeak<T> {}
