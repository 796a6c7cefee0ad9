//! Programs that know their own counts.

use crate::support::*;

fn counts_are_right_by_pid_and_by_core(compiler: &str, source: &str) {
    let scratch = Scratch::new();
    scratch.build(compiler, source, "program");
    let target = scratch.start("exec ./program");
    let by_pid = scratch.census(&["--pid", &target.pid]);
    assert_counts(&by_pid, &target.truth);

    scratch.gcore(&target, "core");
    let by_core = scratch.census(&["core"]);
    assert_eq!(by_core["types"], by_pid["types"]);
    assert_eq!(by_core["heaps"], by_pid["heaps"]);
}

#[test]
#[ignore = "needs gdb, and leave to attach"]
fn c_by_gcc() {
    counts_are_right_by_pid_and_by_core("gcc -O2 -g", "inventory.c");
}

#[test]
#[ignore = "needs clang, gdb, and leave to attach"]
fn c_by_clang() {
    counts_are_right_by_pid_and_by_core("clang-19 -O2 -g", "inventory.c");
}

#[test]
#[ignore = "needs gdb, and leave to attach"]
fn c_linked_statically() {
    counts_are_right_by_pid_and_by_core("gcc -O2 -g -static", "inventory.c");
}

#[test]
#[ignore = "needs gdb, and leave to attach"]
fn cpp_by_gcc() {
    counts_are_right_by_pid_and_by_core("g++ -O2 -g", "scene.cpp");
}

#[test]
#[ignore = "needs clang, lld, gdb, and leave to attach"]
fn cpp_by_clang() {
    counts_are_right_by_pid_and_by_core("clang++-19 -O2 -g -fuse-ld=lld", "scene.cpp");
}

#[test]
#[ignore = "needs gdb, and leave to attach"]
fn rust() {
    counts_are_right_by_pid_and_by_core("rustc --edition 2021 -O -g", "library.rs");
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
#[ignore = "needs leave to attach"]
fn a_stripped_program_has_its_debug_file_elsewhere() {
    let scratch = Scratch::new();
    scratch.build("g++ -O2 -g", "scene.cpp", "scene");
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
#[ignore = "needs gdb, and leave to attach"]
fn the_result_is_the_same_for_any_number_of_jobs() {
    let scratch = Scratch::with_inventory();
    scratch.gcore(&scratch.start("exec ./inventory 20"), "core");
    let with = |jobs| scratch.census(&["core", "--type", "item", "--jobs", jobs]);
    assert_eq!(with("1"), with("5"));
}
