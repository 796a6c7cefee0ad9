//! Memory-context dumps of PostgreSQL and `slabfit-alloc`: where the memory went, and what changed.
//!
//! Every form of input ends as the same [`Dump`], and the analyses take dumps and return values.
//!
//! ```
//! use slabfit_contexts::Comparison;
//!
//! let dump = |cache_bytes: u64| {
//!     let rows = format!("name,total_bytes,used_bytes\nroot,8192,500\ncache,{cache_bytes},900\n");
//!     slabfit_contexts::read(rows.as_bytes(), "rows", None).map(|mut reading| reading.dumps.remove(0))
//! };
//! let (before, after) = (dump(1024)?, dump(65536)?);
//! assert_eq!(after.groups()[0].name, "cache");
//!
//! let comparison = Comparison::new(&before, &after);
//! assert_eq!(comparison.changes[0].total(), Some(65536 - 1024));
//! # Ok::<(), slabfit_binary::Error>(())
//! ```

mod backends;
mod change;
mod conninfo;
mod dump;
mod groups;
mod live;
mod measuring;
mod outline;
mod read;
mod secrets;
mod share;
mod usage;

pub use backends::{Backend, backends, latest, latest_of_only_backend};
pub use change::{Change, Comparison, Growth, Trend, trends};
pub use dump::{Context, Dump, Extent, Origin};
pub use groups::Group;
pub use live::Server;
pub use outline::{Branch, Limits};
pub use read::{Reading, read, read_file};
pub use share::{Objects, Placement, Share};
pub use usage::Usage;
