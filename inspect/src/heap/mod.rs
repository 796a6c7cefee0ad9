//! What is on the heap of a process, read from a core file or from the process itself.
#![allow(dead_code)]

mod error;
mod gap;
mod memory;
mod typing;
mod walk;

pub use error::{Error, ErrorKind};
pub use gap::Gap;
pub use typing::{Evidence, Hints};
