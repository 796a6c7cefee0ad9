//! Reads type layouts from compiled binaries into the model of [`slabfit_layout`].
//!
//! ```no_run
//! let catalog = slabfit_inspect::Reader::new().read_named("vmlinux", &["task_struct"])?;
//! for definition in catalog.find("task_struct")? {
//!     let record = definition.record();
//!     println!("{} bytes, {} of padding", record.size(), record.coverage().padding().bytes());
//! }
//! # Ok::<(), slabfit_inspect::Error>(())
//! ```
//!
//! The `layout` command is behind the default `cli` feature; a library user can turn it off. Items
//! that are hidden from these pages are there for that command, and may change in any release.

#![deny(unsafe_code)]

mod abi;
mod allocators;
mod btf;
mod catalog;
mod container;
pub mod contexts;
mod declarations;
mod distinct;
mod dwarf;
mod error;
pub mod heap;
mod input;
#[doc(hidden)]
pub mod pahole;
mod program;
mod query;
mod ranking;
mod reader;
mod selection;
#[doc(hidden)]
pub mod signals;
#[doc(hidden)]
pub mod slabinfo;
mod snapshot;
pub mod source;
#[doc(hidden)]
pub mod text;

#[doc(hidden)]
pub use allocators::{Mismatch, present_cpus};
pub use catalog::{Catalog, Definition};
pub use error::{Error, ErrorKind, Remedy};
pub use input::Input;
#[doc(hidden)]
pub use ranking::{Appraisal, Assumptions, Ranking};
pub use reader::Reader;
#[doc(hidden)]
pub use selection::{PathFilter, Pattern, Selection};
