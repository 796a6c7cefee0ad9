//! Brings memory into the cache before it is needed.
//!
//! Following a pointer waits for memory, and the next cannot start until it has come. Reads that
//! do not depend on each other wait together, so a loop of them takes little longer than one.

use std::hint::black_box;

use super::{Image, PAGE_SIZE};

const LINE_SIZE: usize = 64;
/// A list whose nodes are this many pages apart still lies in order.
const MAX_STEP: u64 = 2;

/// Reads a byte of each cache line.
#[inline]
pub(crate) fn touch(bytes: &[u8]) {
    black_box(bytes.iter().step_by(LINE_SIZE).fold(0, |all, byte| all | byte));
}

/// For a list, whose nodes often lie in the order of their allocation, or its reverse.
#[derive(Default)]
pub(crate) struct ReadAhead {
    page: u64,
}

impl ReadAhead {
    /// Reads the whole page, on entering it from a neighbour.
    #[inline]
    pub(crate) fn visit(&mut self, image: &Image, address: u64) {
        let page = address / PAGE_SIZE;
        if (1..=MAX_STEP).contains(&page.abs_diff(self.page)) {
            touch(image.bytes(page * PAGE_SIZE, PAGE_SIZE).unwrap_or_default());
        }
        self.page = page;
    }
}
