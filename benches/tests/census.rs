//! `layout census` on our own allocators, against their own reports.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "common/layout.rs"]
mod layout;

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use slabfit_alloc::allocator_api2::vec::Vec as VecIn;
use slabfit_alloc::{ArcSlab, Bump, Context, Pow2, RcSlab, Slab, SyncSlab};
use slabfit_benches::relcache::{Catalog, CompactRelation, Relcache};

/// The test runs itself again with this set, as the process to look at.
const IS_TARGET: &str = "SLABFIT_CENSUS_TARGET";
const REPORT: &str = "report: ";

/// Memory that starts like the region of this object, as stale words on a stack can by chance.
fn false_region<T>(object: &T) -> Vec<u8> {
    const ALIGNMENT: usize = 32 << 20;
    let mut memory = vec![0; 2 * ALIGNMENT];
    let start = memory.as_ptr().align_offset(ALIGNMENT);
    let region = std::ptr::from_ref(object).addr() / ALIGNMENT * ALIGNMENT;
    let own = std::fs::File::open("/proc/self/mem").unwrap();
    own.read_exact_at(&mut memory[start..start + 4096], region as u64).unwrap();
    memory
}

/// Leaves free slots in every place that can hold one, prints the contexts' usage, and waits.
fn be_the_target() {
    let mut cache = Relcache::<CompactRelation, RcSlab<_>>::new(Catalog::sample(3000));
    cache.catalog().oids().for_each(|oid| drop(cache.open(oid).unwrap()));
    cache.catalog().oids().step_by(7).for_each(|oid| cache.invalidate(oid));
    let root: &Context = cache.context();

    // Its blocks stay in the pool, with headers that name an address which the next slab may get.
    let gone = Slab::<[u64; 11]>::new_in(root, "gone");
    drop((Vec::from_iter((0..2000).map(|_| gone.alloc([0; 11]))), gone));
    let boxes = Slab::<[u64; 9]>::new_in(root, "boxes");
    let mut held = Vec::from_iter((0..5000).map(|_| boxes.alloc([1; 9])));
    held.drain(1000..3000);
    held.extend((0..700).map(|_| boxes.alloc([2; 9])));
    held.drain(10..20);
    let _decoy = false_region(&*held[0]);
    let dropped = Slab::<[u8; 100_000]>::new_in(root, "dropped");
    let _orphans = Vec::from_iter((0..7).map(|_| dropped.alloc([0; 100_000])));
    drop(dropped);

    let (shared, counted) = (SyncSlab::new_in(root, "shared"), ArcSlab::new_in(root, "counted"));
    let make =
        || Vec::from_iter((0..3000_u64).map(|id| (shared.alloc([id; 5]), counted.alloc(id))));
    let mut made = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(make)).map(|it| it.join().unwrap())
    });
    made.iter_mut().for_each(|objects| objects.retain(|(object, _)| object[0] % 3 != 0));

    let general = Pow2::new_in(root, "general");
    let mut lists =
        Vec::from_iter((1..900).map(|len| VecIn::<u8, _>::with_capacity_in(len, general.clone())));
    lists.retain(|list| list.capacity() % 4 != 0);
    let scratch = Bump::new_in(root, "scratch");
    (0..5000).for_each(|_| _ = scratch.alloc([7_u64; 5]));

    let snapshot = root.snapshot();
    let rows = snapshot.rows().iter().map(|row| {
        let usage = row.usage();
        (row.name(), json!([usage.total_bytes(), usage.used_bytes(), usage.live_objects()]))
    });
    println!("\n{REPORT}{}", Value::from_iter(rows));
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn a_census_agrees_with_the_usage_reports() {
    if std::env::var_os(IS_TARGET).is_some() {
        return be_the_target();
    }
    let mut target = Command::new(std::env::current_exe().unwrap());
    target.arg("--nocapture").env(IS_TARGET, "").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut target = target.spawn().unwrap();
    let mut lines = BufReader::new(target.stdout.take().unwrap()).lines().map(Result::unwrap);
    let report = lines.find(|line| line.starts_with(REPORT)).unwrap();
    let report: Value = serde_json::from_str(&report[REPORT.len()..]).unwrap();
    let census = layout::layout(&["census", "--pid", &target.id().to_string()], &[]);
    assert!(target.wait().unwrap().success());

    assert!(!census["warnings"].to_string().contains("slabfit heap"), "{}", census["warnings"]);
    assert_eq!(census["heaps"][0]["allocator"], "slabfit");
    let context =
        |name: &str| census["contexts"].as_array().unwrap().iter().find(|it| it["name"] == name);
    assert!(context("gone").is_none());
    for name in ["relation descriptors", "boxes", "dropped", "shared", "counted"] {
        let found = context(name).unwrap();
        assert_eq!(
            json!([found["total_bytes"], found["used_bytes"], found["chunk_count"]]),
            report[name],
            "{name}"
        );
    }
    // Their objects have no boundaries to count by.
    for name in ["general", "scratch"] {
        let found = context(name).unwrap();
        assert_eq!(
            [&found["total_bytes"], &found["used_bytes"]],
            [&report[name][0], &report[name][1]],
            "{name}"
        );
    }
}
