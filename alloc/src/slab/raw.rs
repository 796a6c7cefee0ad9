//! Who keeps what alive.
//!
//! An [`Owner`] lives in an `Arc` with one strong count, which the slab and all its handles share.
//! The last clone of the slab closes the heap.
//! Whoever finds the heap finished (closed, and with no block left) drops that count. So handles
//! need no lifetime and no count of their own, and a forgotten handle only leaks.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use super::heap::Heap;
use super::supply::Supply;
use crate::block::{Block, BlockSize, Geometry};
use crate::context::Meter;
use crate::{AllocError, Context, ContextKind, poison};

/// A heap, with whatever makes it fast and safe for its threads.
///
/// Functions that may free the owner take a pointer, since a reference must outlast the call.
pub(crate) trait Owner: Meter + Sized + 'static {
    fn new(heap: Heap) -> Self;

    fn supply(&self) -> &Supply;

    /// The number of objects, read without a lock.
    fn live(&self) -> usize;

    /// Takes a slot, whether or not the slab has been dropped.
    ///
    /// # Safety
    /// `geometry` must be the heap's own.
    unsafe fn take(&self, geometry: Geometry) -> Result<NonNull<u8>, AllocError>;

    /// # Safety
    /// `slot` must come from `take` on an owner of this type and block size, and be out of use.
    unsafe fn put(slot: NonNull<u8>, size: BlockSize);

    /// # Safety
    /// As for [`Heap::relocate`], on the heap of an owner of this type and geometry.
    unsafe fn relocate(slot: NonNull<u8>, geometry: Geometry, len: usize) -> Option<NonNull<u8>>;

    /// See [`Heap::reserve`].
    fn reserve(&self, additional: usize, keep: bool) -> Result<(), AllocError>;

    fn trim(&self);

    /// # Safety
    /// Only the last clone of the slab may call this, once, as its last use of the owner.
    unsafe fn close(this: NonNull<Self>);
}

/// An untyped slab. It is neither `Send` nor `Sync` unless the owner's module says so.
pub(crate) struct RawSlab<O: Owner> {
    /// The same as in `closer`, one load nearer.
    owner: NonNull<O>,
    closer: Arc<CloseOnDrop<O>>,
}

struct CloseOnDrop<O: Owner>(NonNull<O>);

impl<O: Owner> RawSlab<O> {
    pub(super) fn new(
        geometry: Geometry,
        object_bytes: usize,
        parent: Option<&Context>,
        name: &str,
    ) -> Self {
        let owner = Arc::new_cyclic(|weak: &Weak<O>| {
            let meter: Weak<dyn Meter> = weak.clone();
            let context = Context::attach(parent, name, ContextKind::Slab, Some(meter));
            let supply = Supply::new(geometry, non_null(weak.as_ptr()).cast(), context);
            O::new(Heap::new(supply, object_bytes))
        });
        let owner = non_null(Arc::into_raw(owner));
        Self { owner, closer: Arc::new(CloseOnDrop(owner)) }
    }

    #[inline(always)]
    pub(super) fn owner(&self) -> &O {
        // SAFETY: the owner lives at least until `closer` closes it.
        unsafe { self.owner.as_ref() }
    }

    pub(super) fn context(&self) -> &Context {
        &self.owner().supply().context
    }

    /// See [`Heap::reserve`].
    pub(super) fn reserve(&self, additional: usize, keep: bool) -> Result<(), AllocError> {
        self.context().retry_with_room(|| self.owner().reserve(additional, keep))
    }
}

impl<O: Owner> Clone for RawSlab<O> {
    fn clone(&self) -> Self {
        Self { owner: self.owner, closer: self.closer.clone() }
    }
}

impl<O: Owner> Drop for CloseOnDrop<O> {
    fn drop(&mut self) {
        // SAFETY: the last clone of the slab is gone.
        unsafe { O::close(self.0) }
    }
}

fn non_null<T>(in_arc: *const T) -> NonNull<T> {
    NonNull::new(in_arc.cast_mut()).expect("an `Arc` is never at null")
}

/// Takes a slot for an object of `len` bytes.
///
/// # Safety
/// As for [`Owner::take`].
#[inline(always)]
pub(super) unsafe fn allocate<O: Owner>(
    owner: &O,
    geometry: Geometry,
    len: usize,
) -> Result<NonNull<u8>, AllocError> {
    // SAFETY: the caller's promise.
    let slot = unsafe { owner.take(geometry) }?;
    poison::allocated(slot, len);
    Ok(slot)
}

/// Frees what [`allocate`] returned.
///
/// # Safety
/// As for [`Owner::put`], and `len` must be as it was allocated.
#[inline(always)]
pub(super) unsafe fn deallocate<O: Owner>(slot: NonNull<u8>, size: BlockSize, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        poison::freed(slot, len);
        O::put(slot, size);
    }
}

/// Takes another slot from the slab that `slot` is in, even if that has been dropped.
///
/// # Safety
/// `slot` must be taken, from an owner of this type with the geometry of `T`.
pub(super) unsafe fn vacant_beside<T, O: Owner>(
    slot: NonNull<T>,
) -> Result<Owned<MaybeUninit<T>, O>, AllocError> {
    // SAFETY: the slot keeps its block and its owner alive.
    unsafe {
        let block = Block::containing(slot.cast(), Geometry::of::<T>().block_size);
        Owned::vacant(block.owner::<O>().as_ref())
    }
}

/// Moves a value to a fuller block if that helps its own to drain, and says whether it did.
///
/// # Safety
/// As for [`vacant_beside`], and nothing else may point into the slot.
#[inline(always)]
pub(super) unsafe fn compact<T, O: Owner>(slot: &mut NonNull<T>) -> bool {
    // SAFETY: the caller's promise.
    let moved = unsafe { O::relocate(slot.cast(), Geometry::of::<T>(), size_of::<T>()) };
    if let Some(moved) = moved {
        *slot = moved.cast();
    }
    moved.is_some()
}

/// A `T` in a slot, both owned. Like `Box`, it is covariant: subtypes have one layout.
pub(crate) struct Owned<T: ?Sized, O: Owner> {
    value: NonNull<T>,
    owns: PhantomData<(fn() -> O, T)>,
}

impl<T, O: Owner> Owned<MaybeUninit<T>, O> {
    /// # Safety
    /// `owner` must have the geometry of `T`.
    #[inline(always)]
    pub(super) unsafe fn vacant(owner: &O) -> Result<Self, AllocError> {
        // SAFETY: the caller's promise, and any bytes are a valid `MaybeUninit`.
        unsafe { Ok(Self::from_raw(allocate(owner, Geometry::of::<T>(), size_of::<T>())?.cast())) }
    }

    /// Frees the slot if `init` panics.
    #[inline(always)]
    pub(super) fn fill(self, init: impl FnOnce() -> T) -> Owned<T, O> {
        // SAFETY: the slot is ours and fits a `T`, which it holds after the write.
        unsafe {
            self.value.cast::<T>().write(init());
            Owned::from_raw(self.into_raw().cast())
        }
    }
}

impl<T: ?Sized, O: Owner> Owned<T, O> {
    /// # Safety
    /// `value` must come from `into_raw` for a value of the same layout, and be a valid `T`.
    #[inline(always)]
    pub(super) unsafe fn from_raw(value: NonNull<T>) -> Self {
        Self { value, owns: PhantomData }
    }

    #[inline(always)]
    pub(super) fn into_raw(self) -> NonNull<T> {
        ManuallyDrop::new(self).value
    }

    #[inline(always)]
    pub(super) fn as_ptr(&self) -> NonNull<T> {
        self.value
    }
}

impl<T, O: Owner> Owned<T, O> {
    pub(super) fn vacant_sibling(&self) -> Result<Owned<MaybeUninit<T>, O>, AllocError> {
        // SAFETY: we own the slot, which was taken for a `T`.
        unsafe { vacant_beside(self.value) }
    }

    #[inline(always)]
    pub(super) fn compact(&mut self) -> bool {
        // SAFETY: we own the slot, and the borrow rules out references into it.
        unsafe { compact::<T, O>(&mut self.value) }
    }

    pub(super) fn into_inner(self) -> T {
        let value = self.into_raw();
        let _slot = FreeOnDrop::<T, O>(value, PhantomData);
        // SAFETY: the value is valid, and is not dropped in the slot.
        unsafe { value.read() }
    }
}

impl<T: ?Sized, O: Owner> Drop for Owned<T, O> {
    #[inline(always)]
    fn drop(&mut self) {
        let _slot = FreeOnDrop::<T, O>(self.value, PhantomData);
        // SAFETY: we own the value. Its slot stays taken meanwhile, so the destructor may use or
        // drop the slab.
        unsafe { self.value.drop_in_place() }
    }
}

/// Frees a slot whose value has been dropped or moved out, even during a panic.
///
/// It holds no layout, so that its destructor has a constant for a sized type even if not inlined.
struct FreeOnDrop<T: ?Sized, O: Owner>(NonNull<T>, PhantomData<O>);

impl<T: ?Sized, O: Owner> Drop for FreeOnDrop<T, O> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: only an `Owned` that is ending makes one of these, of its own slot. What is left
        // of its value is a valid `ManuallyDrop`.
        unsafe {
            let layout = Layout::for_value(&*(self.0.as_ptr() as *const ManuallyDrop<T>));
            deallocate::<O>(self.0.cast(), BlockSize::for_layout(layout), layout.size());
        }
    }
}
