//! `layout leaks`, against programs that know what they have lost, and against valgrind.

use serde_json::{Value, json};

use crate::support::*;

/// What `hidden.c` loses: receipts, their notes, the nodes of rings, and an ended thread's buffers.
const LOST: u64 = 3000 + 3000 + 50 + 7;

fn with_hidden(compiler: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.build(&format!("{compiler} -O2 -g -pthread"), "graph/hidden.c", "hidden");
    scratch
}

fn gate(scratch: &Scratch, source: &[&str]) -> (i32, Value) {
    let run = scratch.layout(&[&["leaks", "--exit-code", "--format=json"], source].concat());
    (run.code, serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr)))
}

#[track_caller]
fn assert_finds_all(leaks: &Value) {
    assert_eq!(leaks["unreachable_chunks"], LOST, "{leaks:#}");
    let groups = items(leaks, "groups");
    let receipts = &groups[0];
    assert_eq!(
        json!([receipts["type"], receipts["count"], receipts["root_count"]]),
        json!(["receipt", 3000, 100])
    );
    // A note that takes the last of a free chunk is larger than the others.
    let notes = Vec::from_iter(groups.iter().filter(|group| group["type"] == "char"));
    let of_notes = |key: &str| notes.iter().map(|group| number(group, key)).sum::<u64>();
    assert_eq!([of_notes("count"), of_notes("root_count")], [3000, 0], "{leaks:#}");
    assert!(notes.iter().all(|group| group["held_by"] == 0));
    assert_eq!(
        number(receipts, "held_bytes"),
        2900 * number(receipts, "chunk_size") + of_notes("chunk_bytes")
    );
    assert_eq!(groups.iter().find(|group| group["count"] == 50).unwrap()["root_count"], 10);
}

fn only_the_lost_are_listed(scratch: &Scratch, environment: &str) {
    for (arguments, code) in [("clean", 0), ("clean nested", 0), ("", 1)] {
        let target = scratch.start(&format!("{environment} exec ./hidden {arguments}")).settled();
        let (found, leaks) = gate(scratch, &["--pid", &target.pid]);
        assert_eq!(found, code, "{environment} {arguments}: {leaks:#}");
        if code == 1 {
            assert_finds_all(&leaks);
        }
    }
}

#[test]
fn nothing_reachable_is_listed_however_it_is_held() {
    only_the_lost_are_listed(&with_hidden("cc"), "");
}

const LOOKALIKES: &str = "table owner dangling header header-and-tails late-cache heap-context \
    local-context forked second-libc remapped moved";

fn with_lookalikes(flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.build(
        &format!("cc -O0 -g -fno-builtin -pthread {flags}"),
        "graph/lookalikes.c",
        "lookalikes",
    );
    scratch
}

fn nothing_is_mistaken(flags: &str, environment: &str, states: &str) {
    let scratch = with_lookalikes(flags);
    for state in states.split(' ') {
        let target = scratch.start(&format!("{environment} exec ./lookalikes {state}"));
        let (code, leaks) = gate(&scratch, &["--pid", &target.truth["pid"].to_string()]);
        assert_eq!(
            json!([code, leaks["unreachable_chunks"]]),
            json!([1, 20]),
            "{state}: {leaks:#}"
        );
        // The cache of the thread that the fork left behind has over 50 objects, which are free.
        assert!(state != "forked-on-chunk" || number(&leaks, "chunk_count") < 30, "{leaks:#}");
    }
}

#[test]
fn what_looks_like_a_record_of_glibcs_is_still_the_programs() {
    nothing_is_mistaken("", "", LOOKALIKES);
    nothing_is_mistaken("", "MALLOC_MMAP_THRESHOLD_=512", "cache");
}

#[test]
fn a_write_after_a_free_makes_no_leak() {
    assert_a_broken_tcache_is_reported("");
}

fn assert_a_broken_tcache_is_reported(flags: &str) {
    let scratch = with_lookalikes(flags);
    let target = scratch.start("exec ./lookalikes write-after-free");
    let (code, leaks) = gate(&scratch, &["--pid", &target.pid]);
    assert_eq!(json!([code, leaks["unreachable_chunks"]]), json!([2, null]), "{leaks:#}");
}

#[test]
#[ignore = "needs the mallocs, and those of Debian's trixie and sid"]
fn the_same_with_other_allocators_and_builds() {
    let newest = crate::allocators::linked_with("sid");
    nothing_is_mistaken(&newest, "", LOOKALIKES);
    assert_a_broken_tcache_is_reported(&newest);
    nothing_is_mistaken("-static -DSTATIC", "", "second-libc");
    // Its heap starts at the break, in the first gigabyte.
    nothing_is_mistaken("-no-pie", "LD_PRELOAD=libtcmalloc_minimal.so.4", "table");
    for flags in ["", &newest] {
        nothing_is_mistaken(flags, "LD_PRELOAD=libjemalloc.so.2", "reused forked-on-chunk");
    }
    let unpadded = "MALLOC_CONF=cache_oblivious:false LD_PRELOAD=libjemalloc.so.2";
    nothing_is_mistaken(&newest, unpadded, "tails");
    nothing_is_mistaken("", "LD_PRELOAD=libmimalloc.so.2", "slices");
    nothing_is_mistaken(
        &crate::allocators::linked_with("trixie"),
        "LD_PRELOAD=libmimalloc.so.3",
        "tails",
    );
}

/// Whether it does so depends on the kernel and on gdb.
#[test]
#[ignore = "needs gdb, and libc6 of Debian's sid"]
fn a_stack_that_gcore_leaves_blank_makes_no_leak() {
    let scratch = with_lookalikes(&crate::allocators::linked_with("sid"));
    for state in ["ended", "forked"] {
        let target = scratch.start(&format!("exec ./lookalikes {state}"));
        let pid = &target.truth["pid"];
        scratch.sh(&format!("DEBUGINFOD_URLS= gcore -o core {pid}; mv core.{pid} core"));
        let (code, leaks) = gate(&scratch, &["core"]);
        let is_blank = leaks["warnings"].to_string().contains("zeros in place of a thread's stack");
        let expected = if is_blank { json!([2, null]) } else { json!([1, 20]) };
        assert_eq!(json!([code, leaks["unreachable_chunks"]]), expected, "{state}: {leaks:#}");
    }
}

/// The result may be incomplete, but never wrong.
fn assert_a_busy_allocator_makes_no_leak(environment: &str) {
    let scratch = Scratch::new();
    scratch.build("cc -O2 -g -pthread", "graph/busy.c", "busy");
    for (argument, looks, expected) in [("", 30, 0), ("lose", 5, 1)] {
        let target = scratch.start(&format!("{environment} exec ./busy {argument}"));
        let codes = Vec::from_iter((0..looks).map(|_| gate(&scratch, &["--pid", &target.pid]).0));
        assert!(
            codes.contains(&expected) && !codes.contains(&(1 - expected)),
            "{environment}: {codes:?}"
        );
    }
}

#[test]
fn a_call_of_malloc_that_is_under_way_makes_no_leak() {
    assert_a_busy_allocator_makes_no_leak("");
}

/// Whether the program with few chunks has no leak, and then just its large one.
fn assert_few_are_judged(environment: &str) {
    let scratch = Scratch::new();
    scratch.build("cc -O0 -g -fno-builtin", "graph/few.c", "few");
    for (argument, lost) in [("", 0), ("lose", 1)] {
        let target = scratch.start(&format!("{environment} exec ./few {argument}"));
        let (code, leaks) = gate(&scratch, &["--pid", &target.pid]);
        assert_eq!(json!([code, leaks["unreachable_chunks"]]), json!([lost, lost]), "{leaks:#}");
    }
}

#[test]
fn a_mapped_chunk_can_leak_and_read_only_shared_memory_can_hold() {
    assert_few_are_judged("");
}

#[test]
#[ignore = "needs mimalloc"]
fn full_pages_alone_tell_mimallocs_version() {
    assert_few_are_judged("LD_PRELOAD=libmimalloc.so.2");
}

#[test]
#[ignore = "needs jemalloc, mimalloc and tcmalloc"]
fn no_allocators_own_records_hold_or_leak_anything() {
    let scratch = with_hidden("cc");
    scratch.build("cc -O2 -g -pthread", "mallocs.c", "mallocs");
    let suites = [("bullseye", "libjemalloc.so.2"), ("trixie", "libmimalloc.so.3")];
    let others =
        suites.map(|(suite, name)| format!("{}/{name}", crate::allocators::libraries_of(suite)));
    for library in ["libjemalloc.so.2", "libmimalloc.so.2", "libtcmalloc_minimal.so.4", &others[0]]
    {
        only_the_lost_are_listed(&scratch, &format!("LD_PRELOAD={library}"));
        assert_a_busy_allocator_makes_no_leak(&format!("LD_PRELOAD={library}"));
        let target = scratch.start(&format!("LD_PRELOAD={library} exec ./mallocs")).settled();
        let (code, leaks) = gate(&scratch, &["--pid", &target.pid]);
        assert_eq!(code, 0, "{library}: {leaks:#}");
    }
    let newer = with_hidden(&format!("cc {}", crate::allocators::linked_with("trixie")));
    only_the_lost_are_listed(&newer, &format!("LD_PRELOAD={}", others[1]));
}

#[test]
#[ignore = "needs musl, and libc6 of Debian's sid"]
fn other_c_libraries() {
    let newest = format!("cc {}", crate::allocators::linked_with("sid"));
    only_the_lost_are_listed(&with_hidden(&newest), "");
    for compiler in ["cc -static", "musl-gcc", "musl-gcc -static"] {
        let scratch = with_hidden(compiler);
        let clean = scratch.start("exec ./hidden clean").settled();
        let (code, leaks) = gate(&scratch, &["--pid", &clean.pid]);
        assert_eq!(code, 0, "{compiler}: {leaks:#}");
        let leaky = scratch.start("exec ./hidden").settled();
        let (_, leaks) = gate(&scratch, &["--pid", &leaky.pid]);
        let found = number(&leaks, "unreachable_chunks");
        assert!((LOST * 97 / 100..=LOST).contains(&found), "{compiler}: {leaks:#}");
    }
}

#[test]
#[ignore = "needs gdb"]
fn a_core_gives_the_same_and_a_gate_never_passes_on_part_of_one() {
    let scratch = with_hidden("cc");
    scratch.gcore(&scratch.start("exec ./hidden core").settled(), "core");
    assert_finds_all(&gate(&scratch, &["core"]).1);
    for format in ["table", "json", "markdown", "html"] {
        let text = scratch.layout(&["leaks", "core", "--format", format]).text();
        assert!(text.contains("receipt") && !text.contains("never be printed"));
    }

    scratch.gcore(&scratch.start("exec ./hidden core clean").settled(), "clean");
    assert_eq!(gate(&scratch, &["clean"]).0, 0);
    // The last segment now lies past the end of the file, as if the core had been cut short.
    let mut core = scratch.read("clean");
    let (table, count) = (64, usize::from(u16::from_le_bytes([core[56], core[57]])));
    let (last, end) = (table + (count - 1) * 56, core.len() as u64);
    core[last + 8..last + 16].copy_from_slice(&end.to_le_bytes());
    scratch.write("cut", core);
    let (code, leaks) = gate(&scratch, &["cut"]);
    assert_eq!(
        json!([code, leaks["incomplete"], leaks["unreachable_chunks"], leaks["groups"]]),
        json!([2, true, null, []])
    );
    assert_eq!(scratch.layout(&["leaks", "cut"]).code, 0);
}

#[test]
fn a_stripped_program_loses_only_the_names() {
    let scratch = with_hidden("cc -s");
    let target = scratch.start("exec ./hidden").settled();
    let (code, leaks) = gate(&scratch, &["--pid", &target.pid]);
    assert_eq!(
        json!([code, leaks["unreachable_chunks"], leaks["groups"][0]["type"]]),
        json!([1, LOST, null])
    );
    scratch.layout(&["leaks", "--pid", &target.pid, "--pid", "1"]).fails_with("name one");
}

#[test]
#[ignore = "needs valgrind"]
fn random_programs_against_valgrind() {
    let scratch = Scratch::new();
    scratch.build("cc -O1 -g -pthread", "graph/tangle.c", "tangle");
    let seeds = std::env::var("SLABFIT_SEEDS").map_or(6, |count| count.parse().unwrap());
    let (mut ours, mut valgrinds) = (0, 0);
    for seed in 1..=seeds {
        let target = scratch.start(&format!("exec ./tangle {seed}"));
        let leaks = scratch.json(&["leaks", "--pid", &target.pid]);
        let lost = target.truth.as_array().unwrap();
        for group in items(&leaks, "groups") {
            let size = &group["chunk_size"];
            let alike = items(&leaks, "groups").iter().filter(|it| it["chunk_size"] == *size);
            let listed: u64 = alike.map(|it| number(it, "count")).sum();
            let truth = lost.iter().filter(|it| *it == size).count() as u64;
            assert!(listed <= truth, "seed {seed}: {listed} of {size} bytes, and {truth} are lost");
        }
        ours += number(&leaks, "unreachable_chunks");
        let counted = scratch.sh(&format!("valgrind -q --log-file=/dev/null ./tangle {seed}"));
        valgrinds += counted.trim().parse::<u64>().unwrap();
    }
    println!("{ours} of valgrind's {valgrinds}");
    assert!(valgrinds > 1000 && ours * 100 >= valgrinds * 97, "{ours} of {valgrinds}");
}

#[test]
#[ignore = "needs benches/make-real-cores"]
fn real_programs_that_keep_track_of_everything() {
    for name in ["abseil", "lua", "memcached", "sqlite"] {
        let core = corpus().join(format!("real/{name}/core"));
        assert_eq!(gate(&Scratch::new(), &[core.to_str().unwrap()]).0, 0, "{name}");
    }
}
