//! Programs that know their own counts.

use crate::support::*;

fn counts_are_right(compiler: &str, source: &str) {
    let scratch = Scratch::new();
    scratch.build(compiler, source, "program");
    let target = scratch.start("exec ./program");
    assert_counts(&scratch.census(&["--pid", &target.pid]), &target.truth);
}

#[test]
#[ignore = "needs gdb"]
fn a_core_gives_what_its_process_gives() {
    for (compiler, source) in [
        ("cc -O2 -g", "inventory.c"),
        ("cc -O2 -g -static", "inventory.c"),
        ("c++ -O2 -g", "scene.cpp"),
        ("rustc --edition 2021 -O -g", "library.rs"),
    ] {
        let scratch = Scratch::new();
        scratch.build(compiler, source, "program");
        let target = scratch.start("exec ./program");
        let by_pid = scratch.census(&["--pid", &target.pid]);
        scratch.gcore(&target, "core");
        let by_core = scratch.census(&["core"]);
        assert_eq!(by_core["types"], by_pid["types"], "{compiler}");
        assert_eq!(by_core["heaps"], by_pid["heaps"], "{compiler}");
    }
}

#[test]
fn a_c_program() {
    counts_are_right("cc -O2 -g", "inventory.c");
}

#[test]
#[ignore = "needs clang"]
fn c_by_clang() {
    counts_are_right("clang-19 -O2 -g", "inventory.c");
}

#[test]
fn c_linked_statically() {
    counts_are_right("cc -O2 -g -static", "inventory.c");
}

#[test]
fn a_cpp_program() {
    counts_are_right("c++ -O2 -g", "scene.cpp");
}

#[test]
#[ignore = "needs clang and lld"]
fn cpp_by_clang() {
    counts_are_right("clang++-19 -O2 -g -fuse-ld=lld", "scene.cpp");
}

#[test]
fn a_rust_program() {
    counts_are_right("rustc --edition 2021 -O -g", "library.rs");
}

#[test]
#[ignore = "needs the kernel to write cores in the working directory"]
fn a_core_from_the_kernel() {
    let scratch = Scratch::with_inventory();
    let mut target = scratch.start("ulimit -c unlimited; exec ./inventory");
    scratch.sh(&format!("kill -ABRT {}", target.pid));
    target.child.wait().unwrap();
    scratch.sh("mv core* dump");
    assert_counts(&scratch.census(&["dump"]), &target.truth);
}

#[test]
fn a_stripped_program_has_its_debug_file_elsewhere() {
    let scratch = Scratch::new();
    scratch.build("c++ -O2 -g", "scene.cpp", "scene");
    scratch.sh(
        "mkdir debug; objcopy --only-keep-debug --compress-debug-sections scene debug/scene.debug; \
         objcopy --strip-all --add-gnu-debuglink=debug/scene.debug scene",
    );
    let target = scratch.start("exec ./scene");
    assert_counts(&scratch.census(&["--pid", &target.pid, "--debug-dir", "debug"]), &target.truth);
}

#[test]
#[ignore = "needs clang, lld, qemu-user, libc6-dev-arm64-cross and libgcc-12-dev-arm64-cross"]
fn a_core_of_aarch64() {
    let scratch = Scratch::new();
    let compiler = "clang-19 --target=aarch64-linux-gnu -fuse-ld=lld -O2 -g -static";
    scratch.build(compiler, "inventory.c", "inventory");
    // QEMU writes the core of its guest, but without the list of files. The limit is in blocks.
    let mut target = scratch.start("ulimit -c 50000; exec qemu-aarch64 -s 1M ./inventory");
    scratch.sh(&format!("kill -ABRT {}", target.pid));
    target.child.wait().unwrap();
    scratch.sh("mv qemu_inventory_*.core dump");
    scratch.layout(&["census", "dump"]).fails_with("--binary");
    assert_counts(&scratch.census(&["dump", "--binary", "inventory"]), &target.truth);
}

#[test]
fn the_result_is_the_same_for_any_number_of_jobs() {
    let scratch = Scratch::with_inventory();
    let target = scratch.start("exec ./inventory 20");
    let with = |jobs| {
        let mut census = scratch.census(&["--pid", &target.pid, "--type", "item", "--jobs", jobs]);
        census["pause_seconds"].take();
        census
    };
    assert_eq!(with("1"), with("5"));
}
