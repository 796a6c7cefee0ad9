//! One allocation, in 16 bytes, because there can be hundreds of millions.

use std::ops::Range;

use crate::memory::ADDRESS_LIMIT;

const CAPACITY_BITS: u32 = 40;
/// Above the address, in the same word.
const HEADER_SHIFT: u32 = ADDRESS_LIMIT.trailing_zeros();
const MAX_HEADER_SIZE: u64 = 0x3f;
const IS_MAPPED: u64 = 1 << 62;
const MAY_BE_FREE: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Chunk {
    address_and_header: u64,
    capacity_and_owner: u64,
}

impl Chunk {
    pub(super) const MAX_CAPACITY: u64 = (1 << CAPACITY_BITS) - 1;
    /// The most for one allocator, which leaves room for the owners of the others.
    pub(super) const MAX_OWNER: u32 = u32::MAX >> (CAPACITY_BITS - 32 + 2);

    /// The address must be below [`ADDRESS_LIMIT`].
    #[inline]
    pub(super) fn new(address: u64, capacity: u64, header_size: u64, owner: u32) -> Self {
        Self {
            address_and_header: address | header_size.min(MAX_HEADER_SIZE) << HEADER_SHIFT,
            capacity_and_owner: capacity.min(Self::MAX_CAPACITY)
                | u64::from(owner) << CAPACITY_BITS,
        }
    }

    /// Of the payload: what the program was given.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.address_and_header & (ADDRESS_LIMIT - 1)
    }

    /// The bytes that the program may use.
    #[inline]
    pub(crate) fn capacity(&self) -> u64 {
        self.capacity_and_owner & Self::MAX_CAPACITY
    }

    pub(crate) fn range(&self) -> Range<u64> {
        self.address()..self.address() + self.capacity()
    }

    /// With the header.
    #[inline]
    pub(crate) fn bytes(&self) -> u64 {
        self.capacity() + self.header_size()
    }

    /// An index into [`Heap::owners`](super::Heap::owners).
    #[inline]
    pub(crate) fn owner(&self) -> u32 {
        (self.capacity_and_owner >> CAPACITY_BITS) as u32
    }

    #[inline]
    pub(crate) fn header_size(&self) -> u64 {
        self.address_and_header >> HEADER_SHIFT & MAX_HEADER_SIZE
    }

    pub(super) fn with_owner(self, owner: u32) -> Self {
        Self { capacity_and_owner: self.capacity() | u64::from(owner) << CAPACITY_BITS, ..self }
    }

    /// The same chunk, with a mapping of its own, and so rounded to pages.
    pub(super) fn mapped(self) -> Self {
        Self { address_and_header: self.address_and_header | IS_MAPPED, ..self }
    }

    #[inline]
    pub(crate) fn is_mapped(&self) -> bool {
        self.address_and_header & IS_MAPPED != 0
    }

    #[inline]
    pub(super) fn may_be_free(&self) -> bool {
        self.address_and_header & MAY_BE_FREE != 0
    }

    pub(super) fn mark_may_be_free(&mut self) {
        self.address_and_header |= MAY_BE_FREE;
    }
}

/// The chunk that an address is in.
pub(crate) fn around(sorted: &[Chunk], address: u64) -> Option<&Chunk> {
    let after = sorted.partition_point(|chunk| chunk.address() <= address);
    sorted.get(after.checked_sub(1)?).filter(|chunk| chunk.range().contains(&address))
}
