//! The allocator models against what real allocators did. `cases/README.md` says how it was measured.

use slabfit_layout::{Allocator, FitError};

fn rows(csv: &str) -> impl Iterator<Item = Vec<&str>> {
    csv.lines().skip(1).map(|line| line.split(',').collect())
}

fn number(text: &str) -> u64 {
    text.parse().unwrap()
}

fn named(name: &str) -> Allocator {
    name.parse().unwrap()
}

fn context(row: &[&str]) -> Allocator {
    let kind = if row[1] == "AllocSet" { "aset" } else { row[1] };
    named(&format!("pg{}-{kind}", row[0]))
        .with_block_sizes(number(row[3]), Some(number(row[4])))
        .unwrap()
}

const SAMPLE: [&str; 16] = [
    "pg14-aset",
    "pg18-aset",
    "pg15-slab",
    "pg18-slab",
    "pg16-generation",
    "pg18-bump",
    "glibc",
    "jemalloc",
    "jemalloc-5.3.1",
    "mimalloc",
    "tcmalloc",
    "musl",
    "go",
    "kmalloc",
    "kmem_cache",
    "slabfit",
];

#[test]
fn every_measured_postgres_context_is_reproduced() {
    let mut checked = 0;
    for row in rows(include_str!("cases/postgres.csv")) {
        let fit = context(&row).fit(number(row[5])).unwrap();
        let usage = fit.usage(number(row[6])).unwrap();
        assert!(row[7].is_empty() || number(row[7]) == fit.chunk_bytes(), "{row:?}");
        let expected = (number(row[8]), Some(number(row[9])), number(row[11]));
        assert_eq!((usage.total_bytes, usage.blocks, usage.used_bytes), expected, "{row:?}");
        checked += 1;
    }
    assert!(checked > 2000);
}

#[test]
fn sizes_that_the_server_refused_are_refused() {
    for row in rows(include_str!("cases/postgres-rejected.csv")) {
        assert!(matches!(context(&row).fit(number(row[5])), Err(FitError::Size { .. })), "{row:?}");
    }
}

#[test]
fn every_measured_malloc_size_is_reproduced() {
    for row in rows(include_str!("cases/malloc.csv")) {
        for size in number(row[2])..=number(row[3]) {
            let fit = named(row[0]).fit(size).unwrap();
            assert_eq!(fit.usable_bytes(), number(row[4]), "{row:?}");
            assert_eq!(fit.cost().per_object(), number(row[5]) as f64, "{row:?}");
        }
    }
}

#[test]
fn kmalloc_has_the_classes_of_slabinfo() {
    let mut classes: Vec<u64> =
        (1..=20_000).filter_map(|n| named("kmalloc").chunk_bytes(n)).collect();
    classes.dedup();
    assert_eq!(
        classes,
        [8, 16, 32, 64, 96, 128, 192, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768]
    );
}

#[test]
fn shrink_and_grow_agree_with_trying_every_size() {
    let mut random = fastrand::Rng::with_seed(1);
    for allocator in SAMPLE.map(named) {
        let cost = |size| allocator.fit(size).ok().map(|fit| fit.cost());
        for size in (0..60).map(|_| random.u64(1..9000) >> random.u32(0..8)).filter(|&n| n > 0) {
            let Ok(fit) = allocator.fit(size) else { continue };
            let cheaper = (1..size).rev().find(|&n| cost(n).is_some_and(|c| c < fit.cost()));
            let dearer = (size..).find(|&n| cost(n).is_none_or(|c| c > fit.cost())).unwrap();
            assert_eq!(
                (fit.shrink_to(), fit.grow_to()),
                (cheaper, dearer - 1),
                "{allocator} {size}"
            );
        }
    }
}

#[test]
fn totals_reconcile_or_overflow_cleanly() {
    let mut random = fastrand::Rng::with_seed(2);
    for allocator in SAMPLE.map(named) {
        for _ in 0..2000 {
            let [size, count] = [(); 2].map(|()| random.u64(..) >> random.u32(0..64));
            let Ok(fit) = allocator.fit(size) else { continue };
            assert!(size <= fit.usable_bytes() && fit.usable_bytes() <= fit.chunk_bytes());
            let chunks = u128::from(fit.chunk_bytes()) * u128::from(count);
            match fit.usage(count) {
                Ok(usage) => {
                    assert!(chunks <= usage.used_bytes.into(), "{allocator} {size} {count}");
                    assert!(usage.used_bytes <= usage.total_bytes);
                }
                Err(_) => assert!(chunks > u128::from(u64::MAX / 4), "{allocator} {size} {count}"),
            }
        }
    }
}

#[test]
fn names_round_trip_and_only_real_contexts_have_one() {
    for name in SAMPLE {
        assert_eq!(named(name).to_string(), name);
    }
    for name in ["pg13-aset", "pg20-aset", "pg14-generation", "pg16-bump", "dlmalloc", ""] {
        assert!(name.parse::<Allocator>().is_err(), "{name}");
    }
}

/// `slot` is the cache's `slab_size`: the object, and its free pointer where that lies outside it.
fn assert_slab(cpus: u64, align: u64, slot: u64, order: u64, objects: u64) {
    let cache = named("kmem_cache").with_cache_settings(align, cpus as u32).unwrap();
    let fit = cache.fit(slot).unwrap();
    assert_eq!(
        (fit.chunk_bytes(), fit.block_bytes(), fit.chunks_per_block()),
        (slot, Some(4096 << order), Some(objects)),
        "{slot} bytes on {cpus} CPUs"
    );
}

#[test]
fn every_recorded_kernel_cache_is_reproduced() {
    for row in rows(include_str!("cases/slub.csv")) {
        let [cpus, size, align, slot, order, objects] =
            [0, 1, 2, 3, 4, 5].map(|at| number(row[at]));
        assert_slab(cpus, align, slot, order, objects);
        let cache = named("kmem_cache").with_cache_settings(align, 2).unwrap();
        assert!([size, size + 8].iter().any(|&n| cache.chunk_bytes(n) == Some(slot)), "{row:?}");
    }
}

#[test]
#[ignore = "needs leave to read /sys/kernel/slab"]
fn this_kernels_caches_are_reproduced() {
    let present = std::fs::read_to_string("/sys/devices/system/cpu/present").unwrap();
    let cpus = number(present.trim().rsplit('-').next().unwrap()) + 1;
    let mut checked = 0;
    for cache in std::fs::read_dir("/sys/kernel/slab").unwrap() {
        let folder = cache.unwrap().path();
        let [align, slot, order, objects] = ["align", "slab_size", "order", "objs_per_slab"]
            .map(|name| number(std::fs::read_to_string(folder.join(name)).unwrap().trim()));
        assert_slab(cpus, align, slot, order, objects);
        checked += 1;
    }
    assert!(checked > 20);
}

#[test]
fn more_cpus_get_larger_slabs_and_odd_settings_are_refused() {
    // `dentry` and `kmalloc-256`, as larger machines have them.
    assert_slab(8, 8, 192, 0, 21);
    assert_slab(16, 8, 192, 1, 42);
    assert_slab(8, 8, 256, 1, 32);
    assert_eq!(named("kmem_cache").fit(192).unwrap().shrink_to(), Some(184));
    assert!(named("kmem_cache").with_cache_settings(24, 2).is_err());
    assert!(named("kmem_cache").with_cache_settings(8, 0).is_err());
    assert!(named("kmalloc").with_cache_settings(8, 2).is_err());
}

#[test]
#[ignore = "needs Go"]
fn go_rounds_as_its_runtime_does() {
    // `append` makes the capacity as large as the block that it was given.
    const PROGRAM: &str = "package main
        import \"fmt\"
        var kept []byte
        func main() {
            for size := 1; size <= 70000; size = cap(kept) + 1 {
                kept = append([]byte(nil), make([]byte, size)...)
                fmt.Printf(\"%d,%d\\n\", size, cap(kept))
            }
        }";
    let source = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("classes.go");
    std::fs::write(&source, PROGRAM).unwrap();
    let output = std::process::Command::new("go").arg("run").arg(source).output().unwrap();
    let classes = String::from_utf8(output.stdout).unwrap();
    assert!(classes.lines().count() > 67, "{}", String::from_utf8_lossy(&output.stderr));
    for (first, class) in classes.lines().map(|line| line.split_once(',').unwrap()) {
        for size in number(first)..=number(class) {
            assert_eq!(named("go").chunk_bytes(size), Some(number(class)), "{size}");
        }
    }
}
