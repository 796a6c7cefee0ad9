//! Each mistake exits with 2, and names its cause and its remedy.

use crate::support::{Scratch, assert_says, refused};

#[test]
fn files_that_hold_no_types() {
    let scratch = Scratch::new();
    scratch
        .write("notes.txt", "hello")
        .write("empty", "")
        .write("none.c", "")
        .write("a.c", "struct s { int a; } v;");
    scratch.sh("cc -c a.c -o bare.o && cc -g1 -c a.c -o lines.o && cc -g -c a.c && head -c 300 a.o > cut.o");
    let cases: [(&str, &[&str]); 10] = [
        ("absent", &["absent", "no such file"]),
        ("absent.h", &["absent.h", "no such file"]),
        ("notes.txt", &["not a binary", "source file"]),
        ("empty", &["is empty"]),
        (".", &["is a directory"]),
        ("/dev/zero", &["device"]),
        ("none.c", &["none.c compiles, but defines no types"]),
        ("bare.o", &["no debug info", "-g", "debug package", "pg:"]),
        ("lines.o", &["no debug info"]),
        ("cut.o", &["truncated or damaged"]),
    ];
    for (input, phrases) in cases {
        assert_says(&scratch.refusal(&["inspect", input, "s"]), phrases);
    }
}

#[test]
fn compilers_and_pg_config() {
    let scratch = Scratch::new();
    scratch.write("a.h", "struct s { MISSING a; };");
    assert_says(
        &scratch.refusal(&["inspect", "a.h", "s"]),
        &["does not compile", "after --", "MISSING"],
    );
    assert_eq!(
        scratch.json(&["inspect", "a.h", "s", "--", "-DMISSING=short"])["types"][0]["size"],
        2
    );
    assert_says(
        &refused(scratch.layout(&["demo"]).env("CC", "no-such-cc")),
        &["`no-such-cc`", "$CC"],
    );
    let no_config =
        refused(scratch.layout(&["list", "pg:utils/rel.h"]).env("PG_CONFIG", "./absent"));
    assert_says(&no_config, &["./absent", "--pg-config", "postgresql-server-dev"]);

    scratch
        .write("pg_config", "#!/bin/sh\nprintf '%s\\n' \"$PWD\" 'PostgreSQL 16.1' '' ''")
        .sh("chmod +x pg_config");
    assert_says(
        &scratch.refusal(&["list", "pg:a.h", "--pg-config", "./pg_config"]),
        &["server headers of PostgreSQL 16.1"],
    );
    scratch.write("postgres.h", "#define MISSING long");
    assert_says(
        &scratch.text(&["inspect", "pg:a.h", "s", "--pg-config", "./pg_config"]),
        &["pg16-aset", "pg16-slab"],
    );
}

#[test]
fn numbers_and_allocators() {
    let cases: [(&str, &[&str]); 9] = [
        ("--size 8192 -a pg18-slab", &["pg18-slab cannot hold", "raise the block size"]),
        ("--size 1 -a pg18-slab", &["at least 8 bytes"]),
        ("--size 1G -a pg18-aset", &["palloc refuses"]),
        ("--size 0", &["at least 1"]),
        ("--size 272 --count 18446744073709551615", &["overflow", "smaller count"]),
        ("--size 272 --count 99999999999999999999", &["overflows"]),
        ("--size 272 -a pg14-bump", &["no allocator `pg14-bump`", "pg17-bump"]),
        ("--size 272 -a pg18-aset --block-size 8k:1k", &["no less than"]),
        ("--size 272 -a glibc --block-size 8k", &["applies to PostgreSQL"]),
    ];
    for (args, phrases) in cases {
        let args: Vec<&str> = ["fit"].into_iter().chain(args.split(' ')).collect();
        assert_says(&Scratch::new().refusal(&args), phrases);
    }
}
