//! The one error type.

use std::fmt;
use std::sync::Arc;

/// Why memory could not be had. Every live object is intact and the allocator is still usable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AllocError {
    /// A new block or a charge would take a context past its [limit](crate::Context::set_limit).
    #[non_exhaustive]
    LimitReached {
        /// The name of the context that has the limit.
        context: Arc<str>,
        /// The limit, in bytes.
        limit: usize,
        /// The bytes that did not fit under it.
        bytes: usize,
    },
    /// The operating system or the global allocator refused.
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes that were asked of it.
        bytes: usize,
    },
    /// The request can never be met: a slab object's size or alignment is over 1 GiB (256 MiB on
    /// 32-bit targets), or a total does not fit in the address space.
    TooLarge,
}

impl fmt::Display for AllocError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LimitReached { context, limit, bytes } => write!(
                f,
                "{bytes} more bytes would take memory context {context:?} past its limit of \
                 {limit} bytes; free some objects, compact its slabs or raise the limit"
            ),
            Self::OutOfMemory { bytes } => {
                write!(f, "out of memory: the system refused {bytes} bytes")
            }
            Self::TooLarge => f.write_str(
                "the request is too large to allocate; use smaller objects or fewer of them",
            ),
        }
    }
}

impl std::error::Error for AllocError {}

/// Turns the result of a `try_` call into that of its panicking twin.
#[inline(always)]
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T, AllocError>) -> T {
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn fail(error: AllocError) -> ! {
        panic!("{error}")
    }
    match result {
        Ok(value) => value,
        Err(error) => fail(error),
    }
}
