//! Known cases of what other machines, flags and languages do differently.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_says, items, members, text};

/// The size, the best size, and whether that is an estimate.
fn advice(entry: &Value) -> (u64, u64, bool) {
    let best = &entry["best_order"];
    (entry["size"].as_u64().unwrap(), best["size"].as_u64().unwrap(), best["estimate"] == true)
}

fn bytes(member: &Value) -> (u64, u64) {
    (member["bit_offset"].as_u64().unwrap() / 8, member["bit_size"].as_u64().unwrap() / 8)
}

/// A snapshot must keep every fact that the advice rests on.
fn inspect_twice(scratch: &Scratch, input: &str, name: &str) -> Value {
    scratch.text(&["snapshot", input, name, "--output", "saved.snapshot"]);
    let (direct, saved) = (scratch.inspect(input, name), scratch.inspect("saved.snapshot", name));
    assert_eq!(direct, saved, "{name} in {input}");
    direct
}

#[test]
#[ignore = "needs clang-19 and gcc for x86-64"]
fn each_target_gets_its_own_best_size() {
    let scratch = Scratch::new();
    scratch.copy_case("targets.c");
    for (compiler, expected) in [
        ("gcc -DMS_BITFIELDS -mms-bitfields", (56, 40)),
        ("gcc -DMS_BITFIELDS -mms-bitfields -gdwarf-4 -fdebug-types-section", (56, 40)),
        ("gcc -DALIGN_DOUBLE -m32 -malign-double", (24, 24)),
        ("clang-19 --target=s390x-linux-gnu", (48, 48)),
        ("clang-19 --target=mips-linux-gnu", (48, 48)),
        ("clang-19 --target=i386-linux-gnu", (32, 28)),
        ("clang-19 --target=msp430", (12, 10)),
        ("clang-19 --target=avr", (8, 8)),
        ("clang-19 --target=riscv32", (32, 32)),
    ] {
        scratch.sh(&format!("{compiler} -w -g -gdwarf-5 -c targets.c"));
        let entry = inspect_twice(&scratch, "targets.o", "now");
        assert_eq!(advice(&entry), (expected.0, expected.1, false), "{compiler}");
        assert!(!scratch.text(&["inspect", "targets.o", "now"]).contains("packed"), "{compiler}");
    }
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn pointers_can_be_smaller_than_addresses() {
    let scratch = Scratch::new();
    scratch.write("a.c", "struct timer { unsigned ticks; void (*fire)(void); } timer;");
    scratch.sh("clang-19 --target=msp430 -g -c a.c && ld.lld-19 -e 0 a.o -o a");
    let timer = scratch.inspect("a", "timer");
    assert_eq!((advice(&timer), bytes(members(&timer)["fire"])), ((4, 4, false), (2, 2)));
}

#[test]
#[ignore = "needs clang-19"]
fn what_is_not_known_is_an_estimate_that_says_why() {
    let scratch = Scratch::new();
    let says = |build: &str, source: &str, name: &str, reason: &str| {
        scratch.write("a", source).sh(&format!("clang-19 -w -gdwarf-5 -c {build} a -o a.o"));
        assert!(advice(&inspect_twice(&scratch, "a.o", name)).2, "{build}");
        assert_says(&scratch.text(&["inspect", "a.o", name]), &["estimate", reason]);
    };
    let plain = "struct s { char a; long b; char c; }; void kept(struct s *s) {}";
    says("-x c --target=m68k", plain, "s", "target's alignments");
    says("-x c -fpack-struct=4 -grecord-command-line", plain, "s", "target's alignments");
    says("-x cl", plain, "s", "language's rules");
    // On s390 it depends on the processor, and the doubt reaches whatever holds the vector.
    let held =
        "struct s { char v __attribute__((vector_size(16))); }; struct t { struct s s[2]; } t;";
    says("-x c --target=s390x-linux-gnu", held, "t", "target's alignments");
    let unnamed = "struct b { long a; char c; }; struct d : b { char e; };";
    let flags = "-x c++ --target=x86_64-pc-windows-msvc -fno-eliminate-unused-debug-types";
    says(flags, unnamed, "d", "target's alignments");
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs x86-64")]
fn the_ms_struct_attribute_shows_in_the_offsets() {
    let declare = |body: &str| format!("struct __attribute__((ms_struct)) s {{ {body} }};");
    let scratch = Scratch::new();
    scratch.write("a.c", declare("char a:1; int b:1; char c:1; long p; int d:1;"));
    assert_eq!(advice(&inspect_twice(&scratch, "a.c", "s")), (32, 16, true));
    assert_says(&scratch.text(&["inspect", "a.c", "s"]), &["ms_struct"]);
    scratch.write("b.c", declare("char a:1, c:1; int b:1, d:1; long p;"));
    assert_eq!(scratch.inspect("b.c", "s")["size"], 16);
}

#[test]
fn a_saving_under_packing_that_is_not_certain_is_an_estimate() {
    let scratch = Scratch::new();
    // A limit of 4 gives these offsets too.
    let body = "int a; long long b; char c; short d; char e; short f; char g; short h; char i; short j; char k; short l;";
    scratch.write("a.c", format!("#pragma pack(2)\nstruct s {{ {body} }};"));
    assert_eq!(advice(&scratch.inspect("a.c", "s")), (32, 28, true));
}

#[test]
fn members_and_bases_go_into_reusable_tails() {
    let scratch = Scratch::new();
    scratch.copy_case("classes.cpp").sh("c++ -std=c++20 -g -c classes.cpp");
    let entry = |name| inspect_twice(&scratch, "classes.o", name);
    for name in ["AfterBuilt", "AfterPrivate", "AfterInitialised", "AfterHolder"] {
        assert_eq!(advice(&entry(name)), (32, 24, false), "{name}");
    }
    assert_eq!(advice(&entry("Three")), (24, 16, false));
    let report = |name| scratch.text(&["inspect", "classes.o", name]);
    assert_says(&report("AfterBuilt"), &["order of initialisation and destruction"]);
    assert_says(&report("Three"), &["It keeps the bases in order", "has 16 bytes"]);
    let moves = scratch.text(&["inspect", "classes.o", "Three", "--ignore-intent"]);
    assert_says(&moves, &["\nB     (the colon)"]);
    assert!(!report("Slot").contains("own types"), "a reused tail is not padding");

    // A default initialiser that no code uses would look the same.
    let unknown = entry("AfterPlain");
    assert_eq!(
        (advice(&unknown), &unknown["best_order"]["proved_minimal"]),
        ((32, 32, false), &json!(false))
    );
    assert_eq!(advice(&entry("LongAfterPlain")), (48, 40, true));
    assert!(advice(&entry("Repeats")).2);

    let slot = entry("Slot");
    assert_eq!((advice(&slot), &slot["padding_bits"]), ((40, 24, false), &json!(20 * 8)));
    assert_eq!(bytes(members(&slot)["key"]), (8, 9));
}

#[test]
#[ignore = "needs clang-19"]
fn msvc_keeps_tails_and_shortens_member_pointers() {
    let scratch = Scratch::new();
    scratch.write(
        "a.cpp",
        "struct Base { virtual void f() {} int id; };
         struct Derived : Base { double d; int x; } derived;
         struct Pointers { int Base::*data; long long z; void (Base::*method)(); } pointers;",
    );
    scratch.sh("clang-19 --target=x86_64-pc-windows-msvc -gdwarf -c a.cpp -o a.o");
    assert_eq!(advice(&inspect_twice(&scratch, "a.o", "Derived")), (32, 32, false));
    let pointers = scratch.inspect("a.o", "Pointers");
    assert_eq!(["data", "method"].map(|name| bytes(members(&pointers)[name])), [(0, 4), (16, 8)]);
}

#[test]
#[ignore = "needs clang-19 and libstdc++"]
fn short_template_names_are_the_same_as_full_ones() {
    let scratch = Scratch::new();
    scratch.copy_case("templates.cpp").sh("flags='-std=c++20 -g -shared -fPIC templates.cpp'
         clang++-19 $flags -o full
         clang++-19 $flags -o short -gsimple-template-names
         clang++-19 $flags -c -o first.o -gsimple-template-names -w
         clang++-19 $flags -c -o second.o -gsimple-template-names -w -DSECOND_UNIT
         clang++-19 -shared first.o second.o -o both");
    let listed = |input| {
        let document = scratch.json(&["list", input]);
        let entry = |entry: &Value| format!("{} {}", text(&entry["name"]), entry["size"]);
        items(&document["types"]).iter().map(entry).collect::<std::collections::BTreeSet<_>>()
    };
    let (full, short) = (listed("full"), listed("short"));
    assert!(full.len() > 30);
    assert_eq!(full.symmetric_difference(&short).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(scratch.inspect("short", "Stack<long, 3>")["size"], 40);

    // The first unit only declares these, and the second defines both.
    let holder = scratch.inspect("both", "Holder");
    assert_eq!(["wide", "narrow"].map(|name| bytes(members(&holder)[name]).1), [32, 2]);
    let output = scratch.layout(&["inspect", "first.o", "Holder"]).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_says(&said, &["Remote<", "-fstandalone-debug"]);
}

#[test]
#[ignore = "needs go"]
fn go_pads_an_empty_last_field_and_aligns_to_words() {
    let scratch = Scratch::new();
    scratch.copy_case("fields.go");
    for (machine, job, all) in [("amd64", (24, 16), (104, 88)), ("arm", (20, 16), (72, 64))] {
        // The program does not compile unless the compiler agrees with its advised sizes.
        scratch.sh(&format!("GOCACHE=$PWD/cache GOARCH={machine} go build -o app fields.go"));
        for (name, sizes) in [("main.Job", job), ("main.Mixed", all), ("main.Padded", job)] {
            let entry = scratch.inspect("app", name);
            assert_eq!(advice(&entry), (sizes.0, sizes.1, false), "{name} on {machine}");
            assert_ne!(items(&entry["best_order"]["members"]).last().unwrap(), "Mark");
        }
    }
    let mixed = inspect_twice(&scratch, "app", "main.Mixed");
    let types = ["F", "P", "S", "A"].map(|name| text(&members(&mixed)[name]["type"]).to_owned());
    assert_eq!(types, ["func(int) int", "*main.Job", "[]int", "[3][2]int16"]);
    assert_says(&scratch.text(&["inspect", "app", "main.Job"]), &["\ngo: "]);
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_arrays_start_at_one() {
    let scratch = Scratch::new();
    let printed = scratch.copy_case("bounds.f90").sh("gfortran -g bounds.f90 && ./a.out");
    let numbers: Vec<u64> = printed.split_whitespace().map(|each| each.parse().unwrap()).collect();
    let cell = inspect_twice(&scratch, "a.out", "cell");
    assert_eq!(advice(&cell), (numbers[0], numbers[1], false));
    let sizes = ["pos", "grid", "label", "none"].map(|name| bytes(members(&cell)[name]).1);
    assert_eq!(sizes, numbers[2..]);
    assert_eq!(members(&cell)["grid"]["type"], "real(kind=4), dimension(4,3)");
}

#[test]
fn an_async_argument_is_stored_twice() {
    let scratch = Scratch::new();
    scratch.write(
        "app.rs",
        "async fn pause() {}
         async fn send(page: [u8; 256], n: u64) -> u64 { pause().await; page[7] as u64 + n }
         async fn shadow() -> u8 { let x = [1u8; 64]; let y = &x; let x = [2u8; 32]; pause().await; y[0] + x[0] }
         fn main() { std::hint::black_box((&send([0; 256], 1), &shadow())); }",
    );
    scratch.sh("rustc -g --edition 2021 app.rs");
    let future = scratch.inspect("app", "app::send::{async_fn_env#0}");
    let state = items(&members(&future)["Suspend0"]["members"]);
    let mut places: Vec<(u64, u64)> = state.iter().map(bytes).collect();
    places.sort_unstable();
    assert!(places.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0), "{places:?}");
    assert_eq!(places.iter().map(|(_, size)| size).sum::<u64>(), 2 * (256 + 8) + 1);
    let report = scratch.text(&["inspect", "app", "app::send::{async_fn_env#0}"]);
    assert_says(&report, &["page (2 x 256, stored twice)", "an argument, stored twice"]);

    // Where one of two locals of a name lies is not recorded, but it is no hole.
    let shadowed = scratch.inspect("app", "app::shadow::{async_fn_env#0}");
    assert!(shadowed["padding_bits"].as_u64() < Some(8 * 8), "{shadowed}");
}

#[test]
fn a_group_is_one_set_of_members() {
    let scratch = Scratch::new();
    scratch.write(
        "a.c",
        "#define group(TAG, NAME, ...) union { struct { __VA_ARGS__ }; struct TAG { __VA_ARGS__ } NAME; }
         #define MEMBERS char a; long b; char c; long d; char e;
         struct packet { long id; group(, header, MEMBERS); long z; };
         struct tagged { long id; group(head, header, MEMBERS); long z; };",
    );
    let catalog = slabfit_inspect::Reader::new()
        .read_all(
            scratch.sh("cc -g -fno-eliminate-unused-debug-types -c a.c && echo $PWD/a.o").trim(),
        )
        .unwrap();
    for name in ["packet", "tagged"] {
        let record = catalog.find(name).unwrap()[0].record();
        let best = record.best_order().unwrap();
        let padding =
            [&**record, best.record()].map(|each| each.coverage().total_padding().bytes());
        assert_eq!((padding, best.record().size(), best.moved().len()), ([21, 5], 40, 2), "{name}");
        let offset = |path| best.record().locate(path).unwrap().offset();
        assert!(["a", "b", "c", "d", "e"].iter().all(|each| offset(each)
            == best.record().locate(&format!("header.{each}")).unwrap().offset()));
    }
}
