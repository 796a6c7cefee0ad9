//! Real, optimised programs with no hints, against their own counts.

use serde_json::Value;
use slabfit_heap::{CensusTaker, Source};

use crate::support::*;

/// Each with the least share of its live bytes that must be typed.
const PROGRAMS: [(&str, u64); 8] = [
    ("abseil", 90),
    ("lua", 95),
    ("memcached", 95),
    ("ninja", 95),
    ("redis-jemalloc", 95),
    ("redis-libc", 95),
    ("sqlite", 95),
    ("tokio", 95),
];

fn core_of(name: &str) -> String {
    corpus().join(format!("real/{name}/core")).display().to_string()
}

#[test]
#[ignore = "needs benches/make-real-cores"]
fn nearly_all_is_typed_and_every_count_is_found() {
    for (name, least_percent) in PROGRAMS {
        let census = Scratch::new().census(&[&core_of(name)]);
        let truth = std::fs::read(corpus().join(format!("real/{name}/truth.json"))).unwrap();
        let truth: Value = serde_json::from_slice(&truth).unwrap();
        assert_typed(&census, least_percent);
        for (ty, bracket) in truth["types"].as_object().unwrap() {
            let [low, high] = [0, 1].map(|end| bracket[end].as_u64().unwrap());
            let row = named(&census, "types", ty);
            assert!(
                (low * 98..=high * 102).contains(&(number(row, "count") * 100)),
                "{name}: {row}"
            );
            assert!(
                number(row, "count_min") <= high && number(row, "count_max") >= low,
                "{name}: {row}"
            );
        }
    }
}

#[test]
#[ignore = "needs benches/make-real-cores"]
fn without_the_true_type_few_populations_accept_a_look_alike() {
    let trials_in =
        |(name, _)| CensusTaker::new().look_alikes(&Source::Core(core_of(name).into())).unwrap();
    let trials: Vec<_> = PROGRAMS.into_iter().flat_map(trials_in).collect();
    let fooled: Vec<_> = trials.iter().filter(|trial| trial.look_alike.is_some()).collect();
    // A search that accepted nothing would pass too. A few objects are meant to be too few for it.
    let large: Vec<_> = trials.iter().filter(|trial| trial.objects >= 32).collect();
    let right = large.iter().filter(|trial| trial.found.as_ref() == Some(&trial.name)).count();
    println!(
        "{} of {} are fooled, and {right} of {} large ones are found",
        fooled.len(),
        trials.len(),
        large.len()
    );
    println!("{} large ones are fooled", large.iter().filter(|it| it.look_alike.is_some()).count());
    assert!(right * 2 > large.len());
    assert!(fooled.len() * 10 < trials.len(), "of {}: {fooled:#?}", trials.len());
}

#[test]
#[ignore = "needs benches/make-postgres 18, gdb and root"]
fn backends_at_work() {
    let scratch = Scratch::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/make-pg-work-cores");
    Run::of(scratch.command(script).arg(corpus().join("pg18/bin")).arg(".")).text();
    for (core, ty, count) in [
        ("join", "HashJoinTupleData", 300_000),
        ("sort", "SortTuple", 300_000),
        ("agg", "TupleHashEntryData", 100_000),
        ("plpgsql", "PLpgSQL_function", 400),
        ("reorder", "ReorderBufferChange", 300_000),
    ] {
        let census = scratch.census(&[core]);
        assert_typed(&census, 90);
        assert_eq!(named(&census, "types", ty)["count"], count, "{core}");
    }
}
