//! A piece of the process's memory that is read as one value.

use slabfit_binary::program::unsigned_in;

use crate::memory::word_in;

/// The bytes from the start of an object to at least its end.
#[derive(Clone, Copy, Default)]
pub(crate) struct Object<'b> {
    pub(crate) bytes: &'b [u8],
    /// `None` for a variable that is kept in registers.
    pub(crate) address: Option<u64>,
}

impl Object<'_> {
    /// Zero if it lies outside the object.
    #[inline]
    pub(crate) fn word(&self, offset: u64) -> u64 {
        word_in(self.bytes, offset as usize).unwrap_or(0)
    }

    /// Zero if it lies outside the object.
    #[inline]
    pub(crate) fn unsigned(&self, offset: u64, size: u64) -> u64 {
        unsigned_in(self.bytes, offset, size).unwrap_or(0)
    }

    /// The part that starts at this offset.
    #[inline]
    pub(crate) fn from(&self, offset: u64) -> Self {
        let bytes = self.bytes.get(offset as usize..).unwrap_or_default();
        Self { bytes, address: self.address.map(|address| address.wrapping_add(offset)) }
    }
}
