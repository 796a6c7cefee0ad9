//! Fetches a slot into the cache before its object is written.
//!
//! Stores leave the processor in order, so those that miss wait for one another. A prefetch starts
//! as soon as its address is known.

use std::ptr::NonNull;

use crate::block::Geometry;

const LINE: usize = 64;
/// Past this the processor has seen the pattern by itself.
const MAX_BYTES: usize = 512;
/// How far ahead of the cursor to fetch.
const LEAD_BYTES: usize = 1024;

/// For a slot that is about to be written.
#[inline(always)]
pub(super) fn slot(slot: NonNull<u8>, geometry: Geometry) {
    let bytes = geometry.stride.min(MAX_BYTES);
    lines(slot.as_ptr(), bytes);
    // Unless the stride says that it is aligned, the slot may reach into one more line.
    if !geometry.stride.is_multiple_of(LINE) && bytes % LINE > 1 << geometry.stride.trailing_zeros()
    {
        line(slot.as_ptr().wrapping_add(bytes - 1));
    }
}

/// For the slots that follow this one, if its block is being filled in order.
#[inline(always)]
pub(super) fn slots_ahead(slot: NonNull<u8>, geometry: Geometry) {
    if geometry.stride <= LEAD_BYTES {
        lines(slot.as_ptr().wrapping_add(LEAD_BYTES), geometry.stride.min(MAX_BYTES));
    }
}

/// For the first slots of a block, which no earlier slot looks ahead to.
#[inline(always)]
pub(super) fn block_start(start: NonNull<u8>) {
    lines(start.as_ptr(), LEAD_BYTES);
}

#[inline(always)]
fn lines(start: *const u8, bytes: usize) {
    for index in 0..bytes.div_ceil(LINE) {
        line(start.wrapping_add(index * LINE));
    }
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
#[inline(always)]
fn line(address: *const u8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: SSE is enabled, and a prefetch is a hint that is harmless at any address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse")))]
#[inline(always)]
fn line(_address: *const u8) {}
