//! Ranges that hold the truth, where a pointer's type does not tell the whole story.

use serde_json::Value;

use crate::support::*;

fn census_of(compiler: &str, source: &str, libraries: &str) -> (Value, Value) {
    let scratch = Scratch::new();
    scratch.sh(&format!(
        "{compiler} -w -g -O1 '{}' {libraries} -o program",
        case(&format!("counts/{source}"))
    ));
    let target = scratch.start("exec ./program");
    (scratch.census(&["--pid", &target.pid]), target.truth.clone())
}

fn all_are_found(compiler: &str, source: &str, libraries: &str) {
    let (census, truth) = census_of(compiler, source, libraries);
    assert_found(&census, &truth, &format!("{source} by {compiler}"));
}

fn assert_found(census: &Value, truth: &Value, place: &str) {
    assert_ranges(census, &truth["types"]);
    for (name, count) in truth["types"].as_object().unwrap() {
        let found =
            find(items(census, "types"), "name", name).map_or(0, |row| number(row, "count"));
        assert_eq!(found, *count, "{name} in {place}");
    }
}

#[test]
fn lists_of_several_types_and_short_arrays() {
    for source in ["timers.c", "inherit.c", "adjacency.c", "buckets.c"] {
        all_are_found("cc", source, "");
    }
    let (census, truth) = census_of("cc", "small-arrays.c", "");
    assert_ranges(&census, &truth["types"]);
    assert_eq!(named(&census, "types", "vertex")["count_reasons"][0], "unknown_length");
}

#[test]
fn idioms_that_hide_objects() {
    let scratch = Scratch::new();
    scratch.build("cc -w -g -O2", "counts/idioms.c", "program");
    let found = "obstack tagged_list tagged_union array_after_owner top_as_index tagged_leaves \
                 bytes_after_header opaque_in_arena cut_short binary_strings";
    let in_range = "byte_buffer flexible_pool array_pool payloads header_pool header_of_same_size \
                    sparse_table spare_objects first_chunk_free struct_as_text \
                    changed_and_lost count_of_others one_more_than_said";
    for idiom in found.split(' ').chain(in_range.split(' ')) {
        let target = scratch.start(&format!("exec ./program {idiom}"));
        let census = scratch.census(&["--pid", &target.pid]);
        assert_eq!(census["incomplete"], false, "{idiom}");
        assert_eq!(missed_ranges(&census, &target.truth["types"]), [""; 0], "{idiom}");
        let has_leak = census["holders"].to_string().contains("nothing points to it");
        assert_eq!(has_leak, idiom == "changed_and_lost", "{idiom}");
        if found.contains(idiom) {
            assert_found(&census, &target.truth, idiom);
        }
    }
}

#[test]
fn a_dropped_vector_is_not_sure_of_a_chunk_that_a_lasting_slice_has() {
    let scratch = Scratch::new();
    scratch.build("rustc -g -O --edition=2021", "counts/reused.rs", "program");
    let target = scratch.start("exec ./program");
    let census = scratch.census(&["--pid", &target.pid]);
    let least =
        |name| find(items(&census, "types"), "name", name).map(|it| number(it, "count_min"));
    assert!(least("reused::Old") == Some(0) || least("reused::New") == Some(100), "{census:#}");
}

const STANDARD: [&str; 5] = [
    "standard-containers.cpp",
    "shared-derived.cpp",
    "shared-array.cpp",
    "list-pointer.cpp",
    "erased.cpp",
];

#[test]
fn libstdcxx_in_both_abis() {
    STANDARD.iter().for_each(|source| all_are_found("c++ -std=c++20", source, ""));
    all_are_found("c++ -std=c++20 -D_GLIBCXX_USE_CXX11_ABI=0", STANDARD[0], "");
}

#[test]
#[ignore = "needs clang and libc++"]
fn libcxx() {
    STANDARD
        .iter()
        .for_each(|source| all_are_found("clang++-19 -std=c++20 -stdlib=libc++", source, ""));
}

#[test]
#[ignore = "needs Abseil and Boost"]
fn abseil_and_boost() {
    all_are_found("c++", "abseil.cpp", "$(pkg-config --libs absl_flat_hash_map)");
    all_are_found("c++", "boost.cpp", "");
}

#[test]
#[ignore = "needs protobuf"]
fn protobuf() {
    let generated = Scratch::new();
    generated.sh(&format!("protoc -I '{}' shop.proto --cpp_out .", case("counts")));
    let compiler = format!("c++ -I '{}'", generated.path("").display());
    all_are_found(&compiler, "protobuf.cpp", "-lprotobuf");
}

#[test]
fn unsized_values_in_rust() {
    let scratch = Scratch::new();
    scratch.build("rustc --edition 2021 -g -O", "counts/tails.rs", "program");
    let target = scratch.start("exec ./program");
    let census = scratch.census(&["--pid", &target.pid]);
    assert_eq!(named(&census, "types", "tails::Item")["count"], 1000);
    assert_typed(&census, 97);
}

#[test]
fn hints_by_path_mask_element_and_size_each_say_what_they_won() {
    let scratch = Scratch::new();
    scratch.build("cc -g -O1 -fno-builtin", "counts/hinted.c", "program");
    let target = scratch.start("exec ./program");
    scratch.write(
        "hints.toml",
        "format = 1
         pointer = [
           { at = 'box.content', under = 'shelf.left', type = 'apple' },
           { at = 'box.content', under = 'shelf.right', type = 'pear' },
           { at = 'tagged_job', type = 'job', member = 'link', mask = -8 },
           { at = 'grid.cells', count = 'extents[0] * extents[1]' },
           { at = 'no_apple', type = 'pear' },
         ]
         root = [{ type = 'orphan', context = 'malloc' }]",
    );
    let args = ["--pid", &target.pid, "--hints", "hints.toml"];
    let census = scratch.census(&args);
    assert_counts(&census, &target.truth);
    let won: Vec<u64> = items(&census, "hints").iter().map(|hint| number(hint, "won")).collect();
    assert_eq!(won, [1, 1, 1, 1, 0, 1]);
    let run = scratch.layout(&[&["census"], &args[..]].concat());
    assert_says(&run.stderr, &["hints.toml:7: the hint on `no_apple` did nothing"]);
}

#[test]
fn untyped_memory_leads_the_report_under_the_member_that_holds_it() {
    let scratch = Scratch::new();
    scratch.write(
        "main.cpp",
        r#"#include <stdlib.h>
           #include <string.h>
           #include <unistd.h>
           template <class T> struct swiss { signed char *control; };
           struct Store { void *cache; swiss<long> table; } *store;
           int main() {
               store = new Store{calloc(1, 64), {(signed char *)memset(malloc(1 << 20), 0x80, 1 << 20)}};
               *(void **)store->cache = memset(malloc(3 << 20), 0xa5, 3 << 20);
               char byte;
               return write(1, "{}\n", 3) + read(0, &byte, 1);
           }"#,
    );
    scratch.sh("c++ -g main.cpp -o program");
    let target = scratch.start("exec ./program");
    let census = scratch.census(&["--pid", &target.pid]);
    assert!(number(&census, "typed_bytes") < 100);
    let text = scratch.layout(&["census", "--pid", &target.pid]).text();
    assert_says(
        text.lines().find(|line| line.contains("%) is")).unwrap(),
        &["3.0 MiB", "untyped, under store -> Store.cache"],
    );
    assert_says(&text, &["swiss<long", "a container that is not known", "A hint on Store.cache"]);
}
