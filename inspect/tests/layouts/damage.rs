//! Damaged and hostile files: never a panic, a hang or a quiet partial answer.

use std::num::NonZeroUsize;
use std::sync::mpsc;
use std::time::Duration;

use slabfit_inspect::{Input, Reader};

use crate::support::{Scratch, assert_says, case, items, text};

/// Thousands of times what a read takes, so only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

/// The name and size of each type, if the bytes are read without complaint.
fn quiet_answer(bytes: &[u8]) -> Option<Vec<(String, u64)>> {
    let (sender, receiver) = mpsc::channel();
    let input = Input::bytes("mutant", bytes.to_vec());
    std::thread::spawn(move || sender.send(exercise(&input)));
    receiver.recv_timeout(PATIENCE).expect("the reader panicked or hung")
}

/// Reads in both ways and runs every analysis.
fn exercise(input: &Input) -> Option<Vec<(String, u64)>> {
    let reader = Reader::new().jobs(NonZeroUsize::MIN);
    let named = reader.read_named_in(input, &["grid", "Multi"]);
    let catalog = match reader.read_all_in(input) {
        Ok(catalog) => catalog,
        Err(error) => {
            assert_says(&error.to_string(), &["mutant"]);
            return None;
        }
    };
    assert!(catalog.is_complete() || !catalog.warnings().is_empty());
    for record in catalog.definitions().iter().map(|definition| definition.record()) {
        let coverage = record.coverage();
        let unknown = coverage.unknown().iter().map(|range| range.size()).sum();
        let all = coverage.always_used() + coverage.sometimes_used() + coverage.padding() + unknown;
        assert_eq!(all.get(), record.size() * 8);
        assert!(record.best_order().is_none_or(|best| best.record().size() <= record.size()));
        record.overlays().take(50).for_each(|overlay| {
            assert!(overlay.overlaps().take(50).all(|(a, b)| a.range.overlaps(b.range)))
        });
    }
    let types = catalog.definitions().iter();
    let types = types.map(|definition| (definition.name().to_owned(), definition.record().size()));
    (named.is_ok() && catalog.is_complete()).then(|| types.collect())
}

fn originals() -> [Vec<u8>; 3] {
    let scratch = Scratch::new();
    scratch.copy_case("hard.c").copy_case("hard.cpp").sh(
        "cc -w -g -c hard.c -o c.o; c++ -std=c++20 -gdwarf-4 -c hard.cpp -o cpp.o; ar rc both.a c.o cpp.o",
    );
    ["c.o", "cpp.o", "both.a"].map(|name| scratch.read(name))
}

/// A changed byte can leave valid DWARF that describes other types, which nothing can detect. It
/// must not make the reader stop early without a word.
#[test]
fn a_changed_byte_never_quietly_loses_the_types_after_it() {
    let mut random = fastrand::Rng::with_seed(1);
    for (file, original) in originals().iter().enumerate() {
        let whole = quiet_answer(original).unwrap();
        for _ in 0..150 {
            let mut bytes = original.clone();
            let mut changes = Vec::new();
            for _ in 0..random.usize(1..8) {
                let at = random.usize(..bytes.len());
                bytes[at] =
                    [0, 0xff, bytes[at] ^ 1 << random.u8(..8), random.u8(..)][random.usize(..4)];
                changes.push((at, bytes[at]));
            }
            if let Some(types) = quiet_answer(&bytes) {
                let (kept, all) = (types.len(), whole.len());
                assert!(4 * kept >= 3 * all, "file {file}, {changes:?}: {kept} of {all} types");
            }
        }
    }
}

#[test]
fn a_file_that_is_cut_is_refused_or_called_incomplete() {
    for (file, original) in originals().iter().enumerate() {
        let whole = quiet_answer(original).unwrap();
        // Between two members, a cut leaves an archive that only its index can give away.
        let members = memchr::memmem::find_iter(original, b"\x7fELF");
        let member_headers = members.filter_map(|at| at.checked_sub(60));
        for length in (0..original.len()).step_by(original.len() / 50).chain(member_headers) {
            let answer = quiet_answer(&original[..length]);
            assert!(answer.is_none_or(|types| types == whole), "file {file}, cut at {length}");
        }
    }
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
