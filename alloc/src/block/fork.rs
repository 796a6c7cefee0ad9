//! Holds every pool's lock across `fork`.
//!
//! Only the forking thread lives on in the child, so a lock that another thread held would stay
//! shut there for ever.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};

use super::pool::{self, AllPools};

thread_local! {
    /// It has no destructor, so a thread can fork even as it exits.
    static HELD: Cell<Option<ManuallyDrop<AllPools>>> = const { Cell::new(None) };
}

/// To be called before a pool is locked.
///
/// Threads that race here each install the handlers, which do no harm if they run twice. A `Once`
/// could itself be caught half done by a fork.
pub(super) fn install_handlers() {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.load(Acquire) {
        // SAFETY: the handlers only take and release locks, and do not unwind.
        let status = unsafe { libc::pthread_atfork(Some(lock), Some(unlock), Some(unlock)) };
        INSTALLED.store(status == 0, Release);
    }
}

extern "C" fn lock() {
    HELD.set(Some(HELD.take().unwrap_or_else(|| ManuallyDrop::new(pool::lock_all()))));
}

extern "C" fn unlock() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}
