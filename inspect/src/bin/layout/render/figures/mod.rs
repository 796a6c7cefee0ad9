//! Pictures. Each works out its geometry here and leaves the markup, and so the escaping, to a
//! template. None relies on colour: waste is hatched, and every shape has its figures in words.

pub(crate) mod icicle;
