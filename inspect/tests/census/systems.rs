//! Unusual states of a process, and cores that come from elsewhere.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::allocators::{assert_found, linked_with};
use crate::support::*;

fn built(name: &str, flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.build(&format!("cc -g -pthread {flags}"), &format!("systems/{name}.c"), "program");
    scratch
}

fn is_right_by_pid(name: &str, flags: &str, environment: &str) {
    let scratch = built(name, flags);
    let target = scratch.start(&format!("{environment} exec ./program"));
    assert_found(&scratch.census(&["--pid", &target.pid]), &target.truth);
}

fn malloc_is_walked_in_every_state(flags: &str) {
    is_right_by_pid("holes", flags, "");
    is_right_by_pid("frames", flags, "");
    is_right_by_pid("roomy-tcache", flags, "");
    is_right_by_pid("hugetlb", flags, "GLIBC_TUNABLES=glibc.malloc.hugetlb=2");
}

/// The program, with a library that owns the objects.
fn with_library() -> Scratch {
    let scratch = Scratch::new();
    let source = case("systems/library.c");
    scratch.sh(&format!(
        "mkdir app; cc -g -shared -fPIC -DLIBRARY '{source}' -o app/libparcels.so; \
         cc -g '{source}' -Lapp -lparcels -Wl,-rpath,$PWD/app -o app/program"
    ));
    scratch
}

/// Writes the kernel's core of the program as `dump`.
fn aborted(scratch: &Scratch, program: &str) -> Target {
    let mut target = scratch.start(&format!("ulimit -c unlimited; exec {program}"));
    scratch.sh(&format!("kill -ABRT {}", target.pid));
    target.child.wait().unwrap();
    scratch.sh("mv core* dump");
    target
}

#[test]
fn guard_pages_small_heaps_and_a_roomy_tcache() {
    malloc_is_walked_in_every_state("");
}

#[test]
#[ignore = "needs libc6 of Debian's sid"]
fn the_same_on_the_newest_glibc() {
    malloc_is_walked_in_every_state(&linked_with("sid"));
}

#[test]
#[ignore = "needs gdb, and the kernel to write cores in the working directory"]
fn pages_that_a_core_leaves_out_end_no_walk() {
    let scratch = built("holes", "");
    let target = aborted(&scratch, "./program");
    assert_found(&scratch.census(&["dump"]), &target.truth);
    scratch.gcore(&scratch.start("exec ./program"), "core");
    assert_found(&scratch.census(&["core"]), &target.truth);
}

#[test]
#[ignore = "needs clang, lld, qemu-user, libc6-dev-arm64-cross and libgcc-12-dev-arm64-cross"]
fn mapped_chunks_are_rounded_to_pages_of_64_kib() {
    let scratch = Scratch::new();
    let compiler = "clang-19 --target=aarch64-linux-gnu -fuse-ld=lld -O2 -g -static";
    scratch.build(compiler, "systems/frames.c", "program");
    let mut target = scratch.start("ulimit -c 50000; exec qemu-aarch64 -p 65536 -s 1M ./program");
    assert_eq!(target.truth["page_size"], 65536);
    scratch.sh(&format!("kill -ABRT {}", target.pid));
    target.child.wait().unwrap();
    scratch.sh("mv qemu_program_*.core dump");
    let census = scratch.census(&["dump", "--binary", "program"]);
    assert_found(&census, &target.truth);
    assert_eq!(named(&census, "types", "frame")["chunk_bytes"], 12 * 5 * 65536);
}

#[test]
fn a_process_goes_on_after_main_has_left() {
    let scratch = built("main-exited", "");
    let mut program = scratch.command("./program");
    let mut child = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let truth = serde_json::from_str(&line).unwrap();
    let target = Target { pid: child.id().to_string(), child, truth };
    wait_until("main to leave", || target.status("State").starts_with('Z'));
    assert_found(&scratch.census(&["--pid", &target.pid]), &target.truth);
}

#[test]
fn a_stack_too_deep_to_unwind_is_reported() {
    let scratch = built("deep", "");
    let target = scratch.start("exec ./program");
    assert_says(&scratch.census(&["--pid", &target.pid])["warnings"].to_string(), &["frames deep"]);
}

#[test]
fn a_locked_arena_is_waited_for() {
    let scratch = built("busy", "");
    let target = scratch.start("exec ./program");
    for _ in 0..6 {
        assert_found(&scratch.census(&["--pid", &target.pid]), &target.truth);
    }
}

#[test]
#[ignore = "needs GNU time"]
fn memory_follows_what_the_process_holds() {
    let scratch = built("sparse", "");
    let target = scratch.start("exec ./program");
    let (before, layout) = (target.status("VmRSS"), env!("CARGO_BIN_EXE_layout"));
    let census = scratch.sh(&format!(
        "DEBUGINFOD_URLS= /usr/bin/time -f '%M %R' -o used '{layout}' census --pid {} --format json",
        target.pid
    ));
    assert_found(&serde_json::from_str(&census).unwrap(), &target.truth);
    let used = String::from_utf8(scratch.read("used")).unwrap();
    let used: Vec<u64> = used.split_whitespace().map(|it| it.parse().unwrap()).collect();
    // Reading a gigabyte of our own zeros would take no memory, but 262,144 faults.
    assert!(used[0] < 100 << 10 && used[1] < 50_000, "{used:?}");
    assert_eq!(target.status("VmRSS"), before);
}

#[test]
#[ignore = "needs root, to open a process's mapped files"]
fn a_library_that_was_replaced_is_read_from_the_process() {
    let scratch = with_library();
    let target = scratch.start("exec app/program");
    scratch.sh("rm app/libparcels.so; echo 'int other;' | cc -shared -xc - -o app/libparcels.so");
    assert_found(&scratch.census(&["--pid", &target.pid]), &target.truth);
}

#[test]
#[ignore = "needs gdb"]
fn files_are_found_under_a_sysroot_and_by_build_id() {
    let scratch = with_library();
    let target = scratch.start("exec app/program");
    scratch.gcore(&target, "core");
    let chunks = number(&scratch.census(&["core"]), "chunk_count");

    // The debug file has a link by name alone, and lies where the other system keeps it.
    scratch.sh(
        "mkdir -p root$PWD root/usr/lib/debug$PWD/app; cp -r app saved; mv app root$PWD; \
         ln -s /usr/lib/x86_64-linux-gnu root/usr/lib/; ln -s /lib root/lib; \
         debug=root/usr/lib/debug$PWD/app/parcels.debug; library=root$PWD/app/libparcels.so; \
         objcopy --only-keep-debug $library $debug; objcopy -g --add-gnu-debuglink=$debug $library",
    );
    let bare = scratch.census(&["core"]);
    assert_eq!((number(&bare, "chunk_count"), number(&bare, "typed_bytes")), (chunks, 0));
    assert_says(&bare["warnings"].to_string(), &["program is missing", "--binary", "--sysroot"]);
    scratch.layout(&["why", "core", "parcel"]).fails_with("program is missing");
    assert_found(&scratch.census(&["core", "--sysroot", "root"]), &target.truth);
    scratch.layout(&["census", "core", "--sysroot", "nowhere"]).fails_with("cannot read nowhere");

    scratch.sh(
        "for file in saved/*; do id=$(readelf -n $file | sed -n 's/.*Build ID: //p'); \
         place=ids/.build-id/$(echo $id | sed 's,..,&/,'); mkdir -p ${place%/*} server/buildid/$id; \
         cp $file $place; cp $file server/buildid/$id/executable; done",
    );
    assert_found(&scratch.census(&["core", "--debug-dir", "ids"]), &target.truth);
    // The second time there is no server, and the cache has them.
    for urls in ["file://$PWD/server", ""] {
        let layout = env!("CARGO_BIN_EXE_layout");
        let census = scratch.sh(&format!(
            "DEBUGINFOD_URLS={urls} DEBUGINFOD_CACHE_PATH=cache '{layout}' census core --format json"
        ));
        assert_found(&serde_json::from_str(&census).unwrap(), &target.truth);
    }
}

#[test]
#[ignore = "needs xz, zstd, and the kernel to write cores in the working directory"]
fn a_core_may_be_compressed_or_sorted_or_list_no_files() {
    let scratch = with_library();
    let target = aborted(&scratch, "$PWD/app/program");
    let whole = scratch.census(&["dump"]);
    assert_found(&whole, &target.truth);
    for tool in ["gzip", "xz", "zstd", "pzstd"] {
        scratch.sh(&format!("{tool} -1 <dump >packed; head -c 3000 packed >cut"));
        assert_eq!(scratch.census(&["packed"]), whole, "{tool}");
        scratch.layout(&["census", "cut"]).fails_with("will not decompress");
    }

    // Each segment is split in two, and the contents are written in reverse.
    let core = scratch.read("dump");
    let word = |at: usize| u64::from_le_bytes(*core[at..].first_chunk().unwrap());
    let (mut sorted, mut table) = (core.clone(), Vec::new());
    for header in (0..usize::from(word(56) as u16)).rev().map(|index| 64 + 56 * index) {
        let [kind, offset, address, _, size, ..] = [0, 8, 16, 24, 32].map(|at| word(header + at));
        let half = if kind as u32 == 1 && size > 8192 { 8192 } else { 0 };
        for (start, size) in [(half, size - half), (0, half)].into_iter().filter(|it| it.1 > 0) {
            let fields = [kind, sorted.len() as u64, address + start, 0, size, size, 4];
            table.extend(fields.iter().flat_map(|field| field.to_le_bytes()));
            sorted.extend_from_slice(&core[(offset + start) as usize..][..size as usize]);
        }
    }
    let (at, count) = (sorted.len() as u64, (table.len() / 56) as u16);
    sorted[32..40].copy_from_slice(&at.to_le_bytes());
    sorted[56..58].copy_from_slice(&count.to_le_bytes());
    scratch.write("sorted", [sorted, table].concat());
    assert_eq!(scratch.census(&["sorted"])["types"], whole["types"]);

    let mut unlisted = core.clone();
    unlisted[memchr::memmem::find(&core, b"ELIFCORE").unwrap()] = b'X';
    scratch.write("unlisted", unlisted);
    assert_found(&scratch.census(&["unlisted"]), &target.truth);
}
