//! Valid input of the rarer kinds.

use std::fs::File;

use crate::support::{Scratch, assert_says, items, refused, succeeded, text};

const SOURCE: &str =
    "struct first { char c; long long l; short s; } a; struct second { int i[3]; } b;";

fn names(scratch: &Scratch, input: &str) -> Vec<String> {
    let document = scratch.json(&["list", input]);
    assert_eq!(document["incomplete"], false, "{input}");
    let entries = items(&document["types"]).iter();
    let mut names: Vec<_> =
        entries.map(|it| format!("{} {}", text(&it["name"]), it["size"])).collect();
    names.sort();
    names
}

#[test]
fn a_dash_is_standard_input() {
    let scratch = Scratch::new();
    scratch.write("a.c", SOURCE).sh("cc -g -c a.c");
    scratch.text(&["snapshot", "a.o", "-o", "saved"]);
    let stdin = |name| File::open(scratch.path(name)).unwrap();
    for input in ["a.o", "saved"] {
        let output = scratch.layout(&["inspect", "-", "first"]).stdin(stdin(input)).output();
        assert_eq!(succeeded(output.unwrap()), scratch.text(&["inspect", input, "first"]));
    }
    assert_says(
        &refused(scratch.layout(&["diff", "-", "-"]).stdin(stdin("a.o"))),
        &["only one file can be -"],
    );
    assert_says(&scratch.refusal(&["list", "-"]), &["standard input is empty"]);
}

#[test]
#[ignore = "needs clang-19"]
fn compact_relocations_and_zeroed_offsets() {
    let scratch = Scratch::new();
    scratch.write("a.c", SOURCE).write("all.cpp", format!("#include <bits/stdc++.h>\n{SOURCE}"));
    for target in ["x86_64", "aarch64", "riscv64", "powerpc64"] {
        scratch.sh(&format!(
            "clang-19 --target={target}-linux-gnu -g -c -Wa,--crel,--allow-experimental-crel a.c"
        ));
        assert!(memchr::memmem::find(&scratch.read("a.o"), b".crel.debug_info").is_some());
        assert_eq!(names(&scratch, "a.o"), ["first 24", "second 12"], "{target}");
    }
    scratch.sh("clang++-19 -g -fno-eliminate-unused-debug-types -gz=zstd -c all.cpp");
    assert_eq!(scratch.inspect("all.o", "first")["size"], 24);
}

#[test]
#[ignore = "needs clang-19"]
fn a_coff_object_with_more_than_65535_sections() {
    let scratch = Scratch::new();
    let sections: String =
        (0..66_000).map(|n| format!(".section .d{n},\"dr\"\n.byte 0\n")).collect();
    scratch
        .write("a.c", SOURCE)
        .write("sections.s", sections)
        .sh("clang-19 --target=x86_64-w64-mingw32 -gdwarf-4 -S a.c; cat sections.s a.s > big.s
         clang-19 --target=x86_64-w64-mingw32 -c big.s");
    assert!(scratch.read("big.o").starts_with(b"\0\0\xff\xff"));
    assert_eq!(names(&scratch, "big.o"), ["first 24", "second 12"]);
}

#[test]
#[ignore = "needs gcc 12 and GNU binutils"]
fn every_table_of_concatenated_btf() {
    let scratch = Scratch::new();
    scratch
        .write("a.c", SOURCE)
        .write("b.c", "struct third { char c[5]; } c; struct second { int i[3]; } d;")
        .sh("gcc -gbtf -c a.c b.c; ld -r a.o b.o -o both.o; ar rc both.a a.o b.o
         objcopy --dump-section .BTF=raw both.o; cp raw junk; echo junk >> junk");
    for input in ["both.o", "both.a", "raw"] {
        assert_eq!(names(&scratch, input), ["first 24", "second 12", "third 5"], "{input}");
    }
    assert_eq!(scratch.json(&["list", "junk"])["incomplete"], true);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU binutils")]
fn a_build_id_may_follow_other_notes_in_any_section() {
    let scratch = Scratch::new();
    // As the kernel's own script gathers them.
    scratch
        .write("notes.ld", "SECTIONS { .notes : { *(.note.first) *(.note.gnu.build-id) } }")
        .write("note.s", ".section .note.first,\"a\",%note\n.balign 4\n.long 6, 2, 3\n.asciz \"Linux\"\n.balign 4\n.long 7\n")
        .write("a.c", SOURCE)
        .sh("cc -g -c a.c note.s; ld -e 0 --build-id=0xabcdef12 -T notes.ld note.o a.o -o full 2>&1
             mkdir -p root/.build-id/ab; objcopy --only-keep-debug full root/.build-id/ab/cdef12.debug
             strip full -o bare; readelf -S bare | grep -q ' .notes'");
    let document = scratch.json(&["inspect", "bare", "first", "--debug-dir", "root"]);
    assert_eq!(document["types"][0]["size"], 24);
}

#[test]
fn a_folder_given_with_dash_i_comes_before_the_servers_headers() {
    let scratch = Scratch::new();
    scratch
        .write("pg_config", "#!/bin/sh\nprintf '%s\\n' \"$PWD/server\" 'PostgreSQL 17.2' '' ''")
        .write("server/postgres.h", "")
        .write("server/utils/rel.h", "#include \"nodes/key.h\"\nstruct rel { struct key key; };")
        .write("server/nodes/key.h", "struct key { char c[1]; };")
        .write("outer/utils/rel.h", "struct rel { char c[2]; };")
        .write("inner/nodes/key.h", "struct key { char c[3]; };")
        .sh("chmod +x pg_config");
    for (flags, size) in [(&[][..], 1), (&["-Iouter"], 2), (&["-I", "inner"], 3)] {
        let args = ["inspect", "pg:utils/rel.h", "rel", "--pg-config", "./pg_config", "--"];
        assert_eq!(scratch.json(&[&args, flags].concat())["types"][0]["size"], size);
    }
}

#[test]
fn a_server_with_assertions_is_told_from_its_binary() {
    let scratch = Scratch::new();
    let banner = format!("{SOURCE} const char version[] = \"postgres (PostgreSQL) 17.2\";");
    scratch
        .write("plain.c", &banner)
        .write("checked.c", banner + "const char m[] = \"detected write past chunk end in %s\";")
        .write("view.csv", "name,total_bytes,used_bytes\ncache,8192,4096\n")
        .sh("cc -g -c plain.c checked.c");
    for (binary, count) in [("plain.o", 0), ("checked.o", 1)] {
        let document = scratch
            .json(&["contexts", "view.csv", "--binary", binary, "--type", "first", "-n", "9"]);
        let warnings = items(&document["warnings"]).iter();
        assert_eq!(warnings.filter(|warning| text(warning).contains("assertions")).count(), count);
    }
}

#[test]
fn each_limit_is_named_as_the_manual_gives_it() {
    let manual = include_str!("../../../docs/inputs.md");
    let long = "n".repeat(250_000);
    let scratch = Scratch::new();
    for (source, limit) in [
        (format!("struct s {{ int {long}{long}; }};"), "256 KiB"),
        (
            format!(
                "{} struct s {{ int a; }}; {}",
                format!("namespace {long} {{").repeat(5),
                "}".repeat(5)
            ),
            "1 MiB",
        ),
        (format!("struct s {{ char c{}; }};", "[1]".repeat(33)), "32 dimensions"),
    ] {
        scratch.write("a.hpp", source + "struct fine { int a; };");
        assert_says(&scratch.refusal(&["inspect", "a.hpp", "s"]), &[limit]);
        assert_says(manual, &[limit]);
    }
}
