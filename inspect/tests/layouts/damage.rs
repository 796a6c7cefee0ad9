//! Damaged and hostile files: never a panic, a hang or a quiet partial answer.

use std::num::NonZeroUsize;
use std::path::Path;

use slabfit_inspect::Reader;

use crate::support::{Scratch, assert_says, case, items, text};

/// Reads a file in both ways and runs every analysis. Says whether it was read without complaint.
fn exercise(path: &Path) -> bool {
    let reader = Reader::new().jobs(NonZeroUsize::MIN);
    let named = reader.read_named(path, &["grid", "Multi"]);
    let Ok(catalog) = reader.read_all(path) else { return false };
    for record in catalog.definitions().iter().map(|definition| definition.record()) {
        let coverage = record.coverage();
        let unknown = coverage.unknown().iter().map(|range| range.size()).sum();
        let all = coverage.always_used() + coverage.sometimes_used() + coverage.padding() + unknown;
        assert_eq!(all.get(), record.size() * 8);
        assert!(record.best_order().is_none_or(|best| best.record().size() <= record.size()));
        record.overlays().take(50).for_each(|overlay| {
            assert!(overlay.overlaps().take(50).all(|(a, b)| a.range().overlaps(b.range())))
        });
    }
    named.is_ok() && catalog.is_complete()
}

#[test]
fn seeded_mutations() {
    let scratch = Scratch::new();
    scratch.copy_case("hard.c").copy_case("hard.cpp").sh(
        "cc -w -g -c hard.c -o c.o; c++ -std=c++20 -gdwarf-4 -c hard.cpp -o cpp.o; ar rc both.a c.o cpp.o",
    );
    let mut random = fastrand::Rng::with_seed(1);
    let mut noticed = 0;
    for name in ["c.o", "cpp.o", "both.a"] {
        let original = scratch.read(name);
        assert!(exercise(&scratch.path(name)));
        for round in 0..150 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..8) {
                let at = random.usize(..bytes.len());
                bytes[at] =
                    [0, 0xff, bytes[at] ^ 1 << random.u8(..8), random.u8(..)][random.usize(..4)];
            }
            if round % 10 == 0 {
                bytes.truncate(random.usize(..bytes.len()));
            }
            noticed += usize::from(!exercise(&scratch.write("mutant", bytes).path("mutant")));
        }
    }
    assert!(noticed > 100, "{noticed}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU binutils")]
fn a_damaged_unit_is_named_and_the_rest_is_read() {
    let scratch = Scratch::new();
    scratch.write("good.c", "struct good { int a; } g; int main(void) { return 0; }");
    scratch.sh(&format!(
        "cc -w -g -DNO_MAIN good.c '{}' -o both; objcopy --dump-section .debug_info=info both",
        case("hard.c")
    ));
    let mut info = scratch.read("info");
    let middle = info.len() / 2;
    info[middle..middle + 200].fill(0x7f);
    scratch.write("info", info).sh("objcopy --update-section .debug_info=info both");

    let document = scratch.json(&["list", "both"]);
    assert_eq!(document["incomplete"], true);
    assert_says(text(&document["warnings"][0]), &["damaged unit", "hard.c"]);
    assert!(items(&document["types"]).iter().any(|entry| entry["name"] == "good"));
    let output = scratch.layout(&["inspect", "both", "good"]).output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stdout), &["Incomplete"]);
    assert_says(&String::from_utf8_lossy(&output.stderr), &["warning", "hard.c"]);
}

#[test]
fn names_never_reach_the_terminal_as_controls() {
    let scratch = Scratch::new();
    scratch
        .write(
            "a.c",
            "struct s { char c; long EVIL_MEMBER; char d; } v; struct EVIL_MEMBER { int a; } w;",
        )
        .sh("cc -g -c a.c");
    let mut bytes = scratch.read("a.o");
    let at = bytes.windows(11).position(|window| window == b"EVIL_MEMBER").unwrap();
    bytes[at..at + 11].copy_from_slice(b"\x1b[2J\xc2\x9b<b>|\n");
    scratch.write("a.o", bytes);
    for format in ["table", "markdown", "html", "json"] {
        for command in [&["inspect", "a.o", "s"][..], &["list", "a.o"]] {
            let output = scratch.text(&[command, &["--format", format]].concat());
            assert!(output.contains("2J") && !output.contains(['\x1b', '\u{9b}']), "{format}");
            assert!(format != "html" || !output.contains("<b>|"));
        }
    }
}

/// Each level holds the one below twice, so anything that walks it all would never end.
#[test]
fn nesting_that_multiplies_is_bounded() {
    let levels: String = (1..=24)
        .map(|n| format!("struct u{n} {{ union {{ struct u{0} a, b; }}; }};", n - 1))
        .collect();
    let scratch = Scratch::new();
    scratch.write("a.h", format!("struct u0 {{ char c; }}; {levels}"));
    assert_says(&scratch.text(&["inspect", "a.h", "u24"]), &["Only the first 500 unions"]);
    assert_says(&scratch.text(&["inspect", "a.h", "u24", "--expand"]), &["Expansion stopped"]);

    let chain: String = (1..=1100).map(|n| format!("typedef t{} t{n};", n - 1)).collect();
    scratch.write(
        "b.h",
        format!("typedef int t0; {chain} struct deep {{ t1100 a; }}; struct fine {{ int a; }};"),
    );
    assert_says(&scratch.refusal(&["inspect", "b.h", "deep"]), &["nest more than 1000 deep"]);
    assert_eq!(scratch.inspect("b.h", "fine")["size"], 4);
}
