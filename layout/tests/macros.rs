//! The macros against the compiler: what they accept, and what they say when they stop a build.

#![allow(dead_code, reason = "the types are only measured")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use slabfit_layout::{
    Record, assert_fits, assert_no_padding, assert_offset, assert_size, record_of,
};

#[repr(C)]
struct Declared {
    valid: bool,
    row: u32,
    r#type: u8,
}

#[repr(C, packed)]
struct Packed(u8, u32);

struct Generic<T> {
    key: T,
    value: [T; 3],
}

struct Empty {}

assert_size!(Declared, 12);
assert_size!(Declared, <= 12);
assert_offset!(Declared, r#type, 8);
assert_offset!(Packed, 1, 1);
assert_no_padding!(Packed { 0, 1 });
assert_no_padding!(Generic<u16> { key, value });
assert_no_padding!(Empty {});
assert_fits!([u8; 256], "pg18-aset", 264);
assert_fits!(Generic<u32>, "kmalloc", 16);

fn places(record: &Record) -> Vec<(&str, u64, u64)> {
    let ranges = record.members().iter().map(|each| (each.name().unwrap(), each.range().unwrap()));
    ranges.map(|(name, range)| (name, range.start().bytes(), range.size().bytes())).collect()
}

#[test]
fn a_record_has_the_compilers_layout() {
    let record = record_of!(Declared { valid, row, r#type });
    assert_eq!(record.name(), Some("macros::Declared"));
    assert_eq!((record.size(), record.align()), (12, Some(4)));
    assert_eq!(places(&record), [("valid", 0, 1), ("row", 4, 4), ("type", 8, 1)]);
    assert_eq!(record.members()[1].ty().to_string(), "u32");
    assert_eq!(record.best_size().unwrap().size(), 8);

    let packed = record_of!(Packed { 0, 1 });
    assert_eq!(places(&packed), [("0", 0, 1), ("1", 1, 4)]);
    assert_eq!((packed.size(), packed.align(), packed.doubt()), (5, Some(1), None));
}

#[test]
fn a_record_can_be_built_in_generic_code() {
    fn size<T>() -> u64 {
        record_of!(Generic<T> { key, value }).size()
    }
    assert_eq!((size::<u8>(), size::<u32>()), (4, 16));
}

/// Each line of a program, and what the compiler must say about it.
const FAILURES: &[(&str, &str)] = &[
    ("assert_size!(Entry, 8);", "`Entry` is 12 bytes, not 8"),
    ("assert_size!(Entry, 16);", "`Entry` is 12 bytes, not 16"),
    ("assert_size!(Entry, <= 11);", "`Entry` is 12 bytes, over its limit of 11"),
    ("assert_offset!(Entry, row, 1);", "`Entry.row` is at offset 4, not 1"),
    ("assert_offset!(Entry, rows, 4);", "no field `rows`"),
    ("assert_no_padding!(Entry { valid, row, pinned });", "12 bytes, of which padding takes 6"),
    ("assert_no_padding!(Entry { row, row, row });", "bound multiple times"),
    ("fn partial() { record_of!(Entry { valid, row }); }", "pattern"),
    (r#"assert_fits!([u8; 257], "pg18-aset", 264);"#, "pg18-aset is 520 with any header"),
    (r#"assert_fits!(Entry, "dlmalloc", 16);"#, "there is no allocator `dlmalloc`; use pg14"),
    (r#"assert_fits!([u8; 5 << 20], "kmalloc", 8 << 20);"#, "kmalloc cannot hold"),
    (r#"assert_fits!(Line, "pg18-aset", 128);"#, "`Line` needs an alignment of 64"),
];

#[test]
fn a_false_assertion_stops_the_build_and_says_what_was_found() {
    let project = scratch_project();
    let prelude = "use slabfit_layout::*;
        #[repr(C)] struct Entry { valid: bool, row: u32, pinned: bool }
        #[repr(align(64))] struct Line(u8);
        fn main() {}";
    let write = |name: &str, line: &str| {
        fs::write(project.join(format!("src/bin/{name}.rs")), format!("{prelude}\n{line}\n"))
    };
    write("control", "assert_size!(Entry, 12);").unwrap();
    for (number, (line, _)) in FAILURES.iter().enumerate() {
        write(&format!("case{number}"), line).unwrap();
    }

    let output = Command::new(env!("CARGO"))
        .args(["check", "--offline", "--bins", "--keep-going", "--message-format=short"])
        .args(["--color=never", "--target-dir=target"])
        .current_dir(&project)
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!said.contains(r#"(bin "control") due to"#), "{said}");
    for (number, (line, expected)) in FAILURES.iter().enumerate() {
        let file = format!("case{number}.rs:5:");
        let is_it = |error: &str| error.contains(&file) && error.contains(expected);
        assert!(said.lines().any(is_it), "`{line}` should fail with `{expected}`:\n{said}");
    }
}

/// A crate that depends on this one, at the versions that are already downloaded.
fn scratch_project() -> PathBuf {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("false-assertions");
    let ours = Path::new(env!("CARGO_MANIFEST_DIR"));
    fs::create_dir_all(project.join("src/bin")).unwrap();
    let manifest = format!(
        "[workspace]\n[package]\nname = 'cases'\nedition = '2021'\n\
         [dependencies]\nslabfit-layout = {{ path = {ours:?} }}\n"
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    let lock = ours.ancestors().map(|folder| folder.join("Cargo.lock")).find(|lock| lock.exists());
    fs::copy(lock.unwrap(), project.join("Cargo.lock")).unwrap();
    project
}
