//! Reads type layouts from object files, DWARF, BTF and snapshots.
//!
//! This crate is internal to slabfit and makes no promise of its own: use `slabfit-inspect`.

#![deny(unsafe_code)]

mod btf;
mod catalog;
mod dwarf;
mod error;
pub mod hooks;
mod input;
#[allow(missing_docs, reason = "only the sibling crates use it")]
pub mod object;
#[allow(missing_docs, reason = "only the sibling crates use it")]
pub mod program;
mod reader;
pub mod slabinfo;
mod snapshot;
pub mod text;

pub use catalog::allocators::present_cpus;
pub use catalog::ranking::{Appraisal, Assumptions};
pub use catalog::selection::{PathFilter, Pattern, Selection, normalised};
pub use catalog::{Catalog, Definition};
pub use dwarf::built_sources;
pub use error::{Error, ErrorKind, Remedy};
pub use input::{Compiled, Input, Origin};
pub use reader::Reader;
