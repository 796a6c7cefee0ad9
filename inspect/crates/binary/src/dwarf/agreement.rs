//! Checks that [`quick`] and [`super::fingerprint`] put the same definitions together.

use std::path::{Path, PathBuf};
use std::process::Command;

use foldhash::HashMap;

use super::fingerprint::Use;
use super::navigator::Navigator;
use super::quick::{self, Finding};
use super::units::{EntryId, Units};
use crate::catalog::Catalog;
use crate::object::{self, Bytes, DebugInfo};

/// How many definitions there are, and in how many groups.
fn count_agreeing_groups(path: &Path) -> (usize, usize) {
    let bytes = Bytes::open(path).unwrap();
    let info = object::debug_info(path, &bytes, &[], &mut Catalog::default()).unwrap();
    let DebugInfo::Dwarf(objects) = info else { panic!("{path:?} has no DWARF") };
    let mut units = Units::default();
    objects.iter().for_each(|object| units.add(object));

    let (mut navigator, mut table) = (Navigator::new(&units), quick::Table::default());
    let (mut general_of, mut quick_of) = (HashMap::default(), HashMap::default());
    let mut definitions = 0;
    for index in sample(units.list.len()) {
        let unit = navigator.enter(index).unwrap();
        let mut findings = Vec::new();
        if !quick::suits(&unit) || table.findings(&unit, &mut findings).is_none() {
            continue;
        }
        for finding in findings {
            let Finding::Definition { offset, key: quick } = finding else { continue };
            let id = EntryId { unit: index, offset };
            let general = navigator.fingerprint(id, Use::ByValue).unwrap();
            let is_joined_alike = *general_of.entry(quick).or_insert(general) == general;
            let is_parted_alike = *quick_of.entry(general).or_insert(quick) == quick;
            if !is_joined_alike || !is_parted_alike {
                let node = navigator.node(id).unwrap();
                let verb = if is_joined_alike { "parts" } else { "joins" };
                panic!("only the quick way {verb} {:?}", navigator.qualified_name(&node));
            }
            definitions += 1;
        }
    }
    (definitions, general_of.len())
}

/// All of a kernel's units would take minutes in an unoptimised build.
fn sample(unit_count: usize) -> impl Iterator<Item = u32> {
    const MAX_UNITS: usize = 200;
    (0..unit_count as u32).step_by(unit_count.div_ceil(MAX_UNITS))
}

/// Compiles each source as a unit, and links them.
fn count_in_sources(sources: &[String], flags: &str) -> (usize, usize) {
    let directory = tempfile::tempdir().unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-w", "-r", "-nostdlib", "-fcommon", "-fno-eliminate-unused-debug-types"]);
    for (number, source) in sources.iter().enumerate() {
        std::fs::write(directory.path().join(format!("{number}.c")), source).unwrap();
        compiler.arg(format!("{number}.c"));
    }
    compiler.args([flags, "-o", "all.o"]).current_dir(directory.path());
    assert!(compiler.status().unwrap().success());
    count_agreeing_groups(&directory.path().join("all.o"))
}

#[test]
fn every_small_difference_parts_two_types() {
    let bodies = [
        "enum { A, B } m;",
        "enum { A, C } m;",
        "enum { A, B = 7 } m;",
        "enum { A, B, C } m;",
        "int m;",
        "int n;",
        "unsigned m;",
        "const int m;",
        "int m : 3;",
        "int m : 4;",
        "int m[2];",
        "int m[1][2];",
        "int m __attribute__((vector_size(8)));",
        "int m __attribute__((aligned(4)));",
        "int (*m)();",
        "int (*m)(void);",
        "int (*m)(int);",
        "int (*m)(int, ...);",
        "struct a *m;",
        "struct b *m;",
        "struct { int m; };",
        "union { int m; };",
        "\nunion { int m; };",
    ];
    let twice = bodies.iter().chain(&bodies);
    let sources: Vec<String> = twice.map(|body| format!("struct s {{ {body} }};")).collect();
    assert_eq!(count_in_sources(&sources, "-gdwarf-5"), (2 * bodies.len(), bodies.len()));
}

#[test]
fn the_hard_cases_are_grouped_alike() {
    // Read when the test runs, so that the packaged crate builds without it.
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases/layouts/hard.c");
    let hard = std::fs::read_to_string(path).unwrap();
    let sources = [hard.clone(), format!("#define main other_main\n#line 1\n{hard}")];
    for flags in ["-gdwarf-2", "-gdwarf-5"] {
        let (definitions, groups) = count_in_sources(&sources, flags);
        assert!(groups > 20 && definitions == 2 * groups, "{definitions} in {groups}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_corpus_is_grouped_alike() {
    let default = || std::env::home_dir().unwrap().join(".cache/slabfit-corpus");
    let corpus = std::env::var_os("SLABFIT_CORPUS").map_or_else(default, PathBuf::from);
    for file in ["pg18/bin/postgres", "xfs.ko", "vmlinux"] {
        let (definitions, groups) = count_agreeing_groups(&corpus.join(file));
        assert!(groups > 500 && definitions > 5 * groups, "{file}: {definitions} in {groups}");
    }
}
