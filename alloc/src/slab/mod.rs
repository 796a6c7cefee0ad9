//! The slabs.
//!
//! ```text
//! typed, boxed, bytes   the public types
//! raw                   a slab's hold on its owner, and a handle's hold on its slot
//! local, shared         the owners: a heap behind a stash, or behind a lock and per-thread shards
//! heap                  blocks and their lists
//! ```

mod boxed;
mod bytes;
mod cursor;
mod heap;
mod local;
mod prefetch;
mod raw;
mod shard;
mod shared;
mod typed;

pub use boxed::{SlabBox, SyncSlabBox};
pub use bytes::{ByteSlab, SlabBytes};
pub use typed::{ArcSlab, RcSlab, Slab, SlabArc, SlabRc, SyncSlab};
