//! Benchmarks and the relation-cache workload.

pub mod pools;
pub mod process;
pub mod relcache;
pub mod table;
