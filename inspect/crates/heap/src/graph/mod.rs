//! Which words point into which chunks.

mod chunks;
pub(crate) mod dominators;
mod map;
mod object;
pub(crate) mod pointers;
pub(crate) mod roots;
pub(crate) mod search;
mod stacks;
pub(crate) mod unreachable;

pub(crate) use chunks::{Chunks, Requests, aligned_slack, untagged};
pub(crate) use map::Target;
pub(crate) use object::Object;
