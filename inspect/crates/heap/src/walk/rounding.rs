//! An allocator's rounding rule, as data: which requests can have led to a chunk.

use std::sync::Arc;

use super::Chunk;

#[derive(Clone, Debug)]
pub(super) struct Rounding {
    /// Every request up to this gets the smallest chunk.
    pub(super) smallest: u64,
    pub(super) classes: Classes,
    /// The most by which a chunk that is of no class exceeds its request.
    pub(super) slack: u64,
    /// The same for a chunk with a mapping of its own.
    pub(super) mapped_slack: u64,
    /// So many eighths of such a chunk can be slack as well.
    pub(super) mapped_eighths: u64,
    /// The usual slack, where that is less than the most.
    pub(super) usual_slack: Option<u64>,
}

/// The capacities that small requests are rounded up to.
#[derive(Clone, Debug)]
pub(super) enum Classes {
    None,
    PowersOfTwo {
        up_to: u64,
    },
    /// In rising order.
    Listed(Arc<[u64]>),
    /// The allocator keeps each request. They are by the chunk's address.
    Recorded(Arc<foldhash::HashMap<u64, u64>>),
}

impl Rounding {
    /// Requests are rounded up to a multiple of `step`.
    pub(super) const fn to_multiple_of(step: u64) -> Self {
        Self {
            smallest: step,
            classes: Classes::None,
            slack: step - 1,
            mapped_slack: step - 1,
            mapped_eighths: 0,
            usual_slack: None,
        }
    }

    #[inline]
    pub(super) fn least_request(&self, chunk: &Chunk) -> u64 {
        let capacity = chunk.capacity();
        let least = match &self.classes {
            _ if chunk.is_mapped() => {
                capacity.saturating_sub(self.mapped_slack + capacity / 8 * self.mapped_eighths)
            }
            Classes::PowersOfTwo { up_to } if capacity <= *up_to => capacity / 2 + 1,
            Classes::Listed(sizes) if Some(&capacity) <= sizes.last() => {
                let smaller = &sizes[..sizes.partition_point(|&size| size < capacity)];
                smaller.last().map_or(0, |size| size + 1)
            }
            Classes::Recorded(requests) => requests.get(&chunk.address()).copied().unwrap_or(0),
            _ => capacity.saturating_sub(self.slack),
        };
        if least <= self.smallest { 0 } else { least }
    }

    #[inline]
    pub(super) fn is_roomy(&self, chunk: &Chunk, request: u64) -> bool {
        self.usual_slack.is_some_and(|slack| request + slack < chunk.capacity())
            && chunk.capacity() > self.smallest
            && !chunk.is_mapped()
    }
}
