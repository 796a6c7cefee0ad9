//! The one verdict on how sure a count is.
//!
//! A count is a range that holds the truth. `doubts` finds the typed chunks that may hold something
//! else, which lower its least. `room` finds the untyped memory that may hold more, which raises its
//! most.

mod doubts;
pub(super) mod open;
pub(crate) mod room;

use super::claims::{Claim, Count, Evidence, View};
pub(super) use doubts::{doubts, is_close_call};

/// Why a count is not exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Reason {
    UnwalkedHeap,
    OwnMapping,
    UntypedChunks,
    Pool,
    FreeList,
    LargerChunk,
    UnknownLength,
    LargerStruct,
    WeakInference,
    StalePointer,
}

impl Reason {
    const NAMES: [&str; 10] = [
        "unwalked_heap",
        "own_mapping",
        "untyped_chunks",
        "pool",
        "free_list",
        "larger_chunk",
        "unknown_length",
        "larger_struct",
        "weak_inference",
        "stale_pointer",
    ];
}

/// How many objects there are, and why that is not known exactly.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Range {
    pub(crate) least: u64,
    pub(crate) found: u64,
    pub(crate) most: u64,
    /// A bit for each reason.
    reasons: u16,
}

impl Range {
    /// The objects of one claim, on a chunk of this capacity.
    #[inline]
    pub(crate) fn of(view: &View, claim: Claim, capacity: u64, doubt: Option<Reason>) -> Self {
        let (count, objects) = (u64::from(claim.count), view.kind.objects);
        let room = || (capacity.saturating_sub(objects.offset) / objects.stride.max(1)).max(count);
        let (least, most, reason) = match (view.kind.count, doubt) {
            _ if view.kind.evidence == Evidence::LargerChunk => {
                return Self::up_to(room(), Reason::LargerChunk);
            }
            (_, Some(Reason::LargerChunk)) => return Self::up_to(count, Reason::LargerChunk),
            // A spare object with a chunk of its own is still allocated, and so is found.
            (_, Some(Reason::FreeList)) if view.kind.evidence == Evidence::Pool => {
                return Self::up_to(count, Reason::FreeList);
            }
            (Count::Exact, _) => (count, count, None),
            (Count::AtMost, _) => (0, count, Some(Reason::UnknownLength)),
            (Count::AtLeast, _) => (count, room(), Some(Reason::UnknownLength)),
            (Count::Open, _) => (count.min(1), room(), Some(Reason::UnknownLength)),
        };
        let bit = |reason: Option<Reason>| reason.map_or(0, |it| 1 << it as u16);
        Self {
            least: if doubt.is_some() { 0 } else { least },
            found: count,
            most,
            reasons: bit(reason) | bit(doubt),
        }
    }

    /// Room for objects that were not found.
    pub(crate) fn up_to(most: u64, reason: Reason) -> Self {
        Self { least: 0, found: 0, most, reasons: if most > 0 { 1 << reason as u16 } else { 0 } }
    }

    pub(crate) fn unbounded(reason: Reason) -> Self {
        Self::up_to(u64::MAX, reason)
    }

    /// `None` if nothing bounds it.
    pub(crate) fn limit(self) -> Option<u64> {
        (self.most < u64::MAX).then_some(self.most)
    }

    pub(crate) fn is_exact(self) -> bool {
        self.least == self.most
    }

    /// As the JSON names them.
    pub(crate) fn reasons(self) -> Vec<&'static str> {
        let names = (0..).zip(Reason::NAMES).filter(|(bit, _)| self.reasons & 1 << bit != 0);
        names.map(|(_, name)| name).filter(|_| !self.is_exact()).collect()
    }
}

impl std::ops::AddAssign for Range {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.least += other.least;
        self.found += other.found;
        self.most = self.most.saturating_add(other.most);
        self.reasons |= other.reasons;
    }
}
