//! A catalog as a text file, to keep in version control and to read in place of the binary.
//!
//! The file is JSON with one member or type to a line. Types refer to each other by their spelling
//! and not by a number, so that one new type does not change every line after it. It holds what
//! the debug info states; packing and other inferences are made again when it is read.

mod format;
mod read;
mod write;

pub(crate) use format::WITH_CONVENTIONS;
pub(crate) use read::{read, text_of};
