//! The allocator workloads under criterion, named `workload/contender/size`.
//!
//! These share one process, so glibc's figures depend on what ran before. The `allocators` program
//! measures each in a process of its own.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use criterion::{BenchmarkId, Criterion};
use slabfit_benches::pools::{Contender, SIZES, Workload, prepare};
use slabfit_benches::process::name_of;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(500))
        .configure_from_args();
    for &workload in Workload::value_variants() {
        let mut group = criterion.benchmark_group(name_of(workload));
        for &contender in Contender::value_variants().iter().filter(|each| each.runs(workload)) {
            for size in SIZES {
                // Set up only if the filter selects it.
                let mut round = None;
                group.bench_function(BenchmarkId::new(name_of(contender), size), |bencher| {
                    let round =
                        round.get_or_insert_with(|| prepare(contender, size, workload).unwrap());
                    // An iteration is one object, and a round is many.
                    bencher.iter_custom(|objects: u64| {
                        let (start, mut done) = (Instant::now(), 0);
                        while done < objects {
                            done += round() as u64;
                        }
                        start.elapsed().mul_f64(objects as f64 / done as f64)
                    });
                });
            }
        }
        group.finish();
    }
    criterion.final_summary();
}
