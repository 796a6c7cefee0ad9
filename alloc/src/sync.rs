//! The standard library's synchronisation, or loom's model of it under `--cfg slabfit_loom`.

#[cfg(slabfit_loom)]
pub(crate) use loom::{
    cell::UnsafeCell,
    sync::atomic::{AtomicBool, AtomicU64 as AtomicWord, fence},
    sync::{Mutex, MutexGuard},
    thread::yield_now,
};
#[cfg(not(slabfit_loom))]
pub(crate) use std::{
    sync::atomic::{AtomicBool, fence},
    sync::{Mutex, MutexGuard},
    thread::yield_now,
};

#[cfg(not(target_has_atomic = "64"))]
pub(crate) use portable_atomic::AtomicU64 as AtomicWord;
#[cfg(all(target_has_atomic = "64", not(slabfit_loom)))]
pub(crate) use std::sync::atomic::AtomicU64 as AtomicWord;

/// The standard cell with the interface of loom's, which checks every access.
#[cfg(not(slabfit_loom))]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(slabfit_loom))]
impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
