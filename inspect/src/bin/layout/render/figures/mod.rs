//! Pictures. Each works out its geometry here and leaves the markup, and so the escaping, to a
//! template. None relies on colour: waste is hatched, and every shape has its figures in words.

pub(crate) mod bars;
pub(crate) mod byte_map;
pub(crate) mod icicle;
pub(crate) mod shares;
pub(crate) mod staircase;
