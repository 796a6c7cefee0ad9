//! Which words point into which chunks.

mod chunks;
mod map;
mod object;
pub(crate) mod roots;

pub(crate) use chunks::{Chunks, aligned_slack, untagged};
pub(crate) use map::Target;
pub(crate) use object::Object;
