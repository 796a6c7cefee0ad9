//! A slab as an `Allocator`, for the nodes of a list or a tree.

use std::alloc::Layout;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError as Refused, Allocator};

use super::raw::{self, Owner};
use super::{ByteSlab, Slab, SyncSlab};
use crate::allocator::{dangling, exactly, with_own_provenance};
use crate::block::Geometry;

/// An owner, with what is constant for a typed slab.
struct Nodes<'a, O> {
    owner: &'a O,
    /// The owner's own.
    geometry: Geometry,
    object_bytes: usize,
}

impl<O: Owner> Nodes<'_, O> {
    #[inline(always)]
    fn fits(&self, layout: Layout) -> bool {
        layout.size() <= self.object_bytes && self.geometry.stride.is_multiple_of(layout.align())
    }

    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        if layout.size() == 0 {
            return exactly(Ok(dangling(layout)), layout);
        }
        if !self.fits(layout) {
            return Err(Refused);
        }
        // SAFETY: the geometry is the owner's own.
        exactly(unsafe { raw::allocate(self.owner, self.geometry, self.object_bytes) }, layout)
    }

    /// # Safety
    /// `memory` must come from `allocate(layout)` and be out of use.
    #[inline(always)]
    unsafe fn deallocate(&self, memory: NonNull<u8>, layout: Layout) {
        if layout.size() > 0 {
            let slot = with_own_provenance(memory);
            // SAFETY: the caller's promise.
            unsafe { raw::deallocate::<O>(slot, self.geometry.block_size, self.object_bytes) }
        }
    }

    /// # Safety
    /// `memory` must come from `allocate(old)`. On success it is no longer valid.
    #[inline]
    unsafe fn resize(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        if old.size() == 0 || new.size() == 0 {
            let moved = self.allocate(new)?;
            // SAFETY: the caller's promise, and there is nothing to copy.
            unsafe { self.deallocate(memory, old) };
            Ok(moved)
        } else if self.fits(new) {
            exactly(Ok(with_own_provenance(memory)), new)
        } else {
            Err(Refused)
        }
    }
}

macro_rules! node_allocator {
    ([$($T:ident)?] $Slab:ty, |$slab:ident| $geometry:expr, $object_bytes:expr) => {
        impl<$($T)?> $Slab {
            #[inline(always)]
            fn nodes(&self) -> Nodes<'_, impl Owner> {
                let $slab = self;
                Nodes { owner: $slab.raw.owner(), geometry: $geometry, object_bytes: $object_bytes }
            }
        }

        /// Gives a slot to any request that is no larger and no more aligned than one, and refuses
        /// the rest. It suits boxes and the nodes of linked structures, and not growing arrays.
        // SAFETY: a slot stays valid until it is freed, even after the slab, and clones share all
        // their state.
        unsafe impl<$($T)?> Allocator for $Slab {
            #[inline(always)]
            fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
                self.nodes().allocate(layout)
            }

            #[inline(always)]
            unsafe fn deallocate(&self, memory: NonNull<u8>, layout: Layout) {
                // SAFETY: the caller's promise.
                unsafe { self.nodes().deallocate(memory, layout) }
            }

            unsafe fn grow(
                &self,
                memory: NonNull<u8>,
                old: Layout,
                new: Layout,
            ) -> Result<NonNull<[u8]>, Refused> {
                // SAFETY: the caller's promise.
                unsafe { self.nodes().resize(memory, old, new) }
            }

            unsafe fn shrink(
                &self,
                memory: NonNull<u8>,
                old: Layout,
                new: Layout,
            ) -> Result<NonNull<[u8]>, Refused> {
                // SAFETY: the caller's promise.
                unsafe { self.nodes().resize(memory, old, new) }
            }
        }
    };
}

node_allocator!([T] Slab<T>, |slab| Geometry::of::<T>(), size_of::<T>());
node_allocator!([T] SyncSlab<T>, |slab| Geometry::of::<T>(), size_of::<T>());
node_allocator!([] ByteSlab, |slab| slab.raw.owner().supply().geometry, slab.layout().size());
