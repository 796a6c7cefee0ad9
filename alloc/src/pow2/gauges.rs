//! A `Pow2` as other threads see it.

use std::cell::Cell;
use std::ptr::NonNull;

use super::chunks::{CLASSES, Chunks, chunk_bytes};
use crate::Usage;
use crate::beacon::read_by_census;
use crate::context::Meter;
use crate::gauge::Gauge;
use crate::thread_id::ThreadId;

/// What the tree of contexts has of a `Pow2`.
#[repr(C)]
pub(super) struct Gauges {
    thread: ThreadId,
    /// Only for use on `thread`, and cleared before the chunks are dropped.
    pub(super) chunks: Cell<Option<NonNull<Chunks>>>,
    pub(super) requested_bytes: Gauge,
    pub(super) live: [Gauge; CLASSES],
    pub(super) carved: [Gauge; CLASSES],
    pub(super) uncarved_bytes: Gauge,
    pub(super) large_objects: Gauge,
    /// Blocks of both kinds.
    pub(super) blocks: Gauge,
    pub(super) total_bytes: Gauge,
}

read_by_census!(Gauges: chunks at 8, uncarved_bytes at 200);

impl Gauges {
    pub(super) fn new() -> Self {
        Self {
            thread: ThreadId::current(),
            chunks: Cell::new(None),
            requested_bytes: Gauge::default(),
            live: Default::default(),
            carved: Default::default(),
            uncarved_bytes: Gauge::default(),
            large_objects: Gauge::default(),
            blocks: Gauge::default(),
            total_bytes: Gauge::default(),
        }
    }
}

// SAFETY: a `Pow2` stays on its thread. Others reach this only as a `Meter`, which there does no more
// than peek at gauges.
unsafe impl Send for Gauges {}
// SAFETY: as above.
unsafe impl Sync for Gauges {}

impl Meter for Gauges {
    fn release_unused(&self) {
        if self.thread.is_current()
            && let Some(chunks) = self.chunks.get()
        {
            // SAFETY: this is their thread, and they have not begun to be dropped.
            unsafe { chunks.as_ref() }.release_blocks_if_unused();
        }
    }

    fn usage(&self) -> Usage {
        let mut usage = Usage {
            total_bytes: self.total_bytes.peek(),
            blocks: self.blocks.peek(),
            free_bytes: self.uncarved_bytes.peek(),
            live_objects: self.large_objects.peek(),
            requested_bytes: self.requested_bytes.peek(),
            ..Usage::default()
        };
        for (class, (live, carved)) in self.live.iter().zip(&self.carved).enumerate() {
            let free = carved.peek().saturating_sub(live.peek());
            usage.live_objects += live.peek();
            usage.free_chunks += free;
            usage.free_bytes += free * chunk_bytes(class);
        }
        // Another thread may be adding a block.
        usage.free_bytes = usage.free_bytes.min(usage.total_bytes);
        usage
    }
}
