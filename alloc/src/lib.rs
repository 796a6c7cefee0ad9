//! A slab for fixed-size descriptors.
