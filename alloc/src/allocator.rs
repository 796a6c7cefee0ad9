//! What the two implementations of `Allocator` have in common.

use std::alloc::Layout;
use std::num::NonZero;
use std::ptr::NonNull;

use allocator_api2::alloc::AllocError as Refused;

use crate::AllocError;

/// Reports no more than was asked for, so that the same size comes back when it is freed.
#[inline(always)]
pub(crate) fn exactly(
    memory: Result<NonNull<u8>, AllocError>,
    layout: Layout,
) -> Result<NonNull<[u8]>, Refused> {
    memory.map(|start| NonNull::slice_from_raw_parts(start, layout.size())).map_err(|_| Refused)
}

/// An empty allocation. It is not counted, because collections free some that they never asked for.
#[inline]
pub(crate) fn dangling(layout: Layout) -> NonNull<u8> {
    let address = NonZero::new(layout.align()).unwrap_or(NonZero::<usize>::MIN);
    NonNull::dangling().with_addr(address)
}
