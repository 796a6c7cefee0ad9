//! What the implementations of `Allocator` have in common.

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

/// The same address, with the right to all of the block or region that it was cut from.
///
/// A caller may hand back a pointer that it made from a reference, which has the right to that value
/// alone. The allocator must have exposed the provenance of its own pointer beforehand.
#[inline(always)]
pub(crate) fn with_own_provenance(memory: NonNull<u8>) -> NonNull<u8> {
    // SAFETY: the address is that of a pointer that is not null.
    unsafe { NonNull::new_unchecked(std::ptr::with_exposed_provenance_mut(memory.addr().get())) }
}
