//! Every malloc, against a program that keeps a record of its allocations.

use serde_json::Value;

use crate::support::*;

/// The libraries of another suite of Debian's, as `benches/unpack-debian` leaves them.
pub(crate) fn libraries_of(suite: &str) -> String {
    let folder = corpus().join(suite).join("usr/lib/x86_64-linux-gnu").canonicalize();
    folder.unwrap_or_else(|_| panic!("unpack {suite} as .ci/run does")).display().to_string()
}

/// The flags that link a program with another suite's C library.
pub(crate) fn linked_with(suite: &str) -> String {
    let folder = libraries_of(suite);
    format!(
        "-Wl,--dynamic-linker={folder}/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,{folder}"
    )
}

/// `environment` selects the malloc, unless `compiler` does.
fn every_chunk_is_found(allocator: &str, compiler: &str, environment: &str) {
    let scratch = Scratch::new();
    scratch.build(&format!("{compiler} -O2 -g -pthread"), "mallocs.c", "mallocs");
    let census = |arguments: &str| {
        let target = scratch.start(&format!("{environment} exec ./mallocs {arguments}"));
        (scratch.census(&["--pid", &target.truth["pid"].to_string()]), target.truth.clone())
    };
    let of_libc = number(&census("none").0, "chunk_count");
    assert!(of_libc < 20, "{of_libc}");
    for arguments in ["", "fork"] {
        let (census, truth) = census(arguments);
        assert_eq!(census["incomplete"], false, "{}", census["warnings"]);
        let heap = find(items(&census, "heaps"), "allocator", allocator).unwrap();
        assert_eq!(number(heap, "chunk_count"), number(&truth, "chunks") + of_libc, "{arguments}");
        assert_found(&census, &truth);
    }
}

/// Untyped chunks of the same sizes may keep a count from being called exact.
#[track_caller]
pub(crate) fn assert_found(census: &Value, truth: &Value) {
    assert_eq!(census["incomplete"], false, "{}", census["warnings"]);
    for (name, count) in truth["types"].as_object().unwrap() {
        let found = find(items(census, "types"), "name", name).map(|it| number(it, "count"));
        assert_eq!(found.unwrap_or(0), *count, "{name}");
    }
}

#[test]
fn glibc() {
    every_chunk_is_found("glibc", "cc", "");
}

#[test]
#[ignore = "needs libc6 of Debian's sid"]
fn the_newest_glibc() {
    every_chunk_is_found("glibc", &format!("cc {}", linked_with("sid")), "");
}

#[test]
#[ignore = "needs jemalloc"]
fn jemalloc() {
    for options in ["", "tcache_max:1048576,retain:false", "san_guard_large:1,san_guard_small:1"] {
        let environment = format!("MALLOC_CONF={options} LD_PRELOAD=libjemalloc.so.2");
        every_chunk_is_found("jemalloc", "cc", &environment);
    }
}

#[test]
#[ignore = "needs libjemalloc2 of Debian's bullseye and sid"]
fn older_and_newer_jemalloc() {
    let preloaded = |suite| format!("LD_PRELOAD={}/libjemalloc.so.2", libraries_of(suite));
    every_chunk_is_found("jemalloc", "cc", &preloaded("bullseye"));
    let compiler = format!(
        "cc {} -Wl,--no-as-needed,--allow-shlib-undefined {}/libjemalloc.so.2",
        linked_with("sid"),
        libraries_of("sid")
    );
    every_chunk_is_found("jemalloc", &compiler, "");
}

#[test]
#[ignore = "needs mimalloc"]
fn mimalloc_2() {
    every_chunk_is_found("mimalloc", "cc", "LD_PRELOAD=libmimalloc.so.2");
}

#[test]
#[ignore = "needs libc6 and libmimalloc3 of Debian's trixie"]
fn mimalloc_3() {
    let compiler = format!(
        "cc {} -Wl,--no-as-needed,--allow-shlib-undefined {}/libmimalloc.so.3",
        linked_with("trixie"),
        libraries_of("trixie")
    );
    // Version 3.0.1 can damage its own lists when another thread frees an aligned object.
    every_chunk_is_found("mimalloc", &format!("{compiler} -DUNALIGNED"), "");
}

#[test]
#[ignore = "needs tcmalloc"]
fn tcmalloc() {
    every_chunk_is_found("tcmalloc", "cc", "LD_PRELOAD=libtcmalloc_minimal.so.4");
}

#[test]
#[ignore = "needs musl-gcc"]
fn musl() {
    every_chunk_is_found("musl", "musl-gcc", "");
    every_chunk_is_found("musl", "musl-gcc -static", "");
    every_chunk_is_found("musl", &format!("musl-gcc -static '{}'", case("small_secret.c")), "");
}

#[test]
#[ignore = "needs jemalloc, mimalloc, tcmalloc and musl-gcc"]
fn counts_are_the_same_on_every_malloc() {
    let scratch = Scratch::with_inventory();
    scratch.build("c++ -O2 -g", "scene.cpp", "scene");
    scratch.build("rustc --edition 2021 -O -g", "library.rs", "library");
    // Unoptimised, because musl does not say where it saves the registers that hold locals.
    scratch.build("musl-gcc -g", "inventory.c", "on-musl");
    let libraries = ["libjemalloc.so.2", "libmimalloc.so.2", "libtcmalloc_minimal.so.4"];
    let programs = libraries.into_iter().flat_map(|library| {
        ["inventory", "scene", "library"].map(|name| format!("LD_PRELOAD={library} exec ./{name}"))
    });
    for script in programs.chain(["exec ./on-musl".to_owned()]) {
        println!("{script}");
        let target = scratch.start(&script);
        assert_found(&scratch.census(&["--pid", &target.pid]), &target.truth);
    }
}

#[test]
#[ignore = "needs jemalloc"]
fn advice_prices_with_the_allocator_in_use() {
    let scratch = Scratch::with_inventory();
    let target = scratch.start("LD_PRELOAD=libjemalloc.so.2 exec ./inventory");
    let advice = scratch.layout(&["advise", "--pid", &target.pid]).text();
    assert!(advice.contains("under jemalloc") && !advice.contains("under glibc"), "{advice}");
}

#[test]
fn an_allocator_that_cannot_be_read_is_named() {
    let scratch = Scratch::new();
    scratch.write("empty.c", "int unused;");
    scratch.build("cc -O2 -g", "inventory.c", "inventory");
    for (library, phrase) in [
        ("libjemalloc.so.9", "jemalloc in a version"),
        ("libmimalloc.so.9", "mimalloc in a version"),
        ("libtcmalloc.so.9", "tcmalloc in a version"),
        ("libgc.so.9", "Boehm's collector"),
    ] {
        scratch.sh(&format!("cc -shared empty.c -o {library}"));
        let target = scratch.start(&format!("LD_PRELOAD=$PWD/{library} exec ./inventory"));
        let report = scratch.layout(&["census", "--pid", &target.pid]).text();
        assert_says(
            &report.split_whitespace().collect::<Vec<_>>().join(" "),
            &["Incomplete", phrase],
        );
    }
}
