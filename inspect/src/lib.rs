//! Reads type layouts from compiled binaries.
