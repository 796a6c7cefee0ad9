//! What a program's debug info cannot say: a `void *`'s type, a length, the live arm of a union.
//!
//! `file` reads a hints file, `syntax` its formulas, and `bind` looks its names up.

mod bind;
mod bound;
mod file;
mod restraints;
mod syntax;

pub(super) use bind::bind;
pub(crate) use bound::{Bound, BoundHints, HintId, MemberHint, PointerHint};
pub use file::Hints;
pub(crate) use restraints::Restraints;
