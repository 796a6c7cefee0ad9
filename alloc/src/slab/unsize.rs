//! `dyn Trait` and slice handles. Stable Rust coerces only the standard library's pointers, so a
//! macro takes the handle apart, has the compiler coerce its raw pointer, and puts it together again.

/// Turns a handle into one to a `dyn Trait` or a slice, as a `Box` would be by itself.
///
/// It takes a [`SlabBox`](crate::SlabBox), [`SyncSlabBox`](crate::SyncSlabBox),
/// [`SlabRc`](crate::SlabRc) or [`SlabArc`](crate::SlabArc). The value stays in its slot, and the
/// handle becomes two words. Only a handle to a sized value can be compacted.
///
/// ```
/// use std::fmt::Display;
/// use slabfit_alloc::{Slab, SlabBox, unsize};
///
/// let (numbers, words) = (Slab::new(), Slab::new());
/// let items: [SlabBox<dyn Display>; 2] =
///     [unsize!(numbers.alloc(7) => dyn Display), unsize!(words.alloc("up") => dyn Display)];
/// assert_eq!(format!("{} {}", items[0], items[1]), "7 up");
/// ```
#[macro_export]
macro_rules! unsize {
    ($handle:expr => $Target:ty) => {
        match ($handle, ::core::marker::PhantomData::<$Target>) {
            // SAFETY: the closure compiles only if its result is a coercion of its argument.
            (handle, target) => unsafe {
                $crate::__Unsize::unsize(handle, target, |pointer| pointer)
            },
        }
    };
}

pub(super) mod sealed {
    pub trait Sealed {}
}

/// What [`unsize!`] calls. It is not for other use.
pub trait Unsize: sealed::Sealed {
    /// What the handle points to.
    type Value: ?Sized;
    /// The same kind of handle, to a `U`.
    type Of<U: ?Sized>;

    /// # Safety
    /// `coerce` must return its argument, changed only by a coercion.
    unsafe fn unsize<U: ?Sized>(
        self,
        target: std::marker::PhantomData<U>,
        coerce: fn(*const Self::Value) -> *const U,
    ) -> Self::Of<U>;
}
