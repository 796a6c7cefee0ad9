//! Holds types to limits, and to what they were in a baseline.
//!
//! ```
//! use slabfit_layout::budget::{Limit, Violation};
//! use slabfit_layout::diff::NamedRecord;
//! use slabfit_layout::{Member, Record, RecordKind, Target, Type};
//!
//! let entry = Record::builder(RecordKind::Struct, Target::X86_64)
//!     .member(Member::new("valid", Type::scalar("bool", 1, 1)))
//!     .member(Member::new("row", Type::scalar("long", 8, 8)))
//!     .place()?;
//! let types = [NamedRecord::new("entry", &entry)];
//!
//! assert!(Limit::MaxSize(16).judge(&types)?.breaches().is_empty());
//! let verdict = Limit::MaxPadding(4).judge(&types)?;
//! let breach = &verdict.breaches()[0];
//! assert!(matches!(breach.violation(), Violation::Padding { padding, .. } if padding.bytes() == 7));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod abi;
mod baseline;
mod breaks;
mod limit;
mod no_overlap;
#[cfg(test)]
mod tests;
mod verdict;

pub use abi::AbiGate;
pub use baseline::Baseline;
pub use breaks::AbiBreak;
pub use limit::Limit;
pub use no_overlap::BudgetError;
pub use verdict::{Breach, Caveat, Verdict, Violation};
