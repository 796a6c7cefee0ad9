//! Where descriptors live: a slab, or for comparison the power-of-two allocator.

use std::ops::Deref;

use slabfit_alloc::{AllocError, Context, Pow2, Pow2Rc, RcSlab, SlabRc};

/// An allocator of descriptors. Code that wants only the slab can use `RcSlab` and drop this trait.
pub trait Store<D> {
    /// A reference that keeps a descriptor alive, whatever happens to the cache.
    type Pin: Deref<Target = D> + Clone;

    /// Creates the store below `parent`.
    fn new_in(parent: &Context, name: &str) -> Self;

    /// Builds a descriptor in place.
    fn try_store(&self, build: impl FnOnce() -> D) -> Result<Self::Pin, AllocError>;

    /// How many references there are, this one included.
    fn pin_count(pin: &Self::Pin) -> usize;

    /// The store's own context.
    fn context(&self) -> &Context;
}

impl<D> Store<D> for RcSlab<D> {
    type Pin = SlabRc<D>;

    fn new_in(parent: &Context, name: &str) -> Self {
        RcSlab::new_in(parent, name)
    }

    fn try_store(&self, build: impl FnOnce() -> D) -> Result<SlabRc<D>, AllocError> {
        self.try_alloc_with(build)
    }

    fn pin_count(pin: &SlabRc<D>) -> usize {
        SlabRc::strong_count(pin)
    }

    fn context(&self) -> &Context {
        RcSlab::context(self)
    }
}

impl<D> Store<D> for Pow2 {
    type Pin = Pow2Rc<D>;

    fn new_in(parent: &Context, name: &str) -> Self {
        Pow2::new_in(parent, name)
    }

    fn try_store(&self, build: impl FnOnce() -> D) -> Result<Pow2Rc<D>, AllocError> {
        self.try_alloc_rc(build())
    }

    fn pin_count(pin: &Pow2Rc<D>) -> usize {
        Pow2Rc::strong_count(pin)
    }

    fn context(&self) -> &Context {
        Pow2::context(self)
    }
}
