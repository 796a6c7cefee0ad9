//! What a program's debug info cannot say: a `void *`'s type, a length, the live arm of a union.
//!
//! `file` reads a hints file, `formula` its expressions, and `bind` looks its names up.

mod bind;
mod file;
mod formula;

pub(super) use bind::{Bound, BoundHints, Condition, MemberHint, PointerHint};
pub use file::Hints;
