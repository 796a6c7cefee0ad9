//! The tables of resident memory.

use anyhow::Result;
use clap::ValueEnum;
use slabfit_benches::pools::{Contender, Footprint, SIZES, Workload, compaction_times};
use slabfit_benches::process::{Worker, name_of};
use slabfit_benches::table::Table;

/// The size at which the other contenders are measured.
const COMMON_SIZE: usize = 272;

pub(crate) fn compare() -> Result<()> {
    let mut table = Table::new(
        "Resident memory: with 1,000,000 objects; after freeing a random 90% and turning the rest \
         over ten times, or compacting them once; and after freeing all",
        [
            "contender",
            "size",
            "bytes/object",
            "over live",
            "turned over",
            "compacted",
            "drained, MiB",
        ],
    );
    for &contender in Contender::value_variants().iter().filter(|each| each.runs(Workload::Churn)) {
        let sizes = if contender == Contender::Slab { &SIZES[..] } else { &[COMMON_SIZE] };
        for &size in sizes {
            let measure = |state: Footprint| {
                let size = size.to_string();
                Worker::start(&["footprint", &name_of(contender), &size, &name_of(state)])?
                    .measure()
            };
            let [full, shrunk] = measure(Footprint::Shrunk)?;
            let [_, compacted] = measure(Footprint::Compacted)?;
            let [_, drained] = measure(Footprint::Drained)?;
            let cells = [
                size.to_string(),
                format!("{full:.1}"),
                format!("{:.4}", full / size as f64),
                format!("{:.2}", shrunk / size as f64),
                format!("{:.2}", compacted / size as f64),
                format!("{:.2}", drained / f64::from(1 << 20)),
            ];
            table.row(name_of(contender), cells);
        }
    }
    println!("{table}");
    let [first, second] = compaction_times();
    println!("Compaction: {first:.0} ns a handle, and {second:.1} ns in a pass that moves nothing");
    Ok(())
}

pub(crate) fn sweep() -> Result<()> {
    let (mut worst_size, mut worst) = (0, 0.0);
    for size in (64..=1024).step_by(8) {
        let [ratio] = Worker::start(&["overhead", &size.to_string()])?.measure()?;
        println!("{size:>4} bytes: {ratio:.4}");
        if ratio > worst {
            (worst_size, worst) = (size, ratio);
        }
    }
    println!("worst: {worst:.4} at {worst_size} bytes");
    Ok(())
}
