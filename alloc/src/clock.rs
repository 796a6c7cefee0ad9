//! A cheap, coarse clock, for deciding when kept memory has gone unused for long enough.

/// Milliseconds since some moment in the past.
pub(crate) type Millis = u64;

/// The kernel's tick, which costs a few loads to read.
#[cfg(all(target_os = "linux", not(any(miri, slabfit_portable))))]
pub(crate) fn now() -> Option<Millis> {
    let mut time = std::mem::MaybeUninit::uninit();
    // SAFETY: the call gets room for a `timespec`, and has filled it if it returns zero.
    let time = unsafe {
        if libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, time.as_mut_ptr()) != 0 {
            return None;
        }
        time.assume_init()
    };
    Some(time.tv_sec as Millis * 1000 + time.tv_nsec as Millis / 1_000_000)
}

/// `None` on WebAssembly without a system interface, where asking for the time traps.
#[cfg(not(all(target_os = "linux", not(any(miri, slabfit_portable)))))]
pub(crate) fn now() -> Option<Millis> {
    use std::{sync::LazyLock, time::Instant};
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    if cfg!(all(target_family = "wasm", target_os = "unknown")) {
        return None;
    }
    Some(START.elapsed().as_millis() as Millis)
}
