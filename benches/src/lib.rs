//! Benchmarks and the relation-cache workload.
