//! Resident memory, of one process and of several, against the kernel's own figures.

use serde_json::Value;

use crate::support::*;

const MIB: f64 = (1 << 20) as f64;

fn with_resident() -> Scratch {
    let scratch = Scratch::new();
    scratch.build("cc -O2 -g -pthread", "graph/resident.c", "resident");
    scratch
}

/// A line of `smaps_rollup`, in bytes.
fn kernels(pid: &str, key: &str) -> u64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap();
    value.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
}

fn mebibytes(census: &Value, kind: &str) -> f64 {
    number(find(items(&census["resident"], "parts"), "kind", kind).unwrap(), "bytes") as f64 / MIB
}

#[track_caller]
fn assert_within_2_percent(ours: u64, truth: u64) {
    assert!(ours.abs_diff(truth) * 50 <= truth, "{ours}, not {truth}");
}

#[test]
fn every_resident_byte_has_its_part() {
    let scratch = with_resident();
    let target = scratch.start("exec ./resident");
    let census = scratch.census(&["--pid", &target.pid]);
    let resident = &census["resident"];
    assert_within_2_percent(number(resident, "total_bytes"), kernels(&target.pid, "Anonymous"));
    for (kind, expected) in [
        ("live", 1.0),
        ("free", 15.0),
        ("overhead", 0.0),
        ("stacks", 2.0),
        ("data", 3.6),
        ("mappings", 6.0),
    ] {
        assert!((mebibytes(&census, kind) - expected).abs() < 0.2, "{kind}: {resident:#}");
    }
    assert_within_2_percent(number(resident, "returnable_bytes"), 8 << 20);
    assert_eq!(resident["pinned"][0]["type"], "entry");
    assert_eq!(resident["shared"][0]["bytes"], 5 << 20);
    assert_eq!(resident["estimated"], false);
}

#[test]
#[ignore = "needs jemalloc, mimalloc and tcmalloc"]
fn other_allocators_memory_is_not_taken_for_the_programs() {
    let scratch = with_resident();
    for library in ["libjemalloc.so.2", "libmimalloc.so.2", "libtcmalloc_minimal.so.4"] {
        let target = scratch.start(&format!("LD_PRELOAD={library} exec ./resident"));
        let census = scratch.census(&["--pid", &target.pid]);
        let resident = &census["resident"];
        assert_within_2_percent(number(resident, "total_bytes"), kernels(&target.pid, "Anonymous"));
        assert!((mebibytes(&census, "mappings") - 6.0).abs() < 0.5, "{library}: {resident:#}");
        assert!(
            (6.0..9.0).contains(&(number(&resident["pinned"][0], "bytes") as f64 / MIB)),
            "{library}: {resident:#}"
        );
    }
}

#[test]
fn several_processes_count_their_shared_pages_once_and_keep_sharing_them() {
    let scratch = with_resident();
    let parent = scratch.start("exec ./resident 3");
    let children: Vec<_> = parent.truth.as_array().unwrap().iter().map(Value::to_string).collect();
    let family: Vec<&str> = children.iter().chain([&parent.pid]).map(String::as_str).collect();
    let in_all = || family.iter().map(|pid| kernels(pid, "Pss_Anon")).sum::<u64>();
    let before = in_all();
    let census = scratch.census(&[&["--retained", "--duplicates", "--pid"], &family[..]].concat());
    assert_within_2_percent(in_all(), before);
    assert_within_2_percent(number(&census["resident"], "total_bytes"), before);
    for (row, pid) in items(&census, "processes").iter().zip(&family) {
        assert_eq!(row["pid"].to_string(), *pid);
        assert_within_2_percent(number(row, "resident_bytes"), kernels(pid, "Anonymous"));
    }
    let entries = find(items(&census, "holders"), "label", "entries").unwrap();
    assert_eq!(entries["retained_bytes"], 4 << 20);

    let census = scratch.census(&["--pid", family[0], "--pid", family[1], "--pid", family[2]]);
    assert_eq!(named(&census, "types", "session")["count"], 3 * 2000);
    let common = items(&census["common"], "types");
    assert_eq!(find(common, "type", "rate").unwrap()["count"], 2000);
    assert!(find(common, "type", "session").is_none());
    scratch.layout(&["census", "--pid", family[0], family[0]]).fails_with("named twice");
    let threads = scratch.sh(&format!("ls /proc/{}/task", parent.pid));
    let by_threads = [&["census", "--pid"], &threads.lines().collect::<Vec<_>>()[..]].concat();
    scratch.layout(&by_threads).fails_with("named twice");

    let ended = scratch.sh("echo $$");
    let census = scratch.census(&["--pid", family[0], ended.trim(), family[1]]);
    assert_eq!(named(&census, "types", "session")["count"], 2 * 2000);
    assert_eq!(census["incomplete"], true);
    assert_says(&census["warnings"].to_string(), &["left out", ended.trim()]);
}

#[test]
#[ignore = "needs gdb"]
fn cores_give_an_estimate_and_say_so() {
    let scratch = with_resident();
    let targets = ["one", "two"].map(|name| {
        let target = scratch.start("exec ./resident");
        scratch.gcore(&target, name);
        target
    });
    let census = scratch.census(&["one", "two"]);
    assert_eq!(census["processes"][1]["pid"].to_string(), targets[1].pid);
    assert_eq!(census["resident"]["estimated"], true);
    let truth: u64 = targets.iter().map(|target| kernels(&target.pid, "Anonymous")).sum();
    assert_within_2_percent(number(&census["resident"], "total_bytes"), truth);
    assert_says(&scratch.layout(&["census", "one"]).text(), &["estimate", "not all zeros"]);
    scratch.sh("cp one copy");
    scratch.layout(&["census", "one", "copy"]).fails_with("named twice");

    // Only the written half of a file is private. Variables that are all zeros are no blank stack.
    scratch.write("data", vec![7; 16 << 20]);
    scratch.build("cc -g", "graph/file.c", "file");
    let target = scratch.start("exec ./file");
    scratch.gcore(&target, "core");
    let census = scratch.census(&["core"]);
    assert_eq!(census["incomplete"], false, "{}", census["warnings"]);
    let total = number(&census["resident"], "total_bytes");
    assert_within_2_percent(total, kernels(&target.pid, "Anonymous"));
}
