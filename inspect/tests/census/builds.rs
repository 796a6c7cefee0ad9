//! However a program is built, its census is the same.

use crate::support::*;

/// Each script makes `program` from `$source`. The first is the plain build.
fn counts_agree(source: &str, scripts: &[&str]) {
    let mut plain = None;
    for script in scripts {
        println!("{script}");
        let scratch = Scratch::new();
        scratch.sh(&format!("source='{}'; {script}", case(source)));
        let target = scratch.start("exec ./program");
        let census = scratch.census(&["--pid", &target.pid]);
        assert_counts(&census, &target.truth);
        let row = |it: &serde_json::Value| (it["name"].to_string(), number(it, "count"));
        let mut rows: Vec<_> = items(&census, "types").iter().map(row).collect();
        rows.sort();
        assert_eq!(rows, *plain.get_or_insert_with(|| rows.clone()));
    }
}

#[test]
#[ignore = "needs dwz and llvm-dwp"]
fn c_by_gcc() {
    counts_agree(
        "inventory.c",
        &[
            "gcc -O2 -g $source -o program",
            "gcc -O2 -g -flto $source -o program",
            "gcc -O2 -g $source -o program; cp program twin; dwz -m shared.debug program twin",
            "gcc -O2 -g -gsplit-dwarf -c $source -o it.o; gcc it.o -o program",
            "gcc -O2 -gdwarf-4 -gsplit-dwarf -fdebug-types-section -c $source -o it.o; gcc it.o -o program",
            "gcc -O2 -gdwarf-4 -gsplit-dwarf -c $source -o it.o; gcc it.o -o program; \
             llvm-dwp-19 it.dwo -o program.dwp; rm it.dwo",
        ],
    );
}

#[test]
#[ignore = "needs dwz"]
fn cpp_by_gcc() {
    counts_agree(
        "scene.cpp",
        &[
            "g++ -O1 -g $source -o program",
            "g++ -O1 -g -flto $source -o program",
            "g++ -O1 -g $source -o program; cp program twin; dwz -m shared.debug program twin",
            "g++ -O1 -g -gsplit-dwarf -c $source -o it.o; g++ it.o -o program",
        ],
    );
}

#[test]
#[ignore = "needs clang and llvm-dwp"]
fn cpp_by_clang() {
    counts_agree(
        "scene.cpp",
        &[
            "clang++-19 -O1 -g $source -o program",
            "clang++-19 -O1 -g -gsimple-template-names $source -o program",
            "clang++-19 -O1 -g -gsimple-template-names -gsplit-dwarf -c $source -o it.o; \
             clang++-19 it.o -o program; llvm-dwp-19 it.dwo -o program.dwp; rm it.dwo",
        ],
    );
}

#[test]
#[ignore = "needs dwz"]
fn an_error_in_loading_debug_info_is_shown_as_that_error() {
    for (script, cause) in [
        (
            "cc -g -gsplit-dwarf -c $source -o it.o; cc it.o -o program; rm it.dwo",
            "it.dwo, which was not found",
        ),
        (
            "cc -g $source -o program; cp program twin; dwz -m shared program twin; rm shared",
            "shared, which was not found",
        ),
        (
            "cc -g -gz $source -o program; at=$(objdump -h program | awk '/debug_info/ {print $6}'); \
             echo damage | dd of=program bs=1 seek=$((0x$at + 24)) conv=notrunc",
            "will not decompress",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.sh(&format!("source='{}'; {script}", case("inventory.c")));
        let target = scratch.start("exec ./program");
        let warnings = scratch.census(&["--pid", &target.pid])["warnings"].to_string();
        assert!(warnings.contains(cause) && !warnings.contains("with -g"), "{warnings}");
    }
}
