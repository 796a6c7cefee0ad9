//! Each way in which a program holds its objects.

use crate::support::*;

fn counts_are_right(compiler: &str, source: &str) {
    let scratch = Scratch::new();
    scratch.build(compiler, source, "program");
    let target = scratch.start("exec ./program");
    assert_counts(&scratch.census(&["--pid", &target.pid]), &target.truth);
}

#[test]
fn c_idioms() {
    for compiler in ["cc -O2 -g", "cc -O0 -gdwarf-4 -gz -no-pie"] {
        counts_are_right(&format!("{compiler} -pthread"), "idioms.c");
    }
}

#[test]
fn cpp_containers() {
    for compiler in ["c++ -O2 -g", "c++ -O0 -g -fdebug-types-section"] {
        counts_are_right(&format!("{compiler} -std=c++17"), "containers.cpp");
    }
}

#[test]
#[ignore = "needs clang"]
fn idioms_and_containers_by_clang() {
    counts_are_right("clang-19 -O2 -g -pthread", "idioms.c");
    counts_are_right("clang++-19 -O2 -g -std=c++17", "containers.cpp");
}

#[test]
fn rust_collections() {
    for compiler in ["rustc -O -g", "rustc -g"] {
        counts_are_right(&format!("{compiler} --edition 2021"), "collections.rs");
    }
}

#[test]
#[ignore = "needs clang"]
fn what_a_pointer_disguises_is_found_or_bounded() {
    for (compiler, source) in [
        ("gcc -O0 -g", "disguises.c"),
        ("clang-19 -O2 -g", "disguises.c"),
        ("g++ -O0 -g -std=c++17", "disguises.cpp"),
        ("clang++-19 -O2 -g -std=c++17", "disguises.cpp"),
        ("rustc -g -Awarnings --edition 2021", "disguises.rs"),
    ] {
        let scratch = Scratch::new();
        scratch.build(compiler, source, "program");
        let target = scratch.start("exec ./program");
        let census = scratch.census(&["--pid", &target.pid]);
        assert_counts(&census, &target.truth);
        assert_ranges(&census, &target.truth["hidden"]);
    }
}

#[test]
fn structs_that_share_a_name_are_kept_apart() {
    let scratch = Scratch::new();
    let unit = |name: &str, words: u32| {
        format!(
            "#include <stdlib.h>
             struct state {{ long a[{words}]; }};
             struct holder {{ struct state *state; }} {name};
             void fill_{name}(void) {{ {name}.state = calloc(1, sizeof(struct state)); }}"
        )
    };
    scratch.write("a.c", unit("a", 5));
    scratch.write("b.c", unit("b", 40));
    scratch.write(
        "main.c",
        r#"#include <unistd.h>
           void fill_a(void), fill_b(void);
           int main(void) { char byte; fill_a(), fill_b(); return write(1, "{}\n", 3) + read(0, &byte, 1); }"#,
    );
    scratch.sh("cc -g a.c b.c main.c -o program");
    let target = scratch.start("exec ./program");
    let census = scratch.census(&["--pid", &target.pid]);
    let states = items(&census, "types").iter().filter(|each| each["name"] == "state");
    let found: Vec<_> = states.map(|each| (number(each, "size"), number(each, "count"))).collect();
    assert_eq!(found, [(320, 1), (40, 1)]);
}

#[test]
fn hints_explain_what_cannot_be_inferred() {
    let scratch = Scratch::new();
    scratch.build("cc -O2 -g", "opaque.c", "program");
    let target = scratch.start("exec ./program");

    let unaided = scratch.census(&["--pid", &target.pid]);
    for name in ["apple", "pear", "session", "token", "left", "right"] {
        assert!(find(items(&unaided, "types"), "name", name).is_none(), "{name} was guessed");
    }
    assert_ranges(&unaided, &target.truth["types"]);

    let hints = case("hints-format-1.toml");
    assert_counts(&scratch.census(&["--pid", &target.pid, "--hints", &hints]), &target.truth);
}

#[test]
fn a_hint_that_does_not_fit_names_its_line() {
    let scratch = Scratch::new();
    scratch.build("cc -O2 -g", "opaque.c", "program");
    let target = scratch.start("exec ./program");
    for (table, phrase) in [
        ("[[pointer]]\nat = 'server.dta'\ntype = 'token'", "the nearest is `data`"),
        ("[[pointer]]\nat = 'sever.data'\ntype = 'token'", "no struct or variable `sever`"),
        ("[[pointer]]\nat = 'server.data'\ntype = 'tokn'", "defines no type `tokn`"),
        ("[[pointer]]\nat = 'server.side'\ntype = 'token'", "is not a pointer"),
        ("[[union]]\nat = 'server.choice'\narm = 'r'", "no union with an arm `r`"),
        ("[[pointer]]\ncount = '(1 << shift'\nat = 'server.slots'", "a `)` is missing"),
        ("[[pointer]]\nholds = 'token'\nat = 'server.data'", "unknown field `holds`"),
    ] {
        scratch.write("hints.toml", format!("format = 1\n{table}\n"));
        let run = scratch.layout(&["census", "--pid", &target.pid, "--hints", "hints.toml"]);
        assert_says(&run.stderr, &["hints.toml:3: "]);
        run.fails_with(phrase);
    }
}
