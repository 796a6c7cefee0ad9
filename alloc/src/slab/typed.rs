//! The four typed slabs: unique or counted handles, for one thread or for many.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;

use super::boxed::{SlabBox, SyncSlabBox};
use super::local::Local;
use super::raw::{Owned, Owner, RawSlab};
use super::rc::{LocalHome, SharedHome, SlabArc, SlabRc, share};
use super::shared::Shared;
use super::supply::Supply;
use crate::block::Geometry;
use crate::context::Meter;
use crate::counted::Counted;
use crate::error::or_panic;
use crate::{AllocError, Context};

/// Releases the blocks that a batch reserved and did not use, even during a panic.
struct BatchReservation<'a>(&'a Supply);

impl Drop for BatchReservation<'_> {
    fn drop(&mut self) {
        self.0.release_surplus();
    }
}

type Vacant<T, O> = Owned<MaybeUninit<T>, O>;

/// Defines a slab whose slots hold a `$Slot`. `$fill` makes a handle of a vacant slot.
macro_rules! typed_slab {
    ($(#[$doc:meta])* $Slab:ident, $Handle:ident, $Owner:ty, $Slot:ty, $fill:expr) => {
        $(#[$doc])*
        pub struct $Slab<T> {
            pub(super) raw: RawSlab<$Owner>,
            /// A slab neither owns nor can reach the values in it.
            makes: PhantomData<fn() -> T>,
        }

        impl<T> $Slab<T> {
            /// Creates a slab that is the root of its own context tree. It takes no block yet.
            pub fn new() -> Self {
                Self::attach(None, type_name::<T>())
            }

            /// Creates a slab whose context is a child of `parent`.
            pub fn new_in(parent: &Context, name: &str) -> Self {
                Self::attach(Some(parent), name)
            }

            fn attach(parent: Option<&Context>, name: &str) -> Self {
                let raw = RawSlab::new(Geometry::of::<$Slot>(), size_of::<T>(), parent, name);
                Self { raw, makes: PhantomData }
            }

            #[inline(always)]
            fn vacant(&self) -> Result<Vacant<$Slot, $Owner>, AllocError> {
                // SAFETY: `attach` gave the owner this geometry.
                unsafe { Owned::vacant(self.raw.owner()) }
            }

            /// Moves `value` into the slab.
            ///
            /// # Panics
            /// Where [`try_alloc`](Self::try_alloc) would fail. So do the other methods that have a
            /// `try_` twin.
            #[inline(always)]
            #[track_caller]
            pub fn alloc(&self, value: T) -> $Handle<T> {
                $Handle($fill(or_panic(self.vacant()), || value))
            }

            /// Moves `value` into the slab.
            ///
            /// # Errors
            /// If a new block is needed and a limit or the system refuses it. `value` is dropped;
            /// [`try_alloc_or_return`](Self::try_alloc_or_return) hands it back.
            #[inline(always)]
            pub fn try_alloc(&self, value: T) -> Result<$Handle<T>, AllocError> {
                Ok($Handle($fill(self.vacant()?, || value)))
            }

            /// Like [`try_alloc`](Self::try_alloc), for a caller that will evict and try again.
            ///
            /// # Errors
            /// As for `try_alloc`, with `value` handed back.
            #[inline(always)]
            pub fn try_alloc_or_return(&self, value: T) -> Result<$Handle<T>, (T, AllocError)> {
                match self.vacant() {
                    Ok(slot) => Ok($Handle($fill(slot, || value))),
                    Err(error) => Err((value, error)),
                }
            }

            /// Moves `value` into the slab and pins it there, out of reach of compaction.
            #[inline]
            #[track_caller]
            pub fn pin(&self, value: T) -> Pin<$Handle<T>> {
                or_panic(self.try_pin(value))
            }

            /// Like [`pin`](Self::pin).
            ///
            /// # Errors
            /// As for [`try_alloc`](Self::try_alloc).
            #[inline]
            pub fn try_pin(&self, value: T) -> Result<Pin<$Handle<T>>, AllocError> {
                // SAFETY: moving a value takes a handle that is not pinned, and there is none. A
                // slot is reused only after its value is dropped.
                self.try_alloc(value).map(|handle| unsafe { Pin::new_unchecked(handle) })
            }

            /// Takes a slot and then calls `init`, which lets the optimiser build the value in
            /// place. `init` may use the slab, and if it panics the slot is freed.
            #[inline(always)]
            #[track_caller]
            pub fn alloc_with(&self, init: impl FnOnce() -> T) -> $Handle<T> {
                $Handle($fill(or_panic(self.vacant()), init))
            }

            /// Like [`alloc_with`](Self::alloc_with).
            ///
            /// # Errors
            /// As for [`try_alloc`](Self::try_alloc). `init` is then not called.
            #[inline(always)]
            pub fn try_alloc_with(&self, init: impl FnOnce() -> T) -> Result<$Handle<T>, AllocError> {
                Ok($Handle($fill(self.vacant()?, init)))
            }

            /// Allocates `init(0)` to `init(count - 1)`, getting the blocks for all of them first.
            #[track_caller]
            pub fn alloc_batch(&self, count: usize, init: impl FnMut(usize) -> T) -> Vec<$Handle<T>> {
                or_panic(self.try_alloc_batch(count, init))
            }

            /// Like [`alloc_batch`](Self::alloc_batch): all the values or none.
            ///
            /// # Errors
            /// If there is no room for the whole batch. That is found before `init` is called,
            /// unless something else takes the room meanwhile.
            pub fn try_alloc_batch(
                &self,
                count: usize,
                mut init: impl FnMut(usize) -> T,
            ) -> Result<Vec<$Handle<T>>, AllocError> {
                let bytes = count.checked_mul(size_of::<$Handle<T>>()).ok_or(AllocError::TooLarge)?;
                let _reservation = BatchReservation(self.raw.owner().supply());
                let mut batch = Vec::new();
                batch.try_reserve_exact(count).map_err(|_| AllocError::OutOfMemory { bytes })?;
                self.raw.reserve(count, false)?;
                for index in 0..count {
                    batch.push(self.try_alloc_with(|| init(index))?);
                }
                Ok(batch)
            }

            /// Gets the blocks for `additional` more objects, and keeps them until
            /// [`trim`](Self::trim).
            #[track_caller]
            pub fn reserve(&self, additional: usize) {
                or_panic(self.try_reserve(additional));
            }

            /// Like [`reserve`](Self::reserve).
            ///
            /// # Errors
            /// If not all the blocks can be had. None is then kept.
            pub fn try_reserve(&self, additional: usize) -> Result<(), AllocError> {
                self.raw.reserve(additional, true)
            }

            /// Gives every empty block back to the system now, and ends any reservation.
            ///
            /// A slab shrinks by itself while it is in use. Call this when it goes idle.
            pub fn trim(&self) {
                self.raw.owner().trim();
            }

            /// The number of live objects.
            pub fn len(&self) -> usize {
                self.raw.owner().usage().live_objects
            }

            /// The sizes of the live objects, summed. Unlike the context's total, it falls with
            /// every free, so it is the figure to evict by.
            ///
            /// This takes no lock. While other threads use the slab, it may be off by the batches
            /// of slots that they are moving.
            #[inline]
            pub fn live_bytes(&self) -> usize {
                self.raw.owner().live() * size_of::<T>()
            }

            /// Whether there are no live objects.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The slab's own context, for its usage and its limit.
            pub fn context(&self) -> &Context {
                self.raw.context()
            }
        }

        /// Shares the slab: clones allocate from the same blocks, and have one context.
        impl<T> Clone for $Slab<T> {
            fn clone(&self) -> Self {
                Self { raw: self.raw.clone(), makes: PhantomData }
            }
        }

        impl<T> Default for $Slab<T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T> fmt::Debug for $Slab<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($Slab)).field(self.context()).finish()
            }
        }

        // A slab is whole whenever its caller's code runs.
        impl<T> UnwindSafe for $Slab<T> {}
        impl<T> RefUnwindSafe for $Slab<T> {}
    };
}

/// Adds uninitialised slots to a slab of unique handles.
macro_rules! uninit_slots {
    ($Slab:ident, $Handle:ident) => {
        impl<T> $Slab<T> {
            /// Takes a slot to fill later, or to fill in place with a value too large for the stack.
            #[inline]
            #[track_caller]
            pub fn alloc_uninit(&self) -> $Handle<MaybeUninit<T>> {
                or_panic(self.try_alloc_uninit())
            }

            /// Like [`alloc_uninit`](Self::alloc_uninit).
            ///
            /// # Errors
            /// As for [`try_alloc`](Self::try_alloc).
            #[inline]
            pub fn try_alloc_uninit(&self) -> Result<$Handle<MaybeUninit<T>>, AllocError> {
                self.vacant().map($Handle)
            }
        }
    };
}

typed_slab! {
    /// A pool of `T` for one thread, with stable addresses and no header on an object.
    ///
    /// Dropping the slab before its handles is safe: its memory goes with the last of them.
    ///
    /// Making a slab calls the global allocator, so a `GlobalAlloc` must not make one for itself.
    ///
    /// ```
    /// let slab = slabfit_alloc::Slab::<[u64; 34]>::new();
    /// let mut item = slab.alloc([0; 34]);
    /// item[0] = 7;
    /// drop(slab);
    /// assert_eq!(item[0], 7);
    /// ```
    Slab, SlabBox, Local, T, Owned::fill
}

typed_slab! {
    /// A [`Slab`] that threads can share. Any thread may allocate, and any may drop a handle.
    ///
    /// ```
    /// let slab = slabfit_alloc::SyncSlab::new();
    /// let item = std::thread::scope(|scope| scope.spawn(|| slab.alloc(7)).join().unwrap());
    /// std::thread::spawn(move || assert_eq!(*item, 7)).join().unwrap();
    /// assert!(slab.is_empty());
    /// ```
    SyncSlab, SyncSlabBox, Shared, T, Owned::fill
}

typed_slab! {
    /// A [`Slab`] of reference-counted values, for entries that must outlive their invalidation
    /// while in use. The count adds a word to each slot.
    ///
    /// ```
    /// use std::collections::HashMap;
    ///
    /// let slab = slabfit_alloc::RcSlab::new();
    /// let mut cache = HashMap::from([(1259, slab.alloc("pg_class"))]);
    /// let pinned = cache[&1259].clone();
    /// cache.clear();
    /// assert_eq!(*pinned, "pg_class");
    /// ```
    RcSlab, SlabRc, Local, Counted<T, LocalHome>, share
}

typed_slab! {
    /// An [`RcSlab`] that threads can share, with atomic counts.
    ArcSlab, SlabArc, Shared, Counted<T, SharedHome>, share
}

uninit_slots!(Slab, SlabBox);
uninit_slots!(SyncSlab, SyncSlabBox);
