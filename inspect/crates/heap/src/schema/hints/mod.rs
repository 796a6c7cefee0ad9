//! What a program's debug info cannot say: a `void *`'s type, a length, the live arm of a union.
//!
//! `file` reads a hints file, `syntax` its formulas, and `bind` looks its names up.

mod bind;
mod file;
mod syntax;

pub(crate) use bind::{Bound, BoundHints, MemberHint, PointerHint};
pub use file::Hints;
