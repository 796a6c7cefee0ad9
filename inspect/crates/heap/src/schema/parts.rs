//! Remembers which types have which at an offset, which tracing asks for nearly every pointer.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use slabfit_binary::program::{TypeId, Types};

use super::records;

const SLOTS: usize = 1024;
/// The bits for each of the two types and the offset. The lowest bit of a slot is the answer.
const KEY_BITS: u32 = 21;

/// Any thread may overwrite any slot, since an answer can always be worked out again.
pub(crate) struct Parts(Box<[AtomicU64; SLOTS]>);

impl Parts {
    pub(super) fn new() -> Self {
        Self(Box::new([const { AtomicU64::new(u64::MAX) }; SLOTS]))
    }

    /// As [`records::explains`].
    #[inline]
    pub(crate) fn explains(
        &self,
        types: &Types<'_>,
        outer: TypeId,
        offset: u64,
        wanted: TypeId,
    ) -> bool {
        let numbers = [outer.index() as u64, offset, wanted.index() as u64];
        if numbers.iter().any(|&number| number >= (1 << KEY_BITS) - 1) {
            return records::explains(types, outer, offset, wanted);
        }
        let key = numbers.into_iter().fold(0, |key, number| key << KEY_BITS | number);
        let slot = &self.0[foldhash::fast::FixedState::default().hash_one(key) as usize % SLOTS];
        let known = slot.load(Relaxed);
        if known >> 1 == key {
            return known & 1 == 1;
        }
        let answer = records::explains(types, outer, offset, wanted);
        slot.store(key << 1 | u64::from(answer), Relaxed);
        answer
    }
}
