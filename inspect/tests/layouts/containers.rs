//! The same types in every kind of file.

use crate::cases::{check, expected};
use crate::support::{Scratch, assert_says, case, items, members, text};

/// Built for x86-64, or for a target that lays these types out the same way.
const LIKE_X86_64: [&str; 33] = [
    "dwarf5",
    "dwarf4",
    "dwarf3",
    "dwarf2",
    "dwarf64",
    "clang5",
    "clang4",
    "lto",
    "unlinked.o",
    "clang5.o",
    "archive.a",
    "two-units",
    "zlib",
    "zlib-gnu",
    "zstd",
    "split",
    "split.o",
    "packaged4",
    "packaged5",
    "types4",
    "types5",
    "types5.o",
    "dwz",
    "dwz5",
    "debuglink",
    "buildid",
    "aarch64.o",
    "ppc64be.o",
    "ppc64be-dwarf2.o",
    "riscv64.o",
    "macho.o",
    "macho",
    "macho.dSYM",
];

fn built(source: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(&format!("sh '{}' '{}' .", case("make-containers"), case(source)));
    scratch
}

fn check_every_container(source: &str) -> Scratch {
    let scratch = built(source);
    let wide = expected("expected-x86_64.json");
    for input in LIKE_X86_64 {
        check(&scratch, input, &wide[source], &["--debug-dir", "debugroot"]);
        // Listing takes other paths through the reader than looking for names does.
        let listed = scratch.json(&["list", input, "--debug-dir", "debugroot"]);
        for (name, answer) in wide[source].as_object().unwrap() {
            let is_it = |entry: &&serde_json::Value| {
                entry["name"] == **name && entry["size"] == answer["size"]
            };
            assert_eq!(
                items(&listed["types"]).iter().filter(is_it).count(),
                1,
                "{name} in {input}"
            );
        }
    }
    for input in ["i386.o", "i386"] {
        check(&scratch, input, &expected("expected-i386.json")[source], &[]);
    }
    assert_says(&scratch.refusal(&["list", "wasm.o"]), &["WebAssembly", "native target"]);
    scratch
}

#[test]
#[ignore = "needs clang-19, llvm-19, lld-19, dwz and gcc-multilib"]
fn cpp_in_every_container() {
    let scratch = check_every_container("hard.cpp");
    for input in ["coff.o", "pe.exe"] {
        check(&scratch, input, &expected("expected-x86_64.json")["hard.cpp"], &[]);
    }
}

#[test]
#[ignore = "needs clang-19, llvm-19, lld-19, dwz and gcc-multilib"]
fn c_in_every_container() {
    let scratch = check_every_container("hard.c");
    let other_rules = [
        ("armv7.o", "armv7-linux-gnueabihf"),
        ("coff.o", "x86_64-w64-mingw32"),
        ("pe.exe", "x86_64-w64-mingw32"),
    ];
    for (input, target) in other_rules {
        have_the_compiler_confirm(&scratch, input, target);
    }
    companions_are_checked(&scratch);
}

fn have_the_compiler_confirm(scratch: &Scratch, input: &str, target: &str) {
    let listed = scratch.json(&["list", input]);
    let mut source = "#include \"src.c\"\n".to_owned();
    assert!(items(&listed["types"]).len() > 20);
    for name in items(&listed["types"]).iter().map(|entry| text(&entry["name"])) {
        let entry = scratch.inspect(input, name);
        let ty = if name.ends_with("_t") {
            name.to_owned()
        } else {
            format!("{} {name}", text(&entry["kind"]))
        };
        source += &format!("_Static_assert(sizeof({ty}) == {}, \"\");\n", entry["size"]);
        // Windows' bitfields are the same packed or not, so nothing shows this one's alignment.
        if name != "bits_packed" {
            source += &format!("_Static_assert(_Alignof({ty}) == {}, \"\");\n", entry["align"]);
        }
        for (member, facts) in
            members(&entry).into_iter().filter(|(_, facts)| facts["role"] != "bitfield")
        {
            let offset = &facts["bit_offset"];
            source += &format!(
                "_Static_assert(__builtin_offsetof({ty}, {member}) * 8 == {offset}, \"\");\n"
            );
        }
        assert_eq!(entry["best_order"]["estimate"], name == "bits_gaps", "{name} in {input}");
    }
    scratch
        .write("confirm.c", source)
        .sh(&format!("clang-19 --target={target} -fsyntax-only confirm.c"));
}

fn companions_are_checked(scratch: &Scratch) {
    let refusal = |input| scratch.refusal(&["list", input, "--debug-dir", "debugroot"]);
    scratch.write("other.c", "struct other { int n; } other; int main(void) { return 0; }").sh(
        "gcc -g other.c -o other
         cp other debuglink.debug
         cp other debugroot/.build-id/*/*.debug
         gcc -g -gsplit-dwarf -c other.c -o split.o
         cp packaged4.dwp packaged5.dwp
         mkdir elsewhere
         mv dwz.common macho.dSYM elsewhere",
    );
    assert_says(&refusal("debuglink"), &["debuglink.debug: its build id does not match"]);
    assert_says(&refusal("buildid"), &[".debug: its build id does not match"]);
    assert_says(&refusal("split"), &["split.dwo: it is from another build"]);
    assert_says(&refusal("packaged5"), &["packaged5.dwp: it is from another build"]);
    assert_says(&refusal("dwz"), &["dwz.common: not there", "--debug-dir"]);
    assert_says(&refusal("macho"), &["macho.dSYM", "dsymutil"]);
    for input in ["dwz", "macho"] {
        assert_says(
            &scratch.text(&["list", input, "--debug-dir", "elsewhere"]),
            &["bits_straddle"],
        );
    }

    scratch.sh("gcc -g -Wl,--build-id=none other.c -o plain
         objcopy --only-keep-debug plain plain.debug
         objcopy --strip-debug --add-gnu-debuglink=plain.debug plain
         echo >> plain.debug");
    assert_says(&refusal("plain"), &["plain.debug: its checksum does not match"]);
}

#[test]
#[ignore = "needs dwz"]
fn a_shared_dwz_file_lends_only_the_types_that_are_imported() {
    let scratch = Scratch::new();
    for (program, header) in [("a1", "a"), ("a2", "a"), ("b1", "b"), ("b2", "b")] {
        let members = "long one, two, three, four, five; char six; double seven;";
        let source =
            format!("struct from_{header} {{ {members} }} v; int main(void) {{ return 0; }}");
        scratch
            .write(&format!("{header}.c"), source)
            .sh(&format!("gcc -g {header}.c -o {program}"));
    }
    scratch.sh("dwz -m common -M common a1 a2 b1 b2");
    let listed = scratch.text(&["list", "a1"]);
    assert!(listed.contains("from_a") && !listed.contains("from_b"), "{listed}");
}

#[test]
#[ignore = "needs gcc"]
fn one_missing_dwo_makes_the_result_incomplete() {
    let scratch = Scratch::new();
    scratch.copy_case("hard.c").sh("gcc -w -g -gsplit-dwarf -c hard.c -o first.o
         gcc -g -gsplit-dwarf -DSECOND_UNIT -c hard.c -o second.o
         gcc first.o second.o -o both
         rm second.dwo
         gcc -w -g -flto -c hard.c -o slim.o");
    let document = scratch.json(&["list", "both"]);
    assert_eq!(document["incomplete"], true);
    assert_says(text(&document["warnings"][0]), &["second.dwo: not there"]);
    assert_eq!(scratch.inspect("slim.o", "grid")["size"], 92);
}

#[test]
#[ignore = "needs libc6-dbg"]
fn the_system_libc_is_found_by_build_id() {
    let scratch = Scratch::new();
    scratch
        .write("size.c", "#include <stdio.h>\nint main(void) { printf(\"%zu\", sizeof(FILE)); }");
    let libc = scratch.sh("cc -print-file-name=libc.so.6");
    let document = scratch.json(&["inspect", libc.trim(), "FILE"]);
    let size: u64 = scratch.sh("cc size.c && ./a.out").parse().unwrap();
    assert!(items(&document["types"]).iter().any(|entry| entry["size"] == size));
}

#[test]
#[ignore = "needs pahole"]
fn btf_agrees_with_dwarf() {
    let scratch = Scratch::new();
    // pahole cannot encode atomics, complex numbers or vectors.
    scratch
        .copy_case("reorder.c")
        .write("module.c", "#include \"base.c\"\nstruct mine { char c; struct r_bits in; } m;")
        .sh("grep -v 'struct r_complex {' reorder.c | sed 's/struct r_complex k8;//' > base.c
         gcc -g base.c -o dwarf
         pahole --btf_encode_detached=vmlinux dwarf
         objcopy --strip-debug --add-section .BTF=vmlinux dwarf section
         gcc -g module.c -o module.elf
         mkdir alone
         pahole --btf_base=vmlinux --btf_encode_detached=module module.elf
         cp module alone");
    let listed = scratch.json(&["list", "dwarf"]);
    assert_eq!(items(&listed["types"]).len(), 9);
    for name in items(&listed["types"]).iter().map(|entry| text(&entry["name"])) {
        let places = |input| {
            let entry = scratch.inspect(input, name);
            let members = items(&entry["members"]).iter();
            let members: Vec<_> = members
                .map(|m| ["name", "role", "bit_offset", "bit_size"].map(|key| m[key].clone()))
                .collect();
            (entry["size"].clone(), members)
        };
        assert_eq!(places("vmlinux"), places("dwarf"));
        assert_eq!(places("section"), places("dwarf"));
    }
    assert_eq!(scratch.inspect("vmlinux", "r_over")["best_order"]["estimate"], true);
    assert_eq!(scratch.inspect("module", "mine")["size"], 32);
    assert_says(&scratch.refusal(&["list", "alone/module"]), &["alone/vmlinux", "--debug-dir"]);
}
