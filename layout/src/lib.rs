//! What a struct really costs: a model of type layouts, and the analyses on it.
//!
//! This crate does no I/O. A [`Record`] comes from a binary through `slabfit-inspect`, or is built
//! here. Sizes and alignments are bytes in a `u64`; anything counted in bits is [`Bits`]. What the
//! manual and the examples show keeps working from release to release; the rest may change.
//!
//! ```
//! use slabfit_layout::{Allocator, Member, Record, RecordKind, Target, Type};
//!
//! let (flag, pointer) = (Type::scalar("bool", 1, 1), Type::scalar("uintptr_t", 8, 8));
//! let entry = Record::builder(RecordKind::Struct, Target::X86_64)
//!     .member(Member::new("valid", flag.clone()))
//!     .member(Member::new("row", pointer))
//!     .member(Member::new("pinned", flag))
//!     .place()?;
//! assert_eq!(entry.size(), 24);
//! assert_eq!(entry.coverage().padding().bytes(), 14);
//! assert_eq!(entry.best_size().unwrap().size(), 16);
//!
//! let aset: Allocator = "pg18-aset".parse()?;
//! assert_eq!(aset.fit(24)?.chunk_bytes(), 40);
//! assert_eq!(aset.fit(16)?.chunk_bytes(), 24);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod bits;
pub mod budget;
mod coverage;
pub mod diff;
pub mod edit;
mod fit;
#[doc(hidden)]
pub mod macros;
mod model;
pub mod names;
mod overlap;
mod place;
mod reorder;
mod variants;
mod walk;

pub use bits::{BitRange, Bits};
pub use coverage::Coverage;
pub use fit::{Allocator, Cost, Fit, FitError, Usage};
pub use model::{
    Doubt, Form, Language, Member, ModelError, Origin, Qualifier, Record, RecordBuilder,
    RecordKind, Role, StructGroup, Target, Type, VirtualMethod,
};
pub use names::Suggestion;
pub use overlap::{Arm, Field, Overlay};
pub use reorder::{BestOrder, BestSize, Hold, HoldReason};
pub use variants::Boxing;
pub use walk::Located;
