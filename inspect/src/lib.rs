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
//! The `layout` command is behind the default `cli` feature; a library user can turn it off.

pub use slabfit_binary::{Catalog, Definition, Error, ErrorKind, Input, Reader};

/// Compiles sources, turns a plan into a patch, and finds the uses of a member.
pub mod source {
    pub use slabfit_source::{
        Compiler, Patch, Patcher, Refusal, SourceError, Use, UseKind, UseSearch, Uses,
    };
}
