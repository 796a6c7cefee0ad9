//! Which words point into which chunks.

mod chunks;
mod map;
mod object;

pub(crate) use chunks::Chunks;
pub(crate) use map::Target;
pub(crate) use object::Object;
