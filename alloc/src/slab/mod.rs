//! The slabs.
//!
//! ```text
//! typed, bytes            the public slabs; `nodes` makes them `Allocator`s
//! boxed, rc               the public handles; `unsize` turns them into `dyn Trait` handles
//! raw                     a slab's hold on its owner, and a handle's hold on its slot
//! local, shared           the owners: a heap behind a `stash`, or behind a lock and `shard`s
//! heap                    where the next object goes, and where compaction moves one
//! cursor, partial         the block being filled, and the blocks that are partly used
//! supply, pace            the empty blocks, and when to check whether they are still needed
//! ```

mod boxed;
mod bytes;
mod cursor;
mod heap;
mod local;
mod nodes;
mod pace;
mod partial;
mod raw;
mod rc;
mod shard;
mod shared;
mod stash;
mod supply;
mod typed;
mod unsize;

pub use boxed::{SlabBox, SyncSlabBox};
pub use bytes::{ByteSlab, SlabBytes};
pub use rc::{SlabArc, SlabRc, SlabWeak, SyncSlabWeak};
pub use typed::{ArcSlab, RcSlab, Slab, SyncSlab};
pub use unsize::Unsize;
