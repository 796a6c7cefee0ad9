//! Who keeps what alive.
//!
//! An [`Owner`] lives in an `Arc` with one strong count, which the slab and all its handles share.
//! Whoever finds the heap finished (closed, and with no block left) drops that count. So handles
//! need no lifetime and no count of their own, and a forgotten handle only leaks.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use super::heap::Heap;
use crate::block::{Block, Geometry};
use crate::context::Meter;
use crate::{AllocError, Context, ContextKind, poison};

/// A heap, with whatever makes it fast and safe for its threads.
///
/// Functions that may free the owner take a pointer, since a reference must outlast the call.
pub(crate) trait Owner: Meter + Sized + 'static {
    fn new(heap: Heap) -> Self;

    /// # Safety
    /// `geometry` must be the heap's own, and the slab must not have been dropped.
    unsafe fn take(&self, geometry: Geometry) -> Result<NonNull<u8>, AllocError>;

    /// Like `take`, whether or not the slab has been dropped.
    ///
    /// # Safety
    /// `geometry` must be the heap's own.
    unsafe fn take_for_handle(&self, geometry: Geometry) -> Result<NonNull<u8>, AllocError>;

    /// # Safety
    /// `slot` must come from `take` on an owner of this type and geometry, and be out of use.
    unsafe fn put(slot: NonNull<u8>, geometry: Geometry);

    /// See [`Heap::reserve`].
    fn reserve(&self, additional: usize, keep: bool) -> Result<(), AllocError>;

    fn trim(&self);

    /// # Safety
    /// Only the slab may call this, once, as its last use of the owner.
    unsafe fn close(this: NonNull<Self>);
}

/// An untyped slab. It is neither `Send` nor `Sync` unless the owner's module says so.
pub(crate) struct RawSlab<O: Owner> {
    owner: NonNull<O>,
    context: Context,
}

impl<O: Owner> RawSlab<O> {
    pub(super) fn new(
        geometry: Geometry,
        object_bytes: usize,
        parent: Option<&Context>,
        name: &str,
    ) -> Self {
        let mut context = None;
        let owner = Arc::new_cyclic(|weak: &Weak<O>| {
            let meter: Weak<dyn Meter> = weak.clone();
            let own = context.insert(Context::attach(parent, name, ContextKind::Slab, Some(meter)));
            O::new(Heap::new(geometry, object_bytes, non_null(weak.as_ptr()).cast(), own.clone()))
        });
        let context = context.expect("`new_cyclic` calls its closure");
        Self { owner: non_null(Arc::into_raw(owner)), context }
    }

    #[inline(always)]
    pub(super) fn owner(&self) -> &O {
        // SAFETY: the owner lives at least until `drop` closes it.
        unsafe { self.owner.as_ref() }
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }
}

impl<O: Owner> Drop for RawSlab<O> {
    fn drop(&mut self) {
        // SAFETY: this is the slab, and its last use of the owner.
        unsafe { O::close(self.owner) }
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
pub(super) unsafe fn deallocate<O: Owner>(slot: NonNull<u8>, geometry: Geometry, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        poison::freed(slot, len);
        O::put(slot, geometry);
    }
}

/// A `T` in a slot, both owned. Like `Box`, it is covariant: subtypes have one layout.
pub(crate) struct Owned<T, O: Owner> {
    value: NonNull<T>,
    owns: PhantomData<(T, fn() -> O)>,
}

impl<T, O: Owner> Owned<MaybeUninit<T>, O> {
    /// # Safety
    /// `owner` must have the geometry of `T`, and its slab must not have been dropped.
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

impl<T, O: Owner> Owned<T, O> {
    /// # Safety
    /// `value` must come from `into_raw` for a type with the layout of `T`, and be a valid `T`.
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

    /// Takes another slot from the same slab, even if that has been dropped.
    pub(super) fn vacant_sibling(&self) -> Result<Owned<MaybeUninit<T>, O>, AllocError> {
        // SAFETY: our slot keeps its block and its owner alive, and they have `T`'s geometry.
        unsafe {
            let geometry = Geometry::of::<T>();
            let owner = Block::containing(self.value.cast(), geometry.block_size).owner::<O>();
            let slot = owner.as_ref().take_for_handle(geometry)?;
            poison::allocated(slot, size_of::<T>());
            Ok(Owned::from_raw(slot.cast()))
        }
    }

    pub(super) fn into_inner(self) -> T {
        let value = self.into_raw();
        let _slot = FreeOnDrop::<T, O>(value, PhantomData);
        // SAFETY: the value is valid, and is not dropped in the slot.
        unsafe { value.read() }
    }
}

impl<T, O: Owner> Drop for Owned<T, O> {
    #[inline(always)]
    fn drop(&mut self) {
        let _slot = FreeOnDrop::<T, O>(self.value, PhantomData);
        // SAFETY: we own the value. Its slot stays taken meanwhile, so the destructor may use or
        // drop the slab.
        unsafe { self.value.drop_in_place() }
    }
}

/// Frees a slot whose value is gone, even during a panic.
struct FreeOnDrop<T, O: Owner>(NonNull<T>, PhantomData<O>);

impl<T, O: Owner> Drop for FreeOnDrop<T, O> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: only an `Owned` that is ending makes one of these, of its own slot.
        unsafe { deallocate::<O>(self.0.cast(), Geometry::of::<T>(), size_of::<T>()) }
    }
}
