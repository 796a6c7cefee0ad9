//! A slab for caches of fixed-size descriptors: stable addresses, almost no overhead, and memory
//! that goes back to the system when the cache shrinks.
//!
//! ```
//! use std::collections::HashMap;
//! use slabfit_alloc::{Slab, SlabBox};
//!
//! struct Relation {
//!     oid: u32,
//!     name: [u8; 268],
//! }
//!
//! // A handle is one word and has no lifetime, so it can sit beside its slab.
//! #[derive(Default)]
//! struct Cache {
//!     slab: Slab<Relation>,
//!     by_oid: HashMap<u32, SlabBox<Relation>>,
//! }
//!
//! impl Cache {
//!     fn get(&mut self, oid: u32) -> &Relation {
//!         self.by_oid.entry(oid).or_insert_with(|| self.slab.alloc(Relation { oid, name: [0; 268] }))
//!     }
//! }
//!
//! let mut cache = Cache::default();
//! for oid in 0..6_000 {
//!     assert_eq!(cache.get(oid).oid, oid);
//! }
//! let full = cache.slab.context().usage().total_bytes();
//! assert_eq!(full / 6_000, 274); // for 272 bytes each
//!
//! cache.by_oid.retain(|&oid, _| oid < 600);
//! assert!(cache.slab.context().usage().total_bytes() < full / 3);
//! ```
//!
//! | To hold | On one thread | Across threads |
//! |---|---|---|
//! | values with one owner | [`Slab`], [`SlabBox`] | [`SyncSlab`], [`SyncSlabBox`] |
//! | values that stay alive while in use | [`RcSlab`], [`SlabRc`] | [`ArcSlab`], [`SlabArc`] |
//! | arrays of a size chosen at run time | [`ByteSlab`], [`SlabBytes`] | |
//! | collections, and values of any size | [`Pow2`], [`Pow2Rc`] | |
//! | scratch memory, reset per batch | [`Bump`] | |
//! | collections on the global heap, counted against a limit | | [`CountingAllocator`] |
//!
//! Each allocator has a [`Context`] in a tree that reports [`Usage`] and enforces byte limits. A
//! call that may need memory has a `try_` twin, which returns an [`AllocError`] and harms nothing.
//! [`Context::try_charge`] counts memory that is held elsewhere, and [`SlabBox::compact`] moves
//! objects out of sparse blocks after a cache has shrunk.
//!
//! # Features
//!
//! - `serde`: [`Snapshot`] implements `Serialize`.
//! - `poison`: freed slots and chunks are overwritten and, on x86-64, marked for valgrind, which
//!   then reports a use after free with the stack that freed it.

mod allocator;
mod beacon;
mod block;
mod bump;
mod charge;
mod clock;
#[cfg(doctest)]
mod compile_fail;
mod context;
mod counted;
mod counting;
mod counts;
mod error;
mod gauge;
mod handle;
mod poison;
mod pow2;
mod slab;
mod sync;
mod thread_id;
mod usage;

/// The version of `allocator_api2` whose `Allocator` trait this crate implements.
pub use allocator_api2;
pub use bump::Bump;
pub use charge::Charge;
pub use context::Context;
pub use counting::CountingAllocator;
pub use error::AllocError;
pub use pow2::{Pow2, Pow2Rc};
#[doc(hidden)]
pub use slab::Unsize as __Unsize;
pub use slab::{
    ArcSlab, ByteSlab, RcSlab, Slab, SlabArc, SlabBox, SlabBytes, SlabRc, SlabWeak, SyncSlab,
    SyncSlabBox, SyncSlabWeak,
};
pub use usage::{ContextKind, ContextRow, Snapshot, Usage};

/// Runs the manual's samples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/allocator.md")]
mod manual {}
