//! A relation cache in the manner of PostgreSQL's, on `slabfit-alloc`'s public API.
//!
//! Read `cache` first. `docs/relation-cache.md` has the tour.
//!
//! ```
//! use slabfit_benches::relcache::{Catalog, Relcache, SlabCache};
//!
//! let mut catalog = Catalog::default();
//! let orders = catalog.create_table("orders");
//! let mut cache: SlabCache = Relcache::new(catalog);
//!
//! let pin = cache.open(orders)?;
//! cache.invalidate(orders);
//! assert!(pin.common.name() == "orders" && !pin.common.is_valid());
//! # Ok::<(), slabfit_benches::relcache::Error>(())
//! ```

#![forbid(unsafe_code)]

mod access_method;
mod cache;
mod catalog;
mod checks;
mod descriptor;
mod insert;
mod store;

pub use access_method::{AccessMethod, BTREE, HASH};
pub use cache::{Relcache, SlabCache};
pub use catalog::{Catalog, Oid};
pub use checks::KeyChecker;
pub use descriptor::{Common, CompactRelation, Descriptor, FlatRelation, Index, Partitions, Table};
pub use insert::Opening;
pub use store::Store;

/// Why the cache could not do something. It is unchanged and still usable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The catalog has no such relation.
    #[error("there is no relation with OID {0}")]
    NoRelation(Oid),
    /// An index was given where a table is needed, or the reverse.
    #[error("relation {0} is of the wrong kind for this")]
    WrongKind(Oid),
    /// A relation cannot become a partition of itself or of one below it.
    #[error("relation {0} cannot be its own ancestor")]
    Cycle(Oid),
    /// The key is below every partition's bound.
    #[error("relation {0} has no partition for key {1}")]
    NoPartition(Oid, i64),
    /// A limit or the system refused memory for this part.
    #[error("out of memory for {0}")]
    OutOfMemory(&'static str),
}
