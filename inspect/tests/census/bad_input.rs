//! Damaged and mismatched input: a clear message or an incomplete result, and never a panic.

use serde_json::Value;

use crate::support::*;

fn with_core() -> Scratch {
    let scratch = Scratch::with_inventory();
    scratch.gcore(&scratch.start("exec ./inventory"), "core");
    scratch
}

/// The census, unless the input is refused. Anything else, a hang included, fails the test.
#[track_caller]
fn survive(scratch: &Scratch, command: &str, what: &str) -> Option<Value> {
    let mut layout = scratch.command("timeout");
    layout.args(["120", env!("CARGO_BIN_EXE_layout"), command, "mutant", "--format", "json"]);
    let output = layout.env_remove("DEBUGINFOD_URLS").output().unwrap();
    match output.status.code() {
        Some(0) => Some(serde_json::from_slice(&output.stdout).unwrap()),
        Some(2) => None,
        code => panic!("{what}: {code:?}: {}", String::from_utf8_lossy(&output.stderr)),
    }
}

/// The offsets in a core of the words that hold a pointer or a chunk's size.
fn telling_words(core: &[u8]) -> Vec<usize> {
    let words = core.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    let is_telling = |word: u64| (1..0x8000).contains(&(word >> 32)) || (1..0x400).contains(&word);
    words.enumerate().filter(|&(_, word)| is_telling(word)).map(|(index, _)| index * 8).collect()
}

#[test]
fn files_that_are_no_cores_are_told_apart() {
    let scratch = Scratch::with_inventory();
    scratch.write("empty", "");
    scratch.write("text", "TopMemoryContext: 8192 total");
    scratch.write("core.zst", b"\x28\xb5\x2f\xfd....");
    scratch.write("cut", &scratch.read("inventory")[..20]);
    for (file, cause) in [
        ("missing", "no such file"),
        ("empty", "is empty"),
        ("text", "not an ELF core"),
        ("core.zst", "is compressed"),
        ("cut", "truncated or damaged"),
        ("inventory", "is a program or a library"),
    ] {
        scratch.layout(&["census", file]).fails_with(cause);
        scratch.layout(&["advise", file]).fails_with(cause);
    }
}

#[test]
#[ignore = "needs gdb"]
fn the_binary_must_be_the_build_that_ran() {
    let scratch = with_core();
    let whole = scratch.census(&["core"]);
    scratch.sh("mv inventory moved");
    let without = scratch.census(&["core"]);
    assert_eq!(without["heaps"], whole["heaps"]);
    assert_says(&without["warnings"].to_string(), &["is missing", "--binary"]);
    assert_eq!(scratch.census(&["core", "--binary", "moved"])["types"], whole["types"]);

    scratch.build("cc -O1 -g", "inventory.c", "inventory");
    scratch.layout(&["census", "core"]).fails_with("is not the build");
    scratch.layout(&["census", "core", "--binary", "inventory"]).fails_with("is not the build");

    scratch.sh("strip moved");
    let stripped = scratch.census(&["core", "--binary", "moved"]);
    assert_eq!(stripped["heaps"], whole["heaps"]);
    assert_eq!(stripped["incomplete"], true);
    assert_says(&stripped["warnings"].to_string(), &["debug info"]);
}

#[test]
#[ignore = "needs gdb, and the kernel to write cores in the working directory"]
fn a_core_that_is_cut_is_refused_or_called_incomplete() {
    let scratch = with_core();
    let mut target =
        scratch.start("ulimit -c unlimited; mkdir kernel; cd kernel; exec ../inventory");
    scratch.sh(&format!("kill -ABRT {}", target.pid));
    target.child.wait().unwrap();
    scratch.sh("mv kernel/core* dump");
    let mut partial_answers = 0;
    for core in [scratch.read("core"), scratch.read("dump")] {
        for length in (100..core.len()).step_by(core.len() / 5 + 1).chain([core.len() - 50_000]) {
            scratch.write("mutant", &core[..length]);
            if let Some(census) = survive(&scratch, "census", &format!("cut at {length}")) {
                assert_reconciles(&census);
                assert_says(&census["warnings"].to_string(), &["truncated"]);
                partial_answers += usize::from(number(&census, "chunk_count") > 0);
            }
        }
    }
    assert!(partial_answers > 0);
}

#[test]
#[ignore = "needs gdb"]
fn an_overwritten_header_is_reported_and_the_rest_is_counted() {
    let scratch = with_core();
    let whole = number(&scratch.census(&["core"]), "chunk_count");
    let mut core = scratch.read("core");
    let url = memchr::memmem::find_iter(&core, b"files/item\0").nth(500).unwrap();
    core[url - 8..url].fill(b'A');
    scratch.write("mutant", core);
    let census = scratch.census(&["mutant"]);
    assert_eq!(census["incomplete"], true);
    assert_says(&census["warnings"].to_string(), &["header is invalid"]);
    assert!((whole - 3..whole).contains(&number(&census, "chunk_count")));
}

#[test]
#[ignore = "needs gdb"]
fn changed_words_never_cause_a_panic_or_a_hang() {
    let scratch = Scratch::new();
    scratch.build("c++ -O1 -g", "scene.cpp", "scene");
    scratch.build("cc -O2 -g", "inventory.c", "inventory");
    let mut random = fastrand::Rng::with_seed(1);
    for program in ["inventory", "scene"] {
        scratch.gcore(&scratch.start(&format!("exec ./{program}")), "core");
        let original = scratch.read("core");
        let words = telling_words(&original);
        // The headers and the notes, malloc's and the program's variables, and the heap.
        let places = [0..60, words.len() - 3000..words.len(), 0..words.len()];
        for round in 0..18 {
            let mut core = original.clone();
            for _ in 0..1 << (round / 3) {
                let at = words[random.usize(places[round % 3].clone())];
                let other = words[random.usize(..words.len())];
                let word = |at: usize| u64::from_le_bytes(*original[at..].first_chunk().unwrap());
                let values = [0, u64::MAX, word(other), word(at) ^ 1 << random.u8(..64)];
                core[at..at + 8].copy_from_slice(&values[random.usize(..4)].to_le_bytes());
            }
            scratch.write("mutant", core);
            let what = format!("{program}, round {round}");
            if round % 4 == 3 {
                survive(&scratch, "advise", &what);
            } else if let Some(census) = survive(&scratch, "census", &what) {
                assert_reconciles(&census);
            }
        }
    }
}

#[test]
#[ignore = "needs jemalloc, mimalloc, tcmalloc, musl-gcc, and the kernel to write cores here"]
fn nor_do_changes_to_the_records_of_other_mallocs() {
    use std::os::unix::fs::FileExt;
    let scratch = Scratch::new();
    scratch.build("cc -O2 -s -pthread", "mallocs.c", "mallocs");
    scratch.build("musl-gcc -O2 -s", "mallocs.c", "on-musl");
    let mut random = fastrand::Rng::with_seed(1);
    let libraries = ["libjemalloc.so.2", "libmimalloc.so.2", "libtcmalloc_minimal.so.4"];
    let scripts = libraries.map(|library| format!("LD_PRELOAD={library} exec ./mallocs none"));
    for script in scripts.iter().map(String::as_str).chain(["exec ./on-musl none"]) {
        let mut target = scratch.start(&format!("ulimit -c unlimited; ulimit -s 256; {script}"));
        scratch.sh(&format!("kill -ABRT {}", target.pid));
        target.child.wait().unwrap();
        scratch.sh("mv core* mutant");
        let original = scratch.read("mutant");
        // Past the headers and the notes, and without comparing the many pages of zeros word by word.
        let pages = original.chunks(4096).zip((0..).step_by(4096)).skip(16);
        let used = pages.filter(|(page, _)| **page != [0; 4096]);
        let words: Vec<usize> = used
            .flat_map(|(page, start)| telling_words(page).into_iter().map(move |at| start + at))
            .collect();
        let mutant = std::fs::File::options().write(true).open(scratch.path("mutant")).unwrap();
        // The changes pile up.
        for round in 0..8 {
            for _ in 0..4 << round {
                let [at, other] = [(); 2].map(|()| words[random.usize(..words.len())]);
                let word = |at: usize| u64::from_le_bytes(*original[at..].first_chunk().unwrap());
                let values = [0, u64::MAX, word(other), word(at) ^ 1 << random.u8(..64)];
                mutant.write_all_at(&values[random.usize(..4)].to_le_bytes(), at as u64).unwrap();
            }
            if let Some(census) = survive(&scratch, "census", &format!("{script}, round {round}")) {
                assert_reconciles(&census);
            }
        }
    }
}

#[test]
#[ignore = "needs gdb"]
fn a_segment_at_an_impossible_address_is_refused() {
    let scratch = with_core();
    let core = scratch.read("core");
    let is_writable = |&header: &usize| core[header] == 1 && core[header + 4] & 2 != 0;
    let header = (64..).step_by(56).find(is_writable).unwrap();
    for address in [0, u64::MAX - 15] {
        let mut mutant = core.clone();
        mutant[header + 16..header + 24].copy_from_slice(&address.to_le_bytes());
        scratch.write("mutant", mutant);
        scratch.layout(&["census", "mutant"]).fails_with("impossible address");
    }
}
